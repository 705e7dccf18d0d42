"""EUIDs: an entity's number, written with the hub's prefix, length and check digit."""

import numpy as np
import polars as pl

from mdm.match.arrays import Ints
from mdm.model.errors import ConfigError
from mdm.model.euid import EuidFormat

_DOUBLED = np.array([0, 2, 4, 6, 8, 1, 3, 5, 7, 9], np.uint8)


def format_euids(numbers: pl.Series, form: EuidFormat) -> pl.Series:
    digits = pl.Series("euid", _with_check_digit(numbers.cast(pl.Int64).to_numpy(), form))
    padded = digits.cast(pl.String).str.zfill(form.length)
    return (form.prefix + padded).alias("euid") if form.prefix else padded


def list_euids(numbers: Ints, form: EuidFormat) -> list[str]:
    return [f"{form.prefix}{digits:0{form.length}}" for digits in _with_check_digit(numbers, form).tolist()]


def format_euid(number: int, form: EuidFormat) -> str:
    return list_euids(np.array([number]), form)[0]


def _with_check_digit(numbers: Ints, form: EuidFormat) -> Ints:
    checked = form.check_digit == "luhn"
    largest = int(numbers.max(initial=0))
    if largest >= 10 ** (form.length - checked):
        raise ConfigError(f"euid.length: {form.length} digits are too few for {largest:,} entities. Raise it.")
    if not checked:
        return numbers
    total, rest = np.zeros(len(numbers), np.uint8), numbers
    for place in range(len(str(largest))):
        rest, digit = np.divmod(rest, 10)
        total += digit.astype(np.uint8) if place % 2 else _DOUBLED.take(digit)
    return numbers * 10 + (10 - total % 10) % 10
