"""Blocks of records that share a key, and their division into partitions of about equal work.

A partition is a range of records. It holds every pair whose first record is in the range, from all blocks, so a
pair that shares several keys is scored once, and one huge block spreads over all partitions.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from mdm.match.arrays import Ints, distinct, pack, runs, spans, unpack, where_true
from mdm.match.comparators.base import Entries
from mdm.match.model import KeyPlan

PARTITION_PAIRS = 1_000_000
# In a block that splitting could not shrink, each record meets this many others, which still chains duplicates.
_WINDOW = 24
_LARGEST_REPORTED = 5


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


@dataclass(frozen=True)
class KeyBlocks:
    members: Ints
    """Records, block after block."""
    record: Ints
    """In order, the records that have later ones in their block; those are `count` members from `start`."""
    start: Ints
    count: Ints
    summary: KeySummary


def make_blocks(plan: KeyPlan, entries: Entries) -> KeyBlocks:
    # Sorting a digest's upper bits together with its position is far quicker than an argsort.
    bits = np.uint64(max(len(entries.digest).bit_length(), 1))
    ordered = np.sort(entries.digest >> bits << bits | np.arange(len(entries.digest), dtype=np.uint64))
    starts, sizes = runs(ordered >> bits)
    starts, sizes = starts[sizes > 1], sizes[sizes > 1]
    block, position = spans(starts, sizes)
    entry = (ordered.take(position) & ((np.uint64(1) << bits) - np.uint64(1))).view(np.int64)
    members = entries.record.take(entry).astype(np.int32)
    later = (starts + sizes - 1).take(block) - position
    later = np.minimum(later, np.where(sizes > plan.max_block, min(_WINDOW, plan.max_block - 1), sizes).take(block))
    leading = where_true(later)
    record, at = unpack(np.sort(pack(members.take(leading), leading)))
    top = where_true(sizes >= np.sort(sizes)[-_LARGEST_REPORTED:].min(initial=len(ordered)))
    top = top[np.argsort(-sizes[top], kind="stable")[:_LARGEST_REPORTED]]
    summary = KeySummary(
        name=plan.name,
        blocks=len(sizes),
        pairs=int(later.sum()),
        split=sum(len(text) * 3 // 32 for text in plan.oversized),
        sampled=int((sizes > plan.max_block).sum()),
        largest=[LargeBlock(size=int(sizes[i]), record=int(members[np.searchsorted(block, i)])) for i in top],
    )
    return KeyBlocks(members, record.astype(np.int32), (at + 1).astype(np.int32), later[at].astype(np.int32), summary)


class Blocks:
    def __init__(self, keys: list[KeyBlocks], records: int) -> None:
        self.keys = keys
        self.work = np.zeros(records + 1, np.int64)
        """The pairs, with repeats, whose first record comes before each record."""
        for key in keys:
            np.add.at(self.work[1:], key.record, key.count.astype(np.int64))
        np.cumsum(self.work, out=self.work)
        total = int(self.work[-1])
        # In fours for any work worth sharing, whatever the number of workers, so that none works on alone.
        count = max(min(total // 50_000, -(-total // (4 * PARTITION_PAIRS)) * 4), -(-total // PARTITION_PAIRS), 1)
        self.bounds = [0, *np.searchsorted(self.work, np.arange(1, count) * total / count).tolist(), records]

    @property
    def partitions(self) -> int:
        return len(self.bounds) - 1

    def first_records(self, pairs: int) -> int:
        """How many records, from the first, lead about this many pairs: a random sample of the candidates."""
        return min(int(np.searchsorted(self.work, pairs, "right")), len(self.work) - 1)

    def pairs(self, first: int, stop: int) -> tuple[Ints, Ints]:
        """The distinct pairs whose first record is in the range, in order."""
        packed = [np.zeros(0, np.int64)]
        for key in self.keys:
            chosen = slice(*np.searchsorted(key.record, np.array([first, stop], np.int32)))
            owner, position = spans(key.start[chosen], key.count[chosen])
            packed.append(pack(key.record[chosen].take(owner), key.members.take(position)))
        left, right = unpack(distinct(np.concatenate(packed)))
        other = left != right
        return left[other], right[other]
