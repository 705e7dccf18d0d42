"""Matching many records at once: a trained model, and partitions of candidate pairs that each fit in memory."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Bools, Ints, distinct, is_first, pack, unpack
from mdm.match.blocks import Blocks, RecordPairs
from mdm.match.census import count_values
from mdm.match.corpus import Corpus, Excerpt
from mdm.match.key_choice import choose_keys
from mdm.match.labels import Labels
from mdm.match.levels import Comparison
from mdm.match.links import Links, find_links
from mdm.match.model import MatchModel
from mdm.match.organization_survey import survey_organizations
from mdm.match.part_statistics import PartStatistics, measure_parts, sampled_records
from mdm.match.records import Records
from mdm.match.scoring import Scorer
from mdm.match.shelf import Kept, Shelf, spread
from mdm.match.training import learn_chance, learn_matches
from mdm.model.memory import Room

_LOTS_AT_ONCE = 4
_PAIRS_PER_RECORD = 32
"""So many take the room of one record."""


class Partition(NamedTuple):
    """Some lots of pairs, which name each record by its place in `numbers`."""

    numbers: Kept[Ints]
    lots: list[Kept[RecordPairs]]


class Scored(NamedTuple):
    links: list[Kept[Links]]
    pairs: list[int]
    """By lot, how many were compared."""

    def joined(self) -> Links:
        return Links.joined([links() for links in self.links])


@dataclass(frozen=True)
class BulkMatcher:
    corpus: Corpus
    blocks: Blocks

    @classmethod
    def trained(cls, records: Records, model: MatchModel, labels: Labels, pool: Executor) -> "BulkMatcher":
        """Fills in a new model from the records."""
        model.records, model.duplicate_free = len(records), bool(records.systems.exclusive.any())
        copies = count_values(records, model, pool)
        corpus = Corpus(records, model)
        comparisons, statistics = _choose_keys(corpus, copies, pool)
        survey_organizations(corpus, pool)
        model.frequencies = dict(sorted(model.frequencies.items()))
        chance = pool.submit(learn_chance, corpus, comparisons, statistics)
        blocks = Blocks.of(corpus, pool, learn=True)
        learn_matches(corpus, comparisons, blocks, labels, chance.result(), pool)
        return cls._with_room_for(blocks, corpus)

    @classmethod
    def frozen(cls, records: Records, model: MatchModel, pool: Executor) -> "BulkMatcher":
        corpus = Corpus(records, model)
        return cls._with_room_for(Blocks.of(corpus, pool), corpus)

    @classmethod
    def _with_room_for(cls, blocks: Blocks, corpus: Corpus) -> "BulkMatcher":
        """Where entities have many records each, the records may fit and their pairs not. Then both wait on disk."""
        records = corpus.records
        if records.fit and blocks.pair_count > records.room.pairs:
            corpus = Corpus(records.in_slices(-(-len(records) // 2)), corpus.model)
        return cls(corpus, blocks)

    @cached_property
    def scorer(self) -> Scorer:
        """Of all the records, whatever the room."""
        return Scorer(self.corpus.whole().evidence, self.corpus.model)

    def partitions(self, room: Room, pool: Executor) -> list[Partition]:
        records = len(self.corpus.records)
        shelf = Shelf(max(records, self.blocks.pair_count // _PAIRS_PER_RECORD) > room.records, room.folder)
        # Most pairs are found by several keys, and most records are in several pairs, so a lot leaves room for more.
        lots = self.blocks.lots(self.blocks.lot_count(room.records), shelf, pool)
        if not shelf.on_disk:
            return [Partition(lambda: np.arange(records), lots)]
        return list(_gathered(lots, self.corpus.records.order, room.partition, Shelf(True, room.folder), pool))

    def score(self, pool: Executor) -> Scored:
        partitions, shelf = self.partitions(self.corpus.records.room, pool), self.corpus.records.shelf()
        excerpts = self.corpus.excerpts((partition.numbers() for partition in partitions), pool)
        found = [
            score_lots(excerpt(pool), self.corpus.model, partition.lots, shelf, pool)
            for partition, excerpt in zip(partitions, excerpts, strict=True)
        ]
        return Scored([links for each in found for links in each.links], [n for each in found for n in each.pairs])


def score_lots(
    excerpt: Excerpt, model: MatchModel, lots: list[Kept[RecordPairs]], shelf: Shelf, pool: Executor | None
) -> Scored:
    scorer = Scorer(excerpt.evidence, model)

    def score(lot: Kept[RecordPairs]) -> tuple[Kept[Links], int]:
        left, right = lot()
        return shelf.put(find_links(scorer, left, right).renumbered(excerpt.numbers)), len(left)

    found = spread(pool, score, lots)
    return Scored([links for links, _ in found], [pairs for _, pairs in found])


def _choose_keys(corpus: Corpus, copies: Bools, pool: Executor) -> tuple[list[Comparison], PartStatistics]:
    sample = sampled_records(copies)
    excerpt = corpus.excerpt(sample, pool=pool)
    statistics = measure_parts(excerpt.keys, excerpt.places(sample), len(copies), pool)
    corpus.model.keys = choose_keys(excerpt.evidence, len(copies), statistics, corpus.model.settings)
    return excerpt.evidence.comparisons, statistics


def _gathered(
    lots: list[Kept[RecordPairs]], order: Ints, room: int, shelf: Shelf, pool: Executor
) -> Iterator[Partition]:
    """As many lots at a time as there is room for, with their records. These go by their rows, as slices hold them."""
    needed, place = np.zeros(len(order), bool), np.empty(len(order), np.int32)
    waiting: list[Kept[RecordPairs]] = []
    members: list[Ints] = []
    pair_count = 0

    def narrow(lot: Kept[RecordPairs]) -> tuple[RecordPairs, Ints]:
        left, right = (side.astype(np.int32) for side in lot())
        return (left, right), distinct(np.concatenate((left[is_first(left)], right)))

    def placed(lot: Kept[RecordPairs]) -> Kept[RecordPairs]:
        left, right = lot()
        return shelf.put((place.take(left), place.take(right)))

    def partition() -> Partition:
        numbers = np.concatenate(members)
        numbers = unpack(np.sort(pack(order.take(numbers), numbers)))[1].astype(np.int32)
        place[numbers], needed[numbers] = np.arange(len(numbers)), False
        return Partition(shelf.put(numbers), spread(pool, placed, waiting))

    for start in range(0, len(lots), _LOTS_AT_ONCE):
        for pairs, ends in pool.map(narrow, lots[start : start + _LOTS_AT_ONCE]):
            new = ends[~needed.take(ends)]
            pair_count += len(pairs[0])
            if waiting and max(sum(map(len, members)) + len(new), pair_count // _PAIRS_PER_RECORD) > room:
                yield partition()
                waiting, members, new, pair_count = [], [], ends, len(pairs[0])
            needed[new] = True
            members.append(new)
            waiting.append(shelf.put(pairs))
    yield partition()
