"""What somebody has judged, which both the training and the resolver heed."""

from typing import NamedTuple

import numpy as np

from mdm.match.arrays import Bools, Ints


class Labels(NamedTuple):
    """Pairs of records known to be one entity, or known not to be."""

    left: Ints
    right: Ints
    same: Bools


NO_LABELS = Labels(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, bool))
