"""A whole table as frames that are the same from either database."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl
from sqlalchemy import (
    JSON,
    Boolean,
    Connection,
    Date,
    Double,
    Integer,
    MetaData,
    Table,
    Text,
    cast,
    make_url,
    select,
    text,
)

from mdm.store.database import VERSION_TABLE, Database
from mdm.store.schema import Instant

PORTABLE = (Integer, Double, Boolean, Date, Instant, Text, JSON)
"""The column types that make the trip. Dates and JSON go as text."""

_ROWS, _ROWS_OF_NUMBERS = 200_000, 2_000_000


def dump(database: Database, connection: Connection, table: Table) -> Iterator[pl.DataFrame]:
    """In order of key, a range at a time. At least one frame, even if it is empty."""
    flags = [column.name for column in table.c if isinstance(column.type, Boolean)]
    columns = (cast(column, Integer).label(column.name) if column.name in flags else column for column in table.c)
    query, key = select(*columns).order_by(*table.primary_key), next(iter(table.primary_key), None)
    size = _ROWS_OF_NUMBERS if all(isinstance(column.type, Integer) for column in table.c) else _ROWS
    last: object = None
    while True:
        part, bound = query, None
        if key is not None:
            rest = [] if last is None else [key > last]
            bound = connection.scalar(select(key).where(*rest).order_by(key).offset(size).limit(1))
            part = query.where(*rest, *([] if bound is None else [key <= bound]))
        yield database.frame(connection, part).cast(dict.fromkeys(flags, pl.Boolean))
        if (last := bound) is None:
            return


def hold_tables(connection: Connection, tables: Sequence[Table]) -> None:
    """On PostgreSQL, before the snapshot is taken, or a load that swapped its tables in would show them empty."""
    from mdm.store.postgresql import lift_time_limits

    lift_time_limits(connection)
    connection.execute(text(f"LOCK TABLE {', '.join(table.name for table in tables)} IN ACCESS SHARE MODE"))


def fill_older(url: str, revision: str, rows: Mapping[str, Iterable[pl.DataFrame]]) -> None:
    """Makes a SQLite database of an earlier format, which is migrated when it is next opened."""
    from mdm.store import sqlite
    from mdm.store.migrations import upgrade

    engine, tables = sqlite.make_engine(make_url(url)), MetaData()
    with engine.connect() as connection, connection.execution_options(writes=True, bulk=True).begin():
        upgrade(connection, None, VERSION_TABLE, revision)
        tables.reflect(connection)
        for name, frames in rows.items():
            connection.execute(tables.tables[name].delete())
            sqlite.copy_in(connection, tables.tables[name], frames)
    engine.dispose()
