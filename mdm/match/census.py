"""What only all the records can tell: how common each value is, and which are generic or borrowed.

Slices are counted one by one, and their counts are summed by ranges of digests.
"""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints, among, distinct, runs, where_true
from mdm.match.comparators.base import Comparator
from mdm.match.comparators.text import TextComparator, are_long
from mdm.match.comparators.token import IdentifierComparator
from mdm.match.copies import find_copies
from mdm.match.evidence import arranged
from mdm.match.frequencies import COMMON, NOTHING_COUNTED, Frequencies, FrequencyTable, digests_to_text, least_kept
from mdm.match.model import MatchModel
from mdm.match.ownership import (
    GENERIC_FROM,
    OF_BUSINESSES,
    OF_RELATIVES,
    OF_STRANGERS,
    Marks,
    are_borrowed,
    are_generic,
    is_usual,
    least_bearers,
    mark_parts,
)
from mdm.match.records import Records
from mdm.match.shelf import Buckets, Kept, Shelf, digest_ranges, rows_by_bucket, spread
from mdm.match.values import Part, Values, joined_values
from mdm.model.attributes import RELATIVES, Attribute


def count_values(records: Records, model: MatchModel, pool: Executor) -> Bools:
    """Fills in the model's generic values and frequencies. Gives the copies, which were not counted."""
    copies = find_copies(records)
    counted = _Counted(records, copies)
    generic = spread(pool, lambda attribute: _generic_values(counted, attribute), records.attributes)
    model.generic = {
        attribute.name: digests_to_text(found)
        for attribute, found in zip(records.attributes, generic, strict=True)
        if len(found)
    }
    # Otherwise the records at hand are just those to be counted, which their comparators do as they get ready.
    if copies.any() or not records.fit:
        weighed = [attribute for attribute in records.attributes if attribute.name != RELATIVES]
        for tables in spread(pool, lambda attribute: _frequencies(counted, attribute, model), weighed):
            model.frequencies |= tables
    return copies


def find_borrowed(records: Records, model: MatchModel) -> dict[str, Digests]:
    """By attribute, the sorted digests of the identifiers that two evidently different people hold."""

    def comparators(values: Mapping[str, Values]) -> list[Comparator]:
        return [arranged(each, values[each.name], model) for each in records.attributes if each.name in values]

    none = {name: held.take(np.zeros(0, np.intp)).compacted() for name, held in next(records.slices()).values.items()}
    none.pop(RELATIVES, None)
    identifiers = [each.name for each in comparators(none) if isinstance(each, IdentifierComparator)]
    marked = [each.name for each in records.attributes if each.kind in OF_RELATIVES]
    shelf, filled = records.shelf(), []
    holders = {name: records.buckets(shelf) for name in identifiers}
    for numbers, values, _ in records.slices({*identifiers, *marked}) if identifiers else ():
        described = [(each.attribute, each.values) for each in comparators(values)]
        marks = mark_parts(described, OF_RELATIVES)
        filled.append([np.count_nonzero(part.codes) for _, part in marks])
        for attribute, held in described:
            if attribute.name in holders:
                columns = (_digests_at(*mark, held.record) for mark in marks)
                holders[attribute.name].add(_first_part(held).digests, numbers.take(held.record), *columns)
    usual = where_true(is_usual(np.sum(filled, axis=0), len(records))) if identifiers else ()

    def borrowed(digests: Digests, numbers: Ints, *marks: Digests) -> Digests:
        rows = np.lexsort((numbers, digests))
        return distinct(are_borrowed(digests.take(rows), [marks[mark].take(rows) for mark in usual]))

    return {
        name: np.concatenate([borrowed(*rows) for rows in found]) for name, found in holders.items() if len(usual) > 1
    }


class _Counted:
    """The records that are no copies."""

    def __init__(self, records: Records, copies: Bools) -> None:
        self.records, self._copies = records, copies if copies.any() else None
        self.kinds, self.usual = self._usual_marks(OF_BUSINESSES)
        if not len(self.usual):
            self.kinds, self.usual = self._usual_marks(OF_STRANGERS)

    def slices(self, attribute: Attribute) -> Iterator[Values]:
        for numbers, values, _ in self.records.slices([attribute.name]):
            held = values[attribute.name]
            if self._copies is not None:
                held = held.take(where_true(~self._copies.take(numbers.take(held.record)))).compacted()
            yield held

    def marks(self) -> Iterator[list[tuple[Values, Part]]]:
        """By slice, the parts that tell its entities apart."""
        for marks in self._all_marks(self.kinds):
            yield [marks[number] for number in self.usual]

    def _all_marks(self, kinds: Marks) -> Iterator[list[tuple[Values, Part]]]:
        attributes = [each for each in self.records.attributes if each.kind in kinds]
        slices = [self.slices(attribute) for attribute in attributes]
        for _ in range(self.records.slice_count):
            yield mark_parts(list(zip(attributes, map(next, slices), strict=True)), kinds)

    def _usual_marks(self, kinds: Marks) -> tuple[Marks, Ints]:
        filled = [[np.count_nonzero(part.codes) for _, part in marks] for marks in self._all_marks(kinds)]
        return kinds, where_true(is_usual(np.sum(filled, axis=0), len(self.records)))


def _generic_values(counted: _Counted, attribute: Attribute) -> Digests:
    if attribute.kind not in GENERIC_FROM:
        return np.zeros(0, np.uint64)
    shelf = counted.records.shelf()
    bearers, holders = counted.records.buckets(shelf), counted.records.buckets(shelf)
    for values in counted.slices(attribute):
        part = _first_part(values)
        counts = np.bincount(part.codes, minlength=len(part.words)).astype(np.int32)
        # Only a value of the one slice that there is can be seen to be rare already.
        held = where_true(
            counts >= (GENERIC_FROM[attribute.kind] if counted.records.fit and not _is_date(attribute) else 1)
        )
        bearers.add(part.words.digest.take(held), counts.take(held))
    digests, sums = _summed(bearers, 1 if _is_date(attribute) else GENERIC_FROM[attribute.kind])
    crowded = digests[sums >= least_bearers(attribute.kind, sums)]
    if not len(crowded):
        return crowded
    for values, marks in zip(counted.slices(attribute), counted.marks(), strict=True):
        part, found = _first_part(values), np.zeros(len(_first_part(values).words), bool)
        found[among(part.words.digest, crowded)] = True
        rows = where_true(found.take(part.codes))
        columns = (_digests_at(*mark, values.record.take(rows)) for mark in marks)
        holders.add(part.words.digest.take(part.codes.take(rows)), *columns)

    def generic(digests: Digests, *marks: Digests) -> Digests:
        words, codes = np.unique(digests, return_inverse=True)
        numbered = [(np.unique(mark, return_inverse=True)[1] + 1) * (mark != 0) for mark in marks]
        return words[are_generic(attribute.kind, codes, numbered, len(words))]

    return np.concatenate([generic(*rows) for rows in holders])


def _is_date(attribute: Attribute) -> bool:
    return attribute.kind == "birth_date"


def _first_part(values: Values) -> Part:
    return next(iter(values.parts.values()))


def _digests_at(values: Values, part: Part, records: Ints) -> Digests:
    codes = np.zeros(values.records, part.codes.dtype)
    codes[values.record] = part.codes
    return part.words.digest.take(codes.take(records))


def _summed(counts: Buckets, least: int) -> tuple[Digests, Ints]:
    """The digests, in order, whose counts come to so much, and their sums."""
    found = []
    for digests, each in counts:
        order = np.argsort(digests, kind="stable")
        digests = digests.take(order)
        starts, _ = runs(digests)
        sums = np.add.reduceat(each.take(order), starts) if len(starts) else each
        found.append((digests.take(starts[sums >= least]), sums[sums >= least]))
    digests, sums = map(np.concatenate, zip(*found, strict=True))
    return digests, sums


class _Counter(Frequencies):
    """Takes the counts that one attribute's comparators would make, and tells them nothing."""

    def __init__(self, records: Records, shelf: Shelf) -> None:
        super().__init__({}, "")
        self._records, self._shelf = records, shelf
        self._counts: dict[str, Buckets] = {}
        self._least: dict[str, int] = {}
        self._totals: dict[str, int] = {}
        self.counted: set[str] = set()
        """The tables that the present slice has been counted for."""
        self.length_of_texts: str | None = None

    def has(self, name: str) -> bool:
        return name == self.length_of_texts

    def of(self, name: str, digests: Digests, personal: bool = False) -> FrequencyTable:
        if name not in self.counted:
            ordered = np.sort(digests[digests != 0])
            starts, counts = runs(ordered)
            self._add(name, ordered.take(starts), counts, len(ordered), least_kept(personal))
        return NOTHING_COUNTED

    def of_buckets(self, name: str, buckets: Ints, texts: int) -> FrequencyTable:
        filled = where_true(counts := np.bincount(buckets))
        # Every slice has the empty text, which counts once.
        self._add(name, filled.astype(np.uint64), counts.take(filled), texts - (name in self._totals), COMMON)
        return NOTHING_COUNTED

    def _add(self, name: str, digests: Digests, counts: Ints, total: int, least: int) -> None:
        self.counted.add(name)
        self._least[name], self._totals[name] = least, self._totals.get(name, 0) + total
        self._counts.setdefault(name, self._records.buckets(self._shelf)).add(digests, counts.astype(np.int32))

    def tables(self) -> dict[str, FrequencyTable]:
        return {
            name: FrequencyTable.of_common(*_summed(counts, self._least[name]), self._totals[name], self._least[name])
            for name, counts in self._counts.items()
        }


def _frequencies(counted: _Counted, attribute: Attribute, model: MatchModel) -> dict[str, FrequencyTable]:
    shelf = counted.records.shelf()
    counter = _Counter(counted.records, shelf)
    texts: list[list[Kept[Values]]] = [[] for _ in range(counted.records.slice_count)]
    lengths = []
    for values in counted.slices(attribute):
        counter.counted.clear()
        comparator = arranged(attribute, values, model, counter)
        if not isinstance(comparator, TextComparator):
            comparator.prepare()
            continue
        # A word's bearers are the distinct texts that hold it, so equal texts must be counted together.
        part = comparator.part
        lengths.append(part.words.length.take(part.codes))
        rows = np.arange(len(part.codes))
        for pieces, chosen in zip(
            texts, rows_by_bucket(digest_ranges(part.digests, len(texts)), len(texts)), strict=True
        ):
            pieces.append(shelf.put(comparator.values.take(rows[chosen]).compacted()))
    if lengths:
        counter.length_of_texts = "long" if are_long(np.concatenate(lengths)) else "short"
        for pieces in texts:
            counter.counted.clear()
            _count_texts(attribute, [piece() for piece in pieces], model, counter)
    return {f"{attribute.name}.{name}": table for name, table in counter.tables().items()}


def _count_texts(attribute: Attribute, pieces: Sequence[Values], model: MatchModel, counter: _Counter) -> None:
    comparator = arranged(attribute, joined_values(pieces), model, counter)
    comparator.prepare()
    if "words" not in counter.counted:
        comparator.derived("rare_words")  # A long text needs its words for keys alone.
