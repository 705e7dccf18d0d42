"""Texts cut into words and character n-grams, as digests, with no Python loop over them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Bools, Digests, Ints, is_first, mix, pack, where_true
from mdm.match.words import Words

_KEPT = np.array([chr(byte).isalnum() or byte > 127 for byte in range(256)])
_PLACE_VALUES = mix(np.arange(1, 65, dtype=np.uint64)) | np.uint64(1)
_EDGE = ord("^")
_SHORTEST_NUMBER = 4
_BYTES_AT_ONCE = 250_000


class Pieces(NamedTuple):
    """Digests by the code of the text that they came from, in order of code."""

    code: Ints
    digest: Digests


def in_batches(words: Words) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Each batch's first code, and its bytes. Cutting a text up takes some fifty times its size."""
    step = max(_BYTES_AT_ONCE // words.text.itemsize, 1)
    return ((start, words.bytes[start : start + step]) for start in range(0, max(len(words), 1), step))


def squeezed(words: Words) -> Words:
    """Letters and digits only, so that `DCR-HC52` is `DCRHC52` and `auto motion` is `automotion`."""
    return _keeping(words, _KEPT[words.bytes])


def numbered(words: Words) -> tuple[Words, Words]:
    """Of each text, the words that look like a model or part number, squeezed together; and the longest alone."""
    code, flat, first = _letters(words.bytes)
    word = np.cumsum(first) - 1
    is_digit = (flat >= ord("0")) & (flat <= ord("9"))
    digits = np.bincount(word, is_digit)
    # A few digits and then only letters are an amount, such as 500ml or 12-cup.
    is_amount = (digits < _SHORTEST_NUMBER) & (np.bincount(word, is_digit & ~first & ~np.roll(is_digit, 1)) == 0)
    length = np.bincount(word) * ((digits > 0) & ~is_amount)
    longest = np.zeros(len(words), np.int64)
    ranked = pack(length, np.arange(len(length)))
    np.maximum.at(longest, code[first], ranked)
    numbers = length >= _SHORTEST_NUMBER

    def only(chosen: Bools) -> Words:
        kept = _KEPT[words.bytes]
        kept[kept] = chosen.take(word)
        return _keeping(words, kept)

    return only(numbers), only(numbers & (ranked == longest.take(code[first])))


def split(words: Words) -> Pieces:
    """Each text's words, without their punctuation."""
    batches = [_split(texts, start) for start, texts in in_batches(words)]
    return Pieces(*map(np.concatenate, zip(*batches, strict=True)))


def _split(texts: NDArray[np.uint8], first_code: int) -> Pieces:
    code, flat, first = _letters(texts)
    starts = where_true(first)
    if not len(starts):
        return Pieces(code, np.zeros(0, np.uint64))
    place = np.arange(len(flat)) - starts.take(np.cumsum(first) - 1)
    digests = mix(np.add.reduceat(_PLACE_VALUES.take(place % 64) * flat, starts))
    return Pieces(code.take(starts) + first_code, digests)


def _letters(texts: NDArray[np.uint8]) -> tuple[Ints, NDArray[np.uint8], Bools]:
    """All letters and digits in a row: each one's text, its byte, and whether it starts a word."""
    code, flat = _flattened(texts, texts != 0)
    word = np.cumsum((flat == ord(" ")) | (flat == ord(",")) | is_first(code), dtype=np.int32)
    kept = _KEPT[flat]
    return code[kept], flat[kept], is_first(word[kept])


def _keeping(words: Words, kept: Bools) -> Words:
    lengths = kept.sum(axis=1)
    matrix = np.zeros((len(words), max(lengths.max(initial=0), 1)), np.uint8)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = words.bytes[kept]
    return Words(matrix.view(f"S{matrix.shape[1]}").ravel())


def ngrams(texts: NDArray[np.uint8], sizes: range) -> Pieces:
    """The n-grams of each row of bytes, in no order. A mark before each text gives even the shortest one some."""
    marked = np.column_stack((np.full((len(texts), sizes[0] - 1), _EDGE, np.uint8), texts))
    code, flat = _flattened(marked, marked != 0)
    gram = flat.astype(np.uint64)
    codes, digests = [], []
    for size in range(1, sizes[-1] + 1):
        if size > 1:
            gram = gram[:-1] << np.uint64(8) | flat[size - 1 :]
        if size in sizes:
            whole = where_true(code[: len(gram)] == code[size - 1 :])
            codes.append(code.take(whole))
            digests.append(mix(gram.take(whole)))
    return Pieces(np.concatenate(codes), np.concatenate(digests))


def _flattened(matrix: NDArray[np.uint8], kept: NDArray[np.bool_]) -> tuple[Ints, NDArray[np.uint8]]:
    return np.repeat(np.arange(len(matrix), dtype=np.int32), kept.sum(axis=1)), matrix[kept]
