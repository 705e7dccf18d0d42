"""Chooses keys from the data's statistics: the most matches found for a level number of candidates per record."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from math import isqrt, prod

import numpy as np

from mdm.match.arrays import Bools, Digests, Floats, combine_present, runs, spans
from mdm.match.comparators.base import KeyHint
from mdm.match.evidence import Evidence
from mdm.match.keys import KeyMaker
from mdm.match.model import KeyPlan
from mdm.match.rules import allowed_levels
from mdm.model.matching import Key, Matching, SearchLevel, Similar

_SIMULATED_PAIRS = 8000
_SAMPLED_RECORDS = 50_000
_MOST_PARTS = 16


@dataclass(frozen=True)
class _Budget:
    keys: int
    strangers_per_record: float
    least_pairs: int
    """Small data can afford a much wider search than its size alone would allow."""


_BUDGETS: Mapping[SearchLevel, _Budget] = {
    "narrow": _Budget(5, 0.5, 20_000),
    "typical": _Budget(12, 3, 150_000),
    "wide": _Budget(16, 12, 1_000_000),
    "exhaustive": _Budget(24, 50, 10_000_000),
}


@dataclass(frozen=True)
class _Option:
    spec: str
    facts: frozenset[str]
    agrees: Bools
    """For each simulated pair of records of one entity."""
    collision: float
    """The chance that two strangers share the part."""


def choose_keys(maker: KeyMaker, settings: Matching) -> list[KeyPlan]:
    evidence = maker.evidence
    options = _options(maker)
    keys = [*settings.keys, *_keys_for_rules(evidence, settings)]
    if settings.automatic_keys or (settings.automatic_keys is None and not settings.keys):
        keys += [Key(parts=parts) for parts in _cover(options, evidence.records, _BUDGETS[settings.search])]
    plans: dict[tuple[str, ...], KeyPlan] = {}
    for key in keys:
        limit = key.max_block or settings.max_block
        if key.max_comparisons:
            limit = max(min(key.max_block or key.max_comparisons, (1 + isqrt(1 + 8 * key.max_comparisons)) // 2), 2)
        split_by = _splitters(key.parts, options) if key.split_by is None else key.split_by
        plans.setdefault(
            tuple(key.parts), KeyPlan(parts=key.parts, split_by=split_by, max_block=limit, empty=key.empty)
        )
    return list(plans.values())


def _options(maker: KeyMaker) -> list[_Option]:
    records = maker.evidence.records
    rng = np.random.default_rng(0)
    sample = np.flatnonzero(rng.random(records) * records < _SAMPLED_RECORDS).astype(np.int32)
    if len(sample) < 2:
        return []
    pairs = len(sample) * (len(sample) - 1) / 2
    left, right = rng.integers(len(sample), size=(2, _SIMULATED_PAIRS))
    options, firsts = [], {}
    for comparator in maker.evidence.comparators:
        draws: dict[str, Floats] = {}
        for hint in comparator.key_hints():
            for fact in hint.facts:
                draws.setdefault(fact, rng.random(_SIMULATED_PAIRS))
            spec = f"{comparator.name}.{hint.part}"
            entries = maker.part(spec)
            starts = np.searchsorted(entries.record, sample)
            owner, position = spans(starts, np.searchsorted(entries.record, sample, "right") - starts)
            firsts[spec] = first = np.zeros(len(sample), np.uint64)
            first[owner[::-1]] = entries.digest.take(position[::-1])
            agrees = _agreement(hint, draws) & (first[left] != 0) & (first[right] != 0)
            facts = frozenset(f"{comparator.name}.{fact}" for fact in hint.facts)
            options.append(_Option(spec, facts, agrees, _colliding(entries.digest.take(position)) / pairs))
    options.sort(key=lambda option: option.agrees.mean() * np.log(option.collision + 1e-7))
    options = [option for option in options[:_MOST_PARTS] if option.agrees.any()]
    # Duplicates collide too, but those pairs are wanted, and all keys find the same ones.
    duplicates = _duplicate_rate(options, firsts) / pairs
    return [
        replace(option, collision=max(option.collision - duplicates * option.agrees.mean(), option.collision / 20))
        for option in options
    ]


def _colliding(digests: Digests) -> float:
    _, sizes = runs(np.sort(digests[digests != 0]))
    return float((sizes * (sizes - 1.0)).sum() / 2)


def _duplicate_rate(options: list[_Option], firsts: Mapping[str, Digests]) -> float:
    """The sample's pairs of duplicates, judged from those that agree on its best parts all at once."""
    best: list[_Option] = []
    for option in options:
        if len(best) < 3 and all(option.facts.isdisjoint(other.facts) for other in best):
            best.append(option)
    if len(best) < 2:
        return 0
    together = reduce(combine_present, (firsts[option.spec] for option in best))
    return _colliding(together) / max(float(np.all([option.agrees for option in best], axis=0).mean()), 0.05)


def _agreement(hint: KeyHint, draws: Mapping[str, Floats]) -> Bools:
    agreements = np.array([draws[fact] < chance for fact, chance in hint.facts.items()])
    return np.asarray(agreements.all(axis=0))


def _cover(options: list[_Option], records: int, budget: _Budget) -> list[list[str]]:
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


def _splitters(parts: list[str], options: list[_Option]) -> list[str]:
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
