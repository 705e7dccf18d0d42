"""Blocks of records that share a key, and the division of their pairs into lots of about equal work.

A lot has every pair that some records lead, from all blocks. So a pair that shares several keys is scored once, and
one huge block spreads over all lots.
"""

from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from mdm.match.arrays import Digests, Ints, among, distinct, mix, pack, runs, spans, unpack, where_true
from mdm.match.corpus import Corpus, Excerpt
from mdm.match.frequencies import digests_to_text
from mdm.match.model import KeyPlan
from mdm.match.shelf import Buckets, Kept, Shelf, rows_by_bucket, spread

LOT_PAIRS = 1_000_000
# In a block that splitting could not shrink, each record meets this many others, which still chains duplicates.
_WINDOW = 24
_LARGEST_REPORTED = 5

RecordPairs = tuple[Ints, Ints]


class LargeBlock(BaseModel):
    size: int
    record: int
    """One of its records."""


class KeySummary(BaseModel):
    name: str
    blocks: int
    pairs: int
    split: int
    """Blocks that were too large, and were divided by a further part."""
    sampled: int
    """Blocks that stayed too large, in which each record met only some of the others."""
    largest: list[LargeBlock]


class KeyBlocks(NamedTuple):
    """Those of one key, in one range of its digests."""

    members: Ints
    """Records, block after block, and in order within each."""
    later: Ints
    """How many of the members that follow each one it is paired with."""
    sizes: Ints
    """By block."""
    limit: int

    def pairs_led_by(self, places: Ints) -> Ints:
        """Packed."""
        counts = self.later.take(places)
        owner, position = spans(places + 1, counts)
        return pack(self.members.take(places).take(owner), self.members.take(position))


class _Found(NamedTuple):
    blocks: Kept[KeyBlocks]
    block_count: int
    pairs: int
    largest: list[LargeBlock]
    oversized: Digests
    """The upper bits of the digests of the blocks that are too large."""


class Blocks:
    def __init__(self, pieces: list[Kept[KeyBlocks]], keys: list[KeySummary], records: int, shelf: Shelf) -> None:
        self._pieces, self.keys, self._records = pieces, keys, records
        work = np.zeros(records, np.int32)
        for piece in pieces:
            np.add.at(work, *piece()[:2])
        self._work = shelf.put(work)
        """The pairs, with repeats, that each record leads."""

    @classmethod
    def of(cls, corpus: Corpus, pool: Executor, learn: bool = False) -> "Blocks":
        """With `learn`, splits the blocks that are too large, and notes them in the model's keys."""
        plans, shelf = corpus.model.keys, corpus.records.shelf()
        found: dict[int, list[_Found]] = {}
        waiting = dict.fromkeys(range(len(plans)), np.zeros(0, np.uint64))
        while waiting:
            entries = _entries(corpus, [plans[key] for key in waiting], list(waiting.values()), pool)
            made = partial(_found, len(corpus.records), shelf)
            found |= zip(waiting, pool.map(made, (plans[key] for key in waiting), entries), strict=True)
            large = {key: np.concatenate([each.oversized for each in found[key]]) for key in waiting}
            waiting = {
                key: digests
                for key, digests in large.items()
                if learn and len(digests) and len(plans[key].oversized) < len(plans[key].split_by)
            }
        pieces = [each.blocks for of_key in found.values() for each in of_key]
        return cls(pieces, [_summary(plans[key], of_key) for key, of_key in found.items()], len(corpus.records), shelf)

    def first_records(self, pairs: int) -> int:
        """How many records, from the first, lead about this many pairs: a random sample of the candidates."""
        return min(int(np.cumsum(self._work(), dtype=np.int64).searchsorted(pairs, "right")) + 1, self._records)

    def pairs(self, first: int, stop: int) -> RecordPairs:
        """The distinct pairs whose first record is in the range, in order."""

        def led(piece: Kept[KeyBlocks]) -> Ints:
            blocks = piece()
            return blocks.pairs_led_by(where_true((blocks.members >= first) & (blocks.members < stop)))

        return _distinct_pairs([partial(led, piece) for piece in self._pieces])

    @property
    def pair_count(self) -> int:
        """With repeats."""
        return sum(key.pairs for key in self.keys)

    def lot_count(self, most_pairs: int = LOT_PAIRS) -> int:
        # In fours for any work worth sharing, whatever the number of workers, so that none works on alone.
        total, most = self.pair_count, min(most_pairs, LOT_PAIRS)
        return max(min(total // 50_000, -(-total // (4 * most)) * 4), -(-total // most), 1)

    def lots(self, count: int, shelf: Shelf, pool: Executor) -> list[Kept[RecordPairs]]:
        """Each gives its distinct pairs, in order."""
        lot = self._lot_by_record(count, shelf.on_disk)

        def dealt(piece: Kept[KeyBlocks]) -> list[Kept[Ints]]:
            blocks = piece()
            leading = where_true(blocks.later)
            chosen = rows_by_bucket(lot.take(blocks.members.take(leading)), count)
            return [shelf.put(blocks.pairs_led_by(leading[rows])) for rows in chosen]

        pieces = spread(pool, dealt, self._pieces)
        return [partial(_distinct_pairs, [each[number] for each in pieces]) for number in range(count)]

    def _lot_by_record(self, count: int, keep_together: bool) -> Ints:
        """With `keep_together`, each goes with the lowest record of its blocks, so that fewer lots need its values."""
        work, home = self._work(), np.arange(self._records, dtype=np.int32)
        if keep_together:
            for piece in self._pieces:
                members, _, sizes, limit = piece()
                lowest = np.where(sizes > limit, self._records, members.take(np.cumsum(sizes) - sizes))
                np.minimum.at(home, members, np.repeat(lowest.astype(np.int32), sizes))
            home = home.take(home)
            gathered = np.zeros(self._records, np.int32)
            np.add.at(gathered, home, work)
            work = gathered
        done = np.cumsum(work, dtype=np.int64)
        bounds = done.searchsorted(np.arange(1, count) * int(done[-1:].sum()) // count)
        lots = np.arange(count, dtype=np.min_scalar_type(count))
        return np.repeat(lots, np.diff(bounds, prepend=0, append=self._records)).take(home)


def make_blocks(entries: Digests, records: int, limit: int) -> tuple[KeyBlocks, Digests]:
    """`entries` are from `with_records`. Also gives the upper bits of the digests of the blocks above the limit."""
    bits, ordered = _record_bits(records), np.sort(entries)
    starts, sizes = runs(ordered >> bits)
    starts, sizes = starts[sizes > 1], sizes[sizes > 1]
    block, position = spans(starts, sizes)
    members = (ordered.take(position) & ((np.uint64(1) << bits) - np.uint64(1))).astype(np.int32)
    later = (starts + sizes - 1).take(block) - position
    if (large := sizes > limit).any():
        later = np.minimum(later, np.where(large, min(_WINDOW, limit - 1), sizes).take(block))
    return KeyBlocks(members, later.astype(np.int32), sizes.astype(np.int32), limit), ordered.take(
        starts[large]
    ) >> bits


def with_records(digests: Digests, numbers: Ints, records: int) -> Digests:
    """A record's number in place of its digest's lower bits: sorting these is far quicker than an argsort."""
    bits = _record_bits(records)
    return (digests >> bits << bits | numbers.astype(np.uint64)).view(np.uint64)


def _record_bits(records: int) -> np.uint64:
    return np.uint64(max(records.bit_length(), 1))


def _entries(corpus: Corpus, plans: list[KeyPlan], large: list[Digests], pool: Executor) -> list[Buckets]:
    """Splits each plan's `large` blocks once more."""
    records, shelf = corpus.records, corpus.records.shelf()
    entries, split = [records.buckets(shelf) for _ in plans], [list[Digests]() for _ in plans]

    def enter(excerpt: Excerpt, key: int) -> None:
        found = excerpt.keys.unmixed(plans[key])
        if len(large[key]):
            rows = among(mix(found.digest) >> _record_bits(len(records)), large[key])
            split[key].append(distinct(found.digest.take(rows)))
            excerpt.keys.split(found, rows, plans[key].split_by[len(plans[key].oversized)])
        entries[key].add(with_records(mix(found.digest), excerpt.numbers.take(found.record), len(records)))

    for excerpt in corpus.slices(pool, keys_only=True):
        spread(pool, partial(enter, excerpt), range(len(plans)))
        del excerpt
    for plan, digests in zip(plans, split, strict=True):
        plan.oversized += [digests_to_text(distinct(np.concatenate(digests)))] if digests else []
    return entries


def _found(records: int, shelf: Shelf, plan: KeyPlan, entries: Buckets) -> list[_Found]:
    found = []
    for (digests,) in entries:
        blocks, oversized = make_blocks(digests, records, plan.max_block)
        sizes = blocks.sizes
        top = where_true(sizes >= np.sort(sizes)[-_LARGEST_REPORTED:].min(initial=len(digests)))
        top = top[np.argsort(-sizes[top], kind="stable")[:_LARGEST_REPORTED]]
        firsts = blocks.members.take((np.cumsum(sizes) - sizes).take(top))
        largest = [LargeBlock(size=size, record=first) for size, first in zip(sizes[top], firsts, strict=True)]
        found.append(_Found(shelf.put(blocks), len(sizes), int(blocks.later.sum()), largest, oversized))
    return found


def _summary(plan: KeyPlan, found: list[_Found]) -> KeySummary:
    largest = sorted((block for each in found for block in each.largest), key=lambda block: -block.size)
    return KeySummary(
        name=plan.name,
        blocks=sum(each.block_count for each in found),
        pairs=sum(each.pairs for each in found),
        split=sum(len(text) * 3 // 32 for text in plan.oversized),
        sampled=sum(len(each.oversized) for each in found),
        largest=largest[:_LARGEST_REPORTED],
    )


def _distinct_pairs(pieces: list[Kept[Ints]]) -> RecordPairs:
    left, right = unpack(distinct(np.concatenate([np.zeros(0, np.int64), *(piece() for piece in pieces)])))
    other = left != right
    return left[other], right[other]
