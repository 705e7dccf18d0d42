"""A database's tables, with their keys and a few rows of each."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sql
from sqlalchemy import exc

from mdm.connectors.database import connect, find_table, frame_of
from mdm.connectors.table import column_names, typed_batches
from mdm.model.locations import Location
from mdm.model.rows import POSITION

_ROWS_SEEN = 400


@dataclass(frozen=True)
class ForeignKey:
    table: str
    columns: dict[str, str]
    """Each column, with the one of `table` that it refers to."""


@dataclass(frozen=True)
class TableAbout:
    key: list[str]
    foreign_keys: list[ForeignKey]
    sample: pl.DataFrame


def read_catalog(location: Location, folder: Path, named: list[str]) -> tuple[dict[str, TableAbout], list[str]]:
    """The readable tables in the schemas of those named, or else in the default one; and the named ones' own names."""
    with connect(location, folder) as connection:
        inspector = sql.inspect(connection)
        wanted = [find_table(connection, location.model_copy(update={"table": name}), name) for name in named]
        schemas = dict.fromkeys([schema for schema, _ in wanted] or [None])
        tables = [(schema, name) for schema in schemas for name in sorted(inspector.get_table_names(schema))]
        catalog = {}
        for schema, name in dict.fromkeys([*wanted, *tables]):
            try:
                catalog[_qualified(schema, name)] = _about(connection, inspector, schema, name)
            except exc.DBAPIError as error:
                # An account is often allowed only some of the tables.
                if (schema, name) in wanted or error.connection_invalidated:
                    raise
                connection.rollback()
    return catalog, [_qualified(*table) for table in wanted]


def _qualified(schema: str | None, name: str) -> str:
    return f"{schema}.{name}" if schema else name


def _about(connection: sql.Connection, inspector: sql.Inspector, schema: str | None, name: str) -> TableAbout:
    result = connection.execute(sql.select(sql.text("*")).select_from(sql.table(name, schema=schema)).limit(_ROWS_SEEN))
    columns, rows = column_names(result.keys()), result.all()
    sample = pl.DataFrame(schema={**dict.fromkeys(columns, pl.String), POSITION: pl.Int64})
    links = [
        ForeignKey(
            _qualified(link["referred_schema"], link["referred_table"]),
            dict(zip(link["constrained_columns"], link["referred_columns"], strict=True)),
        )
        for link in inspector.get_foreign_keys(name, schema)
        if len(link["constrained_columns"]) == len(link["referred_columns"])
    ]
    key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
    return TableAbout(key, links, next(typed_batches([frame_of(rows)], columns)).rows if rows else sample)
