"""Where systems are duplicate-free, a record's possible partners in one system compete for it."""

import numpy as np

from mdm.match.arrays import Floats, Ints, pack

_SWEEPS = 8
# However well two systems overlap, some records are expected to have no partner.
_LEAST_UNMATCHED = 0.04


class Competition:
    def __init__(self, sets: tuple[Ints, Ints], left: Ints, right: Ints) -> None:
        """`sets` gives the duplicate-free set, or zero, of each side of each pair."""
        self.sets = sets[0].astype(np.intp), sets[1].astype(np.intp)
        # A seat is a record's one place for a partner from a duplicate-free set. Other pairs get seats of their own.
        alone = -1 - np.arange(len(left))
        seats = [
            np.where(other == 0, alone, pack(record, other))
            for record, other in zip((left, right), self.sets[::-1], strict=True)
        ]
        seats[1] = np.where(self.sets[0] == 0, alone - len(left), seats[1])
        self.seat = np.unique(np.concatenate(seats), return_inverse=True)[1].reshape(2, -1)

    def contested(self, odds: Floats) -> Floats:
        """Each pair's odds, given the other pairs that want its seats: belief propagation for a matching."""
        if not (self.sets[0].any() or self.sets[1].any()):
            return odds
        free = np.ones(self.seat.shape)
        for _ in range(_SWEEPS):
            claims = odds * free[::-1]
            total = np.bincount(self.seat.ravel(), claims.ravel())
            free = np.sqrt(free / (1 + np.maximum(total.take(self.seat) - claims, 0)))
        result: Floats = odds * free[0] * free[1]
        return result

    def open_share(self, sizes: Floats, matches: Floats) -> float:
        """The share of all pairs of records whose seats are both free, given the matches that each pair stands for."""
        count = len(sizes)
        found = np.bincount(self.sets[0] * count + self.sets[1], matches, count * count).reshape(count, count)
        taken = (found + found.T) * (np.arange(count) != 0)
        free = np.maximum(sizes[:, None] - taken, _LEAST_UNMATCHED * sizes[:, None] + 1)
        free = np.minimum(free, sizes[:, None])
        pairs = free * free.T
        pairs[np.arange(1, count), np.arange(1, count)] = 0
        return float(max(pairs.sum(), 1) / max(sizes.sum() ** 2, 1))
