"""The way in for every live write: into the index while it is open, and into the queue while it is held."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal

from pydantic import BaseModel

from mdm.model.errors import MdmError
from mdm.services.batching import Gatherer
from mdm.services.live.commands import Command
from mdm.services.live.index import LiveIndex
from mdm.services.live.outcomes import Outcome
from mdm.services.queue.holding import is_abandoned
from mdm.services.queue.replaying import Replayer
from mdm.services.queue.storage import Queue


class Queued(BaseModel, frozen=True):
    """The write is on disk, and will be applied when the queue is replayed."""

    outcome: Literal["queued"] = "queued"
    euid: None = None
    ticket: int


Answer = Outcome | Queued


class _ReopenedError(Exception):
    """Nothing was queued."""


class HeldError(MdmError):
    """The queue applies its writes one by one, so it cannot take some that must stand or fall together."""


class _RefusalError(Exception):
    def __init__(self, outcomes: Sequence[Answer]) -> None:
        self.outcomes = outcomes


class Admission:
    """Concurrent callers share one commit. `check` runs under the queue's lock, and may raise to store nothing."""

    def __init__(self, live: LiveIndex, queue: Queue, check: Callable[[], None]) -> None:
        self._live, self._queue, self._check = live, queue, check
        self._gathered = Gatherer(self._submit_all)

    def submit(self, commands: Sequence[Command]) -> list[Answer]:
        return self._gathered(commands)

    def submit_together(self, commands: Sequence[Command]) -> list[Answer]:
        """If one is refused, all are rolled back, and the others' outcomes say only what they would have done."""
        try:
            return list(self._submit(list(commands), together=True))
        except _RefusalError as refusal:
            return list(refusal.outcomes)

    def _submit_all(self, calls: list[Sequence[Command]]) -> list[list[Answer]]:
        answers = iter(self._submit([command for call in calls for command in call]))
        return [list(islice(answers, len(call))) for call in calls]

    def _submit(self, commands: list[Command], *, together: bool = False) -> Sequence[Answer]:
        state = self._queue.state()
        while True:
            if is_abandoned(self._live.hub, self._queue, state):
                Replayer(self._queue, lambda: self._live).run()
            elif state.held:
                if together:
                    raise HeldError("The queue is held. Send the changes again later, or as a batch.")
                self._live.follow_ledger()
                with suppress(_ReopenedError):
                    return self._live.bar.passing(commands, self._enqueue)
            elif state.last_cleared < state.last_ticket:  # Just reopened, and earlier writes come first.
                Replayer(self._queue, lambda: self._live).run(reopen=False)
            else:
                with self._live.writing(commands) as writer:
                    if self._queue.state() == state:
                        outcomes = writer.apply(commands)
                        if together and any(outcome.refusal for outcome in outcomes):
                            raise _RefusalError(outcomes)
                        return outcomes
            state = self._queue.state()

    def _enqueue(self, commands: Sequence[Command]) -> list[Queued]:
        stored = [command.model_dump(mode="json") for command in commands]
        if (tickets := self._queue.add_if_held(stored, self._check)) is None:
            raise _ReopenedError
        return [Queued(ticket=ticket) for ticket in tickets]
