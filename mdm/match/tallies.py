"""The keys that an index stores: the model's, and a tally for each attribute whose values can become generic.

A tally is a key of one whole value, so its rows count the records that hold it. Its number says that it is a tally, of
which attribute, and whether its holders are compared: most tallies stand in for a key of the model, and cost no row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints
from mdm.match.comparators.base import Entries
from mdm.match.keys import KeyMaker
from mdm.match.model import KeyPlan, MatchModel
from mdm.match.ownership import GENERIC_FROM
from mdm.model.attributes import Attribute

_VALUE_BITS = 40
_COMPARED = 1 << 51
_ABOVE_TALLIES = 1 << 52


@dataclass(frozen=True)
class Tally:
    attribute: Attribute
    number: int
    compared: bool
    split_by = ()

    @property
    def name(self) -> str:
        return f"tally of {self.attribute.name}"

    @property
    def parts(self) -> list[str]:
        return [self.attribute.name]

    @cached_property
    def span(self) -> range:
        """All the keys that it can give."""
        first = self.number << _VALUE_BITS | _COMPARED * self.compared
        return range(first, first + (1 << _VALUE_BITS))

    def keys(self, values: Digests) -> Digests:
        return values >> np.uint64(64 - _VALUE_BITS) | np.uint64(self.span.start)


StoredKey = KeyPlan | Tally


def stored_keys(model: MatchModel, attributes: Sequence[Attribute]) -> list[StoredKey]:
    plans, tallies = list(model.keys), []
    counted = [attribute for attribute in attributes if attribute.kind in GENERIC_FROM]
    for number, attribute in enumerate(sorted(counted, key=lambda attribute: attribute.name)):
        whole = [[attribute.name + part] for part in ("", ".value", ".number")]
        replaced = [plan for plan in plans if plan.parts in whole and plan.empty == "skip" and not plan.oversized]
        plans = [plan for plan in plans if plan not in replaced]
        tallies.append(Tally(attribute, number, compared=bool(replaced)))
    return [*plans, *tallies]


def stored_entries(maker: KeyMaker, key: StoredKey) -> Entries:
    if isinstance(key, Tally):
        record, values = maker.part(key.attribute.name)
        return Entries(record, key.keys(values))
    return _above_tallies(maker.entries(key))


def all_stored_entries(maker: KeyMaker, keys: Sequence[StoredKey]) -> list[Entries]:
    """The same entries in fewer calls, for a few records. They are in no order."""
    plans = [key for key in keys if not isinstance(key, Tally)]
    tallies = [stored_entries(maker, key) for key in keys if isinstance(key, Tally)]
    return [_above_tallies(maker.entries_of_all(plans)), *tallies] if plans else tallies


def _above_tallies(entries: Entries) -> Entries:
    return Entries(entries.record, np.where(entries.digest < _ABOVE_TALLIES, ~entries.digest, entries.digest))


def is_tally(key: int) -> bool:
    return 0 <= key < _ABOVE_TALLIES


def only_counts(key: int) -> bool:
    return 0 <= key < _COMPARED


def only_counting(keys: Ints) -> Bools:
    return (keys >= 0) & (keys < _COMPARED)
