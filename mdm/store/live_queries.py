"""What the live index reads, a set of rows at a time. The statements are built once."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import (
    JSON,
    ClauseElement,
    Column,
    ColumnElement,
    Connection,
    Executable,
    Table,
    Text,
    cast,
    select,
    union_all,
)

from mdm.store import schema
from mdm.store.live_rows import JudgementRow, RelationshipRow, Row
from mdm.store.prepared import run
from mdm.store.statements import among

AnyRow = TypeVar("AnyRow", bound=Row)

_r, _e, _j = schema.records.c, schema.entities.c, schema.judged_records.c


def as_text(*columns: Column[Any]) -> list[ColumnElement[Any]]:
    """JSON stays text until it is needed."""
    return [cast(c, Text).label(c.name) if isinstance(c.type, JSON) else c for c in columns]


_STATE = _r.system, _r.local_id, _r.status, _r.updated_at, _r.received_at, _r.survivor_id, _r.transaction_id, _r.data
_RECORDS = select(_r.record_id, _r.entity_id, _r.confirmed_at, _r.entity_type, *as_text(*_STATE))
RECORDS_BY_ID = _RECORDS.where(among(_r.record_id))
RECORDS_BY_LOCAL_ID = _RECORDS.where(among(_r.local_id))
RECORDS_BY_ENTITY = _RECORDS.where(among(_r.entity_id))

_near = schema.records.alias("near").c
MEMBERS_BESIDE = (
    select(_r.record_id, _e.euid, *as_text(*_STATE))
    .join_from(schema.records, schema.entities)
    .where(_r.entity_id.in_(select(_near.entity_id).where(among(_near.record_id))), _r.status == "active")
    .order_by(_r.record_id)
)
"""The active records of the entities that some records are in."""

_ENTITIES = select(_e.entity_id, _e.entity_type, _e.euid, _e.status, _e.survivor_id)
ENTITIES_BY_ID = _ENTITIES.where(among(_e.entity_id))
ENTITIES_WITH_RECORDS = (
    _ENTITIES.add_columns(*_RECORDS.selected_columns)
    .outerjoin_from(schema.entities, schema.records)
    .where(among(_e.entity_id))
)
ENTITIES_BY_EUID = _ENTITIES.where(among(_e.euid))
ENTITIES_BY_SURVIVOR = _ENTITIES.where(among(_e.survivor_id), _e.survivor_id.is_not(None))

GOLDEN = select(schema.golden_records).where(among(schema.golden_records.c.entity_id))
MODELS = select(*schema.models.c["entity_type", "model_id", "transaction_id"]).where(schema.models.c.status == "active")
MODELS_AS_THEY_STAND = MODELS.add_columns(schema.models.c.later_generic)

CONFIRMATIONS = select(*_r["entity_type", "system", "local_id", "confirmed_at"]).where(among(_r.local_id))

_JUDGED = (
    select(schema.judgements, _j.record_id, _j.side)
    .join(schema.judged_records)
    .where(schema.judgements.c.judgement_id.in_(select(_j.judgement_id).where(among(_j.record_id)).correlate(None)))
    .order_by(_j.judgement_id, _j.record_id)
)


def fetch(connection: Connection, query: Executable, wanted: Collection[int] | Collection[str]) -> Sequence[Any]:
    return connection.execute(query, {"wanted": wanted}).all() if wanted else ()


def fetch_rows(
    connection: Connection, kind: type[AnyRow], by: tuple[str, ...], wanted: Collection[int], ended: bool = False
) -> list[AnyRow]:
    """The rows that have a wanted id in any of the columns `by`, oldest first. With `ended`, past ones too."""
    rows = run(connection, _rows_by(kind.table, by, ended), wanted=wanted) if wanted else ()
    found = {row[0]: row for row in rows}
    return [kind(**row._asdict()) for _, row in sorted(found.items())]


@cache
def _rows_by(table: Table, by: tuple[str, ...], ended: bool) -> ClauseElement:
    query = select(*as_text(*table.columns))
    query = query if ended else query.where(table.c.ended_by.is_(None))
    return union_all(*(query.where(among(table.c[name])) for name in by))  # With OR, the planner would scan the table.


def open_rows(connection: Connection, kind: type[AnyRow], entity_type: str, after: int, limit: int) -> list[AnyRow]:
    table, key = kind.table, kind.table.c[kind.key]
    query = select(*as_text(*table.columns)).where(table.c.status == "open", key > min(max(after, 0), 2**62))
    if "entity_type" in table.c:
        query = query.where(table.c.entity_type == entity_type)
    else:
        query = query.join_from(table, schema.records).where(_r.entity_type == entity_type)
    return [kind(**row._mapping) for row in connection.execute(query.order_by(key).limit(limit))]


def fetch_judgements(connection: Connection, record_ids: Collection[int]) -> list[JudgementRow]:
    """Past and present, each with all of its records."""
    found: dict[int, JudgementRow] = {}
    for number, made, verdict, ended, record_id, side in fetch(connection, _JUDGED, record_ids):
        if number not in found:
            found[number] = JudgementRow(
                judgement_id=number, transaction_id=made, verdict=verdict, ended_by=ended, sides={}
            )
        found[number].sides[record_id] = side
    return list(found.values())


def fetch_relationship_decisions(connection: Connection, record_ids: Collection[int]) -> list[RelationshipRow]:
    """Past and present, on the links that run from these records."""
    table, sides = schema.relationship_decisions, schema.related_records.c
    made = select(sides.decision_id).where(among(sides.record_id), sides.side == 0).correlate(None)
    query = select(*as_text(*table.c), sides.record_id, sides.side).join_from(table, schema.related_records)
    found: dict[int, RelationshipRow] = {}
    for *values, record_id, side in fetch(connection, query.where(table.c.decision_id.in_(made)), list(record_ids)):
        row = RelationshipRow(**dict(zip(table.c.keys(), values, strict=True)), sides={})
        found.setdefault(row.decision_id, row).sides[record_id] = side
    return [found[number] for number in sorted(found)]
