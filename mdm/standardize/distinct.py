"""A column's distinct texts. A cast to `Categorical` finds them too, in two to five times as long."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt
import polars as pl

_SCRAMBLE = 0x9E3779B97F4A7C15


def distinct(texts: pl.Series, seed: int = 0) -> tuple[pl.Series, pl.Series]:
    """The distinct texts, and each row's position among them (null for a null)."""
    filled = texts.drop_nulls().rechunk()
    example = examples_of(filled.hash(seed).to_numpy())
    is_example = example == np.arange(len(example), dtype=np.uint32)
    values, numbers = filled.filter(pl.Series(is_example)), np.cumsum(is_example, dtype=np.uint32).take(example) - 1
    positions = pl.Series(texts.name, numbers)
    if not values.gather(positions).equals(filled):  # Two texts have one hash.
        return distinct(texts, seed + 1)
    if len(filled) < len(texts):
        present, everywhere = texts.is_not_null(), np.zeros(len(texts), np.uint32)
        everywhere[present.to_numpy()] = numbers
        positions = pl.Series(texts.name, everywhere).zip_with(present, pl.Series([None], dtype=pl.UInt32))
    return values, positions


def mapped(texts: pl.Series, function: Callable[[str], str | None]) -> pl.Series:
    """Calls the function once for each distinct text."""
    values, positions = distinct(texts)
    return pl.Series([function(value) for value in values], dtype=pl.String).gather(positions)


def examples_of(hashes: npt.NDArray[np.uint64]) -> npt.NDArray[np.uint32]:
    """For each row, the one that stands for all with its hash."""
    rows, waiting = np.arange(len(hashes), dtype=np.uint32), hashes
    example = np.empty_like(rows)
    while len(rows):
        # One row wins each slot of a table. Those that are unlike their slot's winner try again, in other slots.
        bits = len(rows).bit_length()
        slots = ((waiting * np.uint64(pow(_SCRAMBLE, len(rows), 2**64))) >> np.uint64(64 - bits)).view(np.int64)
        table = np.empty(1 << bits, np.uint32)
        table[slots] = rows
        example[rows] = winners = table.take(slots)
        lost = (hashes.take(winners) != waiting).nonzero()[0]
        rows, waiting = rows.take(lost), waiting.take(lost)
    return example
