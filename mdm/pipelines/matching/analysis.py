"""The figures and examples of a match analysis."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl

from mdm.match.arrays import Ints, among
from mdm.match.bars import REASONS
from mdm.match.explanation import Explanation, explain
from mdm.match.frequencies import digests_from_text
from mdm.match.groups import Members
from mdm.match.model import MatchModel
from mdm.match.scoring import Scorer, probability
from mdm.match.values import Values
from mdm.model.entity_type import EntityType
from mdm.model.euid import EuidFormat
from mdm.model.matching import Threshold
from mdm.quality.masking import shown
from mdm.resolve.accuracy import Accuracy
from mdm.resolve.resolver import resolve
from mdm.services.matching.bulk import BulkMatch
from mdm.services.matching.results import MatchResults, MatchSummary

_MATCH_THRESHOLDS = (0.5, 0.9, 0.99, 0.999)
_DUPLICATE_THRESHOLDS = (0.01, 0.02, 0.1, 0.25, 0.5)
_EXAMPLE_OFFSETS = (24, 12, 6, 2, 0, -2, -5, -9)
"""Bits from the match threshold."""
_LISTED, _RECORDS_SHOWN, _WEIGHED_LINKS = 5, 4, 50_000


@dataclass(frozen=True)
class LevelWeight:
    name: str
    m: float
    pairs: int
    least: float
    usual: float
    most: float


@dataclass(frozen=True)
class Example:
    rows: list[dict[str, str]]
    size: int = 2
    explanation: Explanation | None = None
    linked: bool = True


@dataclass(frozen=True)
class ThresholdCost:
    probability: float
    weight: float
    current: bool
    reviews: int
    entities: int = 0
    accuracy: Accuracy | None = None


@dataclass(frozen=True)
class Analysis:
    entity_type: str
    total: int
    sampled_by: str | None
    labelled: int
    """Records whose true entity is known."""
    accuracy: Accuracy | None
    summary: MatchSummary
    model: MatchModel
    weights: dict[str, list[LevelWeight]]
    pairs: list[Example]
    clusters: list[Example]
    suspects: list[tuple[str, Example]]
    """The riskiest, with their reasons."""
    blocks: list[tuple[str, int, dict[str, str]]]
    generic: list[tuple[str, str, int]]
    partitions: list[tuple[str, int]]
    reasons: list[tuple[str, int]]
    match_costs: list[ThresholdCost]
    duplicate_costs: list[ThresholdCost]


class Analyst:
    def __init__(
        self, match: BulkMatch, values: Mapping[str, Values], records: pl.DataFrame, entity: EntityType, pool: Executor
    ) -> None:
        self.match, self.values, self.records, self.entity, self.pool = match, values, records, entity, pool
        self.scorer, self.settings = match.matcher.scorer, match.model.settings
        self.scored = match.matcher.score(pool)
        self.links, self.resolution = self.scored.joined(), match.resolve(self.scored, pool)

    def run(
        self, entity_type: str, total: int, sampled_by: str | None, truth: Ints | None, form: EuidFormat
    ) -> Analysis:
        results = MatchResults.of(self.match, self.resolution)
        summary = results.summary(self.scored, form)
        truth = truth if truth is not None and (truth >= 0).any() else None
        blocks = [(key.name, block.size, block.record) for key in summary.keys for block in key.largest]
        work = np.array(self.scored.pairs)
        bars = np.bincount(self.resolution.duplicates.bar)
        return Analysis(
            entity_type,
            total,
            sampled_by,
            labelled=0 if truth is None else int((truth >= 0).sum()),
            accuracy=None if truth is None else Accuracy.of(self.resolution.label, truth),
            summary=summary,
            model=self.match.model,
            weights=self._weights(),
            pairs=self._pairs(),
            clusters=self._clusters(),
            suspects=self._suspects(results.inspection.suspects),
            blocks=[
                (key, size, self._row(record)) for key, size, record in sorted(blocks, key=lambda b: -b[1])[:_LISTED]
            ],
            generic=self._generic(),
            partitions=[(f"Partition {number + 1}", int(work[number])) for number in np.argsort(-work)[:_LISTED]],
            reasons=[(REASONS[bar], int(bars[bar])) for bar in np.argsort(-bars).tolist() if bars[bar]],
            match_costs=self._match_costs(truth),
            duplicate_costs=self._duplicate_costs(),
        )

    def _row(self, record: int) -> dict[str, str]:
        row = self.records.row(int(self.match.order[record]), named=True)
        cells = {"system": row["system"]}
        cells |= {
            name: shown(row[name] or "", field.masked) for name, field in self.entity.fields.items() if field.match
        }
        for name, child in self.entity.children.items():
            texts = (
                " ".join(shown(item[part], field.masked) for part, field in child.fields.items() if item[part])
                for item in (row[name] or [])[:_LISTED]
            )
            cells[name] = "; ".join(texts)
        return cells

    def _weights(self) -> dict[str, list[LevelWeight]]:
        """Weights depend on how rare a value is, so they are read off real candidates."""
        blocks = self.match.matcher.blocks
        found = self.scorer.compare_records(*blocks.pairs(0, blocks.first_records(_WEIGHED_LINKS)))
        weights = {}
        for comparison, level, ratio in zip(self.scorer.evidence.comparisons, found.level, found.ratio, strict=True):
            m = self.match.model.odds[comparison.name].m
            weights[comparison.name] = [
                LevelWeight(name, m[number - 1], len(bits), *np.percentile(bits, (0, 50, 100)).tolist())
                for number, name in enumerate(comparison.names)
                if number and len(bits := np.log2(ratio[level == number]))
            ]
        return {name: levels for name, levels in weights.items() if levels}

    def _pairs(self) -> list[Example]:
        if not len(self.links.weight):
            return []
        targets = (self.settings.match_threshold.bits + offset for offset in _EXAMPLE_OFFSETS)
        links = self.links.take(np.array(list(dict.fromkeys(np.abs(self.links.weight - t).argmin() for t in targets))))
        members = Members(np.arange(len(self.records)), np.concatenate((links.left, links.right)))
        explanations = explain(self.scorer, *members.paired(links.left, links.right))
        label = self.resolution.label
        return [
            Example([self._row(a), self._row(b)], explanation=explanation, linked=label[a] == label[b])
            for a, b, explanation in zip(links.left, links.right, explanations, strict=True)
        ]

    def _clusters(self) -> list[Example]:
        label = self.resolution.label
        sizes = np.bincount(label)
        return [
            Example(
                [self._row(record) for record in np.flatnonzero(label == entity)[:_RECORDS_SHOWN]], int(sizes[entity])
            )
            for entity in np.argsort(-sizes, kind="stable")[:_LISTED]
            if sizes[entity] > 1
        ]

    def _suspects(self, suspects: pl.DataFrame) -> list[tuple[str, Example]]:
        label, examples = self.resolution.label, []
        for a, b, size, reason in suspects.select("record_a", "record_b", "records", "reason").head(2 * _LISTED).rows():
            records = list(dict.fromkeys([a, b, *np.flatnonzero(label == label[a])[:_RECORDS_SHOWN].tolist()]))
            examples.append((reason, Example(list(map(self._row, records[:_RECORDS_SHOWN])), size)))
        return examples

    def _generic(self) -> list[tuple[str, str, int]]:
        found = []
        for attribute in self.entity.attributes:
            if digests := self.match.model.generic.get(attribute.name):
                part = next(iter(self.values[attribute.name].parts.values()))
                codes = among(part.words.digest, digests_from_text(digests))
                counts = np.bincount(part.codes).take(codes).tolist()
                commonest = sorted(zip(counts, part.words.strings(codes), strict=True), reverse=True)[: 2 * _LISTED]
                masked = any(
                    (self.entity.children[origin.child] if origin.child else self.entity).fields[name].masked
                    for origin in attribute.origins
                    for name in origin.fields.values()
                )
                found += [(attribute.name, shown(value, masked), count) for count, value in commonest]
        return found

    def _match_costs(self, truth: Ints | None) -> list[ThresholdCost]:
        """Resolved afresh at each threshold, since one merge changes the weights of the next."""
        costs, current = [], self.settings.match_threshold.bits
        for bits in _with_others(current, _MATCH_THRESHOLDS):
            if bits < self.settings.duplicate_threshold.bits:
                continue
            resolution = self.resolution
            if bits != current:
                settings = self.settings.model_copy(update={"match_threshold": Threshold(weight=bits)})
                scorer = Scorer(self.scorer.evidence, self.match.model.model_copy(update={"settings": settings}))
                resolution = resolve(scorer, self.links, self.match.labels, pool=self.pool)
            entities = int((resolution.label == np.arange(len(self.records))).sum())
            accuracy = None if truth is None else Accuracy.of(resolution.label, truth)
            reviews = len(resolution.duplicates.left)
            costs.append(ThresholdCost(_probability(bits), bits, bits == current, reviews, entities, accuracy))
        return costs

    def _duplicate_costs(self) -> list[ThresholdCost]:
        weights = np.concatenate((self.resolution.duplicates.weight, self.resolution.near_misses))
        current = self.settings.duplicate_threshold.bits
        return [
            ThresholdCost(_probability(bits), bits, bits == current, int((weights >= bits).sum()))
            for bits in _with_others(current, _DUPLICATE_THRESHOLDS)
            if current - 3 <= bits <= self.settings.match_threshold.bits
        ]


def _with_others(current: float, probabilities: tuple[float, ...]) -> list[float]:
    return sorted({current, *(Threshold(probability=probability).bits for probability in probabilities)})


def _probability(bits: float) -> float:
    return float(probability(np.array(bits)))
