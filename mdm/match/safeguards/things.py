"""Variants of things that are known by their text."""

from mdm.match.bars import Bar
from mdm.match.model import MatchModel
from mdm.match.safeguards.base import Holds, Pairs
from mdm.match.siblings import SIBLINGS


def hold_variants(pairs: Pairs, model: MatchModel) -> Holds:
    # Where systems are duplicate-free, a variant has a better partner of its own.
    if SIBLINGS in model.rivals and not model.duplicate_free:
        replaced = pairs.differ("wording") & ~pairs.within("model_number", 1)
        yield Bar.VARIANTS, (pairs.within("model_number", 0, 0.99) | replaced) & ~pairs.within("identifier", 1)
