"""The distinct strings of a column, with what makes them quick to compare."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA, JaroWinkler

from mdm.match.arrays import Bools, Digests, Floats, Ints, mix, where_true

_ROWS_AT_ONCE = 8192
_FEW_PAIRS = 40
"""Up to here, measuring every pair costs less than ruling some out first."""
_ROUNDING = 1e-6

FAR = 9
"""Stands for any edit distance above the one asked about."""

_BITS = np.uint64(1) << (np.arange(256, dtype=np.uint64) % np.uint64(64))
_LETTER_BITS = np.where(np.arange(256) == 0, np.uint64(0), _BITS)
_DIGIT_BITS = _BITS * np.array([chr(byte) in "0123456789" for byte in range(256)])
_pairs = np.arange(1 << 16, dtype=np.uint64)
_BIGRAM_BITS = np.where(_pairs < 256, np.uint64(0), np.uint64(1) << (mix(_pairs) >> np.uint64(58)))


def _gathered(bits: Digests, matrix: Ints) -> Digests:
    """Per row, the union of its cells' bits."""
    union = np.zeros(len(matrix), np.uint64)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        np.bitwise_or.reduce(bits.take(matrix[rows].T), axis=0, out=union[rows])
    return union


@cache
def leading_bytes(width: int) -> Digests:
    """Row `n` masks the chunks of a word of this width down to its first `n` bytes."""
    return (np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)).view(np.uint64)


class Words:
    """Byte strings by code. Code 0 is the empty string, a missing value."""

    def __init__(self, text: NDArray[np.bytes_]) -> None:
        self.text = text.astype(f"S{-(-text.itemsize // 8) * 8}", copy=False)

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Words":
        return cls(np.array([string.encode() for string in strings], dtype=np.bytes_))

    @classmethod
    def of_each(cls, lists: Sequence[Collection[str]]) -> list["Words"]:
        """For short lists, which share the fixed cost of all that is worked out per word."""
        whole, bounds = cls.of(chain(*lists)), accumulate(map(len, lists), initial=0)
        return [_Stretch(whole, slice(*ends)) for ends in pairwise(bounds)]

    def __len__(self) -> int:
        return len(self.text)

    @property
    def bytes(self) -> NDArray[np.uint8]:
        return self.text.view(np.uint8).reshape(len(self.text), self.text.itemsize)

    @property
    def chunks(self) -> Digests:
        return self.text.view("<u8").reshape(len(self.text), self.text.itemsize // 8)

    @cached_property
    def digest(self) -> Digests:
        """Does not depend on the padding, so a value has one digest in any company."""
        last, *earlier = self.chunks.T[::-1]
        digest = mix(last)
        for chunk in earlier:
            digest = mix(digest + chunk)
        return digest

    @cached_property
    def length(self) -> Ints:
        return np.strings.str_len(self.text).astype(np.int16)

    @cached_property
    def letters(self) -> Digests:
        """One bit for each character that a word holds."""
        return _gathered(_LETTER_BITS, self.bytes[:, : self.length.max(initial=0)])

    @cached_property
    def digits(self) -> Digests:
        """The same for digits alone, whose bits some letters share."""
        return _gathered(_DIGIT_BITS, self.bytes[:, : self.length.max(initial=0)])

    @cached_property
    def bigrams(self) -> Digests:
        """One bit for each pair of neighbouring characters. Tells numbers apart, which `letters` cannot."""
        used = self.bytes[:, : self.length.max(initial=0)]
        return _gathered(_BIGRAM_BITS, used[:, 1:].astype(np.uint16) << 8 | used[:, :-1])

    def strings(self, codes: Ints | None = None) -> list[str]:
        chosen = self.text if codes is None else self.text.take(codes)
        return [word.decode(errors="replace") for word in chosen.tolist()]

    def mapped(self, function: Callable[[str], str | None]) -> "Words":
        """The same codes, each for its word's image."""
        return Words.of((word and function(word)) or "" for word in self.strings())

    def prefixes(self, length: int) -> "Words":
        return Words(self.text.astype(f"S{length}"))

    def score(self, a: Ints, b: Ints, scorer: Callable[..., Any], **options: Any) -> NDArray[Any]:
        """A RapidFuzz score for each pair of codes."""
        if not len(a):
            return np.zeros(0, np.float32)
        return process.cpdist(self.text.take(a).tolist(), self.text.take(b).tolist(), scorer=scorer, **options)

    def edits(self, a: Ints, b: Ints, limit: int) -> Ints:
        """The typing errors between pairs of words, or `FAR` above the limit. A transposition is one."""
        edits, possible = np.full(len(a), FAR, np.int8), np.arange(len(a))
        if len(a) > _FEW_PAIRS:
            # One error takes away at most three bigrams and brings at most three.
            possible = where_true(np.bitwise_count(self.bigrams.take(a) ^ self.bigrams.take(b)) <= 6 * limit)
        found = self.score(a.take(possible), b.take(possible), OSA.distance, score_cutoff=limit)
        edits[possible] = np.where(found > limit, FAR, found)
        return edits

    def may_resemble(self, a: Ints, b: Ints) -> Bools:
        """Whether the word with fewer letters has at most one that the other lacks, or two if it is long."""
        left, right = self.letters.take(a), self.letters.take(b)
        shared = np.bitwise_count(left & right)
        fewer = np.minimum(np.bitwise_count(left), np.bitwise_count(right))
        result: Bools = (fewer - shared <= 1 + (fewer >= 6).view(np.uint8)) & (shared > 0)
        return result

    def similarity(self, a: Ints, b: Ints) -> Floats:
        return self.score(a, b, JaroWinkler.similarity)

    def are_similar(self, a: Ints, b: Ints, least: float) -> Bools:
        """Whether their `similarity` reaches `least`. The most that it could be rules out most pairs first."""
        if len(a) <= _FEW_PAIRS:
            return self.similarity(a, b) >= least
        matched = self.most_matched(a, b).astype(np.float32)
        jaro = (matched / np.maximum(self.length.take(a), 1) + matched / np.maximum(self.length.take(b), 1) + 1) / 3
        start = self.chunks[:, 0][a] ^ self.chunks[:, 0][b]
        prefix = np.minimum(np.bitwise_count(~start & (start - np.uint64(1))) >> 3, 4)
        possible, similar = where_true(jaro + prefix * (1 - jaro) / 10 >= least - _ROUNDING), np.zeros(len(a), bool)
        similar[possible] = self.similarity(a.take(possible), b.take(possible)) >= least
        return similar

    def most_matched(self, a: Ints, b: Ints) -> Ints:
        """How many letters two words can have in common at most."""
        left, right = self.letters.take(a), self.letters.take(b)
        only_left, only_right = np.bitwise_count(left & ~right), np.bitwise_count(right & ~left)
        most: Ints = np.minimum(self.length.take(a) - only_left, self.length.take(b) - only_right)
        return most

    def one_starts_other(self, a: Ints, b: Ints) -> Bools:
        mask = leading_bytes(self.text.itemsize).take(np.minimum(self.length.take(a), self.length.take(b)), axis=0)
        differences = (self.chunks.take(a, axis=0) ^ self.chunks.take(b, axis=0)) & mask
        result: Bools = np.bitwise_or.reduce(differences.T) == 0
        return result

    def one_holds_other(self, a: Ints, b: Ints) -> Bools:
        left, right = self.text.take(a), self.text.take(b)
        result: Bools = (np.strings.find(left, right) >= 0) | (np.strings.find(right, left) >= 0)
        return result


class _Stretch(Words):
    def __init__(self, whole: Words, span: slice) -> None:
        self._whole, self._span = whole, span
        self.text, self.digest, self.length = whole.text[span], whole.digest[span], whole.length[span]

    @cached_property
    def letters(self) -> Digests:
        return self._whole.letters[self._span]

    @cached_property
    def bigrams(self) -> Digests:
        return self._whole.bigrams[self._span]
