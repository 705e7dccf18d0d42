"""Numbers and coordinates.

A number loses currency signs, units and grouping marks. Coordinates are in decimal degrees.
"""

import math
import re

import polars as pl

from mdm.standardize.locale import Locale
from mdm.standardize.merging import Fields, T
from mdm.standardize.reader import Context, Parts, ValueReader, schema_of
from mdm.standardize.text import MAX_LENGTH, fold

_NUMBER = re.compile(r"(?:\d+(?:[.,]\d+|[ ']\d{3}(?!\d))*|[.,]\d+)(e[-+]?\d+)?")
_ANGLE = re.compile(r"([-+]?)(\d+(?:\.\d+)?)(?:(?:deg|d|:)\s*(?:(\d+(?:\.\d+)?)[':m]\s*(?:(\d+(?:\.\d+)?)[\"']*)?)?)?")
_LIMITS = {"latitude": 90, "longitude": 180}


class NumberReader(ValueReader):
    schema = schema_of(["value"], numeric=True)

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        self._decimal_comma = context.locale.settings["decimal_mark"] == "comma"

    def one(self, text: str) -> Parts:
        text = fold(text[:MAX_LENGTH]).strip()
        found = _NUMBER.search(text)
        if not found:
            return {}
        digits = re.sub("[ ']", "", found[0].removesuffix(found[1] or ""))
        whole, mark, fraction = digits.rpartition("," if digits.rfind(",") > digits.rfind(".") else ".")
        # 1,234 is a thousand and more, unless the locale writes decimals so. 12,5 is a decimal anywhere.
        grouped = mark == "," and len(fraction) == 3 and not self._decimal_comma and "." not in whole
        if not mark or mark in whole or (grouped and whole.strip("0")):
            whole, fraction = digits, ""
        value = float(f"{re.sub('[.,]', '', whole) or 0}.{fraction}{found[1] or ''}")
        negative = re.fullmatch(r"(?:\W*|[a-z]{3} ?)-\D{0,4}", text[: found.start()]) or text[0] + text[-1] == "()"
        return {"value": -value if negative else value} if math.isfinite(value) else {}

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        plain = texts.str.contains(r"^-?[0-9]{1,18}(?:\.[0-9]{1,18})?$")
        return plain, texts.cast(pl.Float64, strict=False).to_frame("value")


class CoordinateReader(ValueReader):
    """Decimal degrees, or degrees, minutes and seconds. A pair is latitude first, except in WKT's POINT(x y)."""

    schema = schema_of(list(_LIMITS))

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        self._axes = list(_LIMITS) if field == "coordinates" else [field]

    def one(self, text: str) -> Parts:
        text = fold(text[:MAX_LENGTH]).strip()
        if "." not in text and (len(self._axes) == 1 or text.count(",") > 1):
            text = re.sub(r"(?<=\d),(?=\d)", ".", text)
        angles = [_degrees(*found) for found in _ANGLE.findall(text)]
        if len(angles) != len(self._axes):
            return {}
        parts = dict(zip(self._axes, reversed(angles) if text.startswith("point") else angles, strict=True))
        for axis, negative in (("latitude", "s"), ("longitude", "w")):
            if axis in parts and re.search(f"(?<![a-z]){negative}(?![a-z])|deg{negative}", text):
                parts[axis] = -abs(parts[axis])
        return parts if all(abs(angle) <= _LIMITS[axis] for axis, angle in parts.items()) else {}

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame] | None:
        if len(self._axes) > 1:
            return None
        angles = texts.cast(pl.Float64, strict=False)
        plain = texts.str.contains(r"^-?[0-9]{1,3}\.[0-9]{1,18}$") & (angles.abs() <= _LIMITS[self._axes[0]])
        return plain, angles.to_frame(self._axes[0])


def _degrees(sign: str, degrees: str, minutes: str, seconds: str) -> float:
    angle = float(degrees) + float(minutes or 0) / 60 + float(seconds or 0) / 3600
    return -angle if sign == "-" else angle


def merge_coordinates(fields: Fields[T], locale: Locale) -> list[dict[str, T | None]]:
    """Half a position is none, and (0, 0) is what a failed geocoder leaves."""
    latitude, longitude = (fields.first(fields.part(axis, axis), fields.part("coordinates", axis)) for axis in _LIMITS)
    nowhere = fields.choose(fields.among(latitude, [0.0]), fields.among(longitude, [0.0]), None)
    whole = fields.choose(nowhere, None, fields.choose(latitude, longitude, None))
    return [{"latitude": fields.choose(whole, latitude, None), "longitude": whole}]
