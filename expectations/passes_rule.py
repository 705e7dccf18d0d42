"""An expectation for the rules that Great Expectations lacks, or would judge differently from a live record."""

from typing import Any

import pandas as pd
import polars as pl
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.core.metric_function_types import MetricPartialFunctionTypes
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation import ColumnMapExpectation
from great_expectations.expectations.metrics.map_metric_provider import ColumnMapMetricProvider
from great_expectations.expectations.metrics.metric_provider import metric_partial

from mdm.cleansing.checks import make_check
from mdm.model.cleansing import visible_fields
from mdm.model.config import HubConfig
from mdm.model.sql import formula
from mdm.standardize import Conventions, Standardizer


class ColumnValuesPassRule(ColumnMapMetricProvider):
    condition_metric_name = "column_values.pass_mdm_rule"
    condition_value_keys = ("rule", "entity")
    filter_column_isnull = False  # The rule decides what an empty value means.

    @metric_partial(PandasExecutionEngine, MetricPartialFunctionTypes.MAP_CONDITION_SERIES, MetricDomainTypes.COLUMN)
    def _pandas(
        cls,  # noqa: N805
        execution_engine: PandasExecutionEngine,
        metric_domain_kwargs: dict[str, Any],
        metric_value_kwargs: dict[str, Any],
        **_: Any,
    ) -> tuple["pd.Series[bool]", dict[str, Any], dict[str, Any]]:
        frame, *domain = execution_engine.get_compute_domain(metric_domain_kwargs, MetricDomainTypes.COLUMN)
        failing = _failing(frame, metric_value_kwargs["rule"], metric_value_kwargs["entity"])
        return pd.Series(failing.to_numpy(), frame.index), domain[0], domain[1]


def _failing(frame: pd.DataFrame, settings: dict[str, Any], fields: dict[str, Any]) -> pl.Series:
    config = HubConfig.model_validate({"entity_types": {"record": fields | {"cleansing": {"rules": [settings]}}}})
    entity, standardizer = config.entity_types["record"], Standardizer(config, Conventions())
    (rule,) = entity.cleansing.rules
    visible = visible_fields(entity.all_fields, rule.field.rpartition(".")[0])

    def column(name: str) -> pl.Series:
        texts = pl.from_pandas(frame[name]) if name in frame else pl.repeat(None, len(frame), eager=True)
        return texts.cast(pl.String).alias(name)

    check = make_check(rule, entity, visible, config.folder, lambda: standardizer)
    failing = ~check.verdicts(pl.DataFrame([column(name) for name in check.columns])).fill_null(True)
    if rule.when:
        when = formula(rule.when)
        failing &= when.many([column(visible[name]) for name in when.names], len(frame))[0].fill_null(False)
    return failing


class ExpectColumnValuesToPassRule(ColumnMapExpectation):
    """Expect each value to pass a `rule` of mdm.yaml, for an `entity` type with those `fields` and `children`."""

    rule: dict[str, Any]
    entity: dict[str, Any]

    map_metric = "column_values.pass_mdm_rule"
    success_keys = ("rule", "entity", "mostly")
