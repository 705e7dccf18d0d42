"""Pairwise precision and recall of a clustering."""

from dataclasses import dataclass

import numpy as np

from mdm.match.arrays import Ints, pack, runs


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


def _pairs(labels: Ints) -> int:
    _, sizes = runs(np.sort(labels))
    return int((sizes * (sizes - 1) // 2).sum())
