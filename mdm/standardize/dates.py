"""Dates, in the spellings that people use.

The value is YYYYMMDD, with 00 for an unknown month or day. It reads numbers in any order and with any separator; month
names in English, French, German and Spanish; partial dates; and five-digit spreadsheet serials. A time of day is
ignored. A date that is not on the calendar keeps its digits, with `valid` false, and is still evidence. A two-digit
year in a birth date is the latest such year up to `pivot_year`. In other dates it may be 20 years later.
"""

import re
from datetime import date, timedelta

import polars as pl

from mdm.model.settings import DateOrder
from mdm.standardize.reader import Context, Parts, ValueReader, schema_of
from mdm.standardize.text import fold

_TIME = re.compile(r"(?:t|\s)\s*\d{1,2}[:h]\d\d.*", re.DOTALL)
_TIME_BEFORE_YEAR = re.compile(r"\d{1,2}:\d\d(?::\d\d)?\s(?:[a-z]{1,5}\s)?(?=\d{4}$)")
_PIECE = re.compile(r"\d+|[a-z]+|\?+")
_SERIAL = re.compile(r"(\d{5})(?:[.,]\d+)?")
_YEAR_LAST = "([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([1-8][0-9]{3})"
_UNKNOWN = re.compile(r"\?+|x+|u+|unk?|dd|mm")
_SERIAL_ZERO = date(1899, 12, 30)
_MODERN = 1850
_YEARS_AHEAD = 20
"""How far past the pivot year a two-digit year may fall, unless it is a birth date's."""

Digits = tuple[str, str, str]
"""Year, month and day."""


def is_real(digits: str) -> bool:
    """Whether YYYYMMDD is on the calendar, with 00 for an unknown day, or an unknown month and day."""
    year, month, day = int(digits[:4]), int(digits[4:6]), int(digits[6:])
    try:
        date(year, month or 1, day or 1)
    except ValueError:
        return False
    return bool(month or not day)


class DateReader(ValueReader):
    schema = schema_of(["value", "valid"])

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        self._months = context.locale["months"]
        self._placeholders = {entry.replace(" ", "") for entry in context.locale["date_placeholders"]}
        self._latest = context.pivot_year + (0 if field == "birth_date" else _YEARS_AHEAD)
        self._order = context.date_order or context.locale.date_order

    def one(self, text: str) -> Parts:
        value = self.in_order(text, self._order)
        if value is None or value in self._placeholders:
            return {}
        if not self.is_plausible(value):
            value = self._second_reading(text, value)
        if value in self._placeholders or not value.strip("0"):
            return {}
        return {"value": value, "valid": is_real(value)}

    def _second_reading(self, text: str, value: str) -> str:
        """A value that fits only another order was typed in that order. One that fits none keeps its digits."""
        orders: list[DateOrder] = ["ymd", self.context.locale.date_order, "dmy", "mdy"]
        readings = [value, *filter(None, (self.in_order(text, order) for order in orders))]
        if digits := re.fullmatch(r"\s*(\d{6}|\d{8})\s*", text, re.ASCII):
            # Bare digits fit some order by chance, if any year will do.
            readings += [f"{digits[1]}00"] if len(digits[1]) == 6 else []
            readings = [reading for reading in readings if _MODERN <= int(reading[:4]) <= self._latest]
        return next(filter(self.is_plausible, readings), readings[0] if readings else value)

    def is_plausible(self, value: str) -> bool:
        return is_real(value) and 1000 <= int(value[:4]) <= self._latest + 100

    def in_order(self, text: str, order: DateOrder) -> str | None:
        """The text as YYYYMMDD, taking its numbers in this order wherever their own form does not decide."""
        text = _TIME.sub("", _TIME_BEFORE_YEAR.sub("", fold(text[:80]).strip()))
        if serial := _SERIAL.fullmatch(text):
            return f"{_SERIAL_ZERO + timedelta(int(serial[1])):%Y%m%d}"
        pieces = _PIECE.findall(text.removesuffix(".0") if text.count(".") == 1 else text)
        # The last, since "mar" may be a Tuesday.
        month = next(
            (self._months[piece] for piece in reversed(pieces) if piece in self._months and piece.isalpha()), None
        )
        numbers = [
            piece if piece.isdigit() else "00" for piece in pieces if piece.isdigit() or _UNKNOWN.fullmatch(piece)
        ]
        found = _beside_month(numbers, month, order) if month else _from_numbers(numbers, order)
        if found is None or len(found[0]) not in (2, 3, 4) or len(found[1]) > 2 or len(found[2]) > 2:
            return None
        year, month, day = found
        if len(year) == 2:
            if not (year + month + day).strip("0"):
                return None
            year = str(self._latest - (self._latest - int(year)) % 100)
        return year.zfill(4) + month.zfill(2) + day.zfill(2)

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        value = texts.str.replace_all("-", "", literal=True)
        year_last = texts.str.contains(f"^{_YEAR_LAST}$")
        if self._order != "ymd" and year_last.any():
            first, second, year = texts.str.extract_groups(_YEAR_LAST).struct.unnest()
            month, day = (first, second) if self._order == "mdy" else (second, first)
            value = (year + month.str.zfill(2) + day.str.zfill(2)).zip_with(year_last.fill_null(False), value)
        valid = value.str.to_date("%Y%m%d", strict=False).is_not_null()
        plain = texts.str.contains("^[1-9][0-9]{3}(?:-(?:0[1-9]|[1-9][0-9])){2}$")
        if self._order == "ymd":
            plain |= valid & texts.str.contains("^(?:1[0-9]|20)[0-9]{6}$")
        else:
            plain |= valid & year_last & (value.str.head(4) <= str(self._latest + 100))
        return plain & ~value.is_in(list(self._placeholders)), pl.DataFrame({"value": value, "valid": valid})


def _beside_month(numbers: list[str], month: str, order: DateOrder) -> Digits | None:
    if len(numbers) == 1:
        return numbers[0], month, "00"
    if len(numbers) != 2:
        return None
    first, second = numbers
    year_first = len(first) > 2 or (len(second) <= 2 and int(first) > 31)
    return (first, month, second) if year_first else (second, month, first)


def _from_numbers(numbers: list[str], order: DateOrder) -> Digits | None:
    if len(numbers) == 1:
        return _from_digits(numbers[0], order)
    if len(numbers) == 2:
        year, month = sorted(numbers, key=len, reverse=True)
        return (year, month, "00") if len(year) == 4 else None
    if len(numbers) != 3:
        return None
    first, second, third = numbers
    if len(first) > 2 or (order == "ymd" and len(third) <= 2):
        return first, second, third
    return (third, first, second) if order == "mdy" else (third, second, first)


def _from_digits(digits: str, order: DateOrder) -> Digits | None:
    if len(digits) == 4:
        return digits, "00", "00"
    if len(digits) in (12, 14):  # With the time of day.
        digits, order = digits[:8], "ymd"
    if len(digits) == 7 and order != "ymd":  # A spreadsheet drops the leading zero.
        digits = f"0{digits}"
    if len(digits) not in (6, 8):
        return None
    if order == "ymd":
        return digits[:-4], digits[-4:-2], digits[-2:]
    return _from_numbers([digits[:2], digits[2:4], digits[4:]], order)
