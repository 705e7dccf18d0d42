"""What somebody has judged, which both the training and the resolver heed."""

from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Bools, Ints, pack


class Labels(NamedTuple):
    """Pairs of records known to be one entity, or known not to be."""

    left: Ints
    right: Ints
    same: Bools

    def overruled_by(self, later: "Labels") -> "Labels":
        """Both sets, with the later word on a pair that is in both. In each pair the lower record comes first."""
        left, right, same = (np.concatenate(arrays) for arrays in zip(later, self, strict=True))
        left, right = np.minimum(left, right), np.maximum(left, right)
        kept = np.unique(pack(left, right), return_index=True)[1]
        return Labels(left.take(kept), right.take(kept), same.take(kept))


NO_LABELS = Labels(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, bool))
