"""Learns how systems differ: in how often their records match, and in which values cannot be relied on."""

from collections.abc import Mapping
from itertools import combinations_with_replacement

import numpy as np

from mdm.match.arrays import Bools, Floats
from mdm.match.levels import Role
from mdm.match.model import SystemPair
from mdm.match.priors import priors
from mdm.match.safeguards.base import Pairs
from mdm.match.sample import TrainingSample
from mdm.match.systems import RecordSystems

_PRIORS = priors("training")
_MAY_BE_UNRELIABLE: tuple[Role, ...] = ("given", "middle", "birth_date", "sex")


class SystemCounts:
    """Sums over the sample's pairs, by pair of systems."""

    def __init__(self, systems: RecordSystems, sample: TrainingSample) -> None:
        sizes = np.bincount(systems.code, minlength=len(systems.names))
        largest = np.sort(np.argsort(-sizes, kind="stable")[: _PRIORS["system_pairs"]["most_systems"]])
        self.names = [systems.names[code] for code in largest]
        # All smaller systems share the last place.
        place = np.full(len(sizes), len(largest))
        place[largest] = np.arange(len(largest))
        self.width, self.drawn = len(largest) + 1, sample.drawn
        a, b = (place.take(systems.code.take(side)) for side in (sample.left, sample.right))
        self.cell = np.minimum(a, b) * self.width + np.maximum(a, b)
        sizes = np.bincount(place, sizes, self.width)
        sets = np.array([*(systems.exclusive_sets.get(name, 0) for name in self.names), 0])
        possible = np.outer(sizes, sizes) * ((sets[:, None] != sets) | (sets == 0))
        self.share_of_pairs = (2 * np.triu(possible, 1) + np.diag(possible.diagonal())) / max(possible.sum(), 1)

    def pairs(self, same: Floats, rivals: Floats) -> list[SystemPair]:
        """Each pair's figures shrink towards those of all pairs, so that a few records move nothing."""
        matches, related = self._sum(same * self.drawn), self._sum(rivals * self.drawn)
        strength, least = _PRIORS["strength"]["system_pair"], _PRIORS["system_pairs"]["least_bits"]
        affinity = np.log2((matches + strength) / (matches.sum() * self.share_of_pairs + strength))
        usual = (related.sum() + 1) / (matches.sum() + 1)
        rivalry = np.log2((related + strength) / (matches * usual + strength))
        figures = np.maximum(affinity, least), np.clip(rivalry, least, -least)
        return [
            SystemPair(systems=(self.names[a], self.names[b]), affinity=figures[0][a, b], rivalry=figures[1][a, b])
            for a, b in combinations_with_replacement(range(len(self.names)), 2)
            if 0 < self.share_of_pairs[a, b] < 1
        ]

    def unreliable(
        self, pairs: Pairs, certain: Mapping[Role, Floats], same: Floats, rivals: Floats
    ) -> dict[str, list[str]]:
        """`certain` weighs each pair by how sure it is to be a match, with a role's value and without it."""
        limits, found = _PRIORS["unreliable"], {}
        has_few_rivals = self._by_system(rivals) <= limits["most_rivals"] * self._by_system(same)
        for role in _MAY_BE_UNRELIABLE:
            if role not in certain:
                continue
            wrong = certain[role] * pairs.differ(role)
            compared = self._by_system(certain[role] * pairs.within(role, 0))
            often = self._by_system(wrong) >= np.maximum(limits["least_rate"] * compared, limits["least_pairs"])
            for_it, against_it = (self._by_system(wrong * marks) for marks in _testimony(pairs, role))
            borne_out = for_it >= np.maximum(limits["least_borne_out"] * (for_it + against_it), limits["least_pairs"])
            if (chosen := often & borne_out & has_few_rivals)[:-1].any():
                found[str(role)] = [name for name, is_chosen in zip(self.names, chosen, strict=False) if is_chosen]
        return found

    def _sum(self, weights: Floats) -> Floats:
        return np.asarray(np.bincount(self.cell, weights, self.width**2), float).reshape(self.width, self.width)

    def _by_system(self, weights: Floats) -> Floats:
        table = self._sum(weights)
        return np.asarray(table.sum(axis=0) + table.sum(axis=1) - table.diagonal())


def _testimony(pairs: Pairs, role: Role) -> tuple[Bools, Bools]:
    """The pairs whose other values speak for one person, and those whose values speak for two."""
    by_number, same_number = pairs.within("identifier", 0), pairs.within("identifier", 1)
    witness: Role = "sex" if role == "given" else "given"
    other_sex = pairs.differ("sex") & (role == "given")
    return np.where(by_number, same_number, pairs.within(witness, 0.5)), np.where(by_number, ~same_number, other_sex)
