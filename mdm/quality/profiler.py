"""What the values of a column, or of several together, are like."""

import string
from collections import Counter

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from mdm.model.cleansing import Frequency
from mdm.quality.masking import shown

_SHOWN, _KEPT = 8, 40
_LONGEST_PATTERN = 32
_PROBED, _SHAPED_AT_ONCE = 10_000, 250_000
# On UTF-8 bytes: a character outside ASCII becomes a * and then NULs, which are taken out afterwards.
_CLASSES = bytes.maketrans(
    (string.ascii_uppercase + string.ascii_lowercase + string.digits).encode() + bytes([0, *range(0x80, 0x100)]),
    b"A" * 26 + b"a" * 26 + b"9" * 10 + b" " + b"\0" * 0x40 + b"*" * 0x40,
)

Counts = list[tuple[str, int]]


class ColumnProfile(BaseModel):
    name: str
    fields: list[str]
    """What the column feeds."""
    masked: bool
    rows: int
    filled: int
    distinct: int
    pairs: int
    """Pairs of rows that have the same value."""
    shortest: int
    longest: int
    top: Counts
    """The commonest values of those that repeat, or of all if there are few."""
    patterns: Counts
    """The commonest shapes: A and a for letters, 9 for digits, * for a character outside ASCII."""
    commonest: Counts = Field(default=[], exclude=True, repr=False)
    """More of the values, unmasked, and so never written."""


class FrequencyProfile(BaseModel):
    rows: int
    """Those that meet the condition."""
    distinct: int
    largest: int
    """The most rows that share all the values, none being empty: the largest block, were the fields a key."""
    counts: list[tuple[list[str | None], int]]


def profile_column(values: pl.Series, fields: list[str], *, masked: bool) -> ColumnProfile:
    filled = values.alias("value").drop_nulls()
    if filled.head(_PROBED).n_unique() > 0.8 * _PROBED:
        sizes, commonest = _mostly_distinct(filled)
        counts = filled.to_frame().with_columns(count=pl.lit(1, pl.UInt32))
    else:
        counts = filled.value_counts()
        sizes = counts["count"].to_numpy().astype(np.int64)
        commonest = _commonest(counts if counts.height <= _KEPT else counts.filter(pl.col("count") > 1))
    lengths = counts["value"].str.len_chars()
    patterns = Counter[str]()
    for part in counts.iter_slices(_SHAPED_AT_ONCE):
        found = part.with_columns(value=_classes(part["value"])).group_by("value").sum()
        patterns.update(dict(_commonest(found.group_by(_tidied(pl.col("value"))).sum(), 1000)))
    return ColumnProfile(
        name=values.name,
        fields=fields,
        masked=masked,
        rows=len(values),
        filled=values.count(),
        distinct=len(sizes),
        pairs=int((sizes * (sizes - 1) // 2).sum()),
        shortest=lengths.min() or 0,
        longest=lengths.max() or 0,
        top=[(shown(value, masked), count) for value, count in commonest[:_SHOWN] if count > 1],
        patterns=sorted(patterns.items(), key=lambda pair: (-pair[1], pair[0]))[:_SHOWN],
        commonest=commonest,
    )


def _mostly_distinct(values: pl.Series) -> tuple[NDArray[np.int64], Counts]:
    """How often each value occurs, and the commonest. Sorting hashes takes a third of the time of grouping values."""
    hashes = values.hash()
    distinct, sizes = np.unique(hashes.to_numpy(), return_counts=True)
    least = max(int(np.partition(sizes, -_KEPT)[-_KEPT]), 2)
    return sizes, _commonest(values.filter(hashes.is_in(pl.Series(distinct[sizes >= least]).implode())).value_counts())


def _commonest(counts: pl.DataFrame, most: int = _KEPT) -> Counts:
    order, descending = ["count", "value"], [True, False]
    if counts.height > most:
        counts = counts.filter(pl.col("count") >= pl.col("count").top_k(most).min())
    return counts.bottom_k(most, by=order, reverse=descending).sort(order, descending=descending).rows()


def _classes(texts: pl.Series) -> pl.Series:
    """One translation of all the values' bytes is many times faster than a regex on each."""
    import pyarrow as pa

    array = texts.str.head(_LONGEST_PATTERN).to_arrow(compat_level=pl.CompatLevel.oldest())
    present, offsets, text = array.buffers()
    buffers = [present, offsets, pa.py_buffer(bytes(text or b"").translate(_CLASSES))]
    return pl.Series(texts.name, pa.Array.from_buffers(array.type, len(array), buffers, offset=array.offset))


def _tidied(classes: pl.Expr) -> pl.Expr:
    return classes.str.replace_all("\0", "", literal=True)


def count_values(rows: pl.DataFrame, frequency: Frequency, masked: list[bool]) -> FrequencyProfile:
    """`rows` has the fields alone, and only the rows that meet the condition."""
    fields, count = rows.columns, pl.col("_mdm_count")
    counts = rows.group_by(fields).len("_mdm_count")
    largest = counts.drop_nulls().select(count.max().fill_null(0)).item()
    if frequency.patterns:
        counts = counts.with_columns(_classes(counts[name]) for name in fields).group_by(_tidied(pl.col(fields))).sum()
    order = [count.cast(pl.Int64) * (1 if frequency.rarest else -1), *map(pl.col, fields)]
    listed = counts.filter(count >= frequency.min_count).bottom_k(frequency.top, by=order).sort(order, nulls_last=True)

    def cell(text: str | None, hidden: bool) -> str | None:
        return text if text is None or frequency.patterns else shown(text, hidden)

    lines = [(list(map(cell, texts, masked)), number) for *texts, number in listed.iter_rows()]
    return FrequencyProfile(rows=rows.height, distinct=counts.height, largest=largest, counts=lines)
