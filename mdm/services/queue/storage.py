"""The queue as it is stored. It knows nothing of what a command means."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from mdm.services.hub import Hub
from mdm.store.database import Database
from mdm.store.queue import dead_letters, queue, queue_state, queue_url, replay_marks

Holder = Literal["load", "operator", "sync", "rule change"]
PASSING: tuple[Holder, ...] = ("sync", "rule change")
"""They hold it for one commit, under the hub's lock. The next to take that lock ends a hold that they left."""
Stored = Mapping[str, Any]
"""A command as JSON."""
REFUSAL = "refusal"
"""A further member of one that was stored only to become a dead letter: the reason."""

_STATE = select(queue_state)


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

    @classmethod
    @contextmanager
    def open(cls, hub: Hub) -> Iterator[Self]:
        with Database(hub.database_url) as index:
            opened = cls(index, hub.database_url)
            with opened.database:
                yield opened

    def state(self) -> QueueState:
        with self.database.glancing() as connection:
            if row := connection.execute(_STATE).mappings().first():
                return QueueState.model_validate(row)
        with self.index.reading() as connection:
            used = connection.scalar(select(func.max(replay_marks.c.last_ticket))) or 0
        with self.database.writing() as connection:
            self.database.backend.lock_schema(connection)
            if not connection.execute(_STATE).first():
                first = QueueState(queue_id=uuid4().hex, last_cleared=used, last_ticket=used)
                connection.execute(queue_state.insert().values(first.model_dump()))
        return self.state()

    @contextmanager
    def locked(self) -> Iterator[tuple[Connection, QueueState]]:
        """Nobody else can add, hold or reopen until this commits. Call `state` first, which makes the row."""
        with self.database.writing() as connection:
            yield connection, QueueState.model_validate(connection.execute(_STATE.with_for_update()).mappings().one())

    def set_holder(self, holder: Holder | None) -> None:
        with self.database.writing() as connection:
            connection.execute(queue_state.update().values(held_by=holder))

    def add_if_held(self, commands: Sequence[Stored], before: Callable[[], None]) -> range | None:
        """Their tickets, once they are on disk. `before` runs under the lock, and may raise to store nothing."""
        with self.locked() as (connection, state):
            before()
            return append(connection, state, commands) if state.held else None

    def after(self, ticket: int, limit: int | None = None) -> list[tuple[int, Stored]]:
        query = select(queue.c.ticket, queue.c.command).where(queue.c.ticket > ticket).order_by(queue.c.ticket)
        with self.database.reading() as connection:
            return [(row.ticket, row.command) for row in connection.execute(query.limit(limit))]

    def clear(self, through: int) -> None:
        """Removes what the index has taken."""
        with self.database.writing() as connection:
            connection.execute(
                queue_state.update().where(queue_state.c.last_cleared < through).values(last_cleared=through)
            )
            connection.execute(queue.delete().where(queue.c.ticket <= through))

    def backlog(self) -> dict[str, Backlog]:
        """By entity type."""
        state = self.state()
        with self.index.reading() as connection:
            applied = last_applied(connection, state)
            letters = select(dead_letters.c.entity_type, func.count()).group_by(dead_letters.c.entity_type)
            backlog = {name: Backlog(dead_letters=count) for name, count in connection.execute(letters)}
        waiting = select(queue.c.entity_type, func.count()).where(queue.c.ticket > applied)
        with self.database.reading() as connection:
            for name, count in connection.execute(waiting.group_by(queue.c.entity_type)):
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
        connection.execute(queue.insert(), rows)
        connection.execute(queue_state.update().values(last_ticket=tickets[-1]))
    return tickets


def last_applied(index: Connection, state: QueueState) -> int:
    mark = index.scalar(select(replay_marks.c.last_ticket).where(replay_marks.c.queue_id == state.queue_id))
    return max(mark or 0, state.last_cleared)


def mark_applied(index: Connection, state: QueueState, ticket: int) -> None:
    own = replay_marks.c.queue_id == state.queue_id
    if not index.execute(replay_marks.update().where(own).values(last_ticket=ticket)).rowcount:
        index.execute(replay_marks.insert().values(queue_id=state.queue_id, last_ticket=ticket))
