"""Likelihood ratios per level: learnt, or as the configuration gives them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Floats, Ints
from mdm.match.levels import Comparison, Level, Outcome
from mdm.match.model import LevelOdds, MatchModel
from mdm.match.priors import priors
from mdm.model.matching import Curve, Weights
from mdm.model.mistakes import must_be_one_of

_CONFLICTS = priors("training")["conflicts"]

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
        odds.forbids, odds.informative = learnt.forbids, learnt.informative
    return odds


def forbids(comparison: Comparison, conflicts: float, matches: float) -> bool:
    """A difference that many of the data's certain matches show cannot be allowed to forbid a match."""
    expected = sum(level.m for level in comparison.levels if level.conflict)
    rate = (conflicts + expected * _CONFLICTS["strength"]) / (matches + _CONFLICTS["strength"])
    return bool(expected and (comparison.binding or rate <= _CONFLICTS["tolerable"]))


class Scale(NamedTuple):
    """By level, how a likelihood ratio follows from the chance of the value."""

    over_chance: Floats
    """The ratio times the chance, or infinity where the chance has no bearing."""
    over_full_chance: Floats
    """The same for a chance of 1, which is what a comparator gives when it has no frequency. Infinite, or as above."""
    least: Floats
    most: Floats

    @classmethod
    def joined(cls, scales: Sequence["Scale"]) -> "Scale":
        return cls(*map(np.concatenate, zip([np.zeros(0, np.float32)] * len(cls._fields), *scales, strict=True)))

    def of(self, level: Ints, chance: Floats) -> Floats:
        ratio: Floats = self.over_chance.take(level)
        if (self.over_chance != self.over_full_chance).any():
            ratio = np.where(chance < 1, ratio, self.over_full_chance.take(level))
        ratio /= chance
        np.minimum(ratio, self.most.take(level), out=ratio)
        return np.maximum(ratio, self.least.take(level), out=ratio)


class Ratios:
    """Arrays by level, the missing level first.

    Whatever was learnt, agreement never weighs against a match, and a closer level never weighs less.
    """

    def __init__(self, comparison: Comparison, model: MatchModel) -> None:
        odds = odds_of(comparison, model)
        weights = model.settings.weights.get(comparison.name)
        self.given = weights is not None
        self.informative = odds.informative or self.given
        self.m = np.array([1, *odds.m])
        weighs = self.informative and comparison.weighs
        self.base = _ordered_ratios(comparison, odds) if weighs else np.ones(len(self.m), np.float32)
        self.by_frequency = comparison.by_frequency & self.informative
        self._least = comparison.agrees.astype(np.float32)
        self._most = _closer_minimum(comparison, self.base, "plain")
        self._most[comparison.closeness == 0] = np.minimum(self._most[comparison.closeness == 0], 1)
        self._most_by_chance = _closer_minimum(comparison, self.base, "frequency")
        self._most_by_chance[self.by_frequency | (not self.informative)] = np.inf
        conflicts = np.array([False, *(level.conflict for level in comparison.levels)])
        self.conflicts = conflicts & (odds.forbids or comparison.binding)
        self.clashes = self.conflicts | np.array([False, *(level.clash for level in comparison.levels)])
        self.vague = np.array([False, *(level.vague for level in comparison.levels)])
        self.unlike = comparison.closeness < 0.5
        self.idle = (comparison.closeness == 0) & ~self.conflicts if self.conflicts.any() else None
        """Disagreements short of a conflict. Unlike agreement, they do not excuse one between other values."""
        if weights:
            self._override(comparison, weights)
        by_frequency = np.where(self.by_frequency, self.base, np.float32(np.inf))
        capped = np.where(self.base > self._most_by_chance, self._most_by_chance, by_frequency)
        most = np.where(self.by_frequency, self._most, np.minimum(self.base, self._most))
        self.scale = Scale(capped, by_frequency, self._least, most)

    def of(self, outcome: Outcome) -> Floats:
        return self.scale.of(outcome.level.astype(np.intp), outcome.chance)

    def _override(self, comparison: Comparison, weights: Weights) -> None:
        given = np.zeros(len(self.base), bool)
        if weights.span:
            worst, best = weights.span
            self.base[1:] = np.exp2(worst + (best - worst) * _CURVES[weights.curve](comparison.closeness[1:]))
            self.base[~comparison.compared] = 1
            given[1:] = True
        for name, weight in weights.levels.items():
            must_be_one_of(name, comparison.names[1:], "level", "weights", comparison.name, "levels", name)
            self.base[comparison.names.index(name)] = 2.0 ** max(min(weight, 60), -60)
            given[comparison.names.index(name)] = True
        self.by_frequency[given], self._least[given] = False, 0
        self._most[given] = self._most_by_chance[given] = np.inf


def _scale(level: Level) -> str:
    """Levels of one scale have ratios that can be set side by side."""
    return "frequency" if level.basis in ("value", "near") else level.basis


def _ordered_ratios(comparison: Comparison, odds: LevelOdds) -> Floats:
    """Each m / u. Neighbouring levels that are out of order are pooled, which is the likeliest fit that is in order."""
    levels, ratios = comparison.levels, np.ones(len(odds.m) + 1, np.float32)

    def ladder(number: int) -> tuple[int, str]:
        return levels[number].context, _scale(levels[number])

    closest_first = sorted(range(len(levels)), key=lambda n: (ladder(n), -levels[n].closeness, -odds.m[n] / odds.u[n]))
    for _, numbers in groupby(closest_first, ladder):
        pools: list[tuple[float, float, list[int]]] = []
        for number in numbers:
            m, u, members = odds.m[number], odds.u[number], [number + 1]
            while pools and pools[-1][0] * u < m * pools[-1][1]:
                closer = pools.pop()
                m, u, members = m + closer[0], u + closer[1], members + closer[2]
            pools.append((m, u, members))
        for m, u, members in pools:
            ratios[members] = m / u
    return ratios


def _closer_minimum(comparison: Comparison, base: Floats, scale: str) -> Floats:
    """For each level, the least ratio of the closer levels of this scale."""
    rungs = [rung for rung in zip(comparison.levels, base[1:].tolist(), strict=True) if _scale(rung[0]) == scale]
    least = (
        min(
            (ratio for other, ratio in rungs if other.context == level.context and other.closeness > level.closeness),
            default=np.inf,
        )
        for level in comparison.levels
    )
    return np.array([np.inf, *least], np.float32)
