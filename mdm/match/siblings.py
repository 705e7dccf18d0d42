"""The rival of things known by their text: a sibling in the same range, or another work of the same authors.

It shares no value outright, so it is a latent class with chances of its own for every level.
"""

from collections.abc import Sequence

import numpy as np

from mdm.match.arrays import Floats
from mdm.match.comparing import Findings
from mdm.match.levels import Comparison, Levels
from mdm.match.model import Leaning, MatchModel
from mdm.match.priors import priors

SIBLINGS = "similar items"
SETTING_APART = ("option", "identifier")
"""The roles in which siblings of one title differ."""
_PRIORS = priors("things")["siblings"]
_MOST = priors("things")["most_siblings"]
PRIOR_RATIO: float = _PRIORS["ratio"]
_STRENGTH = _PRIORS["strength"]


def prior_leanings(comparisons: Sequence[Comparison]) -> dict[str, Leaning]:
    leanings = {}
    for each in comparisons:
        m = np.array([level.m for level in each.levels])
        leanings[each.name] = _leaning(each, m, 0 * m, _most_likelier(PRIOR_RATIO))
    return leanings


def learn_leanings(comparisons: Sequence[Comparison], levels: Levels, siblings: Floats, model: MatchModel) -> None:
    """`siblings` is each pair's chance of being such."""
    odds = model.rivals[SIBLINGS]
    most = _most_likelier(odds.ratio)
    for comparison, level in zip(comparisons, levels, strict=True):
        m = np.array(model.odds[comparison.name].m)
        seen = np.bincount(level, siblings, len(m) + 1)[1:].astype(float)
        odds.leanings[comparison.name] = _leaning(comparison, m, seen, most)


def _most_likelier(ratio: float) -> Floats:
    return np.asarray(np.minimum(np.array(_MOST["per_match"]) / ratio, _MOST["likelier"]))


def _leaning(comparison: Comparison, m: Floats, seen: Floats, most: Floats) -> Leaning:
    if comparison.role == "wording":
        likelier = _chances(seen, np.array([level.u for level in comparison.levels])) / m
        return _by_level(comparison, np.clip(likelier, priors("things")["least_siblings"]["likelier"], most))
    if comparison.role in SETTING_APART:
        same = _PRIORS["same_option"]
        return _by_level(comparison, _chances(seen, np.array([same, *[(1 - same) / (len(m) - 1)] * (len(m) - 1)])) / m)
    return _by_slope(comparison, m, seen)


def _chances(seen: Floats, prior: Floats) -> Floats:
    return np.asarray((seen + _STRENGTH * prior) / (seen.sum() + _STRENGTH))


def _by_level(comparison: Comparison, likelier: Floats) -> Leaning:
    """What sets variants apart is the catalogue's habit: nearly all may differ in a way that one thing never does."""
    closeness, bits = comparison.closeness[1:], np.log2(likelier)
    # A level speaks for siblings no less than any closer one.
    bits = np.where(closeness[:, None] < closeness, bits, bits[:, None]).max(axis=1)
    return Leaning(slope=0, offset=0, bits=dict(zip(comparison.names[1:], bits.tolist(), strict=True)))


def _by_slope(comparison: Comparison, m: Floats, seen: Floats) -> Leaning:
    """The slope at which siblings come out as alike, on average, as those seen."""
    closeness = np.nan_to_num(comparison.closeness[1:])
    by_role = priors("things")["sibling_slopes"]
    least, prior, most = by_role.get(comparison.role, by_role["other"])
    slopes = np.linspace(least, most, 36)
    chances = m * np.exp2(-slopes[:, None] * closeness)
    means = chances @ closeness / chances.sum(axis=1)
    wanted = (seen @ closeness + _STRENGTH * np.interp(prior, slopes, means)) / (seen.sum() + _STRENGTH)
    return _normalized(comparison, m, float(np.interp(-wanted, -means, slopes)))


def _normalized(comparison: Comparison, m: Floats, slope: float) -> Leaning:
    closeness = np.nan_to_num(comparison.closeness[1:])
    return Leaning(slope=slope, offset=-float(np.log2(m @ np.exp2(-slope * closeness) / m.sum())))


def bits_for_siblings(comparisons: Sequence[Comparison], number: int, leaning: Leaning, findings: Findings) -> Floats:
    """Per pair, how much likelier the level of one comparison is for siblings than for one entity."""
    comparison, level = comparisons[number], findings.level[number]
    if leaning.bits:
        bits = np.array([leaning.bits.get(name, 0) for name in comparison.names]).take(level)
    else:
        bits = np.nan_to_num(leaning.offset - leaning.slope * comparison.closeness).take(level)
        graded = np.array([False, *(each.basis == "graded" for each in comparison.levels)])
        if graded.any():
            # A graded level's chance tells where in its tenth of the range the pair falls.
            bits += leaning.slope / 10 * np.log2(findings.chance[number]) * graded.take(level)
    if comparison.role in ("title", "wording", "coverage"):
        # Siblings that differ in an option or a serial number may well have one title.
        for other, other_level in zip(comparisons, findings.level, strict=True):
            if other.role in SETTING_APART:
                np.maximum(bits, 0, out=bits, where=other_level > 1)
    return np.asarray(bits)
