"""Birth order, and whether a birth was multiple. Both are there to tell twins apart."""

import numpy as np

from mdm.match.arrays import Ints
from mdm.match.comparators.base import Comparator
from mdm.match.levels import Comparison, Outcome, exact_levels
from mdm.match.priors import prior_levels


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
