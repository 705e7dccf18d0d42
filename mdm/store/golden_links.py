"""The stored copy of today's golden relationships and hierarchies, and the SQL views that read it."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    ColumnElement,
    Connection,
    Date,
    Select,
    Text,
    case,
    cast,
    exists,
    func,
    literal,
    literal_column,
    or_,
    select,
    union_all,
)

from mdm.model.relations import RelationRules, edition_of
from mdm.store import schema
from mdm.store.followers import events_since
from mdm.store.relationships import LinkQueries
from mdm.store.statements import one_of

LINKS = "links"
"""The name of their mark."""
_links, _ancestors = schema.golden_links.c, schema.ancestors.c
_IS_CONFLICT = _links.conflict.is_not(None)
_Query = Select[*tuple[Any, ...]]


def stored_links(column: str | None = None, among: Collection[int] = ()) -> _Query:
    """With a column, those that have one of these values there."""
    return select(schema.golden_links).where(*([one_of(_links[column], list(among))] if column else []))


def stored_ancestors(relation: str, column: str | None = None, among: Collection[int] = ()) -> _Query:
    chosen = [one_of(_ancestors[column], list(among))] if column else []
    return select(schema.ancestors).where(_ancestors.relation == relation, *chosen)


def stored_hierarchies(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(_ancestors.relation).distinct()).all()


def active_entities(entity_types: Collection[str] | None, among: Collection[int] | None) -> _Query:
    entities = schema.entities.c
    query = select(*entities["entity_id", "entity_type", "euid"]).where(entities.status == "active")
    query = query if entity_types is None else query.where(entities.entity_type.in_(sorted(entity_types)))
    return query if among is None else query.where(one_of(entities.entity_id, list(among)))


def drop_links(connection: Connection, from_entities: Collection[int]) -> None:
    connection.execute(schema.golden_links.delete().where(one_of(_links.from_entity, from_entities)))


def drop_ancestors(connection: Connection, relation: str, entity_ids: Collection[int]) -> None:
    same = _ancestors.relation == relation, one_of(_ancestors.entity_id, entity_ids)
    connection.execute(schema.ancestors.delete().where(*same))


def count_conflicts(connection: Connection, relations: Collection[str] | None = None) -> dict[str, int]:
    """By the entity type that they run from."""
    query = select(_links.from_entity_type, func.count()).where(_IS_CONFLICT).group_by(_links.from_entity_type)
    return dict(connection.execute(query if relations is None else query.where(_links.relation.in_(relations))).all())


def read_conflicts(
    connection: Connection, entity_type: str, relations: Collection[str], offset: int, limit: int
) -> Sequence[Any]:
    """Cycles first."""
    entities = schema.entities.c
    ends = {"from_euid": _links.from_entity, "to_euid": _links.to_entity, "other_euid": _links.rival}
    euids = (select(entities.euid).where(entities.entity_id == end).label(name) for name, end in ends.items())
    query = select(_links.conflict, _links.relation, *euids)
    query = query.where(_IS_CONFLICT, _links.from_entity_type == entity_type, _links.relation.in_(relations))
    query = query.order_by(*_links["conflict", "from_entity", "relation"])
    return connection.execute(query.offset(offset).limit(limit)).all()


def sql_views(connection: Connection, relations: Collection[RelationRules]) -> dict[str, str]:
    """The queries of the views that the hub publishes, by name. They show today's links, in UTC.

    Each reads the stored copy while that is current, and otherwise works its rows out. So none is ever behind.
    """
    if not relations:
        return {}
    is_sqlite = connection.dialect.name == "sqlite"
    today = literal_column("date('now')" if is_sqlite else "to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD')", Text)

    def either(stored: _Query, afresh: _Query, used: Collection[RelationRules]) -> _Query:
        is_current = _is_current(edition_of(relations), today, {kind for each in used for kind in each.watched_types})
        rows = afresh.with_only_columns(*afresh.selected_columns[(*stored.selected_columns.keys(),)])
        if is_sqlite:  # It would make a subquery's rows before it tests a condition, but not before a limit.
            limit = case((is_current, 0), else_=-1)
            otherwise = select(select(rows.limit(-1).subquery()).limit(limit).subquery())
        else:  # Compiling the query would take seconds, even where it is not run.
            otherwise = select(rows.subquery()).where(~is_current, func.mdm_without_jit(type_=Boolean))
        return select(union_all(stored.where(is_current), otherwise).subquery())

    links = either(_named_links(), LinkQueries((*relations,), day=today).everything(), relations)
    kinds: dict[str, Any] = {} if is_sqlite else {"starts": Date, "ends": Date, "attributes": JSON}
    typed = (cast(c, kinds[c.name]).label(c.name) if c.name in kinds else c for c in links.selected_columns)
    views = {"mdm_relationships": links.with_only_columns(*typed)}
    if hierarchies := tuple(relation for relation in relations if relation.hierarchy):
        stored = select(
            *_ancestors["relation", "entity_type", "euid", "ancestor_euid", "depth"],
            (_ancestors.ultimate == 1).label("is_ultimate"),
        )
        views["mdm_hierarchy"] = either(stored, LinkQueries(hierarchies, day=today).ancestry(), hierarchies)
    dialect = type(connection.dialect)(paramstyle="named")  # type: ignore[call-arg]  # So that no % is doubled.
    return {name: str(q.compile(dialect=dialect, compile_kwargs={"literal_binds": True})) for name, q in views.items()}


def _named_links() -> _Query:
    start, target, record = schema.entities.alias(), schema.entities.alias(), schema.records.alias()
    query = select(
        _links.relation, _links.from_entity_type, start.c.euid.label("from_euid"),
        target.c.entity_type.label("to_entity_type"), target.c.euid.label("to_euid"),
        *_links["starts", "ends", "attributes"], record.c.system, record.c.local_id, _links.rule,
    )  # fmt: skip
    query = query.join_from(schema.golden_links, start, start.c.entity_id == _links.from_entity)
    query = query.join(target, target.c.entity_id == _links.to_entity)
    return query.outerjoin(record, record.c.record_id == _links.record_id)


def _is_current(edition: str, today: ColumnElement[str], entity_types: Collection[str]) -> ColumnElement[Any]:
    mark = schema.follower_marks.c
    later = events_since(mark.last_event, entity_types).correlate(schema.follower_marks).exists()
    remodelled = exists().where(schema.models.c.transaction_id > mark.last_transaction)
    same = mark.follower == literal(LINKS), mark.edition == literal(edition), mark.day == today
    return exists().where(*same, ~or_(later, remodelled))
