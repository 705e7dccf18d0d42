"""Whose value is it? Finds the values that many entities hold, and identifiers that two people hold."""

from collections.abc import Mapping, Sequence

import numpy as np

from mdm.match.arrays import Digests, Ints, distinct, order_by, pack, where_true
from mdm.match.comparators.base import Comparator
from mdm.match.comparators.token import IdentifierComparator
from mdm.match.values import Values
from mdm.model.attributes import Attribute, Kind

# How many evidently different entities make a value generic. A family shares a phone; nobody shares an identifier.
_GENERIC_FROM: Mapping[Kind, int] = {"identifier": 5, "phone": 12, "email": 12, "website": 12}
# A default birth date stands out from the commonest real ones.
_SPIKE_SHARE, _SPIKE_RATIO, _SPIKE_RECORDS = 0.002, 8, 25
_SPIKE_RANK = 12

_TELLING_PARTS = {"person_name": "given", "birth_date": "value", "business_name": "name"}


def find_generic(attributes: Sequence[Attribute], values: Mapping[str, Values]) -> dict[str, Digests]:
    """Per attribute, the sorted digests of values that say nothing about who holds them."""
    marks = _marks([(attribute, values[attribute.name]) for attribute in attributes])
    generic = {}
    for attribute in attributes:
        own = values[attribute.name]
        if attribute.kind not in (*_GENERIC_FROM, "birth_date") or not len(own):
            continue
        part = next(iter(own.parts.values()))
        bearers = np.bincount(part.codes, minlength=len(part.words))
        if attribute.kind == "birth_date":
            usual = np.sort(bearers)[-_SPIKE_RANK:][0]
            found = bearers >= max(_SPIKE_SHARE * len(own), _SPIKE_RATIO * usual, _SPIKE_RECORDS)
        else:
            limit = _GENERIC_FROM[attribute.kind]
            rows = where_true((bearers >= limit).take(part.codes))
            # Every mark must vary: one entity's many records also differ here and there, but in a smaller share.
            holders = [
                _variety(part.codes.take(rows), mark.take(own.record.take(rows)), len(bearers)) for mark in marks
            ]
            fewest = np.min(holders, axis=0) if holders else np.zeros(len(bearers))
            found = (fewest >= limit) & (fewest >= np.minimum(bearers / 3, 4 * limit))
        if found.any():
            generic[attribute.name] = np.sort(part.words.digest[found])
    return generic


def doubt_borrowed_identifiers(comparators: Sequence[Comparator], scopes: Ints | None = None) -> bool:
    """An identifier on the records of two evidently different people is wrong on one, so it proves no conflict.

    With `scopes`, only the records of one scope bear on each other. Says whether there was any.
    """
    if scopes is not None and (scopes[1:] > scopes[:-1]).all():
        return False
    people = [(each.attribute, each.values) for each in comparators if each.attribute.kind != "business_name"]
    identifiers = [each for each in comparators if isinstance(each, IdentifierComparator)]
    marks = _marks(people, sparse=scopes is not None) if identifiers else []
    found = False
    for comparator in identifiers if len(marks) > 1 else ():
        held = comparator.part.codes
        if scopes is not None:
            held = np.unique(pack(scopes.take(comparator.values.record), held), return_inverse=True)[1]
        rows = order_by(held)
        codes, record = held.take(rows), comparator.values.record.take(rows)
        borrowed = np.zeros(int(held.max(initial=0)) + 1, bool)
        for step in (1, 2, 3):
            same = where_true(codes[step:] == codes[:-step])
            for mark in marks:
                a, b = mark.take(record.take(same)), mark.take(record.take(same + step))
                same = same[(a != b) & (a != 0) & (b != 0)]
            borrowed[codes.take(same)] = True
        comparator.doubt(where_true(borrowed.take(held)))
        found |= bool(borrowed.any())
    return found


def _marks(attributes: Sequence[tuple[Attribute, Values]], sparse: bool = False) -> list[Ints]:
    """Per record, codes of things in which two entities nearly always differ."""
    marks = []
    for attribute, values in attributes:
        part = values.parts.get(_TELLING_PARTS.get(attribute.kind, ""))
        if part and (sparse or 2 * len(values) >= values.records):
            mark = np.zeros(values.records, part.codes.dtype)
            mark[values.record] = part.codes
            marks.append(mark)
    return marks


def _variety(codes: Ints, marks: Ints, count: int) -> Ints:
    return np.bincount(distinct(pack(codes, marks)) >> 32, minlength=count)
