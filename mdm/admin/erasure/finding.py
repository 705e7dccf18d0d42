"""The rows that no number ties to an entity. They are found by what they hold."""

from typing import Any, get_args

from mdm.admin.erasure.subject import Subject
from mdm.pipelines.intake.corrections import cells_in
from mdm.services.live.commands import Decision, RecordChange
from mdm.store import subject_rows
from mdm.store.database import Connection, Table
from mdm.store.rows import stream_rows
from mdm.store.subject_rows import CASE_KEYS, Condition, case_ids, holds_with_names, with_keys

_COMMANDS = [command_type.model_fields["kind"].default for command_type in get_args(RecordChange | Decision)]


def rejects(subject: Subject, connection: Connection, table: Table) -> Condition:
    def is_claimed(data: dict[str, Any]) -> bool:
        return subject.claims(data["system"], data["local_id"], cells_in(data["original"]) or data["original"])

    return with_keys(
        table,
        [row for row in stream_rows(connection, table, entity_type=subject.entity_type) if is_claimed(row.data)],
    )


def commands(subject: Subject, connection: Connection, table: Table) -> Condition:
    cases = {name: set(subject.connection.scalars(case_ids(subject, name))) for name in CASE_KEYS.values()}

    def is_claimed(command: dict[str, Any]) -> bool:
        return subject.claims_command(command) or any(command.get(name) in ids for name, ids in cases.items())

    return with_keys(
        table,
        [row for row in stream_rows(connection, table, entity_type=subject.entity_type) if is_claimed(row.command)],
    )


def proposals(subject: Subject, connection: Connection, table: Table) -> Condition:
    return commands(subject, connection, table) | subject_rows.cases(subject, connection, table)


def held_updates(subject: Subject, connection: Connection, table: Table) -> Condition:
    """Those of its records, and those that typed it over another's."""
    concerning = []
    for row in holds_with_names(connection):
        if row.record_id in subject.record_ids:
            concerning.append(row)
        elif row.entity_type == subject.entity_type and subject.claims(row.system, row.local_id, row.data):
            subject.marks.add_likeness(subject.spec, row.data)
            concerning.append(row)
    return with_keys(table, concerning)


def reasons(subject: Subject, connection: Connection, table: Table) -> Condition:
    return subject_rows.reasons(_COMMANDS, subject, connection, table)
