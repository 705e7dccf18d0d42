"""A query source's columns as the types that `mdm.yaml` gives them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

import polars as pl

from mdm.model.errors import InputError
from mdm.model.plain_values import dates_of, digits_of
from mdm.model.queries import ColumnType, QuerySource

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
_MOST_DECIMALS = 18


def with_type(texts: pl.Series, kind: ColumnType, source: QuerySource, positions: pl.Series, whole: bool) -> pl.Series:
    """A value that cannot be read stops the query: as a null, it would make a sum wrong without a sign."""
    if kind in ("integer", "decimal"):
        values = _numbers(texts, kind, source, whole)
    elif kind == "date":
        values = _dates(texts, source)
    elif kind == "timestamp":
        times = {text: _time(text) for text in texts.drop_nulls().unique()}
        values = texts.replace_strict(times, default=None, return_dtype=pl.Datetime("us", "UTC"))
    elif kind == "boolean":
        values = texts.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
    else:
        return texts
    if (failed := positions.filter(values.is_null() & texts.is_not_null())).len():
        raise InputError(
            f"{source.where}: column '{texts.name}' is no {kind} in {failed.len():,} of its rows, first in row "
            f"{failed[0]}. Mend them, or take it out of `types` and use TRY_CAST in the query."
        )
    return values


def _dates(texts: pl.Series, source: QuerySource) -> pl.Series:
    def is_day_first(text: str, day: date) -> bool | None:
        first = re.match(r"(\d\d?)\W+\d", text)
        return int(first[1]) == day.day if first and day.day != day.month else None

    readings = {text: [*dict.fromkeys(dates_of(text))] for text in texts.drop_nulls().unique()}
    signs = [is_day_first(text, reading[0]) for text, reading in readings.items() if len(reading) == 1]
    pick = _picking(
        source.date_order and source.date_order == "dmy", signs, source, texts.name, "date_order: dmy or mdy"
    )
    chosen = {text: reading[pick() if len(reading) > 1 else 0] for text, reading in readings.items() if reading}
    return texts.replace_strict(chosen, default=None, return_dtype=pl.Date)


def _numbers(texts: pl.Series, kind: ColumnType, source: QuerySource, whole: bool) -> pl.Series:
    """Unless the texts are the `whole` column, the rest of it may have decimal commas."""
    comma = source.decimal_mark == "comma" or texts.str.contains(",", literal=True).any()
    comma = comma or not (whole or source.decimal_mark)
    odd = texts if comma else texts.filter(~texts.str.contains(r"^-?[0-9]+(\.[0-9]+)?$"))
    readings = {text: digits_of(text, either=bool(comma)) for text in odd.drop_nulls().unique()}
    signs = [reading[0] is None for reading in readings.values() if reading.count(None) == 1]
    said = source.decimal_mark and source.decimal_mark == "comma"
    pick = _picking(said, signs if kind == "decimal" else [], source, texts.name, "decimal_mark: point or comma")
    chosen = {
        text: (one, other)[pick()] if one and other and one != other else one or other
        for text, (one, other) in readings.items()
    }
    digits = texts.replace(chosen) if chosen else texts
    if kind == "integer":
        return digits.str.replace(r"\.0+$", "").cast(pl.Int64, strict=False)
    scale = max(digits.str.extract(r"\.([0-9]+)$").str.len_bytes().drop_nulls().unique(), default=0)
    return digits.cast(pl.Decimal(38, min(scale, _MOST_DECIMALS)), strict=False)


def _picking(
    said: bool | None, signs: Sequence[bool | None], source: QuerySource, column: str, setting: str
) -> Callable[[], int]:
    """Which of two readings to take: by the setting, or else as all the values that have only one."""
    votes = {said} if said is not None else set(signs) - {None}

    def pick() -> int:
        if len(votes) != 1:
            raise InputError(f"{source.where}: values of column '{column}' can be read in two ways. Set {setting}.")
        return int(True in votes)

    return pick


def _time(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None
