"""Explains the links of a bulk match."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import isnan
from typing import TypeVar

import numpy as np

from mdm.match.arrays import Ints, distinct, where_true
from mdm.match.bars import REASONS
from mdm.match.corpus import Corpus, Excerpted
from mdm.match.explanation import Explanation, explain
from mdm.match.groups import Groups, Members
from mdm.match.links import Links
from mdm.match.scoring import Scorer
from mdm.pipelines.matching.populations import Population

_AT_ONCE = 20_000
T = TypeVar("T")


def explained(
    corpus: Corpus, parts: Sequence[Population], links: Links, label: Ints, form: Callable[[Explanation], T]
) -> list[T]:
    """Each link's two groups of `label`, by the model that weighed them. The terms add up to the link's weight."""
    found = np.empty(len(links.left), object)
    for part in parts:
        number = np.full(len(label), -1)
        number[part.records] = np.arange(len(part.records))
        inside = where_true((number.take(links.left) >= 0) & (number.take(links.right) >= 0))
        chosen = links.take(inside)
        chosen = chosen._replace(left=number.take(chosen.left), right=number.take(chosen.right))
        of_part = _explain(part.match.matcher.corpus, chosen, number.take(label.take(part.records)))
        found[inside] = list(map(form, of_part))
    rest = where_true(~found.astype(bool))
    found[rest] = list(map(form, _explain(corpus, links.take(rest), label)))
    return list(found)


def _explain(corpus: Corpus, links: Links, label: Ints) -> Iterator[Explanation]:
    a, b = label.take(links.left), label.take(links.right)
    members = Members(label, np.concatenate((a, b)))
    batches = [
        members.paired(a[start : start + _AT_ONCE], b[start : start + _AT_ONCE]) for start in range(0, len(a), _AT_ONCE)
    ]

    def of_batch(excerpted: Excerpted, batch: tuple[Groups, Ints, Ints]) -> list[Explanation]:
        excerpt, (groups, left, right) = excerpted(None), batch
        groups = replace(groups, record=excerpt.places(groups.record))
        return explain(Scorer(excerpt.evidence, corpus.model), groups, left, right)

    excerpts = corpus.excerpts(distinct(groups.record) for groups, _, _ in batches)
    found = chain.from_iterable(map(of_batch, excerpts, batches))
    for explanation, weight, bar in zip(found, links.weight.tolist(), links.bar.tolist(), strict=True):
        known = None if isnan(weight) else weight
        yield explanation.totalling(known, REASONS[bar] if bar else "their other records")
