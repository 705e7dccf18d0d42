"""Finds the records that only repeat another. Counted, they would make one entity's values look common."""

from collections.abc import Mapping, Sequence

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints, is_first, runs, where_true
from mdm.match.priors import priors
from mdm.match.values import Values
from mdm.model.attributes import Attribute

_LIMITS = priors("training")["copies"]
_KINDS_OF_NO_KNOWN_MEANING = ("reference", "code", "string", "number", "date")


def identifying_names(attributes: Sequence[Attribute]) -> list[str]:
    known = [attribute.name for attribute in attributes if attribute.kind not in _KINDS_OF_NO_KNOWN_MEANING]
    return known or [attribute.name for attribute in attributes]


def find_copies(attributes: Sequence[Attribute], by_attribute: Mapping[str, Values], content: Digests) -> Bools:
    """Marks none if they are too few to matter. `content` has the digests of the identifying values, in order."""
    exact = ~is_first(content)
    starts, counts = runs(content)
    most = where_true(counts >= _LIMITS["many"])
    if exact.sum() <= _LIMITS["share"] * len(content) and not len(most):
        return np.zeros(len(content), bool)
    identifying = [by_attribute[name] for name in identifying_names(attributes)]
    is_full = np.sum([np.diff(values.offsets) > 0 for values in identifying], axis=0) >= _LIMITS["full_record"]
    copies: Bools = exact & is_full
    most = most[is_full.take(starts.take(most))]
    parts = [_by_record(values, part.codes) for values in identifying for part in values.parts.values() if len(values)]
    for original in starts.take(most[np.argsort(-counts.take(most), kind="stable")[: _LIMITS["most_originals"]]]):
        if not copies[original]:
            copies |= _resembling(parts, original)
            copies[original] = False
    return copies


def _by_record(values: Values, codes: Ints) -> Ints:
    column = np.zeros(values.records, codes.dtype)
    column[values.record] = codes
    return column


def _resembling(parts: Sequence[Ints], original: int) -> Bools:
    """The records that are this one with gaps and slips."""
    equal, compared = np.zeros((2, len(parts[0])), np.uint8)
    for codes in parts:
        if codes[original]:
            equal += codes == codes[original]
            compared += codes != 0
    return np.asarray((equal >= _LIMITS["least_equal_parts"]) & (equal > _LIMITS["equal_share"] * compared))
