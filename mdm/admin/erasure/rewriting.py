"""Taking an entity's values out of rows that stay."""

from base64 import b64decode
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Connection, Table, Text, cast, func, literal, select

from mdm.admin.erasure import finding
from mdm.admin.erasure.subject import Subject
from mdm.pipelines.sync.digests import SCHEMA, digest_parts, digest_texts
from mdm.store import history_queries as history
from mdm.store import schema
from mdm.store.erasures import ERASED_ID


def records(subject: Subject, connection: Connection, table: Table) -> int:
    """The rows stay, since the history counts on their numbers."""
    name = literal(ERASED_ID) + cast(table.c.record_id, Text) + ")"
    blank = table.update().values(data={}, local_id=name, updated_at=None)
    return connection.execute(blank.where(table.c.record_id.in_(subject.record_ids))).rowcount


def redacting(name: str) -> Callable[[Subject, Connection, Table], int]:
    """For free text about other entities, which loses only the words that are this one's."""

    def redact(subject: Subject, connection: Connection, table: Table) -> int:
        column, likeness = table.c[name], subject.likeness
        texts = filter(likeness.mentions, connection.scalars(select(column).where(column != "").distinct()).all())
        changes = (table.update().where(column == text).values({name: likeness.redacted(text)}) for text in texts)
        return sum(connection.execute(change).rowcount for change in changes)

    return redact


def redact_commands(subject: Subject, connection: Connection, table: Table) -> int:
    (key,), changed = table.primary_key, 0
    for number, reason in connection.execute(select(key, table.c.command["reason"].as_string())).all():
        if reason and subject.likeness.mentions(reason):
            command = connection.execute(select(table.c.command).where(key == number)).scalar_one()
            redacted = command | {"reason": subject.likeness.redacted(reason)}
            changed += connection.execute(table.update().where(key == number).values(command=redacted)).rowcount
    return changed


def others_golden(subject: Subject, connection: Connection, table: Table) -> int:
    """An entity that once held one of its records, as after a wrong merge, took values from it."""
    visited = {own.entity_id for own in history.link_events(connection, subject.record_ids)} - {*subject.entity_ids}
    lent = select(schema.locks.c.data).where(finding.locks(subject, connection, schema.locks))
    typed, changed = connection.scalars(lent).all(), 0
    for row in connection.execute(select(table).where(table.c.entity_id.in_(visited))).all():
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
            same = (table.c.entity_id == row.entity_id) & (table.c.transaction_id == row.transaction_id)
            changed += connection.execute(table.update().where(same).values(data=data, origins=origins)).rowcount
    return changed


def other_models_keys(subject: Subject, connection: Connection, table: Table) -> int:
    """The active model's went with the records. Those of any other can be found only by reading them all."""
    if connection.scalar(select(func.count()).where(schema.models.c.entity_type == subject.entity_type)) == 1:
        return 0
    return connection.execute(table.delete().where(table.c.record_id.in_(subject.record_ids))).rowcount


def source_digests(subject: Subject, connection: Connection, table: Table) -> int:
    sources, removed = subject.hub.config.sources, 0
    for source, number in connection.execute(select(table.c.source, table.c.part)).all():
        system = sources[source].system if source in sources else None
        if ids := [own.local_id for own in subject.records if system in (None, own.system)]:
            same = (table.c.source == source) & (table.c.part == number)
            text = connection.execute(select(table.c.digests).where(same)).scalar_one()
            pairs = np.frombuffer(b64decode(text), "<u8").reshape(-1, 2)
            if (own := np.isin(pairs[:, 0], digest_texts(pl.Series(ids)).to_numpy())).any():
                rest = digest_parts(source, pl.DataFrame(pairs[~own], SCHEMA, orient="row"))["digests"]
                connection.execute(
                    (table.update().values(digests=rest[0]) if len(rest) else table.delete()).where(same)
                )
                removed += int(own.sum())
    return removed
