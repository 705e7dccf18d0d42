"""Running the statements that every write sends, straight on the driver.

A single write sends two dozen, and `Connection.execute` takes as long over each as the driver and the database do.
"""

from collections import namedtuple
from collections.abc import Callable
from typing import Any, cast

from sqlalchemy import ClauseElement, Connection, Dialect
from sqlalchemy.sql.compiler import SQLCompiler

Converter = Callable[[Any], Any]


class _Prepared:
    def __init__(self, statement: ClauseElement, dialect: Dialect) -> None:
        compiled = cast(SQLCompiler, statement.compile(dialect=dialect))
        self._sql, self._order, self._dialect = str(compiled), compiled.positiontup, dialect
        self._constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
        self._binders = {
            name: binder
            for bind, name in compiled.bind_names.items()
            if (binder := bind.type.dialect_impl(dialect).bind_processor(dialect))
        }
        self._columns = getattr(statement, "selected_columns", None)
        self._reading: tuple[Any, list[tuple[int, Converter]]] | None = None

    def run(self, cursor: Any, values: dict[str, Any]) -> list[Any]:
        values = self._constants | values
        for name, binder in self._binders.items():
            values[name] = binder(values[name])
        cursor.execute(self._sql, values if self._order is None else [values[name] for name in self._order])
        if self._columns is None:
            return []
        kind, converters = self._reading = self._reading or self._reading_of(cursor.description)
        rows = list(map(list, cursor.fetchall()))
        for place, convert in converters:
            for row in rows:
                row[place] = convert(row[place])
        return list(map(kind._make, rows))

    def _reading_of(self, description: Any) -> tuple[Any, list[tuple[int, Converter]]]:
        converters = (
            column.type.dialect_impl(self._dialect).result_processor(self._dialect, described[1])
            for column, described in zip(self._columns or (), description, strict=True)
        )
        kind = namedtuple("Row", [described[0] for described in description], rename=True)  # type: ignore[misc]
        return kind, [(place, convert) for place, convert in enumerate(converters) if convert]


_known: dict[tuple[ClauseElement, str], _Prepared] = {}


def run(connection: Connection, statement: ClauseElement, **values: Any) -> list[Any]:
    """Its rows, as named tuples. Only for a statement that is built once, since each is kept for good."""
    if not (prepared := _known.get(key := (statement, connection.dialect.name))):
        prepared = _known[key] = _Prepared(statement, connection.dialect)
    if not connection.in_transaction():
        connection.begin()
    return prepared.run(connection.connection.cursor(), values)
