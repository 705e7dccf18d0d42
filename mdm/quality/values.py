"""Works out one value of a mapping, for a frame of rows and for a single row."""

from collections.abc import Callable, Mapping

import polars as pl

from mdm.cleansing.transforms import Transformer, tidied
from mdm.model.rows import text_of
from mdm.model.sources import Value
from mdm.model.sql import formula
from mdm.model.transforms import LookupTable


def _fault(sql: str) -> str:
    return f"`{sql}` cannot be worked out"


class SingleRow:
    """A single row. `faults` gathers why it cannot be mapped."""

    def __init__(self, cell: Callable[[str], str | None], faults: list[str]) -> None:
        self.cell, self.faults = cell, faults

    def answer(self, sql: str) -> object:
        answer, failed = formula(sql).one(*map(self.cell, formula(sql).names))
        if failed:
            self.faults.append(_fault(sql))
        return answer


class RowFrame:
    """A frame of rows. `numbers` says which of the source's rows each belongs to, and `faults` is by those numbers."""

    def __init__(
        self, find: Callable[[str], pl.Series | None], numbers: pl.Series, faults: list[tuple[str, pl.Series]]
    ) -> None:
        self.find, self.numbers, self.faults = find, numbers, faults

    def column(self, name: str) -> pl.Series:
        found = self.find(name)
        return self.repeated(None) if found is None else found

    def repeated(self, text: str | None) -> pl.Series:
        return pl.repeat(text, len(self.numbers), dtype=pl.String, eager=True)

    def answers(self, sql: str) -> pl.Series:
        answers, failed = formula(sql).many([self.column(name) for name in formula(sql).names], len(self.numbers))
        if failed.any():
            self.faults.append((_fault(sql), self.numbers.filter(failed)))
        return answers

    def where(self, kept: pl.Series) -> "RowFrame":
        return RowFrame(lambda name: self.column(name).filter(kept), self.numbers.filter(kept), self.faults)


class ValueMaker:
    def __init__(self, spec: Value, lookups: Mapping[str, LookupTable]) -> None:
        self.spec, self._transformer = spec, Transformer(spec, lookups) if spec.transforms else None
        self._cases = [(case.when, ValueMaker(case.then, lookups)) for case in spec.cases]
        self.column = spec.columns[0] if len(spec.columns) == 1 and not spec.transforms else None
        """Set if the value is a column as it stands."""

    def one(self, row: SingleRow) -> str | None:
        if self.column:
            return row.cell(self.column)
        text = self._origin(row)
        return self._transformer.one(text) if self._transformer else text

    def many(self, rows: RowFrame) -> pl.Series:
        texts = self._origins(rows)
        return self._transformer.many(texts) if self._transformer else texts

    def _origin(self, row: SingleRow) -> str | None:
        if self.spec.sql:
            return text_of(row.answer(self.spec.sql))
        for when, then in self._cases:
            if when is None or row.answer(when):
                return then.one(row)
        return self.spec.constant or self.spec.separator.join(filter(None, map(row.cell, self.spec.columns))) or None

    def _origins(self, rows: RowFrame) -> pl.Series:
        spec = self.spec
        if spec.sql:
            return tidied(rows.answers(spec.sql).cast(pl.String))
        if len(spec.columns) == 1:
            return rows.column(spec.columns[0])
        if spec.columns:
            columns = [pl.lit(rows.column(name)) for name in spec.columns]
            joined = pl.concat_str(columns, separator=spec.separator, ignore_nulls=True)
            return pl.select(joined.replace("", None)).to_series()
        texts = rows.repeated(spec.constant or None)
        places = pl.int_range(len(texts), eager=True)
        for when, then in self._cases:
            # Each case sees only its own rows, so that a cast in it cannot fail on another's.
            taken = rows.answers(when).fill_null(False) if when else places.is_not_null()
            if taken.any():
                texts = texts.scatter(places.filter(taken), then.many(rows.where(taken)))
            rows, places = rows.where(~taken), places.filter(~taken)
        return texts
