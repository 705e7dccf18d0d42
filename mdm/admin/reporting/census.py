"""What the index holds, counted now and then and kept for each day."""

import random
import time
from collections import Counter, defaultdict
from datetime import UTC, date, datetime

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from mdm.admin.reporting.tallying import system_of
from mdm.model.config import HubConfig
from mdm.services.queue.holding import is_empty
from mdm.store import schema
from mdm.store.audit import take_turn
from mdm.store.counters import read_counters
from mdm.store.database import Database
from mdm.store.queue import dead_letters
from mdm.store.statements import among
from mdm.store.tallies import censuses

SAMPLE, LATEST_REJECTS, _REASONS_KEPT = 2000, 10_000, 5


class Holding(BaseModel):
    """One system's, or the sum of all."""

    records: int = 0
    entities: int = 0
    """Those in which the system has a record."""
    rejected_rows: int = 0
    dead_letters: int = 0
    completeness: float | None = None
    """The share of the attributes that a record has a value for, in a sample."""
    reasons: dict[str, int] = {}

    @property
    def duplicate_rate(self) -> float | None:
        """The share of records that repeat another of the same system."""
        return 1 - self.entities / self.records if self.records else None

    @property
    def reject_rate(self) -> float | None:
        return self.rejected_rows / (self.records + self.rejected_rows) if self.records else None


class TypeCensus(BaseModel):
    entities: int = 0
    duplicates: int = 0
    held_updates: int = 0
    systems: dict[str, Holding] = {}

    @property
    def total(self) -> Holding:
        parts, names = self.systems.values(), ("records", "entities", "rejected_rows", "dead_letters")
        sampled = [(own.records, own.completeness) for own in parts if own.completeness is not None]
        weight = sum(records for records, _ in sampled)
        completeness = sum(records * share for records, share in sampled) / weight if weight else None
        sums = {name: sum(getattr(own, name) for own in parts) for name in names}
        return Holding.model_validate(sums | {"completeness": completeness})


class Census(BaseModel):
    day: date
    taken_at: datetime
    last_transaction: int
    seconds: float
    counts: dict[str, TypeCensus]

    def of(self, entity_type: str) -> TypeCensus:
        return self.counts.get(entity_type) or TypeCensus()


def read_censuses(store: Database, days: int) -> list[Census]:
    """The latest is last."""
    with store.glancing() as connection:
        rows = connection.execute(select(censuses).order_by(censuses.c.day.desc()).limit(days)).mappings().all()
    return [Census.model_validate(row) for row in reversed(rows)]


def take_census(config: HubConfig, index: Database, store: Database) -> Census:
    started, now = time.perf_counter(), datetime.now(UTC)
    counts: dict[str, TypeCensus] = defaultdict(TypeCensus)
    holdings: dict[tuple[str, str], Holding] = defaultdict(Holding)
    with index.reading() as connection:
        last_transaction = 0
        if not is_empty(connection):  # A load locks an empty index.
            counters = read_counters(connection)
            last_transaction = counters.last_transaction
            _count_index(connection, counts, holdings)
            _count_rejects(connection, config, holdings)
            _sample_values(connection, config, counters.last_record, holdings)
        letters = select(dead_letters.c.entity_type, dead_letters.c.command).execution_options(yield_per=1000)
        for entity_type, command in connection.execute(letters):
            holdings[entity_type, command.get("system", "stewards")].dead_letters += 1
    for (entity_type, system), holding in sorted(holdings.items()):
        counts[entity_type].systems[system] = holding
    seconds = time.perf_counter() - started
    census = Census(day=now.date(), taken_at=now, last_transaction=last_transaction, seconds=seconds, counts=counts)
    with store.writing() as connection:
        take_turn(connection, "census")
        connection.execute(censuses.delete().where(censuses.c.day == census.day))
        connection.execute(censuses.insert().values(census.model_dump()))
    return census


def _count_index(
    connection: Connection, counts: dict[str, TypeCensus], holdings: dict[tuple[str, str], Holding]
) -> None:
    records, holds = schema.records.c, schema.held_updates.c
    groups = records.entity_type, records.system
    by_system = select(*groups, func.count(), func.count(records.entity_id.distinct())).group_by(*groups)
    for entity_type, system, own, entities in connection.execute(by_system.where(records.status == "active")):
        holdings[entity_type, system] = Holding(records=own, entities=entities)
    for name, source, kind, condition in (
        ("entities", schema.entities, schema.entities.c.entity_type, schema.entities.c.status == "active"),
        ("duplicates", (pairs := schema.potential_duplicates), pairs.c.entity_type, pairs.c.status == "open"),
        ("held_updates", schema.held_updates.join(schema.records), records.entity_type, holds.status == "open"),
    ):
        query = select(kind, func.count()).select_from(source).where(condition).group_by(kind)
        for entity_type, number in connection.execute(query):
            setattr(counts[entity_type], name, number)


def _count_rejects(connection: Connection, config: HubConfig, holdings: dict[tuple[str, str], Holding]) -> None:
    rejects = schema.rejects.c
    groups = rejects.entity_type, rejects.source
    for entity_type, source, number in connection.execute(select(*groups, func.count()).group_by(*groups)):
        holdings[entity_type, system_of(config, source)].rejected_rows += number
    reasons: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    latest = select(*groups, rejects.data).order_by(rejects.reject_id.desc()).limit(LATEST_REJECTS)
    for entity_type, source, data in connection.execute(latest):
        reasons[entity_type, system_of(config, source)].update(data["reasons"])
    for key, counted in reasons.items():
        holdings[key].reasons = dict(counted.most_common(_REASONS_KEPT))


def _sample_values(
    connection: Connection, config: HubConfig, last_record: int, holdings: dict[tuple[str, str], Holding]
) -> None:
    records = schema.records.c
    numbers = range(connection.scalar(select(func.min(records.record_id))) or 1, last_record + 1)
    # Seeded, so that the figure moves only when the data does.
    wanted = random.Random(0).sample(numbers, min(SAMPLE, len(numbers)))
    places = {
        name: [
            {origin.child or field for origin in attribute.origins for field in origin.fields.values()}
            for attribute in spec.attributes
        ]
        for name, spec in config.entity_types.items()
    }
    shares = defaultdict(list)
    query = select(records.entity_type, records.system, records.data)
    for entity_type, system, data in connection.execute(
        query.where(among(records.record_id), records.status == "active"), {"wanted": wanted}
    ):
        if attributes := places.get(entity_type):
            filled = sum(any(map(data.get, fields)) for fields in attributes)
            shares[entity_type, system].append(filled / len(attributes))
    for key, own in shares.items():
        holdings[key].completeness = sum(own) / len(own)
