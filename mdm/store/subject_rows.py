"""The rows of each table that are one entity's, for its erasure and for the export of all that is held on it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    RowMapping,
    Select,
    Table,
    Text,
    cast,
    false,
    func,
    literal,
    or_,
    select,
    tuple_,
)

from mdm.store import audit, schema
from mdm.store.erasures import ERASED_ID
from mdm.store.golden_links import LINKS
from mdm.store.rows import change_rows

Condition = ColumnElement[bool]

CASE_KEYS = {"duplicate": "duplicate_id", "assumed": "match_id", "held": "hold_id"}
_MOST_CONCERNED = 200


class Traces(Protocol):
    """The numbers by which the entity's rows are found."""

    connection: Connection
    """To the index."""
    record_ids: list[int]
    entity_ids: list[int]
    euids: list[str]
    former: dict[int, int]


def any_of(table: Table, columns: Sequence[str], values: Collection[Any]) -> Condition:
    return or_(false(), *(table.c[name].in_(values) for name in columns))


def with_keys(table: Table, rows: Collection[Any]) -> Condition:
    (key,) = table.primary_key
    return key.in_([row._mapping[key.name] for row in rows])


def case_ids(subject: Traces, key: str) -> Select[Any]:
    if key == "duplicate_id":
        table = schema.potential_duplicates
        return select(table.c[key]).where(duplicates(subject, subject.connection, table))
    table = schema.assumed_matches if key == "match_id" else schema.held_updates
    columns = [name for name in ("record_id", "partner_id") if name in table.c]
    return select(table.c[key]).where(any_of(table, columns, subject.record_ids))


def cases(subject: Traces, connection: Connection, table: Table) -> Condition:
    numbered = ((table.c.kind == kind) & table.c.case_id.in_(case_ids(subject, key)) for kind, key in CASE_KEYS.items())
    return or_(*numbered, (table.c.kind == "suspect") & any_of(table, ["case_id"], subject.entity_ids))


def duplicates(subject: Traces, connection: Connection, table: Table) -> Condition:
    of_records = any_of(table, ["record_a", "record_b"], subject.record_ids)
    return of_records | any_of(table, ["entity_a", "entity_b"], subject.entity_ids)


def versions(subject: Traces, connection: Connection, table: Table) -> Condition:
    former = ((table.c.record_id == n) & (table.c.transaction_id < until) for n, until in subject.former.items())
    return or_(table.c.record_id.in_(subject.record_ids), *former)


def locks(subject: Traces, connection: Connection, table: Table) -> Condition:
    lent = table.c.set_on.in_(subject.entity_ids) | table.c.record_id.in_(subject.record_ids)
    return table.c.entity_id.in_(subject.entity_ids) | (lent & table.c.ended_by.is_not(None))


def events(subject: Traces, connection: Connection, table: Table) -> Condition:
    return table.c.entity_id.in_(subject.entity_ids) | table.c.record_id.in_(subject.record_ids)


def transactions(subject: Traces, connection: Connection, table: Table) -> Condition:
    pairs = schema.potential_duplicates
    queries = [
        select(schema.events.c.transaction_id).where(events(subject, connection, schema.events)),
        select(pairs.c.ended_by).where(duplicates(subject, connection, pairs), pairs.c.status != "moot"),
    ]
    return table.c.transaction_id.in_({number for query in queries for number in connection.scalars(query) if number})


def reasons(kinds: Collection[str], subject: Traces, connection: Connection, table: Table) -> Condition:
    """What a person or a program gave as the reason for a change. A sync's and a load's are the hub's own words."""
    typed = table.c.kind.in_(kinds) & ~table.c.actor.startswith("sync:") & table.c.reason.is_not(None)
    return transactions(subject, connection, table) & typed


def judgements(subject: Traces, connection: Connection, table: Table) -> Condition:
    judged = schema.judged_records.c
    return table.c.judgement_id.in_(select(judged.judgement_id).where(judged.record_id.in_(subject.record_ids)))


def relationship_decisions(subject: Traces, connection: Connection, table: Table) -> Condition:
    sides = schema.related_records.c
    return table.c.decision_id.in_(select(sides.decision_id).where(sides.record_id.in_(subject.record_ids)))


def identifiers_of_others(
    connection: Connection, entity_type: str, values: Collection[str], but: Collection[int]
) -> set[tuple[str, str]]:
    """The fields and values among these that other active records hold."""
    held, records = schema.record_identifiers.c, schema.records.c
    query = select(held.field, held.value).where(held.value.in_(values), held.record_id.not_in(but))
    query = query.where(records.record_id == held.record_id, records.transaction_id == held.transaction_id)
    query = query.where(records.entity_type == entity_type, records.status == "active")
    return {(field, value) for field, value in connection.execute(query)} if values else set()


def references_naming(connection: Connection, entity_type: str, names: Collection[tuple[str, str]]) -> list[Any]:
    """The keys of the links that have one of these schemes and names at either end."""
    links, found = schema.references.c, list[Any]()
    for end in ("to", "from"):
        kind, system, by, name = (links[f"{end}_{part}"] for part in ("type", "system", "by", "id"))
        is_named = tuple_(func.coalesce("#" + by, system), name).in_(sorted(names))
        query = select(*schema.references.primary_key).where(name.in_([text for _, text in names]), is_named)
        found += connection.execute(query.where(kind == entity_type)).all()
    return found


def golden_links(subject: Traces, connection: Connection, table: Table) -> Condition:
    of_entities = any_of(table, ["from_entity", "to_entity"], subject.entity_ids)
    return of_entities | any_of(table, ["record_id"], subject.record_ids)


def outdate_links(subject: Traces, connection: Connection, table: Table) -> int:
    """Nothing will be left to tell which links led to it, so all are to be worked out again."""
    change_rows(connection, table, {"edition": ""}, follower=LINKS)
    return 0


def audit_details(subject: Traces, connection: Connection, table: Table) -> Condition:
    named = select(audit.subjects.c.entry_id).where(audit.subjects.c.euid.in_(subject.euids))
    return table.c.entry_id.in_(named) & table.c.detail.is_not(None)


def found_rows(connection: Connection, table: Table, found: Condition) -> Sequence[RowMapping]:
    return connection.execute(select(table).where(found).order_by(*table.primary_key)).mappings().all()


def blank_rows(connection: Connection, table: Table, found: Condition, blank: Mapping[str, Any] | None) -> int:
    """None deletes them."""
    return connection.execute((table.delete() if blank is None else table.update().values(blank)).where(found)).rowcount


def blank_records(subject: Traces, connection: Connection, table: Table) -> int:
    """The rows stay, since the history counts on their numbers."""
    name = literal(ERASED_ID) + cast(table.c.record_id, Text) + ")"
    return change_rows(
        connection, table, {"data": {}, "local_id": name, "updated_at": None}, record_id=subject.record_ids
    )


def holds_with_names(connection: Connection) -> Sequence[Any]:
    """Of every entity type: given one, SQLite would read all of its records."""
    names = schema.records.c["system", "local_id", "entity_type"]
    return connection.execute(select(schema.held_updates, *names).join(schema.records)).all()


def distinct_texts(connection: Connection, column: Column[str]) -> Sequence[str]:
    return connection.scalars(select(column).where(column != "").distinct()).all()


def distinct_reasons(connection: Connection) -> Sequence[Any]:
    """Each reason with its kind and actor, and the first and the last transaction that gave it."""
    columns = schema.transactions.c
    same, number = columns["reason", "kind", "actor"], columns.transaction_id
    query = select(*same, func.min(number), func.max(number)).where(columns.reason != "")
    return connection.execute(query.group_by(*same)).all()


def records_concerned(connection: Connection, transaction_ids: Collection[int], but: Collection[int]) -> Sequence[Any]:
    """Some of the records that have been in the entities of these transactions."""
    numbered, events, links = schema.transactions.c, schema.events.c, schema.events.alias().c
    entities = select(events.entity_id).where(
        numbered.transaction_id.in_(transaction_ids), events.event_id.between(numbered.first_event, numbered.last_event)
    )
    members = select(links.record_id).where(links.entity_id.in_(entities), links.record_id.not_in(but))
    query = select(*schema.records.c["system", "local_id", "data"]).where(schema.records.c.record_id.in_(members))
    return connection.execute(query.limit(_MOST_CONCERNED)).all()
