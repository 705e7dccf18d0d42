"""Counting each day's changes as the history grows."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta

from mdm.model.config import HubConfig
from mdm.services.live.commands import DECISIONS
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.figures import Activity
from mdm.store.history_ranges import last_before, last_id, move_mark, read_mark, rewound
from mdm.store.models import is_empty
from mdm.store.rows import read_rows, rows_after
from mdm.store.tallies import add_tallies

Count = tuple[str, str, str, int]
"""Entity type, measure, subject and number."""

_FOLLOWER, _STEP = "tallies", 20_000
_OF_RECORDS = {"delete": "deletes", "deactivate": "deactivations", "reactivate": "reactivations"}
_OF_EVENTS = {"merged": "merges", "split": "unmerges", "held": "held_updates"}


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
            if is_empty(connection) or not (later := rows_after(connection, schema.transactions, mark, 1)):
                return True
            first = later[0]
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
    activity = Activity(connection, after, until)
    for entity_type, system, kind, number in activity.changed_records():
        yield entity_type, _OF_RECORDS.get(kind, "updates"), system, number
    for entity_type, system, _, number in activity.added_records():
        yield entity_type, "additions", system, number
    for entity_type, _, effect, number in activity.effects(_OF_EVENTS):
        yield entity_type, _OF_EVENTS[effect], "", number
    yield from activity.decisions(DECISIONS)
    types = {
        row["model_id"]: row["entity_type"] for row in read_rows(connection, schema.models, "model_id", "entity_type")
    }
    for table, measure in ((schema.assumed_matches, "assumed_matches"), (schema.potential_duplicates, "duplicates")):
        yield from ((types[model_id], measure, "", number) for model_id, number in activity.rows(table, "model_id"))
    for entity_type, source, number in activity.rows(schema.rejects, "entity_type", "source"):
        yield entity_type, "rejected", system_of(config, source), number
    for row in read_rows(connection, schema.cleared_rejects, transaction_id=range(after + 1, until + 1)):
        yield row["entity_type"], "rejected", system_of(config, row["source"]), row["rows"]


def system_of(config: HubConfig, source: str) -> str:
    return config.sources[source].system if source in config.sources else source
