"""Pairs that a safeguard tells apart as twins or sister companies, however far they are from being matched."""

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Ints
from mdm.match.bars import Bar
from mdm.match.safeguards.base import Pairs
from mdm.match.safeguards.registry import SAFEGUARDS
from mdm.match.scoring import Scorer


def kinship(scorer: Scorer, left: Ints, right: Ints) -> NDArray[np.uint8]:
    """`Bar.TWINS`, `Bar.SISTERS` or `Bar.NONE` for each pair of records.

    A safeguard looks only for what differs, so it would hold strangers too. These must also have something in common.
    """
    findings = scorer.compare_records(left, right)
    pairs = Pairs(scorer.roles, findings.level, scorer.system_terms(None, left, right).unreliable)
    together = pairs.any_within(("street", "phone"), 0.8) | pairs.any_within(("email", "website"), 1)
    at_home = together | pairs.within("relative", 0.8) | pairs.at("multiple_birth", "both multiple", "different")
    common = {
        Bar.TWINS: pairs.within("birth_date", 1) & pairs.within("family", 0.8) & at_home,
        Bar.SISTERS: pairs.within("business_words", 0.05) & together,
    }
    found = np.zeros(len(left), np.uint8)
    for safeguard in SAFEGUARDS:
        for reason, held in safeguard(pairs, scorer.model):
            if reason in common:
                found[held & common[reason]] = reason
    return found
