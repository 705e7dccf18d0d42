"""Compares pairs of records, or of groups of records, attribute by attribute."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Floats, Ints, cross, is_first, where_true
from mdm.match.comparators.base import Comparator
from mdm.match.groups import Holdings
from mdm.match.levels import MISSING, Comparison, Levels, Outcome
from mdm.match.model import MatchModel
from mdm.match.odds import Ratios

# Each doubling of the records on the thinner side makes their disagreement on a stable value this much stronger.
_REPEATED_DISAGREEMENT = 0.5
_STRAY = 0.2
"""The share of two entities' pairs of values that may differ as variants do."""
_TEXTS = ("title", "model_number", "creator", "detail")


class Finding(NamedTuple):
    """One comparison's result, per pair."""

    level: Levels
    """Of the two values that agree best."""
    ratio: Floats
    """The likelihood ratio of one entity against strangers, averaged over all pairs of values."""
    chance: Floats


@dataclass(frozen=True)
class Findings:
    """Arrays of comparison by pair."""

    level: Levels
    ratio: Floats
    chance: Floats

    @classmethod
    def of(cls, findings: list[Finding], pairs: int) -> "Findings":
        if not findings:
            return cls(np.zeros((0, pairs), np.uint8), np.ones((0, pairs)), np.ones((0, pairs)))
        return cls(*(np.stack(arrays) for arrays in zip(*findings, strict=True)))

    def take(self, pairs: Ints) -> "Findings":
        return Findings(self.level.take(pairs, axis=1), self.ratio.take(pairs, axis=1), self.chance.take(pairs, axis=1))


class AttributeComparer:
    def __init__(self, comparator: Comparator, model: MatchModel, ratios: Mapping[str, Ratios]) -> None:
        self.comparator = comparator
        self.comparisons: tuple[Comparison, ...] = comparator.comparisons
        self.ratios = [ratios[comparison.name] for comparison in self.comparisons]
        settings = model.settings.attributes.get(comparator.name)
        self.subtype = comparator.values.subtype if settings and settings.by_subtype else None

    def of_records(self, left: Ints, right: Ints) -> list[Finding]:
        values = self.comparator.values
        if values.only_row is None:
            holdings = Holdings(values.offsets, np.arange(len(values)), np.ones(len(values), np.float32))
            return self.of_groups(holdings, left, right, repeated=False)
        return self._of_rows(values.only_row.take(left), values.only_row.take(right))

    def of_one_value(self, left: Ints, right: Ints) -> list[Finding]:
        """Each record's first value only, for counting how two values compare."""
        offsets = self.comparator.values.offsets
        row = np.where(np.diff(offsets) > 0, offsets[:-1], -1)
        return self._of_rows(row.take(left), row.take(right))

    def _of_rows(self, a: Ints, b: Ints) -> list[Finding]:
        both = where_true((a | b) >= 0)
        if not len(both):
            return self._missing(len(a))
        outcomes = self.outcomes(a.take(both).astype(np.intp), b.take(both).astype(np.intp))
        return [
            _spread(Finding(outcome.level, ratios.of(outcome), outcome.chance), both, len(a))
            for outcome, ratios in zip(outcomes, self.ratios, strict=True)
        ]

    def of_groups(self, holdings: Holdings, left: Ints, right: Ints, repeated: bool = True) -> list[Finding]:
        pair, i, j = cross(holdings.offsets, left, right)
        if not len(pair):
            return self._missing(len(left))
        bearers_a, bearers_b = holdings.bearers.take(i), holdings.bearers.take(j)
        outcomes = self.outcomes(holdings.row.take(i), holdings.row.take(j))
        first = is_first(pair)
        starts, owner, weights = where_true(first), np.cumsum(first) - 1, bearers_a * bearers_b
        compared = pair.take(starts)
        findings = []
        for comparison, outcome, ratios in zip(self.comparisons, outcomes, self.ratios, strict=True):
            present = comparison.compared.take(outcome.level)
            ratio, share = ratios.of(outcome) * present, weights * present
            total = np.bincount(owner, share)
            if repeated and comparison.role in _TEXTS:
                # Texts shade into each other, so the best pair must not speak for all, or unlike ones would chain.
                mean = np.exp2(np.bincount(owner, np.log2(ratio + ~present) * share) / np.maximum(total, 1))
            else:
                mean = (np.bincount(owner, ratio * share) + (total == 0)) / np.maximum(total, 1)
            if repeated and comparison.stable and not ratios.given and (against := (mean < 1) & (total >= 4)).any():
                support = np.maximum.reduceat(np.minimum(bearers_a, bearers_b) * present, starts)[against]
                mean[against] **= 1 + _REPEATED_DISAGREEMENT * np.log2(np.minimum(support, 8))
            if ratios.idle is not None:
                ratio = np.where(ratios.idle.take(outcome.level), np.float32(1e-30), ratio)
            if not comparison.compared[1:].all():
                # A level such as "temporary name" stands only where no two values could be compared.
                ratio = np.where(present | (outcome.level == MISSING), ratio, np.float32(1e-35))
            if repeated and comparison.role in ("wording", "option"):
                # A record that fits two variants must not join them, nor one stray value part an entity.
                variant = ratios.clashes.take(outcome.level)
                ratio = ratio * (variant == (np.bincount(owner, share * variant) > _STRAY * total).take(owner))
            best = _best(ratio if comparison.weighs else present / (outcome.level + np.float32(1)), starts)
            finding = Finding(outcome.level.take(best), mean.astype(np.float32), outcome.chance.take(best))
            findings.append(_spread(finding, compared, len(left)))
        return findings

    def _missing(self, count: int) -> list[Finding]:
        return [_all_missing(count) for _ in self.comparisons]

    def outcomes(self, a: Ints, b: Ints) -> list[Outcome]:
        outcomes = self.comparator.compare(a, b)
        if self.subtype:
            left, right = self.subtype.at(a, b)
            for outcome in outcomes:
                outcome.level[(left != right) & (left != 0) & (right != 0)] = MISSING
        return outcomes


def _best(ratio: Floats, starts: Ints) -> Ints:
    """The position of the largest ratio of each run. Positive floats sort as their bits do."""
    ranked = ratio.astype(np.float32, copy=False).view(np.int32).astype(np.int64) << 32 | np.arange(len(ratio))
    best: Ints = np.maximum.reduceat(ranked, starts) & 0xFFFFFFFF
    return best


def _all_missing(count: int) -> Finding:
    return Finding(np.zeros(count, np.uint8), np.ones(count, np.float32), np.ones(count, np.float32))


def _spread(finding: Finding, at: Ints, count: int) -> Finding:
    """The finding for all pairs, missing for those not in `at`."""
    if len(at) == count:
        return finding
    whole = _all_missing(count)
    whole.level[at], whole.ratio[at], whole.chance[at] = finding
    return whole
