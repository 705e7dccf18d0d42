"""What keeps two records or entities from being linked, whatever their weight."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Bools
from mdm.match.levels import Comparison, Levels, Role
from mdm.match.model import MatchModel
from mdm.match.siblings import SIBLINGS

# A rival is a real risk from this many of its pairs per pair of records of one entity. Small data keeps the prior.
_EVIDENT = {"one household": 0.1, "branches": 0.03}
_OWN_MARKS: tuple[Role, ...] = ("identifier", "phone", "email", "website")


class Bar(IntEnum):
    """From TWINS on, the two may well be different; from CONFLICT on, they cannot be one."""

    NONE = 0
    THIN = 1
    AMBIGUOUS = 2
    TWINS = 3
    HOUSEMATES = 4
    BRANCHES = 5
    NEIGHBOURS = 6
    VARIANTS = 7
    REVIEW_RULE = 8
    CONFLICT = 9
    FORBID_RULE = 10
    SAME_SYSTEM = 11
    JUDGEMENT = 12


REASONS: Mapping[int, str] = {
    Bar.NONE: "below the match threshold",
    Bar.THIN: "too little evidence",
    Bar.AMBIGUOUS: "fits more than one entity",
    Bar.TWINS: "possible twins",
    Bar.HOUSEMATES: "possibly two people of one household",
    Bar.BRANCHES: "possible branches",
    Bar.NEIGHBOURS: "possible neighbours",
    Bar.VARIANTS: "possible variants",
    Bar.REVIEW_RULE: "a rule asks for review",
    Bar.CONFLICT: "conflicting values",
    Bar.FORBID_RULE: "a rule forbids the match",
    Bar.SAME_SYSTEM: "both hold a record of a duplicate-free system",
    Bar.JUDGEMENT: "judged to be different",
}


class Doubts:
    """Pairs that differ just as a rival would go to review even when "same" is likelier: a false merge costs more."""

    def __init__(self, comparisons: Sequence[Comparison], model: MatchModel) -> None:
        self.comparisons, self._within = comparisons, cache(self._levels_within)
        evident = {name for name, odds in model.rivals.items() if odds.ratio > _EVIDENT.get(name, 1)}
        self.households, self.branches = "one household" in evident, "branches" in evident
        self.namesakes = "namesakes" in model.rivals
        # Where systems are duplicate-free, a variant has a better partner of its own.
        self.variants = SIBLINGS in model.rivals and not model.duplicate_free

    def _levels_within(self, role: Role, least: float, most: float) -> list[tuple[int, Bools]]:
        own = (entry for entry in enumerate(self.comparisons) if entry[1].role == role)
        return [(number, (each.closeness >= least) & (each.closeness <= most)) for number, each in own]

    def mark(self, level: Levels, bar: NDArray[np.uint8]) -> None:
        def any_of(role: Role, least: float, most: float = 1) -> Bools:
            found = np.zeros(level.shape[1], bool)
            for number, within in self._within(role, least, most):
                found |= within.take(level[number])
            return found

        named = {comparison.role for comparison in self.comparisons}
        if "given" in named:
            # An initial and a surname are nobody in particular, however rare they are in this data.
            # Nor does a whole name outweigh another birth date or identifier.
            more = [any_of(role, 0.4) for role in named - {"given", "middle", "family", "generation", "sex"}]
            by_name = any_of("given", 0.55) & ~any_of("birth_date", 0, 0) & ~any_of("identifier", 0, 0)
            bar[~np.any([by_name, *more], axis=0)] = Bar.THIN
        unproven = ~any_of("identifier", 1)
        if self.households:
            # Twins' names may be a letter apart, so a slip in the name plus one more difference is enough.
            second_sign = any_of("identifier", 0.4, 0.99) | any_of("sex", 0, 0) | any_of("middle", 0, 0)
            named_apart = any_of("given", 0, 0.49) | (any_of("given", 0, 0.85) & second_sign)
            bar[(named_apart | any_of("birth_date", 0, 0)) & unproven] = Bar.HOUSEMATES
            bar[named_apart & any_of("birth_date", 0.5) & unproven] = Bar.TWINS
        if self.branches:
            bar[any_of("street", 0, 0.4) & unproven] = Bar.BRANCHES
        if "business_name" in named:
            # Neighbours share a street and often a word of their names, but no door and no phone.
            shared = [any_of("street", 0.8), *(any_of(role, 0.5) for role in _OWN_MARKS)]
            unlike = any_of("business_name", 0, 0.55) & any_of("phone", 0, 0) & ~np.any(shared, axis=0)
            bar[unlike & (bar == Bar.NONE)] = Bar.NEIGHBOURS
        if self.namesakes:
            # Unrelated companies share a name, however rare it is in this data.
            more = [any_of(role, 0.5) for role in ("street", *_OWN_MARKS)]
            bar[(any_of("street", 0, 0.4) | any_of("place", 0, 0)) & ~np.any(more, axis=0) & (bar == 0)] = Bar.THIN
        if self.variants:
            replaced = any_of("wording", 0, 0) & ~any_of("model_number", 1)
            bar[(any_of("model_number", 0, 0.99) | replaced) & unproven] = Bar.VARIANTS
