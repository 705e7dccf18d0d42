"""What the values of a column, or of several together, are like."""

import string
from collections import Counter

import polars as pl
from pydantic import BaseModel, Field

from mdm.model.cleansing import Frequency
from mdm.quality.masking import shown

_SHOWN, _KEPT = 8, 40
_LONGEST_PATTERN = 32
_SHAPED_AT_ONCE = 250_000
# On UTF-8 bytes: a character outside ASCII becomes one *, and control characters keep out of the way.
_CLASSES = bytes.maketrans(
    (string.ascii_uppercase + string.ascii_lowercase + string.digits).encode() + bytes(range(0xC0, 0x100)),
    b"A" * 26 + b"a" * 26 + b"9" * 10 + b"*" * 0x40,
)
_CONTINUATIONS = bytes(range(0x80, 0xC0))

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
    counts = values.alias("value").drop_nulls().value_counts()
    length, count = pl.col("value").str.len_chars(), pl.col("count").cast(pl.Int64)
    figures = counts.select(shortest=length.min(), longest=length.max(), pairs=(count * (count - 1) // 2).sum())
    commonest = _commonest(counts if counts.height <= _KEPT else counts.filter(count > 1))
    patterns = Counter[str]()
    for part in counts.iter_slices(_SHAPED_AT_ONCE):
        patterns.update(dict(_commonest(part.with_columns(value=shapes(part["value"])).group_by("value").sum(), 1000)))
    return ColumnProfile(
        name=values.name,
        fields=fields,
        masked=masked,
        rows=len(values),
        filled=values.count(),
        distinct=counts.height,
        **figures.fill_null(0).row(0, named=True),
        top=[(shown(value, masked), count) for value, count in commonest[:_SHOWN] if count > 1],
        patterns=sorted(patterns.items(), key=lambda pair: (-pair[1], pair[0]))[:_SHOWN],
        commonest=commonest,
    )


def _commonest(counts: pl.DataFrame, most: int = _KEPT) -> Counts:
    order, descending = ["count", "value"], [True, False]
    if counts.height > most:
        counts = counts.filter(pl.col("count") >= pl.col("count").top_k(most).min())
    return counts.bottom_k(most, by=order, reverse=descending).sort(order, descending=descending).rows()


def shapes(texts: pl.Series) -> pl.Series:
    """One translation of all the values joined is many times faster than a regex on each. An empty value stays so."""
    if texts.is_empty():
        return texts
    cut = texts.str.head(_LONGEST_PATTERN).fill_null("")
    joined = cut.str.join("\0").item()
    if joined.count("\0") >= len(texts):
        joined = cut.str.replace_all("\0", " ", literal=True).str.join("\0").item()
    found: pl.Series = pl.Series([joined.encode().translate(_CLASSES, _CONTINUATIONS).decode()]).str.split("\0").item()
    return (found.replace("", None) if texts.has_nulls() else found).alias(texts.name)


def count_values(rows: pl.DataFrame, frequency: Frequency, masked: list[bool]) -> FrequencyProfile:
    """`rows` has the fields alone, and only the rows that meet the condition."""
    fields, count = rows.columns, pl.col("_mdm_count")
    counts = rows.group_by(fields).len("_mdm_count")
    largest = counts.drop_nulls().select(count.max().fill_null(0)).item()
    if frequency.patterns:
        counts = counts.with_columns(shapes(counts[name]) for name in fields).group_by(fields).sum()
    order = [count.cast(pl.Int64) * (1 if frequency.rarest else -1), *map(pl.col, fields)]
    listed = counts.filter(count >= frequency.min_count).bottom_k(frequency.top, by=order).sort(order, nulls_last=True)

    def cell(text: str | None, hidden: bool) -> str | None:
        return text if text is None or frequency.patterns else shown(text, hidden)

    lines = [(list(map(cell, texts, masked)), number) for *texts, number in listed.iter_rows()]
    return FrequencyProfile(rows=rows.height, distinct=counts.height, largest=largest, counts=lines)
