"""What is particular to SQLite."""

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from sqlalchemy import URL, Connection, Engine, Select, Table, create_engine, event
from sqlalchemy.dialects.sqlite import dialect

from mdm.model.errors import ConfigError, MdmError
from mdm.model.file_locks import try_lock
from mdm.store.schema import Instant
from mdm.store.statements import insert_statement

if TYPE_CHECKING:
    import polars as pl

_PATIENCE = 60
_CACHE_KIB = 32_768  # The pages that a batch of writes changes must fit, or each is written several times.
_PAGE_KIB, _LARGEST_CACHE_KIB = 4, 131_072
_ROWS_PER_INSERT = 1024, 256, 64, 16, 4, 1
"""Several times faster than a statement for each row, and other threads run meanwhile. Few sizes stay compiled."""


def make_engine(url: URL, patience: float | None = None) -> Engine:
    if not url.database or url.database == ":memory:":
        raise ConfigError("A SQLite database needs a file, as in sqlite:///index.db.")
    try:
        if not (file := Path(url.database)).exists():
            file.touch(mode=0o600)
    except OSError as error:
        raise ConfigError(f"Cannot create the database {url.database}: {error.strerror}.") from None
    options = {"timeout": patience or _PATIENCE, "isolation_level": None, "cached_statements": 256}
    # A commit empties the page cache of every other connection, so the one that was used last is used again.
    engine = create_engine(url, hide_parameters=True, connect_args=options, pool_use_lifo=True)

    @event.listens_for(engine, "connect")
    def configure(driver: sqlite3.Connection, _: object) -> None:
        _use_log(driver)
        driver.execute("PRAGMA synchronous = FULL")
        driver.execute("PRAGMA secure_delete = ON")
        driver.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        driver.execute("PRAGMA wal_autocheckpoint = 8000")  # Pages. By default, every batch would pay for one.

    # The driver would leave DDL and reads outside the transaction.
    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        options, driver = connection.get_execution_options(), _driver(connection)
        # It cannot change once begun. Setting it, even to what it is, makes SQLite compile every statement again.
        if connection.info.get("foreign keys") != (enforced := not options.get("bulk")):
            driver.execute(f"PRAGMA foreign_keys = {enforced}")
            connection.info["foreign keys"] = enforced
        if connection.info.get("flushed", True) != (flushed := options.get("flushed", True)):
            driver.execute(f"PRAGMA synchronous = {'FULL' if flushed else 'NORMAL'}")
            connection.info["flushed"] = flushed
        driver.execute("BEGIN IMMEDIATE" if options.get("writes") else "BEGIN")

    return engine


def _use_log(driver: sqlite3.Connection) -> None:
    """Switching a new file to WAL fails at once beside another opener, whatever the busy timeout."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            driver.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not is_passing(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


@contextmanager
def writing_alone(url: URL, patience: float | None) -> Iterator[None]:
    """SQLite before 3.51.3 can lose a commit that starts the log afresh while another connection begins a checkpoint.

    A commit checkpoints after it has let go of SQLite's lock. So writers also take one that outlasts the checkpoint.
    """
    deadline, pause = time.monotonic() + (patience or _PATIENCE), 0.0005
    with _lock_file(url) as file:
        while not try_lock(file):
            if time.monotonic() > deadline:
                raise _failure("database is locked", "SQLITE_BUSY")
            time.sleep(pause := min(2 * pause, 0.02))
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do, if a child process has inherited the file.


def _lock_file(url: URL) -> IO[bytes]:
    try:
        return Path(f"{os.path.realpath(url.database or '')}.lock").open("ab", buffering=0)
    except OSError as error:
        raise _failure(f"its lock file cannot be opened: {error.strerror}", "SQLITE_READONLY") from None


def _failure(message: str, name: str) -> sqlite3.OperationalError:
    error = sqlite3.OperationalError(message)
    error.sqlite_errorname = name
    return error


def lineage(connection: Connection) -> str:
    return "NULL"


def lock_schema(connection: Connection) -> None:
    """A writing transaction already has the whole file to itself."""


@contextmanager
def constraints_lifted(connection: Connection, tables: Sequence[Table]) -> Iterator[None]:
    run, names = _driver(connection).execute, {table.name for table in tables}
    run(f"PRAGMA cache_size = -{_LARGEST_CACHE_KIB}")
    catalogue = run("SELECT tbl_name, name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL")
    indexes = [(name, definition) for table, name, definition in catalogue.fetchall() if table in names]
    for name, _ in indexes:
        run(f"DROP INDEX {connection.dialect.identifier_preparer.quote_identifier(name)}")
    yield
    for _, definition in indexes:
        run(definition)
    if broken := run("PRAGMA foreign_key_check").fetchone():
        raise MdmError(f"A row of {broken[0]} refers to a missing row of {broken[2]}.")


@contextmanager
def appending(connection: Connection) -> Iterator[None]:
    _driver(connection).execute(f"PRAGMA cache_size = -{_LARGEST_CACHE_KIB}")
    yield


def copy_in(connection: Connection, table: Table, batches: Iterable["pl.DataFrame"]) -> None:
    import polars as pl

    for batch in batches:
        batch = batch.select(table.columns.keys())
        batch = batch.with_columns(pl.col(pl.Datetime("us", "UTC")).dt.to_string("%F %T%.6f"))
        values: list[Any] = [None] * (batch.height * batch.width)
        for place, column in enumerate(batch):
            values[place :: batch.width] = column.to_list()
        _insert(connection, table, values, replace=False)


def _insert(connection: Connection, table: Table, values: list[Any], replace: bool) -> None:
    """`values` are those of one row after another."""
    run, width, start = _driver(connection).execute, len(table.columns), 0
    for rows in _ROWS_PER_INSERT:
        while start + rows * width <= len(values):
            run(_insert_of(table, rows, replace), values[start : (start := start + rows * width)])


@cache
def _insert_of(table: Table, rows: int, replace: bool) -> str:
    return insert_statement(table, "VALUES " + ", ".join([f"({', '.join('?' * len(table.columns))})"] * rows), replace)


def copy_out(connection: Connection, query: Select[Any], schema: "pl.Schema") -> "pl.DataFrame":
    import polars as pl

    with connection.execute(query) as result:
        assert result.cursor
        # The driver's own tuples: wrapping each in a Row would double the time.
        batches = iter(lambda: result.cursor.fetchmany(100_000), [])
        return pl.concat([schema.to_frame(), *(pl.DataFrame(rows, schema, orient="row") for rows in batches)])


@contextmanager
def using_indexes(connection: Connection, *, to_the_end: bool = False) -> Iterator[None]:
    yield


@contextmanager
def in_one_trip(connection: Connection) -> Iterator[None]:
    yield


def write_rows(connection: Connection, table: Table, rows: Sequence[Sequence[Any]], replace: bool) -> None:
    values, width = list(chain.from_iterable(rows)), len(table.columns)
    assert len(values) == len(rows) * width
    for place in _times(table):
        times = values[place::width]
        values[place::width] = [time and time.astimezone(UTC).isoformat(" ", "microseconds")[:-6] for time in times]
    _insert(connection, table, values, replace)


@cache
def _times(rows: Table | Select[Any]) -> list[int]:
    return [place for place, column in enumerate(rows.exported_columns) if isinstance(column.type, Instant)]


def drop_keys(connection: Connection, rows: Sequence[tuple[int, int, int]]) -> None:
    statement = "DELETE FROM mdm_record_keys WHERE key = ? AND record_id = ? AND model_id = ?"
    _driver(connection).executemany(statement, sorted(rows))


@contextmanager
def streaming(connection: Connection, query: Select[Any], wanted: Collection[int]) -> Iterator[Iterable[Sequence[Any]]]:
    rows = list(map(list, _driver(connection).execute(_sql(query), [json.dumps(list(wanted))])))
    for place in _times(query):
        for row in rows:
            row[place] = row[place] and datetime.fromisoformat(row[place] + "Z")
    yield rows


@cache
def _sql(query: Select[Any]) -> str:
    return str(query.compile(dialect=dialect()))


def key_holders(connection: Connection, keys: Collection[int], model_id: int, most: int) -> list[tuple[int, int]]:
    query = """
        SELECT value, (SELECT group_concat(record_id) FROM (
            SELECT record_id FROM mdm_record_keys WHERE key = wanted.value AND model_id = :model
            ORDER BY record_id DESC LIMIT :most
        )) FROM json_each(:keys) AS wanted
    """
    if (pages := min(len(keys) * _PAGE_KIB, _LARGEST_CACHE_KIB)) > _CACHE_KIB:  # The commit will change them.
        _driver(connection).execute(f"PRAGMA cache_size = -{pages}")
    found = _driver(connection).execute(query, {"keys": str(sorted(keys)), "model": model_id, "most": most})
    return [(key, int(holder)) for key, holders in found if holders for holder in holders.split(",")]


def empty(connection: Connection, tables: Sequence[Table]) -> None:
    for table in reversed(tables):
        connection.execute(table.delete())


def compact(connection: Connection, tables: Sequence[str]) -> bool:
    """Zeroing on delete is not enough: rows that moved between pages have left copies behind."""
    run = _driver(connection).execute
    run("VACUUM")
    deadline = time.monotonic() + _PATIENCE
    # Beside another connection's checkpoint it gives up at once, whatever the busy timeout.
    while run("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def rewrite(connection: Connection, tables: Sequence[str]) -> str | None:
    """`compact` has rewritten the whole file."""


def resume_numbering(connection: Connection, table: Table) -> None:
    """SQLite notes the highest key as it is inserted."""


def unenforced(connection: Connection, tables: Sequence[Table]) -> list[str]:
    return [problem for problem in connection.exec_driver_sql("PRAGMA integrity_check(5)").scalars() if problem != "ok"]


def is_passing(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def is_unwritable(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY"))


def explain(error: BaseException) -> str:
    return str(error)  # SQLite names constraints and columns, never values.
