"""Whether a column of codes identifies the thing, or only the row."""

import re

import polars as pl

from mdm.quality.inference.column import Column

_ROWS_TRIED = 10_000
_PAIRS_TRIED = 200
_FEW_ROWS = 20


def links_like_rows(columns: list[Column]) -> bool:
    """Whether rows that share a value resemble each other more than others do.

    Two hospitals' record numbers overlap by chance, and taking them for one identifier would forbid true matches.
    """
    share = min(1, _ROWS_TRIED / max(column.height for column in columns))
    left, *others = (column.rows_by_value(share) for column in columns)
    if not others:
        return _resemble(left.filter(pl.col("count") > 1).rename({"other": "rest_right"}))
    return all(_resemble(left.join(right, on="value")) for right in others)


def counts_rows(columns: list[Column]) -> bool:
    """Whether a column that is named as an identifier only numbers the rows of each file."""
    if not columns or not all(column.is_counter for column in columns):
        return False
    if len(columns) == 1:
        (column,) = columns
        return column.height > _FEW_ROWS and column.share(rf"0*\d{{1,{len(str(column.height))}}}") == 1
    left, *others = (column.rows_by_value(1).select("value") for column in columns)
    shared = sum(left.join(right, on="value").select(pl.len()).collect().item() for right in others)
    return shared > 1 and not links_like_rows(columns)


def _resemble(pairs: pl.LazyFrame) -> bool:
    chosen = pairs.bottom_k(_PAIRS_TRIED, by=pl.col("value").hash()).sort("value", "rest", "rest_right").collect()
    ones, twos = ([set(re.findall(r"\w+", text.lower())) for text in chosen[side]] for side in ("rest", "rest_right"))

    def overlap(shift: int) -> float:
        shifted = twos[shift:] + twos[:shift]
        return sum(len(one & two) / (len(one | two) or 1) for one, two in zip(ones, shifted, strict=True)) / len(ones)

    return bool(ones) and overlap(0) > 0.1 + (overlap(len(ones) // 2) if len(ones) > 3 else 0.1)
