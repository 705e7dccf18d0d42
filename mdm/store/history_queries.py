"""The index as it was. A moment is a transaction id: the state that it left."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from mdm.store import schema
from mdm.store.erasures import rewinds
from mdm.store.live_queries import as_text, fetch
from mdm.store.rows import highest
from mdm.store.statements import among

_v, _t = schema.events.c, schema.transactions.c
_LINKS = select(schema.events).where(among(_v.record_id), _v.kind.in_(["linked", "unlinked"])).order_by(_v.event_id)
_OF_ENTITIES = select(schema.events).where(among(_v.entity_id)).order_by(_v.event_id)
_TRANSACTIONS = select(schema.transactions).where(among(_t.transaction_id)).order_by(_t.transaction_id.desc())
_AFTER = select(schema.events).where(_v.event_id > bindparam("after"))
_RECORD_VERSIONS = select(*as_text(*schema.record_versions.columns)).where(among(schema.record_versions.c.record_id))

_entity, _other, _record = schema.entities.alias("entity"), schema.entities.alias("other"), schema.records.c
_entity_type = func.coalesce(_entity.c.entity_type, _record.entity_type, rewinds.c.entity_type)
_FEED = (
    select(
        _v.event_id, _v.transaction_id, _t.committed_at, _entity_type.label("entity_type"), _v.kind,
        _entity.c.euid, _other.c.euid.label("other_euid"), _record.system, _record.local_id, rewinds.c.rewound_to,
    )
    .select_from(schema.events)
    .join(schema.transactions, _t.transaction_id == _v.transaction_id)
    .outerjoin(_entity, _entity.c.entity_id == _v.entity_id)
    .outerjoin(_other, _other.c.entity_id == _v.other_id)
    .outerjoin(schema.records, _record.record_id == _v.record_id)
    .outerjoin(rewinds, rewinds.c.event_id == _v.event_id)
    .order_by(_v.event_id)
)  # fmt: skip


class Stay(NamedTuple):
    """An entity that held some records, from one transaction to another. None leaves that end open."""

    entity_id: int
    euid: str
    since: int | None
    until: int | None

    def covers(self, moment: int) -> bool:
        return (self.since or 0) <= moment <= (self.until or moment)


def feed(
    connection: Connection, entity_type: str | None, after: int, last: int, limit: int | None = None
) -> Sequence[Any]:
    query = _FEED.where(_v.event_id > after, _v.event_id <= last).limit(limit)
    return connection.execute(query.where(_entity_type == entity_type) if entity_type else query).all()


def last_event(connection: Connection) -> int:
    return highest(connection, _v.event_id)


def moment_at(connection: Connection, time: datetime) -> int:
    query = select(_t.transaction_id).where(_t.committed_at <= time)
    return connection.scalar(query.order_by(_t.committed_at.desc(), _t.transaction_id.desc()).limit(1)) or 0


def transactions(connection: Connection, ids: Collection[int]) -> Sequence[Any]:
    """Newest first."""
    return fetch(connection, _TRANSACTIONS, [number for number in ids if 0 < number < 2**63])


def decisions_in(connection: Connection, rows: Sequence[Any]) -> dict[int, str]:
    """What those of the transactions decided that were on a potential duplicate or a held update."""
    found: dict[int, str] = {}
    for kind, table in (("decide_duplicate", schema.potential_duplicates), ("decide_held", schema.held_updates)):
        if ids := [row.transaction_id for row in rows if row.kind == kind]:
            query = select(table.c.ended_by, table.c.status).where(among(table.c.ended_by), table.c.status != "moot")
            found |= dict(fetch(connection, query.where(table.c.ended_by.is_not(None)), ids))
    return found


def entities_named(connection: Connection, first_event: int, last_event: int) -> Iterator[Any]:
    """The transaction, EUID and entity type of each entity that these events name."""
    query = select(_v.transaction_id, _entity.c.euid, _entity.c.entity_type).where(
        _v.event_id.between(first_event, last_event)
    )
    for column in (_v.entity_id, _v.other_id):
        yield from connection.execute(query.join_from(schema.events, _entity, _entity.c.entity_id == column))


def events_of_transactions(connection: Connection, consecutive: Sequence[Row[Any]]) -> Sequence[Any]:
    """A load lists none."""
    if not (listed := [row for row in consecutive if row.first_event]):
        return ()
    span = _v.event_id.between(min(row.first_event for row in listed), max(row.last_event for row in listed))
    return connection.execute(select(schema.events).where(span).order_by(_v.event_id)).all()


def events_after(connection: Connection, event_id: int) -> Sequence[Any]:
    return connection.execute(_AFTER, {"after": event_id}).all()


def events_of_entities(connection: Connection, entity_ids: Collection[int]) -> Sequence[Any]:
    return fetch(connection, _OF_ENTITIES, entity_ids)


def link_events(connection: Connection, record_ids: Collection[int]) -> Sequence[Any]:
    return fetch(connection, _LINKS, record_ids)


def places_at(links: Sequence[Any], moment: int) -> dict[int, int]:
    """From records' link events, the entity of each one that was active then."""
    last = {event.record_id: event for event in links if event.transaction_id <= moment}
    return {number: event.entity_id for number, event in last.items() if event.kind == "linked"}


def members_at(connection: Connection, entity_id: int, moment: int) -> list[int]:
    ever = {event.record_id for event in events_of_entities(connection, [entity_id]) if event.kind == "linked"}
    return sorted(n for n, place in places_at(link_events(connection, ever), moment).items() if place == entity_id)


def past_records(connection: Connection, record_ids: Collection[int], moment: int) -> dict[int, Any]:
    """Each record's last superseded version up to the moment."""
    rows = sorted(fetch(connection, _RECORD_VERSIONS, record_ids), key=lambda row: row.transaction_id)
    return {row.record_id: row for row in rows if row.transaction_id <= moment}


def golden_at(connection: Connection, entity_id: int, moment: int) -> Any:
    for table in (schema.golden_records, schema.golden_versions):
        query = select(table).where(table.c.entity_id == entity_id, table.c.transaction_id <= moment)
        if row := connection.execute(query.order_by(table.c.transaction_id.desc()).limit(1)).first():
            return row
    return None
