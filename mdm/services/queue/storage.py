"""The queue as it is stored. It knows nothing of what a command means."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel

from mdm.services.hub import Hub
from mdm.store.database import Connection, Database
from mdm.store.queue import (
    clear_queue,
    dead_letters,
    is_copied,
    queue,
    queue_state,
    queue_url,
    queued_after,
    read_queue_state,
    replay_marks,
    skipped_tickets,
    stamp_queue,
)
from mdm.store.rows import add_rows, change_rows, count_by, highest, put_row, read_value

Holder = Literal["load", "operator", "sync", "rule change"]
PASSING: tuple[Holder, ...] = ("sync", "rule change")
"""They hold it for one commit. If they are killed, a server or the next writer ends the hold."""
Stored = Mapping[str, Any]
"""A command as JSON."""
REFUSAL = "refusal"
"""A further member of one that was stored only to become a dead letter: the reason."""


class QueueState(BaseModel, frozen=True):
    queue_id: str
    """Tells this queue's tickets from those of one that it replaced."""
    held_by: Holder | None = None
    last_cleared: int
    last_ticket: int

    @property
    def held(self) -> bool:
        return self.held_by is not None


class Backlog(BaseModel):
    queued: int = 0
    dead_letters: int = 0


class Queue:
    """It has connections of its own, so that callers who wait for the index cannot use them all up."""

    def __init__(self, index: Database, database_url: str) -> None:
        self.index, self.database = index, Database(queue_url(database_url))
        self._last_given: int | None = None

    @classmethod
    @contextmanager
    def open(cls, hub: Hub) -> Iterator[Self]:
        with Database(hub.database_url) as index:
            opened = cls(index, hub.database_url)
            with opened.database:
                yield opened

    def state(self) -> QueueState:
        with self.database.glancing() as connection:
            if row := read_queue_state(connection):
                return QueueState.model_validate(row)
        used = self._last_replayed()
        with self.database.writing() as connection:
            self.database.backend.lock_schema(connection)
            if not read_queue_state(connection):
                first = QueueState(queue_id=uuid4().hex, last_cleared=used, last_ticket=used)
                add_rows(connection, queue_state, first.model_dump())
                stamp_queue(connection, self.database.backend.lineage(connection))
        return self.state()

    @contextmanager
    def locked(self) -> Iterator[tuple[Connection, QueueState]]:
        """Nobody else can add, hold or reopen until this commits. Call `state` first, which makes the row."""
        if self._last_given is None:
            self._last_given = self._last_replayed()
        with self.database.writing() as connection:
            state = QueueState.model_validate(read_queue_state(connection, lock=True))
            yield connection, self._past_lost_tickets(connection, state, self._last_given)

    def _last_replayed(self) -> int:
        """A replay would pass over any ticket up to this."""
        with self.index.reading() as connection:
            return highest(connection, replay_marks.c.last_ticket)

    def _past_lost_tickets(self, connection: Connection, state: QueueState, given: int) -> QueueState:
        """A database that has gone back may lack tickets that senders hold. None of those is issued again."""
        lineage = self.database.backend.lineage(connection)
        if state.last_ticket >= given and not is_copied(connection, lineage):
            return state
        # The gap grows with time, so that two copies of one state do not go on from the same number.
        last = max(state.last_ticket, given) + time.time_ns() // 1_000_000
        skipped = [*skipped_tickets(connection), [state.last_ticket + 1, last]]
        change_rows(connection, queue_state, {"last_ticket": last, "skipped": skipped})
        stamp_queue(connection, lineage)
        return state.model_copy(update={"last_ticket": last})

    def set_holder(self, holder: Holder | None) -> None:
        with self.database.writing() as connection:
            change_rows(connection, queue_state, {"held_by": holder})

    def add_if_held(self, commands: Sequence[Stored], before: Callable[[], None]) -> range | None:
        """Their tickets, once they are on disk. `before` runs under the lock, and may raise to store nothing."""
        with self.locked() as (connection, state):
            before()
            tickets = append(connection, state, commands) if state.held else None
        if tickets:
            self._last_given = max(self._last_given or 0, tickets[-1])
        return tickets

    def after(self, ticket: int, limit: int) -> list[tuple[int, str]]:
        with self.database.glancing() as connection:
            return queued_after(connection, ticket, limit)

    def clear(self, through: int) -> None:
        """Removes what the index has taken."""
        with self.database.writing() as connection:
            clear_queue(connection, through)

    def backlog(self) -> dict[str, Backlog]:
        """By entity type."""
        state = self.state()
        with self.index.reading() as connection:
            applied = last_applied(connection, state)
            letters = count_by(connection, dead_letters, "entity_type")
        backlog = {name: Backlog(dead_letters=count) for name, count in letters}
        with self.database.reading() as connection:
            for name, count in count_by(connection, queue, "entity_type", ticket=range(applied + 1, 2**63)):
                backlog.setdefault(name, Backlog()).queued = count
        return backlog


def append(connection: Connection, state: QueueState, commands: Sequence[Stored]) -> range:
    """Needs the queue's lock, under which times of receipt rise as the tickets do."""
    tickets, now = range(state.last_ticket + 1, state.last_ticket + 1 + len(commands)), datetime.now(UTC)
    rows = []
    for number, (ticket, command) in enumerate(zip(tickets, commands, strict=True)):
        if "received_at" in command and not command["received_at"]:
            command = {**command, "received_at": (now + timedelta(microseconds=number)).isoformat()}
        rows.append({"ticket": ticket, "entity_type": command["entity_type"], "command": command})
    if rows:
        add_rows(connection, queue, *rows)
        change_rows(connection, queue_state, {"last_ticket": tickets[-1]})
    return tickets


def last_applied(index: Connection, state: QueueState) -> int:
    mark = read_value(index, replay_marks.c.last_ticket, queue_id=state.queue_id)
    return max(mark or 0, state.last_cleared)


def mark_applied(index: Connection, state: QueueState, ticket: int) -> None:
    put_row(index, replay_marks, {"queue_id": state.queue_id, "last_ticket": ticket})
