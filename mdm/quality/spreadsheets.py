"""Tells a person's corrections from what a spreadsheet does to a CSV file by opening and saving it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

WITNESSES = {"check_number": "007", "check_date": "2001-02-13"}
"""Cells that nobody edits. If one comes back changed, so may any number or date."""

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_ROUNDED = re.compile(r"-?[0-9][.,]?([0-9]*)E\+[0-9]{1,3}")
_DATE = re.compile(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}([ T][0-9:]+( [AP]M)?)?")
_PART_DATE = (
    re.compile(r"[0-9]{1,4}[-/][0-9]{1,4}"),
    re.compile(r"[0-9]{1,2}[-. ]+[^\W\d]{3,5}\.?|[^\W\d]{3,5}\.?[- ][0-9]{2}"),
)
_ORDERS = ("%Y{0}%m{0}%d", "%m{0}%d{0}%Y", "%d{0}%m{0}%Y")
_DEFUSED = re.compile(r"'\s*[=@+-]")


class LostDigitsError(ValueError):
    """A corrected number was saved rounded."""


class Spreadsheet:
    def __init__(self, row: Mapping[str, str | None]) -> None:
        self.reformats = any(row.get(name) != text for name, text in WITNESSES.items())
        witness, spellings = row.get("check_date") or "", (order.format(mark) for order in _ORDERS for mark in "-/.")
        self._dates = next((spelling for spelling in spellings if _day(witness, spelling) == date(2001, 2, 13)), None)

    def meant(self, cell: str | None, original: str | None) -> str | None:
        """The original, if the cell is only a spreadsheet's spelling of it."""
        if cell is None or cell == original:
            return cell
        cell = cell[1:].strip() if _DEFUSED.match(cell) else cell
        if not self.reformats:
            return cell
        if (day := self._dates and _day(cell, self._dates)) and re.match(r"[0-9]{4}-", original or "0000-"):
            return original if original and _same_date(original, day.isoformat(), in_order=True) else day.isoformat()
        if original and _is_respelt(cell, original):
            return original
        if _ROUNDED.fullmatch(cell):
            raise LostDigitsError
        return cell


def _day(text: str, spelling: str) -> date | None:
    with suppress(ValueError):
        return datetime.strptime(text, spelling).date()
    return None


def _is_respelt(cell: str, original: str) -> bool:
    if _NUMBER.fullmatch(cell) and _NUMBER.fullmatch(original):
        saved, first = (Decimal(text.replace(",", ".")) for text in (cell, original))
        digits = len(rounded[1]) + 1 if (rounded := _ROUNDED.fullmatch(cell)) else 15
        return abs(saved - first) < Decimal(10) ** (first.adjusted() + 1 - digits) and not re.match("0[0-9]", cell)
    if _DATE.fullmatch(cell) and _DATE.fullmatch(original):
        return _same_date(original, cell, in_order=False)
    is_flag = cell in ("TRUE", "FALSE") and cell == original.upper()
    return is_flag or bool(_PART_DATE[0].fullmatch(original) and _PART_DATE[1].fullmatch(cell))


def _same_date(first: str, second: str, *, in_order: bool) -> bool:
    """A year may have gained or lost its century, and a time its seconds."""
    numbers = [re.findall("[0-9]+", text)[:3] for text in (first, second)]
    whole = all(any(len(number) == 4 for number in digits) for digits in numbers)
    one, other = ([int(number) % (10_000 if whole else 100) for number in digits] for digits in numbers)
    return one == other if in_order else sorted(one) == sorted(other)
