"""How common values are. Counted once, then frozen with the model; only digests of common values are kept."""

import base64
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from mdm.match.arrays import DigestIndex, Digests, Floats, Ints, runs

# A small file is a sample of a larger world, in which its values are about as common as their kind's usually are.
_UNSEEN_VALUES = 2000
# The two records being compared are not strangers to their own value.
_OWN_RECORDS = 2
_OWN_HOUSEHOLD = 6
COMMON = 4
_FEW = 1000


class Spread(NamedTuple):
    """How values of one kind are spread over the world at large."""

    usual: float
    """The chance that two strangers hold the same one."""
    personal: bool = False
    """Most belong to one entity or household, so a value on a few records is probably on no stranger's."""


def digests_to_text(digests: Digests) -> str:
    return base64.b64encode(digests.astype("<u8").tobytes()).decode()


def digests_from_text(text: str) -> Digests:
    return np.frombuffer(base64.b64decode(text), "<u8")


class FrequencyTable(BaseModel):
    total: int
    digests: str
    counts: str
    _dense: Floats | None = None

    @classmethod
    def count(cls, digests: Digests, least: int) -> "FrequencyTable":
        ordered = np.sort(digests[digests != 0])
        starts, counts = runs(ordered)
        return cls.of_common(ordered[starts], counts, len(ordered), least)

    @classmethod
    def of_common(cls, digests: Digests, counts: Ints, total: int, least: int) -> "FrequencyTable":
        kept = counts >= least
        encoded = base64.b64encode(counts[kept].astype("<u4").tobytes()).decode()
        return cls(total=total, digests=digests_to_text(digests[kept]), counts=encoded)

    def by_bucket(self, buckets: int) -> Floats:
        if self._dense is None:
            known, counts = self._arrays
            dense = np.full(buckets, COMMON / 2, np.float32)
            dense[known] = counts[:-1]
            self._dense = dense
        return self._dense

    @cached_property
    def _arrays(self) -> tuple[Digests, Floats]:
        """The counts end with a zero, for all other values."""
        counts = np.frombuffer(base64.b64decode(self.counts) + bytes(4), "<u4")
        return digests_from_text(self.digests), counts.astype(np.float32)

    @cached_property
    def _chances(self) -> dict[Spread, Floats]:
        return {}

    def _places(self, digests: Digests) -> Ints:
        """Each value's place in the arrays. That of a value too rare to have been kept is the last."""
        known = self._arrays[0]
        if len(known) and len(digests) < _FEW:
            places = known.searchsorted(digests)
            places[known.take(places, mode="clip") != digests] = -1
            return places
        return self._index.places(digests)

    @cached_property
    def _index(self) -> DigestIndex:
        return DigestIndex(self._arrays[0])

    def counts_of(self, digests: Digests) -> Floats:
        """Zero for a value too rare to have been kept."""
        return self._arrays[1].take(self._places(digests))

    def chance(self, digests: Digests, spread: Spread) -> Floats:
        """The chance that a stranger holds each value."""
        if spread not in self._chances:
            rare = min(spread.usual * self.total, 0.2) if spread.personal else 1
            strangers = np.maximum(self._arrays[1] - (_OWN_HOUSEHOLD if spread.personal else _OWN_RECORDS), rare)
            self._chances[spread] = (strangers + _UNSEEN_VALUES * spread.usual) / (self.total + _UNSEEN_VALUES)
        return self._chances[spread].take(self._places(digests))

    def share(self, digests: Digests) -> Floats:
        """The same chance for a kind of value that nothing is known of beforehand."""
        return (np.maximum(self.counts_of(digests) - 1, 1) / (max(self.total, 2) if self.total else 100)).astype(
            np.float32
        )


NOTHING_COUNTED = FrequencyTable(total=0, digests="", counts="")


class Frequencies:
    """Tables by name. One that the model lacks is counted from the values at hand, which is how training fills them.

    For a frozen model it is empty instead, so that a score never depends on which other records are being scored.
    """

    def __init__(self, tables: dict[str, FrequencyTable], prefix: str, frozen: bool = False) -> None:
        self._tables = dict(tables) if frozen else tables
        self._prefix = prefix
        self._frozen = frozen

    def has(self, name: str) -> bool:
        return f"{self._prefix}.{name}" in self._tables

    def get(self, name: str) -> FrequencyTable:
        return self._tables[f"{self._prefix}.{name}"]

    def of(self, name: str, digests: Digests, personal: bool = False) -> FrequencyTable:
        if not self.has(name):
            self._put(name, FrequencyTable.count(digests, least_kept(personal)))
        return self.get(name)

    def of_buckets(self, name: str, buckets: Ints, texts: int) -> FrequencyTable:
        """A table whose digests are small numbers."""
        if not self.has(name):
            counts = np.bincount(buckets)
            self._put(name, FrequencyTable.of_common(np.arange(len(counts), dtype=np.uint64), counts, texts, COMMON))
        return self.get(name)

    def _put(self, name: str, table: FrequencyTable) -> None:
        self._tables[f"{self._prefix}.{name}"] = NOTHING_COUNTED if self._frozen else table


def least_kept(personal: bool) -> int:
    """The bearers that a value needs to be in a table."""
    return _OWN_HOUSEHOLD + 1 if personal else COMMON
