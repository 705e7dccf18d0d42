"""The expectations of a whole table or column, which no single row passes or fails."""

from typing import Any

import pandas as pd
import polars as pl
from great_expectations.core import ExpectationValidationResult
from great_expectations.expectations import Expectation
from mdm.expectations.expectation_check import columns_of
from mdm.expectations.row_filter import RowFilter
from mdm.expectations.typed import as_flags, as_numbers
from mdm.expectations.validation import validate

from mdm.cleansing.columns import find_column


def validate_overall(expectation: Expectation, table: pl.LazyFrame) -> ExpectationValidationResult | None:
    """None if it cannot be worked out, as the mean of text cannot. Only the columns that it names are read."""
    names, row_filter = table.collect_schema().names(), RowFilter(expectation)
    present = {name: found for name in columns_of(expectation) if (found := find_column(name, names))}
    tested = {name: found for name in row_filter.columns if (found := find_column(name, names))}
    rows = table.with_row_index("_mdm_row").select("_mdm_row", **present | tested).collect()
    try:
        rows = rows.filter(row_filter.keeps(rows))
        frame = pd.DataFrame(False, pd.RangeIndex(rows.height), names).rename(
            columns={b: a for a, b in present.items()}
        )
        for name in present:
            frame[name] = _as_pandas_reads(rows[name], expectation)
        return validate(expectation.copy(update={"row_condition": None}) if tested else expectation, frame)
    except Exception:  # Its text may quote a value.
        return None


def _as_pandas_reads(texts: pl.Series, expectation: Expectation) -> "pd.Series[Any]":
    """A column that holds only numbers, or only flags, is of that type unless the expectation looks for text."""
    kwargs: dict[str, Any] = expectation.configuration.kwargs
    if {"str", "object", "string"} & {kwargs.get("type_"), *(kwargs.get("type_list") or ())}:
        return texts.to_pandas().astype(object)  # As text was before pandas 3, and so is in most suites.
    wants_text = "unique" in expectation.expectation_type or str in map(type, kwargs.get("value_set") or ())
    if texts.dtype == pl.String and not wants_text:
        for typed in (texts.cast(pl.Int64, strict=False), as_numbers(texts), as_flags(texts)):
            if typed.count() == texts.count():
                return typed.to_pandas()
    return texts.to_pandas()
