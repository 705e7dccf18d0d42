"""Whose value is it? Finds the values that many entities hold, and identifiers that two people hold.

People are evidently different when two of given name, family name and birth date vary. Except for a generic birth date,
one is enough if it has eight values or more, and none on over a quarter of the records.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Bools, Digests, Ints, order_by, pack, where_true
from mdm.match.comparators.base import Comparator
from mdm.match.comparators.token import IdentifierComparator
from mdm.match.values import Part, Values
from mdm.model.attributes import Attribute, Kind

GENERIC_FROM: Mapping[Kind, int] = {"identifier": 5, "phone": 12, "email": 12, "website": 12, "birth_date": 12}
"""How many evidently different entities make a value generic. A family shares a phone; nobody shares an identifier."""
# A default birth date must also stand out from the commonest real ones.
_SPIKE_SHARE, _SPIKE_RATIO, _SPIKE_RECORDS = 0.002, 8, 25
_SPIKE_RANK = 12
# One mark is enough with this many values, none of them usual: no one person is misspelt so.
_SCATTERED_FROM = 8

Marks = Mapping[Kind, tuple[str, ...]]
OF_STRANGERS: Marks = {"person_name": ("given", "family"), "birth_date": ("value",)}
OF_RELATIVES: Marks = {"person_name": ("given",), "birth_date": ("value",)}
OF_BUSINESSES: Marks = {"business_name": ("name",)}


def least_bearers(kind: Kind, bearers: Ints) -> float:
    """The fewest records that a generic value is on. `bearers` counts those of each of the attribute's values."""
    if kind != "birth_date":
        return GENERIC_FROM[kind]
    usual = np.sort(np.append(bearers, 0))[-_SPIKE_RANK:][0]
    return float(max(_SPIKE_SHARE * bearers.sum(), _SPIKE_RATIO * usual, _SPIKE_RECORDS))


def find_generic(
    attributes: Sequence[Attribute], values: Mapping[str, Values], is_crowded: Callable[[Attribute, Part], Bools]
) -> dict[str, Digests]:
    """Per attribute, the sorted digests of values that say nothing about who holds them.

    `is_crowded` says which words have `least_bearers`.
    """
    described = [(attribute, values[attribute.name]) for attribute in attributes]
    marks = _marks(described, OF_BUSINESSES) or _marks(described, OF_STRANGERS)
    generic = {}
    for attribute, held in described:
        if attribute.kind not in GENERIC_FROM or not len(held):
            continue
        part = next(iter(held.parts.values()))
        found = is_crowded(attribute, part)
        rows = where_true(found.take(part.codes))
        codes, record = part.codes.take(rows), held.record.take(rows)
        found &= are_generic(attribute.kind, codes, [mark.take(record) for mark in marks], len(found))
        if found.any():
            generic[attribute.name] = np.sort(part.words.digest[found])
    return generic


def are_generic(kind: Kind, codes: Ints, marks: Sequence[Ints], count: int) -> Bools:
    """By code, for values that many records hold. The `marks` are those of each one's holder."""
    limit, spreads = GENERIC_FROM[kind], [_Spread.of(codes, mark, count) for mark in marks]
    varying = sum((spread.varies(limit) for spread in spreads), np.zeros(count, int))
    # People differ in two marks at least: strangers who were given one made-up birth date differ in both names.
    if kind == "birth_date":
        return varying >= min(len(marks) - 1, 2)
    scattered = sum(spread.is_scattered(max(limit, _SCATTERED_FROM)) for spread in spreads)
    return np.asarray((varying >= np.clip(len(marks), 1, 2)) | (scattered > 0))


class _Spread(NamedTuple):
    """By code: how many marks its holders have, how many of them have one, and how many have the commonest."""

    variety: Ints
    bearers: Ints
    commonest: Ints

    @classmethod
    def of(cls, codes: Ints, marks: Ints, count: int) -> "_Spread":
        codes, marks = codes[marks != 0], marks[marks != 0]
        pairs, copies = np.unique(pack(codes, marks), return_counts=True)
        commonest = np.zeros(count, np.int64)
        np.maximum.at(commonest, pairs >> 32, copies)
        return cls(np.bincount(pairs >> 32, minlength=count), np.bincount(codes, minlength=count), commonest)

    def varies(self, limit: int) -> Bools:
        """The marks are those of many entities. One entity's records differ here and there, but most agree."""
        variety, bearers, commonest = self
        is_spread = (3 * variety >= bearers) | ((variety >= 4 * limit) & (3 * commonest <= 2 * bearers))
        return (variety >= limit) & is_spread

    def is_scattered(self, limit: int) -> Bools:
        return self.varies(limit) & (4 * self.commonest <= self.bearers)


def doubt_borrowed_identifiers(comparators: Sequence[Comparator], scopes: Ints | None = None) -> bool:
    """An identifier on the records of two evidently different people is wrong on one, so it proves no conflict.

    With `scopes`, only the records of one scope bear on each other. Says whether there was any.
    """
    if scopes is not None and (scopes[1:] > scopes[:-1]).all():
        return False
    people = [(each.attribute, each.values) for each in comparators]
    identifiers = [each for each in comparators if isinstance(each, IdentifierComparator)]
    marks = _marks(people, OF_RELATIVES, sparse=scopes is not None) if identifiers else []
    found = False
    for comparator in identifiers if len(marks) > 1 else ():
        held = comparator.part.codes
        if scopes is not None and scopes.any():
            held = np.unique(pack(scopes.take(comparator.values.record), held), return_inverse=True)[1]
        rows = order_by(held)
        codes, record = held.take(rows), comparator.values.record.take(rows)
        borrowed = np.zeros(int(held.max(initial=0)) + 1, bool)
        borrowed[are_borrowed(codes, [mark.take(record) for mark in marks])] = True
        comparator.doubt(where_true(borrowed.take(held)))
        found |= bool(borrowed.any())
    return found


def are_borrowed(identifiers: NDArray[Any], marks: Sequence[Ints]) -> NDArray[Any]:
    """Of identifiers in order, those whose holders differ in all their marks from one that comes soon after."""
    found = []
    for step in (1, 2, 3):
        same = where_true(identifiers[step:] == identifiers[:-step])
        for mark in marks if len(same) else ():
            a, b = mark.take(same), mark.take(same + step)
            same = same[(a != b) & (a != 0) & (b != 0)]
        found.append(identifiers.take(same))
    return np.concatenate(found)


def mark_parts(attributes: Sequence[tuple[Attribute, Values]], parts: Marks) -> list[tuple[Values, Part]]:
    """The things in which two entities nearly always differ."""
    return [
        (values, values.parts[name])
        for attribute, values in attributes
        for name in (() if attribute.of_another else parts.get(attribute.kind, ()))
        if name in values.parts
    ]


def is_usual(filled: Any, records: int) -> Any:
    """Whether enough records have a mark for it to tell them apart."""
    return 2 * filled >= records


def _marks(attributes: Sequence[tuple[Attribute, Values]], parts: Marks, sparse: bool = False) -> list[Ints]:
    """Their codes by record."""
    marks = []
    for values, part in mark_parts(attributes, parts):
        if sparse or is_usual(np.count_nonzero(part.codes), values.records):
            marks.append(np.zeros(values.records, part.codes.dtype))
            marks[-1][values.record] = part.codes
    return marks
