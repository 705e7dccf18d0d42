"""Rows that hold from one transaction until another ends them. Their fields are their table's columns."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from sqlalchemy import Table

from mdm.store import schema


@dataclass(slots=True, eq=False, kw_only=True)
class Row:
    table: ClassVar[Table]
    transaction_id: int
    ended_by: int | None = None


@dataclass(slots=True, eq=False, kw_only=True)
class MatchRow(Row):
    table = schema.assumed_matches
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
    table = schema.potential_duplicates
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
    table = schema.judgements
    judgement_id: int
    verdict: str
    sides: dict[int, int]
    """Each record's side, from `mdm_judged_records`."""


@dataclass(slots=True, eq=False, kw_only=True)
class HoldRow(Row):
    table = schema.held_updates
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
    table = schema.locks
    lock_id: int
    entity_id: int
    set_on: int
    field_group: str
    record_id: int | None
    data: str
