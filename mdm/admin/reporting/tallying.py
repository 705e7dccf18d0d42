"""Counting each day's changes as the history grows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from mdm.model.config import HubConfig
from mdm.services.live.commands import DECISIONS
from mdm.services.queue.holding import is_empty
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Database
from mdm.store.history_ranges import last_before, last_id, move_mark, read_mark, rewound, written
from mdm.store.tallies import add_tallies

Count = tuple[str, str, str, int]
"""Entity type, measure, subject and number."""

_FOLLOWER, _STEP = "tallies", 20_000
_OF_RECORDS = {"delete": "deletes", "deactivate": "deactivations", "reactivate": "reactivations"}
_OF_EVENTS = {"merged": "merges", "split": "unmerges", "held": "held_updates"}
_transactions, _events = schema.transactions.c, schema.events.c
_HAPPENINGS = schema.events.join(schema.transactions)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def tally_history(config: HubConfig, index: Database, store: Database, most_events: int | None = None) -> bool:
    """Whether the tallies are up to date. With `most_events`, a longer backlog is left alone."""
    while True:
        with store.glancing() as connection:
            mark = read_mark(connection, _FOLLOWER)
        with index.reading() as connection:
            if rewound(store, _FOLLOWER, mark, connection):
                continue
            later = (
                select(schema.transactions)
                .where(_transactions.transaction_id > mark)
                .order_by(_transactions.transaction_id)
            )
            if is_empty(connection) or not (first := connection.execute(later.limit(1)).first()):
                return True
            counters, day = read_counters(connection), first.committed_at.date()
            if most_events and counters.last_event - last_id(connection, schema.events, mark) > most_events:
                return False
            last_of_day = last_before(connection, midnight(day + timedelta(days=1)))
            until = max(first.transaction_id, min(last_of_day, first.transaction_id + _STEP))
            counts = Counter[tuple[str, str, str]]()
            for entity_type, measure, subject, number in _counts(connection, config, mark, until):
                counts[entity_type, measure, subject] += number
        with store.writing() as connection:
            if move_mark(connection, _FOLLOWER, mark, until):
                add_tallies(connection, day, counts)
        if until >= counters.last_transaction:
            return True


def _counts(connection: Connection, config: HubConfig, after: int, until: int) -> Iterator[Count]:
    # Both bounds, so that the database reads no more of either table than is new.
    new = written(connection, schema.events, after, until) & _transactions.transaction_id.between(after + 1, until)
    yield from _of_records(connection, new)
    yield from _of_entities(connection, new)
    types = dict(connection.execute(select(schema.models.c.model_id, schema.models.c.entity_type)).all())
    for table, measure in ((schema.assumed_matches, "assumed_matches"), (schema.potential_duplicates, "duplicates")):
        rows = select(table.c.model_id).where(written(connection, table, after, until))
        yield from ((types[model_id], measure, "", number) for model_id, number in _grouped(connection, rows))
    rejected = select(schema.rejects.c.entity_type, schema.rejects.c.source)
    for entity_type, source, number in _grouped(
        connection, rejected.where(written(connection, schema.rejects, after, until))
    ):
        yield entity_type, "rejected", system_of(config, source), number


def _of_records(connection: Connection, new: ColumnElement[bool]) -> Iterator[Count]:
    records, earlier = schema.records.c, schema.events.alias("earlier").c
    query = select(records.entity_type, records.system, _transactions.kind).where(new)
    query = query.select_from(_HAPPENINGS.join(schema.records, records.record_id == _events.record_id))
    for entity_type, system, kind, number in _grouped(connection, query.where(_events.kind == "changed")):
        yield entity_type, _OF_RECORDS.get(kind, "updates"), system, number
    first = select(func.min(earlier.event_id)).where(earlier.record_id == _events.record_id).scalar_subquery()
    added = query.where(_events.kind == "linked", (_transactions.kind == "load") | (_events.event_id == first))
    for entity_type, system, _, number in _grouped(connection, added):
        yield entity_type, "additions", system, number


def _of_entities(connection: Connection, new: ColumnElement[bool]) -> Iterator[Count]:
    query = select(schema.entities.c.entity_type, _transactions.kind).where(new)
    query = query.select_from(_HAPPENINGS.join(schema.entities, schema.entities.c.entity_id == _events.entity_id))
    effects = query.add_columns(_events.kind.label("effect")).where(_events.kind.in_(_OF_EVENTS))
    for entity_type, _, effect, number in _grouped(connection, effects):
        yield entity_type, _OF_EVENTS[effect], "", number
    decided = _transactions.kind.in_(DECISIONS), _events.event_id == _transactions.first_event
    yield from _grouped(connection, query.add_columns(_transactions.actor).where(*decided))


def _grouped(connection: Connection, query: Select[*tuple[Any, ...]]) -> Sequence[Any]:
    """Each distinct row, with its count."""
    return connection.execute(query.add_columns(func.count()).group_by(*query.selected_columns)).all()


def system_of(config: HubConfig, source: str) -> str:
    return config.sources[source].system if source in config.sources else source
