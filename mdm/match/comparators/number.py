"""Numbers and coordinates, graded by how far apart they are."""

from types import MappingProxyType

import numpy as np

from mdm.match.arrays import Digests, Floats, Ints, combine, mix
from mdm.match.comparators.base import Comparator, Entries, KeyHint
from mdm.match.levels import Comparison, Level, Outcome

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
        levels = (
            Level("same", 0.45, 1, 1, "value"),
            Level("close", 0.2, 0.03, 0.8),
            Level("similar", 0.2, 0.12, 0.5),
            Level("different", 0.15, 0.84, 0),
        )
        self.comparisons = (Comparison(self.name, "other", levels),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        left, right = self.value.take(a), self.value.take(b)
        distance = np.abs(left - right)
        if self.parameters["scale"] != "absolute":
            distance /= np.maximum(np.maximum(np.abs(left), np.abs(right)), 1e-300)
        return _graded(distance, [0, self.number("close"), self.number("similar")], self.chance.take(a))

    def key_hints(self) -> list[KeyHint]:
        return [KeyHint("value", {"value": 0.4}, 0.01)]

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
        levels = (
            Level("same", 0.55, 1e-4, 1),
            Level("close", 0.3, 1e-3, 0.8),
            Level("similar", 0.1, 0.02, 0.4),
            Level("different", 0.05, 0.98, 0),
        )
        self.comparisons = (Comparison(self.name, "street", levels),)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        distance = np.linalg.norm(self.point[a] - self.point[b], axis=1)
        return _graded(distance, [self.number(name) for name in self.defaults], np.ones(len(a), np.float32))

    def key_hints(self) -> list[KeyHint]:
        return [KeyHint("cell", {"point": 0.85}, 1e-5)]

    def derived_parts(self) -> list[str]:
        return ["cell"]

    def derived(self, part: str) -> Entries:
        """Cells of three shifted grids, so that neighbours seldom fall across a border in all of them."""
        cells = [
            combine(*(_digests(axis) for axis in (np.floor(self.point / (4 * self.number("close")) + shift) + shift).T))
            for shift in (0, 1 / 3, 2 / 3)
        ]
        return Entries(np.repeat(self.values.record, len(cells)), np.column_stack(cells).ravel())
