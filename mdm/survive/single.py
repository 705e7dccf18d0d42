"""One entity's golden record, with no dataframe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mdm.model.plugins import unpinned
from mdm.standardize import Standardizer
from mdm.standardize.spelling import Step
from mdm.survive.fitness import PLACEHOLDER, fitness
from mdm.survive.groups import FieldGroup
from mdm.survive.plugins import plugin_scores
from mdm.survive.rules import FIRST_RECORD, LOCKED, NOT_PLACEHOLDER, ONLY_VALUE, RULES, Candidate, plain

Record = Mapping[str, Any]
"""A row of the records frame, with `_record_id` (its id) and `_received_at`. An empty field may be left out."""


@dataclass(frozen=True)
class Lock:
    """A steward's value for a group. One taken from a record lapses when that record leaves the entity."""

    values: Mapping[str, Any]
    record_id: int | None = None


@dataclass(frozen=True)
class GoldenRecord:
    values: dict[str, Any]
    """Every field and child list, None when empty. Under `union` a field holds a list."""
    origins: dict[str, dict[str, Any] | None]
    """For each group, its `rule`, and its `records`: one id for each value kept."""


def golden_record(
    records: Sequence[Record],
    groups: Sequence[FieldGroup],
    standardizer: Standardizer,
    locks: Mapping[str, Lock] | None = None,
) -> GoldenRecord:
    ordered = sorted(records, key=lambda record: (record["system"], record["local_id"]))
    present = {None, *(record["_record_id"] for record in records)}
    golden = GoldenRecord({}, {})
    for group in groups:
        columns = group.columns
        holders = [record for record in ordered if any(map(record.get, columns))]
        if group.before_choice:
            holders = [_respelt(group, group.before_choice, record, standardizer) for record in holders]
        values: Mapping[str, Any] = {}
        origin = None
        if (lock := (locks or {}).get(group.name)) and lock.record_id in present:
            values, origin = lock.values, {"rule": LOCKED, "records": [lock.record_id]}
        elif holders and group.is_union:
            values, sources = _union(group, holders)
            origin = {"rule": "union", "records": sources} if sources else None
        elif holders:
            values, rule = _choose(group, columns, holders, standardizer)
            origin = {"rule": unpinned(rule), "records": [values["_record_id"]]}
            values = _respelt(group, group.after_choice, values, standardizer)
        golden.values.update({column: values.get(column) for column in columns})
        golden.origins[group.name] = origin
    return golden


def spelt(group: FieldGroup, record: Record, standardizer: Standardizer) -> Record:
    """The record, with the group's values as a golden record would have them."""
    return _respelt(group, (*group.before_choice, *group.after_choice), record, standardizer)


def _respelt(group: FieldGroup, steps: Sequence[Step], record: Record, standardizer: Standardizer) -> Record:
    respell, system = standardizer.spelling.row, record.get("system") or ""
    if group.is_child and steps and (rows := record.get(group.name)):
        inherited = {alias: record.get(name) for alias, name in group.inherited.items()}
        respelt = (respell(steps, row | inherited, system) for row in rows)
        return {**record, group.name: [{name: row[name] for name in row if name not in inherited} for row in respelt]}
    return record if group.is_child else respell(steps, record, system)


def _union(group: FieldGroup, holders: list[Record]) -> tuple[dict[str, Any], list[int]]:
    kept: dict[tuple[str, ...], tuple[Record, int]] = {}
    for record in holders:
        for row in record[group.name] if group.is_child else [record]:
            if any(row.get(field) for field in group.fields):
                kept.setdefault(plain(group, row), (row, record["_record_id"]))
    if not kept:
        return {}, []
    rows = [{field: row.get(field) for field in group.fields} for row, _ in kept.values()]
    values = {group.name: rows} if group.is_child else {field: [row[field] for row in rows] for field in group.fields}
    return values, [source for _, source in kept.values()]


def _choose(
    group: FieldGroup, columns: Sequence[str], holders: list[Record], standardizer: Standardizer
) -> tuple[Record, str]:
    running = [(record, _candidate(record, columns)) for record in holders]
    fit: dict[int, int] = {}

    def narrow(rule: str) -> None:
        candidates = [candidate for _, candidate in running]
        scores: Sequence[float]
        if rule == NOT_PLACEHOLDER:
            fit.update({record["_record_id"]: fitness(standardizer, group, record) for record, _ in running})
            scores = [score != PLACEHOLDER for score in fit.values()]
        elif rule == "valid":
            scores = [fit[record["_record_id"]] for record, _ in running]
        else:
            scores = RULES[rule].one(group, candidates) if rule in RULES else plugin_scores(rule, candidates)
        best = max(scores)
        running[:] = [entry for entry, score in zip(running, scores, strict=True) if score == best]

    decided_by = ONLY_VALUE
    for rule in (NOT_PLACEHOLDER, *group.rules, FIRST_RECORD):
        if all(candidate.values == running[0][1].values for _, candidate in running):
            break
        decided_by = rule
        if rule != FIRST_RECORD:
            narrow(rule)
    narrow("system_priority")  # Of the records that agree, the most trusted is named as the origin.
    return running[0][0], decided_by


def _candidate(record: Record, columns: Sequence[str]) -> Candidate:
    values = {column: record.get(column) for column in columns}
    return Candidate(record["system"], record["local_id"], record.get("updated_at"), record["_received_at"], values)
