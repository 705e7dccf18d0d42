"""How strangers compare, learnt from random pairs."""

import numpy as np

from mdm.match.arrays import Ints
from mdm.match.corpus import Corpus
from mdm.match.priors import priors
from mdm.match.scoring import Scorer

_RANDOM_PAIRS = priors("training")["sample"]["random_pairs"]
_STRENGTH = priors("training")["strength"]["u"]


def learn_strangers(corpus: Corpus) -> list[float]:
    """Fills in each level's u. Gives, for each comparison, the share of strangers who agree by chance."""
    rng, records, model = np.random.default_rng(0), len(corpus.records), corpus.model
    count = min(_RANDOM_PAIRS, records * (records - 1) // 2)
    left: Ints = np.sort(rng.integers(records, size=count))
    right: Ints = (left + rng.integers(1, records, size=count)) % records
    excerpt = corpus.excerpt(left, right)
    evidence, left, right = excerpt.evidence, excerpt.places(left), excerpt.places(right)
    scorer = Scorer(evidence, model)
    found = scorer.comparer.of_records(left, right, first_values=True)
    # In a small file, enough random pairs are duplicates or relatives to swamp the rare levels.
    odds = scorer.weigher.against(found, scorer.weigher.evidence(found.ratio), scorer.system_terms(None, left, right))
    strangers = odds[0] / (1 + odds.sum(axis=0))
    agreeing = []
    for comparison, level, chance in zip(evidence.comparisons, found.level, found.chance, strict=True):
        size = len(comparison.names)
        seen, expected = np.bincount(level, strangers, size)[1:], np.bincount(level, strangers * chance, size)[1:]
        agreeing.append(float((seen[comparison.agrees[1:]].sum() + 0.1) / (seen.sum() + 1)))
        for number, prior in enumerate(comparison.levels):
            if prior.basis != "value" and not comparison.conditional:
                exposure = (expected if prior.basis == "near" else seen)[comparison.contexts == prior.context].sum()
                u = (seen[number] + _STRENGTH) / (exposure + _STRENGTH / prior.u)
                model.odds[comparison.name].u[number] = float(u)
    return agreeing
