"""Asks Great Expectations which rows fail an expectation."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations import Expectation
from great_expectations.expectations.registry import get_metric_kwargs, get_metric_provider
from great_expectations.validator.metric_configuration import MetricConfiguration


class RowCondition:
    """Computes the expectation's own metric, without the graph of metrics that `validate` builds at every call."""

    def __init__(self, expectation: Expectation) -> None:
        engine, name = PandasExecutionEngine(), f"{expectation.map_metric}.condition"  # type: ignore[attr-defined]
        arguments = get_metric_kwargs(name, expectation.configuration)
        metric = MetricConfiguration(name, arguments["metric_domain_kwargs"], arguments["metric_value_kwargs"])
        needs = get_metric_provider(name, engine)[0].get_evaluation_dependencies(metric, execution_engine=engine)
        metrics = [*(own for own in needs.values() if own.metric_name.endswith(".map")), metric]
        self._metrics: list[Any] = [(own, *get_metric_provider(own.metric_name, engine)) for own in metrics]

    def passing(self, frame: pd.DataFrame) -> pl.Series:
        engine = PandasExecutionEngine()
        engine.load_batch_data("rows", frame)
        known: dict[str, Any] = {"table.columns": list(frame)}
        for metric, provider, function in self._metrics:
            domain = {**metric.metric_domain_kwargs, "batch_id": "rows"}
            known[metric.metric_name] = found = function(
                provider, engine, domain, metric.metric_value_kwargs, known, {}
            )
        # It leaves out the rows that it does not judge, such as empty ones.
        passing, failing = np.ones(len(frame), bool), found[0]
        passing[failing.index[failing.to_numpy(bool)]] = False
        return pl.Series(passing)
