"""Asks Great Expectations which rows fail an expectation."""

from typing import Any

import pandas as pd
import polars as pl
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations import Expectation
from great_expectations.expectations.registry import get_metric_kwargs, get_metric_provider
from great_expectations.validator.metric_configuration import MetricConfiguration


class RowVerdicts:
    """Computes the expectation's own metric. `validate` builds a graph at each call, and lists only some failures."""

    def __init__(self, expectation: Expectation) -> None:
        engine, name = PandasExecutionEngine(), f"{expectation.map_metric}.condition"  # type: ignore[attr-defined]
        arguments = get_metric_kwargs(name, expectation.configuration)
        metric = MetricConfiguration(name, arguments["metric_domain_kwargs"], arguments["metric_value_kwargs"])
        needs = get_metric_provider(name, engine)[0].get_evaluation_dependencies(metric, execution_engine=engine)
        metrics = [*(need for need in needs.values() if need.metric_name.endswith(".map")), metric]
        self._metrics: list[Any] = [(metric, *get_metric_provider(metric.metric_name, engine)) for metric in metrics]

    def of(self, frame: pd.DataFrame) -> pl.Series:
        """Null for the rows that it does not judge, such as empty ones."""
        engine = PandasExecutionEngine()
        engine.load_batch_data("rows", frame)
        known: dict[str, Any] = {"table.columns": list(frame)}
        for metric, provider, function in self._metrics:
            domain = {**metric.metric_domain_kwargs, "batch_id": "rows"}
            known[metric.metric_name] = found = function(
                provider, engine, domain, metric.metric_value_kwargs, known, {}
            )
        failing, verdicts = found[0], pl.repeat(None, len(frame), dtype=pl.Boolean, eager=True)
        return verdicts.scatter(failing.index.to_numpy(int), pl.Series(~failing.to_numpy(bool)))
