"""Which system each record comes from, and what the model has learnt of each pair of systems."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Bools, Floats, Ints
from mdm.match.groups import Groups
from mdm.match.model import MatchModel


@dataclass(frozen=True)
class RecordSystems:
    names: Sequence[str]
    code: Ints
    """Per record, its system's place in `names`."""
    exclusive_sets: Mapping[str, int]
    """Numbers from 1 for the sets of systems of which an entity may hold only one record."""

    @classmethod
    def of(cls, systems: Sequence[str], exclusive_sets: Mapping[str, int] | None = None) -> "RecordSystems":
        codes: dict[str, int] = {}
        code = np.array([codes.setdefault(system, len(codes)) for system in systems], np.uint16)
        return cls(list(codes), code, exclusive_sets or {})

    @classmethod
    def unknown(cls, records: int) -> "RecordSystems":
        return cls([""], np.zeros(records, np.uint16), {})

    @cached_property
    def exclusive(self) -> Ints:
        """Per record, zero or the number of its exclusive set."""
        return np.array([self.exclusive_sets.get(name, 0) for name in self.names], np.uint16).take(self.code)

    def among(self, names: Sequence[str]) -> Bools:
        """Marks the records of these systems."""
        return np.array([name in names for name in self.names], bool).take(self.code)

    def take(self, records: Ints) -> "RecordSystems":
        return replace(self, code=self.code.take(records))


class SystemTerms(NamedTuple):
    """What their systems say of some pairs."""

    affinity: Floats
    """The bits by which two records of these systems are likelier to be one than any two records are."""
    rivalry: Floats
    """The bits by which rivals are commoner there, per duplicate."""
    unreliable: Mapping[str, Bools]
    """By role, the pairs in which a side's system often has a wholly wrong value."""


class SystemTables:
    """The model's figures by system. Place 0 is for those that it does not know, which are like any other."""

    def __init__(self, model: MatchModel) -> None:
        known = {name for pair in model.system_pairs for name in pair.systems}.union(*model.unreliable.values())
        self.places = {name: place for place, name in enumerate(sorted(known), 1)}
        self.width = len(known) + 1
        self.affinity, self.rivalry = np.zeros((2, self.width, self.width), np.float32)
        for pair in model.system_pairs:
            a, b = (self.places[name] for name in pair.systems)
            self.affinity[[a, b], [b, a]], self.rivalry[[a, b], [b, a]] = pair.affinity, pair.rivalry
        self.unreliable = {
            role: np.array([False, *(name in names for name in self.places)])
            for role, names in model.unreliable.items()
        }

    def of_pairs(self, systems: RecordSystems, groups: Groups | None, left: Ints, right: Ints) -> SystemTerms:
        """For groups, the figures are means over their records."""
        places = np.array([self.places.get(name, 0) for name in systems.names], np.intp)
        if groups is None:
            a, b = places.take(systems.code.take(left)), places.take(systems.code.take(right))
            unreliable = {role: marks.take(a) | marks.take(b) for role, marks in self.unreliable.items()}
            return SystemTerms(self.affinity[a, b], self.rivalry[a, b], unreliable)
        cells = groups.group * self.width + places.take(systems.code.take(groups.record))
        held = np.bincount(cells, minlength=groups.count * self.width).reshape(groups.count, self.width)
        shares = (held / np.maximum(held.sum(axis=1, keepdims=True), 1)).astype(np.float32)
        x, y = shares.take(left, axis=0), shares.take(right, axis=0)
        affinity, rivalry = (np.einsum("pi,ij,pj->p", x, table, y) for table in (self.affinity, self.rivalry))
        unreliable = {role: np.maximum(x @ marks, y @ marks) > 0.5 for role, marks in self.unreliable.items()}
        return SystemTerms(affinity, rivalry, unreliable)
