"""What the matcher assumes where there is no data yet."""

import numpy as np

from mdm.match.evidence import Evidence
from mdm.match.key_choice import choose_keys
from mdm.match.model import MatchModel
from mdm.match.part_statistics import PartStatistics
from mdm.match.training import assume_priors

_EXPECTED_RECORDS = 100_000
_LEAST_EVIDENCE = 18


def start_model(evidence: Evidence, model: MatchModel) -> None:
    """Fill in a model from priors alone, for an index that will grow record by record."""
    model.keys = choose_keys(evidence, evidence.records, PartStatistics([], 0), model.settings)
    assume_priors(evidence.comparisons, model)
    model.prior = -float(np.log2(_EXPECTED_RECORDS))
    if model.settings.prior_weight is None:
        model.least_evidence = min(_LEAST_EVIDENCE, 6 * len(evidence.comparators))
