"""What a safeguard sees of some pairs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from mdm.match.arrays import Bools
from mdm.match.bars import Bar
from mdm.match.levels import Comparison, Levels, Role
from mdm.match.model import MatchModel


class RoleIndex:
    """Finds a model's comparisons by their role. Those that are no evidence have none."""

    def __init__(self, comparisons: Sequence[Comparison], informative: Sequence[bool]) -> None:
        self.comparisons, self.informative = comparisons, informative
        self.roles = {comparison.role for comparison in comparisons}
        self.within = cache(self._within)
        self.named = cache(self._named)

    def _within(self, role: Role, least: float, most: float) -> list[tuple[int, Bools]]:
        return [(number, (each.closeness >= least) & (each.closeness <= most)) for number, each in self._having(role)]

    def _named(self, role: Role, names: tuple[str, ...]) -> list[tuple[int, Bools]]:
        return [(number, np.isin(each.names, names)) for number, each in self._having(role)]

    def _having(self, role: Role) -> list[tuple[int, Comparison]]:
        return [entry for entry in enumerate(self.comparisons) if entry[1].role == role and self.informative[entry[0]]]


@dataclass(frozen=True)
class Pairs:
    """Each method marks the pairs in which some comparison of the role has such a level."""

    index: RoleIndex
    level: Levels
    unreliable_roles: Mapping[str, Bools] = field(default_factory=dict)

    def within(self, role: Role, least: float, most: float = 1) -> Bools:
        """A closeness in this range."""
        return self._any(self.index.within(role, least, most))

    def any_within(self, roles: Iterable[Role], least: float, most: float = 1) -> Bools:
        return self._any([table for role in roles for table in self.index.within(role, least, most)])

    def any_personal(self, roles: Iterable[Role], least: float) -> Bools:
        """As `any_within`, less what is collective."""
        tables = (table for role in roles for table in self.index.within(role, least, 1))
        return self._any([table for table in tables if not self.index.comparisons[table[0]].collective])

    def agree_besides(self, role: Role, words: Set[str]) -> Bools:
        """Wholly, in an attribute whose name has none of these words."""
        tables, comparisons = self.index.within(role, 1, 1), self.index.comparisons
        return self._any([each for each in tables if words.isdisjoint(comparisons[each[0]].name.lower().split("_"))])

    def differ(self, role: Role) -> Bools:
        return self.within(role, 0, 0)

    def differ_anywhere(self) -> Bools:
        """By more than a slip, even in what training found to be no evidence."""
        return self._any([(number, each.closeness <= 0.5) for number, each in enumerate(self.index.comparisons)])

    def differ_collectively(self) -> Bools:
        """In what many have in common, such as an employer."""
        tables = (table for role in self.index.roles for table in self.index.within(role, 0, 0))
        return self._any([table for table in tables if self.index.comparisons[table[0]].collective])

    def at(self, role: Role, *levels: str) -> Bools:
        return self._any(self.index.named(role, levels))

    def unreliable(self, role: Role) -> Bools:
        """A side's system often has this value wholly wrong, so a difference is no sign of two entities."""
        return self.unreliable_roles.get(role, np.zeros(self.level.shape[1], bool))

    def _any(self, tables: list[tuple[int, Bools]]) -> Bools:
        if not tables:
            return np.zeros(self.level.shape[1], bool)
        found: Bools = tables[0][1].take(self.level[tables[0][0]])
        for number, table in tables[1:]:
            found |= table.take(self.level[number])
        return found


Holds = Iterator[tuple[Bar, Bools]]
"""The pairs that are held back, by reason. Of several reasons, the last is given."""
Safeguard = Callable[[Pairs, MatchModel], Holds]
