"""One record through the mapping and rules that its source's rows go through, with no dataframe."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mdm.model.config import HubConfig
from mdm.quality.checks import Check, make_check
from mdm.quality.local_ids import id_faults
from mdm.quality.mapping import UNREAD_TIME, UNREAD_TIME_WARNING, SourceMapping
from mdm.standardize import Standardizer


@dataclass
class Verdict:
    record: dict[str, Any]
    """As a row of the records frame."""
    reasons: list[str] = field(default_factory=list)
    """Why the record is rejected; empty if it is good."""
    blanked: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class RecordChecks:
    """An entity type's cleansing rules. The standardizer should hold the conventions frozen with the match model."""

    def __init__(self, config: HubConfig, entity_type: str, standardizer: Standardizer) -> None:
        entity = config.entity_types[entity_type]
        self._checks = [
            make_check(rule, entity, config.folder, lambda: standardizer) for rule in entity.cleansing.rules
        ]

    def judge(self, verdict: Verdict) -> Verdict:
        lists = {"reject": verdict.reasons, "blank": verdict.blanked, "warn": verdict.warnings}
        for check in self._checks:
            if _fails(check, verdict.record) and check.reason not in lists[check.rule.action]:
                lists[check.rule.action].append(check.reason)
        return verdict


class RecordCleanser:
    """Make one per source and keep it."""

    def __init__(self, config: HubConfig, source: str, standardizer: Standardizer) -> None:
        self._mapping = SourceMapping(config, source)
        self._id_rule = config.systems[self._mapping.source.system].local_id
        self._checks = RecordChecks(config, self._mapping.source.entity_type, standardizer)

    def cleanse(self, row: Mapping[str, object], local_id: str | None = None) -> Verdict:
        """`row` has the source's own columns. A `local_id` given here takes the place of the row's."""
        record = self._mapping.record(row, local_id)
        verdict = Verdict(record, id_faults(record["local_id"], self._id_rule))
        if record.pop(UNREAD_TIME):
            verdict.warnings.append(UNREAD_TIME_WARNING)
        return self._checks.judge(verdict)


def _fails(check: Check, record: dict[str, Any]) -> bool:
    """Blanks the failing values too, if the rule says so."""
    context = {name: record[name] for name in check.context}
    holders = (record[check.child] or [{check.field: None}]) if check.child else [record]
    failing = [holder for holder in holders if not check.passes(context | {"value": holder[check.field]})]
    if check.rule.action == "blank":
        for holder in failing:
            holder[check.field] = None
            if check.child and not any(map(holder.get, check.substance)):
                record[check.child] = [row for row in record[check.child] if row is not holder]
    return bool(failing)
