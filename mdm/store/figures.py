"""The counts behind the dashboard and the reports."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Table, func, select

from mdm.store import schema
from mdm.store.history_ranges import written
from mdm.store.rows import grouped, select_rows

_transactions, _events, _records = schema.transactions.c, schema.events.c, schema.records.c
_HAPPENINGS = schema.events.join(schema.transactions)


def records_by_system(connection: Connection) -> Sequence[Any]:
    """Entity type, system, active records, and the entities that they are in."""
    groups = _records.entity_type, _records.system
    query = select(*groups, func.count(), func.count(_records.entity_id.distinct())).group_by(*groups)
    return connection.execute(query.where(_records.status == "active")).all()


def open_holds_by_type(connection: Connection) -> Sequence[Any]:
    query = select(_records.entity_type).select_from(schema.held_updates.join(schema.records))
    return grouped(connection, query.where(schema.held_updates.c.status == "open"))


def verdicts_by_model(connection: Connection, entity_type: str) -> Sequence[Any]:
    """Model, whether sampled, whether correct, and the number of such reviews of assumed matches."""
    reviews, matches = schema.match_reviews.c, schema.assumed_matches.c
    model = select(matches.model_id).where(matches.match_id == reviews.match_id).scalar_subquery().label("model")
    each = select(model, reviews.sampled, reviews.correct).where(reviews.entity_type == entity_type).subquery()
    return grouped(connection, select(each))


def confirmed_by_steward(connection: Connection, entity_type: str, start: datetime, end: datetime) -> Sequence[Any]:
    at = schema.match_reviews.c.reviewed_at
    query = select_rows(schema.match_reviews, "actor", entity_type=entity_type, correct=True)
    return grouped(connection, query.where(at >= start, at < end))


class Activity:
    """What the transactions after one and up to another did. Each row ends with its count."""

    def __init__(self, connection: Connection, after: int, until: int) -> None:
        self._connection, self._span = connection, (after, until)
        # Both bounds, so that the database reads no more of either table than is new.
        new = written(connection, schema.events, after, until) & _transactions.transaction_id.between(after + 1, until)
        of_records = select(_records.entity_type, _records.system, _transactions.kind).where(new)
        self._of_records = of_records.select_from(
            _HAPPENINGS.join(schema.records, _records.record_id == _events.record_id)
        )
        entities = schema.entities.c
        of_entities = select(entities.entity_type, _transactions.kind).where(new)
        self._of_entities = of_entities.select_from(
            _HAPPENINGS.join(schema.entities, entities.entity_id == _events.entity_id)
        )

    def changed_records(self) -> Sequence[Any]:
        """By entity type, system and kind of transaction."""
        return grouped(self._connection, self._of_records.where(_events.kind == "changed"))

    def added_records(self) -> Sequence[Any]:
        """By the same."""
        earlier = schema.events.alias("earlier").c
        first = select(func.min(earlier.event_id)).where(earlier.record_id == _events.record_id).scalar_subquery()
        is_first = (_transactions.kind == "load") | (_events.event_id == first)
        return grouped(self._connection, self._of_records.where(_events.kind == "linked", is_first))

    def effects(self, kinds: Collection[str]) -> Sequence[Any]:
        """By entity type, kind of transaction and kind of event."""
        query = self._of_entities.add_columns(_events.kind.label("effect")).where(_events.kind.in_(kinds))
        return grouped(self._connection, query)

    def decisions(self, kinds: Collection[str]) -> Sequence[Any]:
        """By entity type, kind of transaction and actor."""
        decided = _transactions.kind.in_(kinds), _events.event_id == _transactions.first_event
        return grouped(self._connection, self._of_entities.add_columns(_transactions.actor).where(*decided))

    def rows(self, table: Table, *columns: str) -> Sequence[Any]:
        """The table's new rows, by these columns."""
        return grouped(
            self._connection, select_rows(table, *columns).where(written(self._connection, table, *self._span))
        )
