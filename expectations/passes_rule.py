"""An expectation for the rules that Great Expectations lacks, or would judge differently from a live record."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import pandas as pd
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation import ColumnMapExpectation
from great_expectations.expectations.metrics.map_metric_provider import (
    ColumnMapMetricProvider,
    column_condition_partial,
)

verdicts: ContextVar[Callable[[], Any]] = ContextVar("verdicts")
"""Judges the batch in hand. An expectation's settings must be plain JSON, so its engine cannot be one of them."""


class ColumnValuesPassRule(ColumnMapMetricProvider):
    condition_metric_name = "column_values.pass_mdm_rule"
    condition_value_keys = ("rule",)

    @column_condition_partial(engine=PandasExecutionEngine)
    def _pandas(cls, column: "pd.Series[str]", **_: Any) -> "pd.Series[bool]":  # noqa: N805
        return pd.Series(verdicts.get()(), dtype=bool).loc[column.index]


class ExpectColumnValuesToPassRule(ColumnMapExpectation):
    """Expect each value to pass a `valid`, `pattern`, `range` or `validator` rule of mdm.yaml."""

    rule: dict[str, Any]

    map_metric = "column_values.pass_mdm_rule"
    success_keys = ("rule", "mostly")
