"""A bulk match in memory. `mdm match`, `mdm analyze` and the load's match stage all run these steps."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from mdm.match.arrays import Digests, Ints
from mdm.match.bulk import BulkMatcher, content_order
from mdm.match.evidence import gather_evidence
from mdm.match.labels import NO_LABELS, Labels
from mdm.match.links import Links
from mdm.match.model import MatchModel
from mdm.match.systems import RecordSystems
from mdm.match.values import Values, encode_frame, encode_series, words_of
from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.resolve.resolver import Resolution, resolve
from mdm.services.matching.labels import JudgedPairs, labels_digest
from mdm.standardize import Standardizer, infer_conventions

Standard = Callable[[Attribute], pl.DataFrame]


def core_count() -> int:
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1


def thread_pool(workers: int | None = None) -> ThreadPoolExecutor:
    """NumPy and Polars release the interpreter's lock, so threads share the records and still use every core."""
    return ThreadPoolExecutor(workers or core_count())


def exclusive_numbers(config: HubConfig) -> dict[str, int]:
    """The sets of which an entity holds at most one record: each duplicate-free system, and all reference data."""
    return {
        name: 1 if system.reference else number
        for number, (name, system) in enumerate(sorted(config.systems.items()), 2)
        if system.unique or system.reference
    }


def systems_of(systems: pl.Series, config: HubConfig) -> RecordSystems:
    names = systems.unique().sort().to_list()
    code = systems.cast(pl.Enum(names)).to_physical().cast(pl.UInt16).to_numpy()
    return RecordSystems(names, code, exclusive_numbers(config))


@dataclass(frozen=True)
class Encoded:
    """Records as the matcher holds them. Its record `n` is row `order[n]` of `ids`."""

    ids: pl.DataFrame
    order: Ints
    content: Digests
    values: Mapping[str, Values]

    @classmethod
    def of(cls, ids: pl.DataFrame, attributes: list[Attribute], standard: Standard, pool: Executor) -> "Encoded":
        def encoded(attribute: Attribute) -> Values:
            return encode_frame(standard(attribute), attribute, len(ids))

        coming, names = pool.map(encoded, attributes), pool.submit(_name_digests, ids)
        values = dict(zip((attribute.name for attribute in attributes), coming, strict=True))
        return cls._ordered(ids, attributes, values, names.result(), pool)

    def part(self, records: Ints, entity: EntityType, pool: Executor) -> "Encoded":
        """These records as if encoded by themselves: with no attribute that they all lack, unless settings name any."""
        ids, settings = self.ids[self.order.take(records)], entity.matching
        values = {name: held.reordered(records).compacted() for name, held in self.values.items()}
        if not (settings.attributes or settings.weights or settings.rules or settings.keys):
            values = {name: held for name, held in values.items() if len(held)} or values
        attributes = [attribute for attribute in entity.attributes if attribute.name in values]
        return self._ordered(ids, attributes, values, _name_digests(ids), pool)

    @classmethod
    def _ordered(
        cls,
        ids: pl.DataFrame,
        attributes: list[Attribute],
        values: Mapping[str, Values],
        names: Digests,
        pool: Executor,
    ) -> "Encoded":
        order, content = content_order(attributes, values, names, pool)
        reordered = pool.map(lambda held: held.reordered(order), values.values())
        return cls(ids, order, content, dict(zip(values, reordered, strict=True)))


def _name_digests(ids: pl.DataFrame) -> Digests:
    codes, systems = encode_series(ids["system"])
    return words_of(ids["local_id"].str.tail(32)).digest + systems.digest.take(codes)


def inverse(order: Ints) -> Ints:
    number = np.empty(len(order), np.int32)
    number[order] = np.arange(len(order), dtype=np.int32)
    return number


@dataclass(frozen=True)
class BulkMatch:
    ids: pl.DataFrame
    order: Ints
    matcher: BulkMatcher
    labels: Labels = NO_LABELS

    @property
    def model(self) -> MatchModel:
        return self.matcher.scorer.model

    @cached_property
    def by_id(self) -> Ints:
        """The rows in order of system and local id."""
        return self.ids.select(pl.arg_sort_by("system", "local_id")).to_series().to_numpy()

    def score_all(self, pool: Executor) -> tuple[Links, int]:
        scored = list(pool.map(self.matcher.score, range(self.matcher.blocks.partitions)))
        return Links.joined([links for links, _ in scored]), sum(pairs for _, pairs in scored)

    def resolve(self, links: Links, pool: Executor, entities: Ints | None = None) -> Resolution:
        pool.submit(lambda: self.by_id)  # Numbering wants it next, and the resolver starts on one core.
        return resolve(self.matcher.scorer, links, self.labels, entities, pool)


def new_model(records: pl.DataFrame, config: HubConfig, entity_type: str) -> MatchModel:
    entity = config.entity_types[entity_type]
    return MatchModel(settings=entity.matching, conventions=infer_conventions(records, entity, config))


def encode_records(
    records: pl.DataFrame, config: HubConfig, entity_type: str, model: MatchModel, pool: Executor
) -> Encoded:
    standardizer = Standardizer(config, model.conventions)
    attributes = config.entity_types[entity_type].attributes
    ids = records.select("system", "local_id")
    return Encoded.of(ids, attributes, lambda attribute: standardizer.attribute(records, attribute), pool)


def train_matcher(
    encoded: Encoded,
    config: HubConfig,
    entity_type: str,
    model: MatchModel,
    pool: Executor,
    whole: bool = True,
    answers: Labels = NO_LABELS,
) -> BulkMatch:
    """It learns from the `answers`, and from the file of labels that the model's settings name."""
    labels = answers
    if model.settings.labels:
        file = config.folder / model.settings.labels
        labels = JudgedPairs.read(file).numbered(encoded.ids, inverse(encoded.order), whole).overruled_by(answers)
        model.labels_digest = labels_digest(file)
    attributes, systems = _described(encoded, config, entity_type)
    matcher = BulkMatcher.trained(attributes, encoded.values, encoded.content, systems, model, labels, pool)
    return BulkMatch(encoded.ids, encoded.order, matcher, labels)


def frozen_matcher(
    encoded: Encoded, config: HubConfig, entity_type: str, model: MatchModel, pool: Executor
) -> BulkMatch:
    attributes, systems = _described(encoded, config, entity_type)
    evidence = gather_evidence(attributes, encoded.values, systems, model, pool)
    return BulkMatch(encoded.ids, encoded.order, BulkMatcher.frozen(evidence, model, pool))


def _described(encoded: Encoded, config: HubConfig, entity_type: str) -> tuple[list[Attribute], RecordSystems]:
    attributes = [each for each in config.entity_types[entity_type].attributes if each.name in encoded.values]
    return attributes, systems_of(encoded.ids["system"], config).take(encoded.order)
