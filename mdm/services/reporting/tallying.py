"""Counting each day's changes as the history grows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from sqlalchemy import Connection, exists, func, select

from mdm.model.config import HubConfig
from mdm.services.live.commands import Command, Decision, RecordCommand
from mdm.services.live.outcomes import Outcome
from mdm.services.queue.holding import is_empty
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Database, DatabaseError
from mdm.store.history_ranges import last_before, last_id, move_mark, read_mark, written
from mdm.store.tallies import add_tallies

Count = tuple[str, str, str, int]
"""Entity type, measure, subject and number."""

DECISIONS = tuple(command.model_fields["kind"].default for command in Decision.__args__)
_FOLLOWER, _STEP = "tallies", 20_000
_OF_RECORDS = {"delete": "deletes", "deactivate": "deactivations", "reactivate": "reactivations"}
_OF_EVENTS = {"merged": "merges", "split": "unmerges", "held": "held_updates"}


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def today() -> date:
    return datetime.now(UTC).date()


def tally_history(config: HubConfig, index: Database, store: Database, most_events: int | None = None) -> bool:
    """Whether the tallies are up to date. With `most_events`, a longer backlog is left alone."""
    columns = schema.transactions.c
    while True:
        with store.glancing() as connection:
            mark = read_mark(connection, _FOLLOWER)
        with index.reading() as connection:
            later = select(schema.transactions).where(columns.transaction_id > mark).order_by(columns.transaction_id)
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


def tally_refusals(store: Database, commands: Sequence[Command], answers: Sequence[object]) -> None:
    """A refused write leaves no history to count later."""
    counts = Counter(
        (command.entity_type, "refused", command.system)
        for command, answer in zip(commands, answers, strict=True)
        if isinstance(answer, Outcome)
        and answer.refusal in ("rejected", "vetoed")
        and isinstance(command, RecordCommand)
    )
    if counts:
        with suppress(DatabaseError), store.writing() as connection:  # The other writes of the batch have committed.
            add_tallies(connection, today(), counts)


def _counts(connection: Connection, config: HubConfig, after: int, until: int) -> Iterator[Count]:
    transactions, events, records = schema.transactions.c, schema.events.c, schema.records.c
    entities, versions = schema.entities.c, schema.record_versions.c
    in_range = transactions.transaction_id.between(after + 1, until)
    new_events = written(connection, schema.events, after, until)
    happenings = schema.events.join(schema.transactions)

    had_values = exists().where(versions.record_id == events.record_id, versions.transaction_id < events.transaction_id)
    changed = (events.kind == "changed") | (transactions.first_event.is_(None) & (events.kind == "linked"))
    changes = select(records.entity_type, records.system, transactions.kind, had_values.label("old"))
    changes = changes.select_from(happenings.join(schema.records, records.record_id == events.record_id))
    each = changes.where(new_events, in_range, changed, transactions.kind != "load").subquery()
    for entity_type, system, kind, old, number in connection.execute(select(each, func.count()).group_by(*each.c)):
        yield entity_type, _OF_RECORDS.get(kind, "updates" if old else "additions"), system, number

    if connection.scalar(select(exists().where(in_range, transactions.kind == "load"))):
        loaded = select(records.entity_type, records.system, func.count()).group_by(records.entity_type, records.system)
        loaded = loaded.select_from(happenings.join(schema.records, records.record_id == events.record_id))
        for entity_type, system, number in connection.execute(
            loaded.where(new_events, events.kind == "linked", transactions.kind == "load")
        ):
            yield entity_type, "additions", system, number

    with_entity = happenings.join(schema.entities, entities.entity_id == events.entity_id)
    effects = select(entities.entity_type, events.kind, transactions.kind, func.count()).select_from(with_entity)
    effects = effects.where(new_events, in_range, events.kind.in_(_OF_EVENTS))
    for entity_type, effect, kind, number in connection.execute(
        effects.group_by(entities.entity_type, events.kind, transactions.kind)
    ):
        yield entity_type, _OF_EVENTS[effect], "steward" if kind in DECISIONS else "matcher", number

    decisions = select(
        entities.entity_type, transactions.kind, transactions.actor, func.count(transactions.transaction_id.distinct())
    )
    decisions = decisions.select_from(with_entity).where(new_events, in_range, transactions.kind.in_(DECISIONS))
    yield from connection.execute(decisions.group_by(entities.entity_type, transactions.kind, transactions.actor))

    types = dict(connection.execute(select(schema.models.c.model_id, schema.models.c.entity_type)).all())
    for table, measure in ((schema.assumed_matches, "assumed_matches"), (schema.potential_duplicates, "duplicates")):
        rows = select(table.c.model_id, func.count()).where(written(connection, table, after, until))
        for model_id, number in connection.execute(rows.group_by(table.c.model_id)):
            yield types[model_id], measure, "", number

    rejects = schema.rejects.c
    rejected = select(rejects.entity_type, rejects.source, func.count()).group_by(rejects.entity_type, rejects.source)
    for entity_type, source, number in connection.execute(
        rejected.where(written(connection, schema.rejects, after, until))
    ):
        yield entity_type, "rejected", system_of(config, source), number


def system_of(config: HubConfig, source: str) -> str:
    return config.sources[source].system if source in config.sources else source
