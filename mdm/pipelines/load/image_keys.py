"""The image's keys, sorted a range at a time. Their index then builds several times faster."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

_FILE, _STARTS = "keys.bin", "key-starts.npy"
_ROW = np.dtype([("key", "<i8"), ("record_id", "<i4"), ("model_id", "<i2")])
_RANGE_BITS = 12
_SORTED_AT_ONCE = 500_000


def save_keys(keys: pl.DataFrame, part: Path) -> None:
    """Groups one slice's keys by range, and notes where each range starts."""
    ranges = ((keys["key"].to_numpy() >> 64 - _RANGE_BITS) + 2 ** (_RANGE_BITS - 1)).astype(np.uint16)
    order, rows = ranges.argsort(kind="stable"), np.empty(keys.height, _ROW)
    for column in keys:
        rows[column.name] = column.to_numpy().take(order)
    rows.tofile(part / _FILE)
    np.save(part / _STARTS, np.append(0, np.bincount(ranges, minlength=2**_RANGE_BITS).cumsum()))


def sorted_keys(parts: Sequence[Path]) -> Iterator[pl.DataFrame]:
    starts = np.array([np.load(part / _STARTS) for part in parts]).reshape(-1, 2**_RANGE_BITS + 1)
    cuts = [*np.unique(starts.sum(0)[:-1] // _SORTED_AT_ONCE, return_index=True)[1], 2**_RANGE_BITS]
    for low, high in pairwise(cuts):
        pieces = (
            np.fromfile(part / _FILE, _ROW, start[high] - start[low], offset=start[low] * _ROW.itemsize)
            for part, start in zip(parts, starts, strict=True)
        )
        yield pl.DataFrame(np.concatenate([np.empty(0, _ROW), *pieces])).sort("key", maintain_order=True)
