"""People's names: given, middle and family name, and generation."""

from dataclasses import replace
from functools import cached_property, partial
from types import MappingProxyType

import numpy as np

from mdm.match.arrays import Bools, Digests, Floats, Ints, mix, where_true
from mdm.match.comparators.base import Comparator, Entries, KeyHint
from mdm.match.frequencies import COMMON
from mdm.match.levels import Comparison, Outcome, Role, exact_levels
from mdm.match.memo import Memo
from mdm.match.names.regrouping import Regrouper
from mdm.match.names.stand_ins import StandIns
from mdm.match.names.vocabulary import (
    INITIAL,
    MISTYPED_NICKNAME,
    NICKNAME,
    OTHER_INITIAL,
    SHORT,
    SIMILAR,
    TYPO,
    Names,
    Vocabulary,
)
from mdm.match.priors import prior_levels, priors
from mdm.match.values import Part

_ROLES: tuple[Role, ...] = ("given", "family", "middle", "generation")
_LEVELS = {role: prior_levels("person_name", role) for role in _ROLES}
_SWAPS = priors("person_name")["swaps"]
_OF_MEN, _OF_WOMEN = (frozenset(priors("person_name")["titles"][sex]) for sex in ("men", "women"))
_ONE_IS_MARKED = 3
_RARE = 1 / 16
"""The namesakes that a rare name is expected to have. With more, the name alone begins to merge strangers."""


class PersonNameComparator(Comparator):
    defaults = MappingProxyType({"similar": 0.87})

    def arrange(self) -> None:
        self.words = self.values.parts["given"].words
        self._put_in_order()
        parts = self.values.parts
        self.given, self.middle, self.family = parts["given"], parts["middle"], parts["family"]
        self.generation, self.title = parts["generation"], parts["title"]

    def prepare(self) -> None:
        self.names = Names(self.given.codes, self.middle.codes, self.family.codes)
        given, family = self.table("given", self.given), self.table("family", self.family)
        vocabulary_of = partial(Vocabulary, given=given, family=family, similar=self.number("similar"))
        self.vocabulary = vocabulary_of(self.words)
        self.regrouper = Regrouper(self.vocabulary, self.names, vocabulary_of)
        self._memo = Memo.if_worthwhile(self.names, outcomes=3)
        has_stand_ins = any(len(self.values.parts[part].words) > 1 for part in ("temporary", "partner"))
        self.stand_ins = StandIns(self.values) if has_stand_ins else None
        # Somebody else's name, such as a mother's, says nothing about twins and namesakes.
        self.comparisons = tuple(
            Comparison(
                f"{self.name}.{role}", "relative" if self.attribute.of_another else role, levels, role == "given"
            )
            for role, levels in _LEVELS.items()
        )

    @cached_property
    def _generations(self) -> Ints:
        """By row. The First is also Senior; but the Second may be a nephew, and so another than Junior."""
        words, codes = self.generation.words, self.generation.codes
        first, senior = (where_true(words.text == word) for word in (b"i", b"sr"))
        return np.where(codes == first[0], senior[0], codes).astype(codes.dtype) if len(first) * len(senior) else codes

    @cached_property
    def _sexes(self) -> Ints:
        """By row, 1 for a man's title and -1 for a woman's."""
        titles = (set(text.split()) for text in self.title.words.strings())
        sexes = [bool(words & _OF_MEN) - bool(words & _OF_WOMEN) for words in titles]
        return np.array(sexes, np.int8).take(self.title.codes)

    def _put_in_order(self) -> None:
        """Names typed into each other's fields go where the data usually has them, so that keys find them too."""
        parts, digest = self.values.parts, self.words.digest
        as_given, as_family = (self.table(role, parts[role]).counts_of(digest) for role in ("given", "family"))
        given, family = parts["given"].codes, parts["family"].codes
        # How much likelier each word is to be a family name than a given one; a missing name says nothing.
        lean = (as_family + 1) / (as_given + 1)
        doubt = np.where(
            (given == 0) | (family == 0), *np.array([_SWAPS["lone_name"], _SWAPS["wrong_order"]], np.float32)
        )
        wrong = where_true(lean.take(given) > doubt * lean.take(family))
        if len(wrong):
            given, family = given.copy(), family.copy()
            given[wrong], family[wrong] = family[wrong], given[wrong]
            turned = {"given": Part(given, self.words), "family": Part(family, self.words)}
            self.values = replace(self.values, parts=parts | turned)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        outcomes = self._memo.outcomes(a, b, self._compare_names) if self._memo else self._compare_names(a, b)
        if self.stand_ins:
            at = where_true(self.stand_ins.rows.take(a) | self.stand_ins.rows.take(b))
            outcomes[0].level[at] = self.stand_ins.given_levels(a.take(at), b.take(at), outcomes[0].level.take(at))
        generation = np.zeros(len(a), np.uint8)
        if len(self.generation.words) > 1:
            x, y = self._generations.take(a), self._generations.take(b)
            generation = exact_levels(x, y, 2)
            generation[(x == 0) != (y == 0)] = _ONE_IS_MARKED
        if len(self.title.words) > 1:
            # Mr and Mrs may share an initial, or have names as alike as Daniel and Daniele.
            given, opposite = outcomes[0].level, self._sexes.take(a) * self._sexes.take(b) < 0
            given[opposite & (given == INITIAL)] = OTHER_INITIAL
            given[opposite & np.isin(given, (NICKNAME, TYPO, SHORT, MISTYPED_NICKNAME))] = SIMILAR
        return [*outcomes, Outcome(generation, np.ones(len(a), np.float32))]

    def _compare_names(self, a: Ints, b: Ints) -> list[Outcome]:
        left, right = self.names.take(a), self.names.take(b)
        swapped, doubt = self._turn_swapped(left, right)
        outcomes = self.vocabulary.compare(left, right)
        for outcome in outcomes[:2] if len(swapped) else ():
            outcome.chance[swapped] = np.minimum(outcome.chance[swapped] * doubt, 1)
        self.regrouper.look_again(a, b, outcomes, swapped)
        return outcomes

    def _turn_swapped(self, a: Names, b: Names) -> tuple[Ints, Floats]:
        """Turns one side of the pairs whose names are crossed. Gives those pairs, and how much to doubt each."""
        first, second = (a.given == b.family) & (a.given != 0), (a.family == b.given) & (b.given != 0)
        crossed = where_true((first | second) & (a.given != b.given) & (a.family != b.family))
        if not len(crossed):
            return crossed, np.ones(0)
        x = np.where(first[crossed], a.family[crossed], a.given[crossed])
        y = np.where(first[crossed], b.given[crossed], b.family[crossed])
        known = self.vocabulary
        fits = (x == 0) | (y == 0) | (self.words.similarity(x, y) >= 0.8) | known.nicknames.related(x, y)
        fits |= (known.is_initial[x] | known.is_initial[y]) & (known.initial[x] == known.initial[y])
        # The side that reads less plausibly is turned round, so that the order of a and b does not matter.
        turn_a = self._oddness(a.take(crossed)) > self._oddness(b.take(crossed))
        for side, turned in ((a, crossed[turn_a]), (b, crossed[~turn_a])):
            side.given[turned], side.family[turned] = side.family[turned], side.given[turned]
        return crossed, np.where(fits, _SWAPS["both_agree"], _SWAPS["one_agrees"])

    def _oddness(self, names: Names) -> Floats:
        def plausible(first: Ints, last: Ints) -> Floats:
            chances = np.where(first == 0, 0.1, self.vocabulary.given_chance[first])
            return chances * np.where(last == 0, 0.1, self.vocabulary.family_chance[last])

        given, _, family = names
        # The digest settles ties.
        return plausible(family, given) / plausible(given, family) * (1 + self.words.digest[given] / 2.0**80)

    def may_clash(self, misnamed: Bools) -> Bools:
        return np.not_equal(self.generation.codes, 0) | ~misnamed.take(self.values.record)

    def key_hints(self) -> list[KeyHint]:
        return [
            KeyHint("any_order", {"given": 0.68, "family": 0.82}, 2e-6),
            KeyHint("family", {"family": 0.8}, 5e-4),
            KeyHint("family:first3", {"family": 0.86}, 4e-3),
            KeyHint("given", {"given": 0.66}, 3e-3),
            KeyHint("given:first2", {"given": 0.8}, 0.02),
            KeyHint("middle:first1", {"middle": 0.9}, 0.06, narrowing=True),
        ]

    def derived_parts(self) -> list[str]:
        return ["any_order", "any_order_fuzzy", "either", "rare"]

    def derived(self, part: str) -> Entries:
        digest: Digests = self.words.prefixes(3).digest if part == "any_order_fuzzy" else self.words.digest
        given, family = digest.take(self.given.codes), digest.take(self.family.codes)
        if part == "either":
            return Entries(np.repeat(self.values.record, 2), np.column_stack((given, family)).ravel())
        lacking = (given == 0) | (family == 0)
        if part == "rare":
            lacking |= self._are_common()
        return Entries(self.values.record, np.where(lacking, np.uint64(0), mix(given + family)))

    def _are_common(self) -> Bools:
        """By row, whether a namesake is to be expected. It rests on counts that an erasure leaves as they are."""
        given, family = self.table("given", self.given), self.table("family", self.family)
        bearers = [
            np.maximum(table.counts_of(self.words.digest), COMMON / 2).take(part.codes)
            for table, part in ((given, self.given), (family, self.family))
        ]
        result: Bools = bearers[0] * bearers[1] > _RARE * given.total
        return result
