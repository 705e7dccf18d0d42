"""One record through the mapping and rules that its source's rows go through."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_
from typing import Any

import polars as pl
from pydantic_core import to_json

from mdm.cleansing.checks import make_check
from mdm.cleansing.columns import cells_of
from mdm.model.cleansing import CleansingRule
from mdm.model.config import HubConfig
from mdm.model.nesting import TooDeepError, flatten
from mdm.model.rows import folded
from mdm.quality.local_ids import id_faults
from mdm.quality.mapping import FAULT, UNREAD_TIME, UNREAD_TIME_WARNING, SourceMapping, value_schema
from mdm.quality.steps import CleansingStep, direct_verdicts, entity_steps, suite_steps
from mdm.standardize import Standardizer

FILTERED = "the source's filter leaves the record out"
_WORTH_A_FRAME = 1000
_OF_TYPE: dict[str, dict[str, object]] = {
    **{name: {"valid": True} for name in ("date", "birth_date", "number")},
    "email": {"pattern": ".+@.+"},
    "phone": {"pattern": ".*[0-9]{2}.*"},
}
"""What any value of the type passes. Whether an identifier must obey its issuer is for the hub's rules to say."""


@dataclass
class Verdict:
    record: dict[str, Any]
    """As a row of the records frame."""
    reasons: list[str] = field(default_factory=list)
    """Why the record is rejected; empty if it is good."""
    blanked: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    judged: bool = False
    """Whether the entity type's rules have no more to say about it."""

    def run(self, steps: Sequence[CleansingStep], row: dict[str, Any]) -> None:
        lists = {"reject": self.reasons, "blank": self.blanked, "warn": self.warnings}
        for step in steps:
            if step.one(row) and (check := step.check) and check.reason not in lists[check.action]:
                lists[check.action].append(check.reason)


class RecordChecks:
    """An entity type's cleansing rules. The standardizer should hold the conventions frozen with the match model."""

    def __init__(self, config: HubConfig, entity_type: str, standardizer: Standardizer) -> None:
        self._steps = entity_steps(config, entity_type, lambda: standardizer)
        self._entity, self._standardizer = config.entity_types[entity_type], standardizer
        self._folder = config.folder
        self._schema = {"system": pl.String(), **value_schema(config.entity_types[entity_type])}

    def judge(self, verdict: Verdict) -> Verdict:
        if not verdict.judged:
            verdict.run(self._steps, verdict.record)
            verdict.judged = True
        return verdict

    def faults_in(self, record: Mapping[str, Any], names: Collection[str]) -> list[str]:
        """Why these fields or child lists cannot be of their types, or fail the rules that judge them alone."""
        steps = [
            step
            for step in (*self._steps, *self._type_steps)
            if all(
                column.partition(".")[0] in (*names, "system")
                for column in (step.check.columns if step.check else [step.field])
            )
        ]
        verdict = Verdict({"system": "", **record})
        verdict.run(steps, verdict.record)
        return [*verdict.reasons, *verdict.blanked]

    @cached_property
    def _type_steps(self) -> list[CleansingStep]:
        entity = self._entity
        rules = [
            CleansingRule.model_validate({"field": name, **_OF_TYPE[spec.type]})
            for name, spec in entity.all_fields.items()
            if spec.type in _OF_TYPE
        ]
        # A source's invalid value may be let in with a warning, as evidence. Nobody needs to type one.
        rules += [
            CleansingRule(field=rule.field, valid=True)
            for rule in entity.cleansing.rules
            if rule.valid and not rule.when
        ]
        checks = (make_check(rule, entity, {}, self._folder, lambda: self._standardizer) for rule in rules)
        return [CleansingStep(check.columns[0], check, None, entity) for check in checks]

    def clear(self, verdicts: Sequence[Verdict]) -> None:
        """Marks those that no rule touches as judged. For many records, that is quicker in columns."""
        if len(verdicts) < _WORTH_A_FRAME or not self._steps:
            return
        # By way of JSON, since Polars would make a frame of each record's child rows.
        texts = pl.Series([to_json({name: each.record[name] for name in self._schema}).decode() for each in verdicts])
        records = texts.str.json_decode(pl.Struct(self._schema)).struct.unnest()
        touched = reduce(or_, (step.many(records, direct_verdicts).touched.fill_null(True) for step in self._steps))
        for verdict, is_touched in zip(verdicts, touched.to_list(), strict=True):
            verdict.judged |= not is_touched


class RecordCleanser:
    """Make one per source and keep it."""

    def __init__(self, config: HubConfig, source: str, standardizer: Standardizer) -> None:
        self.mapping = SourceMapping(config, source)
        self._column_steps = suite_steps(self.mapping.source.suites, config.folder)
        self._checked = {name for step in self._column_steps if step.check for name in step.check.columns}
        self._id_rule = config.systems[self.mapping.source.system].local_id
        self._checks = RecordChecks(config, self.mapping.source.entity_type, standardizer)

    def cleanse(self, row: Mapping[str, object], local_id: str | None = None) -> Verdict:
        """`row` has the source's own columns. A `local_id` given here takes the place of the row's."""
        return self._checks.judge(self.mapped(row, local_id))

    def mapped(self, row: Mapping[str, object], local_id: str | None = None) -> Verdict:
        """The same, short of the entity type's rules."""
        try:
            flat, refusal = flatten(row), None
        except TooDeepError as error:
            flat, refusal = {}, str(error)
        refusal = refusal or (FILTERED if self.mapping.leaves_out(flat) else None)
        verdict = Verdict(self.mapping.flat_record(flat, local_id))
        if self._column_steps and not refusal:
            self._check_columns(flat, verdict)
        record = verdict.record
        fault, unread = record.pop(FAULT), record.pop(UNREAD_TIME)
        if refusal:
            return Verdict(record, [refusal], judged=True)
        if fault:
            verdict.reasons.append(fault)
        if unread:
            verdict.warnings.append(UNREAD_TIME_WARNING)
        verdict.reasons += id_faults(record["local_id"], self._id_rule)
        return verdict

    def _check_columns(self, row: dict[str, str | None], verdict: Verdict) -> None:
        cell = cells_of(row)
        checked = {name: cell(name) for name in self._checked}
        verdict.run(self._column_steps, checked)
        if verdict.blanked:
            emptied = {folded(name) for name, text in checked.items() if text is None}
            record = self.mapping.flat_record({name: text for name, text in row.items() if folded(name) not in emptied})
            verdict.record = record | {"local_id": verdict.record["local_id"]}
