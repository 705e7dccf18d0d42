"""A table or query of any database that SQLAlchemy knows, streamed in one read-only transaction."""

import re
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

import polars as pl
import sqlalchemy as sql
from sqlalchemy import exc

from mdm.connectors.drivers import read_values_whole
from mdm.connectors.table import FromWatermark, Table, check_width, column_names, typed_batches
from mdm.model.errors import ConfigError, InputError, MdmError, PassingError
from mdm.model.locations import Location
from mdm.model.mistakes import choices
from mdm.model.nesting import list_text
from mdm.model.rows import text_of
from mdm.model.transport import TLS_REMEDY, is_this_machine, postgres_tls, postgres_tls_problem, system_authorities

Holding = Mapping[str, Sequence[str]]
"""By column, in lower case, the texts of which a row must have one."""

FETCH_ROWS = 20_000
_DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}
_DRIVERS |= {"mariadb": "mariadb+pymysql"}
_MYSQL = ["SET time_zone = '+00:00'", "SET net_write_timeout = 3600", "START TRANSACTION READ ONLY"]
_SESSION = {
    "postgresql": [
        "SET TRANSACTION READ ONLY",
        "SET LOCAL TIME ZONE 'UTC'",
        "SET LOCAL DateStyle = ISO",
        "SET LOCAL extra_float_digits = 1",
    ],
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": ["PRAGMA query_only = ON"],
}
# Connections, rollbacks, resources, shutdowns and locks: PostgreSQL's classes, then MySQL's numbers.
_PASSING_STATES = ("08", "40", "53", "55P03", "57")
_PASSING_NUMBERS = {1040, 1053, 1158, 1159, 1160, 1161, 1205, 1213, 1317, 1927, 2002, 2003, 2006, 2013}
_NO_MYSQL_TLS = "SSL is required but the server"
_REFUSED = re.compile(r"authentication|password|does not exist|pg_hba|permission denied|invalid|certificate")


@contextmanager
def connect(location: Location, folder: Path) -> Iterator[sql.Connection]:
    """Whatever goes wrong in the database, inside the block too, comes out as an `MdmError`."""
    engine, driver = engine_for(location, folder), cast(Any, None)
    try:
        with engine.connect() as connection:
            driver = connection.connection.driver_connection
            read_values_whole(connection.dialect.driver, driver)
            for statement in _SESSION.get(connection.dialect.name, []):
                connection.exec_driver_sql(statement)
            yield connection
    except exc.DBAPIError as error:
        if result := getattr(driver, "_result", None):
            result.unbuffered_active = False  # Or PyMySQL prints a traceback as it tries to drain a closed socket.
        raise explained(location, error) from None
    finally:
        engine.dispose()


def engine_for(location: Location, folder: Path) -> sql.Engine:
    try:
        url = sql.make_url(location.database.get_secret_value() if location.database else "")
        url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
        if url.get_backend_name() == "sqlite":
            if not (path := folder / (url.database or "")).is_file():
                raise InputError(f"{path}: no such file. Check the database's URL.")
            url = url.set(database=f"file:{quote(str(path))}", query={"mode": "ro", "uri": "true"})
        elif url.get_driver_name() in ("psycopg", "pymysql"):
            is_postgres = url.get_driver_name() == "psycopg"
            tls = postgres_tls(url.host, url.query) if is_postgres else _mysql_tls(url)
            url = url.set(query={"connect_timeout": "30", **tls, **url.query})
        # A prepared statement does not follow its client through a pooler such as PgBouncer.
        options = {"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {}
        return sql.create_engine(url, poolclass=sql.NullPool, hide_parameters=True, connect_args=options)
    except ImportError as error:
        raise ConfigError(f"{location.where} needs the driver {error.name}. Install it with pip.") from None
    except exc.NoSuchModuleError:
        raise ConfigError(f"{location.where}: SQLAlchemy knows no such database. Install its dialect.") from None
    except (exc.ArgumentError, ValueError):
        raise ConfigError("A source's database should be a URL such as postgresql://USER:PASSWORD@HOST/NAME.") from None


def _mysql_tls(url: sql.URL) -> dict[str, str]:
    """PyMySQL silently falls back to clear text without some setting of TLS, and trusts any server without this one."""
    if url.query.get("ssl_disabled", "true") not in ("true", "True", "1"):
        raise ConfigError("In a database's URL, ssl_disabled can only be true: the driver takes any value for that.")
    is_settled = any(name.startswith(("ssl_", "unix_socket")) for name in url.query)
    return {} if is_settled or is_this_machine(url.host or "localhost") else {"ssl_ca": system_authorities()}


def explained(location: Location, error: exc.DBAPIError) -> MdmError:
    cause = error.orig or error
    state, number = getattr(cause, "sqlstate", None) or "", next(iter(cause.args), None)
    text = str(cause.args[-1] if cause.args else "").strip().partition("\n")[0]
    if not state and (problem := postgres_tls_problem(text)) and "CERTIFICATE_VERIFY_FAILED" not in text:
        return ConfigError(f"{location.where}: the server was refused: {problem}.")
    if _NO_MYSQL_TLS in text:
        remedy = TLS_REMEDY.replace("sslmode=disable", "ssl_disabled=true")
        return ConfigError(f"{location.where}: the server has no TLS. {remedy}.")
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return ConfigError(f"{location.where}: the server's certificate is not trusted. Add ?ssl_ca=FILE to the URL.")
    if not isinstance(number, int) and not state and isinstance(error, exc.OperationalError):
        is_sqlite = hasattr(cause, "sqlite_errorcode")
        passing = "is locked" in text if is_sqlite else not _REFUSED.search(text)
    else:
        passing = state.startswith(_PASSING_STATES) or number in _PASSING_NUMBERS
    if passing or error.connection_invalidated:
        return PassingError(f"{location.where}: the database did not answer: {text}")
    # A message about the statement or the account names no data. One about the data may quote it.
    if isinstance(error, exc.DataError) or state.startswith(("22", "P0")) or "JSON" in text:
        text = f"it met a value that it could not work with (error {state or type(cause).__name__})"
    return InputError(f"{location.where}: the database refused: {text.rstrip('.')}.")


def find_table(connection: sql.Connection, location: Location, name: str) -> tuple[str | None, str]:
    """The schema and the table or view that `name` means, whatever its letter case."""
    inspector = sql.inspect(connection)
    schema, _, table = name.rpartition(".")
    for place, wanted in [(None, name), *[(schema, table)] * bool(schema)]:
        if inspector.has_table(wanted, place):
            return place, wanted
    known = [*inspector.get_table_names(schema or None), *inspector.get_view_names(schema or None)]
    if len(alike := [name for name in known if name.lower() == table.lower()]) == 1:
        return schema or None, alike[0]
    raise InputError(f"{location.where}: there is no such table. {choices(table, known[:100])}")


def read_database(
    location: Location, folder: Path, since: FromWatermark | None = None, holding: Holding | None = None
) -> Table:
    """With `holding`, a table's other rows may be left out."""
    stream = _stream(location, folder, since, holding)
    columns = column_names(cast(list[str], next(stream)))
    check_width(location.where, len(columns))
    return Table(columns, typed_batches(cast(Iterator[pl.DataFrame], stream), columns))


def _stream(
    location: Location, folder: Path, since: FromWatermark | None, holding: Holding | None
) -> Generator[list[str] | pl.DataFrame]:
    """The columns' names, and then the rows."""
    with connect(location, folder) as connection:
        statement = _narrowed(connection, location, holding) if holding else _statement(connection, location, since)
        with connection.execute(statement, execution_options={"yield_per": FETCH_ROWS}) as result:
            if not result.returns_rows:
                raise ConfigError(f"{location.where} gives no rows. It should be a SELECT statement.")
            yield list(result.keys())
            yield from map(frame_of, result.partitions(FETCH_ROWS))


def _narrowed(connection: sql.Connection, location: Location, holding: Holding) -> sql.Executable:
    schema, name = find_table(connection, location, location.table or "")
    query: sql.Select[Any] = sql.select(sql.text("*")).select_from(sql.table(name, schema=schema))
    with warnings.catch_warnings(action="ignore", category=exc.SAWarning):  # About types that it does not know.
        columns = sql.inspect(connection).get_columns(name, schema)
    for wanted, values in holding.items():
        if len(found := [column for column in columns if column["name"].strip().lower() == wanted]) == 1:
            query = query.where(_may_hold(sql.column(found[0]["name"]), found[0]["type"], values))
    return query


def _may_hold(column: sql.ColumnElement[Any], kind: object, values: Sequence[str]) -> sql.ColumnElement[bool]:
    """True at least wherever the cell is read as one of the texts."""
    if isinstance(kind, sql.Integer | sql.Numeric) and all(re.fullmatch("-?[0-9]{1,18}", value) for value in values):
        return column.in_([sql.literal(int(value), sql.BigInteger) for value in values])
    if isinstance(kind, sql.Integer | sql.Uuid):
        column = sql.cast(column, sql.String(40))
    elif isinstance(kind, sql.Enum) or not isinstance(kind, sql.String):
        return sql.true()
    # Cells are trimmed as they are read, so `=` would miss a padded one.
    return sql.or_(sql.false(), *(column.like(f"%{re.sub('[^A-Za-z0-9-]+', '%', value)}%") for value in values))


def _statement(connection: sql.Connection, location: Location, since: FromWatermark | None) -> sql.Executable:
    source: sql.FromClause
    if location.table:
        schema, name = find_table(connection, location, location.table)
        source = sql.table(name, schema=schema)
    else:
        # The query is the user's own SQL, in which a colon marks no parameter.
        query = sql.text((location.query or "").strip().rstrip(";").replace(":", r"\:") + "\n")
        if since is None:
            return query
        source = query.columns().subquery("mdm_source")
    everything: sql.Select[Any] = sql.select(sql.text("*")).select_from(source)
    if since is None:
        return everything
    names = list(connection.execute(everything.where(sql.false())).keys())
    found = [name for name in names if name == since.column] or [n for n in names if n.lower() == since.column.lower()]
    if not found:
        raise InputError(f"{location.where} has no column '{since.column}'. {choices(since.column, names)}")
    column: sql.ColumnElement[Any] = sql.column(found[0])
    value = since.value
    if isinstance(value, datetime):
        value = (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None)
    bound: sql.ColumnElement[Any] = sql.literal(value, sql.types.NullType() if isinstance(value, str) else None)
    if connection.dialect.name == "sqlite" and isinstance(value, datetime):
        column, bound = sql.func.julianday(column), sql.func.julianday(value.isoformat())
    return everything.where(sql.or_(column >= bound, column.is_(None)))


def frame_of(rows: Sequence[Sequence[object]]) -> pl.DataFrame:
    return pl.DataFrame([_texts(str(place), values) for place, values in enumerate(zip(*rows, strict=True))])


def _texts(name: str, values: Sequence[object]) -> pl.Series:
    if set(map(type, values)) <= {str, type(None)}:
        return pl.Series(name, values, pl.String)
    return pl.Series(name, [list_text(v) if type(v) is list else text_of(v) for v in values], pl.String)
