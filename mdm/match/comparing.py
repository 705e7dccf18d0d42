"""Compares pairs of records, or of groups of records, attribute by attribute."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Floats, Ints, cross, runs
from mdm.match.comparators.base import Comparator
from mdm.match.groups import Holdings
from mdm.match.levels import MISSING, Comparison, Levels, Outcome
from mdm.match.model import MatchModel
from mdm.match.odds import Ratios

# Each doubling of the records on the thinner side makes their disagreement on a stable value this much stronger.
_REPEATED_DISAGREEMENT = 0.5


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


class AttributeComparer:
    def __init__(self, comparator: Comparator, model: MatchModel) -> None:
        self.comparator = comparator
        self.comparisons: tuple[Comparison, ...] = comparator.comparisons
        self.ratios = [Ratios(comparison, model) for comparison in self.comparisons]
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
        both = np.flatnonzero((a | b) >= 0)
        outcomes = self.outcomes(a.take(both).astype(np.intp), b.take(both).astype(np.intp))
        return [
            _spread(Finding(outcome.level, ratios.of(outcome), outcome.chance), both, len(a))
            for outcome, ratios in zip(outcomes, self.ratios, strict=True)
        ]

    def of_groups(self, holdings: Holdings, left: Ints, right: Ints, repeated: bool = True) -> list[Finding]:
        pair, i, j = cross(holdings.offsets, left, right)
        bearers_a, bearers_b = holdings.bearers.take(i), holdings.bearers.take(j)
        outcomes = self.outcomes(holdings.row.take(i), holdings.row.take(j))
        starts, _ = runs(pair)
        findings = []
        for comparison, outcome, ratios in zip(self.comparisons, outcomes, self.ratios, strict=True):
            present = outcome.level != MISSING
            ratio, share = ratios.of(outcome) * present, bearers_a * bearers_b * present
            total = np.bincount(pair, share, len(left)).take(pair.take(starts))
            # Texts shade into each other, so the best pair must not speak for all, or unlike ones would chain.
            graded = repeated and comparison.role in ("title", "model_number", "detail")
            terms = np.log2(ratio + ~present) if graded else ratio
            mean = np.bincount(pair, terms * share, len(left)).take(pair.take(starts)) / np.maximum(total, 1)
            mean = (np.exp2(mean) if graded else mean).astype(np.float32)
            mean[total == 0] = 1
            rank = ratio
            if ratios.conflicts.any():
                # Only agreement can excuse a conflict; a doubtful value beside it cannot.
                idle = (comparison.closeness == 0) & ~ratios.conflicts
                rank = np.where(idle.take(outcome.level), np.float32(1e-30), ratio)
            best = _best(rank, starts)
            level = outcome.level.take(best)
            if repeated and comparison.stable and not ratios.given:
                against = np.flatnonzero((mean < 1) & (total >= 4))
                support = _largest(np.minimum(bearers_a, bearers_b) * present, starts).take(against)
                mean[against] **= 1 + _REPEATED_DISAGREEMENT * np.log2(np.minimum(support, 8))
            findings.append(_spread(Finding(level, mean, outcome.chance.take(best)), pair.take(starts), len(left)))
        return findings

    def outcomes(self, a: Ints, b: Ints) -> list[Outcome]:
        outcomes = self.comparator.compare(a, b)
        if self.subtype:
            left, right = self.subtype.at(a, b)
            for outcome in outcomes:
                outcome.level[(left != right) & (left != 0) & (right != 0)] = MISSING
        return outcomes


def _largest(values: Floats, starts: Ints) -> Floats:
    return np.maximum.reduceat(values, starts) if len(starts) else values


def _best(ratio: Floats, starts: Ints) -> Ints:
    """The position of the largest ratio of each run. Positive floats sort as their bits do."""
    if not len(starts):
        return starts
    ranked = ratio.astype(np.float32, copy=False).view(np.int32).astype(np.int64) << 32 | np.arange(len(ratio))
    best: Ints = np.maximum.reduceat(ranked, starts) & 0xFFFFFFFF
    return best


def _spread(finding: Finding, at: Ints, count: int) -> Finding:
    """The finding for all pairs, missing for those not in `at`."""
    if len(at) == count:
        return finding
    whole = Finding(np.zeros(count, np.uint8), np.ones(count, np.float32), np.ones(count, np.float32))
    whole.level[at], whole.ratio[at], whole.chance[at] = finding
    return whole
