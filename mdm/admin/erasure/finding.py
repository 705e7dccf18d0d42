"""The rows of each table that are an entity's."""

from collections.abc import Collection, Sequence
from typing import Any, get_args

from sqlalchemy import ColumnElement, Connection, Select, Table, false, or_, select

from mdm.admin.erasure.subject import Subject
from mdm.pipelines.intake.corrections import cells_in
from mdm.services.live.commands import Decision, RecordChange
from mdm.store import audit, schema

Condition = ColumnElement[bool]

_COMMANDS = [own.model_fields["kind"].default for own in get_args(RecordChange | Decision)]
_CASES = {"duplicate": "duplicate_id", "assumed": "match_id", "held": "hold_id"}


def any_of(table: Table, columns: Sequence[str], values: Collection[Any]) -> Condition:
    return or_(false(), *(table.c[name].in_(values) for name in columns))


def _keys(table: Table, rows: Collection[Any]) -> Condition:
    (key,) = table.primary_key
    return key.in_([row._mapping[key.name] for row in rows])


def _of_type(subject: Subject, connection: Connection, table: Table) -> Any:
    query = select(table).where(table.c.entity_type == subject.entity_type)
    return connection.execute(query.execution_options(yield_per=5000))


def rejects(subject: Subject, connection: Connection, table: Table) -> Condition:
    def is_own(data: dict[str, Any]) -> bool:
        return subject.claims(data["system"], data["local_id"], cells_in(data["original"]) or data["original"])

    return _keys(table, [row for row in _of_type(subject, connection, table) if is_own(row.data)])


def commands(subject: Subject, connection: Connection, table: Table) -> Condition:
    cases = {name: set(subject.connection.scalars(_cases(subject, name))) for name in _CASES.values()}

    def is_own(command: dict[str, Any]) -> bool:
        return subject.claims_command(command) or any(command.get(name) in ids for name, ids in cases.items())

    return _keys(table, [row for row in _of_type(subject, connection, table) if is_own(row.command)])


def proposals(subject: Subject, connection: Connection, table: Table) -> Condition:
    return commands(subject, connection, table) | cases(subject, connection, table)


def _cases(subject: Subject, key: str) -> Select[Any]:
    if key == "duplicate_id":
        table = schema.potential_duplicates
        return select(table.c[key]).where(duplicates(subject, subject.connection, table))
    table = schema.assumed_matches if key == "match_id" else schema.held_updates
    columns = [name for name in ("record_id", "partner_id") if name in table.c]
    return select(table.c[key]).where(any_of(table, columns, subject.record_ids))


def cases(subject: Subject, connection: Connection, table: Table) -> Condition:
    numbered = ((table.c.kind == kind) & table.c.case_id.in_(_cases(subject, key)) for kind, key in _CASES.items())
    return or_(*numbered, (table.c.kind == "suspect") & any_of(table, ["case_id"], subject.entity_ids))


def duplicates(subject: Subject, connection: Connection, table: Table) -> Condition:
    of_records = any_of(table, ["record_a", "record_b"], subject.record_ids)
    return of_records | any_of(table, ["entity_a", "entity_b"], subject.entity_ids)


def held_updates(subject: Subject, connection: Connection, table: Table) -> Condition:
    """Those of its records, and those that typed it over another's."""
    records, own = schema.records.c, []
    query = select(table, records.system, records.local_id, records.entity_type).join(schema.records)
    for row in connection.execute(query).all():  # Given the entity type, SQLite would read all of its records.
        if row.record_id in subject.record_ids:
            own.append(row)
        elif row.entity_type == subject.entity_type and subject.claims(row.system, row.local_id, row.data):
            subject.marks.add_likeness(subject.spec, row.data)
            own.append(row)
    return _keys(table, own)


def versions(subject: Subject, connection: Connection, table: Table) -> Condition:
    former = ((table.c.record_id == n) & (table.c.transaction_id < until) for n, until in subject.former.items())
    return or_(table.c.record_id.in_(subject.record_ids), *former)


def locks(subject: Subject, connection: Connection, table: Table) -> Condition:
    lent = table.c.set_on.in_(subject.entity_ids) | table.c.record_id.in_(subject.record_ids)
    return table.c.entity_id.in_(subject.entity_ids) | (lent & table.c.ended_by.is_not(None))


def events(subject: Subject, connection: Connection, table: Table) -> Condition:
    return table.c.entity_id.in_(subject.entity_ids) | table.c.record_id.in_(subject.record_ids)


def transactions(subject: Subject, connection: Connection, table: Table) -> Condition:
    pairs = schema.potential_duplicates
    queries = [
        select(schema.events.c.transaction_id).where(events(subject, connection, schema.events)),
        select(pairs.c.ended_by).where(duplicates(subject, connection, pairs), pairs.c.status != "moot"),
    ]
    return table.c.transaction_id.in_({number for query in queries for number in connection.scalars(query) if number})


def reasons(subject: Subject, connection: Connection, table: Table) -> Condition:
    """What a person or a program gave as the reason for a change. A sync's and a load's are the hub's own words."""
    typed = table.c.kind.in_(_COMMANDS) & ~table.c.actor.startswith("sync:") & table.c.reason.is_not(None)
    return transactions(subject, connection, table) & typed


def judgements(subject: Subject, connection: Connection, table: Table) -> Condition:
    judged = schema.judged_records.c
    return table.c.judgement_id.in_(select(judged.judgement_id).where(judged.record_id.in_(subject.record_ids)))


def audit_details(subject: Subject, connection: Connection, table: Table) -> Condition:
    named = select(audit.subjects.c.entry_id).where(audit.subjects.c.euid.in_(subject.euids))
    return table.c.entry_id.in_(named) & table.c.detail.is_not(None)
