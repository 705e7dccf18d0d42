"""How far the stored links and groups have followed the history, and the notices that they leave for subscribers."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, and_, exists, func, select

from mdm.store import schema
from mdm.store.audit import take_turn
from mdm.store.rows import add_rows, highest, read_rows
from mdm.store.statements import upsert

_marks, _notices, _events = schema.follower_marks.c, schema.notices.c, schema.events.c


class Mark(NamedTuple):
    """What is stored holds for the index as this event and transaction left it."""

    last_event: int
    last_transaction: int
    edition: str
    """A digest of the settings that it was worked out by."""
    day: str = ""
    """The one that the links' dates cover."""


def read_mark(connection: Connection, follower: str) -> Mark | None:
    return next(
        (Mark(**row) for row in read_rows(connection, schema.follower_marks, *Mark._fields, follower=follower)), None
    )


def move_mark(connection: Connection, follower: str, old: Mark | None, new: Mark) -> bool:
    """False if another process has moved it, or the index has started over. Others wait until the commit."""
    if not connection.scalar(select(exists().where(schema.models.c.transaction_id <= new.last_transaction))):
        return False
    insert = upsert(connection, schema.follower_marks).values(follower=follower, **new._asdict())
    if old:
        unmoved = and_(*(_marks[name] == value for name, value in old._asdict().items()))
        insert = insert.on_conflict_do_update(index_elements=["follower"], set_=new._asdict(), where=unmoved)
    else:
        insert = insert.on_conflict_do_nothing()
    return connection.scalar(insert.returning(_marks.follower)) is not None


def has_newer_model(connection: Connection, mark: Mark) -> bool:
    return highest(connection, schema.models.c.transaction_id) > mark.last_transaction


def events_since(last_event: int | ColumnElement[int], entity_types: Collection[str]) -> Select[*tuple[Any, ...]]:
    kind = select(schema.entities.c.entity_type).where(schema.entities.c.entity_id == _events.entity_id)
    query = select(*_events["transaction_id", "entity_id", "record_id", "kind"]).where(_events.event_id > last_event)
    return query.where(kind.scalar_subquery().in_(sorted(entity_types)))


def add_notices(connection: Connection, last_event: int, changes: Sequence[tuple[int, str]]) -> None:
    """Each is an entity, and the relation or grouping in which it has changed."""
    if changes:
        take_turn(connection, "notices")  # So that their numbers are in commit order.
        numbered = enumerate(changes, highest(connection, _notices.notice_id) + 1)
        rows = (
            {"notice_id": n, "last_event": last_event, "entity_id": e, "about": about} for n, (e, about) in numbered
        )
        add_rows(connection, schema.notices, *rows)


def last_notice(connection: Connection, last_event: int) -> int:
    """The last before any that tells of a later event."""
    later = connection.scalar(select(func.min(_notices.notice_id)).where(_notices.last_event > last_event))
    return later - 1 if later else highest(connection, _notices.notice_id)
