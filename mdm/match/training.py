"""Learns the weights without labels: u from random pairs, then m and the rivals by one EM over candidate pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdm.match.arrays import Bools, Floats, find, pack, where_true
from mdm.match.blocks import Blocks
from mdm.match.comparing import Findings
from mdm.match.competition import Competition
from mdm.match.dependence import find_overlaps
from mdm.match.evidence import Evidence
from mdm.match.labels import Labels
from mdm.match.levels import Comparison, Outcome
from mdm.match.model import MatchModel
from mdm.match.odds import Ratios, forbids, prior_odds
from mdm.match.part_statistics import PartStatistics
from mdm.match.rivals import BY_NAME, Weigher, prior_overlaps, prior_rivals
from mdm.match.scoring import Scorer
from mdm.match.siblings import PRIOR_RATIO, SIBLINGS, learn_leaning

_RANDOM_PAIRS = 40_000
_CANDIDATE_PAIRS = 40_000
_MOST_ITERATIONS = 80
_SETTLED = 0.002
"""Training has converged when pairs' probabilities move less than this, on average over the likely matches."""
_HOPELESS = -14

# How many observations each prior is worth.
_M_STRENGTH, _U_STRENGTH, _SHARE_STRENGTH, _RIVAL_STRENGTH = 40, 3, 50, 10
_LEAST_EVIDENCE, _SMALL_FILE_DOUBT = 15, 6
_ANCHOR = 4
# Keys pick out the rivals that share most, which must not pass for all of them.
_MOST_SHARED = 0.8


def learn_chance(evidence: Evidence, model: MatchModel, statistics: PartStatistics) -> None:
    """Fill in how strangers compare, and the overlaps. It needs no blocks, so it can be done while they are made."""
    assume_priors(evidence.comparisons, model)
    model.prior = -float(np.log2(max(evidence.records, 2)))
    model.overlaps += find_overlaps(evidence.comparisons, statistics)
    if evidence.records > 1:
        _learn_strangers(evidence, model)


def learn_matches(evidence: Evidence, blocks: Blocks, model: MatchModel, labels: Labels) -> None:
    """Then fill in how one entity's records compare, the prior and the rivals."""
    if evidence.records > 1:
        _Expectation(evidence, blocks, model, labels).maximise()
    if model.settings.prior_weight is not None:
        model.least_evidence = 0
    elif len(labels.same):
        model.calibration = _calibration(
            Scorer(evidence, model).score_records(labels.left, labels.right).weight, labels
        )


def assume_priors(comparisons: Sequence[Comparison], model: MatchModel) -> None:
    settings = model.settings
    with_rivals = settings.prior_weight is None if settings.rivals is None else settings.rivals
    model.odds = {comparison.name: prior_odds(comparison) for comparison in comparisons}
    model.rivals = prior_rivals(comparisons, settings.organization_is) if with_rivals else {}
    model.overlaps = prior_overlaps(comparisons)


def _calibration(weight: Floats, labels: Labels) -> float:
    """The shift that best fits the labels. Unlike m, it is not biased when they were picked by weight for review."""
    shifts = np.linspace(-8, 8, 65)
    margin = (np.clip(weight, -12, 12) + shifts[:, None]) * np.where(labels.same, 1, -1)
    return float(shifts[np.argmin(np.logaddexp2(0, -margin).sum(axis=1) + shifts**2 / 2)])


def _learn_strangers(evidence: Evidence, model: MatchModel) -> None:
    rng = np.random.default_rng(0)
    count = min(_RANDOM_PAIRS, evidence.records * (evidence.records - 1) // 2)
    left = np.sort(rng.integers(evidence.records, size=count))
    right = (left + rng.integers(1, evidence.records, size=count)) % evidence.records
    scorer = Scorer(evidence, model)
    found = Findings.of([own for each in scorer.comparers for own in each.of_one_value(left, right)], count)
    # In a small file, enough random pairs are duplicates or relatives to swamp the rare levels.
    odds = scorer.weigher.against(found, scorer.weigher.evidence(found.ratio))
    strangers = odds[0] / (1 + odds.sum(axis=0))
    for comparison, level, chance in zip(evidence.comparisons, found.level, found.chance, strict=True):
        size = len(comparison.names)
        seen, expected = np.bincount(level, strangers, size)[1:], np.bincount(level, strangers * chance, size)[1:]
        for number, own in enumerate(comparison.levels):
            context = _context(comparison, own.context)
            if own.basis != "value":
                exposure = (expected if own.basis == "near" else seen)[context].sum()
                u = (seen[number] + _U_STRENGTH) / (exposure + _U_STRENGTH / own.u)
                model.odds[comparison.name].u[number] = float(u)


def _context(comparison: Comparison, context: int) -> Bools:
    return np.array([level.context == context for level in comparison.levels])


class _Expectation:
    """The EM over a sample of candidate pairs. Pairs that are not candidates count as strangers."""

    def __init__(self, evidence: Evidence, blocks: Blocks, model: MatchModel, labels: Labels) -> None:
        self.evidence, self.model = evidence, model
        records = evidence.records
        stop = blocks.first_records(_CANDIDATE_PAIRS * (5 if evidence.exclusive.any() else 2))
        left, right = blocks.pairs(0, stop)
        self.all_pairs = stop * (records - (stop + 1) / 2)
        labelled = np.sort(pack(np.minimum(labels.left, labels.right), np.maximum(labels.left, labels.right)))
        exclusive = evidence.exclusive.take(left)
        free = ~find(labelled, pack(left, right))[1] & (
            (exclusive == 0) | (exclusive != evidence.exclusive.take(right))
        )
        left, right = np.concatenate((labels.left, left[free])), np.concatenate((labels.right, right[free]))
        scorer = Scorer(evidence, model)
        found = scorer.compare_records(left, right)
        kept = scorer.weigher.evidence(found.ratio) + model.prior > _HOPELESS
        kept[: len(labels.same)] = True
        self.found = found.take(where_true(kept))
        self.left, self.right = left[kept], right[kept]
        self.known = labels.same
        self.sampled = np.minimum(self.left, self.right) < stop
        self.competition = Competition(
            (evidence.exclusive[self.left], evidence.exclusive[self.right]), self.left, self.right
        )
        self.set_sizes = np.bincount(evidence.exclusive).astype(float)

    def maximise(self) -> None:
        model = self.model
        before: Floats = np.zeros(len(self.left))
        for model.iterations in range(1, _MOST_ITERATIONS + 1):
            ratio = self._ratios()
            weigher = Weigher(self.evidence.comparisons, model)
            evidence = weigher.evidence(ratio)
            odds = weigher.against(replace(self.found, ratio=ratio), evidence)
            same = self._probabilities(odds)
            rivals = odds[1:] / odds.sum(axis=0) * (1 - same)
            self._update_m(same)
            self._update_rivals(same, rivals, ratio)
            self._update_prior(same * self.sampled)
            model.converged = bool(np.abs(same - before).sum() <= _SETTLED * (same.sum() + 1))
            before = same
            if model.converged:
                break
        # Where records hold little, little must do.
        typical = float(np.average(np.append(evidence, 0), weights=np.append(same, 1e-9)))
        # A small file cannot show that a name is common, so there a name alone is not enough either.
        least = _LEAST_EVIDENCE + _SMALL_FILE_DOUBT / (1 + self.evidence.records / 1000)
        model.least_evidence = min(least, max(typical / 2.2, 0))

    def _ratios(self) -> Floats:
        outcomes = zip(self.evidence.comparisons, self.found.level, self.found.chance, strict=True)
        ratios = [Ratios(comparison, self.model).of(Outcome(level, chance)) for comparison, level, chance in outcomes]
        return np.reshape(ratios, self.found.level.shape)

    def _probabilities(self, against: Floats) -> Floats:
        odds = self.competition.contested(1 / against.sum(axis=0))
        same: Floats = odds / (1 + odds)
        same[: len(self.known)] = self.known
        return same

    def _update_m(self, same: Floats) -> None:
        for comparison, level in zip(self.evidence.comparisons, self.found.level, strict=True):
            seen = np.bincount(level, same, len(comparison.names))[1:]
            m = seen + (_M_STRENGTH + self._anchor(comparison) * seen.sum()) * np.array(prior_odds(comparison).m)
            m = np.minimum(m, m.sum() * np.array([own.most for own in comparison.levels]))
            totals = [m[_context(comparison, own.context)].sum() for own in comparison.levels]
            odds = self.model.odds[comparison.name]
            odds.m = (m / totals).tolist()
            odds.forbids = forbids(comparison, seen[[own.conflict for own in comparison.levels]].sum(), seen.sum())

    def _anchor(self, comparison: Comparison) -> float:
        """How far a prior must outweigh any amount of data, where the data cannot tell a match from a near relation."""
        roles = {each.role for each in self.evidence.comparisons}
        if comparison.role == "given" and not roles & {"birth_date", "identifier"}:
            return _ANCHOR
        if comparison.role == "street" and "business_name" in roles and not roles & {"phone", "email", "identifier"}:
            return _ANCHOR
        return 0

    def _update_prior(self, same: Floats) -> None:
        records = self.evidence.records
        open_share = self.competition.open_share(self.set_sizes, same * records * (records - 1) / 2 / self.all_pairs)
        self.model.prior = float(np.log2((same.sum() + 1) / (self.all_pairs * open_share + records)))
        if len(self.evidence.comparators) == 1:
            # One attribute cannot tell how many of its agreements are chance, so duplicates are taken to be common.
            self.model.prior = max(self.model.prior, -float(np.log2(records)))
        self.model.scarcity = float(np.log2((self.all_pairs + records) / (self.all_pairs * open_share + records)))

    def _ratio(self, rival: Floats, same: Floats, prior: float) -> float:
        return float(
            (rival[self.sampled].sum() + _RIVAL_STRENGTH * prior) / (same[self.sampled].sum() + _RIVAL_STRENGTH)
        )

    def _update_rivals(self, same: Floats, rivals: Floats, ratio: Floats) -> None:
        for (name, odds), own in zip(self.model.rivals.items(), rivals, strict=True):
            if name == SIBLINGS:
                odds.ratio = self._ratio(own, same, PRIOR_RATIO)
                for each, level in zip(self.evidence.comparisons, self.found.level, strict=True):
                    odds.leanings[each.name] = learn_leaning(each, np.array(self.model.odds[each.name].m), level, own)
                continue
            rival = BY_NAME[name]
            if rival.follows:
                odds.ratio = rival.ratio * self.model.rivals[rival.follows].ratio
                continue
            odds.ratio = self._ratio(own, same, rival.ratio)
            for comparison, level, likelihood in zip(self.evidence.comparisons, self.found.level, ratio, strict=True):
                share = odds.shares.get(comparison.name, 0)
                if 0 < share < 1 and comparison.role not in rival.fixed:
                    weight = own * (level != 0)
                    shared = (weight * share * likelihood / (1 - share + share * likelihood)).sum()
                    prior = _SHARE_STRENGTH * rival.shares[comparison.role]
                    learnt = (shared + prior) / (weight.sum() + _SHARE_STRENGTH)
                    odds.shares[comparison.name] = float(min(learnt, _MOST_SHARED))
