"""Taking an entity's values out of rows that stay."""

from base64 import b64decode
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from mdm.admin.erasure.subject import Subject
from mdm.pipelines.sync.digests import SCHEMA, digest_parts, digest_texts
from mdm.store import history_queries as history
from mdm.store import schema, subject_rows
from mdm.store.database import Connection, Table
from mdm.store.rows import add_rows, change_rows, count_rows, delete_rows, read_rows, read_value, stream_rows


def redacting(name: str) -> Callable[[Subject, Connection, Table], int]:
    """For free text about other entities, which loses only the words that are this one's."""

    def redact(subject: Subject, connection: Connection, table: Table) -> int:
        texts = filter(subject.likeness.mentions, subject_rows.distinct_texts(connection, table.c[name]))
        return sum(
            change_rows(connection, table, {name: subject.likeness.redacted(text)}, **{name: text}) for text in texts
        )

    return redact


def redact_commands(subject: Subject, connection: Connection, table: Table) -> int:
    (key,), changed = table.primary_key, 0
    # Each command is read whole, because PostgreSQL refuses to look into JSON that holds NUL.
    rows = stream_rows(connection, table)
    for row in [row for row in rows if subject.likeness.mentions(row.command.get("reason") or "")]:
        redacted = row.command | {"reason": subject.likeness.redacted(row.command["reason"])}
        changed += change_rows(connection, table, {"command": redacted}, **{key.name: getattr(row, key.name)})
    return changed


def others_golden(subject: Subject, connection: Connection, table: Table) -> int:
    """An entity that once held one of its records, as after a wrong merge, took values from it."""
    visited = {event.entity_id for event in history.link_events(connection, subject.record_ids)} - {*subject.entity_ids}
    lent = subject_rows.found_rows(connection, schema.locks, subject_rows.locks(subject, connection, schema.locks))
    typed, changed = [lock["data"] for lock in lent], 0
    for row in list(stream_rows(connection, table, entity_id=visited)):
        data: dict[str, Any] = dict(row.data)
        origins: dict[str, Any] = dict(row.origins)
        for group in subject.rules.model.groups:
            names = group.columns
            sources = (origins.get(group.name) or {}).get("records") or ()
            is_typed = None in sources and {name: data.get(name) for name in names} in typed
            if is_typed or not set(sources).isdisjoint(subject.record_ids):
                data |= {name: [] if isinstance(data.get(name), list) else None for name in names}
                origins[group.name] = None
        if origins != row.origins:
            same = {"entity_id": row.entity_id, "transaction_id": row.transaction_id}
            changed += change_rows(connection, table, {"data": data, "origins": origins}, **same)
    return changed


def other_models_keys(subject: Subject, connection: Connection, table: Table) -> int:
    """The active model's went with the records. Those of any other can be found only by reading them all."""
    if count_rows(connection, schema.models, entity_type=subject.entity_type) == 1:
        return 0
    return delete_rows(connection, table, record_id=subject.record_ids)


def source_digests(subject: Subject, connection: Connection, table: Table) -> int:
    sources, removed = subject.hub.config.sources, 0
    for part in read_rows(connection, table, "source", "part"):
        source = part["source"]
        system = sources[source].system if source in sources else None
        if ids := [record.local_id for record in subject.records if system in (None, record.system)]:
            text = read_value(connection, table.c.digests, **part)
            pairs = np.frombuffer(b64decode(text), "<u8").reshape(-1, 2)
            if (is_erased := np.isin(pairs[:, 0], digest_texts(pl.Series(ids)).to_numpy())).any():
                rest = digest_parts(source, pl.DataFrame(pairs[~is_erased], SCHEMA, orient="row"))["digests"]
                delete_rows(connection, table, **part)
                add_rows(connection, table, *({**part, "digests": digests} for digests in rest[:1]))
                removed += int(is_erased.sum())
    return removed
