"""Plain reads and writes of one table, whose rows are chosen by the values of their columns.

A column that is named with `None` must be null, with a `range` must lie in it, and with another collection must be
one of its members.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, FromClause, Select, Table, exists, func, select


def chosen(table: FromClause, wanted: Mapping[str, Any]) -> list[ColumnElement[bool]]:
    def condition(column: ColumnElement[Any], value: Any) -> ColumnElement[bool]:
        if isinstance(value, range):
            return column.between(value.start, value.stop - 1)
        return column.in_(value) if isinstance(value, Collection) and not isinstance(value, str) else column == value

    return [condition(table.c[name], value) for name, value in wanted.items()]


def select_rows(table: Table, /, *columns: str, **wanted: Any) -> Select[Any]:
    """For `Database.frame`. With no columns named, it has them all."""
    return select(*(table.c[columns] if columns else table.c)).where(*chosen(table, wanted))


def read_rows(connection: Connection, table: Table, /, *columns: str, **wanted: Any) -> Sequence[Any]:
    """As mappings, in order of key."""
    return connection.execute(select_rows(table, *columns, **wanted).order_by(*table.primary_key)).mappings().all()


def rows_after(connection: Connection, table: Table, after: int, limit: int | None, /, **wanted: Any) -> Sequence[Any]:
    """The next rows in order of key, which is one column."""
    (key,) = table.primary_key
    return connection.execute(select_rows(table, **wanted).where(key > after).order_by(key).limit(limit)).all()


def last_rows(connection: Connection, table: Table, limit: int, /) -> Sequence[Any]:
    """The highest key first."""
    return connection.execute(select(table).order_by(*(key.desc() for key in table.primary_key)).limit(limit)).all()


def stream_rows(connection: Connection, table: Table, /, **wanted: Any) -> Iterable[Any]:
    """For more rows than should be in memory at once."""
    return connection.execute(select_rows(table, **wanted).execution_options(yield_per=5000))


def read_column(connection: Connection, column: Column[Any], /, **wanted: Any) -> Sequence[Any]:
    """In no order."""
    return connection.scalars(select(column).where(*chosen(column.table, wanted))).all()


def read_value(connection: Connection, column: Column[Any], /, **wanted: Any) -> Any:
    """That of any one of the rows. None if there is none."""
    return connection.scalar(select(column).where(*chosen(column.table, wanted)).limit(1))


def has_rows(connection: Connection, table: Table, /, **wanted: Any) -> bool:
    return bool(connection.scalar(select(exists().select_from(table).where(*chosen(table, wanted)))))


def count_rows(connection: Connection, table: Table, /, **wanted: Any) -> int:
    return connection.scalar(select(func.count()).select_from(table).where(*chosen(table, wanted))) or 0


def count_by(connection: Connection, table: Table, /, *columns: str, **wanted: Any) -> Sequence[Any]:
    """Each distinct row of the columns, with its count."""
    return grouped(connection, select_rows(table, *columns, **wanted))


def grouped(connection: Connection, query: Select[*tuple[Any, ...]]) -> Sequence[Any]:
    return connection.execute(query.add_columns(func.count()).group_by(*query.selected_columns)).all()


def lowest(connection: Connection, column: Column[int]) -> int:
    return connection.scalar(select(func.min(column))) or 0


def highest(connection: Connection, column: Column[int]) -> int:
    return connection.scalar(select(func.max(column))) or 0


def add_rows(connection: Connection, table: Table, /, *rows: Mapping[str, Any]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


def change_rows(connection: Connection, table: Table, values: Mapping[str, Any], /, **wanted: Any) -> int:
    return connection.execute(table.update().where(*chosen(table, wanted)).values(values)).rowcount


def put_row(connection: Connection, table: Table, row: Mapping[str, Any]) -> None:
    """In place of the one with the same key, if there is one. The caller keeps other writers out."""
    if not change_rows(connection, table, row, **{key.name: row[key.name] for key in table.primary_key}):
        add_rows(connection, table, row)


def delete_rows(connection: Connection, table: Table, /, **wanted: Any) -> int:
    return connection.execute(table.delete().where(*chosen(table, wanted))).rowcount


def delete_until(connection: Connection, column: Column[Any], last: Any) -> None:
    connection.execute(column.table.delete().where(column <= last))
