"""How an entity stands to others."""

from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import select

from mdm.model.entity_type import EntityType
from mdm.services.entity_reader import EntityReader
from mdm.services.live.commands import RecordId
from mdm.services.live.errors import RejectedError
from mdm.services.live.index import LiveIndex
from mdm.services.live.views import EntityView
from mdm.store import schema

MOST_OF_A_KIND = 10


class Relation(BaseModel):
    kind: Literal["duplicate", "different", "address"]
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


def at_same_address(
    reader: EntityReader, spec: EntityType, entity: EntityView, hidden: frozenset[str]
) -> list[Relation]:
    """The others that have a record at the golden record's address: for people, the household."""
    origins = [origin for own in spec.attributes if own.kind == "address" for origin in own.origins]
    for origin in origins:
        prefix = f"{origin.child}." if origin.child else ""
        values = next(iter(entity.golden.get(origin.child) or []), {}) if origin.child else entity.golden
        given = {kind: name for kind, name in origin.fields.items() if isinstance(values.get(name), str)}
        if "postcode" in given:  # It stands for these, which not every system holds.
            given = {kind: name for kind, name in given.items() if kind not in ("city", "region", "country")}
        fields = {prefix + name: values[name] for name in given.values()}
        if given.keys() & {"address", "street"} and hidden.isdisjoint(fields):
            try:
                hits = reader.search(fields=fields, mode="exact", limit=MOST_OF_A_KIND + 1)
            except RejectedError:  # Too long to be an address.
                continue
            return [Relation(kind="address", euid=h.euid, golden=h.golden) for h in hits.hits if h.euid != entity.euid]
    return []
