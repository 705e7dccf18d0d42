"""Following merges. The rows are those of `mdm_entities`."""

from typing import Any

from sqlalchemy import Connection

from mdm.store.live_queries import ENTITIES_BY_ID, ENTITIES_BY_SURVIVOR, fetch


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
        rows = sorted(fetch(connection, ENTITIES_BY_SURVIVOR, [own.entity_id for own in rows]))
    return found


def family_of(connection: Connection, entity: Any) -> list[Any]:
    return with_merged(connection, survivor_of(connection, entity))
