"""Groups of records, each seen as the distinct values that it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Bools, Digests, Floats, Ints, offsets_of, order_by, pack, runs, spans, where_true
from mdm.match.values import Values

# Comparing two groups costs the product of their values, so only the commonest are kept.
_MOST_VALUES = 24


class Holdings(NamedTuple):
    """One attribute's distinct values, by group."""

    offsets: Ints
    row: Ints
    bearers: Floats
    """How many of the group's records hold the value."""


@dataclass(frozen=True)
class Groups:
    """A record may be in several groups, so that a merge can be weighed before it is made."""

    count: int
    group: Ints
    record: Ints

    def holdings(self, values: Values, usable: Bools | None = None) -> Holdings:
        member, row = values.rows_of(self.record)
        if usable is not None:
            member, row = member[usable.take(row)], row[usable.take(row)]
        return _holdings(self.group.take(member), row, values.identity(row), self.count)

    def holdings_of_each(self, attributes: Sequence[Values]) -> Holdings:
        """Those of several attributes end to end: the groups are numbered on from one attribute to the next."""
        held = []
        for number, values in enumerate(attributes):
            member, row = values.rows_of(self.record)
            held.append((self.group.take(member) + number * self.count, row, values.identity(row)))
        group, row, identity = map(np.concatenate, zip(*held, strict=True))
        return _holdings(group, row, identity, len(attributes) * self.count)


def _holdings(group: Ints, row: Ints, identity: Digests, count: int) -> Holdings:
    keys = pack(group, (identity * np.uint64(0x9E3779B97F4A7C15) >> 32).view(np.int64))
    order = keys.argsort(kind="stable")  # The same row stands for equal values in any company.
    starts, bearers = runs(keys.take(order))
    kept = order.take(starts)
    group, row = keys.take(kept) >> 32, row.take(kept)
    offsets = offsets_of(group, count)
    if (offsets[1:] - offsets[:-1]).max(initial=0) > _MOST_VALUES:
        ranked = np.lexsort((-bearers, group))
        top = ranked[np.arange(len(group)) - offsets.take(group) < _MOST_VALUES]
        group, row, bearers = group.take(top), row.take(top), bearers.take(top)
        offsets = offsets_of(group, count)
    return Holdings(offsets, row, bearers.astype(np.float32))


class Members:
    """The records of some clusters."""

    def __init__(self, label: Ints, clusters: Ints) -> None:
        wanted = np.zeros(len(label), bool)
        wanted[clusters] = True
        record = where_true(wanted.take(label))
        labels = label.take(record)
        order = order_by(labels)
        self.record, self.label = record.take(order), labels.take(order)

    def paired(self, a: Ints, b: Ints, also: Ints | None = None) -> tuple[Groups, Ints, Ints]:
        """The groups of pairs of clusters, and each pair's two. A cluster of `also` joins the group of `a`."""
        if also is None:
            names, index = np.unique(np.concatenate((a, b)), return_inverse=True)
            return self._groups(names, np.arange(len(names))), index[: len(a)], index[len(a) :]
        left, right = np.arange(len(a)), np.arange(len(a), 2 * len(a))
        return self._groups(np.concatenate((a, also, b)), np.concatenate((left, left, right))), left, right

    def _groups(self, clusters: Ints, group: Ints) -> Groups:
        clusters = clusters.astype(self.label.dtype)  # Or NumPy converts all the labels for each search.
        starts = self.label.searchsorted(clusters)
        owner, position = spans(starts, self.label.searchsorted(clusters, "right") - starts)
        return Groups(int(group.max(initial=-1)) + 1, group.take(owner), self.record.take(position))
