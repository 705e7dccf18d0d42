"""The operations by which a kind merges its fields' parts, on one record and on whole columns alike."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from itertools import count
from typing import Any, Protocol, TypeVar

import polars as pl

from mdm.standardize.locale import Locale
from mdm.standardize.reader import Parts

T = TypeVar("T")


class Fields(Protocol[T]):
    """The parts read from each field. A part, or a condition, may be None: absent, or false."""

    def part(self, field: str, part: str) -> T | None: ...

    def first(self, *parts: T | None) -> T | None: ...

    def join(self, *parts: T | None) -> T | None: ...

    def choose(self, condition: T | None, then: T | None, otherwise: T | None) -> T | None:
        """`then` where the condition is present."""

    def same(self, a: T | None, b: T | None) -> T | None:
        """Present where both are, and equal."""

    def among(self, part: T | None, values: Collection[object]) -> T | None:
        """Present where the part is one of the values."""


Merge = Callable[[Fields[Any], Locale], list[dict[str, Any]]]
_Shape = tuple[tuple[str, ...], ...]
"""Each field's type, and then the parts that it has."""


class RecordFields:
    def __init__(self, fields: Mapping[str, Parts]) -> None:
        self._fields = fields

    def part(self, field: str, part: str) -> Any:
        return self._fields[field].get(part) if field in self._fields else None

    def first(self, *parts: Any) -> Any:
        for part in parts:
            if part is not None:
                return part
        return None

    def join(self, *parts: Any) -> Any:
        return " ".join(filter(None, parts)) or None

    def choose(self, condition: Any, then: Any, otherwise: Any) -> Any:
        return otherwise if condition is None else then

    def same(self, a: Any, b: Any) -> Any:
        return a if a == b else None

    def among(self, part: Any, values: Collection[object]) -> Any:
        return part if part in values else None


class _Plan(RecordFields):
    """What a merge does to any record of one shape, so long as no two parts are the same and none is among a list.

    It is found by merging the parts' places instead of their values. What is joined takes the next place.
    """

    def __init__(self, merge: Merge, locale: Locale, shape: _Shape) -> None:
        self._places = count()
        super().__init__({field: {part: next(self._places) for part in parts} for field, *parts in shape})
        self._joins: list[list[int]] = []
        self._unlike: set[tuple[int, int]] = set()
        self._outside: list[tuple[int, Collection[object]]] = []
        self._values = [[item for item in value.items() if item[1] is not None] for value in merge(self, locale)]

    def join(self, *parts: int | None) -> int | None:
        if len(places := [place for place in parts if place is not None]) < 2:
            return self.first(*places)  # type: ignore[no-any-return]
        self._joins.append(places)
        return next(self._places)

    def same(self, a: int | None, b: int | None) -> int | None:
        if a is not None and b is not None and a != b:
            self._unlike.add((a, b))
        return a if a == b else None

    def among(self, part: int | None, values: Collection[object]) -> None:
        if part is not None:
            self._outside.append((part, values))

    def follow(self, parts: list[Any]) -> list[Parts] | None:
        """None if these parts are not as the plan takes them to be."""
        if "" in parts or None in parts:
            return None
        for places in self._joins:
            parts.append(" ".join([parts[place] for place in places]))
        for a, b in self._unlike:
            if parts[a] == parts[b]:
                return None
        for place, values in self._outside:
            if parts[place] in values:
                return None
        return [{name: parts[place] for name, place in value} for value in self._values]


class RecordMerger:
    """A merge takes a hundred operations, nearly all on absent parts. Records have few shapes, and each has a plan."""

    def __init__(self, merge: Merge, locale: Locale) -> None:
        self._merge, self._locale = merge, locale
        self._plan = lru_cache(4096)(lambda shape: _Plan(merge, locale, shape))

    def merged(self, fields: Mapping[str, Parts]) -> list[Parts]:
        shape, values = [], list[Any]()
        for field, parts in fields.items():
            shape.append((field, *parts))
            values += parts.values()
        return self._plan(tuple(shape)).follow(values) or self._merge(RecordFields(fields), self._locale)


class ColumnFields:
    """A column that holds nothing is None here, so that a rule about an absent field costs nothing."""

    def __init__(self, fields: Mapping[str, pl.DataFrame]) -> None:
        self._fields = fields

    def part(self, field: str, part: str) -> pl.Series | None:
        return _filled(self._fields[field].get_column(part, default=None)) if field in self._fields else None

    def first(self, *parts: pl.Series | None) -> pl.Series | None:
        result = None
        for part in reversed(parts):
            result = self.choose(part, part, result)
        return result

    def join(self, *parts: pl.Series | None) -> pl.Series | None:
        result = None
        for part in parts:
            before, result = result, self.first(result, part)
            if before is not None and part is not None and result is not None:
                both = (before.is_not_null() & part.is_not_null()).arg_true()
                if len(both):
                    result = result.clone().scatter(both, before.gather(both) + " " + part.gather(both))
        return result

    def choose(
        self, condition: pl.Series | None, then: pl.Series | None, otherwise: pl.Series | None
    ) -> pl.Series | None:
        if condition is None or then is otherwise:
            return otherwise
        if condition is then and otherwise is None:
            return then
        return _filled(pl.select(pl.when(condition.is_not_null()).then(then).otherwise(otherwise)).to_series())

    def same(self, a: pl.Series | None, b: pl.Series | None) -> pl.Series | None:
        return None if a is None or b is None else _where(a == b)

    def among(self, part: pl.Series | None, values: Collection[object]) -> pl.Series | None:
        return None if part is None or not values else _where(part.is_in(list(values)))


def _where(condition: pl.Series) -> pl.Series | None:
    return pl.select(pl.when(condition).then(True)).to_series() if condition.any() else None


def _filled(column: pl.Series | None) -> pl.Series | None:
    return None if column is None or column.null_count() == len(column) else column
