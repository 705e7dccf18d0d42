"""What a column's values are like."""

import string

import polars as pl
from pydantic import BaseModel

from mdm.quality.masking import shown

_SHOWN = 8
_LONGEST_PATTERN = 32
# On UTF-8 bytes: a character outside ASCII becomes one *, and control characters keep out of the way.
_CLASSES = bytes.maketrans(
    (string.ascii_uppercase + string.ascii_lowercase + string.digits).encode() + bytes(range(0xC0, 0x100)),
    b"A" * 26 + b"a" * 26 + b"9" * 10 + b"*" * 0x40,
)
_CONTINUATIONS = bytes(range(0x80, 0xC0))


class ColumnProfile(BaseModel):
    name: str
    fields: list[str]
    """What the column feeds."""
    masked: bool
    filled: int
    distinct: int
    shortest: int
    longest: int
    top: list[tuple[str, int]]
    """The commonest values of those that repeat."""
    patterns: list[tuple[str, int]]
    """The commonest shapes: A and a for letters, 9 for digits, * for a character outside ASCII."""


def profile_column(values: pl.Series, fields: list[str], *, masked: bool) -> ColumnProfile:
    counts = values.alias("value").drop_nulls().value_counts()
    length = pl.col("value").str.len_chars()
    shortest, longest = counts.select(shortest=length.min(), longest=length.max()).fill_null(0).row(0)
    return ColumnProfile(
        name=values.name,
        fields=fields,
        masked=masked,
        filled=values.count(),
        distinct=counts.height,
        shortest=shortest,
        longest=longest,
        top=[(shown(value, masked), count) for value, count in _commonest(counts.filter(pl.col("count") > 1))],
        patterns=_commonest(_patterns(counts)) if counts.height else [],
    )


def _commonest(counts: pl.DataFrame) -> list[tuple[str, int]]:
    order, descending = ["count", "value"], [True, False]
    return counts.bottom_k(_SHOWN, by=order, reverse=descending).sort(order, descending=descending).rows()


def _patterns(counts: pl.DataFrame) -> pl.DataFrame:
    """One translation of all the values joined is many times faster than a regex on each."""
    joined = counts["value"].str.head(_LONGEST_PATTERN).str.replace_all("\0", " ", literal=True).str.join("\0").item()
    shapes = pl.Series([joined.encode().translate(_CLASSES, _CONTINUATIONS).decode()]).str.split("\0").item()
    return counts.with_columns(value=shapes).group_by("value").agg(pl.col("count").sum())
