"""The explanations in the files that `mdm match` writes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mdm.match.arrays import Ints, where_true
from mdm.match.bars import REASONS
from mdm.match.explanation import explain
from mdm.match.groups import Members
from mdm.match.links import Links
from mdm.match.scoring import Scorer
from mdm.pipelines.matching.populations import Population

_AT_ONCE = 20_000


def explained(scorer: Scorer, parts: Sequence[Population], links: Links, label: Ints) -> pl.Series:
    """Each link's two groups of `label`, by the model that weighed them. The terms add up to the link's weight."""
    texts = np.empty(len(links.left), object)
    for part in parts:
        number = np.full(len(label), -1)
        number[part.records] = np.arange(len(part.records))
        inside = where_true((number.take(links.left) >= 0) & (number.take(links.right) >= 0))
        chosen = links.take(inside)
        chosen = chosen._replace(left=number.take(chosen.left), right=number.take(chosen.right))
        texts[inside] = _texts(part.match.matcher.scorer, chosen, number.take(label.take(part.records)))
    rest = where_true(~texts.astype(bool))
    texts[rest] = _texts(scorer, links.take(rest), label)
    return pl.Series(texts.tolist(), dtype=pl.String)


def _texts(scorer: Scorer, links: Links, label: Ints) -> list[str]:
    a, b = label.take(links.left), label.take(links.right)
    members = Members(label, np.concatenate((a, b)))
    found = (
        explanation
        for start in range(0, len(a), _AT_ONCE)
        for explanation in explain(scorer, *members.paired(a[start : start + _AT_ONCE], b[start : start + _AT_ONCE]))
    )
    return [
        str(explanation.totalling(weight, REASONS[bar] if bar else "their other records"))
        for explanation, weight, bar in zip(found, links.weight.tolist(), links.bar.tolist(), strict=True)
    ]
