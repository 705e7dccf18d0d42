"""Which given names may be one name: nicknames of one formal name, also when mistyped."""

from functools import cache, cached_property

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints, among, find, items_of, offsets_of, spans
from mdm.match.words import Words, leading_bytes
from mdm.standardize import full_forms
from mdm.standardize.nicknames import listed_names

_LONGEST = 15
_LETTERS_BEFORE = leading_bytes(_LONGEST + 1)


class _Listed:
    """The names that have or are nicknames, numbered from 1 in order of digest."""

    def __init__(self) -> None:
        names = list(listed_names())
        self.words = Words.of(["", *(names[at] for at in np.argsort(Words.of(names).digest))])
        by_form: dict[str, list[int]] = {}
        for number, name in enumerate(self.words.strings()[1:], 1):
            for form in full_forms(name):
                by_form.setdefault(form, []).append(number)
        self.related = np.zeros((len(self.words), len(self.words)), bool)
        for numbers in map(np.array, by_form.values()):
            self.related[numbers[:, None], numbers] = True

    @cached_property
    def by_deletion(self) -> tuple[Digests, Ints]:
        name, digest = _deletions(self.words, np.arange(len(self.words)))
        order = np.argsort(digest)
        return digest.take(order), name.take(order)


_listed = cache(_Listed)


class Nicknames:
    def __init__(self, words: Words) -> None:
        self.words = words
        position, found = find(_listed().words.digest, words.digest)
        self.number = position * found
        self.known: Bools = self.number != 0

    def related(self, a: Ints, b: Ints) -> Bools:
        related = _listed().related
        return related.take(self.number.take(a) * len(related) + self.number.take(b))

    def related_but_mistyped(self, slip: Ints, other: Ints) -> Bools:
        result = np.zeros(len(slip), bool)
        if len(slip):
            listed, (digests, names) = _listed(), _listed().by_deletion
            codes, code_of_pair = np.unique(slip, return_inverse=True)
            word, digest = _deletions(self.words, codes)
            found = among(digest, digests)
            word, digest = word.take(found), digest.take(found)
            starts = np.searchsorted(digests, digest)
            owner, position = spans(starts, np.searchsorted(digests, digest, "right") - starts)
            pair, meant = items_of(offsets_of(word.take(owner), len(codes)), code_of_pair)
            result[pair[listed.related[names.take(position.take(meant)), self.number.take(other.take(pair))]]] = True
        return result


def _deletions(words: Words, codes: Ints) -> tuple[Ints, Digests]:
    """Each word whole and less each one letter: two words one error apart have one of these in common."""
    letters = words.text.take(codes).astype(f"S{_LONGEST + 2}").view(np.uint8).reshape(len(codes), -1)
    before, after = (np.ascontiguousarray(shifted).view(np.uint64) for shifted in (letters[:, :-1], letters[:, 1:]))
    length = words.length.take(codes)
    # One letter says nothing, so two letters are taken only whole.
    first = np.where(length > 2, 0, length)
    owner, dropped = spans(first, (length + 1 - first) * ((length > 1) & (length <= _LONGEST)))
    mask = _LETTERS_BEFORE.take(dropped, axis=0)
    kept = before.take(owner, axis=0) & mask | after.take(owner, axis=0) & ~mask
    return owner, Words(kept.view(f"S{_LONGEST + 1}").ravel()).digest
