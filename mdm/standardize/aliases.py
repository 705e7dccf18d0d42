"""Which names lead to one organization, such as a CRM's id and an ERP's. It is frozen with a model, as digests."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import polars as pl

ENTITY = "#"
"""The scheme of a name that stands for a whole entity."""


def _digests(names: Iterable[str]) -> "np.ndarray[tuple[int], np.dtype[np.uint64]]":
    return np.frombuffer(b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names), "<u8")


def aliases_as_text(names: pl.DataFrame) -> str:
    """`names` has `name` and `entity`. A name that two entities hold, or an entity's only one, tells nothing more."""
    names = names.unique().filter(pl.col("name").is_unique()).filter(pl.col("entity").is_duplicated())
    rows = names.with_columns(digest=_digests(names["name"].to_list())).sort("digest")
    groups = rows.select(pl.min("digest").over("entity").rank("dense")).to_series().to_numpy().astype("<u4")
    return b64encode(rows["digest"].to_numpy().astype("<u8").tobytes() + groups.tobytes()).decode()


class Aliases:
    def __init__(self, text: str) -> None:
        packed = b64decode(text)
        count = len(packed) // 12
        self._digests, self._groups = (
            np.frombuffer(packed, "<u8", count),
            np.frombuffer(packed, "<u4", count, 8 * count),
        )

    def entities(self, names: list[str]) -> list[str | None]:
        """For each name, one that all the names of its entity share."""
        digests = _digests(names)
        places = np.minimum(self._digests.searchsorted(digests), len(self._digests) - 1)
        found = np.where(self._digests[places] == digests, self._groups[places], 0)
        return [f"{group} {ENTITY}" if group else None for group in found.tolist()]
