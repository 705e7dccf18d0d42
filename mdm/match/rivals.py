"""Explanations of a likeness other than "one entity", and the weight of a pair against them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from mdm.match.arrays import Floats
from mdm.match.comparing import Findings
from mdm.match.levels import Comparison, Role
from mdm.match.model import MatchModel, Overlap, RivalOdds
from mdm.match.odds import Ratios
from mdm.match.priors import priors
from mdm.match.siblings import PRIOR_RATIO, SIBLINGS, bits_for_siblings, prior_leanings
from mdm.model.matching import OrganizationIs

STRANGERS = "strangers"


@dataclass(frozen=True)
class Rival:
    """Two entities that have some values in common. In the others they are as strangers are."""

    name: str
    reason: str
    ratio: float
    shares: Mapping[Role, float]
    needs: Sequence[Sequence[Role]]
    """The rival can be told from a match only if the data has a role from each of these."""
    follows: str | None = None
    """Too like a match to be counted apart: its number stays in proportion to this rival's."""
    alike: Mapping[Role, Mapping[str, float]] = field(default_factory=dict)
    """Levels that such a pair reaches by design rather than by error, with their chances."""
    fixed: Sequence[Role] = ("identifier",)
    """Shares that are not learnt, because a rival free to share these could pass for the entity itself."""
    only_for: OrganizationIs | None = None


RIVALS = tuple(
    Rival(name, **table)
    for file in ("rivals_of_people", "rivals_of_organizations")
    for name, table in priors(file).items()
)
BY_NAME = {rival.name: rival for rival in RIVALS}


def prior_rivals(comparisons: Sequence[Comparison], organization_is: OrganizationIs) -> dict[str, RivalOdds]:
    roles = {comparison.role for comparison in comparisons}
    if "title" in roles and not roles & {"given", "business_name"}:
        return {SIBLINGS: RivalOdds(ratio=PRIOR_RATIO, leanings=prior_leanings(comparisons))}
    return {
        rival.name: RivalOdds(
            ratio=rival.ratio,
            shares={each.name: rival.shares[each.role] for each in comparisons if each.role in rival.shares},
        )
        for rival in RIVALS
        if rival.only_for in (None, organization_is) and all(roles.intersection(options) for options in rival.needs)
    }


def prior_overlaps(comparisons: Sequence[Comparison]) -> list[Overlap]:
    """A home has a phone and a mailbox, a given name tells the sex, and a description or a website repeats a name."""

    def having(*roles: Role) -> list[str]:
        return [comparison.name for comparison in comparisons if comparison.role in roles]

    home, phone, email = having("place", "street"), having("phone"), having("email")
    title = having("title")
    pairs = (
        (home, phone, 0.6), (home, email, 0.5), (phone, email, 0.5), (having("given"), having("sex"), 0.9),
        (title, having("model_number"), 0.5), (title, having("detail"), 0.6),
        (title, having("wording"), 1), (having("business_name"), having("website"), 0.5),
    )  # fmt: skip
    return [Overlap(first=first, second=second, share=share) for first, second, share in pairs if first and second]


class Weigher:
    """Turns the comparisons' results, as arrays of comparison by pair, into weights: base-2 logarithms of odds."""

    def __init__(self, comparisons: Sequence[Comparison], model: MatchModel) -> None:
        given = model.settings.prior_weight
        self.prior = model.prior + model.calibration if given is None else given
        self.names = [STRANGERS, *model.rivals]
        index = {comparison.name: number for number, comparison in enumerate(comparisons)}
        self.overlaps = [
            ([index[name] for name in overlap.first], [index[name] for name in overlap.second], overlap.share)
            for overlap in model.overlaps
            if not model.settings.weights.keys() & {*overlap.first, *overlap.second}
        ]
        self.ratios = [odds.ratio * 2 ** -(model.scarcity + model.calibration) for odds in model.rivals.values()]
        m = [Ratios(comparison, model).m for comparison in comparisons]
        self.comparisons, self.siblings = comparisons, model.rivals.get(SIBLINGS)
        self.tables = [
            [
                _table(BY_NAME[name], odds.shares.get(each.name, 0), each, own)
                for each, own in zip(comparisons, m, strict=True)
            ]
            if name in BY_NAME
            else []
            for name, odds in model.rivals.items()
        ]

    def evidence(self, ratio: Floats) -> Floats:
        """The bits for one entity against strangers."""
        bits = np.log2(ratio)
        total: Floats = bits.sum(axis=0)
        for first, second, share in self.overlaps:
            total -= share * np.maximum(np.minimum(bits[first].sum(axis=0), bits[second].sum(axis=0)), 0)
        return total

    def against(self, findings: Findings, evidence: Floats) -> Floats:
        """The odds of each explanation against one entity, as an array of explanation by pair."""
        level, ratio = findings.level, findings.ratio
        odds = np.empty((len(self.names), ratio.shape[1]))
        odds[0] = np.exp2(-np.clip(evidence + self.prior, -500, 500), dtype=np.float64)
        inverse = 1 / ratio
        for own, prior, tables in zip(odds[1:], self.ratios, self.tables, strict=True):
            own[:] = prior
            for number, table in enumerate(tables):
                if table == "independent":
                    own *= inverse[number]
                elif not isinstance(table, str):
                    apart, together = table
                    at = level[number].astype(np.intp)
                    own *= apart.take(at) * inverse[number] + together.take(at)
        if self.siblings:
            for comparison, own_level, chance in zip(self.comparisons, level, findings.chance, strict=True):
                leaning = self.siblings.leanings[comparison.name]
                odds[self.names.index(SIBLINGS)] *= np.exp2(bits_for_siblings(comparison, leaning, own_level, chance))
        return odds


def _table(
    rival: Rival, share: float, comparison: Comparison, m: Floats
) -> Literal["shared", "independent"] | tuple[Floats, Floats]:
    """By level, how a rival's likelihood divides into a strangers' part and a part like one entity's."""
    alike = np.array([rival.alike.get(comparison.role, {}).get(name, 0) for name in comparison.names])
    if share in (0, 1) and not alike.any():
        return "shared" if share else "independent"
    apart, together = np.full(len(m), 1 - share - alike.sum()), share + alike / m
    apart[0], together[0] = 0, 1
    return apart.astype(np.float32), together.astype(np.float32)
