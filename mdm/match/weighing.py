"""Turns the comparisons' results into the odds of every other explanation against one entity."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Floats
from mdm.match.comparing import Findings
from mdm.match.levels import Comparison
from mdm.match.model import Leaning, MatchModel, RivalOdds
from mdm.match.odds import Ratios
from mdm.match.rivals import BY_NAME, STRANGERS, Rival, prior_rivals
from mdm.match.siblings import bits_for_siblings
from mdm.match.systems import SystemTerms


class _Mixture(NamedTuple):
    """By level, how a rival's likelihood divides into a strangers' part and a part like one entity's."""

    apart: Floats
    together: Floats


class Weigher:
    """Works on arrays of comparison by pair."""

    def __init__(self, comparisons: Sequence[Comparison], ratios: Sequence[Ratios], model: MatchModel) -> None:
        given = model.settings.prior_weight
        self.comparisons, self.is_learnt = comparisons, given is None
        self.prior = model.prior + model.calibration if given is None else given
        index = {comparison.name: number for number, comparison in enumerate(comparisons)}
        self.overlaps = [
            ([index[name] for name in overlap.first], [index[name] for name in overlap.second], overlap.share)
            for overlap in model.overlaps
            if index.keys() >= (names := {*overlap.first, *overlap.second})
            and not model.settings.weights.keys() & names
        ]
        rivals = _rivals(comparisons, model)
        self.names = [STRANGERS, *rivals]
        self.rival_ratios = [odds.ratio * 2 ** -(model.scarcity + model.calibration) for odds in rivals.values()]
        self.likelihoods = [
            [_likelihood(name, odds, *entry) for entry in zip(comparisons, ratios, strict=True)]
            for name, odds in rivals.items()
        ]

    def evidence(self, ratio: Floats) -> Floats:
        """The bits for one entity against strangers."""
        bits = np.log2(ratio)
        total: Floats = bits.sum(axis=0)
        for first, second, share in self.overlaps:
            total -= share * np.maximum(np.minimum(_sum_of(bits, first), _sum_of(bits, second)), 0)
        return total

    def against(self, findings: Findings, evidence: Floats, systems: SystemTerms) -> Floats:
        """The odds of each explanation against one entity, as an array of explanation by pair."""
        odds = np.empty((len(self.names), len(evidence)))
        odds[0] = np.exp2(-(evidence + self.prior + self.affinity(systems)).clip(-500, 500), dtype=np.float64)
        inverse, rivalry = 1 / findings.ratio, np.exp2(systems.rivalry)
        for rival, ratio in enumerate(self.rival_ratios):
            odds[rival + 1] = ratio * rivalry
            for number, likelihood in enumerate(self.likelihoods[rival]):
                if likelihood is not None:
                    odds[rival + 1] *= self._factor(likelihood, number, findings, inverse[number])
        return odds

    def affinity(self, systems: SystemTerms) -> Floats:
        """A prior weight that the user gave holds for all systems."""
        return systems.affinity * self.is_learnt

    def against_without(self, comparison: Comparison, findings: Findings, against: Floats) -> Floats:
        """All the odds against one entity, had this comparison been missing. An address goes whole."""
        whole = ("place", "street") if comparison.role in ("place", "street") else ()
        against = against.copy()
        for number, other in enumerate(self.comparisons):
            if other is comparison or other.role in whole:
                against[0] *= findings.ratio[number]
                for odds, likelihoods in zip(against[1:], self.likelihoods, strict=True):
                    if (likelihood := likelihoods[number]) is not None:
                        odds /= self._factor(likelihood, number, findings, 1 / findings.ratio[number])
        return np.asarray(against.sum(axis=0))

    def _factor(self, likelihood: _Mixture | Leaning | str, number: int, findings: Findings, inverse: Floats) -> Floats:
        """How much likelier one comparison's result is for a rival than for one entity."""
        if isinstance(likelihood, str):
            return inverse
        if isinstance(likelihood, Leaning):
            return np.exp2(bits_for_siblings(self.comparisons, number, likelihood, findings))
        at = findings.level[number].astype(np.intp)
        return np.asarray(likelihood.apart.take(at) * inverse + likelihood.together.take(at))


def _sum_of(bits: Floats, rows: Sequence[int]) -> Floats:
    total: Floats = reduce(np.add, (bits[row] for row in rows))
    return total


def _rivals(comparisons: Sequence[Comparison], model: MatchModel) -> dict[str, RivalOdds]:
    """The rivals that these comparisons can tell, as the model learnt them. What it never knew keeps its prior."""
    rivals = prior_rivals(comparisons, model.organization_is) if model.settings.weighs_rivals else {}
    for name, prior in rivals.items():
        if learnt := model.rivals.get(name):
            shares, leanings = prior.shares | learnt.shares, prior.leanings | learnt.leanings
            rivals[name] = learnt.model_copy(update={"shares": shares, "leanings": leanings})
    return rivals


def _likelihood(name: str, odds: RivalOdds, comparison: Comparison, ratios: Ratios) -> _Mixture | Leaning | str | None:
    """`STRANGERS` where the rival compares as they do, and None where it compares as one entity does."""
    if not ratios.informative:
        return None
    rival: Rival | None = BY_NAME.get(name)
    if rival is None:
        return odds.leanings[comparison.name]
    share = odds.shares.get(comparison.name, 0)
    alike = np.array([rival.alike.get(comparison.role, {}).get(level, 0) for level in comparison.names])
    avoids = np.array([rival.avoids.get(comparison.role, {}).get(level, 1) for level in comparison.names])
    if share in (0, 1) and not alike.any() and (avoids == 1).all():
        return None if share else STRANGERS
    apart, together = max(1 - share - alike.sum(), 0) * avoids, share + alike / ratios.m
    for level, most in rival.most_per_match.get(comparison.role, {}).items():
        at = comparison.names.index(level)
        excess = max(1, odds.ratio * (apart[at] + together[at]) / most)
        apart[at], together[at] = apart[at] / excess, together[at] / excess
    apart[0], together[0] = 0, 1
    return _Mixture(apart.astype(np.float32), together.astype(np.float32))
