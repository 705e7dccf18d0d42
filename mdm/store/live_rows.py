"""Rows that hold from one transaction until another ends them. Their fields are their table's columns."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar

from sqlalchemy import Table

from mdm.store import schema


@cache
def _getter(table: Table) -> Callable[[object], tuple[Any, ...]]:
    return attrgetter(*table.columns.keys())


@dataclass(slots=True, eq=False, kw_only=True)
class Row:
    table: ClassVar[Table]
    key: ClassVar[str]
    transaction_id: int
    ended_by: int | None = None

    def values(self) -> tuple[Any, ...]:
        return _getter(self.table)(self)


@dataclass(slots=True, eq=False, kw_only=True)
class MatchRow(Row):
    table, key = schema.assumed_matches, "match_id"
    match_id: int
    record_id: int
    partner_id: int
    model_id: int
    weight: float | None
    probability: float | None
    rule: str | None
    status: str = "active"


@dataclass(slots=True, eq=False, kw_only=True)
class DuplicateRow(Row):
    table, key = schema.potential_duplicates, "duplicate_id"
    duplicate_id: int
    entity_a: int
    entity_b: int
    record_a: int
    record_b: int
    model_id: int
    weight: float | None
    probability: float | None
    entity_type: str
    reason: str | None
    status: str = "open"


@dataclass(slots=True, eq=False, kw_only=True)
class JudgementRow(Row):
    table, key = schema.judgements, "judgement_id"
    judgement_id: int
    verdict: str
    sides: dict[int, int]
    """Each record's side, from `mdm_judged_records`."""


@dataclass(slots=True, eq=False, kw_only=True)
class HoldRow(Row):
    table, key = schema.held_updates, "hold_id"
    hold_id: int
    record_id: int
    model_id: int
    weight: float
    updated_at: datetime | None
    received_at: datetime
    data: str
    status: str = "open"


@dataclass(slots=True, eq=False, kw_only=True)
class LockRow(Row):
    table, key = schema.locks, "lock_id"
    lock_id: int
    entity_id: int
    set_on: int
    field_group: str
    record_id: int | None
    data: str


@dataclass(slots=True, eq=False, kw_only=True)
class RelationshipRow(Row):
    table, key = schema.relationship_decisions, "decision_id"
    decision_id: int
    relation: str
    verdict: str
    starts: str | None
    """For the verdict `end`: it covers the links that had started by this day."""
    ends: str | None
    attributes: str | None
    sides: dict[int, int]
    """Each record's side, from `mdm_related_records`."""
