"""Finds columns of no known meaning that repeat other evidence, such as initials, an age or a district."""

from collections.abc import Sequence
from itertools import combinations
from math import log2

from mdm.match.arrays import combine_present, where_true
from mdm.match.levels import Comparison
from mdm.match.model import Overlap
from mdm.match.part_statistics import PartSample, PartStatistics, colliding

_RECORDS = 8000
_LEAST_PAIRS = 20
_MOST_PARTS = 40


def find_overlaps(comparisons: Sequence[Comparison], statistics: PartStatistics) -> list[Overlap]:
    roles = {comparison.name: comparison.role for comparison in comparisons}
    named = [
        (fact if fact in roles else part.attribute, part)
        for part in statistics.parts
        for fact in part.facts
        if len(part.facts) == 1
    ]
    overlaps = [
        Overlap(first=[first], second=[second], share=share)
        for (first, a), (second, b) in combinations(named[:_MOST_PARTS], 2)
        if a.attribute != b.attribute and {first, second} <= roles.keys() and "other" in (roles[first], roles[second])
        if (share := _shared_information(a, b, statistics))
    ]
    return _forest(overlaps)


def _shared_information(a: PartSample, b: PartSample, statistics: PartStatistics) -> float:
    """Of the bits in the less telling of two parts, the share that agreement on the other already gives."""
    both = where_true((a.first != 0) & (b.first != 0))
    both = both[:: max(len(both) // _RECORDS, 1)]
    pairs = len(both) * (len(both) - 1) / 2
    first, second = a.first.take(both), b.first.take(both)
    # Duplicates agree on everything, so only a clear excess over them shows that strangers do.
    joint, duplicates = combine_present(first, second), 1.5 * statistics.duplicates * pairs
    for third in [part for part in statistics.parts if part.attribute not in (a.attribute, b.attribute)][:1]:
        duplicates = max(
            duplicates, 2 * colliding(combine_present(joint, third.first.take(both))) / third.agrees.mean()
        )
    together = colliding(joint) - duplicates
    if together < _LEAST_PAIRS:
        return 0
    alone = colliding(first), colliding(second)
    lift = log2(together * pairs / (alone[0] * alone[1]))
    return min(lift / log2(pairs / max(alone)), 1) if lift > 1 else 0


def _forest(overlaps: list[Overlap]) -> list[Overlap]:
    """The strongest overlaps that make no cycle: three copies of a column must count once, not nought times."""
    tree: dict[str, set[str]] = {}
    kept = []
    for overlap in sorted(overlaps, key=lambda overlap: -overlap.share):
        first, second = (tree.get(name, {name}) for name in (*overlap.first, *overlap.second))
        if first != second:
            tree |= dict.fromkeys(first | second, first | second)
            kept.append(overlap)
    return kept
