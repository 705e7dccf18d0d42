"""Corrects a trained model by the pairs that somebody has judged.

Judged pairs were picked for being doubtful, so they cannot say how often a level occurs. They can say whether the
pairs that have a level are the same more or less often than the model thinks: a logistic regression on its weights.
"""

from collections.abc import Sequence

import numpy as np

from mdm.match.arrays import Bools, Floats
from mdm.match.levels import Comparison, Levels
from mdm.match.model import MatchModel
from mdm.match.priors import priors

_PRIORS = priors("training")["answers"]
_STEPS = 12


def learn_from_answers(
    model: MatchModel, comparisons: Sequence[Comparison], found: Levels, weight: Floats, same: Bools
) -> None:
    """Shifts all weights, and each level's. No safeguard is lifted. The arrays are by judged pair."""
    levels = [(number, level) for number, row in enumerate(found) for level in np.unique(row) if level]
    has = np.column_stack([np.ones(len(weight)), *(found[number] == level for number, level in levels)])
    spread = np.array([_PRIORS["spread_of_all"], *[_PRIORS["spread_of_a_level"]] * len(levels)])
    start, bits = np.clip(weight, -_PRIORS["most_bits"], _PRIORS["most_bits"]), np.zeros(len(spread))
    # Newton's steps, with the steepest curvature that the likelihood can have, so that none overshoots.
    curvature = has.T @ has * np.log(2) / 4 + np.diag(spread**-2)
    for _ in range(_STEPS):
        chance = 1 / (1 + np.exp2(-start - has @ bits))
        bits += np.linalg.solve(curvature, has.T @ (same - chance) - bits / spread**2)
    model.calibration = float(bits[0])
    for (number, level), shift in zip(levels, bits[1:].tolist(), strict=True):
        model.odds[comparisons[number].name].u[level - 1] /= 2**shift
