"""Keeps erased records from being written again."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from mdm.model.rows import text_of
from mdm.services.erasure_ledger.ledger import Ledger
from mdm.services.erasure_ledger.marks import Marks
from mdm.services.erasure_ledger.sharing import pull_ledger
from mdm.services.hub import Hub
from mdm.services.live.commands import Command, Put
from mdm.services.live.errors import RejectedError
from mdm.services.live.outcomes import Outcome
from mdm.store.database import Connection

Answer = TypeVar("Answer")

REFUSAL = "this record has been erased, and is not accepted again unless its erasure is lifted"


def standing_marks(hub: Hub) -> dict[str, Marks]:
    """By entity type, of the erasures that have not been lifted."""
    found: dict[str, Marks] = {}
    for erasure in Ledger.of(hub).erasures.read():
        if not erasure.lifted_at:
            if erasure.entity_type not in found:
                found[erasure.entity_type] = Marks(hub, erasure.entity_type)
            found[erasure.entity_type].known.update(erasure.marks)
    return found


class Bar:
    """Follows the ledger. Safe to share between threads."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._file = hub, Ledger.of(hub).erasures.path
        self._read: tuple[tuple[int, ...], dict[str, Marks]] = (), {}
        self._pulled: str | None = None

    def follow(self, connection: Connection, ledger_edition: str | None) -> None:
        """Learns of the erasures that other hub folders have made in this database."""
        if ledger_edition != self._pulled:
            pull_ledger(self._hub, connection)
            self._pulled = ledger_edition

    def passing(
        self, commands: Sequence[Command], send: Callable[[Sequence[Command]], Sequence[Answer]]
    ) -> list[Answer | Outcome]:
        """Sends the commands that are not barred, and refuses the others in their places."""
        barred = self.barred(commands)
        answers = iter(send([command for command, out in zip(commands, barred, strict=True) if not out]))
        return [Outcome.refused(RejectedError(REFUSAL)) if out else next(answers) for out in barred]

    def barred(self, commands: Sequence[Command]) -> list[bool]:
        marks = self.marks()
        return [
            isinstance(command, Put)
            and command.entity_type in marks
            and marks[command.entity_type].cover(command.system, text_of(command.local_id), command.values)
            for command in commands
        ]

    def marks(self) -> dict[str, Marks]:
        with suppress(FileNotFoundError):
            status = self._file.stat()
            if (edition := (status.st_ino, status.st_mtime_ns, status.st_size)) != self._read[0]:
                self._read = edition, standing_marks(self._hub)
        return self._read[1]
