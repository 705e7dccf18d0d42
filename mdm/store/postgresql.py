"""What is particular to PostgreSQL."""

import io
import re
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any, cast

import psycopg
from pydantic_core import to_json
from sqlalchemy import URL, Connection, Engine, Select, Table, create_engine, event, make_url, text
from sqlalchemy.exc import DisconnectionError
from sqlalchemy.pool import ConnectionPoolEntry

from mdm.model.errors import ConfigError
from mdm.model.transport import postgres_tls, postgres_tls_problem
from mdm.store.statements import array_literal, column_list, insert_statement

if TYPE_CHECKING:
    import polars as pl

LEAST_VERSION = 13

_DIALECT = make_url("postgresql+psycopg://").get_dialect()()
_SCHEMA_LOCK = 0x6D646D
_CHUNK = 1000
# PostgreSQL's text cannot hold NUL, which a backup made on SQLite may.
_ESCAPES = {"\0": "\ufffd", "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}
_TO_ESCAPE = "|".join(f"\\x{ord(character):02x}" for character in _ESCAPES)
_QUOTED = """
    mdm_records (local_id), mdm_transactions (reason), mdm_review_cases (note), mdm_dead_letters (problem),
    mdm_child_rows (subtype), mdm_references (to_id, from_id, starts, ends), mdm_record_identifiers (value)
"""
_INTEGERS = {"SMALLINT": 2, "INTEGER": 4, "BIGINT": 8}

# What the code counts on, whatever the server's defaults: a writer that has waited for a lock sees what was committed
# meanwhile, times and weights read back exactly, and an acknowledged write outlives a crash.
_SETTINGS = (
    "default_transaction_isolation = 'read committed'",
    "DateStyle = ISO",
    "TimeZone = UTC",
    "extra_float_digits = 1",
)
_DURABLE = "SELECT set_config('synchronous_commit', 'on', {}) WHERE current_setting('synchronous_commit') = 'off'"
# A promoted standby starts a new timeline, and a dump is restored into a new table.
_TIMELINE = "CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END"
_TABLE = "'mdm_counters'::regclass::oid::text"
# Read from the catalogue, so that what an administrator added comes back too. Foreign keys first.
_CONSTRAINTS = text("""
    SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint
    WHERE contype IN ('f', 'p', 'u') AND ARRAY[conrelid, confrelid] && CAST(:tables AS regclass[])::oid[]
    ORDER BY contype, conname
""")
_INDEXES = text("""
    SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = ANY(CAST(:tables AS regclass[]))
""")
_MAY_SKIP_TRIGGERS = text("""
    SELECT current_setting('is_superuser')::boolean AND NOT EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal)
""")
# VACUUM FULL copies a deleted row for as long as anything older than its deletion may ask for it.
_SEES_ERASED_ROWS = """
    SELECT max(age(oldest)) >= (SELECT min(age(xmin)) FROM mdm_erasures) FROM (
        SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT backend_xmin FROM pg_stat_activity WHERE coalesce(datname = current_database(), true)
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts
    ) AS horizons (oldest)
"""
_UNENFORCED = text("""
    SELECT conname::text FROM pg_constraint WHERE NOT convalidated AND conrelid = ANY(CAST(:tables AS regclass[]))
    UNION SELECT indexrelid::regclass::text FROM pg_index
    WHERE NOT indisvalid AND indrelid = ANY(CAST(:tables AS regclass[]))
""")


def make_engine(url: URL, patience: float | None = None) -> Engine:
    defaults = {"connect_timeout": "10", "application_name": "mdm", "client_encoding": "utf8"}
    defaults |= postgres_tls(url.host, url.query)
    url = url.set(drivername="postgresql+psycopg", query=defaults | dict(url.query))
    engine = create_engine(url, hide_parameters=True, isolation_level="READ COMMITTED")
    settings = [*_SETTINGS, *([f"lock_timeout = {round(patience * 1000)}"] if patience else [])]

    @event.listens_for(engine, "connect", insert=True)
    def configure(driver: psycopg.Connection[Any], record: ConnectionPoolEntry) -> None:
        if (version := driver.info.server_version // 10_000) < LEAST_VERSION:
            driver.close()
            raise ConfigError(f"The server is PostgreSQL {version}. The index needs {LEAST_VERSION} or later.")
        driver.autocommit = True
        # A pooler makes up the process id that it gives its client.
        record.info["pooled"] = driver.execute("SELECT pg_backend_pid()").fetchone() != (driver.info.backend_pid,)
        record.info["lineage"] = f"({_TABLE} || ' ' || {_TIMELINE})" if _tells_timeline(driver) else _TABLE
        if record.info["pooled"]:
            driver.prepare_threshold = None
        else:
            driver.execute("; ".join([*(f"SET {setting}" for setting in settings), _DURABLE.format(False)]))
        driver.autocommit = False

    @event.listens_for(engine, "begin")
    def configure_transaction(connection: Connection) -> None:
        """Behind a pooler, each transaction may get another session, which other programs use too."""
        if is_pooled(connection):
            driver, statements = driver_of(connection), [f"SET LOCAL {setting}" for setting in settings]
            if driver.autocommit:
                driver.autocommit, driver.isolation_level = False, psycopg.IsolationLevel.READ_COMMITTED
            if driver.isolation_level != psycopg.IsolationLevel.REPEATABLE_READ:  # A query would take its snapshot.
                statements.append(_DURABLE.format(True))
            driver.execute("; ".join(statements))
        if not connection.get_execution_options().get("flushed", True):
            driver_of(connection).execute("SET LOCAL synchronous_commit = off")

    @event.listens_for(engine, "checkout")
    def replace_if_closed(driver: psycopg.Connection[Any], *_: object) -> None:
        """Needs no trip, as a ping would: a server that has stopped leaves its last words and a closed socket."""
        try:
            driver.pgconn.consume_input()
            driver.pgconn.consume_input()
        except psycopg.OperationalError:
            raise DisconnectionError from None

    return engine


def _tells_timeline(driver: psycopg.Connection[Any]) -> bool:
    """Not every service has a write-ahead log to ask, or lets this role ask it."""
    try:
        driver.execute(f"SELECT {_TIMELINE}")
    except (psycopg.NotSupportedError, psycopg.ProgrammingError, psycopg.errors.ObjectNotInPrerequisiteState):
        return False
    return True


def is_pooled(connection: Connection) -> bool:
    """Whether a pooler such as PgBouncer is in between, so that nothing may outlast a transaction."""
    return bool(connection.info["pooled"])


def lineage(connection: Connection) -> str:
    return str(connection.info["lineage"])


def writing_alone(url: URL, patience: float | None) -> AbstractContextManager[None]:
    return nullcontext()


def lift_time_limits(connection: Connection) -> None:
    """For the rest of the transaction, which is long by design."""
    driver, limits = driver_of(connection), ["statement_timeout", "idle_in_transaction_session_timeout"]
    limits += ["transaction_timeout"] * (driver.info.server_version >= 170_000)
    driver.execute("; ".join(f"SET LOCAL {limit} = 0" for limit in limits))


def driver_of(connection: Connection) -> psycopg.Connection[Any]:
    return cast(psycopg.Connection[Any], connection.connection.driver_connection)


def lock_schema(connection: Connection) -> None:
    connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _SCHEMA_LOCK})


@contextmanager
def constraints_lifted(connection: Connection, tables: Sequence[Table]) -> Iterator[None]:
    run, names = driver_of(connection).execute, {"tables": [table.name for table in tables]}
    lift_time_limits(connection)
    run("SET LOCAL maintenance_work_mem = '512MB'; SET LOCAL work_mem = '128MB'")
    constraints = connection.execute(_CONSTRAINTS, names).all()
    for table, name, _ in constraints:
        run(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    indexes = connection.execute(_INDEXES, names).all()
    for name, _ in indexes:
        run(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        run(definition)
    run(f"ANALYZE {', '.join(names['tables'])}")  # Foreign keys are validated by joins, which need statistics.
    for table, name, definition in reversed(constraints):
        run(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")


@contextmanager
def appending(connection: Connection) -> Iterator[None]:
    """Checking foreign keys row by row is two thirds of the cost, and dropping them would lock readers out.

    They are skipped where the role may do so, unless that would also skip a user's trigger.
    """
    run = driver_of(connection).execute
    lift_time_limits(connection)
    if skipping := connection.scalar(_MAY_SKIP_TRIGGERS):
        run("SET LOCAL session_replication_role = replica")
    yield
    if skipping:
        run("SET LOCAL session_replication_role = DEFAULT")


def copy_in(connection: Connection, table: Table, batches: Iterable["pl.DataFrame"], *, new: bool = False) -> None:
    """Into a table that is `new` in this transaction, rows go frozen, and no reader or vacuum has to rewrite them."""
    columns = ", ".join(f'"{column.name}"' for column in table.columns)
    types = [column.type.compile(connection.dialect) for column in table.columns]
    binary = set(types) <= set(_INTEGERS) and not any(column.nullable for column in table.columns)
    batches = (batch.select(table.columns.keys()) for batch in batches)
    statement = f"COPY {table.name} ({columns}) FROM STDIN (FORMAT {'binary' if binary else 'text'}, FREEZE {new})"
    with driver_of(connection).cursor().copy(statement) as copy:
        for chunk in _as_binary(batches, types) if binary else _as_text(batches):
            copy.write(chunk)


def _as_text(batches: Iterable["pl.DataFrame"]) -> Iterator[bytes]:
    """Twice as fast as CSV for JSON, whose many quotes then need no escaping."""
    import polars as pl

    for batch in batches:
        buffer = io.BytesIO()
        # Finding that a column has nothing to escape takes an eighth of the time of escaping it.
        found = batch.select(pl.col(pl.String).str.contains(_TO_ESCAPE).any())
        escaped = batch.with_columns(pl.col(each.name).str.replace_many(_ESCAPES) for each in found if each.item())
        escaped.write_csv(buffer, include_header=False, separator="\t", quote_style="never", null_value="\\N")
        yield buffer.getvalue()


def _as_binary(batches: Iterable["pl.DataFrame"], types: list[str]) -> Iterator[bytes]:
    """Rows of integers load in half the time this way. Each is its width, then each value's size and the value."""
    import numpy as np

    layout = np.dtype(",".join([">i2", *(f">i4,>i{_INTEGERS[name]}" for name in types)]))
    yield b"PGCOPY\n\xff\r\n\0" + bytes(8)
    for batch in batches:
        rows = np.empty(batch.height, layout)
        rows["f0"] = batch.width
        for place, (name, column) in enumerate(zip(types, batch, strict=True), 1):
            rows[f"f{2 * place - 1}"], rows[f"f{2 * place}"] = _INTEGERS[name], column.to_numpy()
        yield rows.tobytes()
    yield b"\xff\xff"


def copy_out(connection: Connection, query: Select[Any], schema: "pl.Schema") -> "pl.DataFrame":
    import polars as pl

    statement = query.compile(connection, compile_kwargs={"render_postcompile": True})
    buffer = io.BytesIO()
    with (
        driver_of(connection)
        .cursor()
        .copy(f"COPY ({statement}) TO STDOUT (FORMAT csv, HEADER)", statement.params) as copy
    ):
        buffer.writelines(copy)
    return pl.read_csv(buffer.getvalue(), schema=schema)


@contextmanager
def using_indexes(connection: Connection, *, to_the_end: bool = False) -> Iterator[None]:
    # A load leaves one transaction, and a session would go on scanning that table for every foreign key as it grew.
    driver_of(connection).execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
    yield
    if not to_the_end:
        driver_of(connection).execute("SET LOCAL enable_seqscan TO DEFAULT; SET LOCAL jit TO DEFAULT")


@contextmanager
def in_one_trip(connection: Connection) -> Iterator[None]:
    with driver_of(connection).pipeline():
        yield


def write_rows(connection: Connection, table: Table, rows: Sequence[Sequence[Any]], replace: bool) -> None:
    driver = driver_of(connection)
    if replace or driver.pgconn.pipeline_status:
        driver.execute(_insert_json(table, replace), [to_json(rows, inf_nan_mode="strings").decode()])
        return
    with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({column_list(table)}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


@cache
def _insert_json(table: Table, replace: bool) -> str:
    """One statement for all rows, since sending each by itself costs more than storing it."""
    types = (column.type.compile(_DIALECT).partition(" COLLATE")[0] for column in table.columns)
    values = ", ".join(f"(sent ->> {place})::{kind}" for place, kind in enumerate(types))
    return insert_statement(table, f"SELECT {values} FROM jsonb_array_elements(%s::jsonb) AS sent", replace)


def drop_keys(connection: Connection, rows: Sequence[tuple[int, int, int]]) -> None:
    statement = """
        DELETE FROM mdm_record_keys AS held
        USING unnest(%s::bigint[], %s::integer[], %s::smallint[]) AS old(key, record_id, model_id)
        WHERE held.key = old.key AND held.record_id = old.record_id AND held.model_id = old.model_id
    """
    driver_of(connection).execute(statement, [array_literal(column) for column in zip(*sorted(rows), strict=True)])


def streaming(
    connection: Connection, query: Select[Any], wanted: Collection[int]
) -> AbstractContextManager[Iterable[Sequence[Any]]]:
    return _rows(connection, _sql(query), {"wanted": array_literal(wanted)}, len(wanted))


@cache
def _sql(query: Select[Any]) -> str:
    return str(query.compile(dialect=_DIALECT))


@contextmanager
def _rows(connection: Connection, query: str, values: Any, expected: int) -> Iterator[Iterable[Any]]:
    """Many rows come in chunks, so that the server finds the next while these are worked on."""
    with driver_of(connection).cursor(binary=True) as cursor:
        if expected < _CHUNK:
            yield cursor.execute(query, values).fetchall()
        else:
            with closing(cast(Generator[Any, None, None], cursor.stream(query, values, size=_CHUNK))) as rows:
                yield rows


def key_holders(connection: Connection, keys: Collection[int], model_id: int, most: int) -> list[tuple[int, int]]:
    query = """
        SELECT wanted.key, held.record_id FROM unnest(%s::bigint[]) AS wanted(key), LATERAL (
            SELECT record_id FROM mdm_record_keys WHERE key = wanted.key AND model_id = %s
            ORDER BY record_id DESC LIMIT %s
        ) AS held
    """
    with _rows(connection, query, (array_literal(sorted(keys)), model_id, most), len(keys)) as rows:
        return list(rows)


def empty(connection: Connection, tables: Sequence[Table]) -> None:
    connection.execute(text(f"TRUNCATE {', '.join(table.name for table in tables)}"))


def compact(connection: Connection, tables: Sequence[str]) -> bool:
    # The planner's statistics quote sample values, so those of the columns that held some are taken anew.
    driver_of(connection.execution_options(isolation_level="AUTOCOMMIT")).execute(f"VACUUM {', '.join(tables)}")
    driver_of(connection).execute(f"ANALYZE {_QUOTED}")
    return True


def rewrite(connection: Connection, tables: Sequence[str]) -> str | None:
    run = driver_of(connection.execution_options(isolation_level="AUTOCOMMIT")).execute
    if run(_SEES_ERASED_ROWS).fetchone() == (True,):
        return "A transaction or a replication slot from before the erasure is still open, and keeps the old rows."
    # Everyone else would queue behind a request for a lock that has to wait. A pooler would pass a setting on to them.
    vacuum = "VACUUM (FULL, SKIP_LOCKED)" if is_pooled(connection) else "VACUUM FULL"
    if not is_pooled(connection):
        run("SET lock_timeout = '5s'; SET statement_timeout = 0")
    try:
        for table in tables:
            old_file = run("SELECT pg_relation_filenode(%s)", [table]).fetchone()
            run(f"{vacuum} {table}")
            if run("SELECT pg_relation_filenode(%s)", [table]).fetchone() == old_file:  # It only warns.
                return f"The table {table} is in use, or the hub's role does not own it."
        run(f"{vacuum} pg_statistic")  # With its earlier samples of values. It takes the database's owner.
    finally:
        connection.invalidate()  # Its settings are not the pool's.
    return None


def resume_numbering(connection: Connection, table: Table) -> None:
    if (key := table.autoincrement_column) is not None:
        sequence = f"pg_get_serial_sequence('{table.name}', '{key.name}')"
        highest = f"greatest(max({key.name}), nextval({sequence}) - 1)"
        connection.execute(text(f"SELECT setval({sequence}, {highest} + 1, false) FROM {table.name}"))


def unenforced(connection: Connection, tables: Sequence[Table]) -> list[str]:
    return list(connection.scalars(_UNENFORCED, {"tables": [table.name for table in tables]}))


def is_passing(error: BaseException) -> bool:
    """A lost or refused connection, a server that is stopping or full, a deadlock, or a lock that took too long."""
    if not isinstance(error, psycopg.OperationalError):
        return False
    if error.sqlstate:
        return error.sqlstate.startswith(("08", "40", "53300", "55P03", "57P"))
    lasting = "password|authentication|does not exist|pg_hba|permission denied|certificate"
    return not (re.search(lasting, str(error)) or postgres_tls_problem(str(error)))


def is_unwritable(error: BaseException) -> bool:
    return isinstance(error, psycopg.errors.DiskFull | psycopg.errors.IoError | psycopg.errors.ReadOnlySqlTransaction)


def explain(error: BaseException) -> str:
    if not isinstance(error, psycopg.Error):
        return type(error).__name__
    if not error.sqlstate and (problem := postgres_tls_problem(str(error))):
        return problem
    # Classes 22 and 23 are about data, and P0 is whatever a trigger chose to say.
    if error.sqlstate and error.sqlstate[:2] in ("22", "23", "P0"):
        return " ".join(filter(None, [type(error).__name__, error.diag.constraint_name or error.diag.table_name]))
    return error.diag.message_primary or str(error).partition("\n")[0]
