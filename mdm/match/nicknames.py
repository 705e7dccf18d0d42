"""Which given names may be one name: nicknames of one formal name, also when mistyped."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints, distinct, find, pack, unpack
from mdm.match.words import Words
from mdm.standardize import full_forms
from mdm.standardize.nicknames import listed_names


class Nicknames:
    def __init__(self, words: Words, used: Ints) -> None:
        self.words = words
        self.known = np.zeros(len(words), bool)
        self.known[used[find(_listed_digests(), words.digest.take(used))[1]]] = True
        # A bit per formal name rules out most pairs without a look at the lists.
        self.bits = np.zeros(len(words), np.uint64)
        self.bits[self.known] = [_bits(name) for name in words.strings(np.flatnonzero(self.known))]

    def related(self, a: Ints, b: Ints) -> Bools:
        result = np.zeros(len(a), bool)
        possible = np.flatnonzero(self.bits.take(a) & self.bits.take(b))
        result[possible] = self._share_a_form(a.take(possible), b.take(possible), full_forms)
        return result

    def related_but_mistyped(self, slip: Ints, other: Ints) -> Bools:
        return self._share_a_form(slip, other, _forms_within_one_error)

    def _share_a_form(self, a: Ints, b: Ints, forms: Callable[[str], frozenset[str]]) -> Bools:
        if not len(a):
            return np.zeros(0, bool)
        pairs = pack(a, b)
        asked = distinct(pairs)
        texts = zip(*map(self.words.strings, unpack(asked)), strict=True)
        shared = np.array([not forms(left).isdisjoint(full_forms(right)) for left, right in texts], bool)
        return find(asked[shared], pairs)[1]


@cache
def _listed_digests() -> Digests:
    return np.sort(Words.of(listed_names()).digest)


@cache
def _bits(name: str) -> int:
    return sum({1 << hash(form) % 64 for form in full_forms(name)})


def _deletions(name: str) -> list[str]:
    return [name, *(name[:at] + name[at + 1 :] for at in range(len(name)))]


@cache
def _by_deletion() -> dict[str, list[str]]:
    """Two names one error apart have a deletion in common."""
    index: dict[str, list[str]] = {}
    for name in listed_names():
        for key in _deletions(name):
            index.setdefault(key, []).append(name)
    return index


@lru_cache(1 << 16)
def _forms_within_one_error(name: str) -> frozenset[str]:
    index = _by_deletion()
    near = {listed for key in _deletions(name) if len(key) > 1 for listed in index.get(key, ())}
    return frozenset().union(*map(full_forms, near))
