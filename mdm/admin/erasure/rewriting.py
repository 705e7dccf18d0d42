"""Taking an entity's values out of rows that stay."""

from base64 import b64decode
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from mdm.admin.erasure.subject import Subject
from mdm.pipelines.sync.digests import SCHEMA, digest_parts, digest_texts
from mdm.services.erasure_ledger.ledger import Ledger, Register
from mdm.services.erasure_ledger.marks import text_in
from mdm.services.live.commands import is_typed
from mdm.store import history_queries as history
from mdm.store import schema, subject_rows
from mdm.store.database import Connection, Table
from mdm.store.rows import add_rows, change_rows, count_rows, delete_rows, read_rows, read_value, stream_rows


def redacting(name: str) -> Callable[[Subject, Connection, Table], int]:
    """For free text about other entities, which loses only the words that are this one's."""

    def redact(subject: Subject, connection: Connection, table: Table) -> int:
        cleared = {
            text: subject.redactor.cleared(text) for text in subject_rows.distinct_texts(connection, table.c[name])
        }
        return _replace_texts(connection, table, name, cleared)

    return redact


def redact_reasons(subject: Subject, connection: Connection, table: Table) -> int:
    """Here the history tells whom a note is about, so their own details can stay."""

    def concerned(first: int, last: int) -> str:
        records = subject_rows.records_concerned(connection, {first, last}, subject.record_ids)
        return text_in([[f"{record.system}/{record.local_id}", record.data] for record in records])

    cleared = {
        reason: subject.redactor.cleared(reason, partial(concerned, first, last))
        for reason, kind, actor, first, last in subject_rows.distinct_reasons(connection)
        if is_typed(kind, actor)
    }
    return _replace_texts(connection, table, "reason", cleared)


def _replace_texts(connection: Connection, table: Table, name: str, texts: Mapping[str, str]) -> int:
    return sum(change_rows(connection, table, {name: new}, **{name: old}) for old, new in texts.items() if new != old)


def redact_commands(subject: Subject, connection: Connection, table: Table) -> int:
    (key,), cleared = table.primary_key, {}
    # Each command is read whole, because PostgreSQL refuses to look into JSON that holds NUL.
    for row in stream_rows(connection, table):
        if (reason := row.command.get("reason")) and (new := subject.redactor.cleared(reason)) != reason:
            cleared[getattr(row, key.name)] = row.command | {"reason": new}
    return sum(change_rows(connection, table, {"command": new}, **{key.name: n}) for n, new in cleared.items())


def redact_ledger(subject: Subject) -> None:
    """The reasons of others' erasures and legal holds."""
    ledger = Ledger.of(subject.hub)
    registers: list[Register[Any]] = [ledger.erasures, ledger.holds]
    for register in registers:
        for entry in register.read():
            if entry.reason and (new := subject.redactor.cleared(entry.reason)) != entry.reason:
                register.put(entry.model_copy(update={"reason": new}))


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
