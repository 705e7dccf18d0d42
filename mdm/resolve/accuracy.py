"""Pairwise precision and recall of a clustering."""

from dataclasses import dataclass
from itertools import starmap

import numpy as np

from mdm.match.arrays import Floats, Ints, pack, runs

_DRAWS = 1000


@dataclass(frozen=True)
class Accuracy:
    right: int
    claimed: int
    real: int

    @classmethod
    def of(cls, found: Ints, truth: Ints) -> "Accuracy":
        """Records whose true entity is negative are unknown, and left out."""
        found, truth = found[truth >= 0], truth[truth >= 0]
        return cls(_pairs(pack(found, truth)), _pairs(found), _pairs(truth))

    @property
    def precision(self) -> float:
        return self.right / self.claimed if self.claimed else 1.0

    @property
    def recall(self) -> float:
        return self.right / self.real if self.real else 1.0

    @property
    def f1(self) -> float:
        return 2 * self.right / (self.claimed + self.real) if self.claimed + self.real else 1.0

    def __str__(self) -> str:
        return f"precision {self.precision:.4f}, recall {self.recall:.4f}, F1 {self.f1:.4f}"


def intervals(found: Ints, truth: Ints) -> list[tuple[float, float]]:
    """The 95% intervals of precision, recall and F1. Pairs within an entity are not independent, so whole true
    entities are drawn again, each with its share of the pairs."""
    found, truth = found[truth >= 0], np.unique(truth[truth >= 0], return_inverse=True)[1]
    partners = [_partners(labels) for labels in (pack(found, truth), found, truth)]
    kinds, counts = np.unique([np.bincount(truth, each) for each in partners], axis=1, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), _DRAWS) @ kinds.T
    return _spread(drawn)


def intervals_of_pairs(accuracy: Accuracy) -> list[tuple[float, float]]:
    """The same for pairs that were labelled one by one. Half a pair of each sort keeps a perfect score uncertain."""
    counts = np.array([accuracy.right, accuracy.claimed - accuracy.right, accuracy.real - accuracy.right]) + 0.5
    right, false, missed = np.random.default_rng(0).dirichlet(counts, _DRAWS).T
    return _spread(np.column_stack((right, right + false, right + missed)))


def _spread(drawn: Floats) -> list[tuple[float, float]]:
    figures = [(each.precision, each.recall, each.f1) for each in starmap(Accuracy, drawn.tolist())]
    return [(low, high) for low, high in np.quantile(figures, (0.025, 0.975), axis=0).T.tolist()]


def _partners(labels: Ints) -> Ints:
    _, place, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return sizes.take(place) - 1


def _pairs(labels: Ints) -> int:
    _, sizes = runs(np.sort(labels))
    return int((sizes * (sizes - 1) // 2).sum())
