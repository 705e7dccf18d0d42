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
from mdm.match.levels import Comparison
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


class Weighing(NamedTuple):
    systems: SystemTerms
    evidence: Floats
    """The bits for one entity against strangers."""
    against: Floats
    """By explanation and pair, its odds against one entity."""


def probability(weight: Floats) -> Floats:
    """No weight is certainty, so it stops where rounding to six places would make it 1."""
    result: Floats = np.minimum(1 / (1 + np.exp2(-np.maximum(weight, -100), dtype=np.float64)), 0.999999)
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
        self.conflicts = [
            (row, each.conflicts) for row, each in enumerate(self.ratios.values()) if each.conflicts.any()
        ]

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
        self._systems, self._levels, self._conflicts = tables.systems, tables.levels, tables.conflicts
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
        """Only the pairs that could reach the floor."""
        findings = self.compare_records(left, right)
        hopeful = self.hopeful(findings, floor)
        return hopeful, self.judge(findings.take(hopeful), None, left.take(hopeful), right.take(hopeful))

    def hopeful(self, findings: Findings, floor: float) -> Ints:
        """Overlaps and rivals lower a weight. Only the systems' affinity, a rule or a call for review raises it."""
        if self.rules.rules:
            return np.arange(findings.level.shape[1])
        least = 2.0 ** np.float64(floor - self.weigher.prior - self._systems.affinity.max() - _ROUNDING)
        with np.errstate(over="ignore"):
            reaching = findings.ratio.prod(axis=0, dtype=np.float64) >= least
        return where_true(reaching | are_namesakes(Pairs(self.roles, findings.level), self.model))

    def score_groups(self, groups: Groups, left: Ints, right: Ints) -> Scores:
        return self.judge(self.compare_groups(groups, left, right), groups, left, right)

    def weigh(self, findings: Findings, groups: Groups | None, left: Ints, right: Ints) -> Weighing:
        systems, evidence = self.system_terms(groups, left, right), self.weigher.evidence(findings.ratio)
        return Weighing(systems, evidence, self.weigher.against(findings, evidence, systems))

    def judge(
        self, findings: Findings, groups: Groups | None, left: Ints, right: Ints, weighing: Weighing | None = None
    ) -> Scores:
        level, bar = findings.level, np.zeros(len(left), np.uint8)
        if not len(left):
            return Scores(np.zeros(0, np.float32), bar, np.zeros(0, np.int16))
        systems, evidence, against = weighing or self.weigh(findings, groups, left, right)
        weight, pairs = -np.log2(against.sum(axis=0)).astype(np.float32), Pairs(self.roles, level, systems.unreliable)
        # A steward should see these, however unlikely duplicates are in this data.
        least = self.model.settings.duplicate_threshold.bits + _ROUNDING
        np.maximum(weight, least, out=weight, where=are_namesakes(pairs, self.model))
        if len(slight := where_true(evidence < self.model.least_evidence + 1)):
            agreement = np.log2(np.maximum(findings.ratio[:, slight], 1)).sum(axis=0)
            bar[slight[agreement <= self.model.least_evidence]] = Bar.THIN
        for safeguard in SAFEGUARDS:
            for reason, held in safeguard(pairs, self.model):
                bar[held] = reason
        rule = self.rules.first_fired(level, groups, left, right)
        for number, match_rule in enumerate(self.rules.rules):
            fired = rule == number
            bar[fired] = {"merge": Bar.NONE, "review": Bar.REVIEW_RULE, "forbid": Bar.FORBID_RULE}[match_rule.then]
            if match_rule.then == "merge":
                weight[fired] = np.maximum(weight[fired], max(CERTAIN, self.model.settings.match_threshold.bits))
            elif match_rule.then == "review":
                weight[fired] = np.maximum(weight[fired], self.model.settings.duplicate_threshold.bits)
        for row, conflicts in self._conflicts:
            bar[conflicts.take(level[row]) & (bar < Bar.CONFLICT)] = Bar.CONFLICT
        if self.evidence.relatives:
            bar[self.evidence.relatives.between(groups, left, right)] = Bar.STATED_RELATIVES
        if len(barred := where_true(bar.astype(bool) & (rule == NO_RULE))):
            weight[barred] = in_doubt(weight[barred], bar[barred], self.model.settings)
        return Scores(weight, bar, rule)

    def consistent(self, groups: Groups) -> Bools:
        """Whether no two values within each group conflict or clash, or are unlike beside an initial."""
        sound = np.ones(groups.count, bool)
        if self.evidence.relatives:
            sound[self.evidence.relatives.within(groups)] = False
        misnamed = self.evidence.systems.among(self.model.unreliable.get("given", ()))
        for comparer in self.comparers:
            if not any(ratios.clashes.any() for ratios in comparer.ratios):
                continue
            holdings = groups.holdings(comparer.comparator.values, comparer.comparator.may_clash(misnamed))
            mixed = where_true(np.diff(holdings.offsets) > 1)
            if not len(mixed):
                continue
            pair, i, j = cross(holdings.offsets, mixed, mixed)
            a, b, group = holdings.row.take(i[i < j]), holdings.row.take(j[i < j]), mixed.take(pair[i < j])
            for outcome, ratios in zip(comparer.outcomes(a, b), comparer.ratios, strict=True):
                sound[group[ratios.clashes.take(outcome.level)]] = False
                unlike, vague = (group[marked.take(outcome.level)] for marked in (ratios.unlike, ratios.vague))
                sound[unlike[np.isin(unlike, vague)]] = False
        return sound
