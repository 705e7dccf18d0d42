"""A column's distinct texts. A cast to `Categorical` finds them too, in two to five times as long."""

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

_SCRAMBLE = 0x9E3779B97F4A7C15


def distinct(texts: pl.Series, seed: int = 0) -> tuple[pl.Series, pl.Series]:
    """The distinct texts, and each row's position among them (null for a null)."""
    filled = texts.drop_nulls().rechunk()
    example = examples_of(filled.hash(seed).to_numpy())
    kept, number = (example == np.arange(len(example))).nonzero()[0], np.empty(len(example), np.uint32)
    number[kept] = np.arange(len(kept), dtype=np.uint32)
    values, numbers = filled.gather(kept), number.take(example)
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


def examples_of(hashes: npt.NDArray[np.uint64]) -> npt.NDArray[np.intp]:
    """For each row, the one that stands for all with its hash."""
    example = _winners(np.arange(len(hashes), dtype=np.uint32), hashes)
    rows = (hashes.take(example) != hashes).nonzero()[0]
    while len(rows):  # Those that are unlike their slot's winner try again, in other slots.
        waiting = hashes.take(rows)
        example[rows] = winners = _winners(rows, waiting)
        rows = rows[hashes.take(winners) != waiting]
    return example


def _winners(rows: npt.NDArray[np.integer[Any]], hashes: npt.NDArray[np.uint64]) -> npt.NDArray[np.intp]:
    """One row wins each slot of a table. Gives each row its slot's."""
    bits = len(rows).bit_length()
    slots = hashes * np.uint64(pow(_SCRAMBLE, len(rows), 2**64))
    slots >>= np.uint64(64 - bits)
    table = np.empty(1 << bits, np.uint32)
    table[slots.view(np.int64)] = rows
    return table.take(slots.view(np.int64)).astype(np.intp)
