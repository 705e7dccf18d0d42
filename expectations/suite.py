"""An entity type's cleansing rules as Great Expectations."""

import math
from typing import Any

import polars as pl
from great_expectations.expectations import (
    Expectation,
    ExpectColumnValueLengthsToBeBetween,
    ExpectColumnValuesToBeInSet,
    ExpectColumnValuesToNotBeInSet,
    ExpectColumnValuesToNotBeNull,
)
from mdm.expectations.expectation_check import ExpectationCheck
from mdm.expectations.passes_rule import ExpectColumnValuesToPassRule
from mdm.expectations.row_verdicts import RowVerdicts

from mdm.cleansing.checks import Check
from mdm.model.cleansing import CleansingRule
from mdm.model.entity_type import EntityType


def expectation_for(check: Check, entity: EntityType) -> Expectation:
    if isinstance(check, ExpectationCheck):
        return check.expectation
    assert check.rule
    rule = check.rule
    settings: dict[str, Any] = {"meta": {"on_failure": rule.action}}
    settings["severity"] = "warning" if rule.action == "warn" else "critical"
    if not rule.when and (stock := _stock(rule, settings)):
        return stock
    return ExpectColumnValuesToPassRule(
        column=rule.field,
        rule=rule.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude={"on_failure", "message"}),
        entity=entity.model_dump(mode="json", include={"fields", "children"}, exclude_defaults=True),
        description=f"Fails if {f'{rule.when}, and ' if rule.when else ''}{check.reason}.",
        **settings,
    )


def judge(check: Check, subjects: pl.DataFrame) -> pl.Series:
    """A load's verdicts. Great Expectations gives those for which it has an expectation of its own."""
    if check.rule and (stock := _stock(check.rule, {})):
        return RowVerdicts(stock).of(subjects.to_pandas())
    return check.verdicts(subjects)


def _stock(rule: CleansingRule, settings: dict[str, Any]) -> Expectation | None:
    """Its patterns and dates are left out: they follow other engines than a live record's."""
    if rule.required:
        return ExpectColumnValuesToNotBeNull(column=rule.field, **settings)
    if rule.one_of:
        return ExpectColumnValuesToBeInSet(column=rule.field, value_set=rule.one_of, **settings)
    if rule.none_of:
        return ExpectColumnValuesToNotBeInSet(column=rule.field, value_set=rule.none_of, **settings)
    if rule.length:
        least = math.ceil(rule.length.min or 0)
        most = None if rule.length.max is None else math.floor(rule.length.max)
        return ExpectColumnValueLengthsToBeBetween(column=rule.field, min_value=least, max_value=most, **settings)
    return None
