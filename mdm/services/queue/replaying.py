"""Applying queued writes in order, exactly once.

A batch, its dead letters and the mark of how far the queue has been applied commit in one transaction of the index.
The batch is read again under the index's lock, so any number of processes may replay, and any may be killed.
"""

import json
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel, ConfigDict, TypeAdapter

from mdm.model.counts import count_of
from mdm.model.errors import MdmError
from mdm.services.failures import describe
from mdm.services.hub import Hub
from mdm.services.live.commands import Command
from mdm.services.live.errors import ConflictError, RejectedError
from mdm.services.live.garbage import collector_paused
from mdm.services.live.outcomes import Outcome
from mdm.services.queue.storage import REFUSAL, Holder, Queue, QueueState, Stored, last_applied, mark_applied
from mdm.store.counters import read_counters
from mdm.store.database import Connection
from mdm.store.models import is_empty
from mdm.store.queue import dead_letters
from mdm.store.rows import add_rows

if TYPE_CHECKING:
    from mdm.services.live.drafting import Draft
    from mdm.services.live.index import LiveIndex

BATCH = 10_000
_FIRST_BATCH = 2000
"""Larger ones are quicker, but this shows progress soon."""

_COMMANDS = TypeAdapter(list[Command], config=ConfigDict(defer_build=True))

Batch = list[tuple[int, str]]
Progress = Callable[[str], None]


class _Parsed(NamedTuple):
    batch: Batch
    stored: list[Stored]
    commands: list[Command]
    """Of those that were not refused as they were queued."""


class Replayed(BaseModel):
    applied: int = 0
    outdated: int = 0
    """Of those applied, the ones that changed nothing because the index held a newer version."""
    dead_letters: int = 0

    def __str__(self) -> str:
        letters = f", {self.dead_letters:,} to the dead letters (`mdm queue dead`)" if self.dead_letters else ""
        outdated = f" ({self.outdated:,} passed over as older than the index's version)" if self.outdated else ""
        return f"{count_of(self.applied, 'queued write')} applied{outdated}{letters}"


def replay(hub: Hub, progress: Progress = lambda _: None, *, without_load: bool = False) -> Replayed:
    """Applies all that is queued and reopens the index. `without_load` gives up on a load that never finished."""
    from mdm.services.hub_lock import load_lock

    with Queue.open(hub) as queue:
        if without_load and queue.state().held_by == "load":
            with load_lock(hub):
                queue.set_holder("operator")
        return Replayer(queue, lambda: _live_index(hub, queue)).run(progress)


def replay_after_load(hub: Hub, progress: Progress = lambda _: None) -> Replayed | None:
    return release(hub, "load", progress)


def release(hub: Hub, holder: Holder, progress: Progress = lambda _: None) -> Replayed | None:
    """Replays and reopens, unless the hold is another's to end: then it gives None."""
    with Queue.open(hub) as queue:
        if queue.state().held_by not in (holder, None):
            return None
        return Replayer(queue, lambda: _live_index(hub, queue)).run(progress)


def _live_index(hub: Hub, queue: Queue) -> "LiveIndex":
    from mdm.services.live.index import LiveIndex  # Most loads have nothing to replay, and are spared the import.
    from mdm.services.live.upgrading import bring_up_to_date

    bring_up_to_date(hub, queue.index)
    return LiveIndex(hub, queue.index)


class Replayer:
    def __init__(self, queue: Queue, open_index: Callable[[], "LiveIndex"]) -> None:
        self._queue, self._open_index, self._done = queue, open_index, Replayed()
        self._live: LiveIndex | None = None
        self._reopen = False
        self._parsed = _Parsed([], [], [])

    def run(self, progress: Progress = lambda _: None, *, reopen: bool = True) -> Replayed:
        """Reopens on catching up. What slips in meanwhile is applied next, by this or by the first direct writer."""
        state = self._queue.state()
        if not state.held and state.last_cleared == state.last_ticket:
            return self._done
        if reopen:
            with self._queue.index.reading() as connection:  # A running load would keep us waiting for the lock.
                self._refuse_before_load(connection, state)
        if state.last_cleared < state.last_ticket:  # Not under the lock, as it may bring the index up to date.
            self._live = self._live or self._open_index()
        self._reopen, size = reopen and state.held, min(_FIRST_BATCH, BATCH)
        while True:
            try:
                with collector_paused():
                    if not (taken := self._step(size)):
                        return self._done
            except (MdmError, OSError):  # No write is to blame.
                raise
            except Exception as error:  # One write breaks the matcher or a plug-in: half the batch to find it.
                if size > 1:
                    size //= 2
                    continue
                taken = self._step(1, failure=f"It could not be applied: {describe(error)}")
            if taken == size:  # Or the caller is about to give the total.
                progress(str(self._done))
            size = min(2 * size, BATCH)

    def _step(self, size: int, failure: str | None = None) -> int:
        queue = self._queue
        draft = None if failure else self._draft(size)
        with queue.index.writing() as connection:
            read_counters(connection, lock=True)
            state = queue.state()
            if state.held and not self._reopen:
                return 0
            self._refuse_before_load(connection, state)
            through = last_applied(connection, state)
            batch = queue.after(through, size)
            outcomes = self._apply(connection, batch, failure, draft) if batch else []
            # An erasure or a restore may have taken the last tickets out.
            last = max(batch[-1][0] if batch else 0, state.last_ticket if len(batch) < size else 0)
            if last > through:
                mark_applied(connection, state, through := last)
            reopening = self._reopen and len(batch) < size
            if reopening:
                queue.set_holder(None)
        self._reopen &= not reopening
        results = Counter(outcome.outcome for outcome in outcomes)
        self._done.applied += len(batch) - results["refused"]
        self._done.outdated += results["outdated"]
        self._done.dead_letters += results["refused"]
        if through > state.last_cleared:
            queue.clear(through)
        return len(batch) or int(reopening and queue.state().last_ticket > through)

    def _draft(self, size: int) -> "Draft | None":
        """Works the next batch out before the lock is taken."""
        if not self._live:
            return None
        state = self._queue.state()
        with self._queue.index.glancing() as connection:
            through = last_applied(connection, state)
        return self._live.draft(self._parse(self._queue.after(through, size)).commands)

    def _parse(self, batch: Batch) -> _Parsed:
        if batch != self._parsed.batch:
            stored = _decoded(batch)
            commands = _COMMANDS.validate_python([each for each in stored if REFUSAL not in each])
            self._parsed = _Parsed(batch, stored, commands)
        return self._parsed

    def _apply(self, connection: Connection, batch: Batch, failure: str | None, draft: "Draft | None") -> list[Outcome]:
        if failure:
            stored, outcomes = _decoded(batch), [Outcome.refused(RejectedError(failure))]
        else:
            self._live = self._live or self._open_index()
            _, stored, commands = self._parse(batch)
            applied = iter(self._live.writer(connection, draft).apply(commands))
            outcomes = [
                Outcome.refused(RejectedError(each[REFUSAL])) if REFUSAL in each else next(applied) for each in stored
            ]
        letters = [
            {"ticket": ticket, "entity_type": command["entity_type"], "failed_at": datetime.now(UTC)}
            | {"command": {name: value for name, value in command.items() if name != REFUSAL}}
            | {"problem": "; ".join(outcome.reasons).replace("\0", "")}
            for (ticket, _), command, outcome in zip(batch, stored, outcomes, strict=True)
            if outcome.refusal
        ]
        if letters:
            add_rows(connection, dead_letters, *letters)
        return outcomes

    @staticmethod
    def _refuse_before_load(connection: Connection, state: QueueState) -> None:
        if state.held_by == "load" and is_empty(connection):
            raise ConflictError(
                "The queue is held for a load that has not finished. `mdm load` replays it at the end. "
                "To use the index with no load, run `mdm queue replay --without-load`."
            )


def _decoded(batch: Batch) -> list[Stored]:
    stored: list[Stored] = json.loads(f"[{','.join(text for _, text in batch)}]")
    return stored
