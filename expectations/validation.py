"""The one way in which an expectation is run: Great Expectations validates a batch that is a data frame."""

import threading
from functools import cache
from typing import Any

import pandas as pd
import polars as pl
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.data_context import EphemeralDataContext, project_manager, set_context
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.exceptions import DataContextRequiredError
from great_expectations.expectations import Expectation

_EVERY_FAILURE = {"result_format": "COMPLETE", "partial_unexpected_count": 0, "return_unexpected_index_query": False}
_turn = threading.Lock()
"""A data source holds one batch at a time."""


class NotValidatedError(Exception):
    """The expectation raised an error, whose text is withheld because it may quote a value."""


class _Unhashed(pd.DataFrame):
    """A batch under a gigabyte is hashed twice, for a label that is not used here. That costs ten times the checks."""

    def memory_usage(self, *_: Any, **__: Any) -> "pd.Series[int]":
        return pd.Series([1 << 40])


def validate(
    expectation: Expectation, frame: pd.DataFrame, result_format: Any = "BASIC"
) -> ExpectationValidationResult:
    with _turn:
        batch = _batches().get_batch({"dataframe": _Unhashed(frame)})
        found = batch.validate(expectation.copy(update={"batch_id": None}), result_format=result_format)
    if found.exception_info and found.exception_info.get("raised_exception", True):
        raise NotValidatedError
    return found


def failing_rows(expectation: Expectation, frame: pd.DataFrame) -> pl.Series:
    places = validate(expectation, frame, dict(_EVERY_FAILURE)).result["unexpected_index_list"]
    return pl.repeat(False, len(frame), eager=True).scatter(pl.Series(places, dtype=pl.UInt32), True)


@cache
def _batches() -> BatchDefinition[Any]:
    stores = InMemoryStoreBackendDefaults(init_temp_docs_sites=False)
    context = EphemeralDataContext(
        DataContextConfig(store_backend_defaults=stores, progress_bars=ProgressBarsConfig(globally=False))
    )
    try:
        project_manager.get_current_project()  # A program that calls this one keeps its own.
    except DataContextRequiredError:
        set_context(context)
    return (
        context.data_sources.add_pandas("mdm").add_dataframe_asset("rows").add_batch_definition_whole_dataframe("all")
    )
