"""Numbers and coordinates, graded by how far apart they are."""

from types import MappingProxyType

import numpy as np

from mdm.match.arrays import Digests, Floats, Ints, combine, mix
from mdm.match.comparators.base import Comparator, Entries, KeyHint
from mdm.match.levels import MISSING, Comparison, Outcome
from mdm.match.priors import prior_levels, priors

_EARTH_METRES = 6_371_000


def _graded(distance: Floats, limits: list[float], chance: Floats) -> list[Outcome]:
    return [Outcome((np.searchsorted(limits, distance) + 1).astype(np.uint8), chance)]


def _digests(numbers: Floats) -> Digests:
    return mix((numbers + 0.0).view(np.uint64) + np.uint64(1))


class NumberComparator(Comparator):
    """Limits are shares of the larger number, or plain differences with `scale: absolute`."""

    defaults = MappingProxyType({"close": 0.05, "similar": 0.25, "scale": "relative"})

    def arrange(self) -> None:
        self.value = self.values.numbers["value"]

    def prepare(self) -> None:
        digests = _digests(self.value)
        self.chance = self.frequencies.of("value", digests).share(digests)
        self.comparisons = (Comparison(self.name, "other", prior_levels("things", "number")),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        left, right = self.value.take(a), self.value.take(b)
        distance = np.abs(left - right)
        limits = [0, self.number("close"), self.number("similar")]
        if self.parameters["scale"] == "absolute":
            return _graded(distance, limits, self.chance.take(a))
        distance /= np.maximum(np.maximum(np.abs(left), np.abs(right)), 1e-300)
        far_apart = max(priors("things")["number"]["far_apart"], limits[-1])
        (outcome,) = _graded(distance, [*limits, far_apart], self.chance.take(a))
        if self.comparisons[0].role != "option":
            # Systems write zero for a price or weight that they do not know.
            outcome.level[(left == 0) != (right == 0)] = MISSING
        return [outcome]

    def key_hints(self) -> list[KeyHint]:
        chance, collision = priors("things")["number"]["key"]
        return [KeyHint("value", {"value": chance}, collision)]

    def derived_parts(self) -> list[str]:
        return ["value"]

    def derived(self, part: str) -> Entries:
        return Entries(self.values.record, _digests(self.value))


class CoordinatesComparator(Comparator):
    """Limits are metres along the earth's surface."""

    defaults = MappingProxyType({"same": 25, "close": 200, "similar": 2000})

    def arrange(self) -> None:
        latitude, longitude = (np.radians(self.values.numbers[name]) for name in ("latitude", "longitude"))
        across = np.cos(latitude)
        self.point = _EARTH_METRES * np.column_stack(
            (across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude))
        )

    def prepare(self) -> None:
        self.comparisons = (Comparison(self.name, "street", prior_levels("things", "coordinates")),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        distance = np.linalg.norm(self.point[a] - self.point[b], axis=1)
        return _graded(distance, [self.number(name) for name in self.defaults], np.ones(len(a), np.float32))

    def key_hints(self) -> list[KeyHint]:
        chance, collision = priors("things")["coordinates"]["key"]
        return [KeyHint("cell", {"point": chance}, collision)]

    def derived_parts(self) -> list[str]:
        return ["cell"]

    def derived(self, part: str) -> Entries:
        """Cells of three shifted grids, so that neighbours seldom fall across a border in all of them."""
        cells = [
            combine(*(_digests(axis) for axis in (np.floor(self.point / (4 * self.number("close")) + shift) + shift).T))
            for shift in (0, 1 / 3, 2 / 3)
        ]
        return Entries(np.repeat(self.values.record, len(cells)), np.column_stack(cells).ravel())
