"""What somebody has judged, which both the training and the resolver heed."""

from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Bools, Floats, Ints, pack

HELD = -np.inf
"""In place of a pair's weight: a safeguard held it back, so its answer says nothing of the weights."""
IMPLIED = np.inf
"""In place of a pair's weight: nobody looked at it, but it belongs to an entity that was judged as a whole."""


class Labels(NamedTuple):
    """Pairs of records known to be one entity, or known not to be."""

    left: Ints
    right: Ints
    same: Bools
    weight: Floats | None = None
    """What their entities weighed when the pair was put up for review, less any calibration. NaN if unknown."""

    @property
    def weights(self) -> Floats:
        return np.full(len(self.same), np.nan) if self.weight is None else self.weight

    @property
    def seen(self) -> "Labels":
        """Those to learn from. The others may share little, and would teach that little is enough."""
        return self._take(self.weights != IMPLIED)

    def overruled_by(self, later: "Labels") -> "Labels":
        """Both sets, with the later word on a pair that is in both. In each pair the lower record comes first."""
        left, right, same = (np.concatenate(arrays) for arrays in zip(later[:3], self[:3], strict=True))
        left, right = np.minimum(left, right), np.maximum(left, right)
        kept = np.unique(pack(left, right), return_index=True)[1]
        return Labels(left, right, same, np.concatenate((later.weights, self.weights)))._take(kept)

    def _take(self, chosen: Ints | Bools) -> "Labels":
        return Labels(self.left[chosen], self.right[chosen], self.same[chosen], self.weights[chosen])


NO_LABELS = Labels(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, bool))
