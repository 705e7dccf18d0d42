"""One entity's golden record, with no dataframe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from mdm.model.plugins import unpinned
from mdm.standardize import Standardizer
from mdm.standardize.spelling import Step
from mdm.survive.fitness import PLACEHOLDER, fitness
from mdm.survive.groups import FieldGroup
from mdm.survive.plugins import plugin_scores
from mdm.survive.rules import FIRST_RECORD, LOCKED, NOT_PLACEHOLDER, ONLY_VALUE, RULES, Candidate, Entrant, parts, plain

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
    ordered = sorted(records, key=itemgetter("system", "local_id"))
    golden = GoldenRecord({}, {})
    for group in groups:
        columns, holders = group.columns, []
        for record in ordered:
            if any(map(record.get, columns)):
                holders.append(_respelt(group, group.before_choice, record, standardizer))
        values: Mapping[str, Any] = {}
        origin = None
        lock = locks.get(group.name) if locks else None
        if lock and lock.record_id in (None, *(record["_record_id"] for record in records)):
            values, origin = lock.values, {"rule": LOCKED, "records": [lock.record_id]}
        elif holders and group.is_union:
            values, sources = _union(group, holders)
            origin = {"rule": "union", "records": sources} if sources else None
        elif holders:
            values, rule = _choose(group, holders, standardizer) if len(holders) > 1 else (holders[0], ONLY_VALUE)
            origin = {"rule": rule, "records": [values["_record_id"]]}
            values = _respelt(group, group.after_choice, values, standardizer)
        for column in columns:
            golden.values[column] = values.get(column)
        golden.origins[group.name] = origin
    return golden


def spelt(group: FieldGroup, record: Record, standardizer: Standardizer) -> Record:
    """The record, with the group's values as a golden record would have them."""
    return _respelt(group, (*group.before_choice, *group.after_choice), record, standardizer)


def _respelt(group: FieldGroup, steps: Sequence[Step], record: Record, standardizer: Standardizer) -> Record:
    if not steps:
        return record
    respell, system = standardizer.spelling.row, record.get("system") or ""
    if group.is_child and (rows := record.get(group.name)):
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


def _choose(group: FieldGroup, holders: list[Record], standardizer: Standardizer) -> tuple[Record, str]:
    held = [list(map(record.get, group.columns)) for record in holders]
    agreed = held.count(held[0]) == len(held)
    if agreed and not group.systems:
        return holders[0], ONLY_VALUE
    running = [
        Entrant(record, values, parts(group, record), fitness(standardizer, group, record))
        for record, values in zip(holders, held, strict=True)
    ]
    decided_by = ONLY_VALUE
    for decided_by in () if agreed else (NOT_PLACEHOLDER, *group.rules, FIRST_RECORD):
        if decided_by == FIRST_RECORD or len(best := _best(group, decided_by, running)) == len(running):
            continue
        running = best
        if all(entrant.values == best[0].values for entrant in best):
            break
    # Of the records that agree, the most trusted is named as the origin.
    return _best(group, "system_priority", running)[0].record, unpinned(decided_by)


def _best(group: FieldGroup, rule: str, entrants: list[Entrant]) -> list[Entrant]:
    scores: Sequence[float]
    if rule == "system_priority" and not group.systems:
        return entrants
    if rule == NOT_PLACEHOLDER:
        scores = [entrant.fitness != PLACEHOLDER for entrant in entrants]
    elif rule == "valid":
        scores = [entrant.fitness for entrant in entrants]
    elif rule in RULES:
        scores = RULES[rule].one(group, entrants)
    else:
        scores = plugin_scores(rule, [_candidate(entrant.record, group.columns) for entrant in entrants])
    if min(scores) == (top := max(scores)):
        return entrants
    return [entrant for entrant, score in zip(entrants, scores, strict=True) if score == top]


def _candidate(record: Record, columns: Sequence[str]) -> Candidate:
    values = {column: record.get(column) for column in columns}
    return Candidate(record["system"], record["local_id"], record.get("updated_at"), record["_received_at"], values)
