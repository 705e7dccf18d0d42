"""Variants of things that are known by their text."""

from mdm.match.bars import Bar
from mdm.match.model import MatchModel
from mdm.match.safeguards.base import Holds, Pairs
from mdm.match.siblings import SIBLINGS


def hold_variants(pairs: Pairs, model: MatchModel) -> Holds:
    if SIBLINGS not in model.rivals:
        return
    is_work = "creator" in pairs.index.roles
    by_model = pairs.at("wording", "reworded around one model number")
    held = pairs.within("option", 0, 0.99) | pairs.at("wording", "another option")
    # Two machines of one model differ in nothing else, and may have the next serial number.
    held |= pairs.within("identifier", 0, 0.99)
    if not is_work:
        # The flats of a building have its name.
        held |= pairs.within("street", 0, 0.5)
        held |= pairs.at("detail_wording", "another option")
    # Many songs and books have one title.
    held |= pairs.differ("creator")
    # At twice the price or weight, it is mostly another edition or pack.
    held |= pairs.at("other", "far apart") & ~(by_model | pairs.within("model_number", 1))
    # Where systems are duplicate-free, a doubtful variant has a better partner of its own.
    if not model.duplicate_free:
        held |= pairs.within("wording", 0, 0.4) | pairs.within("title", 0, 0.1)
        held |= pairs.within("model_number", 0, 0.99) & ~by_model
        # A work may gain a subtitle. A product that gains words may be its own spare part.
        subtitled = is_work & pairs.within("coverage", 0.8)
        held |= pairs.at("wording", "one has more", "reworded") & ~subtitled
    yield Bar.VARIANTS, held & ~pairs.within("identifier", 1)


def hold_nameless(pairs: Pairs, model: MatchModel) -> Holds:
    """Where no column names the thing, nothing tells which differences are errors."""
    if pairs.index.roles <= {"other", "identifier", "place", "street"} and model.settings.weighs_rivals:
        differ = pairs.differ_anywhere() | pairs.within("identifier", 0, 0.99)
        yield Bar.VARIANTS, differ & ~pairs.within("identifier", 1)
