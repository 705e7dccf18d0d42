"""Running one statement on a DuckDB of its own, which has no files, no network and no extensions."""

import re
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

import duckdb
import polars as pl

from mdm.interfaces.queries.errors import QueryDataError, QueryError, QueryTimeoutError, QueryTooLargeError
from mdm.interfaces.queries.statement import Statement
from mdm.interfaces.queries.tables import Fetched, QueryTables
from mdm.interfaces.queries.visibility import Visibility
from mdm.model.queries import QueryLimits
from mdm.services.hub import Hub
from mdm.store.database import Database

_SEALED = {
    "enable_external_access": "false",
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "allow_community_extensions": "false",
    "python_enable_replacements": "false",
    "temp_directory": "",
}
_BATCH_ROWS = 20_000
_ABOUT_THE_TEXT = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)
# Every format can hold these. Any other type is given as DuckDB spells it.
_PLAIN = re.compile(r"boolean|u?(tiny|small|big)int|u?integer|float|double|decimal|varchar|date|time|timestamp.*")


@dataclass
class Result:
    rows: pl.DataFrame
    tables: list[str] = field(default_factory=list)
    revealed: list[str] = field(default_factory=list)
    """The sensitive fields and columns that the query was given in clear."""
    notes: list[str] = field(default_factory=list)
    unreadable: int = 0
    """The sources' rows that were left out."""
    age: int = 0
    """Seconds, for a result from the cache."""


class QueryRun:
    def __init__(self, hub: Hub, database: Database, visibility: Visibility, limits: QueryLimits) -> None:
        self._hub, self._database, self._visibility, self._limits = hub, database, visibility, limits
        self._stopped, self._bytes = False, 0

    def result(self, sql: str, values: Mapping[str, object]) -> Result:
        """The work has a thread of its own, so that not even a source that hangs keeps the caller past the limit."""
        duck = duckdb.connect(config={**_SEALED, "memory_limit": f"{self._limits.memory_mb}MiB"})
        duck.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET lock_configuration = true").fetchall()
        done = Future[Result]()

        def work() -> None:
            try:
                done.set_result(self._result(duck, sql, values))
            except BaseException as error:
                done.set_exception(error)

        thread = threading.Thread(target=work, name="query", daemon=True)
        thread.start()
        try:
            thread.join(self._limits.timeout.total_seconds())
            if not done.done():
                raise QueryTimeoutError(
                    f"The query passed its `timeout` of {self._limits.timeout.total_seconds():.0f} s."
                )
            return done.result()
        finally:
            self._stopped = True
            for _ in range(10):  # An interrupt is lost if it falls between two statements.
                if thread.is_alive():
                    duck.interrupt()
                    thread.join(0.05)
            if not thread.is_alive():
                duck.close()

    def _result(self, duck: duckdb.DuckDBPyConnection, sql: str, values: Mapping[str, object]) -> Result:
        fetched: dict[str, Fetched] = {}
        try:
            statement = Statement(duck, sql)
            tables = QueryTables(self._hub, self._database, statement, self._visibility, self._spend)
            if statement.lists_tables:
                return Result(tables.listing())
            for name in statement.parameters - values.keys():
                raise QueryError(f"The query has the parameter ${name}, which has no value.")
            fetched = tables.fetch(values)
            _refuse_work_on_masks(statement, fetched)
            for name, table in fetched.items():
                duck.register(name, self._spend(table.rows, counted=False).to_arrow())
            rows = self._rows(duck.sql(sql, params={name: values[name] for name in statement.parameters} or None))
        except duckdb.OutOfMemoryException:
            raise self._too_much_memory() from None
        except _ABOUT_THE_TEXT as error:
            raise QueryError(_explained(str(error), fetched)) from None
        except (duckdb.Error, OSError) as error:  # Arrow reports an error in a later batch as an OSError.
            if isinstance(error, OSError) and error.errno:
                raise
            if "Out of Memory" in str(error):
                raise self._too_much_memory() from None
            raise QueryDataError(
                "The query failed on one of the values. `mdm query` shows which.", str(error)
            ) from None
        fetched_tables = fetched.values()
        revealed, notes = (
            sorted({name for t in fetched_tables for name in t.revealed}),
            [note for t in fetched_tables for note in t.notes],
        )
        return Result(rows, sorted(fetched), revealed, notes, sum(table.unreadable for table in fetched_tables))

    def _rows(self, relation: duckdb.DuckDBPyRelation) -> pl.DataFrame:
        names: list[str] = []
        for name in relation.columns:
            name = name.lstrip("^*") or "column"  # Polars would take these for patterns.
            while name in names:
                name += "_2"
            names.append(name)
        columns = (f"{_writable(f'#{place}', kind)} AS c{place}" for place, kind in enumerate(relation.types, 1))
        most = self._limits.max_rows
        with relation.limit(most + 1).project(", ".join(columns)).to_arrow_reader(_BATCH_ROWS) as reader:
            frames = [
                pl.DataFrame(reader.schema.empty_table()),
                *(self._spend(pl.DataFrame(batch)) for batch in reader),
            ]
        rows = pl.concat(frames)
        if rows.height > most:
            raise QueryTooLargeError(f"The result has more than the {most:,} rows of `max_rows`. Narrow the query.")
        return rows.rename(dict(zip(rows.columns, names, strict=True)))

    def _spend(self, frame: pl.DataFrame, *, counted: bool = True) -> pl.DataFrame:
        self._bytes += int(frame.estimated_size()) * counted
        if self._stopped:
            raise QueryTimeoutError
        if self._bytes > self._limits.memory_mb << 20:
            raise self._too_much_memory()
        return frame

    def _too_much_memory(self) -> QueryTooLargeError:
        return QueryTooLargeError(
            f"The query needs more than the {self._limits.memory_mb:,} MB of `query_limits.memory_mb`. "
            "Name fewer columns, or narrow a source."
        )


def _writable(column: str, kind: duckdb.sqltypes.DuckDBPyType) -> str:
    def is_plain(column_type: duckdb.sqltypes.DuckDBPyType) -> bool:
        if column_type.id in ("list", "struct"):
            return all(isinstance(child, type(column_type)) and is_plain(child) for _, child in column_type.children)
        return bool(_PLAIN.fullmatch(column_type.id))

    if kind.id == "hugeint":  # Every sum of integers is one.
        return f"CAST({column} AS BIGINT)"
    return column if is_plain(kind) else f"CAST({column} AS VARCHAR)"


def _refuse_work_on_masks(statement: Statement, fetched: Mapping[str, Fetched]) -> None:
    """All masks are equal, so a join or a count of them would be wrong without a sign."""
    for name, column in statement.worked_on():
        tables = [fetched[name]] if name and name in fetched else list(fetched.values())
        if any(column in map(str.lower, table.masked) for table in tables):
            raise QueryError(
                f"'{column}' is masked, so a query can only list it or test it for null. "
                "To work on it, reveal it: with --reveal, or with `reveal` and a role that may see it."
            )


def _explained(message: str, fetched: Mapping[str, Fetched]) -> str:
    first, _, place = message.partition("\nLINE ")
    first = re.split(r"\s*Candidate (?:functions|bindings)", first)[0].strip()
    if re.search("column", first) and re.search("not found|does not (have|exist)", first):
        first += "".join(f"\n{name} has: {', '.join(table.columns)}." for name, table in fetched.items())
    elif "VARCHAR" in first:
        first += "\nA source's columns are text, unless it lists them under `types`."
    return f"{first}\nLINE {place}" if place else first
