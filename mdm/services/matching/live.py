"""The matcher for a few records at a time: the bulk run's rules, keys, scores and resolver, under a frozen model."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from mdm.match.arrays import Ints
from mdm.match.evidence import Evidence, gather_evidence
from mdm.match.explanation import Explanation, explain, explain_hopeful
from mdm.match.groups import Groups
from mdm.match.keys import KeyMaker
from mdm.match.labels import NO_LABELS, Labels
from mdm.match.links import Links, find_links
from mdm.match.model import MatchModel
from mdm.match.scoring import Scorer, Scores, Tables
from mdm.match.starter import start_model
from mdm.match.systems import RecordSystems
from mdm.match.tallies import all_stored_entries, stored_keys
from mdm.match.values import Values, encode_frame, encode_standard
from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.quality.mapping import records_schema
from mdm.resolve.clusters import Clusters
from mdm.resolve.resolver import Resolution, resolve
from mdm.resolve.unmerged import without_merges
from mdm.services.matching.bulk import exclusive_numbers, new_model
from mdm.standardize import Standardizer

WORTH_A_FRAME = 1800
"""A frame costs as much as 1,200 records do one by one, and leaves nothing for their golden records to reuse."""
_THREADS = 3

Standard = Mapping[str, Sequence[Mapping[str, Any]]]
"""A record's standard values, by attribute."""
Places = tuple[Sequence[int], Sequence[int]]
"""Two groups of a pool's records."""
PairScore = tuple[float, int, int]
"""The weight, bar and rule of two records by themselves."""


class LiveMatcher:
    """Safe to share between threads."""

    def __init__(self, config: HubConfig, entity_type: str, model: MatchModel) -> None:
        self.model = model
        self.attributes = config.entity_types[entity_type].attributes
        self.stored_keys = stored_keys(model, self.attributes)
        self._standardizer = Standardizer(config, model.conventions)
        self._exclusive = exclusive_numbers(config)

    def standardize(self, record: Mapping[str, Any]) -> Standard:
        """`record` has `system`, the fields and the child lists, as a row of the records frame does."""
        return {attribute.name: self._standardizer.record(record, attribute) for attribute in self.attributes}

    def keys(self, records: Sequence[Standard]) -> list[set[int]]:
        return self.keys_from(encode_standard(records, self.attributes), len(records))

    def keys_from(self, values: Mapping[str, Values], records: int) -> list[set[int]]:
        systems = RecordSystems.unknown(records)
        return self.keys_in(gather_evidence(self.attributes, values, systems, self.model, keys_only=True))

    def keys_in(self, evidence: Evidence) -> list[set[int]]:
        keys: list[set[int]] = [set() for _ in range(evidence.records)]
        for entries in all_stored_entries(KeyMaker(evidence), self.stored_keys):
            for record, key in zip(entries.record.tolist(), entries.digest.view(np.int64).tolist(), strict=True):
                keys[record].add(key)
        return keys

    def pool(self, records: Sequence[Standard], systems: Sequence[str], scopes: Ints | None = None) -> "Pool":
        """`scopes` numbers the problems that share the pool, so that none bears on another."""
        return self.pool_from(encode_standard(records, self.attributes), self.systems(systems), scopes)

    def pool_of(self, records: pl.DataFrame, scopes: Ints | None = None) -> "Pool":
        """The same pool from a records frame. For many records, that is a fraction of the cost."""
        return self.pool_from(self.encode(records), self.systems(records["system"].to_list()), scopes)

    def pool_from(
        self, values: Mapping[str, Values], systems: RecordSystems, scopes: Ints | None,
        threads: Executor | None = None,
    ) -> "Pool":  # fmt: skip
        """The same pool from values that have been encoded already."""
        evidence = gather_evidence(self.attributes, values, systems, self.model, threads, scopes=scopes)
        return Pool(Scorer(evidence, self.model, self._tables))

    def encode(self, records: pl.DataFrame) -> dict[str, Values]:
        def encoded(attribute: Attribute) -> tuple[str, Values]:
            return attribute.name, encode_frame(
                self._standardizer.attribute(records, attribute), attribute, len(records)
            )

        with ThreadPoolExecutor(_THREADS) as threads:
            return dict(threads.map(encoded, self.attributes))

    def systems(self, names: Sequence[str]) -> RecordSystems:
        return RecordSystems.of(names, self._exclusive)

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.evidence([], []).comparisons, self.model)

    def evidence(self, records: Sequence[Standard], systems: Sequence[str]) -> Evidence:
        values = encode_standard(records, self.attributes)
        return gather_evidence(self.attributes, values, self.systems(systems), self.model)


class Pool:
    """Some records, known by their positions. Problems that share no record can share a pool and its fixed costs."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer

    def resolve(
        self, entities: ArrayLike, pairs: ArrayLike, apart: ArrayLike = (), scores: Sequence[ArrayLike] | None = None,
        homes: ArrayLike | None = None,
    ) -> Resolution:  # fmt: skip
        """`entities` gives each record the lowest position of those that it stays with. `pairs` are the candidates, and
        `apart` the pairs that are judged different. Known links may bring their weights, bars and rules as `scores`.
        With `homes`, which numbers each record's entity or is 0, no two of those entities are merged."""
        left, right = np.array(pairs, np.intp).reshape(-1, 2).T
        if scores is not None and not self.scorer.evidence.borrowed:
            weight, bar, rule = scores
            links = Links(left, right, np.array(weight, np.float32), np.array(bar, np.uint8), np.array(rule, np.int16))
        else:
            links = find_links(self.scorer, left, right)
        before = np.array(entities, np.intp)
        found = resolve(self.scorer, links, _apart(apart), before, arrivals=True)
        return found if homes is None else without_merges(found, before, np.array(homes, np.int64))

    def weigh(self, sizes: Sequence[int] | Ints) -> Scores:
        """The pool's records are pairs of groups of these sizes, one after another. Gives each pair's score."""
        firsts = np.cumsum(sizes) - sizes
        return Clusters(self.scorer, np.repeat(firsts, sizes), NO_LABELS, None).score(firsts[::2], firsts[1::2])

    def explain(self, pairs: Sequence[Places]) -> list[Explanation]:
        """The score of each pair of groups of records. It does not know of judgements or duplicate-free systems."""
        return explain(self.scorer, *_groups(pairs))

    def explain_hopeful(self, pairs: Sequence[Places], floor: float) -> dict[int, Explanation]:
        return explain_hopeful(self.scorer, *_groups(pairs), floor)


def _groups(pairs: Sequence[Places]) -> tuple[Groups, Ints, Ints]:
    sides = [side for pair in pairs for side in pair]
    group = np.array([number for number, side in enumerate(sides) for _ in side], np.intp)
    groups = Groups(len(sides), group, np.array([record for side in sides for record in side], np.intp))
    return groups, np.arange(0, len(sides), 2), np.arange(1, len(sides), 2)


def _apart(pairs: ArrayLike) -> Labels:
    left, right = np.array(pairs, np.intp).reshape(-1, 2).T
    return Labels(left, right, np.zeros(len(left), bool))


def starter_model(config: HubConfig, entity_type: str) -> MatchModel:
    """The model of a hub that was never loaded."""
    model = new_model(records_schema(config.entity_types[entity_type]).to_frame(), config, entity_type)
    model.duplicate_free = bool(exclusive_numbers(config))
    start_model(LiveMatcher(config, entity_type, model).evidence([], []), model)
    return model
