"""The questions that a bulk match leaves: its reviews, and its weakest merges."""

import numpy as np

from mdm.match.arrays import Ints, pack, where_true
from mdm.match.bars import REASONS
from mdm.match.links import Links
from mdm.match.scoring import probability
from mdm.pipelines.matching.run import MatchRun
from mdm.resolve.questions import Question, among_each_other

_MOST_APART, _MOST_MERGED = 1_500, 600
_DOUBT = 2
"""Weights are divided by this for a first, rough choice among very many reviews."""


def open_questions(run: MatchRun) -> list[Question]:
    """A question's key is its two records' rows."""
    match, (label, merges, reviews, *_) = run.results.match, run.results.resolution
    sizes, judged = np.bincount(label), pack(match.labels.left, match.labels.right)

    def questions(links: Links, merged: bool, sides: Ints, explained_as: Ints) -> list[Question]:
        a, b = np.minimum(links.left, links.right), np.maximum(links.left, links.right)
        rows, entities = match.order.take(np.column_stack((a, b))), label.take(np.column_stack((a, b)))
        new = where_true(~np.isin(pack(a, b), judged))
        columns = (column[new].tolist() for column in (rows, links.weight, links.bar, sides, entities))
        return [
            Question(tuple(key), merged, weight, "" if merged else REASONS[bar], tuple(size), tuple(ends)).explained(
                why
            )
            for key, weight, bar, size, ends, why in zip(
                *columns, run.explain(links.take(new), explained_as, lambda why: why), strict=True
            )
        ]

    sides = sizes.take(label.take(np.column_stack((reviews.left, reviews.right))))
    largest = np.argsort(-sides.prod(axis=1) * probability(reviews.weight / _DOUBT), kind="stable")[:_MOST_APART]
    weakest = np.argsort(merges.weight, kind="stable")[:_MOST_MERGED]
    apart = questions(reviews.take(largest), False, sides[largest], label)
    merged = questions(merges.take(weakest), True, _sides_joined(merges, label, weakest), np.arange(len(label)))
    return among_each_other(apart + merged)


def _sides_joined(merges: Links, label: Ints, wanted: Ints) -> Ints:
    """For some merges, their two clusters' sizes at the time."""
    entity = label.take(merges.left)
    replayed = where_true(np.isin(entity, entity.take(wanted)))
    members: dict[int, list[int]] = {}
    joined = np.ones((len(entity), 2), np.int64)
    for place, a, b in zip(
        replayed.tolist(), merges.left[replayed].tolist(), merges.right[replayed].tolist(), strict=True
    ):
        smaller, larger = sorted((members.setdefault(a, [a]), members.setdefault(b, [b])), key=len)
        joined[place] = len(smaller), len(larger)
        larger += smaller
        members |= dict.fromkeys(smaller, larger)
    return joined[wanted]
