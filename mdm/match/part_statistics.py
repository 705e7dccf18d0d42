"""How often records agree on each key part, measured on all pairs of a sample."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from zlib import crc32

import numpy as np

from mdm.match.arrays import Bools, Digests, Floats, Ints, combine_present, runs, spans, where_true
from mdm.match.comparators.base import Comparator
from mdm.match.keys import KeyMaker

LARGE = 1_500_000
"""From so many records on, the broadest keys gather too many strangers, and several narrower ones take their place."""
_SAMPLED_RECORDS = 50_000
_DRAWN_AT_ONCE = 1_000_000
_SIMULATED_PAIRS = 8000
# Likely duplicates may be relatives, so they can take only so much from the trust in a name or a date.
_LEAST_KEPT = 0.6


@dataclass(frozen=True)
class PartSample:
    spec: str
    attribute: str
    facts: frozenset[str]
    first: Digests
    """Each sampled record's first digest."""
    agrees: Bools
    """For each simulated pair of records of one entity."""
    collision: float
    """The chance that two strangers share the part."""
    reliability: float
    """The chance that two records of one entity do, as assumed."""


@dataclass(frozen=True)
class PartStatistics:
    parts: list[PartSample]
    """Most useful first."""
    duplicates: float
    """The chance that two records are one entity."""


def sampled_records(copies: Bools) -> Ints:
    """Of those that are no copies."""
    rng, records, found = np.random.default_rng(0), len(copies), [np.zeros(0, np.intp)]
    for start in range(0, records, _DRAWN_AT_ONCE):
        chosen = copies[start : start + _DRAWN_AT_ONCE]
        found.append(start + where_true((rng.random(len(chosen)) * records < _SAMPLED_RECORDS) & ~chosen))
    return np.concatenate(found).astype(np.int32)


def measure_parts(maker: KeyMaker, sample: Ints, records: int, pool: Executor) -> PartStatistics:
    """The `sample` was drawn from so many `records`."""
    rng = np.random.default_rng(np.random.PCG64(0).advance(records))  # The draws that follow the sample's.
    if len(sample) < 2:
        return PartStatistics([], 0)
    pairs = len(sample) * (len(sample) - 1) / 2
    left, right = rng.integers(len(sample), size=(2, _SIMULATED_PAIRS))

    def measured(simulated: PartSample) -> PartSample:
        entries = maker.part(simulated.spec)
        starts = np.searchsorted(entries.record, sample)
        owner, position = spans(starts, np.searchsorted(entries.record, sample, "right") - starts)
        first = np.zeros(len(sample), np.uint64)
        first[owner[::-1]] = entries.digest.take(position[::-1])
        agrees = simulated.agrees & (first[left] != 0) & (first[right] != 0)
        return replace(
            simulated, first=first, agrees=agrees, collision=colliding(entries.digest.take(position)) / pairs
        )

    parts = [
        part
        for part in pool.map(measured, assumed_parts(maker.evidence.comparators, 1, records >= LARGE))
        if part.agrees.any()
    ]
    unknown = {each.name for each in maker.evidence.comparators if each.has_no_known_meaning}
    parts.sort(key=_usefulness)
    known = [part for part in parts if part.attribute not in unknown]
    pairs_by_parts: dict[tuple[str, ...], tuple[Ints, Ints]] = {}

    def as_seen(part: PartSample) -> PartSample:
        witnesses = _best([other for other in known if other.facts.isdisjoint(part.facts)])[:2]
        if len(witnesses) < (1 if part.attribute in unknown else 2):
            return part
        specs = tuple(witness.spec for witness in witnesses)
        if specs not in pairs_by_parts:
            pairs_by_parts[specs] = _agreeing_on(witnesses)
        return _as_seen(part, *pairs_by_parts[specs], least=0 if part.attribute in unknown else _LEAST_KEPT)

    parts = sorted((part for part in map(as_seen, parts) if part.agrees.any()), key=_usefulness)
    # Duplicates collide too, but those pairs are wanted, and all keys find the same ones.
    duplicates = _duplicate_pairs(parts) / pairs
    strangers = [max(part.collision - duplicates * part.agrees.mean(), part.collision / 20) for part in parts]
    return PartStatistics(
        [replace(part, collision=stranger) for part, stranger in zip(parts, strangers, strict=True)], duplicates
    )


def assumed_parts(comparators: Sequence[Comparator], present: float, large: bool = False) -> list[PartSample]:
    """The parts as their comparators expect them, in records that have each attribute with the chance `present`."""
    # Errors come together, and it is the worst records that need further keys.
    wear = np.random.default_rng(1).choice([1.0, 4.0], _SIMULATED_PAIRS, p=[0.85, 0.15])
    parts = []
    for comparator in comparators:
        # Its own draws, so that one more column leaves the others' as they were.
        rng = np.random.default_rng(crc32(comparator.name.encode()))
        draws: dict[str, Floats] = {}
        both = rng.random(_SIMULATED_PAIRS) < present**2
        for hint in (hint for hint in comparator.key_hints() if large or not hint.narrowing):
            agrees = both
            for fact, chance in hint.facts.items():
                agrees = agrees & (draws.setdefault(fact, rng.random(_SIMULATED_PAIRS)) < chance**wear)
            spec, facts = (
                f"{comparator.name}.{hint.part}",
                frozenset(f"{comparator.name}.{fact}" for fact in hint.facts),
            )
            odds = hint.collision, prod(hint.facts.values())
            parts.append(PartSample(spec, comparator.name, facts, np.zeros(0, np.uint64), agrees, *odds))
    return sorted(parts, key=_usefulness)


def _usefulness(part: PartSample) -> float:
    return float(part.agrees.mean() * np.log(part.collision + 1e-7))


def colliding(digests: Digests) -> float:
    """The pairs that share a digest."""
    _, sizes = runs(np.sort(digests[digests != 0]))
    return float((sizes * (sizes - 1.0)).sum() / 2)


def _duplicate_pairs(parts: list[PartSample]) -> float:
    """Judged from the pairs that agree on the best parts all at once."""
    best = _best(parts)
    if len(best) < 2:
        return 0
    together = reduce(combine_present, (part.first for part in best))
    return colliding(together) / max(float(np.all([part.agrees for part in best], axis=0).mean()), 0.05)


def _best(parts: list[PartSample]) -> list[PartSample]:
    best: list[PartSample] = []
    for part in parts:
        if len(best) < 3 and all(part.facts.isdisjoint(other.facts) for other in best):
            best.append(part)
    return best


def _agreeing_on(parts: list[PartSample]) -> tuple[Ints, Ints]:
    """Pairs of sampled records, which are likely duplicates."""
    together = reduce(combine_present, (part.first for part in parts))
    present = where_true(together)
    order = present[np.argsort(together.take(present), kind="stable")]
    same = together.take(order[1:]) == together.take(order[:-1])
    return order[1:][same], order[:-1][same]


def _as_seen(part: PartSample, a: Ints, b: Ints, least: float) -> PartSample:
    """The part, trusted no further than these likely duplicates agree on it."""
    left, right = part.first.take(a), part.first.take(b)
    both = (left != 0) & (right != 0)
    beyond_chance = max((both & (left == right)).sum() - part.collision * both.sum(), 0)
    kept = (beyond_chance + 1) / (both.sum() * part.reliability + 1)
    luck = np.random.default_rng(crc32(min(part.facts).encode())).random(len(part.agrees))
    return replace(part, agrees=part.agrees & (luck < max(kept, least)))
