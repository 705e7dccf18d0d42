"""Values that belong to one entity and are mistyped rather than reworded: identifiers, phones, e-mail and websites."""

import re
from types import MappingProxyType

import numpy as np

from mdm.match.arrays import Bools, Ints, where_true
from mdm.match.comparators.base import Comparator, KeyHint
from mdm.match.frequencies import Spread
from mdm.match.levels import Comparison, Level, Levels, Outcome, Role, exact_levels
from mdm.match.priors import prior_levels
from mdm.standardize.identifier import is_register

SAME, TYPO, DIFFERENT, TWO_TYPOS, DOUBTFUL, NEXT_NUMBER = range(1, 7)
RENUMBERED = 4
"""The last level of an e-mail address."""
_DIGITS, _MAILBOX_DIGITS = re.compile(r"\d+"), 2
_SERIAL_END = 3
"""Numbers given out one after another differ in so many last characters, a check digit included."""


class TokenComparator(Comparator):
    """Same, one typing error apart, or different."""

    defaults = MappingProxyType({"typos": 1})
    role: Role = "other"
    levels: tuple[Level, ...]
    reliability: float

    def prepare(self) -> None:
        self.part_name, self.part = next(iter(self.values.parts.items()))
        self.chance = self.chances(self.part_name, self.part, Spread(1e-6, personal=True))
        self.comparisons = (Comparison(self.name, self.role, self.levels, self.role == "identifier"),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        x, y = self.part.at(a, b)
        level = exact_levels(x, y, DIFFERENT)
        if len(rest := where_true(level == DIFFERENT)):
            level[rest] = self.grade(a.take(rest), b.take(rest), x.take(rest), y.take(rest))
        return [Outcome(level, np.maximum(self.chance.take(x), self.chance.take(y)))]

    def grade(self, a: Ints, b: Ints, x: Ints, y: Ints) -> Levels:
        """The levels of rows `a` and `b`, whose codes `x` and `y` differ."""
        typos = int(self.number("typos"))
        return np.where(self.part.words.edits(x, y, typos) <= typos, np.uint8(TYPO), np.uint8(DIFFERENT))

    def key_hints(self) -> list[KeyHint]:
        return [KeyHint(self.part_name, {"value": self.reliability}, 1e-7)]


class PhoneComparator(TokenComparator):
    role, reliability = "phone", 0.5
    levels = prior_levels("token", "phone")

    def grade(self, a: Ints, b: Ints, x: Ints, y: Ints) -> Levels:
        level = super().grade(a, b, x, y)
        # A local number is the end of the full one.
        length, text = self.part.words.length, self.part.words.text
        if len(uneven := where_true(length.take(x) != length.take(y))):
            left, right = text[x[uneven]], text[y[uneven]]
            ends = np.strings.endswith(left, right) | np.strings.endswith(right, left)
            level[uneven[ends & (np.minimum(length[x[uneven]], length[y[uneven]]) >= 7)]] = TYPO
        return level


class EmailComparator(TokenComparator):
    role, reliability = "email", 0.7
    levels = prior_levels("token", "email")

    def grade(self, a: Ints, b: Ints, x: Ints, y: Ints) -> Levels:
        typos, words = int(self.number("typos")), self.part.words
        edits = words.edits(x, y, max(typos, _MAILBOX_DIGITS))
        level = np.where(edits <= typos, np.uint8(TYPO), np.uint8(DIFFERENT))
        # A host tells namesakes apart by a number: jsmith, jsmith2, jsmith31.
        if len(near := where_true(edits <= _MAILBOX_DIGITS)):
            pairs = zip(words.strings(x.take(near)), words.strings(y.take(near)), strict=True)
            level[near[[_DIGITS.sub("", one) == _DIGITS.sub("", other) for one, other in pairs]]] = RENUMBERED
        return level


class WebsiteComparator(TokenComparator):
    role, reliability = "website", 0.8
    levels = prior_levels("token", "website")


class IdentifierComparator(TokenComparator):
    role, reliability = "identifier", 0.88

    def prepare(self) -> None:
        self.is_register = is_register(self.attribute.issuer)
        kind = "register" if self.is_register else "issued" if self.attribute.issuer else "unknown"
        self.levels = prior_levels("token", f"{kind}_identifier")
        super().prepare()
        self.comparisons = (Comparison(self.name, self.role, self.levels, stable=True, binding=self.is_register),)
        self.doubtful: Bools = np.zeros(len(self.values), bool)

    def arrange(self) -> None:
        """A number that its issuer cannot have given out is no evidence."""
        valid = self.values.numbers.get("valid")
        if valid is not None and not valid.all():
            self.values = self.values.take(where_true(valid != 0))

    def doubt(self, rows: Ints) -> None:
        """Let these values agree, but never conflict."""
        self.doubtful[rows] = True

    def grade(self, a: Ints, b: Ints, x: Ints, y: Ints) -> Levels:
        if self.is_register:
            return np.full(len(a), DIFFERENT, np.uint8)
        typos = int(self.number("typos"))
        edits = self.part.words.edits(x, y, 2 * typos)
        level = np.where(self.doubtful.take(a) | self.doubtful.take(b), np.uint8(DOUBTFUL), np.uint8(DIFFERENT))
        length = np.minimum(self.part.words.length.take(x), self.part.words.length.take(y))
        level[(edits <= 2 * typos) & (length >= 7)] = TWO_TYPOS
        level[(edits <= typos) & (length >= 5)] = TYPO
        if len(slips := where_true(level == TYPO)):
            left, right = (self.part.words.text[codes.take(slips)] for codes in (x, y))
            starts = (np.strings.slice(text, 0, -_SERIAL_END) for text in (left, right))
            level[slips[np.equal(*starts)]] = NEXT_NUMBER
        return level
