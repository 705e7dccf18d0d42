"""Finds the records that only repeat another. Counted, they would make one entity's values look common."""

from collections.abc import Iterable, Sequence

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints, is_first, where_true
from mdm.match.priors import priors
from mdm.match.records import Records, identifying_names
from mdm.match.values import Part, Values

_LIMITS = priors("training")["copies"]


def find_copies(records: Records) -> Bools:
    """Marks none if they are too few to matter."""
    exact, most = _repeats(records.content())
    if exact.sum() <= _LIMITS["share"] * len(records) and not len(most):
        return np.zeros(len(records), bool)
    names, is_full = identifying_names(records.attributes), np.zeros(len(records), bool)
    for numbers, values, _ in records.slices(names):
        filled = sum((np.diff(held.offsets) > 0).astype(np.int16) for held in values.values())
        is_full[numbers] = filled >= _LIMITS["full_record"]
    copies: Bools = exact & is_full
    originals = most[is_full.take(most)][: _LIMITS["most_originals"]]
    if not len(originals):
        return copies
    chosen = records.select([originals])[0](None).values
    digests = [part.digests for part in _by_record(chosen[name] for name in names)]
    alike: list[list[Ints]] = [[] for _ in originals]
    for numbers, values, _ in records.slices(names):
        parts = _by_record(values.values())
        for found, original in zip(alike, zip(*digests, strict=True), strict=True):
            found.append(numbers[_resembling(parts, original)])
    for original, found in zip(originals, alike, strict=True):
        if not copies[original]:
            copies[np.concatenate(found)] = True
            copies[original] = False
    return copies


def _repeats(content: Digests) -> tuple[Bools, Ints]:
    """Marks the records that repeat the one before. Also gives the first of each long run, the longest first."""
    exact = ~is_first(content)
    edges = where_true(np.diff(exact, append=False))
    starts, counts = edges[::2], edges[1::2] - edges[::2] + 1
    most = where_true(counts >= _LIMITS["many"])
    return exact, starts.take(most[np.argsort(-counts.take(most), kind="stable")])


def _by_record(attributes: Iterable[Values]) -> list[Part]:
    parts = []
    for values in attributes:
        for part in values.parts.values():
            column = np.zeros(values.records, part.codes.dtype)
            column[values.record] = part.codes
            parts.append(Part(column, part.words))
    return parts


def _resembling(parts: Sequence[Part], original: Sequence[np.uint64]) -> Bools:
    """The records that are the one with these digests, with gaps and slips."""
    equal, compared = np.zeros((2, len(parts[0].codes)), np.uint8)
    for part, digest in zip(parts, original, strict=True):
        if digest:
            for code in where_true(part.words.digest == digest).tolist():
                equal += part.codes == code
            compared += part.codes != 0
    return np.asarray((equal >= _LIMITS["least_equal_parts"]) & (equal > _LIMITS["equal_share"] * compared))
