"""Where the parts of a match wait for their turn: in memory or, if there is no room, on disk."""

import io
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Digests, Ints
from mdm.model.errors import MdmError

T = TypeVar("T")
U = TypeVar("U")
Kept = Callable[[], T]
"""Fetches what was put on a shelf."""
Columns = tuple[NDArray[Any], ...]

_ALIGNMENT = 16


class _Packer(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        # Pickle would make a copy of the type, with which `ufunc.at` takes eight times as long.
        return (np.dtype, (thing.str,)) if isinstance(thing, np.dtype) else NotImplemented


class Shelf:
    """Its file has no name, so no other process reads it, and no personal data outlives even a killed one.

    The space is given back once nothing that was put there can be fetched any more.
    """

    def __init__(self, on_disk: bool = False, folder: Path | None = None) -> None:
        self.on_disk, self._folder, self._end, self._lock = on_disk, folder, 0, threading.Lock()
        if on_disk:
            with tempfile.TemporaryFile(dir=folder) as file:
                self._file = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._file)

    def put(self, thing: T) -> Kept[T]:
        if not self.on_disk:
            return lambda: thing
        buffers: list[pickle.PickleBuffer] = []
        _Packer(outline := io.BytesIO(), 5, buffer_callback=buffers.append).dump(thing)
        pieces = [outline.getbuffer(), *(buffer.raw() for buffer in buffers)]
        sizes = [len(piece) for piece in pieces]
        starts = _starts(sizes)
        with self._lock:
            at, self._end = self._end, self._end + starts[-1]
        for start, piece in zip(starts, pieces, strict=False):
            self._write(piece, at + start)
        return lambda: self._read(at, sizes)

    def _write(self, piece: memoryview, at: int) -> None:
        try:
            while piece:
                written = os.pwrite(self._file, piece, at)
                piece, at = piece[written:], at + written
        except OSError as error:
            remedy = "Make room there" if self._folder else "Set TMPDIR to a folder with more room"
            raise MdmError(
                f"The records that do not fit in memory cannot be kept in {self._folder or tempfile.gettempdir()}: "
                f"{error.strerror}. {remedy}, or allow more memory."
            ) from None

    def _read(self, at: int, sizes: list[int]) -> Any:
        # Read and not mapped, since mapped pages count as the process's memory.
        starts, done = _starts(sizes), 0
        whole = np.empty(starts[-1], np.uint8).data
        while done < len(whole) and (count := os.preadv(self._file, [whole[done:]], at + done)):
            done += count
        outline, *buffers = (whole[start : start + size] for start, size in zip(starts, sizes, strict=False))
        return pickle.loads(outline, buffers=buffers)


def _starts(sizes: list[int]) -> list[int]:
    return [0, *accumulate(-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes)]


class Buckets:
    """Rows that come a slice at a time, and go a bucket at a time. Within a bucket they keep their order."""

    def __init__(self, count: int, shelf: Shelf) -> None:
        self._shelf, self._pieces = shelf, [list[Kept[Columns]]() for _ in range(count)]

    def __len__(self) -> int:
        return len(self._pieces)

    def add(self, digests: Digests, *columns: NDArray[Any]) -> None:
        """Each bucket takes a range of digests."""
        self.deal(digest_ranges(digests, len(self)) if len(self) > 1 else digests, digests, *columns)

    def deal(self, bucket: Ints, *columns: NDArray[Any]) -> None:
        for pieces, rows in zip(self._pieces, rows_by_bucket(bucket, len(self)), strict=True):
            pieces.append(self._shelf.put(tuple(column[rows] for column in columns)))

    def __getitem__(self, bucket: int) -> Columns:
        pieces = [piece() for piece in self._pieces[bucket]]
        return pieces[0] if len(pieces) == 1 else tuple(map(np.concatenate, zip(*pieces, strict=True)))

    def __iter__(self) -> Iterator[Columns]:
        return map(self.__getitem__, range(len(self)))


def digest_ranges(digests: Digests, count: int) -> Ints:
    return ((digests >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)).astype(np.uint16)


def rows_by_bucket(bucket: Ints, count: int) -> list[Ints | slice]:
    if count == 1:
        return [slice(None)]
    narrow = bucket.astype(np.min_scalar_type(count), copy=False)  # NumPy sorts these by counting.
    order = np.argsort(narrow, kind="stable")
    ends = np.cumsum(np.bincount(narrow, minlength=count)).tolist()
    return [order[start:end] for start, end in pairwise([0, *ends])]


def spread(pool: Executor | None, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
    return list(pool.map(work, items) if pool else map(work, items))
