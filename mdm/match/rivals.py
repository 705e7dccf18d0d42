"""Explanations of a likeness other than "one entity", and the evidence that is largely one fact."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mdm.match.levels import Comparison, Role
from mdm.match.model import Overlap, RivalOdds
from mdm.match.priors import priors
from mdm.match.siblings import PRIOR_RATIO, SIBLINGS, prior_leanings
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
    """Too like a match to be counted apart: there are at least `ratio` of them for each of this rival,
    and they share at least as much."""
    alike: Mapping[Role, Mapping[str, float]] = field(default_factory=dict)
    """Levels that such a pair reaches by design rather than by error, with their chances."""
    most_per_match: Mapping[Role, Mapping[str, float]] = field(default_factory=dict)
    """For some of those levels, the most such pairs for each pair of one entity at that level."""
    avoids: Mapping[Role, Mapping[str, float]] = field(default_factory=dict)
    """Levels that such a pair reaches less often than strangers do, with the factors."""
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
        (home, phone, 0.55), (home, email, 0.45), (phone, email, 0.45), (having("given"), having("sex"), 0.9),
        (having("family"), having("relative"), 1),
        (title, having("model_number"), 0.5), (title, having("detail"), 0.6),
        (having("creator", "detail"), having("detail_wording"), 1),
        (having("business_name"), having("website"), 0.5),
    )  # fmt: skip
    return [Overlap(first=first, second=second, share=share) for first, second, share in pairs if first and second]
