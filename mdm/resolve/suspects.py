"""The entities that look wrong, and an estimate of the false merges.

The matcher's weights cannot show that the matcher is wrong, so what an entity holds is weighed by fixed priors. A
giant, or an entity with conflicting values, is always named. A false merge is a link, so an entity of three people
holds two. The estimate adds up each link's chance of being wrong, and then the entities with several values beyond what
errors explain.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from mdm.match.arrays import Floats, Ints, cross, distinct, is_first, where_true
from mdm.match.comparing import AttributeComparer
from mdm.match.groups import Groups
from mdm.match.priors import priors
from mdm.match.scoring import Scorer, probability
from mdm.match.values import Part, Values

LEAST_OVERSIZED = 12
"""The records that an entity needs to be far larger than the rest."""
_TIMES_THE_USUAL, _USUAL_QUANTILE, _ASSUMED_PAIRS = 4, 0.9, 20
# A link's weight counts half, and only up to a limit, since a wrong model gives its false merges high weights too.
_TRUST, _MOST_TRUSTED = 0.5, 12
_WEAK, _WEAK_BITS = 4, 0.5
"""Below this weight, a link is a sign in itself."""
_BIAS, _DISCOUNT_FOR_SIZE = 0.5, 0.75
"""Bits. The discount is for each doubling of an entity's links, as more records bring more errors."""
_SLIGHT, _DECISIVE = 2, 30

SUSPECTS = pl.Schema(
    {
        "record_a": pl.UInt32(),
        "record_b": pl.UInt32(),
        "records": pl.Int64(),
        "risk": pl.Float64(),
        "reason": pl.String(),
    }
)
"""Two of the entity's records that show the fault. `risk` only ranks: it is no probability."""


class Inspection(NamedTuple):
    suspects: pl.DataFrame
    """`SUSPECTS`, the riskiest first."""
    merges: int
    false_merges: float


class Merges(NamedTuple):
    """The matcher's links within entities."""

    left: Ints
    right: Ints
    weight: Floats


class Sign(NamedTuple):
    """Something that looks wrong, for each entity that shows it."""

    reason: str
    entity: Ints
    bits: Floats
    record_a: Ints
    record_b: Ints
    comparison: str = ""
    ordinary: float = 0
    """The share of entities that show it through errors in the data."""
    extent: float = 0
    """How many entities show it, with a faint sign as a fraction."""
    conflicts: int = 0

    def renumbered(self, numbers: Ints) -> "Sign":
        entity, a, b = (numbers.take(records) for records in (self.entity, self.record_a, self.record_b))
        return self._replace(entity=entity, record_a=a, record_b=b)


def oversized_from(sizes: Ints) -> int:
    """`sizes` are the entities' numbers of records. A few pairs are assumed, lest one giant be the usual size."""
    several = np.concatenate((sizes[sizes > 1], np.full(_ASSUMED_PAIRS, 2)))
    return max(LEAST_OVERSIZED, _TIMES_THE_USUAL * int(np.quantile(several, _USUAL_QUANTILE)))


def inspect(scorer: Scorer, label: Ints, merges: Merges, oversized: int | None = None) -> Inspection:
    """`label` gives each record the number of one record of its entity. Where these are only some of the entities,
    `oversized` comes from them all, so that an entity is judged alike in any company."""
    return inspection_from(signs_in_values(scorer, label, merges), label, merges, oversized)


def signs_in_values(scorer: Scorer, label: Ints, merges: Merges) -> list[Sign]:
    """The only part of an inspection that needs values. An entity's signs are the same in any company."""
    sizes = np.bincount(label, minlength=len(label))
    doubted = where_true((_weakest(label, merges) < _MOST_TRUSTED).take(label))
    return [sign for comparer in scorer.comparers for sign in _several_values(scorer, comparer, label, sizes, doubted)]


def inspection_from(signs: list[Sign], label: Ints, merges: Merges, oversized: int | None = None) -> Inspection:
    sizes, weakest = np.bincount(label, minlength=len(label)).astype(np.int32), _weakest(label, merges)
    signs = [*signs, _too_large(label, sizes, oversized or oversized_from(sizes)), _weak_links(label, merges)]
    shown = distinct(np.concatenate([sign.entity for sign in signs]))
    risk = _BIAS - _TRUST * weakest.take(shown) - _DISCOUNT_FOR_SIZE * np.log2(sizes.take(shown) - 1)
    for sign in signs:
        risk[shown.searchsorted(sign.entity)] += sign.bits
    named = pl.DataFrame({"entity": shown, "records": sizes.take(shown), "risk": risk.round(2)}).filter(risk > 0)

    count = len(label) - int(np.count_nonzero(sizes))
    # One false merge often shows several signs, so only the commonest is counted.
    false_merges = float((1 - probability(merges.weight)).sum()) + _excess(signs, int(np.count_nonzero(sizes > 1)))
    return Inspection(_with_reasons(named, signs), count, min(false_merges, count))


def _weakest(label: Ints, merges: Merges) -> Floats:
    weakest = np.full(len(label), _MOST_TRUSTED, np.float32)
    lighter = where_true(merges.weight < _MOST_TRUSTED)
    np.minimum.at(weakest, label.take(merges.left.take(lighter)), merges.weight.take(lighter).astype(np.float32))
    return weakest


def _excess(signs: list[Sign], entities: int) -> float:
    """How many more of the entities with several records show one sign than errors in the data would explain."""
    most = 0.0
    for comparison in {sign.comparison for sign in signs}:
        alike = [sign for sign in signs if sign.comparison == comparison]
        ordinary = alike[0].ordinary * entities
        beyond = sum(sign.extent for sign in alike) - ordinary - ordinary**0.5
        most = max(most, beyond, sum(sign.conflicts for sign in alike))
    return most


def _several_values(
    scorer: Scorer, comparer: AttributeComparer, label: Ints, sizes: Ints, doubted: Ints
) -> Iterator[Sign]:
    """`doubted` are the records of the entities whose links are not all strong."""
    values, traits = comparer.comparator.values, priors("suspects")
    varied = np.zeros(len(label), bool)
    for comparison in comparer.comparisons:
        if trait := traits.get(comparison.role):
            named = values.parts.get(comparison.name.rpartition(".")[2])
            for part in [named] if named else values.parts.values():
                # A slight sign is looked for only where the links are not strong, which halves the cost.
                varied[_holding_several(values, part, label, doubted if trait["bits"] <= _SLIGHT else None)] = True
    entities = where_true(varied)
    entities = entities[sizes.take(entities) > 1]
    if not len(entities):
        return
    record = where_true(varied.take(label))
    # A record stands for all those with its first value. Its others, such as former names, may still agree.
    holdings = Groups(len(label), label.take(record), record).holdings(values, is_first(values.record))
    owner, i, j = cross(holdings.offsets, entities, entities)
    owner, i, j = owner[i < j], i[i < j], j[i < j]
    a, b = (values.record.take(holdings.row.take(side)) for side in (i, j))
    # As a share of the pairs of records that would differ if the entity were two equal halves.
    pairs = holdings.bearers.take(i) * holdings.bearers.take(j) / (sizes.take(entities.take(owner)) ** 2 // 4).clip(1)
    levels = scorer.compare_attribute(comparer, a, b).level
    for comparison, level, ratios in zip(comparer.comparisons, levels, comparer.ratios, strict=True):
        if comparison.role not in traits:
            continue
        trait = traits[comparison.role]
        clashes = np.array([False, *(level.clash for level in comparison.levels)])
        unlike = np.maximum(np.nan_to_num(1 - 2 * comparison.closeness), clashes).take(level)
        conflicts = ratios.conflicts.take(level)
        share = np.bincount(owner, pairs * unlike, len(entities)).clip(max=1)
        conflicting = np.bincount(owner, conflicts, len(entities)) > 0
        found = where_true((share > 0) | conflicting)
        worst, order = np.zeros(len(entities), np.intp), np.argsort(unlike + conflicts, kind="stable")
        worst[owner.take(order)] = order
        yield Sign(
            f"several {trait['plural'].format(name=comparer.comparator.name)}",
            entities.take(found),
            np.where(conflicting, _DECISIVE, trait["bits"] * share).take(found),
            a.take(worst.take(found)),
            b.take(worst.take(found)),
            comparison.name,
            trait["ordinary"],
            float(share.sum()),
            int(conflicting.sum()),
        )


def _holding_several(values: Values, part: Part, label: Ints, records: Ints | None) -> Ints:
    """Most entities hold one spelling, which their codes show without any comparing."""
    rows = where_true(part.codes) if records is None else values.rows_of(records)[1]
    entity, codes = label.take(values.record.take(rows)), part.codes.take(rows)
    if records is not None:
        entity, codes = entity[codes != 0], codes[codes != 0]
    sample = np.zeros(len(label), codes.dtype)
    sample[entity] = codes
    return entity.take(where_true(sample.take(entity) != codes))


def _too_large(label: Ints, sizes: Ints, oversized: int) -> Sign:
    large = where_true(sizes >= oversized)
    others = where_true((sizes >= oversized).take(label) & (label != np.arange(len(label), dtype=np.int32)))
    other = others.take(np.unique(label.take(others), return_index=True)[1])
    return Sign("far larger than the rest", large, np.full(len(large), _DECISIVE), large, other)


def _weak_links(label: Ints, merges: Merges) -> Sign:
    weak = where_true(merges.weight < _WEAK)
    weak = weak.take(np.argsort(merges.weight.take(weak), kind="stable"))
    entities, first = np.unique(label.take(merges.left.take(weak)), return_index=True)
    a, b = (side.take(weak.take(first)) for side in (merges.left, merges.right))
    return Sign("held together by one weak link", entities, np.full(len(entities), _WEAK_BITS), a, b)


def _with_reasons(named: pl.DataFrame, signs: list[Sign]) -> pl.DataFrame:
    """An entity's strongest sign comes first, and gives its two records."""
    frames = []
    for sign in signs:
        kept = np.isin(sign.entity, named["entity"].to_numpy())
        columns = {name: getattr(sign, name)[kept] for name in ("entity", "bits", "record_a", "record_b")}
        frames.append(pl.DataFrame(columns).with_columns(reason=pl.lit(sign.reason)))
    found = pl.concat(frames, how="vertical_relaxed").cast({"entity": pl.Int64})
    found = found.join(named.cast({"entity": pl.Int64}), on="entity").sort("bits", "reason", descending=[True, False])
    found = found.group_by("entity").agg(
        pl.exclude("reason").first(), pl.col("reason").unique(maintain_order=True).str.join("; ")
    )
    return found.sort("risk", "entity", descending=[True, False]).select(SUSPECTS.names()).cast(SUSPECTS)
