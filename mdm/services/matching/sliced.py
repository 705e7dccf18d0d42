"""A table in slices, which may be on disk."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from mdm.match.arrays import Ints, inverse, pack, unpack
from mdm.match.shelf import Kept, Shelf, rows_by_bucket
from mdm.model.memory import Budget, Room, working_bytes

_SAMPLED_PER_RANGE = 200
_PROBES, _PROBED_ROWS = 8, 2500


@dataclass
class SlicedTable:
    schema: pl.Schema
    shelf: Shelf = field(default_factory=Shelf)
    working: int = 0
    """The bytes that it would take to match all its rows at once."""
    _slices: list[dict[str, Kept[pl.Series]]] = field(default_factory=list)
    _heights: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        (table := cls(frame.schema)).add(frame)
        return table

    def add(self, frame: pl.DataFrame) -> None:
        self._slices.append({name: self.shelf.put(frame[name]) for name in self.schema})
        self._heights.append(frame.height)
        self.working += working_bytes(frame.height * frame.width, int(frame.estimated_size()))

    def move_to(self, shelf: Shelf) -> None:
        self.shelf = shelf
        for columns in self._slices:
            columns |= {name: shelf.put(column()) for name, column in columns.items()}

    def __len__(self) -> int:
        return sum(self._heights)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for columns in self._slices:
            yield pl.DataFrame([columns[name]() for name in self.schema])

    def select(self, names: Sequence[str]) -> "SlicedTable":
        schema = pl.Schema({name: self.schema[name] for name in names})
        slices = [{name: columns[name] for name in schema} for columns in self._slices]
        return SlicedTable(schema, self.shelf, self.working, slices, self._heights)

    def filter(self, kept: pl.Series) -> "SlicedTable":
        if kept.all():
            return self
        table = SlicedTable(self.schema, self.shelf)
        for frame, start in zip(self, accumulate(self._heights, initial=0), strict=False):
            table.add(frame.filter(kept.slice(start, len(frame))))
        return table

    @cached_property
    def whole(self) -> pl.DataFrame:
        return _drained(list(self) or [self.schema.to_frame()])

    def lazy(self) -> pl.LazyFrame:
        if not self.shelf.on_disk:
            return self.whole.lazy()
        from polars.io.plugins import register_io_source

        def read(
            names: list[str] | None, kept: pl.Expr | None, most: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            for frame in self if names is None else self.select(names or self.schema.names()[:1]):
                rows = frame if most is None else frame.head(most)
                yield rows if kept is None else rows.filter(kept)
                if most is not None and not (most := most - rows.height):
                    return

        return register_io_source(read, schema=self.schema)

    def regrouped(self, rows: int) -> Iterator[pl.DataFrame]:
        """In at least one slice, each of about the same size and of at most so many rows."""
        size, waiting = -(-len(self) // -(-len(self) // rows)) if len(self) else 1, list[pl.DataFrame]()
        for frame in self:
            while (lacking := size - sum(map(len, waiting))) <= frame.height:
                waiting.append(frame.head(lacking))
                frame = frame.slice(lacking)
                yield _drained(waiting)
            waiting += [frame] * bool(frame.height)
        if waiting or not len(self):
            yield _drained(waiting or [self.schema.to_frame()])

    def at(self, rows: Ints) -> pl.DataFrame:
        if not self.shelf.on_disk:
            return self.whole[rows]
        ordered, places = unpack(np.sort(pack(rows, np.arange(len(rows)))))
        starts, found = [0, *accumulate(self._heights)], [self.schema.to_frame()]
        for columns, start, (first, stop) in zip(
            self._slices, starts, pairwise(ordered.searchsorted(starts)), strict=False
        ):
            if stop > first:
                taken = (columns[name]().gather(ordered[first:stop] - start) for name in self.schema)
                found.append(pl.DataFrame(map(_alone, taken)))
        return pl.concat(found)[inverse(places)]

    def arg_sort(self, room: Room) -> Ints:
        """The rows in the order of the columns' texts, sorted a range at a time."""
        if not self.shelf.on_disk or len(self) <= room.records:
            return self.whole.select(pl.arg_sort_by(self.schema.names())).to_series().to_numpy()
        count, shelf = -(-len(self) // room.records), Shelf(True, room.folder)
        key = pl.concat_str(pl.all(), separator="\0").alias("key")
        sample = self.at(np.arange(0, len(self), max(room.records // _SAMPLED_PER_RANGE, 1))).select(key)["key"].sort()
        bounds, start = sample.gather(np.arange(1, count) * len(sample) // count), 0
        ranges: list[list[Kept[pl.DataFrame]]] = [[] for _ in range(count)]
        for frame in self.regrouped(room.records):
            keys = frame.select(key).with_row_index("row", start)
            start += len(keys)
            for pieces, rows in zip(
                ranges, rows_by_bucket(bounds.search_sorted(keys["key"]).to_numpy(), count), strict=True
            ):
                pieces.append(shelf.put(keys[rows]))
        return np.concatenate(
            [pl.concat(piece() for piece in pieces).sort("key")["row"].to_numpy() for pieces in ranges]
        )


def working_per_row(rows: pl.LazyFrame, count: int) -> int:
    """Judged by rows from all along the table, since one source's may be much longer than another's."""
    starts = range(0, count or 1, max(-(-count // _PROBES), _PROBED_ROWS))
    probe = SlicedTable.of(pl.concat([rows.slice(start, _PROBED_ROWS).collect() for start in starts]))
    return probe.working // max(len(probe), 1)


def total_size(tables: Collection[SlicedTable]) -> tuple[int, int]:
    """The rows of all the tables, and their working bytes."""
    return sum(map(len, tables)), sum(table.working for table in tables)


@dataclass
class GrowingTables:
    """Tables that stay in memory until they are too large to match there, and then all move to disk."""

    budget: Budget
    folder: Path | None = None
    size: Callable[[Collection[SlicedTable]], tuple[int, int]] = total_size
    tables: dict[str, SlicedTable] = field(default_factory=dict)
    _shelf: Shelf = field(default_factory=Shelf)
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def table(self, name: str, schema: pl.Schema) -> SlicedTable:
        with self._turn:
            return self.tables.setdefault(name, SlicedTable(schema, self._shelf))

    def add(self, name: str, frame: pl.DataFrame) -> None:
        table = self.table(name, frame.schema)
        with self._turn:
            table.add(frame)
            if not self._shelf.on_disk and not self.budget.holds(*self.size(self.tables.values())):
                self._shelf = Shelf(True, self.folder)
                for each in self.tables.values():
                    each.move_to(self._shelf)

    @property
    def room(self) -> Room:
        return replace(self.budget.room(*self.size(self.tables.values())), folder=self.folder)


def _alone(column: pl.Series) -> pl.Series:
    """Long texts that were picked from a slice would keep all of its text in memory."""
    return column + "" if column.dtype == pl.String else column


def _drained(frames: list[pl.DataFrame]) -> pl.DataFrame:
    whole = pl.concat(frames, rechunk=False)
    frames.clear()
    return whole
