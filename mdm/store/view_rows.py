"""The queries behind a named view. They call the tables `e` and `g`, as `view_sql` expects."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Double, Select, Text, literal_column, select, union

from mdm.store import schema
from mdm.store.database import Query
from mdm.store.rows import chosen, select_rows

ENTITY_ID, VALUES = "_mdm_entity_id", "_mdm_data"

_ENTITIES, _GOLDEN = schema.entities.alias("e"), schema.golden_records.alias("g")


def view_entities(entity_type: str, admitted: str | None, wanted: Mapping[str, Any]) -> Select[Any]:
    """`ENTITY_ID`, `euid` and `VALUES` of the active entities that meet the SQL condition `admitted`."""
    entities = _ENTITIES.c
    query = select(entities.entity_id.label(ENTITY_ID), entities.euid, _GOLDEN.c.data.label(VALUES))
    query = query.join_from(_ENTITIES, _GOLDEN, entities.entity_id == _GOLDEN.c.entity_id)
    query = query.where(entities.entity_type == entity_type, entities.status == "active", *chosen(_ENTITIES, wanted))
    return query.where(literal_column(admitted)) if admitted else query


def by_euid(connection: Connection, query: Select[Any], after: str | None, limit: int) -> Sequence[Any]:
    query = query if after is None else query.where(_ENTITIES.c.euid > after)
    return connection.execute(query.order_by(_ENTITIES.c.euid).limit(limit)).all()


def by_number(query: Select[Any], after: int, limit: int) -> Select[Any]:
    following = query.where(_ENTITIES.c.entity_id > after, _GOLDEN.c.entity_id > after)
    return following.order_by(_ENTITIES.c.entity_id).limit(limit)


def with_typed(query: Select[Any], values: Sequence[tuple[str, bool]]) -> Select[Any]:
    """Each value is SQL, and whether it gives a date or else a number. They are named `_mdm_0`, `_mdm_1` and so on."""
    columns = [literal_column(sql, Text if is_date else Double) for sql, is_date in values]
    return query.add_columns(*(column.label(f"_mdm_{place}") for place, column in enumerate(columns)))


def without_compiling(connection: Connection) -> None:
    """On PostgreSQL, compiling a filter costs more than it saves, for each frame."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL jit = off")


def shown_records(entity_ids: Collection[int], systems: Collection[str]) -> Query:
    records = schema.records.c
    query = select_rows(schema.records, "entity_id", "system", "local_id", entity_id=entity_ids, status="active")
    # As an expression, the system cannot tempt the planner to read all of its records by their index.
    return query.where((records.system + "").in_(systems)).order_by(records.entity_id, records.record_id)


def changed_entities(entity_type: str, after_event: int | None) -> Select[Any]:
    """With None, all."""
    query, events = select_rows(schema.entities, "entity_id", entity_type=entity_type), schema.events.c
    if after_event is None:
        return query
    named = (select(column).where(events.event_id > after_event) for column in (events.entity_id, events.other_id))
    return query.where(schema.entities.c.entity_id.in_(union(*named)))
