"""People's names: given, middle and family name, and generation."""

from dataclasses import replace
from types import MappingProxyType

import numpy as np

from mdm.match.arrays import Bools, Digests, Floats, Ints, mix, where_true
from mdm.match.comparators.base import Comparator, Entries, KeyHint
from mdm.match.frequencies import Spread
from mdm.match.levels import MISSING, Comparison, Level, Levels, Outcome, Role, exact_levels
from mdm.match.nicknames import Nicknames
from mdm.match.values import Part

GIVEN = (
    Level("same", 0.75, 1, 1, "value"),
    Level("nickname", 0.09, 0.6, 0.9, "near"),
    Level("typo", 0.07, 0.2, 0.8, "near"),
    Level("short form", 0.02, 0.2, 0.7, "near"),
    Level("similar", 0.025, 0.7, 0.45, "near"),
    Level("middle name", 0.015, 1, 0.5, "near"),
    Level("different", 0.03, 0.98, 0, most=0.25),
    Level("same initial", 0.93, 0.075, 0.5, context=1),
    Level("other initial", 0.07, 0.925, 0, context=1),
    Level("fits the middle initial", 0.01, 0.03, 0.3),
    Level("mistyped nickname", 0.01, 0.3, 0.6, "near"),
)
SAME, NICKNAME, TYPO, SHORT, SIMILAR, AS_MIDDLE, DIFFERENT, INITIAL, OTHER_INITIAL, AS_INITIAL = range(1, 11)
MISTYPED_NICKNAME = 11

FAMILY = (
    Level("same", 0.82, 1, 1, "value"),
    Level("typo", 0.09, 0.3, 0.8, "near"),
    Level("part", 0.02, 0.5, 0.7, "near"),
    Level("similar", 0.02, 1, 0.5, "near"),
    Level("different", 0.05, 0.99, 0, most=0.25),
)
FAMILY_TYPO, FAMILY_PART, FAMILY_SIMILAR, FAMILY_DIFFERENT = range(2, 6)

MIDDLE = (
    Level("same", 0.88, 1, 1, "value"),
    Level("similar", 0.08, 1, 0.7, "near"),
    Level("different", 0.04, 0.98, 0),
    Level("same initial", 0.97, 0.08, 0.6, context=1),
    Level("other initial", 0.03, 0.92, 0, context=1),
)
MIDDLE_SIMILAR, MIDDLE_DIFFERENT, MIDDLE_INITIAL, MIDDLE_OTHER_INITIAL = range(2, 6)

GENERATION = (Level("same", 0.995, 0.5, 1), Level("different", 0.005, 0.5, 0, conflict=True))

# Names are seldom swapped, so agreement found by swapping them is worth less; far less if only one agrees.
_SWAP_DOUBT, _HALF_SWAP_DOUBT = 4, 100
# A spelling with at least this share of the other's bearers is a name of its own rather than a slip.
_ESTABLISHED = 0.03
_RARE_NAME = 5e-5
_WRONG_ORDER = 100


class PersonNameComparator(Comparator):
    defaults = MappingProxyType({"similar": 0.87})

    def arrange(self) -> None:
        self.words = self.values.parts["given"].words
        self._put_in_order()
        parts = self.values.parts
        self.given, self.middle, self.family = parts["given"], parts["middle"], parts["family"]
        self.generation = parts["generation"]

    def prepare(self) -> None:
        self.initial = self.words.bytes[:, 0].copy()
        self.is_initial = (self.words.length == 1) | (self.words.bytes[:, 1] == ord(" "))
        self.given_chance = self.chances("given", self.given, Spread(0.003))
        self.family_chance = self.chances("family", self.family, Spread(0.0005))
        self.nicknames = Nicknames(self.words)
        self.rare = ~self.nicknames.known & (~self.listed | (self.given_chance < _RARE_NAME))
        own: tuple[tuple[Role, tuple[Level, ...]], ...] = (
            ("given", GIVEN), ("family", FAMILY), ("middle", MIDDLE), ("generation", GENERATION),
        )  # fmt: skip
        # Somebody else's name, such as a mother's, says nothing about twins and namesakes.
        self.comparisons = tuple(
            Comparison(
                f"{self.name}.{role}", "relative" if self.attribute.of_another else role, levels, role == "given"
            )
            for role, levels in own
        )

    def _put_in_order(self) -> None:
        """Names typed into each other's fields go where the data usually has them, so that keys find them too."""
        parts, digest = self.values.parts, self.words.digest
        as_given, as_family = (self.table(role, parts[role]).counts_of(digest) for role in ("given", "family"))
        self.listed = as_given > 0
        given, family = parts["given"].codes, parts["family"].codes
        # How much likelier each word is to be a family name than a given one; a missing name says nothing.
        lean = (as_family + 1) / (as_given + 1)
        doubt = np.where((given == 0) | (family == 0), np.float32(1.5), np.float32(_WRONG_ORDER))
        wrong = where_true(lean.take(given) > doubt * lean.take(family))
        if len(wrong):
            given, family = given.copy(), family.copy()
            given[wrong], family[wrong] = family[wrong], given[wrong]
            turned = {"given": Part(given, self.words), "family": Part(family, self.words)}
            self.values = replace(self.values, parts=parts | turned)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        (given_a, given_b), (family_a, family_b) = self.given.at(a, b), self.family.at(a, b)
        middle_a, middle_b = self.middle.at(a, b)
        swapped, doubt = self._swapped(given_a, family_a, given_b, family_b)
        if len(swapped):
            # The side that reads less plausibly is turned round, so that the order of a and b does not matter.
            odd_a, odd_b = (
                self._oddness(given_a[swapped], family_a[swapped]),
                self._oddness(given_b[swapped], family_b[swapped]),
            )
            turn_a = odd_a > odd_b
            for given, family, turned in ((given_a, family_a, swapped[turn_a]), (given_b, family_b, swapped[~turn_a])):
                given[turned], family[turned] = family[turned], given[turned]
        outcomes = [
            self._given(given_a, given_b, middle_a, middle_b),
            self._family(family_a, family_b, middle_a, middle_b),
        ]
        self._find_mistyped_nicknames(outcomes[0], outcomes[1], given_a, given_b)
        for outcome in outcomes if len(swapped) else ():
            outcome.chance[swapped] = np.minimum(outcome.chance[swapped] * doubt, 1)
        generation = Outcome(exact_levels(*self.generation.at(a, b), 2), np.ones(len(a), np.float32))
        return [*outcomes, self._middle(middle_a, middle_b), generation]

    def _oddness(self, given: Ints, family: Ints) -> Floats:
        def plausible(first: Ints, last: Ints) -> Floats:
            chances = np.where(first == 0, 0.1, self.given_chance[first])
            return chances * np.where(last == 0, 0.1, self.family_chance[last])

        # The digest settles ties.
        return plausible(family, given) / plausible(given, family) * (1 + self.words.digest[given] / 2.0**80)

    def _swapped(self, given_a: Ints, family_a: Ints, given_b: Ints, family_b: Ints) -> tuple[Ints, Floats]:
        first, second = (given_a == family_b) & (given_a != 0), (family_a == given_b) & (given_b != 0)
        crossed = where_true((first | second) & (given_a != given_b) & (family_a != family_b))
        if not len(crossed):
            return crossed, np.ones(0)
        x = np.where(first[crossed], family_a[crossed], given_a[crossed])
        y = np.where(first[crossed], given_b[crossed], family_b[crossed])
        fits = (x == 0) | (y == 0) | (self.words.similarity(x, y) >= 0.8) | self.nicknames.related(x, y)
        fits |= (self.is_initial[x] | self.is_initial[y]) & (self.initial[x] == self.initial[y])
        return crossed, np.where(fits, _SWAP_DOUBT, _HALF_SWAP_DOUBT)

    def _spelling(self, a: Ints, b: Ints) -> tuple[Ints, Bools, Bools, Ints]:
        """Of differing words, those that may be alike; which are one error apart, which similar; the shorter length."""
        close = where_true(self.words.may_resemble(a, b))
        if not len(close):
            return close, close > 0, close > 0, close
        x, y = a.take(close), b.take(close)
        shorter = np.minimum(self.words.length.take(x), self.words.length.take(y))
        edits = self.words.edits(x, y, 2)
        similar = (edits == 2) & (shorter >= 5)
        rest = where_true(~similar & (edits > 1) & (self.initial.take(x) == self.initial.take(y)))
        similar[rest] = self.words.similarity(x.take(rest), y.take(rest)) >= self.number("similar")
        return close, edits == 1, similar, shorter

    def _initials(self, level: Levels, a: Ints, b: Ints, same: int, other: int) -> None:
        short = where_true((self.is_initial.take(a) | self.is_initial.take(b)) & (level != MISSING))
        level[short] = np.where(self.initial.take(a.take(short)) == self.initial.take(b.take(short)), same, other)

    def _given(self, a: Ints, b: Ints, middle_a: Ints, middle_b: Ints) -> Outcome:
        level = exact_levels(a, b, DIFFERENT)
        self._initials(level, a, b, INITIAL, OTHER_INITIAL)
        chance_a, chance_b = self.given_chance.take(a), self.given_chance.take(b)
        chance = np.maximum(chance_a, chance_b)

        rest = where_true(level == DIFFERENT)
        if not len(rest):
            return Outcome(level, chance)
        x, y, middle_x, middle_y = a.take(rest), b.take(rest), middle_a.take(rest), middle_b.take(rest)
        found = np.full(len(rest), DIFFERENT, np.uint8)
        for given, middle in ((x, middle_y), (y, middle_x)):
            found[self.is_initial.take(middle) & (self.initial.take(middle) == self.initial.take(given))] = AS_INITIAL
        found[(x == middle_y) | (y == middle_x)] = AS_MIDDLE
        close, typo, similar, shorter = self._spelling(x, y)
        x_close, y_close, at = x.take(close), y.take(close), rest.take(close)
        both_names = self.listed[x_close] & self.listed[y_close]
        both_names &= np.minimum(chance_a[at], chance_b[at]) >= _ESTABLISHED * chance[at]
        found[close[similar | typo]] = SIMILAR
        found[close[(shorter >= 3) & self.words.one_starts_other(x_close, y_close) & ~typo]] = SHORT
        found[close[typo & ~both_names & (shorter >= 3)]] = TYPO
        found[self.nicknames.related(x, y)] = NICKNAME
        level[rest] = found
        return Outcome(level, chance)

    def _find_mistyped_nicknames(self, given: Outcome, family: Outcome, a: Ints, b: Ints) -> None:
        """Dear, so only where the family name leaves hope and one given name is too rare to be meant."""
        unlike = (given.level == DIFFERENT) | (given.level == SIMILAR) | (given.level == AS_INITIAL)
        hopeful = where_true(unlike & (family.level != FAMILY_DIFFERENT))
        if not len(hopeful):
            return
        for slip, other in ((a.take(hopeful), b.take(hopeful)), (b.take(hopeful), a.take(hopeful))):
            asked = where_true(self.rare.take(slip) & self.nicknames.known.take(other))
            found = self.nicknames.related_but_mistyped(slip.take(asked), other.take(asked))
            given.level[hopeful[asked[found]]] = MISTYPED_NICKNAME

    def _family(self, a: Ints, b: Ints, middle_a: Ints, middle_b: Ints) -> Outcome:
        level = exact_levels(a, b, FAMILY_DIFFERENT)
        outcome = Outcome(level, np.maximum(self.family_chance.take(a), self.family_chance.take(b)))
        rest = where_true(level == FAMILY_DIFFERENT)
        if not len(rest):
            return outcome
        x, y = a.take(rest), b.take(rest)
        close, typo, similar, shorter = self._spelling(x, y)
        at = rest.take(close)
        level[at[similar | typo]] = FAMILY_SIMILAR
        level[at[(shorter >= 3) & self.words.one_holds_other(x.take(close), y.take(close))]] = FAMILY_PART
        level[at[typo & (shorter >= 3)]] = FAMILY_TYPO
        # A first surname, or a maiden name, often stands as the middle name.
        level[rest[(x == middle_b.take(rest)) | (y == middle_a.take(rest))]] = FAMILY_PART
        return outcome

    def _middle(self, a: Ints, b: Ints) -> Outcome:
        level = exact_levels(a, b, MIDDLE_DIFFERENT)
        self._initials(level, a, b, MIDDLE_INITIAL, MIDDLE_OTHER_INITIAL)
        outcome = Outcome(level, np.maximum(self.given_chance.take(a), self.given_chance.take(b)))
        rest = where_true(level == MIDDLE_DIFFERENT)
        if not len(rest):
            return outcome
        x, y = a.take(rest), b.take(rest)
        close, typo, similar, _ = self._spelling(x, y)
        level[rest[close[typo | similar | self.words.one_holds_other(x[close], y[close])]]] = MIDDLE_SIMILAR
        level[rest[self.nicknames.related(x, y)]] = MIDDLE_SIMILAR
        return outcome

    def may_conflict(self) -> Bools:
        return np.not_equal(self.generation.codes, 0)

    def key_hints(self) -> list[KeyHint]:
        return [
            KeyHint("any_order", {"given": 0.68, "family": 0.82}, 2e-6),
            KeyHint("family", {"family": 0.8}, 5e-4),
            KeyHint("family:first3", {"family": 0.86}, 4e-3),
            KeyHint("given", {"given": 0.66}, 3e-3),
            KeyHint("given:first2", {"given": 0.8}, 0.02),
        ]

    def derived_parts(self) -> list[str]:
        return ["any_order", "any_order_fuzzy", "either"]

    def derived(self, part: str) -> Entries:
        digest: Digests = self.words.prefixes(3).digest if part == "any_order_fuzzy" else self.words.digest
        given, family = digest.take(self.given.codes), digest.take(self.family.codes)
        if part == "either":
            return Entries(np.repeat(self.values.record, 2), np.column_stack((given, family)).ravel())
        return Entries(self.values.record, np.where((given == 0) | (family == 0), np.uint64(0), mix(given + family)))
