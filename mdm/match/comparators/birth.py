"""Birth order and whether a birth was multiple, which tell twins apart; and age, which tells parent from child."""

import numpy as np

from mdm.match.arrays import Ints
from mdm.match.comparators.base import Comparator, KeyHint
from mdm.match.comparators.number import NumberComparator
from mdm.match.levels import MISSING, Comparison, Outcome, exact_levels
from mdm.match.priors import prior_levels, priors


class BirthOrderComparator(Comparator):
    def prepare(self) -> None:
        self.part = self.values.parts["value"]
        self.is_later = self.part.words.text != b"1"
        self.comparisons = (Comparison(self.name, "birth_order", prior_levels("birth", "order"), stable=True),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        a, b = self.part.at(a, b)
        level = exact_levels(a, b, 3)
        level += (level == 1) & self.is_later.take(a)
        return [Outcome(level, np.ones(len(a), np.float32))]


class MultipleBirthComparator(Comparator):
    def prepare(self) -> None:
        part = self.values.parts["value"]
        self.is_multiple = (part.words.text == b"y").take(part.codes).view(np.uint8)
        self.comparisons = (Comparison(self.name, "multiple_birth", prior_levels("birth", "multiple"), stable=True),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        level = np.array([1, 3, 2], np.uint8).take(self.is_multiple.take(a) + self.is_multiple.take(b))
        return [Outcome(level, np.ones(len(a), np.float32))]


class AgeComparator(NumberComparator):
    def prepare(self) -> None:
        # Systems write 0 or 999 for an age that they do not know.
        self.is_known = (self.value > 0) & (self.value <= priors("birth")["age"]["oldest"])
        self.comparisons = (Comparison(self.name, "age", prior_levels("birth", "age")),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        apart = np.abs(self.value.take(a) - self.value.take(b))
        level = (np.searchsorted(priors("birth")["age"]["years"], apart) + 1).astype(np.uint8)
        level[~(self.is_known.take(a) & self.is_known.take(b))] = MISSING
        return [Outcome(level, np.ones(len(a), np.float32))]

    def key_hints(self) -> list[KeyHint]:
        return []
