"""Filling an empty index and emptying a full one, each all or nothing."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime

import polars as pl
from sqlalchemy import Connection, Table, exists, select

from mdm.model.errors import MdmError
from mdm.store import schema
from mdm.store.counters import Counters, read_counters, write_counters
from mdm.store.database import Database

_BATCH_ROWS = 100_000
_PROGRESS_ROWS = 2_000_000


class IndexNotEmptyError(MdmError):
    def __init__(self, database: Database) -> None:
        super().__init__(
            f"The index in {database.name} already holds data, and a load never overwrites it. "
            "To delete that data and start over, run `mdm reset`."
        )


def holds_data(connection: Connection) -> bool:
    return any(connection.scalar(select(exists().select_from(table))) for table in schema.INDEX_TABLES)


def bulk_load(
    database: Database,
    rows: Mapping[Table, pl.LazyFrame],
    before: Counters,
    after: Counters,
    progress: Callable[[str], None] = lambda _: None,
) -> None:
    """Loads rows whose ids lie between the counters `before` and `after`. `committed_at` is filled in here."""
    now = pl.lit(datetime.now(UTC)).alias("committed_at")

    def batches(table: Table) -> Iterator[pl.DataFrame]:
        frame, done = rows[table].with_columns(now) if "committed_at" in table.c else rows[table], 0
        total = frame.select(pl.len()).collect().item()
        for batch in frame.collect_batches(chunk_size=_BATCH_ROWS):
            yield batch
            done += batch.height
            if done % _PROGRESS_ROWS == 0 or done == total >= _BATCH_ROWS:
                progress(f"{table.name.removeprefix('mdm_').replace('_', ' ')}: {done:,} of {total:,} rows")

    with database.writing(bulk=True) as connection:
        issued = read_counters(connection, lock=True)
        if holds_data(connection):
            raise IndexNotEmptyError(database)
        if not before.covers(issued):
            raise MdmError(
                f"{database.name} has already issued some of this image's EUIDs. "
                "Run `mdm load --until image` to make a new image."
            )
        progress("dropping constraints and indexes")
        large = [table for table in schema.INDEX_TABLES if table not in (schema.loads, schema.models)]
        with database.backend.constraints_lifted(connection, large):
            for table in schema.INDEX_TABLES:
                if table in rows:
                    database.backend.copy_in(connection, table, batches(table))
            progress("restoring indexes and validating constraints")
        write_counters(connection, after)


def empty_index(database: Database) -> Counters:
    """Deletes everything but the counters, and returns them."""
    with database.writing(bulk=True) as connection:
        counters = read_counters(connection, lock=True)
        database.backend.empty(connection, schema.INDEX_TABLES)
    return counters
