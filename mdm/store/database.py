"""Opening the master index, and transactions on it."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import sqlalchemy
from sqlalchemy import Double, Integer, Select, Text, cast, column, inspect, make_url, select, table
from sqlalchemy.exc import ArgumentError, DBAPIError, InvalidRequestError, PendingRollbackError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from mdm.model.errors import ConfigError, MdmError, PassingError
from mdm.store import schema
from mdm.store.backend import Backend
from mdm.store.counters import WRITTEN, Counters, stamp_lineage
from mdm.store.queue import stamp_queue

if TYPE_CHECKING:  # Most commands read no frame, and would spend a fifth of their time on this import.
    import polars as pl

VERSION_TABLE = "mdm_version"
_MOST_WRITERS = 5  # Of the 15 connections in a pool.
_ON_ISSUING = "on issuing"

# For code outside the store, which passes these on and does not import SQLAlchemy.
Connection: TypeAlias = sqlalchemy.Connection
Row: TypeAlias = sqlalchemy.RowMapping
Table: TypeAlias = sqlalchemy.Table
Query: TypeAlias = Select[*tuple[Any, ...]]


class DatabaseError(MdmError):
    """The database cannot be reached, or refused a statement."""


class DatabaseUnavailableError(DatabaseError, PassingError):
    """For now."""


def _backend(name: str) -> Backend:
    if name == "sqlite":
        from mdm.store import sqlite

        return sqlite
    if name in ("postgresql", "postgres"):
        from mdm.store import postgresql

        return postgresql
    raise ConfigError(f"The master index cannot be kept in '{name}'. Give a postgresql:// or sqlite:/// URL.")


class Database:
    """Creates or migrates the tables on opening.

    With `patience`, no wait for a lock takes more seconds, and writers leave most of the connections to readers.
    """

    def __init__(self, url: str, patience: float | None = None) -> None:
        try:
            parsed = make_url(url)
        except (ArgumentError, ValueError):
            raise ConfigError("The database is not a URL such as postgresql://user@host:5432/name.") from None
        self.name = parsed.set(query={}).render_as_string(hide_password=True)
        self.backend = _backend(parsed.get_backend_name())
        self.engine = self.backend.make_engine(parsed, patience)
        self._patience, self._writers = patience, threading.Semaphore(_MOST_WRITERS if patience else sys.maxsize)
        self.unwritable_at = -math.inf
        """When a full, failing or read-only disk last refused a write, by the monotonic clock."""
        sqlalchemy.event.listen(self.engine, "rollback_savepoint", lambda undone, *_: undone.info.pop(WRITTEN, None))
        with self.reading() as connection:
            revision = _revision(connection)
        if revision != schema.REVISION:
            from mdm.store.migrations import upgrade

            with self.writing() as connection:
                self.backend.lock_schema(connection)
                upgrade(connection, _revision(connection), VERSION_TABLE)
                stamp_lineage(connection, self.backend, unless_stamped=True)
                stamp_queue(connection, self.backend.lineage(connection), unless_stamped=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    def on_disconnect(self, call: Callable[[], None]) -> None:
        sqlalchemy.event.listen(self.engine, "handle_error", lambda failure: call() if failure.is_disconnect else None)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Every statement sees the index as it stood at one moment."""
        options = {"isolation_level": "REPEATABLE READ"} if self.engine.name == "postgresql" else {}
        with self._transaction(**options) as connection:
            yield connection

    @contextmanager
    def glancing(self) -> Iterator[Connection]:
        """For one quick query, which on PostgreSQL then takes one round trip instead of three."""
        options = {"isolation_level": "AUTOCOMMIT"} if self.engine.name == "postgresql" else {}
        with self._transaction(**options) as connection:
            yield connection

    @contextmanager
    def writing(self, *, bulk: bool = False, flushed: bool = True) -> Iterator[Connection]:
        """Commits at the end, or rolls back. With `bulk`, the caller answers for the foreign keys.

        A commit that is not `flushed` does not wait for the disk. It outlives this process, but not a loss of power.
        """
        if not self._writers.acquire(timeout=self._patience):
            raise DatabaseUnavailableError(f"Too many writes are waiting for the database {self.name}.")
        try:
            with self.connection() as connection, self.backend.writing_alone(self.engine.url, self._patience):
                connection.info.pop(WRITTEN, None)
                connection.info.pop(_ON_ISSUING, None)
                with connection.execution_options(writes=True, bulk=bulk, flushed=flushed).begin():
                    yield connection
                if WRITTEN in connection.info and _ON_ISSUING in connection.info:
                    connection.info[_ON_ISSUING](connection.info[WRITTEN])
        finally:
            self._writers.release()

    @contextmanager
    def _transaction(self, **options: Any) -> Iterator[Connection]:
        with self.connection() as connection, connection.execution_options(**options).begin():
            yield connection

    def compact(self, tables: Sequence[str]) -> None:
        """Clears what is left of the rows that were deleted from these tables."""
        with self.connection() as connection, self.backend.writing_alone(self.engine.url, self._patience):
            if not self.backend.compact(connection, tables):
                raise DatabaseUnavailableError(f"A long read keeps the log of {self.name} from being cleared.")

    def rewrite(self, tables: Sequence[str]) -> None:
        """Leaves no byte of an erased row in these tables' files. Nothing else can use a table while it is copied."""
        with self.connection() as connection:
            if obstacle := self.backend.rewrite(connection, tables):
                raise DatabaseUnavailableError(obstacle)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """With no transaction begun."""
        problem = "Cannot reach the database {}: {}. Check the URL, and that the server is running."
        connection = None
        try:
            with self.engine.connect() as connection:
                problem = "The database {} failed: {}."
                yield connection
        except InvalidRequestError as error:
            # The pool gives up when two connections in a row prove dead, and a lost one refuses any further use.
            if connection and not isinstance(error, PendingRollbackError):
                raise
            raise DatabaseUnavailableError(problem.format(self.name, "the connection is lost")) from None
        except PoolTimeoutError:
            raise DatabaseUnavailableError(f"Every connection to the database {self.name} is busy.") from None
        except (DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = getattr(error, "orig", error)
            if self.backend.is_unwritable(cause):
                self.unwritable_at = time.monotonic()
            kind = DatabaseUnavailableError if self.backend.is_passing(cause) else DatabaseError
            raise kind(problem.format(self.name, self.backend.explain(cause))) from None

    def frame(self, connection: Connection, query: Select[Any]) -> "pl.DataFrame":
        """A query's rows in bulk. JSON comes as text."""
        import polars as pl

        types = frame_schema(query)
        as_text = [
            cast(selected, Text).label(name) if types[name] == pl.String else selected
            for name, selected in query.selected_columns.items()
        ]
        frame = self.backend.copy_out(connection, query.with_only_columns(*as_text), types)
        instants = [name for name, c in query.selected_columns.items() if isinstance(c.type, schema.Instant)]
        return frame.with_columns(_instant(name, self.engine.name) for name in instants)


def on_issuing(connection: Connection, call: Callable[[Counters], None]) -> None:
    """Once this writing transaction has committed, `call` gets the counters, if it wrote them."""
    connection.info[_ON_ISSUING] = call


def frame_schema(query: Select[Any]) -> "pl.Schema":
    import polars as pl

    return pl.Schema({name: _polars_type(selected.type) for name, selected in query.selected_columns.items()})


def _instant(name: str, dialect: str) -> "pl.Expr":
    import polars as pl

    return pl.col(name).str.to_datetime("%F %T%.f" + "%#z" * (dialect == "postgresql"), time_unit="us", time_zone="UTC")


def _polars_type(kind: object) -> "pl.DataType":
    import polars as pl

    if isinstance(kind, Integer):
        return pl.Int64()
    return pl.Float64() if isinstance(kind, Double) else pl.String()


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
