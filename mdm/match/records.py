"""The records of a bulk match, in slices, of which a process need hold only one.

A record's number is its place in the order of a digest of its values, so that nothing depends on the order in which
the rows came. The identifying values count first, then the others; ids only order records that are alike in everything.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from mdm.match.arrays import Digests, Ints, inverse, mix, pack, unpack
from mdm.match.shelf import Buckets, Kept, Shelf, spread
from mdm.match.systems import RecordSystems
from mdm.match.values import Values, joined_values
from mdm.model.attributes import Attribute
from mdm.model.memory import Room, give_back

_KINDS_OF_NO_KNOWN_MEANING = ("reference", "code", "string", "number", "date")
_SLICES_PER_BUCKET = 2
"""A few digests take far less room than a whole record."""


def identifying_names(attributes: Sequence[Attribute]) -> list[str]:
    known = [attribute.name for attribute in attributes if attribute.kind not in _KINDS_OF_NO_KNOWN_MEANING]
    return known or [attribute.name for attribute in attributes]


class Selection(NamedTuple):
    """Some records, in memory. Within their values and systems, each goes by its place in `numbers`."""

    numbers: Ints
    values: Mapping[str, Values]
    systems: RecordSystems


Selected = Callable[[Executor | None], Selection]


class _Slice(NamedTuple):
    numbers: Kept[Ints]
    values: Mapping[str, Kept[Values]]


@dataclass(frozen=True)
class Records:
    attributes: Sequence[Attribute]
    order: Ints
    """By number, the row."""
    systems: RecordSystems
    content: Kept[Digests]
    """By number, a digest of the identifying values."""
    room: Room
    _slices: list[_Slice]
    _starts: list[int]
    """Each slice's first row, and the end of the last."""

    @classmethod
    def of(
        cls,
        attributes: Sequence[Attribute],
        slices: Iterable[tuple[Mapping[str, Values], Digests]],
        systems: RecordSystems,
        room: Room,
        pool: Executor,
    ) -> "Records":
        """Each slice comes with the digests of its ids. The `systems` are by row."""
        count = len(systems.code)
        shelf, kept, starts = Shelf(count > room.records, room.folder), [], [0]
        ranks, contents = np.empty(count, np.uint64), []
        for values, ids in slices:
            starts.append(starts[-1] + len(ids))
            ranks[starts[-2] : starts[-1]], content = _ranks(attributes, values, ids, pool)
            contents.append(shelf.put(content))
            kept.append({name: shelf.put(held) for name, held in values.items()})
            del values  # Or it stays in memory while the next is made.
        order = pl.Series(ranks).arg_sort().to_numpy().astype(np.int32)
        del ranks
        ordered = shelf.put(np.concatenate([content() for content in contents]).take(order))
        if shelf.on_disk:
            numbers = (shelf.put(numbers) for numbers in np.split(inverse(order), starts[1:-1]))
            held = list(map(_Slice, numbers, kept))
        else:
            whole = spread(pool, lambda name: joined_values([each[name]() for each in kept]).reordered(order), kept[0])
            numbered = shelf.put(np.arange(count, dtype=np.int32))
            held, starts = [_Slice(numbered, dict(zip(kept[0], map(shelf.put, whole), strict=True)))], [0, count]
        return cls(attributes, order, systems.take(order), ordered, room, held, starts)

    def __len__(self) -> int:
        return len(self.order)

    @property
    def fit(self) -> bool:
        """Whether they are all in memory, as one slice in the order of their numbers."""
        return len(self) <= self.room.records

    def in_slices(self, size: int) -> "Records":
        """Records that fit, on disk as if there were room for only so many."""
        shelf, values, held = Shelf(True, self.room.folder), self.whole().values, []
        starts = [*range(0, len(self), size), len(self)]
        for numbers in np.split(inverse(self.order), starts[1:-1]):
            kept = {name: shelf.put(each.of_records(numbers)) for name, each in values.items()}
            held.append(_Slice(shelf.put(numbers), kept))
        return replace(self, room=Room(size, self.room.folder), _slices=held, _starts=starts)

    def shelf(self) -> Shelf:
        """For a step to start with."""
        if not self.fit:
            give_back()
        return Shelf(not self.fit, self.room.folder)

    def buckets(self, shelf: Shelf) -> Buckets:
        """Enough for a few digests of each record."""
        return Buckets(-(-len(self._slices) // _SLICES_PER_BUCKET), shelf)

    @property
    def slice_count(self) -> int:
        return len(self._slices)

    def slices(self, names: Iterable[str] | None = None) -> Iterator[Selection]:
        """With the values of the named attributes, or of all."""
        wanted = list(self._slices[0].values if names is None else names)
        for each in self._slices:
            numbers = each.numbers()
            systems = self.systems if self.fit else self.systems.take(numbers)
            yield Selection(numbers, {name: each.values[name]() for name in wanted}, systems)

    def whole(self, pool: Executor | None = None) -> Selection:
        return next(self.slices()) if self.fit else self.select([np.arange(len(self))], pool)[0](pool)

    def select(self, wanted: Iterable[Ints], pool: Executor | None = None) -> list[Selected]:
        """Sets aside each list of records, in one pass over the slices."""
        shelf, orders = self.shelf(), []
        requests: list[list[tuple[int, Kept[Ints]]]] = [[] for _ in self._slices]
        for selection, numbers in enumerate(wanted):
            places, within = located(numbers if self.fit else self.order.take(numbers), self._starts)
            orders.append(shelf.put((numbers.astype(np.int32), places)))
            for number, rows in within.items():
                requests[number].append((selection, shelf.put(rows)))

        def pieces_of(name: str) -> list[list[Kept[Values]]]:
            pieces: list[list[Kept[Values]]] = [[] for _ in orders]
            for each, asked in zip(self._slices, requests, strict=True):
                if asked:
                    values = each.values[name]()
                    for selection, within in asked:
                        pieces[selection].append(shelf.put(values.of_records(within())))
            return pieces

        names = list(self._slices[0].values)
        pieces = dict(zip(names, spread(pool, pieces_of, names), strict=True))
        return [
            partial(self._assembled, order, {name: pieces[name][number] for name in names})
            for number, order in enumerate(orders)
        ]

    def _assembled(
        self, order: Kept[tuple[Ints, Ints]], pieces: Mapping[str, list[Kept[Values]]], pool: Executor | None
    ) -> Selection:
        numbers, places = order()
        values = spread(pool, lambda kept: assembled([piece() for piece in kept], places), pieces.values())
        return Selection(numbers, dict(zip(pieces, values, strict=True)), self.systems.take(numbers))


def located(rows: Ints, starts: Sequence[int]) -> tuple[Ints, dict[int, Ints]]:
    """Each row's place once they are in order, and by slice those that it holds. At least one slice is named."""
    ordered, places = unpack(np.sort(pack(rows, np.arange(len(rows)))))
    within: dict[int, Ints] = {
        number: (ordered[first:stop] - starts[number]).astype(np.int32)
        for number, (first, stop) in enumerate(pairwise(ordered.searchsorted(starts).tolist()))
        if stop > first or not (len(rows) or number)
    }
    return inverse(places), within


def assembled(pieces: Sequence[Values], places: Ints) -> Values:
    """The `pieces` and `places` are those of some `located` rows."""
    values = joined_values(pieces)
    return values if (places[1:] > places[:-1]).all() else values.reordered(places)


def _ranks(
    attributes: Sequence[Attribute], values: Mapping[str, Values], ids: Digests, pool: Executor
) -> tuple[Digests, Digests]:
    """What the records are ordered by, and the digests of their identifying values."""

    def summed(name: str) -> Digests:
        total = np.zeros(len(ids), np.uint64)
        np.add.at(total, values[name].record, mix(values[name].identity()))
        return total

    def digest(chosen: Iterable[str], start: Digests) -> Digests:
        return reduce(lambda total, more: mix(total + more), pool.map(summed, chosen), start)

    identifying = identifying_names(attributes)
    content = digest(identifying, np.zeros(len(ids), np.uint64))
    whole = digest((name for name in values if name not in identifying), content)
    return (content >> 36 << 36 | (whole & 0xFFFF) << 20 | mix(ids) >> 44).view(np.uint64), content
