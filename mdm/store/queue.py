"""The queue's tables. A load neither locks nor fills them, and starting over does not empty them."""

from pathlib import Path

from sqlalchemy import JSON, Column, Connection, RowMapping, Table, Text, make_url, select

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


def read_queue_state(connection: Connection, *, lock: bool = False) -> RowMapping | None:
    """With `lock`, waits for a write that is being queued, and keeps others out until the transaction ends."""
    return connection.execute(_STATE.with_for_update() if lock else _STATE).mappings().first()


def clear_queue(connection: Connection, through: int) -> None:
    connection.execute(queue_state.update().where(queue_state.c.last_cleared < through).values(last_cleared=through))
    delete_until(connection, queue.c.ticket, through)
