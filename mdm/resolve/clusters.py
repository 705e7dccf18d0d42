"""Clusters of records while they grow, scored against each other as wholes."""

from concurrent.futures import Executor

import numpy as np

from mdm.match.arrays import Bools, Ints, distinct, find, items_of, offsets_of, order_by, pack, spans, where_true
from mdm.match.bars import Bar
from mdm.match.groups import Groups, Members
from mdm.match.labels import Labels
from mdm.match.scoring import Scorer, Scores

_BATCH, _WORTH_SHARING = 20_000, 4000
# Rules are checked between all records of a cluster that is made in one step, so such a cluster must be small.
_MOST_CHECKED = 40


class Clusters:
    """A cluster is named by its lowest record."""

    def __init__(self, scorer: Scorer, label: Ints, judgements: Labels, pool: Executor | None) -> None:
        self.scorer = scorer
        self.label = label
        self.apart = judgements.left[~judgements.same], judgements.right[~judgements.same]
        self._map = pool.map if pool else map

    def score(self, a: Ints, b: Ints, also: Ints | None = None) -> Scores:
        """Each cluster of `a`, joined with that of `also` if given, against that of `b`."""
        members = Members(self.label, np.concatenate((a, b) if also is None else (a, b, also)))
        # An even number of batches, so that no thread works on alone.
        size = _BATCH if self._map is map or len(a) < _WORTH_SHARING else len(a) // (len(a) // (2 * _BATCH) * 2 + 2) + 1

        def batch(start: int) -> Scores:
            chosen = slice(start, start + size)
            groups, left, right = members.paired(a[chosen], b[chosen], None if also is None else also[chosen])
            scores = self.scorer.score_groups(groups, left, right)
            exclusive = self.scorer.evidence.systems.exclusive
            if exclusive.any():
                held = exclusive.take(groups.record)
                scores.bar[_hold_same(groups, held, left, right)] = Bar.SAME_SYSTEM
            return scores

        scores = Scores(*map(np.concatenate, zip(*self._map(batch, range(0, max(len(a), 1), size)), strict=True)))
        for side in (a,) if also is None else (a, also):
            scores.bar[self.kept_apart(side, b)] = Bar.JUDGEMENT
        return scores

    def kept_apart(self, a: Ints, b: Ints) -> Bools:
        x, y = (self.label.take(records) for records in self.apart)
        return find(distinct(np.concatenate((pack(x, y), pack(y, x)))), pack(a, b))[1]

    def unsound(self, root: Ints) -> Ints:
        """Of the larger clusters that joining each cluster to its root would make, those that cannot be one entity."""
        label = root.take(self.label)
        grown = np.zeros(len(root), bool)
        grown[root[root != np.arange(len(root))]] = True
        record = where_true(grown.take(label))
        groups = Groups(len(root), label.take(record), record)
        unsound = ~self.scorer.consistent(groups)
        x, y = (label.take(records) for records in self.apart)
        unsound[x[(x == y) & grown.take(x)]] = True
        held = self.scorer.evidence.systems.exclusive.take(record)
        sets = np.sort(pack(groups.group, held)[held != 0])
        unsound[sets[1:][sets[1:] == sets[:-1]] >> 32] = True
        if any(rule.then != "merge" for rule in self.scorer.rules.rules):
            unsound[self._ruled_out(groups)] = True
        return where_true(unsound)

    def _ruled_out(self, groups: Groups) -> Ints:
        order = order_by(groups.group)
        group, record = groups.group.take(order), groups.record.take(order)
        offsets = offsets_of(group, groups.count)
        large = np.diff(offsets) > _MOST_CHECKED
        position = where_true(~large.take(group))
        owner, other = spans(position + 1, offsets.take(group.take(position) + 1) - position - 1)
        first = position.take(owner)
        ruled = [where_true(large)]
        for start in range(0, len(first), _BATCH):
            i, j = first[start : start + _BATCH], other[start : start + _BATCH]
            bar = self.scorer.score_records(record.take(i), record.take(j)).bar
            ruled.append(group.take(i[(bar == Bar.FORBID_RULE) | (bar == Bar.REVIEW_RULE)]))
        return np.concatenate(ruled)


def _hold_same(groups: Groups, held: Ints, left: Ints, right: Ints) -> Bools:
    """Whether each pair of groups holds one nonzero mark on both sides."""
    marks = distinct(pack(groups.group, held)[held != 0])
    pair, position = items_of(offsets_of(marks >> 32, groups.count), left)
    shared = find(marks, pack(right.take(pair), marks.take(position) & 0xFFFFFFFF))[1]
    return np.bincount(pair[shared], minlength=len(left)) > 0
