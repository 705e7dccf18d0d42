"""Finding the rows that some transactions wrote, in tables with no index on that, and following the history."""

from bisect import bisect_right
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Table, bindparam, func, select

from mdm.store import schema
from mdm.store.audit import marks, take_turn
from mdm.store.counters import read_counters
from mdm.store.database import Database
from mdm.store.rows import put_row, read_value


def last_id(connection: Connection, table: Table, transaction_id: int) -> int:
    """The highest key written up to that transaction. Keys rise with transactions, so bisection finds it."""
    (key,) = table.primary_key
    following = select(table.c.transaction_id).where(key >= bindparam("key")).order_by(key).limit(1)
    highest = connection.scalar(select(func.max(key))) or 0

    def written_by(number: int) -> int:
        return int(connection.scalar(following, {"key": number}) or 0)

    if written_by(highest) <= transaction_id:
        return highest
    return bisect_right(range(1, highest + 1), transaction_id, key=written_by)


def written(connection: Connection, table: Table, after: int, until: int) -> ColumnElement[bool]:
    """The table's rows from the transactions after one and up to another."""
    (key,) = table.primary_key
    return (key > last_id(connection, table, after)) & (key <= last_id(connection, table, until))


def last_before(connection: Connection, time: datetime) -> int:
    columns = schema.transactions.c
    earlier = select(columns.transaction_id).where(columns.committed_at < time)
    latest = earlier.order_by(columns.committed_at.desc(), columns.transaction_id.desc()).limit(1)
    return connection.scalar(latest) or 0


def read_mark(connection: Connection, follower: str) -> int:
    return read_value(connection, marks.c.last_transaction, follower=follower) or 0


def rewound(store: Database, follower: str, mark: int, index: Connection) -> bool:
    """Starts the follower again if the index's file was replaced by one whose numbers start again."""
    if mark <= read_counters(index).last_transaction:
        return False
    with store.writing() as connection:
        move_mark(connection, follower, mark, 0)
    return True


def move_mark(connection: Connection, follower: str, start: int, end: int) -> bool:
    """False if another process has moved it since, and has therefore done this work."""
    take_turn(connection, follower)
    if read_mark(connection, follower) != start:
        return False
    put_row(connection, marks, {"follower": follower, "last_transaction": end})
    return True
