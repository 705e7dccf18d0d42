"""The two sides of many cases at a glance, for a list."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, select

from mdm.stewardship.review.cases import Case
from mdm.store import schema


class Brief(BaseModel):
    euid: str | None
    system: str | None = None
    values: dict[str, Any]


def briefs_of(connection: Connection, cases: Sequence[Case]) -> list[tuple[Brief, Brief]]:
    """The cases are of one kind."""
    entities, records, holds = schema.entities.c, schema.records.c, schema.held_updates.c
    if cases and cases[0].kind == "duplicate":
        pairs = [(case.entity_a, case.entity_b) for case in cases]
        golden = select(entities.entity_id, entities.euid, schema.golden_records.c.data).outerjoin(
            schema.golden_records
        )
        rows = connection.execute(golden.where(entities.entity_id.in_({own for pair in pairs for own in pair})))
        found = {number: Brief(euid=euid, values=values or {}) for number, euid, values in rows}
        return [(found[a], found[b]) for a, b in pairs]
    query = select(records.record_id, entities.euid, records.system, records.data).outerjoin(schema.entities)
    query = query.where(records.record_id.in_({own for case in cases for own in (case.record_a, case.record_b)}))
    found = {own[0]: Brief(euid=own.euid, system=own.system, values=own.data) for own in connection.execute(query)}
    if cases and cases[0].kind == "held":
        held = select(holds.hold_id, holds.data).where(holds.hold_id.in_([case.case_id for case in cases]))
        sent = {own.hold_id: own.data for own in connection.execute(held)}
        return [(own := found[c.record_a], own.model_copy(update={"values": sent[c.case_id]})) for c in cases]
    return [(found[case.record_a], found[case.record_b]) for case in cases]
