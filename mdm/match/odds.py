"""Likelihood ratios per level: learnt, or as the configuration gives them."""

from collections.abc import Callable, Mapping

import numpy as np

from mdm.match.arrays import Floats
from mdm.match.levels import Comparison, Outcome
from mdm.match.model import LevelOdds, MatchModel
from mdm.model.matching import Curve, Weights
from mdm.model.mistakes import must_be_one_of

_TOLERABLE_CONFLICTS, _CONFLICT_STRENGTH = 0.025, 400

_CURVES: Mapping[Curve, Callable[[Floats], Floats]] = {
    "linear": lambda closeness: closeness,
    "gentle": np.sqrt,
    "steep": lambda closeness: closeness**3,
    "step": lambda closeness: (closeness >= 0.5).astype(float),
}


def prior_odds(comparison: Comparison) -> LevelOdds:
    levels = comparison.levels
    m, u = [level.m for level in levels], [level.u for level in levels]
    return LevelOdds(levels=comparison.names[1:], m=m, u=u, forbids=forbids(comparison, 0, 0))


def odds_of(comparison: Comparison, model: MatchModel) -> LevelOdds:
    """What the model learnt. A level that it never knew keeps its prior."""
    learnt = model.odds.get(comparison.name)
    if learnt and learnt.levels == comparison.names[1:]:
        return learnt
    odds = prior_odds(comparison)
    if learnt:
        for level, m, u in zip(learnt.levels, learnt.m, learnt.u, strict=True):
            if level in odds.levels:
                odds.m[odds.levels.index(level)], odds.u[odds.levels.index(level)] = m, u
        odds.forbids = learnt.forbids
    return odds


def forbids(comparison: Comparison, conflicts: float, matches: float) -> bool:
    """A difference that many of the data's evident matches show cannot be allowed to forbid a match."""
    expected = sum(level.m for level in comparison.levels if level.conflict)
    rate = (conflicts + expected * _CONFLICT_STRENGTH) / (matches + _CONFLICT_STRENGTH)
    return bool(expected and (rate <= _TOLERABLE_CONFLICTS or comparison.role != "identifier"))


class Ratios:
    """Arrays by level, the missing level first."""

    def __init__(self, comparison: Comparison, model: MatchModel) -> None:
        odds = odds_of(comparison, model)
        self.m = np.array([1, *odds.m])
        self.base = (self.m / np.array([1, *odds.u])).astype(np.float32)
        np.minimum(self.base, 1, out=self.base, where=(comparison.closeness == 0) & ~comparison.by_frequency)
        self.by_frequency = comparison.by_frequency.copy()
        conflicts = np.array([False, *(level.conflict for level in comparison.levels)])
        self.conflicts = conflicts & odds.forbids
        self.idle = (comparison.closeness == 0) & ~self.conflicts if self.conflicts.any() else None
        """Disagreements short of a conflict. Unlike agreement, they do not excuse one between other values."""
        weights = model.settings.weights.get(comparison.name)
        self.given = weights is not None
        if weights:
            self._override(comparison, weights)

    def of(self, outcome: Outcome) -> Floats:
        level = outcome.level.astype(np.intp)
        chance: Floats = np.where(self.by_frequency.take(level), outcome.chance, np.float32(1))
        return np.asarray(self.base.take(level) / chance)

    def _override(self, comparison: Comparison, weights: Weights) -> None:
        if weights.span:
            worst, best = weights.span
            self.base[1:] = np.exp2(worst + (best - worst) * _CURVES[weights.curve](comparison.closeness[1:]))
            self.by_frequency[:] = False
        for name, weight in weights.levels.items():
            must_be_one_of(name, comparison.names[1:], "level", "weights", comparison.name, "levels", name)
            self.base[comparison.names.index(name)] = 2.0 ** max(min(weight, 60), -60)
            self.by_frequency[comparison.names.index(name)] = False
