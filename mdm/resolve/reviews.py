"""Chooses, of the pairs of entities that stayed apart, those that are worth a steward's time."""

import numpy as np

from mdm.match.arrays import Bools, Floats, Ints, order_by, runs, spans
from mdm.match.bars import Bar
from mdm.match.links import Links

_PARTNERS = 3
"""An entity brings this many of its likeliest partners, so the list grows with the entities, not their pairs."""


def shortlisted(edges: Links, ends: tuple[Ints, Ints], arrivals: bool) -> Bools:
    """The edges that are among the likeliest of either of their entities, and those that a rule asks for.

    With `arrivals`, only the right ends have all their edges here, so only they can say which are their likeliest.
    """
    kept: Bools = edges.bar == Bar.REVIEW_RULE
    kept[_likeliest(edges.weight, ends[1:] if arrivals else ends)] = True
    return kept


def _likeliest(weight: Floats, ends: tuple[Ints, ...]) -> Ints:
    order = np.argsort(-weight, kind="stable")
    entity = np.column_stack(ends)[order].ravel()
    grouped = order_by(entity)
    starts, counts = runs(entity.take(grouped))
    return order.take(grouped.take(spans(starts, np.minimum(counts, _PARTNERS))[1]) // len(ends))
