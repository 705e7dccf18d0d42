"""Looking entities up, and following merges. The rows are those of `mdm_entities`."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, and_, or_, select, true

from mdm.store import schema
from mdm.store.live_queries import ENTITIES_BY_EUID, ENTITIES_BY_ID, ENTITIES_BY_SURVIVOR, fetch
from mdm.store.rows import highest, select_rows

Span = tuple[datetime | None, datetime | None]
"""From one time until before another. None leaves that end open."""

_entities, _records = schema.entities.c, schema.records.c


def entity_with(connection: Connection, euid: str) -> Any:
    """None if the EUID was never issued."""
    return next(iter(fetch(connection, ENTITIES_BY_EUID, [euid])), None)


def euids_of(connection: Connection, entity_ids: Collection[int]) -> dict[int, str]:
    """Oldest first."""
    return {row.entity_id: row.euid for row in sorted(fetch(connection, ENTITIES_BY_ID, entity_ids))}


def golden_of(connection: Connection, entity_ids: Collection[int]) -> dict[int, tuple[str, dict[str, Any]]]:
    """Each entity's EUID and golden values, which are empty if it has none."""
    query = select(_entities.entity_id, _entities.euid, schema.golden_records.c.data).outerjoin(schema.golden_records)
    rows = connection.execute(query.where(_entities.entity_id.in_(entity_ids)))
    return {entity_id: (euid, values or {}) for entity_id, euid, values in rows}


def entity_slices(connection: Connection, size: int) -> Iterator[range]:
    """Ranges of ids that hold so many entities each. At least one."""
    ids, first = _entities.entity_id, 0
    while end := connection.scalar(select(ids).where(ids >= first).order_by(ids).offset(size).limit(1)):
        yield range(first, end)
        first = end
    yield range(first, highest(connection, ids) + 1)


def active_golden(entity_type: str, entity_ids: Collection[int]) -> Select[Any]:
    query = select_rows(
        schema.entities, "entity_id", "euid", entity_id=entity_ids, entity_type=entity_type, status="active"
    )
    return query.add_columns(*schema.golden_records.c["data", "origins"]).join(schema.golden_records)


def entities_changed(
    connection: Connection, entity_type: str, spans: Sequence[Span], among: range | None = None
) -> Sequence[int]:
    """Those whose golden record was last written within any of the spans."""
    at = schema.transactions.c.committed_at
    within = (and_(at >= start if start else true(), at < end if end else true()) for start, end in spans)
    some = {} if among is None else {"entity_id": among}
    changed = select_rows(schema.golden_records, "entity_id", **some).join(schema.transactions).where(or_(*within))
    query = select_rows(schema.entities, "entity_id", entity_type=entity_type, **some)
    return connection.scalars(query.where(_entities.entity_id.in_(changed), _entities.status != "retired")).all()


def entities_not_in_use(connection: Connection, entity_type: str) -> Sequence[int]:
    """The inactive and the merged."""
    query = select_rows(schema.entities, "entity_id", entity_type=entity_type)
    return connection.scalars(query.where((_entities.status == "inactive") | _entities.survivor_id.is_not(None))).all()


def kept_apart(connection: Connection, entity_id: int, limit: int) -> Sequence[int]:
    """The entities that a steward has judged different from this one."""
    judgements, ours, theirs = schema.judgements.c, schema.judged_records.alias().c, schema.judged_records.alias().c
    members = select(_records.record_id).where(_records.entity_id == entity_id).correlate(None)
    apart = select(_records.entity_id).where(
        ours.record_id.in_(members), ours.judgement_id == judgements.judgement_id,
        judgements.verdict == "different", judgements.ended_by.is_(None),
        theirs.judgement_id == ours.judgement_id, theirs.side != ours.side,
        _records.record_id == theirs.record_id, _records.entity_id != entity_id,
    )  # fmt: skip
    return connection.scalars(apart.distinct().limit(limit)).all()


def likeliest_duplicates(connection: Connection, entity_id: int, limit: int) -> Sequence[Any]:
    """The other entity and the id of each open potential duplicate."""
    pairs = schema.potential_duplicates.c
    query = select(pairs.entity_a + pairs.entity_b - entity_id, pairs.duplicate_id).order_by(pairs.weight.desc())
    query = query.where((pairs.entity_a == entity_id) | (pairs.entity_b == entity_id), pairs.status == "open")
    return connection.execute(query.limit(limit)).all()


def survivor_of(connection: Connection, entity: Any) -> Any:
    """The entity that this one leads to, which may be itself."""
    while entity.survivor_id:
        (entity,) = fetch(connection, ENTITIES_BY_ID, [entity.survivor_id])
    return entity


def with_merged(connection: Connection, entity: Any) -> list[Any]:
    """This one, and then all that were merged into it."""
    found, rows = [], [entity]
    while rows:
        found += rows
        rows = sorted(fetch(connection, ENTITIES_BY_SURVIVOR, [row.entity_id for row in rows]))
    return found


def family_of(connection: Connection, entity: Any) -> list[Any]:
    return with_merged(connection, survivor_of(connection, entity))
