"""Corrects a trained model by the pairs that somebody has judged.

Judged pairs were picked for being doubtful, so they cannot say how often a level occurs. They can say whether the
pairs that have a level are the same more or less often than the model thinks: a logistic regression on its weights.
"""

from collections.abc import Sequence

import numpy as np

from mdm.match.arrays import Bools, Floats
from mdm.match.labels import HELD, Labels
from mdm.match.levels import Comparison, Levels
from mdm.match.model import MatchModel
from mdm.match.priors import priors

_PRIORS = priors("training")["answers"]
_STEPS = 40


def learn_from_answers(
    model: MatchModel, comparisons: Sequence[Comparison], found: Levels, weight: Floats, labels: Labels
) -> None:
    """Shifts all weights, and each level's. No safeguard is lifted. `found` and `weight` are of the labelled records.

    Two records can weigh far more or less than their entities, which is what the matcher decided by. So an answer moves
    all weights by much only if it comes with the weight at which it was asked.
    """
    is_asked = ~np.isnan(labels.weights)
    weight = np.where(is_asked, labels.weights, weight)
    telling = weight != HELD
    found, weight, is_asked, same = found[:, telling], weight[telling], is_asked[telling], labels.same[telling]
    levels = [(number, level) for number, row in enumerate(found) for level in np.unique(row) if level]
    has = np.column_stack([np.ones(len(weight)), is_asked, *(found[number] == level for number, level in levels)])
    spread = [_PRIORS["spread_of_all"], _PRIORS["spread_where_asked"], *[_PRIORS["spread_of_a_level"]] * len(levels)]
    bits = fit_bits(has, np.clip(weight, -_PRIORS["most_bits"], _PRIORS["most_bits"]), same, np.array(spread))
    model.calibration = float(bits[:2].sum())
    for (number, level), shift in zip(levels, bits[2:].tolist(), strict=True):
        model.odds[comparisons[number].name].u[level - 1] /= 2**shift


def fit_bits(has: Floats, start: Floats, same: Bools, spread: Floats) -> Floats:
    """The bits by which each trait shifts a pair's weight. `has` is by pair and trait, and `spread` is each prior's."""
    bits = np.zeros(len(spread))
    # Newton's steps, with the steepest curvature that the likelihood can have, so that none overshoots.
    step = np.linalg.inv(has.T @ has * np.log(2) / 4 + np.diag(spread**-2.0))
    for _ in range(_STEPS):
        chance = 1 / (1 + np.exp2(-start - has @ bits))
        bits += step @ (has.T @ (same - chance) - bits / spread**2)
    return bits
