"""Variants of things that are known by their text."""

from mdm.match.bars import Bar
from mdm.match.model import MatchModel
from mdm.match.safeguards.base import Holds, Pairs
from mdm.match.siblings import SIBLINGS


def hold_variants(pairs: Pairs, model: MatchModel) -> Holds:
    if SIBLINGS not in model.rivals:
        return
    held = pairs.within("option", 0, 0.99) | pairs.at("wording", "another option")
    by_model = pairs.at("wording", "reworded around one model number")
    # At twice the price or weight, it is mostly another edition or pack.
    held |= pairs.at("other", "far apart") & ~(by_model | pairs.within("model_number", 1))
    # Where systems are duplicate-free, a doubtful variant has a better partner of its own.
    if not model.duplicate_free:
        held |= pairs.within("wording", 0, 0.5) | pairs.within("title", 0, 0.1)
        held |= pairs.within("model_number", 0, 0.99) & ~by_model
        # A work by the same people may gain a subtitle. A product that gains words may be its own spare part.
        held |= pairs.at("wording", "one has more") & ~pairs.within("creator", 0.4)
    yield Bar.VARIANTS, held & ~pairs.within("identifier", 1)
