"""What every kind of value provides: a reader per field, and a rule that merges the fields' parts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from mdm.model.settings import DateOrder
from mdm.standardize.distinct import distinct
from mdm.standardize.locale import Locale

Parts = dict[str, Any]
"""Part name -> standard form. An absent part is left out, so an unusable value has no parts."""

_PART_TYPES: Mapping[str, type[pl.DataType]] = {"valid": pl.Boolean, "latitude": pl.Float64, "longitude": pl.Float64}


def schema_of(parts: Sequence[str], *, numeric: bool = False) -> pl.Schema:
    return pl.Schema({part: pl.Float64 if numeric else _PART_TYPES.get(part, pl.String) for part in parts})


@dataclass(frozen=True)
class Context:
    """All that decides how a field is read, besides its text."""

    locale: Locale
    pivot_year: int
    date_order: DateOrder | None = None
    issuer: str | None = None
    family_name_first: bool = False


class Reader(Protocol):
    def one(self, text: str) -> Parts: ...

    def many(self, texts: pl.Series) -> pl.DataFrame:
        """A row per text, as `one` gives it. A part that no text has may be left out."""

    def typed(self, text: str) -> dict[str, str]:
        """The parts as they were typed."""


def spread(table: pl.DataFrame, positions: pl.Series) -> pl.DataFrame:
    """The table's rows at these positions, less the columns that hold nothing."""
    filled = [column.rechunk().gather(positions) for column in table if column.null_count() < len(column)]
    return pl.DataFrame(filled)


class ValueReader(ABC):
    """Reads a value as a whole. In bulk, each distinct text goes through `one`, unless it is ordinary."""

    schema = schema_of(["value"])
    repeats = True
    """Whether a column usually repeats its values, so that finding the distinct ones first pays."""

    def __init__(self, context: Context, field: str) -> None:
        self.context = context
        self.field = field

    @abstractmethod
    def one(self, text: str) -> Parts: ...

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame] | None:
        """Marks the texts that need only their case or separators changed, and gives the parts of those."""
        return None

    def typed(self, text: str) -> dict[str, str]:
        return {next(iter(self.schema)): text.strip()} if text.strip() else {}

    def many(self, texts: pl.Series) -> pl.DataFrame:
        if not self.repeats:
            return self._read(texts)
        values, positions = distinct(texts)
        return spread(self._read(values), positions)

    def _read(self, texts: pl.Series) -> pl.DataFrame:
        shortcut = self.ordinary(texts)
        if shortcut is None:
            return read_each(texts, self.one, self.schema)
        plain, parts = shortcut
        plain = plain.fill_null(False)
        rest, positions = distinct(pl.select(pl.when(~plain).then(texts)).to_series())
        others = read_each(rest, self.one, self.schema)
        return pl.select(
            pl.when(plain)
            .then(parts.get_column(part, default=None))
            .otherwise(others[part].gather(positions))
            .alias(part)
            for part in self.schema
        )


def read_each(texts: pl.Series, read: Callable[[str], Parts], schema: pl.Schema) -> pl.DataFrame:
    rows = [{} if text is None else read(text) for text in texts.to_list()]
    return pl.DataFrame({part: [row.get(part) for row in rows] for part in schema}, schema=schema)
