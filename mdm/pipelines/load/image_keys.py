"""The image's keys, sorted a range at a time. Their index then builds several times faster."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

_FILE = "keys.npy"
_ROW = np.dtype([("key", "<i8"), ("record_id", "<i4"), ("model_id", "<i2")])
_SORTED_AT_ONCE = 500_000
_SAMPLED_PER_RANGE = 500


def save_keys(keys: pl.DataFrame, part: Path) -> None:
    """Those of one slice."""
    rows = np.empty(keys.height, _ROW)
    for column in keys.sort("key", maintain_order=True):
        rows[column.name] = column.to_numpy()
    np.save(part / _FILE, rows)


def sorted_keys(parts: Sequence[Path]) -> Iterator[pl.DataFrame]:
    """A sample sets the ranges, since the keys of tallies lie close together."""
    step = _SORTED_AT_ONCE // _SAMPLED_PER_RANGE
    sample = np.concatenate([np.empty(0, np.int64), *(_keys(part)[::step].copy() for part in parts)])
    bounds = np.sort(sample)[_SAMPLED_PER_RANGE::_SAMPLED_PER_RANGE]
    starts = [[0, *(bisect_left(keys, bound) for bound in bounds), len(keys)] for keys in map(_keys, parts)]
    for number in range(len(bounds) + 1):
        pieces = (_mapped(part)[at[number] : at[number + 1]].copy() for part, at in zip(parts, starts, strict=True))
        rows = np.concatenate([np.empty(0, _ROW), *pieces])
        order = rows["key"].argsort(kind="stable")  # It only merges the sorted pieces.
        yield pl.DataFrame({name: rows[name].take(order) for name in _ROW.names or ()})


def _mapped(part: Path) -> NDArray[np.void]:
    """Mapped pages count as the process's memory, so the array is not kept."""
    return np.asarray(np.load(part / _FILE, mmap_mode="r"))


def _keys(part: Path) -> NDArray[np.int64]:
    return _mapped(part)["key"]
