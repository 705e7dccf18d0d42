"""The expectations of a whole table or column, which no single row passes or fails."""

from typing import Any

import great_expectations as gx
import pandas as pd
import polars as pl
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import Expectation
from mdm.expectations.suite_file import as_numbers, columns_of, tested_columns

from mdm.model.rows import folded


def validate_overall(expectation: Expectation, table: pl.LazyFrame) -> ExpectationValidationResult:
    """Only the columns that it names are read. One that holds only numbers is numeric, as pandas would read it."""
    names = table.collect_schema().names()
    spellings = {folded(name): name for name in names}
    wanted = [name for name in (*columns_of(expectation), *tested_columns(expectation)) if folded(name) in spellings]
    if wanted:
        rows = table.select(**{name: name if name in names else spellings[folded(name)] for name in wanted}).collect()
        frame = (rows if _wants_text(expectation) else pl.DataFrame([_typed(column) for column in rows])).to_pandas()
    else:
        frame = pd.DataFrame(False, pd.RangeIndex(table.select(pl.len()).collect().item()), names)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("mdm").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("rows").get_batch({"dataframe": frame})
    return batch.validate(expectation, result_format="BASIC")


def _wants_text(expectation: Expectation) -> bool:
    kwargs: dict[str, Any] = expectation.configuration.kwargs
    types = [kwargs.get("type_"), *(kwargs.get("type_list") or ())]
    listed = any(isinstance(value, str) for value in kwargs.get("value_set") or ())
    return listed or "unique" in expectation.expectation_type or bool({"str", "object", "string"} & set(types))


def _typed(texts: pl.Series) -> pl.Series:
    if texts.dtype != pl.String or (numbers := as_numbers(texts)).count() < texts.count():
        return texts
    whole = texts.cast(pl.Int64, strict=False)
    return numbers if whole.null_count() else whole
