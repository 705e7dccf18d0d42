"""The spellings of dates and numbers that a view reads. They are few enough for either database to read them in SQL."""

import re
from contextlib import suppress
from datetime import date
from itertools import product
from typing import NamedTuple

from mdm.model.fields import FieldType

DATES: tuple[FieldType, ...] = ("birth_date", "date")
NUMBERS: tuple[FieldType, ...] = ("number", "latitude", "longitude")

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
SEPARATORS = (", ", "/", ".", " ")
"""Each is read as a hyphen."""
CURRENCY_SIGNS = ("$", "€", "£")
LONGEST_NUMBER = 40

_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class DateLayout(NamedTuple):
    """`Y`, `M` and `D` are digits, `N` a letter of a month's name, and `A` and `B` a day and a month in any order."""

    letters: str

    @property
    def pattern(self) -> str:
        """Both a regular expression and a glob, for the text with a hyphen after it. A time of day may follow."""
        return "".join({"-": "-", "N": "[a-z]"}.get(letter, "[0-9]") for letter in self.letters) + "[t-]"

    def span(self, letter: str) -> slice:
        return slice(self.letters.index(letter), self.letters.rindex(letter) + 1)


LAYOUTS = [
    *(DateLayout(f"YYYY-{month}-{day}") for month, day in product(("MM", "M"), ("DD", "D"))),
    *(DateLayout(f"{first}-{second}-YYYY") for first, second in product(("AA", "A"), ("BB", "B"))),
    *map(DateLayout, ("YYYYMMDD", "DD-NNN-YYYY", "D-NNN-YYYY", "NNN-DD-YYYY", "NNN-D-YYYY")),
]


def lowered(text: str) -> str:
    """As both databases can: only A to Z."""
    return text.strip(" ").translate(_LOWER)


def dates_of(text: str) -> list[date]:
    """Two where day and month could be either way round."""
    text, found = lowered(text), []
    for separator in SEPARATORS:
        text = text.replace(separator, "-")
    if layout := next((layout for layout in LAYOUTS if re.match(layout.pattern, f"{text}-")), None):
        part = {letter: text[layout.span(letter)] for letter in set(layout.letters)}
        if "N" in part:
            part["M"] = str(MONTHS.index(part["N"]) + 1 if part["N"] in MONTHS else 0)
        for month, day in ("AB", "BA") if "A" in part else ("MD",):
            with suppress(ValueError):
                found.append(date(int(part["Y"]), int(part[month]), int(part[day])))
    return [day for day in found if day.year >= 1000]


def numbers_of(text: str) -> list[float]:
    """Two where a comma could be a decimal mark or stand between thousands."""
    return [float(digits) for digits in digits_of(text, either="," in text) if digits]


def digits_of(text: str, *, either: bool) -> tuple[str | None, str | None]:
    """The plain number, with a point as the decimal mark and, with `either`, with a comma."""
    for sign in (*CURRENCY_SIGNS, " "):
        text = text.replace(sign, "")

    def reading(group: str, mark: str) -> str | None:
        pattern = f"-?(?!0[{group}])[0-9]+([{group}][0-9]{{3}})*([{mark}][0-9]+)?"
        fits = len(text) <= LONGEST_NUMBER and re.fullmatch(pattern, text)
        return text.replace(group, "").replace(mark, ".") if fits else None

    return reading(",", "."), reading(".", ",") if either else None
