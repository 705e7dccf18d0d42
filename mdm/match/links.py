"""Links: the scored pairs of records that are worth a second look as part of whole entities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Floats, Ints, where_true
from mdm.match.rules import NO_RULE
from mdm.match.scoring import BATCH, Scorer

# Other records of the two entities can make up this many bits.
_REACH = 6


class Links(NamedTuple):
    left: Ints
    right: Ints
    weight: Floats
    bar: NDArray[np.uint8]
    rule: Ints

    @classmethod
    def joined(cls, parts: Sequence["Links"]) -> "Links":
        empty = (np.zeros(0, dtype) for dtype in (np.int32, np.int32, np.float32, np.uint8, np.int16))
        return cls(*(np.concatenate(arrays) for arrays in zip(empty, *parts, strict=True)))

    def renumbered(self, numbers: Ints) -> "Links":
        return self._replace(left=numbers.take(self.left), right=numbers.take(self.right))

    def take(self, chosen: Ints) -> "Links":
        return Links(self.left[chosen], self.right[chosen], self.weight[chosen], self.bar[chosen], self.rule[chosen])


def find_links(scorer: Scorer, left: Ints, right: Ints) -> Links:
    floor = scorer.model.settings.duplicate_threshold.bits - _REACH
    exclusive = scorer.evidence.systems.exclusive
    if exclusive.any():
        left_systems = exclusive.take(left)
        allowed = (left_systems == 0) | (left_systems != exclusive.take(right))
        left, right = left[allowed], right[allowed]
    found = []
    for start in range(0, len(left), BATCH):
        a, b = left[start : start + BATCH], right[start : start + BATCH]
        hopeful, scores = scorer.score_hopeful(a, b, floor)
        links = Links(a.take(hopeful).astype(np.int32), b.take(hopeful).astype(np.int32), *scores)
        found.append(links.take(where_true((links.weight >= floor) | (links.rule != NO_RULE))))
    return Links.joined(found)
