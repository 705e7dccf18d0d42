"""Values that belong to one entity and are mistyped rather than reworded: identifiers, phones, e-mail and websites."""

from types import MappingProxyType

import numpy as np

from mdm.match.arrays import Bools, Ints, where_true
from mdm.match.comparators.base import Comparator, KeyHint
from mdm.match.frequencies import Spread
from mdm.match.levels import Comparison, Level, Levels, Outcome, Role, exact_levels

SAME, TYPO, DIFFERENT, TWO_TYPOS, DOUBTFUL = range(1, 6)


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
    levels = (Level("same", 0.6, 1, 1, "value"), Level("typo", 0.04, 3, 0.7, "near"), Level("different", 0.36, 1, 0))

    def grade(self, a: Ints, b: Ints, x: Ints, y: Ints) -> Levels:
        level = super().grade(a, b, x, y)
        # A local number is the end of the full one.
        length, text = self.part.words.length, self.part.words.text
        uneven = where_true(length.take(x) != length.take(y))
        left, right = text[x[uneven]], text[y[uneven]]
        ends = np.strings.endswith(left, right) | np.strings.endswith(right, left)
        level[uneven[ends & (np.minimum(length[x[uneven]], length[y[uneven]]) >= 7)]] = TYPO
        return level


class EmailComparator(TokenComparator):
    role, reliability = "email", 0.7
    levels = (Level("same", 0.7, 1, 1, "value"), Level("typo", 0.05, 3, 0.7, "near"), Level("different", 0.25, 1, 0))


class WebsiteComparator(TokenComparator):
    role, reliability = "website", 0.8
    levels = (Level("same", 0.85, 1, 1, "value"), Level("typo", 0.02, 3, 0.7, "near"), Level("different", 0.13, 1, 0))


class IdentifierComparator(TokenComparator):
    role, reliability = "identifier", 0.88

    def prepare(self) -> None:
        # Without a known issuer, differing numbers forbid a match only where the data shows that they should.
        different = 0.01 if self.attribute.issuer else 0.06
        self.levels = (
            Level("same", 0.92 - different, 1, 1, "value"),
            Level("typo", 0.065, 10, 0.7, "near"),
            Level("different", different, 0.95, 0, conflict=True),
            Level("two typos", 0.005, 1e-4, 0.4),
            Level("different but doubtful", 0.01, 0.05, 0),
        )
        super().prepare()
        valid = self.values.numbers.get("valid")
        self.doubtful: Bools = np.zeros(len(self.values), bool) if valid is None else valid == 0

    def doubt(self, rows: Ints) -> None:
        """Let these values agree, but never conflict."""
        self.doubtful[rows] = True

    def grade(self, a: Ints, b: Ints, x: Ints, y: Ints) -> Levels:
        typos = int(self.number("typos"))
        edits = self.part.words.edits(x, y, 2 * typos)
        level = np.where(self.doubtful.take(a) | self.doubtful.take(b), np.uint8(DOUBTFUL), np.uint8(DIFFERENT))
        length = np.minimum(self.part.words.length.take(x), self.part.words.length.take(y))
        level[(edits <= 2 * typos) & (length >= 7)] = TWO_TYPOS
        level[(edits <= typos) & (length >= 5)] = TYPO
        return level
