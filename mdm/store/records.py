"""Finding records, and the entities that hold them."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Text, and_, bindparam, cast, exists, func, select, true

from mdm.store import schema
from mdm.store.rows import select_rows
from mdm.store.statements import among

_records = schema.records.c
WHOLE_RECORDS = select(schema.records).where(among(_records.record_id)).order_by(_records.record_id)
WHOLE_VERSIONS = select(schema.record_versions).where(among(schema.record_versions.c.record_id))
# Given a condition on the system too, SQLite would read all of that system's records.
_NAMED = select(*_records["entity_id", "entity_type", "system", "local_id", "status"]).where(
    _records.local_id.in_(bindparam("local_ids", expanding=True))
)


def records_with_euids(connection: Connection, record_ids: Collection[int]) -> Sequence[Any]:
    query = select(_records.record_id, schema.entities.c.euid, _records.system, _records.data)
    return connection.execute(query.outerjoin(schema.entities).where(_records.record_id.in_(record_ids))).all()


def records_named(connection: Connection, entity_type: str, text: str) -> list[Any]:
    """Those that the text names as a local id, or as `SYSTEM/LOCAL_ID`, in order of entity."""
    text = text.replace("\0", "")
    system, _, local_id = text.partition("/")
    spellings = {text, text.upper(), text.lower()}
    rows = connection.execute(_NAMED, {"local_ids": [*{*spellings, local_id}]})
    held = (row for row in rows if row.entity_type == entity_type and row.entity_id)
    return sorted(record for record in held if record.local_id in spellings or record.system == system)


def active_members(connection: Connection, entity_ids: Collection[int]) -> Sequence[Any]:
    query = select_rows(schema.records, "entity_id", "system", "local_id", entity_id=entity_ids, status="active")
    return connection.execute(query.order_by(_records.record_id)).all()


def changed_records(after_event: int) -> Select[Any]:
    """With all the records of each changed entity that has ever had a lock."""
    events = schema.events.c
    named = select(events.record_id).where(events.event_id > after_event, events.record_id.is_not(None))
    locked = exists().where(schema.locks.c.entity_id == events.entity_id)
    entities = select(events.entity_id).where(events.event_id > after_event, locked)
    return select(named.union_all(select(_records.record_id).where(_records.entity_id.in_(entities))).subquery())


def cross_reference(columns: Sequence[str], euid: str | None, after: int, limit: int) -> Select[Any]:
    """The id, the named columns and the EUID of active records, in order of id."""
    query = select_rows(schema.records, "record_id", *columns, status="active").add_columns(schema.entities.c.euid)
    query = query.join_from(schema.records, schema.entities).where(_records.record_id > after)
    query = query if euid is None else query.where(schema.entities.c.euid == euid)
    return query.order_by(_records.record_id).limit(limit)


def holders_of(connection: Connection, prefix: str | None = None, limit: int | None = None, **wanted: Any) -> list[int]:
    """The entity of each wanted record, or 0 if it has none. With `prefix`, the local id starts with that and a bar."""
    query = select_rows(schema.records, "entity_id", **wanted).limit(limit)
    if prefix is not None:
        query = query.where(_records.local_id > f"{prefix}|", _records.local_id < f"{prefix}}}")
    return [entity_id or 0 for entity_id in connection.scalars(query)]


def values_like(
    connection: Connection, entity_type: str, words: Iterable[str], but: Collection[int], limit: int | None
) -> Sequence[Any]:
    """The values of the other records that may hold all of the words."""
    others = select_rows(schema.records, "data", entity_type=entity_type).where(_records.record_id.not_in(but))
    return connection.scalars(others.where(_may_hold(words)).limit(limit)).all()


def records_not_in_use(
    connection: Connection, entity_type: str, words: Iterable[str], local_ids: Iterable[str]
) -> Sequence[Any]:
    """The records that are not active, and that may hold all of the words or have one of the local ids."""
    is_named = _records.local_id.in_({spelt for name in local_ids for spelt in (name, name.upper(), name.lower())})
    query = select_rows(schema.records, entity_type=entity_type).where(_records.status != "active")
    return connection.execute(query.where(is_named | _may_hold(words))).all()


def _may_hold(words: Iterable[str]) -> ColumnElement[bool]:
    # Neither database folds letter case beyond ASCII under every collation.
    return and_(true(), *(cast(_records.data, Text).ilike(f"%{re.sub(r'[^ -~]', '_', word)}%") for word in words))


def oldest_values(connection: Connection, entity_type: str, system: str, limit: int) -> Sequence[Any]:
    """Those of a system's first active records."""
    columns = schema.records.c
    query = select(columns.data).filter_by(entity_type=entity_type, system=system, status="active")
    return connection.scalars(query.order_by(columns.record_id).limit(limit)).all()


def longest_lists(connection: Connection, entity_type: str, system: str) -> dict[str, int]:
    """By child list, the most rows that one of a system's records has."""
    rows, records = schema.child_rows.c, schema.records.c
    query = select(rows.child, func.max(rows.position) + 1).join(schema.records).group_by(rows.child)
    return dict(connection.execute(query.where(records.entity_type == entity_type, records.system == system)).all())
