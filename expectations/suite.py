"""An entity type's cleansing rules as a Great Expectations suite, which gives the verdicts of a load."""

import json
import math
from functools import cache

import great_expectations as gx
import polars as pl
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import (
    Expectation,
    ExpectColumnValueLengthsToBeBetween,
    ExpectColumnValuesToBeInSet,
    ExpectColumnValuesToNotBeNull,
)
from mdm.expectations.passes_rule import ExpectColumnValuesToPassRule, verdicts

from mdm.model.cleansing import Rule
from mdm.model.errors import MdmError
from mdm.quality.checks import Check


def expectation_for(rule: Rule) -> Expectation:
    column, meta = rule.field, {"on_failure": rule.action}
    if rule.required:
        return ExpectColumnValuesToNotBeNull(column=column, meta=meta)
    if rule.one_of:
        return ExpectColumnValuesToBeInSet(column=column, value_set=rule.one_of, meta=meta)
    if rule.length:
        least = math.ceil(rule.length.min or 0)
        most = None if rule.length.max is None else math.floor(rule.length.max)
        return ExpectColumnValueLengthsToBeBetween(column=column, min_value=least, max_value=most, meta=meta)
    return ExpectColumnValuesToPassRule(column=column, rule=rule.model_dump(include={rule.check}), meta=meta)


class Suite:
    def __init__(self, name: str, rules: list[Rule]) -> None:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        self._batches = (
            context.data_sources.add_pandas("mdm").add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
        )
        self._suite = gx.ExpectationSuite(name, [expectation_for(rule) for rule in rules])

    def to_json(self) -> str:
        return json.dumps(self._suite.to_json_dict(), indent=1, ensure_ascii=False)

    def judge(self, check: Check, subjects: pl.DataFrame) -> pl.Series:
        """Validates a field's distinct values, which costs a fraction of what its rows would."""
        frame = subjects.select(pl.col("value").alias(check.rule.field)).to_pandas()
        engine = cache(lambda: check.verdicts(subjects).to_numpy())
        if isinstance(expectation := expectation_for(check.rule), ExpectColumnValuesToPassRule):
            engine()  # Great Expectations would catch a plug-in's failure, and with it the message.
        verdicts.set(engine)
        outcome = self._batches.get_batch({"dataframe": frame}).validate(expectation, result_format="COMPLETE")
        failing = outcome.result.get("unexpected_index_list")
        # A failure of its own names no rows, and must not be taken for a pass.
        if failing is None or len(failing) != outcome.result["unexpected_count"]:
            raise MdmError(f"Great Expectations could not run the {check.rule.check} rule of {check.rule.field}.")
        return pl.repeat(True, subjects.height, eager=True).scatter(pl.Series(failing, dtype=pl.UInt32), False)
