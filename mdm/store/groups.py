"""The lasting ids of groups, and their history."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Select, and_, func, select

from mdm.store import schema
from mdm.store.statements import one_of

_members, _events, _entities = schema.group_members.c, schema.group_events.c, schema.entities.c


def memberships(entity_type: str, grouping: str, entity_ids: Collection[int] | None = None) -> Select[Any]:
    """Each entity with its stored `lasting_id`, if any, and the transaction `since` which it has been as it is."""
    golden = schema.golden_records.c
    query = select(_entities.entity_id, _entities.euid, _members.lasting_id, golden.transaction_id.label("since"))
    is_member = and_(_members.entity_id == _entities.entity_id, _members.grouping == grouping)
    query = query.outerjoin_from(schema.entities, schema.group_members, is_member).outerjoin(schema.golden_records)
    query = query.where(_entities.entity_type == entity_type)
    return query if entity_ids is None else query.where(one_of(_entities.entity_id, list(entity_ids)))


def fellows(connection: Connection, grouping: str, entity_ids: Collection[int]) -> set[int]:
    """The entities that are stored as in one group with any of these."""
    theirs = schema.group_members.alias().c
    ids = select(theirs.lasting_id).where(one_of(theirs.entity_id, entity_ids), theirs.grouping == grouping)
    query = select(_members.entity_id).where(_members.lasting_id.in_(ids), _members.grouping == grouping)
    return set(connection.scalars(query))


def former_golden(entity_ids: Collection[int], since: int) -> Select[Any]:
    """The golden records that have held at any time since a transaction, and no longer do."""
    old, older = schema.golden_versions.c, schema.golden_versions.alias().c
    then = select(func.max(older.transaction_id)).where(older.entity_id == old.entity_id, older.transaction_id <= since)
    is_recent = old.transaction_id >= func.coalesce(then.scalar_subquery(), 0)
    return select(old.entity_id, old.data, old.origins).where(one_of(old.entity_id, entity_ids), is_recent)


def drop_members(connection: Connection, grouping: str, entity_ids: Collection[int]) -> None:
    connection.execute(
        schema.group_members.delete().where(one_of(_members.entity_id, entity_ids), _members.grouping == grouping)
    )


def read_group_events(
    connection: Connection, entity_type: str, groupings: Collection[str], after: int, limit: int, lasting_id: str | None
) -> Sequence[Any]:
    query = select(*_events, _entities.euid, schema.transactions.c.committed_at).where(
        _entities.entity_id == _events.entity_id, schema.transactions.c.transaction_id == _events.transaction_id
    )
    query = query.where(_events.entity_type == entity_type, one_of(_events.grouping, groupings))
    query = query.where(_events.lasting_id == lasting_id if lasting_id else _events.kind != "erased")
    return connection.execute(query.where(_events.change_id > after).order_by(_events.change_id).limit(limit)).all()
