"""Records that were standardized together, as columns. A large run takes each of its pools from a few of these."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdm.match.arrays import inverse
from mdm.match.values import Values, joined_values


class Encoded:
    def __init__(self, values: dict[str, Values]) -> None:
        self.values = values
        self._texts: dict[str, list[list[str]]] = {}

    def texts(self, attribute: str) -> list[list[str]]:
        """Each record's values of an attribute that has one part."""
        if attribute not in self._texts:
            values = self.values[attribute]
            part, ends = values.parts["value"], values.offsets.tolist()
            texts = part.words.strings(part.codes)
            self._texts[attribute] = list(map(texts.__getitem__, map(slice, ends, ends[1:])))
        return self._texts[attribute]


class Place(NamedTuple):
    among: Encoded
    record: int


def values_at(places: Sequence[Place]) -> dict[str, Values]:
    """By attribute, the values of these records in this order."""
    positions: dict[Encoded, list[int]] = {}
    for position, (among, _) in enumerate(places):
        positions.setdefault(among, []).append(position)
    records = np.array([place.record for place in places], np.intp)
    wanted = {among: records.take(some) for among, some in positions.items()}
    order = inverse(np.concatenate(list(positions.values())))
    return {
        name: joined_values([among.values[name].of_records(some) for among, some in wanted.items()]).reordered(order)
        for name in places[0].among.values
    }
