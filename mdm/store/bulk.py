"""Filling an empty index and emptying a full one, each all or nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import polars as pl
from sqlalchemy import Connection, Integer, Table, exists, select

from mdm.model.errors import MdmError
from mdm.store import schema
from mdm.store.counters import Counters, read_counters, write_counters
from mdm.store.database import Database

_BATCH_ROWS, _BATCH_ROWS_OF_NUMBERS = 12_500, 250_000
_PROGRESS_ROWS, _LEAST_SHOWN = 2_000_000, 100_000


class IndexNotEmptyError(MdmError):
    def __init__(self, database: Database) -> None:
        super().__init__(
            f"The index in {database.name} already holds data, and a load never overwrites it. "
            "`mdm sync` takes changed sources, and `mdm plan` changed rules. "
            "To delete that data and start over, run `mdm reset`."
        )


def holds_data(connection: Connection) -> bool:
    return any(connection.scalar(select(exists().select_from(table))) for table in schema.INDEX_TABLES)


def batch_rows(table: Table) -> int:
    """How many rows are loaded at once. A file is read soonest if its row groups have as many."""
    if table is schema.source_digests:  # Each has megabytes.
        return 1
    return _BATCH_ROWS_OF_NUMBERS if all(isinstance(column.type, Integer) for column in table.c) else _BATCH_ROWS


def bulk_load(
    database: Database,
    rows: Mapping[Table, Sequence[pl.LazyFrame]],
    before: Counters,
    after: Counters,
    progress: Callable[[str], None] = lambda _: None,
) -> None:
    """Loads rows whose ids lie between the counters `before` and `after`. `committed_at` is filled in here."""
    now = pl.lit(datetime.now(UTC)).alias("committed_at")
    sizes = {table: [part.select(pl.len()).collect().item() for part in parts] for table, parts in rows.items()}
    small = [schema.loads, schema.models]
    large = [table for table in schema.INDEX_TABLES if table not in small]

    def batches(table: Table) -> Iterator[pl.DataFrame]:
        size, done, total = batch_rows(table), 0, sum(sizes.get(table, ()))
        for part, height in zip(rows.get(table, ()), sizes.get(table, ()), strict=True):
            for start in range(0, height, size):  # Polars' own batches would read far ahead of the database.
                batch = part.slice(start, size).collect()
                yield batch.with_columns(now) if "committed_at" in table.c else batch
                done += batch.height
                if done % _PROGRESS_ROWS < batch.height or done == total >= _LEAST_SHOWN:
                    progress(f"{table.name.removeprefix('mdm_').replace('_', ' ')}: {done:,} of {total:,} rows")

    def copy(connection: Connection, tables: list[Table]) -> None:
        for table in filter(rows.__contains__, tables):
            database.backend.copy_in(connection, table, batches(table))

    @contextmanager
    def committing() -> Iterator[Connection]:
        with database.writing(bulk=True) as connection:
            _refuse_unless_free(database, connection, before)
            copy(connection, small)
            yield connection
            write_counters(connection, after)

    if _stages(database, large, before):
        from mdm.store.staging import staging

        with staging(database, sorted(large, key=lambda table: -sum(sizes.get(table, ())))) as staged:
            progress("filling and indexing staging tables")
            staged.fill(batches, progress)
            with committing() as connection:
                staged.publish(connection)
        return
    with committing() as connection:
        progress("dropping constraints and indexes")
        with database.backend.constraints_lifted(connection, large):
            copy(connection, large)
            progress("restoring indexes and validating constraints")


def _stages(database: Database, tables: list[Table], before: Counters) -> bool:
    if database.engine.name != "postgresql":
        return False
    from mdm.store.staging import can_stage

    with database.writing() as connection:
        _refuse_unless_free(database, connection, before)
        return can_stage(connection, tables)


def _refuse_unless_free(database: Database, connection: Connection, before: Counters) -> None:
    issued = read_counters(connection, lock=True)
    if holds_data(connection):
        raise IndexNotEmptyError(database)
    if not before.covers(issued):
        raise MdmError(
            f"{database.name} has already issued some of this image's EUIDs. "
            "Run `mdm load --until image` to make a new image."
        )


def empty_index(database: Database) -> Counters:
    """Deletes everything but the counters, and returns them."""
    with database.writing(bulk=True) as connection:
        if database.engine.name == "postgresql":
            from mdm.store.staging import drop_leftovers

            drop_leftovers(connection)
        counters = read_counters(connection, lock=True)
        database.backend.empty(connection, schema.INDEX_TABLES)
    return counters
