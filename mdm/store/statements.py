"""Pieces of SQL for working on sets of rows, each with one text however many rows there are."""

import json
from collections.abc import Collection
from functools import cache
from typing import Any

from sqlalchemy import (
    BindParameter,
    Boolean,
    ColumnElement,
    Connection,
    Dialect,
    Integer,
    Table,
    TypeDecorator,
    bindparam,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType


def array_literal(values: Collection[int] | Collection[str]) -> str:
    """PostgreSQL reads JSON's numbers and quoted strings alike, so long as the strings hold no control character."""
    return f"{{{json.dumps(list(values), ensure_ascii=False)[1:-1]}}}"


class _Values(TypeDecorator[Any]):
    impl = NullType  # Sent as text, it would be parsed into an array again for each row that it is tested on.
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return array_literal(value) if dialect.name == "postgresql" else json.dumps(list(value))


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True


@compiles(_Among, "postgresql")
def _among_array(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    kind = "bigint" if isinstance(next(iter(element.clauses)).type, Integer) else "text"
    return f"{column} = ANY(CAST({values} AS {kind}[]))"


@compiles(_Among, "sqlite")
def _among_json(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


def among(column: ColumnElement[Any], name: str = "wanted") -> ColumnElement[bool]:
    """Whether the column is in the collection that is passed as the parameter `name`."""
    values: BindParameter[Any] = bindparam(name, type_=_Values())
    return _Among(column, values).as_comparison(1, 2)


def one_of(column: ColumnElement[Any], values: Collection[int] | Collection[str]) -> ColumnElement[bool]:
    """The same, for a statement that is made for these values."""
    return _Among(column, bindparam(None, values, type_=_Values())).as_comparison(1, 2)


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that can say what happens on a conflict."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def column_list(table: Table) -> str:
    return ", ".join(f'"{column.name}"' for column in table.columns)


@cache
def insert_statement(table: Table, rows: str, replace: bool) -> str:
    insert = f"INSERT INTO {table.name} ({column_list(table)}) {rows}"
    if not replace:
        return insert
    keys = ", ".join(f'"{column.name}"' for column in table.primary_key)
    rest = ", ".join(f'"{c.name}" = excluded."{c.name}"' for c in table.columns if not c.primary_key)
    return f"{insert} ON CONFLICT ({keys}) DO UPDATE SET {rest}"
