"""One facet's texts in order, each with the rows that hold it. NumPy, since a search makes hundreds of look-ups."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

LONGEST = 128
"""Only this many characters of a text are filed, because all of a facet's texts take the room of the longest."""

Texts = NDArray[np.bytes_]
Rows = NDArray[np.uint32]


def as_texts(texts: Sequence[str | None]) -> Texts:
    return np.array([(text or "")[:LONGEST].encode(errors="replace") for text in texts], np.bytes_)


class Postings(NamedTuple):
    texts: Texts
    starts: NDArray[np.int64]
    """Where each text's rows begin, and lastly where they all end."""
    rows: Rows
    sounds: Texts
    """Two rows of phonetic codes, or empty."""

    @classmethod
    def of(cls, pairs: pl.DataFrame) -> "Postings":
        """`pairs` has a `record` and a `text` in each row."""
        terms = pairs.drop_nulls().group_by(pl.col("text").str.head(LONGEST)).agg("record").sort("text")
        starts = np.concatenate([[0], terms["record"].list.len().to_numpy()]).cumsum(dtype=np.int64)
        texts = np.array(terms["text"].cast(pl.Binary).to_list(), np.bytes_)
        return cls(texts, starts, terms["record"].explode().drop_nulls().to_numpy(), as_texts([]))

    @classmethod
    def merged(cls, parts: Sequence["Postings"]) -> "Postings":
        """Without their sounds."""
        if len(parts) == 1:
            return parts[0]
        texts, places = np.unique(np.concatenate([part.texts for part in parts]), return_inverse=True)
        places = np.repeat(places.astype(np.uint32), np.concatenate([np.diff(part.starts) for part in parts]))
        rows = np.concatenate([part.rows for part in parts])[np.argsort(places, kind="stable")]
        return cls(texts, np.append(0, np.bincount(places).cumsum()), rows, as_texts([]))

    def listed(self, texts: Texts) -> Rows:
        places = np.searchsorted(self.texts, texts.astype(self.texts.dtype)).clip(max=len(self.texts) - 1)
        return self._at(places[self.texts[places] == texts])

    def starting(self, text: bytes) -> Rows:
        width = self.texts.itemsize
        if len(text) > width:
            return self.rows[:0]
        first, last = (
            np.searchsorted(self.texts, text),
            np.searchsorted(self.texts, text.ljust(width, b"\xff"), "right"),
        )
        return self.rows[self.starts[first] : self.starts[last]]

    def between(self, first: bytes, end: bytes) -> Rows:
        start, stop = self.starts[np.searchsorted(self.texts, [first, end])]
        return self.rows[start:stop]

    def ending(self, text: bytes) -> Rows:
        return self._at(np.flatnonzero(np.strings.endswith(self.texts, text)))

    def sounding(self, which: int, code: bytes) -> Rows:
        return self._at(np.flatnonzero(self.sounds[which] == code))

    def _at(self, places: NDArray[Any]) -> Rows:
        bounds = zip(self.starts[places].tolist(), self.starts[places + 1].tolist(), strict=True)
        return np.concatenate([self.rows[:0], *(self.rows[start:end] for start, end in bounds)])
