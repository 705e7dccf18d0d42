"""Chooses keys from the data's statistics: the most matches found for a budget of candidates per record."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from math import log2, prod

import numpy as np

from mdm.match.comparators.base import Comparator
from mdm.match.comparators.person_name import PersonNameComparator
from mdm.match.evidence import Evidence
from mdm.match.model import KeyPlan
from mdm.match.part_statistics import LARGE, PartSample, PartStatistics, assumed_parts
from mdm.match.rules import allowed_levels
from mdm.model.matching import Key, Matching, SearchLevel, Similar

_MOST_PARTS = 16
_USUAL = 1_000_000
_MORE_KEYS, _MORE_STRANGERS = 0.24, 0.2
"""The shares that a budget gains each time that the records double from the usual, so that work grows as n log n."""
_SMALL, _GROWN = 5000, 500_000


@dataclass(frozen=True)
class _Budget:
    keys: int
    strangers_per_record: float
    least_pairs: int
    """Small data can afford a much wider search than its size alone would allow."""

    def grown_to(self, records: int) -> "_Budget":
        """With a level budget, a large population would lose its broadest keys, and the matches that only they find."""
        doublings = log2(records / _USUAL) if records >= LARGE else 0
        keys, strangers = 1 + _MORE_KEYS * doublings, 1 + _MORE_STRANGERS * doublings
        return _Budget(round(self.keys * keys), self.strangers_per_record * strangers, self.least_pairs)


_BUDGETS: Mapping[SearchLevel, _Budget] = {
    "narrow": _Budget(5, 0.5, 20_000),
    "typical": _Budget(12, 3, 150_000),
    "wide": _Budget(16, 12, 1_000_000),
    "exhaustive": _Budget(24, 50, 10_000_000),
}


def choose_keys(evidence: Evidence, records: int, statistics: PartStatistics, settings: Matching) -> list[KeyPlan]:
    """The `evidence` may be of only some of the `records`."""
    options = statistics.parts[:_MOST_PARTS]
    keys = [*settings.keys, *_keys_for_rules(evidence, settings)]
    if settings.automatic_keys or (settings.automatic_keys is None and not settings.keys):
        keys += [Key(parts=parts) for parts in _cover(options, records, _BUDGETS[settings.search].grown_to(records))]
        if records < _SMALL:
            # An index grows, and keys that suit a handful of records would come to match half of it.
            meant = [each for each in evidence.comparators if not each.has_no_known_meaning] or evidence.comparators
            assumed = assumed_parts(meant, present=0.7)[:_MOST_PARTS]
            keys += [Key(parts=parts) for parts in _cover(assumed, _GROWN, _BUDGETS[settings.search])]
        if records >= LARGE:
            # A whole name gathers too many strangers by then, but a rare one is still enough to match by.
            names = [each.name for each in evidence.comparators if _is_name_of_the_person(each)]
            keys += [Key(parts=[f"{name}.rare"]) for name in names if Key(parts=[f"{name}.any_order"]) not in keys]
        # Whatever the statistics say, those who hold one identifier must meet.
        keys += [
            Key(parts=[f"{comparator.name}.value"])
            for comparator in evidence.comparators
            if comparator.attribute.kind == "identifier"
        ]
    plans: dict[tuple[str, ...], KeyPlan] = {}
    for key in keys:
        limit = key.limit(settings.max_block)
        split_by = _splitters(key.parts, options) if key.split_by is None else key.split_by
        plans.setdefault(
            tuple(sorted(key.parts)), KeyPlan(parts=key.parts, split_by=split_by, max_block=limit, empty=key.empty)
        )
    return list(plans.values())


def _is_name_of_the_person(comparator: Comparator) -> bool:
    return isinstance(comparator, PersonNameComparator) and not comparator.attribute.of_another


def _cover(options: list[PartSample], records: int, budget: _Budget) -> list[list[str]]:
    """Greedily, the keys that find the most simulated matches not yet found, for their cost.

    A key that later ones make needless is dropped again.
    """
    keys = [
        key
        for size in (1, 2, 3)
        for key in combinations(options, size)
        if all(first.facts.isdisjoint(second.facts) for first, second in combinations(key, 2))
    ]
    if not keys:
        return []
    finds = np.packbits([np.all([option.agrees for option in key], axis=0) for key in keys], axis=1)
    allowance = max(budget.strangers_per_record * records, budget.least_pairs)
    share = np.array([prod(option.collision for option in key) for key in keys]) * records**2 / 2 / allowance
    chosen: list[int] = []
    while len(chosen) < budget.keys:
        gain = np.bitwise_count(finds & ~np.bitwise_or.reduce(finds[chosen], axis=0)).sum(axis=1)
        # With nothing affordable, the best key is still better than none: its blocks will be split.
        affordable = share[chosen].sum() + share <= 1 if chosen or (share <= 1).any() else True
        value = gain / (1 / budget.keys + share) * affordable
        if not value.any():
            break
        chosen.append(int(np.argmax(value)))
        for key in chosen[:-1]:
            others = [other for other in chosen if other != key]
            if not (finds[key] & ~np.bitwise_or.reduce(finds[others], axis=0)).any():
                chosen = others
    return [[option.spec for option in keys[key]] for key in chosen]


def _splitters(parts: list[str], options: list[PartSample]) -> list[str]:
    """The most reliable parts that divide well, and that rest on other facts than the key does."""
    used = {fact for option in options if option.spec in parts for fact in option.facts}
    splitters = []
    for option in sorted(options, key=lambda option: (option.collision > 0.05, -option.agrees.mean())):
        if option.spec not in parts and used.isdisjoint(option.facts):
            splitters.append(option.spec)
            used |= option.facts
    return splitters[:3]


def _keys_for_rules(evidence: Evidence, settings: Matching) -> list[Key]:
    """A rule can fire only on pairs that are compared, so what it wants exactly the same becomes a key."""
    keys = []
    for number, rule in enumerate(settings.rules):
        parts = []
        for name, condition in rule.when.items():
            if rule.then == "forbid" or isinstance(condition, Similar):
                continue
            place = ("rules", number, "when")
            comparison = evidence.comparisons[evidence.index(name, *place)]
            exact = allowed_levels(comparison, "exact")
            if not (allowed_levels(comparison, condition, *place, name) & ~exact).any():
                parts.append(comparison.key_part or name)
        if parts:
            keys.append(Key(parts=parts))
    return keys
