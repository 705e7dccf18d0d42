"""The `matching` section of `mdm.yaml`. Every setting is optional."""

import math
from math import isqrt
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mdm.model.settings import Settings, short_form

SearchLevel = Literal["narrow", "typical", "wide", "exhaustive"]
Curve = Literal["linear", "gentle", "steep", "step"]
Measure = Literal["jaro_winkler", "levenshtein", "token_sort", "token_set"]
OrganizationIs = Literal["site", "company"]


class Threshold(Settings):
    """A probability, or the same thing as a weight in bits. A bare number is a probability. No probability is ever
    written as more than 0.999999."""

    probability: float | None = Field(default=None, gt=0, lt=1)
    """The chance that the two are one."""
    weight: float | None = None
    """The base-2 logarithm of those odds."""

    _short = short_form("probability", int, float, str)

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.probability is None) == (self.weight is None):
            raise ValueError("give either a probability or a weight")
        return self

    @property
    def chance(self) -> float:
        return 1 / (1 + math.exp2(min(-self.bits, 1000)))

    @property
    def bits(self) -> float:
        if self.probability is None:
            return self.weight or 0.0
        return math.log2(self.probability / (1 - self.probability))


class AttributeMatching(Settings):
    comparator: str | None = None
    """`exact`, `string`, `text`, `identifier` or a plug-in. The default follows the attribute's kind. The others take
    the attribute as one text."""
    parameters: dict[str, Annotated[float | str, Field(union_mode="left_to_right")]] = {}
    """The comparator's own, such as `close` or `typos`."""
    by_subtype: bool = False
    """Compare child rows only within one subtype: billing with billing."""


class Weights(Settings):
    """Weights for one comparison, in place of learnt ones."""

    m: float | None = Field(default=None, gt=0, lt=1)
    """The chance that two records of one entity agree."""
    u: float | None = Field(default=None, gt=0, lt=1)
    """The chance that two strangers agree."""
    agreement: float | None = Field(default=None, ge=-60, le=60)
    """The weight of full agreement in bits, in place of `m` and `u`."""
    disagreement: float | None = Field(default=None, ge=-60, le=60)
    """The weight of full disagreement in bits."""
    curve: Curve = "linear"
    """How the weight falls from agreement to disagreement as values grow less alike. `gentle` is the square root of
    their closeness, and `steep` the cube."""
    levels: dict[str, float] = {}
    """Weights of single levels, by name."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        given = [value is not None for value in (self.m, self.u, self.agreement, self.disagreement)]
        if given not in ([True, True, False, False], [False, False, True, True]) and (any(given) or not self.levels):
            raise ValueError("give m and u, or agreement and disagreement, or levels")
        return self

    @property
    def span(self) -> tuple[float, float] | None:
        """The weights of full disagreement and of full agreement."""
        if self.m is not None and self.u is not None:
            return math.log2((1 - self.m) / (1 - self.u)), math.log2(self.m / self.u)
        if self.agreement is not None and self.disagreement is not None:
            return self.disagreement, self.agreement
        return None


class Similar(Settings):
    """A condition on the text of two values."""

    at_least: float = Field(gt=0, le=1)
    """The least similarity that meets the condition."""
    measure: Measure = "jaro_winkler"
    """How similarity is measured."""


class Rule(Settings):
    """Decides a pair, whatever its weight, when all its conditions hold. The first such rule wins."""

    name: str
    """Names the rule in explanations and on the links that it makes."""
    when: dict[str, str | list[str] | Similar] = Field(min_length=1)
    """Per comparison: `exact`, `fuzzy`, `different`, `missing` or level names. Per part: a similarity."""
    then: Literal["merge", "review", "forbid"]
    """What becomes of the pair. No rule overrides a conflict, a duplicate-free system or a label."""


class Key(Settings):
    """Records are compared when they agree on all parts of some key. A bare list stands for its parts.

    An encoding is `:firstN`, `:lastN`, `:soundex`, `:nysiis`, `:metaphone`, `:french` or a plug-in. Besides the
    standard parts, there are these:

    - `person_name`: `any_order` (given and family, either way round), `any_order_fuzzy` (their first three letters),
      `either`, and `rare` (`any_order`, where a namesake is unlikely).
    - `address`: `line` (house number and street, or PO box).
    - `business_name` and `text`: `any_order`, `word_pairs` (of its four rarest words), `rare_words`, `uncommon_words`
      and `start`.
    - `coordinates`: `cell`.
    """

    parts: list[str] = Field(min_length=1)
    """Each is `attribute` or `attribute.part`, perhaps with an encoding such as `:soundex` or `:first4`."""
    split_by: list[str] | None = None
    """Further parts that divide an oversized block, in turn. Chosen from the data when absent."""
    max_block: int | None = Field(default=None, ge=2)
    """Replaces the entity type's `max_block`."""
    max_comparisons: int | None = Field(default=None, ge=1)
    """Per block: another way to say how large one may be."""
    empty: Literal["skip", "group"] = "skip"
    """Whether a record that lacks a part has no such key, or shares it with others that lack it."""

    def limit(self, usual: int) -> int:
        """The most records that a block may have."""
        if self.max_comparisons:
            return max(min(self.max_block or self.max_comparisons, (1 + isqrt(1 + 8 * self.max_comparisons)) // 2), 2)
        return self.max_block or usual

    _short = short_form("parts", list)


class Matching(Settings):
    match_threshold: Threshold = Threshold(probability=0.7)
    """From here two are merged."""
    duplicate_threshold: Threshold = Threshold(probability=0.05)
    """From here they go to review."""
    organization_is: OrganizationIs | Literal["auto"] = "site"
    """What one organization is. As a `site`, each branch is an entity of its own. As a `company`, its branches and
    former addresses are one entity. With `auto`, which `mdm init` writes, training works it out from the data.
    Companies *move* if at least 10 are seen at a second address with the same name and contact, and at most twice as
    many with the name alone. `auto` chooses `company` if they move or most names have a legal form, unless names at
    four or more addresses prevail. A `company` at two addresses with nothing else in common merges only if companies
    move, the legal form is the same, and the name has a rare word or the city agrees. `auto` is warier: without a
    shared identifier, it joins two addresses only for names with a legal form, where companies move. A `site` at two
    addresses merges if the data has no branches, and the phone and the district agree."""
    prior_weight: float | None = Field(default=None, ge=-60, le=60)
    """The weight of a pair before any evidence. Learnt when absent; 0 makes a weight the plain sum of its parts."""
    rivals: bool | None = None
    """Weigh a match against relatives, twins and branches too. By default, unless the prior weight is given."""
    attributes: dict[str, AttributeMatching] = {}
    """How each attribute is compared."""
    weights: dict[str, Weights] = {}
    """By comparison, in place of learnt ones. They are not adjusted for frequency."""
    rules: list[Rule] = []
    """They decide a pair whatever its weight."""
    keys: list[Key] = []
    """They choose the pairs to compare."""
    automatic_keys: bool | None = None
    """Choose keys from the data. By default, only when none are configured."""
    search: SearchLevel = "typical"
    """How widely automatic keys search. From 1.5 million records on, each level allows more keys and candidates."""
    max_block: int = Field(default=200, ge=2)
    """The records in a block before it is split. In a block that large, a live write meets the newest 24. An entity of
    more than 48 records is compared by its oldest 24, its newest 24, and those that bear on the decision."""
    labels: str | None = None
    """A CSV file of pairs known to be the same or different."""

    @property
    def weighs_rivals(self) -> bool:
        return self.prior_weight is None if self.rivals is None else self.rivals

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.duplicate_threshold.bits > self.match_threshold.bits:
            raise ValueError("duplicate_threshold must not be above match_threshold")
        return self
