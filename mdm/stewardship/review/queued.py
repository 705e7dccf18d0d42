"""A case whose decision waits in the held queue is nobody's to decide. If the replay refuses that, it is open again."""

from collections.abc import Mapping
from contextlib import suppress

from mdm.services.live import commands
from mdm.services.live.commands import Command
from mdm.services.live.errors import ConflictError
from mdm.store.cases import Kind, is_queued, mark_cases
from mdm.store.database import Connection, Database, DatabaseUnavailableError
from mdm.store.live_queries import ENTITIES_BY_EUID, fetch

ALREADY_QUEUED = "The case has been decided, and the decision waits in the held queue."
CASE_DECISIONS = (commands.DecideDuplicate, commands.DecideHeld, commands.ConfirmMatch, commands.UndoMatch)
"""Each names its case, and only one can succeed."""
SETTLING = (*CASE_DECISIONS, commands.ConfirmEntity, commands.Split)


def refuse_if_queued(database: Database, decision: Command) -> None:
    with database.reading() as connection:
        if (case := _case_of(connection, decision)) and is_queued(connection, *case):
            raise ConflictError(ALREADY_QUEUED)


def await_replay(database: Database, tickets: Mapping[int, Command]) -> None:
    # The decisions are stored, so their sender must not be told to try again because a long commit has the index.
    with suppress(DatabaseUnavailableError), database.writing() as connection:
        cases = {case: ticket for ticket, command in tickets.items() if (case := _case_of(connection, command))}
        for (kind, case_id), ticket in sorted(cases.items()):
            mark_cases(connection, kind, [case_id], {"ticket": ticket, "holder": None})


def _case_of(connection: Connection, command: Command) -> tuple[Kind, int] | None:
    match command:
        case commands.DecideDuplicate():
            return "duplicate", command.duplicate_id
        case commands.DecideHeld():
            return "held", command.hold_id
        case commands.ConfirmMatch() | commands.UndoMatch():
            return "assumed", command.match_id
        case commands.ConfirmEntity() | commands.Split():
            for entity in fetch(connection, ENTITIES_BY_EUID, [command.euid]):
                return "suspect", entity.entity_id
    return None
