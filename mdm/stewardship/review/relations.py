"""How an entity stands to others."""

from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import select

from mdm.services.live.commands import RecordId
from mdm.services.live.index import LiveIndex
from mdm.store import schema

MOST_OF_A_KIND = 10


class Relation(BaseModel):
    kind: Literal["duplicate", "different"]
    euid: str
    golden: dict[str, Any]
    case_id: int | None = None


class Surroundings(BaseModel):
    relations: list[Relation]
    absorbed: list[str]
    """The retired EUIDs that were merged into it."""
    merged_records: list[RecordId]
    """Those that gave way to one of its records."""
    holds: list[int]
    """Its records' updates that wait for a steward."""


def surroundings_of(live: LiveIndex, entity_type: str, euid: str) -> Surroundings:
    entities, records, duplicates = schema.entities.c, schema.records.c, schema.potential_duplicates.c
    judgements, holds = schema.judgements.c, schema.held_updates.c
    ours, theirs = schema.judged_records.alias().c, schema.judged_records.alias().c
    with live.database.reading() as connection:
        number = connection.scalar(select(entities.entity_id).where(entities.euid == euid))
        members = select(records.record_id).where(records.entity_id == number).scalar_subquery().correlate(None)
        doubts = select(duplicates.entity_a + duplicates.entity_b - number, duplicates.duplicate_id).where(
            (duplicates.entity_a == number) | (duplicates.entity_b == number), duplicates.status == "open"
        )
        apart = select(records.entity_id).where(
            ours.record_id.in_(members), ours.judgement_id == judgements.judgement_id,
            judgements.verdict == "different", judgements.ended_by.is_(None),
            theirs.judgement_id == ours.judgement_id, theirs.side != ours.side,
            records.record_id == theirs.record_id, records.entity_id != number,
        )  # fmt: skip
        likeliest = doubts.order_by(duplicates.weight.desc()).limit(MOST_OF_A_KIND)
        found = [("duplicate", *row) for row in connection.execute(likeliest)]
        found += [("different", own, None) for own in connection.scalars(apart.distinct().limit(MOST_OF_A_KIND))]
        named = select(entities.entity_id, entities.euid, schema.golden_records.c.data).outerjoin(schema.golden_records)
        others = {row[0]: row for row in connection.execute(named.where(entities.entity_id.in_([f[1] for f in found])))}
        absorbed = select(entities.euid).where(entities.survivor_id == number).order_by(entities.entity_id)
        held = select(holds.hold_id).where(holds.record_id.in_(members), holds.status == "open")
        merged = select(records.system, records.local_id).where(records.entity_id == number, records.status == "merged")
        return Surroundings(
            relations=[
                Relation(kind=kind, euid=others[other].euid, golden=others[other].data or {}, case_id=case_id)
                for kind, other, case_id in found
            ],
            absorbed=list(connection.scalars(absorbed)),
            merged_records=[RecordId(**row._asdict()) for row in connection.execute(merged)],
            holds=list(connection.scalars(held)),
        )
