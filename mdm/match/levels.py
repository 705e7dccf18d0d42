"""Comparisons and their labelled levels, with the priors that training starts from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Bools, Floats, Ints

MISSING = 0
"""The level of any comparison when a side has no value. It weighs nothing."""

Role = Literal[
    "given", "middle", "family", "generation", "sex", "birth_date", "birth_order", "multiple_birth", "relative",
    "age", "identifier", "place", "street", "phone", "email", "website",
    "business_name", "business_words", "legal_form",
    "title", "model_number", "wording", "coverage", "option", "creator", "detail", "detail_wording",
    "other",
]  # fmt: skip
"""What a comparison says about an entity, which decides who else may share the value."""

INDIVIDUAL_ROLES: tuple[Role, ...] = ("given", "birth_date", "sex", "birth_order", "identifier", "business_name")
"""What tells an entity from those around it, who may share all the rest."""
TEXT_ROLES: tuple[Role, ...] = ("title", "model_number", "wording", "coverage", "creator", "detail", "detail_wording")

Levels = NDArray[np.uint8]


@dataclass(frozen=True)
class Level:
    name: str
    m: float
    """The chance of this level for two records of one entity."""
    u: float
    """The chance of it for strangers; for the bases `value` and `near`, as a multiple of the value's frequency."""
    closeness: float
    """From 1, the same, to 0, nothing alike. Levels from a half up count as agreement. NaN: nothing to compare."""
    basis: Literal["plain", "value", "near", "graded"] = "plain"
    """Whether `u` is learnt as it stands, is a fixed multiple of the value's frequency, or is learnt as such.
    A graded level is learnt as it stands, and tilted by where in the level's range a pair falls."""
    context: int = 0
    """Levels compete only within a context, such as "one side has only an initial"."""
    most: float = 1
    """A cap on `m`, without which training could drift into calling strangers a match."""
    conflict: bool = False
    """Two records at this level cannot be one entity."""
    clash: bool = False
    """Two records at this level are not joined merely because a third fits both."""
    vague: bool = False
    """Of several pairs of values, it gives the level only if no others compare: an initial fits many names."""


@dataclass(frozen=True)
class Comparison:
    name: str
    role: Role
    levels: tuple[Level, ...]
    """Numbered from 1."""
    stable: bool = False
    """The true value never changes, so several records on each side that disagree are more than a typing error."""
    key_part: str | None = None
    """The part on which records at the best level agree, if the comparison is not named after it."""
    conditional: bool = False
    """It is made only of values that are alike. Random pairs seldom are, so its u stays as assumed."""
    binding: bool = True
    """Its levels of conflict keep two records apart whatever the data shows."""
    weighs: bool = True
    """If not, it looks again at values that another comparison has weighed, and only tells a match from its rivals.
    Of several pairs of values, the one at the earliest level then counts."""
    collective: bool = False
    """Strangers have one value as a matter of course, as colleagues have an employer."""

    @cached_property
    def names(self) -> list[str]:
        return ["missing", *(level.name for level in self.levels)]

    @cached_property
    def closeness(self) -> Floats:
        return np.array([np.nan, *(level.closeness for level in self.levels)])

    @cached_property
    def contexts(self) -> Ints:
        """Without the missing level."""
        return np.array([level.context for level in self.levels])

    @cached_property
    def compared(self) -> Bools:
        return ~np.isnan(self.closeness)

    @cached_property
    def agrees(self) -> Bools:
        return self.closeness >= 0.5

    @cached_property
    def by_frequency(self) -> Bools:
        return np.array([False, *(level.basis != "plain" for level in self.levels)])


class Outcome(NamedTuple):
    """One comparison's result for pairs of values."""

    level: Levels
    chance: Floats
    """The value's frequency, for the levels that weigh by it."""


def exact_levels(a: NDArray[np.generic], b: NDArray[np.generic], different: int) -> Levels:
    """Level 1 for equal codes, `different` for others, and missing where either is zero."""
    level: Levels = (a != b).view(np.uint8) * (different - 1) + 1
    level *= np.logical_and(a, b)
    return level
