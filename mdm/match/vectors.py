"""TF-IDF vectors of character n-grams, and their cosines."""

import numpy as np

from mdm.match.arrays import Floats, Ints, distinct, offsets_of, pack, unpack
from mdm.match.frequencies import Frequencies
from mdm.match.tokens import in_batches, ngrams
from mdm.match.words import Words

_BUCKET_BITS = 20
_GRAMS_AT_ONCE = 500_000


class Vectors:
    """An n-gram counts once per text, and its rarity is among distinct texts."""

    def __init__(self, words: Words, sizes: range, frequencies: Frequencies, name: str) -> None:
        from scipy.sparse import csr_array, get_index_dtype

        buckets, counts = [], []
        for _, texts in in_batches(words):
            grams = ngrams(texts, sizes)
            code, bucket = unpack(
                distinct(pack(grams.code, (grams.digest >> np.uint64(64 - _BUCKET_BITS)).view(np.int64)))
            )
            buckets.append(bucket.astype(np.int32))
            counts.append(np.diff(offsets_of(code, len(texts))))
        bucket, self.size = np.concatenate(buckets), np.concatenate(counts)
        del buckets
        table = frequencies.of_buckets(name, bucket, len(words))
        self.texts = table.total
        weight = table.by_bucket(1 << _BUCKET_BITS)[bucket]
        np.log(np.divide(np.float32(table.total + 2), weight, out=weight), out=weight)
        weight += np.float32(1)
        # With offsets of a wider type, SciPy would widen the buckets too.
        offsets = np.concatenate(([0], np.cumsum(self.size))).astype(get_index_dtype(maxval=len(bucket)))
        self.matrix = csr_array((weight, bucket, offsets), shape=(len(words), 1 << _BUCKET_BITS))
        self.matrix.has_canonical_format = True
        squares = csr_array((np.square(weight), bucket, offsets), shape=self.matrix.shape)
        self.norm = np.maximum(np.sqrt(squares.sum(axis=1)), 1e-6)

    def cosine(self, a: Ints, b: Ints) -> Floats:
        pairs, position = np.unique(pack(np.minimum(a, b), np.maximum(a, b)), return_inverse=True)
        left, right = unpack(pairs)
        work = np.cumsum(self.size.take(left) + self.size.take(right))
        cuts = np.searchsorted(work, np.arange(_GRAMS_AT_ONCE, work[-1] if len(work) else 0, _GRAMS_AT_ONCE))
        products = [
            self.matrix[x].multiply(self.matrix[y]).sum(axis=1)
            for x, y in zip(np.split(left, cuts), np.split(right, cuts), strict=True)
        ]
        cosine: Floats = np.concatenate(products) / (self.norm.take(left) * self.norm.take(right))
        return cosine.take(position)
