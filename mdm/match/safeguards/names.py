"""Holds that follow from people's names."""

from mdm.match.bars import Bar
from mdm.match.model import MatchModel
from mdm.match.safeguards.base import Holds, Pairs

_SHARED = frozenset({"given", "middle", "family", "generation", "sex", "place", "street", "relative", "other"})


def hold_unproven_names(pairs: Pairs, model: MatchModel) -> Holds:
    """The names do not show that the two are one person, so something else must."""
    roles = pairs.index.roles
    if "given" not in roles:
        return
    identified = pairs.within("identifier", 1)
    reliable = ~pairs.unreliable("given")
    # A shelter's or a hospital's address, a sex and an estimated birth date fit many.
    unnamed = ~pairs.within("given", 0) & ~pairs.within("family", 0)
    yield Bar.THIN, unnamed & reliable & ~identified & ~pairs.within("email", 1)
    # Two who live or work at one address may have one given name.
    more = pairs.any_personal(roles - _SHARED, 0.5)
    yield Bar.THIN, (pairs.within("family", 0, 0.5) | pairs.differ("middle")) & reliable & ~more
    # Jr is written down because there is a namesake, and an initial fits several at one home.
    own = pairs.within("identifier", 0.5) | pairs.within("birth_date", 0.5) | pairs.within("email", 1)
    yield Bar.HOUSEMATES, pairs.at("generation", "one is marked") & reliable & ~own
    if "birth_date" in roles:
        yield Bar.HOUSEMATES, pairs.at("given", "same initial") & reliable & ~own & ~pairs.within("middle", 0.5)
    # A newborn is often registered under the mother's number.
    born_together = pairs.within("birth_date", 0.5) | ("birth_date" not in roles)
    yield Bar.TEMPORARY_NAME, pairs.at("given", "temporary name") & ~(identified & born_together)


def hold_other_names(pairs: Pairs, model: MatchModel) -> Holds:
    """The names show two people."""
    if "given" not in pairs.index.roles:
        return
    yield Bar.TWINS, pairs.at("given", "another newborn")
    yield Bar.TWO_PEOPLE, pairs.at("given", "two people")
