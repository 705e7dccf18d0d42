"""References to records of another entity type, such as two contacts' employers."""

from dataclasses import replace

from mdm.match.arrays import Ints
from mdm.match.comparators.base import KeyHint
from mdm.match.comparators.exact import ExactComparator
from mdm.match.levels import MISSING, Outcome


class ReferenceComparator(ExactComparator):
    """Two systems have other ids for one company, so only names of one scheme are compared."""

    def prepare(self) -> None:
        super().prepare()
        self.comparisons = (replace(self.comparisons[0], collective=True),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        (outcome,) = super().compare(a, b)
        left, right = self.values.parts["scheme"].at(a, b)
        outcome.level[left != right] = MISSING
        return [outcome]

    def key_hints(self) -> list[KeyHint]:
        return []
