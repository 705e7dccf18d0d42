"""A cleansing rule as an expectation. Its check is the one that judges a live record, so the two cannot disagree.

Stock expectations would be a second definition, on regex and date engines that disagree about some values.
"""

from contextvars import ContextVar
from typing import Any

import pandas as pd
import polars as pl
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.core.metric_function_types import MetricPartialFunctionTypes
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations import Expectation
from great_expectations.expectations.expectation import ColumnMapExpectation
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.expectations.metrics.map_metric_provider import ColumnMapMetricProvider
from great_expectations.expectations.metrics.metric_provider import metric_partial
from mdm.expectations.expectation_check import ExpectationCheck
from mdm.expectations.validation import NotValidatedError, failing_rows

from mdm.cleansing.checks import Check, make_check
from mdm.model.cleansing import visible_fields
from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.sql import formula
from mdm.standardize import Conventions, Standardizer

_hubs_check = ContextVar[Check | None]("check", default=None)
"""The check that a hub is running. It knows the hub's plug-ins and conventions, which a saved expectation cannot."""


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
        if check := _hubs_check.get():
            failing = ~check.verdicts(pl.from_pandas(frame)).fill_null(True)
        else:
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

    def _validate(self, metrics: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Empty values can fail, so they must count as judged: a share of over 100% would be an error."""
        return super()._validate({**metrics, "column_values.nonnull.unexpected_count": 0}, *args, **kwargs)


def expectation_for(check: Check, entity: EntityType | None = None) -> Expectation:
    """With the entity type, it can be saved and run away from the hub."""
    if isinstance(check, ExpectationCheck):
        return check.expectation
    rule = check.rule
    assert rule
    return ExpectColumnValuesToPassRule(
        column=rule.field,
        rule=rule.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude={"on_failure", "message"}),
        entity=entity.model_dump(mode="json", include={"fields", "children"}, exclude_defaults=True) if entity else {},
        description=f"Fails if {f'{rule.when}, and ' if rule.when else ''}{check.reason}.",
        meta={"on_failure": rule.action},
        severity=FailureSeverity.WARNING if rule.action == "warn" else FailureSeverity.CRITICAL,
    )


def judge(check: Check, subjects: pl.DataFrame) -> pl.Series:
    """Great Expectations' verdicts, which are null for the empty values that pass."""
    if not check.rule or subjects.is_empty():
        return check.verdicts(subjects)
    token = _hubs_check.set(check)
    try:
        failing = failing_rows(expectation_for(check), subjects.to_pandas(use_pyarrow_extension_array=True))
    except NotValidatedError:
        check.verdicts(subjects)  # Raises the error itself, such as a plug-in's.
        raise
    finally:
        _hubs_check.reset(token)
    return subjects.select(pl.when(pl.nth(0).is_not_null() | failing).then(~failing)).to_series()
