"""The rival of things known by their text: a sibling in the same range, or another work of the same authors.

It shares no value outright, so it is a latent class with chances of its own for every level.
"""

from collections.abc import Sequence

import numpy as np

from mdm.match.arrays import Floats
from mdm.match.levels import Comparison, Levels
from mdm.match.model import Leaning

SIBLINGS = "similar items"
PRIOR_RATIO = 3.0
_PRIOR_SLOPES = {"title": 9.0, "model_number": 9.0, "wording": 5.0, "detail": 3.0}
_USUAL_SLOPE = 2.0
_LEAST_SHARE_OF_PRIOR = 0.5
_STRENGTH = 40


def prior_leanings(comparisons: Sequence[Comparison]) -> dict[str, Leaning]:
    return {
        each.name: _normalized(each, np.array([level.m for level in each.levels]), _prior_slope(each))
        for each in comparisons
    }


def learn_leaning(comparison: Comparison, m: Floats, level: Levels, siblings: Floats) -> Leaning:
    """The slope at which siblings come out as alike, on average, as those seen."""
    closeness = np.nan_to_num(comparison.closeness[1:])
    seen = np.bincount(level, siblings, len(m) + 1)[1:]
    prior = _prior_slope(comparison)
    slopes = prior * np.linspace(_LEAST_SHARE_OF_PRIOR, 4, 36)
    chances = m * np.exp2(-slopes[:, None] * closeness)
    means = chances @ closeness / chances.sum(axis=1)
    wanted = (seen @ closeness + _STRENGTH * np.interp(prior, slopes, means)) / (seen.sum() + _STRENGTH)
    return _normalized(comparison, m, float(np.interp(-wanted, -means, slopes)))


def _prior_slope(comparison: Comparison) -> float:
    return _PRIOR_SLOPES.get(comparison.role, _USUAL_SLOPE)


def _normalized(comparison: Comparison, m: Floats, slope: float) -> Leaning:
    closeness = np.nan_to_num(comparison.closeness[1:])
    return Leaning(slope=slope, offset=-float(np.log2(m @ np.exp2(-slope * closeness) / m.sum())))


def bits_for_siblings(comparison: Comparison, leaning: Leaning, level: Levels, chance: Floats) -> Floats:
    """Per pair, how much likelier its level is for siblings than for one entity."""
    bits = np.nan_to_num(leaning.offset - leaning.slope * comparison.closeness).take(level)
    graded = np.array([False, *(own.basis == "graded" for own in comparison.levels)])
    if graded.any():
        # A graded level's chance tells where in its tenth of the range the pair falls.
        bits += leaning.slope / 10 * np.log2(chance) * graded.take(level)
    return bits
