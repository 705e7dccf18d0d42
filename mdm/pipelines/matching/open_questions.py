"""The questions that a bulk match leaves: its reviews, and its weakest merges."""

import numpy as np

from mdm.match.arrays import Ints, pack, where_true
from mdm.match.bars import REASONS
from mdm.match.links import Links
from mdm.resolve.questions import Question
from mdm.services.matching.results import MatchResults

_MOST = 3_000
"""Of each kind."""


def open_questions(results: MatchResults) -> list[Question]:
    """A question's key is its two records' rows."""
    label, order = results.resolution.label, results.match.order
    sizes, reviews, merges = np.bincount(label), results.resolution.duplicates, results.resolution.merges
    stakes = sizes.take(label.take(reviews.left)) * sizes.take(label.take(reviews.right))
    largest = np.lexsort((-reviews.weight, -stakes))[:_MOST]
    weakest = np.argsort(merges.weight, kind="stable")[:_MOST]
    judged = pack(results.match.labels.left, results.match.labels.right)

    def questions(links: Links, merged: bool, stakes: Ints) -> list[Question]:
        a, b = np.minimum(links.left, links.right), np.maximum(links.left, links.right)
        columns = order.take(a), order.take(b), links.weight, links.bar, stakes, label.take(a), label.take(b)
        new = ~np.isin(pack(a, b), judged)
        return [
            Question((row_a, row_b), merged, weight, "" if merged else REASONS[bar], stake, (entity_a, entity_b))
            for row_a, row_b, weight, bar, stake, entity_a, entity_b in zip(
                *(column[new].tolist() for column in columns), strict=True
            )
        ]

    joined = _pairs_joined(merges, label, weakest)
    return questions(reviews.take(largest), False, stakes[largest]) + questions(merges.take(weakest), True, joined)


def _pairs_joined(merges: Links, label: Ints, wanted: Ints) -> Ints:
    """For some merges, the product of their two clusters' sizes at the time."""
    entity = label.take(merges.left)
    replayed = where_true(np.isin(entity, entity.take(wanted)))
    members: dict[int, list[int]] = {}
    joined = np.ones(len(entity), np.int64)
    for place, a, b in zip(
        replayed.tolist(), merges.left[replayed].tolist(), merges.right[replayed].tolist(), strict=True
    ):
        smaller, larger = sorted((members.setdefault(a, [a]), members.setdefault(b, [b])), key=len)
        joined[place] = len(smaller) * len(larger)
        larger += smaller
        members |= dict.fromkeys(smaller, larger)
    return joined.take(wanted)
