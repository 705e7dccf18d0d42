"""Relatives, twins and namesakes."""

import numpy as np

from mdm.match.bars import Bar
from mdm.match.model import MatchModel
from mdm.match.safeguards.base import Holds, Pairs

_EVIDENT = 0.1


def hold_relatives(pairs: Pairs, model: MatchModel) -> Holds:
    roles = pairs.index.roles
    if "given" in roles:
        # An initial and a surname are nobody in particular, however rare they are in this data.
        # Nor does a whole name outweigh another birth date or identifier.
        more = [pairs.within(role, 0.4) for role in roles - {"given", "middle", "family", "generation", "sex"}]
        by_name = pairs.within("given", 0.55) & ~pairs.differ("birth_date") & ~pairs.differ("identifier")
        yield Bar.THIN, ~np.any([by_name, *more], axis=0)
    if "one household" in model.rivals and model.rivals["one household"].ratio > _EVIDENT:
        unproven = ~pairs.within("identifier", 1)
        # Twins' names may be a letter apart, so a slip in the name plus one more difference is enough.
        second_sign = pairs.within("identifier", 0.4, 0.99) | pairs.differ("sex") | pairs.differ("middle")
        named_apart = pairs.within("given", 0, 0.49) | (pairs.within("given", 0, 0.85) & second_sign)
        yield Bar.HOUSEMATES, (named_apart | pairs.differ("birth_date")) & unproven
        yield Bar.TWINS, named_apart & pairs.within("birth_date", 0.5) & unproven
