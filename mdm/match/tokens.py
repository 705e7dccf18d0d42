"""Texts cut into words and character n-grams, as digests, with no Python loop over them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdm.match.arrays import Digests, Ints, is_first, mix
from mdm.match.words import Words

_KEPT = np.array([chr(byte).isalnum() or byte > 127 for byte in range(256)])
_PLACE_VALUES = mix(np.arange(1, 65, dtype=np.uint64)) | np.uint64(1)
_EDGE = ord("^")


class Pieces(NamedTuple):
    """Digests by the code of the text that they came from, in order of code."""

    code: Ints
    digest: Digests


def squeezed(words: Words) -> Words:
    """Letters and digits only, so that `DCR-HC52` is `DCRHC52` and `auto motion` is `automotion`."""
    kept = _KEPT[words.bytes]
    matrix = np.zeros_like(words.bytes)
    matrix[np.arange(matrix.shape[1]) < kept.sum(axis=1)[:, None]] = words.bytes[kept]
    return Words(matrix.view(words.text.dtype).ravel())


def split(words: Words) -> Pieces:
    """Each text's words, without their punctuation."""
    code, flat = _flattened(words.bytes, words.bytes != 0)
    word = np.cumsum((flat == ord(" ")) | is_first(code), dtype=np.int32)
    kept = _KEPT[flat]
    code, flat, first = code[kept], flat[kept], is_first(word[kept])
    starts = np.flatnonzero(first)
    if not len(starts):
        return Pieces(starts, np.zeros(0, np.uint64))
    place = np.arange(len(flat)) - starts.take(np.cumsum(first) - 1)
    return Pieces(code.take(starts), mix(np.add.reduceat(_PLACE_VALUES.take(place % 64) * flat, starts)))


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
            whole = np.flatnonzero(code[: len(gram)] == code[size - 1 :])
            codes.append(code.take(whole))
            digests.append(mix(gram.take(whole)))
    return Pieces(np.concatenate(codes), np.concatenate(digests))


def _flattened(matrix: NDArray[np.uint8], kept: NDArray[np.bool_]) -> tuple[Ints, NDArray[np.uint8]]:
    return np.repeat(np.arange(len(matrix), dtype=np.int32), kept.sum(axis=1)), matrix[kept]
