"""Remembers how pairs of values compared. An entity's records repeat their names, and each round meets them again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Floats, Ints, distinct, pack, unpack, where_true
from mdm.match.levels import Levels, Outcome

Compare = Callable[[Ints, Ints], list[Outcome]]
"""For pairs of rows. It must not depend on which row comes first."""

_FEW_ROWS = 2000
_MOST_DISTINCT = 0.6
"""With a larger share of distinct values, too few pairs come again to pay for looking them up."""
_ENTRIES, _SLOT_BITS = 1 << 19, 20
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class _Entries:
    """They are only ever added to, so a thread can read them while another writes."""

    by_slot: Ints
    pair: NDArray[np.int64]
    level: Levels
    chance: Floats
    count: int = 1

    @classmethod
    def empty(cls, outcomes: int, room: int) -> "_Entries":
        pair = np.empty(room + 1, np.int64)
        pair[0] = -1
        shape = outcomes, room + 1
        return cls(np.zeros(1 << _SLOT_BITS, np.int32), pair, np.empty(shape, np.uint8), np.empty(shape, np.float32))


class Memo:
    def __init__(self, value_of_row: Ints, outcomes: int) -> None:
        _, first_rows, values = np.unique(value_of_row, return_index=True, return_inverse=True)
        self._first_row = first_rows.take(values)
        self._lock, self._entries = Lock(), _Entries.empty(outcomes, _ENTRIES)

    @classmethod
    def if_worthwhile(cls, parts: Sequence[Ints], outcomes: int) -> "Memo | None":
        """`parts` are by row, and have the codes of all that is compared."""
        if len(parts[0]) < _FEW_ROWS or prod(sizes := [int(codes.max()) + 1 for codes in parts]) >= 1 << 63:
            return None
        values = np.ravel_multi_index(tuple(parts), sizes)
        return None if len(distinct(values)) > _MOST_DISTINCT * len(values) else cls(values, outcomes)

    def outcomes(self, a: Ints, b: Ints, compare: Compare) -> list[Outcome]:
        a, b, entries = self._first_row.take(a), self._first_row.take(b), self._entries
        pairs = pack(np.minimum(a, b), np.maximum(a, b))
        at = entries.by_slot.take(_slots(pairs)).astype(np.intp)
        level, chance = entries.level.take(at, axis=1), entries.chance.take(at, axis=1)
        outcomes = list(map(Outcome, level, chance))
        if len(unknown := where_true(entries.pair.take(at) != pairs)):
            new, place = np.unique(pairs.take(unknown), return_inverse=True)
            found = compare(*unpack(new))
            self._add(new, found)
            for outcome, of_new in zip(outcomes, found, strict=True):
                outcome.level[unknown], outcome.chance[unknown] = of_new.level.take(place), of_new.chance.take(place)
        return outcomes

    def _add(self, pairs: NDArray[np.int64], outcomes: list[Outcome]) -> None:
        with self._lock:
            if self._entries.count + len(pairs) > len(self._entries.pair):
                self._entries = _Entries.empty(len(outcomes), max(_ENTRIES, len(pairs)))
            entries = self._entries
            at = slice(entries.count, entries.count + len(pairs))
            entries.pair[at], entries.count = pairs, at.stop
            for row, outcome in enumerate(outcomes):
                entries.level[row, at], entries.chance[row, at] = outcome
            entries.by_slot[_slots(pairs)] = np.arange(at.start, at.stop)


def _slots(pairs: NDArray[np.int64]) -> Ints:
    return (pairs.view(np.uint64) * _SCRAMBLE >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
