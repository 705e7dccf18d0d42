"""The candidate pairs that training looks at. Pairs that are not candidates count as strangers."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from mdm.match.arrays import Bools, Ints, find, pack, where_true
from mdm.match.blocks import Blocks
from mdm.match.comparing import Findings
from mdm.match.corpus import Corpus, Excerpt
from mdm.match.labels import Labels
from mdm.match.priors import priors
from mdm.match.scoring import Scorer

_SIZES = priors("training")["sample"]


@dataclass(frozen=True)
class TrainingSample:
    """The labelled pairs, then the hopeful candidates of the first records."""

    left: Ints
    right: Ints
    found: Findings
    known: Bools
    """The decisions of the labelled pairs."""
    drawn: Bools
    """Marks the pairs that are there by chance, and so can be counted."""
    all_pairs: float
    """The pairs of records, candidates or not, that those were drawn from."""
    excerpt: Excerpt

    @classmethod
    def draw(cls, corpus: Corpus, blocks: Blocks, labels: Labels, pool: Executor) -> "TrainingSample":
        exclusive = corpus.records.systems.exclusive
        stop = blocks.first_records(
            _SIZES["candidate_pairs_if_duplicate_free" if exclusive.any() else "candidate_pairs"]
        )
        left, right = blocks.pairs(0, stop)
        labelled = np.sort(pack(np.minimum(labels.left, labels.right), np.maximum(labels.left, labels.right)))
        may_match = (exclusive.take(left) == 0) | (exclusive.take(left) != exclusive.take(right))
        free = may_match & ~find(labelled, pack(left, right))[1]
        left, right = np.concatenate((labels.left, left[free])), np.concatenate((labels.right, right[free]))
        excerpt = corpus.excerpt(left, right, pool=pool)
        scorer = Scorer(excerpt.evidence, corpus.model)
        found = scorer.compare_records(excerpt.places(left), excerpt.places(right))
        # Relatives differ in what is their own, and must be counted all the same.
        agreement = scorer.weigher.evidence(np.maximum(found.ratio, 1))
        kept = scorer.weigher.evidence(found.ratio) + scorer.model.prior > _SIZES["hopeless_bits"]
        kept |= agreement + scorer.model.prior > 0
        kept[: len(labels.same)] = True
        left, right, all_pairs = left[kept], right[kept], stop * (len(exclusive) - (stop + 1) / 2)
        drawn = np.minimum(left, right) < stop
        return cls(left, right, found.take(where_true(kept)), labels.same, drawn, all_pairs, excerpt)
