"""A team's expectation that judges a row by itself, on values that are all text."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial

import pandas as pd
import polars as pl
from great_expectations.expectations import Expectation
from mdm.expectations.row_filter import RowFilter
from mdm.expectations.typed import as_numbers, as_times, by_own_values
from mdm.expectations.validation import failing_rows

from mdm.cleansing.checks import NUMBER, Check, spread
from mdm.cleansing.transforms import by_distinct
from mdm.model.cleansing import Action
from mdm.model.errors import ConfigError


def columns_of(expectation: Expectation) -> list[str]:
    kwargs = expectation.configuration.kwargs
    return [
        *(kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs),
        *kwargs.get("column_list", ()),
    ]


class ExpectationCheck(Check):
    """Values are numbers, flags or dates for it if its own settings are."""

    def __init__(self, expectation: Expectation, action: Action, where: str) -> None:
        self.expectation, self._where, self._filter = expectation, where, RowFilter(expectation)
        columns, kind = columns_of(expectation), expectation.expectation_type
        self._judged_columns, reason = list(dict.fromkeys(columns)), f"{', '.join(columns)} fails {kind}"
        super().__init__(list(dict.fromkeys([*columns, *self._filter.columns])), reason, action)
        keys = () if "lengths" in kind else ("min_value", "max_value", "sum_total")
        bounds = {key: bound for key in keys if (bound := getattr(expectation, key, None)) is not None}
        times = {key: _in_utc(bound) for key, bound in bounds.items() if isinstance(bound, date)}
        self._unconditional = expectation.copy(update={"row_condition": None, **times})
        self._compares = "greater_than" in kind
        is_numeric = self._compares or any(isinstance(bound, int | float) for bound in bounds.values())
        self._read = as_times if times else as_numbers if is_numeric else _if_json if "json_schema" in kind else None
        members = getattr(expectation, "value_pairs_set", None) or zip(getattr(expectation, "value_set", ()))
        self._sets = {
            name: set(listed)
            for name, listed in zip(columns, zip(*members, strict=True), strict=False)
            if not all(isinstance(member, str) for member in listed)
        }
        self._remembered = lru_cache(maxsize=4096)(self._judge_one)

    def passes(self, values: Sequence[str | None]) -> bool:
        return self._remembered(tuple(values))

    def _judge_one(self, values: tuple[str | None, ...]) -> bool:
        row = pl.DataFrame([values], dict.fromkeys(self.columns, pl.String), orient="row")
        return self._judged(row).item() is not False

    def verdicts(self, subjects: pl.DataFrame) -> pl.Series:
        distinct = subjects.unique()
        return spread(distinct.with_columns(_mdm_passes=self._judged(distinct)), subjects)

    def _judged(self, texts: pl.DataFrame) -> pl.Series:
        try:
            kept = self._filter.keeps(texts)
            rows = texts.select(self._judged_columns).filter(kept)
            typed = [self._read(column) for column in rows] if self._read else []
            # What is no number, or no date, is outside any bounds.
            verdicts = by_own_values(rows, typed, self._asked, self._asked if self._compares else _failing)
        except Exception:  # Its own text may quote a value.
            raise ConfigError(f"{self._where} cannot be run by Great Expectations on a pandas frame.") from None
        return pl.repeat(None, texts.height, dtype=pl.Boolean, eager=True).scatter(kept.arg_true(), verdicts)

    def _asked(self, rows: pl.DataFrame) -> pl.Series:
        frame = rows.to_pandas()
        for name, members in self._sets.items():
            frame[name] = pd.Series(map(partial(_as_member, members), rows[name]), dtype=object)
        return rows.select(pl.when(~self._ignored()).then(~failing_rows(self._unconditional, frame))).to_series()

    def _ignored(self) -> pl.Expr:
        """The rows that do not count towards `mostly`."""
        empty, ignored = pl.all().is_null(), getattr(self.expectation, "ignore_row_if", "all")
        if self.expectation.expectation_type.endswith("_null") or ignored in ("neither", "never"):
            return pl.any_horizontal(empty) & False
        return pl.any_horizontal(empty) if ignored.startswith(("either", "any")) else pl.all_horizontal(empty)


def _failing(rows: pl.DataFrame) -> pl.Series:
    return pl.repeat(False, rows.height, eager=True)


def _in_utc(bound: date) -> pd.Timestamp:
    moment = pd.Timestamp(bound)
    return moment.tz_convert(None) if moment.tzinfo else moment


def _as_member(members: Collection[object], text: str | None) -> object:
    """A set may mix text, numbers and flags, so each value is read by itself."""
    if text is None or text in members:
        return text
    if re.fullmatch("[-+]?[0-9]{1,100}", text):
        return int(text)
    return float(text) if re.fullmatch(NUMBER, text) else {"true": True, "false": False}.get(text.lower(), text)


def _if_json(texts: pl.Series) -> pl.Series:
    """Great Expectations gives up on the whole column at the first value that is not JSON."""

    def checked(text: str) -> str | None:
        with suppress(ValueError, RecursionError):
            json.loads(text)
            return text
        return None

    return by_distinct(texts, checked, pl.String)
