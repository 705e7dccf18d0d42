"""Values that either agree or do not."""

import numpy as np

from mdm.match.arrays import Ints
from mdm.match.comparators.base import Comparator, KeyHint
from mdm.match.frequencies import Spread
from mdm.match.levels import Comparison, Outcome, Role, exact_levels
from mdm.match.priors import prior_levels

_USUAL_CHANCE = 0.01


class ExactComparator(Comparator):
    def prepare(self) -> None:
        self.part_name, self.part = next(iter(self.values.parts.items()))
        # Nothing is known of the world beyond the file, so it is taken to be like the file.
        table = self.table(self.part_name, self.part)
        self.chance = table.share(self.part.words.digest)
        self.comparisons = (Comparison(self.name, "other", prior_levels("exact", "code")),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        a, b = self.part.at(a, b)
        return [Outcome(exact_levels(a, b, 2), self.chance.take(a))]

    def key_hints(self) -> list[KeyHint]:
        return [KeyHint(self.part_name, {"value": 0.8}, _USUAL_CHANCE)]


class SexComparator(Comparator):
    def prepare(self) -> None:
        self.part = self.values.parts["value"]
        self.chance = self.chances("value", self.part, Spread(0.5))
        role: Role = "relative" if self.attribute.of_another else "sex"
        self.comparisons = (Comparison(self.name, role, prior_levels("exact", "sex"), stable=True),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        a, b = self.part.at(a, b)
        return [Outcome(exact_levels(a, b, 2), np.maximum(self.chance.take(a), np.float32(0.2)))]
