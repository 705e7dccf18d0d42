"""Reading entities to examine them, and keeping the list of those that look wrong."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, and_, exists, func, select

from mdm.store import schema
from mdm.store.live_queries import as_text
from mdm.store.schema import suspect_marks, suspects
from mdm.store.statements import one_of, upsert

_SIZES_SAMPLED = 20_000


class Mark(NamedTuple):
    """The list holds for the entities as they were after this event, under this model."""

    model_id: int
    last_event: int


def read_mark(connection: Connection, entity_type: str) -> Mark | None:
    marks = suspect_marks.c
    row = connection.execute(select(marks.model_id, marks.last_event).where(marks.entity_type == entity_type)).first()
    return Mark(*row) if row else None


def events_after(connection: Connection, entity_type: str, after: int, limit: int) -> tuple[int, set[int]]:
    """The last of the next events, and their entities of this type."""
    events, entities = schema.events.c, schema.entities.c
    kind = select(entities.entity_type).where(entities.entity_id == events.entity_id).scalar_subquery()
    query = select(events.event_id, events.entity_id, kind).where(events.event_id > after)
    rows = connection.execute(query.order_by(events.event_id).limit(limit)).all()
    return rows[-1][0] if rows else after, {entity for _, entity, name in rows if name == entity_type}


def entities_changed(connection: Connection, after: int, until: int) -> Sequence[int]:
    """By the events after one and up to another."""
    events = schema.events.c
    query = select(events.entity_id).where(events.event_id.between(after + 1, until), events.entity_id.is_not(None))
    return sorted(set(connection.scalars(query)))


def members(entity_ids: Collection[int]) -> Select[Any]:
    """The active records of those entities that have several."""
    records, others = schema.records.c, schema.records.alias().c
    accompanied = exists().where(others.entity_id == records.entity_id, others.record_id != records.record_id)
    query = select(records.record_id, records.entity_id, records.transaction_id, records.system, *as_text(records.data))
    return query.where(one_of(records.entity_id, entity_ids), records.status == "active", accompanied)


def links(record_ids: Collection[int]) -> Select[Any]:
    """The assumed matches that have a weight."""
    matches = schema.assumed_matches.c
    standing = one_of(matches.record_id, record_ids), matches.ended_by.is_(None), matches.weight.is_not(None)
    return select(matches.record_id, matches.partner_id, matches.weight).where(*standing)


def judged_same(record_ids: Collection[int]) -> Select[Any]:
    judgements, judged = schema.judgements.c, schema.judged_records.c
    query = select(judged.record_id, judged.judgement_id, judged.side, judgements.transaction_id.label("judged_by"))
    query = query.join_from(schema.judged_records, schema.judgements).where(one_of(judged.record_id, record_ids))
    return query.where(judgements.verdict == "same", judgements.ended_by.is_(None))


def versions(entity_ids: Collection[int]) -> Select[Any]:
    golden, entities = schema.golden_records.c, schema.entities.c
    query = select(golden.entity_id, golden.transaction_id, entities.euid).join(schema.entities)
    return query.where(one_of(golden.entity_id, entity_ids))


def usual_sizes(connection: Connection, entity_type: str) -> Sequence[int]:
    """The numbers of records of the oldest entities."""
    records, entities = schema.records.c, schema.entities.c
    size = select(func.count()).where(records.entity_id == entities.entity_id, records.status == "active")
    query = select(size.scalar_subquery()).where(entities.entity_type == entity_type).order_by(entities.entity_id)
    return connection.scalars(query.limit(_SIZES_SAMPLED)).all()


def is_current(entity_id: ColumnElement[Any], transaction_id: ColumnElement[Any]) -> ColumnElement[bool]:
    """Whether a suspect is still as it was when it was examined."""
    golden = schema.golden_records.c
    return exists().where(golden.entity_id == entity_id, golden.transaction_id == transaction_id)


def replace_suspects(
    connection: Connection,
    entity_type: str,
    marks: tuple[Mark | None, Mark],
    examined: Collection[int],
    found: Sequence[Mapping[str, Any]],
) -> None:
    """Moves from one mark to the next. Does nothing if another process has moved it, or the index has started over."""
    old, new = marks
    if not connection.scalar(select(exists().where(schema.models.c.model_id == new.model_id))):
        return
    insert = upsert(connection, suspect_marks).values(entity_type=entity_type, **new._asdict())
    if old:
        unmoved = and_(*(suspect_marks.c[name] == value for name, value in old._asdict().items()))
        insert = insert.on_conflict_do_update(index_elements=["entity_type"], set_=new._asdict(), where=unmoved)
    else:
        insert = insert.on_conflict_do_nothing()
    if connection.scalar(insert.returning(suspect_marks.c.entity_type)) is None:
        return
    kept, cases = {row["entity_id"] for row in found}, schema.review_cases.c
    cleared = set(examined) - kept
    connection.execute(suspects.update().where(one_of(suspects.c.entity_id, cleared)).values(status="moot"))
    # An entity that is suspected again later is a new case, which nobody has put off.
    put_off = schema.review_cases.update().where(cases.kind == "suspect", one_of(cases.case_id, cleared))
    connection.execute(put_off.values(deferrer=None, deferred_at=None, note=None))
    if found:
        connection.execute(suspects.delete().where(one_of(suspects.c.entity_id, kept)))
        connection.execute(suspects.insert(), [{**row, "model_id": new.model_id, "status": "open"} for row in found])
