"""Scores pairs of records or of groups: a weight, the likeliest rival, and whatever bars an automatic link."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Bools, Floats, Ints, cross, where_true
from mdm.match.bars import Bar
from mdm.match.comparing import AttributeComparer, Comparer, Findings, LevelTables
from mdm.match.evidence import Evidence
from mdm.match.groups import Groups
from mdm.match.levels import Comparison, Levels
from mdm.match.model import MatchModel
from mdm.match.odds import Ratios
from mdm.match.priors import priors
from mdm.match.rules import NO_RULE, RuleBook
from mdm.match.safeguards.base import Pairs, RoleIndex
from mdm.match.safeguards.organizations import are_namesakes
from mdm.match.safeguards.registry import SAFEGUARDS
from mdm.match.systems import SystemTables, SystemTerms
from mdm.match.weighing import Weigher
from mdm.model.matching import Matching

BATCH = 200_000
"""Pairs scored at once: enough to hide NumPy's fixed costs, few enough to stay near the processor."""
_ROUNDING = 0.01
CERTAIN = 30.0
"""The least weight of a pair that a rule or a steward has joined."""


class Scores(NamedTuple):
    weight: Floats
    bar: NDArray[np.uint8]
    rule: Ints


def probability(weight: Floats) -> Floats:
    """No weight is certainty, so it stops where rounding to six places would make it 1."""
    result: Floats = np.minimum(1 / (1 + np.exp2(-np.clip(weight, -100, 100).astype(np.float64))), 0.999999)
    return result


def in_doubt(weight: Floats, bar: NDArray[np.uint8], settings: Matching) -> Floats:
    """The weights of pairs that are held back. They keep their order and their place in review, but none is certain."""
    if settings.prior_weight is not None:
        return weight
    threshold, limits = settings.duplicate_threshold.bits, priors("training")["held"]
    most = np.maximum(np.where(bar == Bar.AMBIGUOUS, limits["ambiguous_bits"], limits["most_bits"]), threshold + 2)
    doubted = np.maximum(-np.logaddexp2(-weight, -most), np.minimum(weight, threshold + _ROUNDING))
    return np.asarray(doubted, np.float32)


class Tables:
    """What scoring takes from the model alone, and can keep from one set of records to the next."""

    def __init__(self, comparisons: Sequence[Comparison], model: MatchModel) -> None:
        self.ratios = {comparison.name: Ratios(comparison, model) for comparison in comparisons}
        self.weigher = Weigher(comparisons, list(self.ratios.values()), model)
        self.roles = RoleIndex(comparisons, [ratios.informative for ratios in self.ratios.values()])
        self.systems = SystemTables(model)

    @cached_property
    def levels(self) -> LevelTables:
        return LevelTables(self.weigher.comparisons, self.ratios)


class Scorer:
    def __init__(self, evidence: Evidence, model: MatchModel, tables: Tables | None = None) -> None:
        self.evidence = evidence
        self.model = model
        for name in model.settings.weights:
            evidence.index(name, "weights")
        tables = tables or Tables(evidence.comparisons, model)
        self.ratios, self.weigher, self.roles = list(tables.ratios.values()), tables.weigher, tables.roles
        self._systems, self._levels = tables.systems, tables.levels
        self.comparers = [AttributeComparer(comparator, model, tables.ratios) for comparator in evidence.comparators]
        self.comparer = Comparer(self.comparers, self._levels)
        self.rules = RuleBook(model.settings.rules, evidence)

    def compare_records(self, left: Ints, right: Ints) -> Findings:
        return self.comparer.of_records(left, right)

    def compare_attribute(self, attribute: AttributeComparer, left: Ints, right: Ints) -> Findings:
        return Comparer([attribute], self._levels).of_records(left, right)

    def compare_groups(self, groups: Groups, left: Ints, right: Ints) -> Findings:
        return self.comparer.of_groups(groups, left, right)

    def system_terms(self, groups: Groups | None, left: Ints, right: Ints) -> SystemTerms:
        return self._systems.of_pairs(self.evidence.systems, groups, left, right)

    def score_records(self, left: Ints, right: Ints) -> Scores:
        return self.judge(self.compare_records(left, right), None, left, right)

    def score_hopeful(self, left: Ints, right: Ints, floor: float) -> tuple[Ints, Scores]:
        """Only the pairs that could reach the floor: overlaps and rivals lower a weight; only a rule raises it."""
        findings = self.compare_records(left, right)
        with np.errstate(over="ignore"):
            bound = np.log2(findings.ratio.prod(axis=0, dtype=np.float64)) + self.weigher.prior
        reaching = bound >= floor - self._systems.affinity.max() - _ROUNDING
        hopeful = where_true(reaching | bool(self.rules.rules) | self._for_review(findings.level))
        return hopeful, self.judge(findings.take(hopeful), None, left.take(hopeful), right.take(hopeful))

    def score_groups(self, groups: Groups, left: Ints, right: Ints) -> Scores:
        return self.judge(self.compare_groups(groups, left, right), groups, left, right)

    def judge(self, findings: Findings, groups: Groups | None, left: Ints, right: Ints) -> Scores:
        level, systems = findings.level, self.system_terms(groups, left, right)
        evidence = self.weigher.evidence(findings.ratio)
        weight = -np.log2(self.weigher.against(findings, evidence, systems).sum(axis=0)).astype(np.float32)
        least = self.model.settings.duplicate_threshold.bits + _ROUNDING
        np.maximum(weight, least, out=weight, where=self._for_review(level))
        bar = np.zeros(len(left), np.uint8)
        slight = where_true(evidence < self.model.least_evidence + 1)
        agreement = np.log2(np.maximum(findings.ratio[:, slight], 1)).sum(axis=0)
        bar[slight[agreement <= self.model.least_evidence]] = Bar.THIN
        for safeguard in SAFEGUARDS:
            for reason, held in safeguard(Pairs(self.roles, level, systems.unreliable), self.model):
                bar[held] = reason
        rule = self.rules.first_fired(level, groups, left, right)
        for number, match_rule in enumerate(self.rules.rules):
            fired = rule == number
            bar[fired] = {"merge": Bar.NONE, "review": Bar.REVIEW_RULE, "forbid": Bar.FORBID_RULE}[match_rule.then]
            if match_rule.then == "merge":
                weight[fired] = np.maximum(weight[fired], max(CERTAIN, self.model.settings.match_threshold.bits))
            elif match_rule.then == "review":
                weight[fired] = np.maximum(weight[fired], self.model.settings.duplicate_threshold.bits)
        for ratios, own_level in zip(self.ratios, level, strict=True):
            if ratios.conflicts.any():
                bar[ratios.conflicts.take(own_level) & (bar < Bar.CONFLICT)] = Bar.CONFLICT
        if self.evidence.relatives:
            bar[self.evidence.relatives.between(groups, left, right)] = Bar.STATED_RELATIVES
        barred = where_true((bar != Bar.NONE) & (rule == NO_RULE))
        weight[barred] = in_doubt(weight[barred], bar[barred], self.model.settings)
        return Scores(weight, bar, rule)

    def _for_review(self, level: Levels) -> Bools | bool:
        """The pairs that a steward should see, however unlikely duplicates are in this data."""
        return are_namesakes(Pairs(self.roles, level), self.model)

    def consistent(self, groups: Groups) -> Bools:
        """Whether no two values within each group conflict or clash."""
        sound = np.ones(groups.count, bool)
        if self.evidence.relatives:
            sound[self.evidence.relatives.within(groups)] = False
        for comparer in self.comparers:
            if not any(ratios.clashes.any() for ratios in comparer.ratios):
                continue
            holdings = groups.holdings(comparer.comparator.values, comparer.comparator.may_conflict())
            mixed = where_true(np.diff(holdings.offsets) > 1)
            if not len(mixed):
                continue
            pair, i, j = cross(holdings.offsets, mixed, mixed)
            a, b = holdings.row.take(i[i < j]), holdings.row.take(j[i < j])
            for outcome, ratios in zip(comparer.outcomes(a, b), comparer.ratios, strict=True):
                sound[mixed[pair[i < j][ratios.clashes.take(outcome.level)]]] = False
        return sound
