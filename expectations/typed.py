"""Text as the numbers, flags and times that a team's own pandas would have read."""

from collections.abc import Callable, Sequence

import polars as pl

from mdm.cleansing.checks import NUMBER
from mdm.cleansing.timestamps import parse_times

Ask = Callable[[pl.DataFrame], pl.Series]


def as_numbers(texts: pl.Series) -> pl.Series:
    return texts.cast(pl.Float64, strict=False).zip_with(
        texts.str.contains(f"^{NUMBER}$"), pl.Series([None], dtype=pl.Float64)
    )


def as_flags(texts: pl.Series) -> pl.Series:
    flags = {"true": True, "1": True, "false": False, "0": False}
    return texts.str.to_lowercase().replace_strict(flags, default=None, return_dtype=pl.Boolean)


def as_times(texts: pl.Series) -> pl.Series:
    return parse_times(texts, None).dt.replace_time_zone(None).alias(texts.name)


def by_own_values(rows: pl.DataFrame, typed: Sequence[pl.Series], of_typed: Ask, of_text: Ask) -> pl.Series:
    """Asks about each row as typed or, if one of its values cannot be, as text. No neighbour changes its answer."""
    lost = (column.is_null() & rows[column.name].is_not_null() for column in typed)
    unread = rows.with_columns(_mdm_unread=pl.any_horizontal(False, *lost))["_mdm_unread"]
    answers = pl.repeat(None, rows.height, dtype=pl.Boolean, eager=True)
    for chosen, frame, ask in ((~unread, rows.with_columns(typed), of_typed), (unread, rows, of_text)):
        if chosen.any():
            answers.scatter(chosen.arg_true(), ask(frame.filter(chosen)))
    return answers
