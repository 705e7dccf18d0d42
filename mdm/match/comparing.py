"""Compares pairs of records, or of groups of records, attribute by attribute.

For a few pairs the cost is the number of NumPy calls, so all that follows the comparators is done for every comparison
at once. For many it is the memory that each call touches, so fewer comparisons are taken at a time.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from mdm.match.arrays import Floats, Ints, cross, where_true
from mdm.match.comparators.base import Comparator
from mdm.match.groups import Groups, Holdings
from mdm.match.levels import MISSING, Comparison, Levels, Outcome
from mdm.match.model import MatchModel
from mdm.match.odds import Ratios, Scale

# Each doubling of the records on the thinner side makes their disagreement on a stable value this much stronger.
_REPEATED_DISAGREEMENT = 0.5
_STRAY = 0.2
"""The share of two entities' pairs of values that may differ as variants do."""
_TEXTS = ("title", "model_number", "creator", "detail")
_FEW_PAIRS = 1000
_NO_OUTCOME = Outcome(np.zeros(1, np.uint8), np.ones(1, np.float32))


@dataclass(frozen=True)
class Findings:
    """Arrays of comparison by pair."""

    level: Levels
    """Of the two values that agree best."""
    ratio: Floats
    """The likelihood ratio of one entity against strangers, averaged over all pairs of values."""
    chance: Floats

    @classmethod
    def missing(cls, comparisons: int, pairs: int) -> "Findings":
        shape = comparisons, pairs
        return cls(np.zeros(shape, np.uint8), np.ones(shape, np.float32), np.ones(shape, np.float32))

    def take(self, pairs: Ints) -> "Findings":
        return Findings(self.level.take(pairs, axis=1), self.ratio.take(pairs, axis=1), self.chance.take(pairs, axis=1))

    def put(self, cells: slice | tuple[slice, Ints], found: "Findings") -> None:
        self.level[cells], self.ratio[cells], self.chance[cells] = found.level, found.ratio, found.chance


class LevelTables:
    """The levels of all comparisons end to end, so that one look-up serves several comparisons."""

    def __init__(self, comparisons: Sequence[Comparison], ratios: Mapping[str, Ratios]) -> None:
        sizes = accumulate((len(each.names) for each in comparisons), initial=0)
        self.first = dict(zip((each.name for each in comparisons), sizes, strict=False))
        """By comparison, the place of its missing level."""
        self.ratios = ratios
        self.scale = Scale.joined([ratios[each.name].scale for each in comparisons])
        self.compared = np.concatenate([np.zeros(0, bool), *(each.compared for each in comparisons)])
        ranks = [np.zeros(0, np.float32), *(_fixed_ranks(each, ratios[each.name]) for each in comparisons)]
        self.fixed_rank = np.concatenate(ranks)
        self.ranks_by_ratio = (self.compared & (self.fixed_rank == 0)).astype(np.float32)


def _fixed_ranks(comparison: Comparison, ratios: Ratios) -> Floats:
    """Of several pairs of values, the one with the highest ratio gives the level. These levels rank otherwise."""
    if not comparison.weighs:
        return comparison.compared / np.arange(1, len(comparison.names) + 1, dtype=np.float32)
    # A level such as "temporary name" stands only where no two values could be compared.
    rank = np.where(comparison.compared, np.float32(0), np.float32(1e-35))
    rank[MISSING] = 0
    for number, level in enumerate(comparison.levels, 1):
        if level.vague:
            rank[number] = 1e-30 * (1 + level.closeness)
    if ratios.idle is not None:
        rank[ratios.idle] = 1e-30
    return rank


class AttributeComparer:
    def __init__(self, comparator: Comparator, model: MatchModel, ratios: Mapping[str, Ratios]) -> None:
        self.comparator = comparator
        self.comparisons: tuple[Comparison, ...] = comparator.comparisons
        self.ratios = [ratios[comparison.name] for comparison in self.comparisons]
        settings = model.settings.attributes.get(comparator.name)
        self.subtype = comparator.values.subtype if settings and settings.by_subtype else None

    def outcomes(self, a: Ints, b: Ints) -> list[Outcome]:
        outcomes = self.comparator.compare(a, b)
        if self.subtype:
            left, right = self.subtype.at(a, b)
            for outcome in outcomes:
                outcome.level[(left != right) & (left != 0) & (right != 0)] = MISSING
        return outcomes


class Comparer:
    """Compares some attributes. Their comparisons are the rows of its findings."""

    def __init__(self, attributes: Sequence[AttributeComparer], tables: LevelTables) -> None:
        self._attributes, self._tables = attributes, tables
        self._bounds = list(accumulate((len(each.comparisons) for each in attributes), initial=0))
        self._comparisons = [comparison for each in attributes for comparison in each.comparisons]
        self._first = np.array([tables.first[each.name] for each in self._comparisons], np.intp)

    def of_records(self, left: Ints, right: Ints, first_values: bool = False) -> Findings:
        """With `first_values`, a record's other values are left out, for counting how two values compare."""
        found, mixed, are_few = Findings.missing(len(self._first), len(left)), [], len(left) <= _FEW_PAIRS
        for attribute, rows in self._rows():
            values = attribute.comparator.values
            a, b = values.first_row.take(left), values.first_row.take(right)
            both = (a | b) >= 0
            if values.only_row is None and not first_values:
                held = values.offsets[1:].take(left) - a + values.offsets[1:].take(right) - b
                if len(at := where_true(both & (held > 2))):
                    # Records with several values are compared as groups. Of few pairs, all are: it takes fewer calls.
                    mixed.append((attribute, rows, at := where_true(both) if are_few else at))
                    both[at] = False
            if len(at := where_true(both)):
                outcomes = attribute.outcomes(a.take(at).astype(np.intp), b.take(at).astype(np.intp))
                places = slice(None) if len(at) == len(a) else at
                for row, (outcome, ratios) in enumerate(zip(outcomes, attribute.ratios, strict=True), rows.start):
                    found.level[row][places], found.chance[row][places] = outcome
                    if not are_few:
                        found.ratio[row][places] = ratios.of(outcome)
        if are_few:
            found.ratio[:] = self._tables.scale.of(found.level + self._first[:, None], found.chance)
        for attribute, rows, at in mixed:
            values, comparer = attribute.comparator.values, Comparer([attribute], self._tables)
            holdings = Holdings(values.offsets, np.arange(len(values)), np.ones(len(values), np.float32))
            found.put((rows, at), comparer._of_holdings(holdings, left.take(at), right.take(at), repeated=False))
        return found

    def of_groups(self, groups: Groups, left: Ints, right: Ints) -> Findings:
        if len(self._attributes) == 1 or (self._attributes and len(left) <= _FEW_PAIRS):
            holdings = groups.holdings_of_each([each.comparator.values for each in self._attributes])
            shifts = np.arange(len(self._attributes))[:, None] * groups.count
            return self._of_holdings(holdings, (left + shifts).ravel(), (right + shifts).ravel(), repeated=True)
        found = Findings.missing(len(self._first), len(left))
        for attribute, rows in self._rows():
            found.put(rows, Comparer([attribute], self._tables).of_groups(groups, left, right))
        return found

    def _rows(self) -> Iterator[tuple[AttributeComparer, slice]]:
        return zip(self._attributes, map(slice, self._bounds, self._bounds[1:]), strict=False)

    def _of_holdings(self, holdings: Holdings, left: Ints, right: Ints, repeated: bool) -> Findings:
        """`left` and `right` have the pairs once for each attribute. With `repeated`, the sides are whole entities."""
        tables, shape = self._tables, (len(self._first), count := len(left) // len(self._attributes))
        pair, i, j = cross(holdings.offsets, left, right)
        if not len(pair):
            return Findings.missing(*shape)
        spans, cell, (level, chance) = self._cells(pair, holdings.row.take(i), holdings.row.take(j), count)
        lengths = [span.stop - span.start for span in spans]

        def by_comparison(of_values: Floats) -> Floats:
            return np.concatenate([of_values[span] for span in spans])

        def by_cell(weights: Floats) -> Floats:
            return np.asarray(np.bincount(cell, weights, shape[0] * count), np.float64).reshape(shape)

        place = level[:-1] + self._first.repeat(lengths)
        present, ratio = tables.compared.take(place), tables.scale.of(place, chance[:-1])
        bearers_a, bearers_b = holdings.bearers.take(i), holdings.bearers.take(j)
        total = by_cell(share := by_comparison(bearers_a * bearers_b) * present)
        mean = (by_cell(ratio * share) + (total == 0)) / np.maximum(total, 1)
        rank = ratio * tables.ranks_by_ratio.take(place) + tables.fixed_rank.take(place)
        bounds = list(accumulate(lengths, initial=0))
        for row, comparison in enumerate(self._comparisons if repeated else ()):
            at = slice(bounds[row], bounds[row + 1])
            if comparison.role in _TEXTS:
                # Texts shade into each other, so the best pair must not speak for all, or unlike ones would chain.
                bits = np.bincount(cell[at] - row * count, np.log2(ratio[at]) * share[at], count)
                mean[row] = np.exp2(bits / np.maximum(total[row], 1))
            elif comparison.role in ("wording", "option") and comparison.weighs:
                # A record that fits two variants must not join them, nor one stray value part an entity.
                variant, owner = tables.ratios[comparison.name].clashes.take(level[at]), cell[at] - row * count
                are_variants = np.bincount(owner, share[at] * variant, count) > _STRAY * total[row]
                rank[at] *= variant == are_variants.take(owner)
        if repeated and (against := (mean < 1) & (total >= 4)).any():
            against &= np.array([[each.stable and not tables.ratios[each.name].given] for each in self._comparisons])
            support = np.zeros(shape, np.float32)
            np.maximum.at(support.ravel(), cell, by_comparison(np.minimum(bearers_a, bearers_b)) * present)
            mean[against] **= 1 + _REPEATED_DISAGREEMENT * np.log2(np.minimum(support[against], 8))
        best = _best(rank, cell, mean.size).reshape(shape)
        return Findings(level.take(best), mean.astype(np.float32), chance.take(best))

    def _cells(self, pair: Ints, a: Ints, b: Ints, count: int) -> tuple[list[slice], Ints, Outcome]:
        """Compares rows `a` and `b`, whose `pair` is numbered on by `count` from one attribute to the next.

        Gives each comparison's span of them; then, comparison after comparison, each one's cell in the findings and
        its outcome. A missing outcome comes last, for the cells that have no values.
        """
        ends = pair.searchsorted(np.arange(len(self._attributes) + 1) * count).tolist()
        outcomes, spans, shifts = list[Outcome](), list[slice](), list[int]()
        for number, (attribute, rows) in enumerate(self._rows()):
            span = slice(ends[number], ends[number + 1])
            outcomes += attribute.outcomes(a[span], b[span]) if span.start < span.stop else ()
            spans += [span] * len(attribute.comparisons)
            shifts += [(row - number) * count for row in range(rows.start, rows.stop)]
        pairs = [pair[span] for span in spans]
        levels, chances = zip(*outcomes, _NO_OUTCOME, strict=True)
        cell = np.concatenate(pairs) + np.array(shifts).repeat(list(map(len, pairs)))
        return spans, cell, Outcome(np.concatenate(levels), np.concatenate(chances, dtype=np.float32))


def _best(rank: Floats, cell: Ints, cells: int) -> Ints:
    """For each cell, the position of its highest rank, or -1. Positive floats sort as their bits do."""
    best = np.full(cells, -1, np.int64)
    np.maximum.at(best, cell, rank.view(np.int32).astype(np.int64) << 32 | np.arange(len(rank)))
    return best.astype(np.int32)
