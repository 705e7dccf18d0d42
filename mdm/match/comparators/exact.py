"""Values that either agree or do not."""

import numpy as np

from mdm.match.arrays import Bools, Ints, pack, unpack, where_true
from mdm.match.comparators.base import Comparator, KeyHint
from mdm.match.frequencies import Spread
from mdm.match.levels import Comparison, Outcome, Role, exact_levels
from mdm.match.priors import prior_levels
from mdm.match.wording import same_option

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
        level = exact_levels(a, b, 2)
        if self.comparisons[0].role != "option":
            return [Outcome(level, self.chance.take(a))]
        rest = where_true(level == 2)
        level[rest[self.same_options(a.take(rest), b.take(rest))]] = 1
        return [Outcome(level, np.maximum(self.chance.take(a), self.chance.take(b)))]

    def same_options(self, a: Ints, b: Ints) -> Bools:
        """For pairs of codes, whether they spell one size, colour or year."""
        pairs, position = np.unique(pack(a, b), return_inverse=True)
        return np.array(list(map(same_option, *map(self.part.words.strings, unpack(pairs)))), bool).take(position)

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
