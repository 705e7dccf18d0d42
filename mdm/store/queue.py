"""The queue's tables. A load neither locks nor fills them, and starting over does not empty them."""

from pathlib import Path
from typing import Any

from sqlalchemy import JSON, Column, Connection, Table, Text, bindparam, cast, literal_column, make_url, select

from mdm.store.prepared import run
from mdm.store.rows import delete_until
from mdm.store.schema import Id, Instant, Name, metadata


def queue_url(database_url: str) -> str:
    """Where the queue and the tokens are. SQLite has one writer to a file, so there they get a file of their own."""
    url = make_url(database_url)
    if url.get_backend_name() != "sqlite" or not url.database:
        return database_url
    return f"sqlite:///{Path(url.database).with_suffix('.queue.db')}"


# One row. A writer locks it to take tickets, so tickets are in commit order and none arrives unseen at reopening.
queue_state = Table(
    "mdm_queue_state",
    metadata,
    Column("queue_id", Name, primary_key=True),
    Column("held_by", Name),  # load, operator, sync or rule change; null while the index is open
    Column("last_cleared", Id, nullable=False),  # this ticket and those before it are applied and removed
    Column("last_ticket", Id, nullable=False),
    Column("lineage", Name),  # the database that issued the tickets, as in the counters
    Column("skipped", JSON),  # the first and last of each run of tickets that a failover may have lost
)

queue = Table(
    "mdm_queue",
    metadata,
    Column("ticket", Id, primary_key=True, autoincrement=False),
    Column("entity_type", Name, nullable=False),
    Column("command", JSON, nullable=False),
)

# The next two are beside the index, and are written in the transaction that applies the queued writes.
replay_marks = Table(
    "mdm_replay_marks",
    metadata,
    Column("queue_id", Name, primary_key=True),
    Column("last_ticket", Id, nullable=False),
)

dead_letters = Table(
    "mdm_dead_letters",
    metadata,
    Column("ticket", Id, primary_key=True, autoincrement=False),
    Column("entity_type", Name, nullable=False),
    Column("command", JSON, nullable=False),
    Column("problem", Text, nullable=False),
    Column("failed_at", Instant, nullable=False),
)


_STATE = select(queue_state)
_LOCK = _STATE.with_for_update()
_AFTER = (
    select(queue.c.ticket, cast(queue.c.command, Text))
    .where(queue.c.ticket > bindparam("ticket"))
    .order_by(queue.c.ticket)
    .limit(bindparam("most"))
)


def read_queue_state(connection: Connection, *, lock: bool = False) -> dict[str, Any] | None:
    """With `lock`, waits for a write that is being queued, and keeps others out until the transaction ends."""
    return next((row._asdict() for row in run(connection, _LOCK if lock else _STATE)), None)


def queued_after(connection: Connection, ticket: int, limit: int) -> list[tuple[int, str]]:
    """The next tickets, each with its command as JSON."""
    return run(connection, _AFTER, ticket=ticket, most=limit)


def is_copied(connection: Connection, lineage: str) -> bool:
    """Whether the last tickets were issued in another database. `lineage` is the backend's SQL."""
    return bool(connection.scalar(select(queue_state.c.lineage != literal_column(lineage))))


def stamp_queue(connection: Connection, lineage: str, *, unless_stamped: bool = False) -> None:
    statement = queue_state.update().values(lineage=literal_column(lineage))
    connection.execute(statement.filter_by(lineage=None) if unless_stamped else statement)


def skipped_tickets(connection: Connection) -> list[list[int]]:
    return connection.scalar(select(queue_state.c.skipped)) or []


def clear_queue(connection: Connection, through: int) -> None:
    connection.execute(queue_state.update().where(queue_state.c.last_cleared < through).values(last_cleared=through))
    delete_until(connection, queue.c.ticket, through)
