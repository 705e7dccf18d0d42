"""Branches, neighbours and namesakes."""

import numpy as np

from mdm.match.bars import Bar
from mdm.match.levels import Role
from mdm.match.model import MatchModel
from mdm.match.safeguards.base import Holds, Pairs

# Branches are a real risk from this many of their pairs per pair of records of one entity.
_EVIDENT = 0.03
_CONTACTS: tuple[Role, ...] = ("identifier", "phone", "email", "website")


def hold_related_organizations(pairs: Pairs, model: MatchModel) -> Holds:
    if "namesakes" in model.rivals:
        # Unrelated companies share a name, however rare it is in this data.
        more = [pairs.within(role, 0.5) for role in ("street", *_CONTACTS)]
        yield Bar.THIN, (pairs.within("street", 0, 0.4) | pairs.differ("place")) & ~np.any(more, axis=0)
    if "business_name" in pairs.index.roles:
        # Neighbours share a street and often a word of their names, but no door and no phone.
        shared = [pairs.within("street", 0.8), *(pairs.within(role, 0.5) for role in _CONTACTS)]
        yield Bar.NEIGHBOURS, pairs.within("business_name", 0, 0.55) & pairs.differ("phone") & ~np.any(shared, axis=0)
    if "branches" in model.rivals and model.rivals["branches"].ratio > _EVIDENT:
        yield Bar.BRANCHES, pairs.within("street", 0, 0.4) & ~pairs.within("identifier", 1)
