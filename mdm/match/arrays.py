"""Array types and index arithmetic. Sorting packed integers stands in for joins and group-bys."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Digests = NDArray[np.uint64]
"""Stable 64-bit digests of values. Zero is a missing value."""

# As arrays of no dimensions, which NumPy takes faster than scalars.
_SHIFTS = [np.array(shift, np.uint64) for shift in (31, 29, 32)]
_FACTORS = [np.array(factor, np.uint64) for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9)]


def mix(digests: Digests) -> Digests:
    """Scramble bits one to one, keeping zero. Stored keys depend on this: it must never change."""
    mixed = (digests ^ (digests >> _SHIFTS[0])) * _FACTORS[0]
    mixed ^= mixed >> _SHIFTS[1]
    mixed *= _FACTORS[1]
    mixed ^= mixed >> _SHIFTS[2]
    return mixed


def combine(first: Digests, *others: Digests) -> Digests:
    """One digest of several, in which a missing one counts as a value."""
    for other in others:
        first = mix(first) + other
    return first


def combine_present(first: Digests, second: Digests) -> Digests:
    """One digest of two, missing if either is."""
    return np.where((first == 0) | (second == 0), np.uint64(0), combine(first, second))


def where_true(marks: NDArray[Any]) -> NDArray[np.intp]:
    """`np.flatnonzero` for one dimension, at a fifth of its fixed cost."""
    return marks.nonzero()[0]


def pack(high: Ints, low: Ints) -> NDArray[np.int64]:
    return (high.astype(np.int64, copy=False) << 32) | low


def unpack(packed: NDArray[np.int64]) -> tuple[Ints, Ints]:
    return packed >> 32, packed & 0xFFFFFFFF


def is_first(ordered: NDArray[Any]) -> Bools:
    """Marks the first of each run of equal values."""
    first = np.empty(len(ordered), bool)
    first[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


def runs(ordered: NDArray[Any]) -> tuple[Ints, Ints]:
    """The start and length of each run of equal values."""
    starts = where_true(is_first(ordered))
    return starts, np.concatenate((starts[1:], [len(ordered)]))[: len(starts)] - starts


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    ordered = np.sort(values)
    return ordered[is_first(ordered)]


def order_by(keys: Ints) -> Ints:
    """A stable argsort of keys below 2**31, several times faster than NumPy's."""
    return np.sort(pack(keys, np.arange(len(keys)))) & 0xFFFFFFFF


def inverse(order: Ints) -> Ints:
    number = np.empty(len(order), np.int32)
    number[order] = np.arange(len(order), dtype=np.int32)
    return number


def offsets_of(owners: Ints, count: int) -> Ints:
    """Where each owner's items start in an array sorted by owner, and where the last one's end."""
    offsets = np.zeros(count + 1, np.int32)
    np.bincount(owners, minlength=count).cumsum(out=offsets[1:])
    return offsets


def spans(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Every position of every span, with the number of its span."""
    owner = np.arange(len(counts)).repeat(counts)
    return owner, np.arange(len(owner)) + (starts - (counts.cumsum() - counts)).take(owner)


def items_of(offsets: Ints, owners: Ints) -> tuple[Ints, Ints]:
    """The items of the given owners: each one's index into `owners`, and its position."""
    starts = offsets.take(owners)
    return spans(starts, offsets.take(owners + 1) - starts)


def cross(offsets: Ints, left: Ints, right: Ints) -> tuple[Ints, Ints, Ints]:
    """For each pair of owners, every pair of their items: the pair's number and the two positions."""
    pair, a = items_of(offsets, left)
    again, b = items_of(offsets, right.take(pair))
    return pair.take(again), a.take(again), b


def find(ordered: NDArray[Any], wanted: NDArray[Any]) -> tuple[Ints, Bools]:
    """Where each wanted value is in a sorted array, and whether it is there at all."""
    if not len(ordered):
        return np.zeros(len(wanted), np.intp), np.zeros(len(wanted), bool)
    position = np.minimum(ordered.searchsorted(wanted), len(ordered) - 1)
    return position, ordered.take(position) == wanted


def among(wanted: Digests, ordered: Digests) -> Ints:
    """The indexes of the digests that a sorted array holds."""
    if len(wanted) < 10_000:
        return where_true(find(ordered, wanted)[1])
    # Most are absent, and a bit table says so faster than a binary search.
    sieve = np.zeros(1 << 20, bool)
    sieve[(mix(ordered) >> np.uint64(44)).view(np.int64)] = True
    likely = where_true(sieve.take((mix(wanted) >> np.uint64(44)).view(np.int64)))
    return likely[find(ordered, wanted.take(likely))[1]]


class DigestIndex:
    """Finds digests in a sorted array at a cost that does not grow with it, as a binary search's misses of cache do."""

    _SHARED = -2

    def __init__(self, ordered: Digests) -> None:
        self._ordered, bits = ordered, len(ordered).bit_length() + 2
        self._shift, self._place = np.uint64(64 - bits), np.full(1 << bits, -1, np.int32)
        slots, places = self._slots(ordered), np.arange(len(ordered), dtype=np.int32)
        self._place[slots] = places
        self._place[slots[self._place.take(slots) != places]] = self._SHARED

    def places(self, wanted: Digests) -> Ints:
        """-1 for those that are absent."""
        places = self._place.take(self._slots(wanted)).astype(np.intp)
        shared = where_true(places == self._SHARED)
        places[shared] = self._ordered.searchsorted(wanted.take(shared))
        if len(self._ordered):
            places[self._ordered.take(places, mode="clip") != wanted] = -1
        return places

    def _slots(self, digests: Digests) -> Ints:
        return (digests * _FACTORS[0] >> self._shift).view(np.int64)
