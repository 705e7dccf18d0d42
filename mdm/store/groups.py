"""The lasting ids of groups, and their history."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Select, and_, select

from mdm.store import schema
from mdm.store.statements import one_of

_members, _events, _entities = schema.group_members.c, schema.group_events.c, schema.entities.c


def memberships(entity_type: str, grouping: str, euids: Collection[str] | None = None) -> Select[Any]:
    """Each entity with its stored `lasting_id`, if any, and the transaction `since` which it has been as it is."""
    golden = schema.golden_records.c
    query = select(_entities.entity_id, _entities.euid, _members.lasting_id, golden.transaction_id.label("since"))
    is_member = and_(_members.entity_id == _entities.entity_id, _members.grouping == grouping)
    query = query.outerjoin_from(schema.entities, schema.group_members, is_member).outerjoin(schema.golden_records)
    query = query.where(_entities.entity_type == entity_type)
    return query if euids is None else query.where(one_of(_entities.euid, euids))


def fellows(connection: Connection, grouping: str, euids: Collection[str]) -> set[str]:
    """The entities that are stored as in one group with any of these."""
    membership = schema.group_members.alias().c
    ids = select(membership.lasting_id).where(
        membership.entity_id == _entities.entity_id, membership.grouping == grouping
    )
    wanted = ids.where(one_of(_entities.euid, euids)).correlate(None)
    query = select(_entities.euid).where(_entities.entity_id == _members.entity_id, _members.grouping == grouping)
    return set(connection.scalars(query.where(_members.lasting_id.in_(wanted))))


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
