"""What the index holds, counted now and then and kept for each day.

No page counts a large table. A census gets at most a twentieth of the time while someone is looking, and a
two-hundredth otherwise.
"""

import random
import time
from collections import Counter, defaultdict
from datetime import UTC, date, datetime

from pydantic import BaseModel

from mdm.admin.reporting.tallying import system_of
from mdm.model.config import HubConfig
from mdm.store import schema
from mdm.store.audit import take_turn
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.figures import open_holds_by_type, records_by_system
from mdm.store.golden_links import count_conflicts
from mdm.store.models import is_empty
from mdm.store.queue import dead_letters
from mdm.store.rows import count_by, last_rows, lowest, put_row, stream_rows
from mdm.store.tallies import censuses

SAMPLE, LATEST_REJECTS, _REASONS_KEPT = 2000, 10_000, 5


class SystemCensus(BaseModel):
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
    conflicts: int = 0
    """Cycles and second parents."""
    systems: dict[str, SystemCensus] = {}

    @property
    def backlog(self) -> int:
        return self.duplicates + self.held_updates + self.conflicts

    @property
    def total(self) -> SystemCensus:
        parts, names = self.systems.values(), ("records", "entities", "rejected_rows", "dead_letters")
        sampled = [(part.records, part.completeness) for part in parts if part.completeness is not None]
        weight = sum(records for records, _ in sampled)
        completeness = sum(records * share for records, share in sampled) / weight if weight else None
        sums = {name: sum(getattr(part, name) for part in parts) for name in names}
        return SystemCensus.model_validate(sums | {"completeness": completeness})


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
        return [Census(**row._asdict()) for row in reversed(last_rows(connection, censuses, days))]


def take_census(config: HubConfig, index: Database, store: Database) -> Census:
    started, now = time.perf_counter(), datetime.now(UTC)
    counts: dict[str, TypeCensus] = defaultdict(TypeCensus)
    holdings: dict[tuple[str, str], SystemCensus] = defaultdict(SystemCensus)
    with index.reading() as connection:
        last_transaction = 0
        if not is_empty(connection):  # A load locks an empty index.
            counters = read_counters(connection)
            last_transaction = counters.last_transaction
            _count_index(connection, counts, holdings)
            _count_rejects(connection, config, holdings)
            _sample_values(connection, config, counters.last_record, holdings)
        for letter in stream_rows(connection, dead_letters):
            holdings[letter.entity_type, letter.command.get("system", "stewards")].dead_letters += 1
    for (entity_type, system), holding in sorted(holdings.items()):
        counts[entity_type].systems[system] = holding
    seconds = time.perf_counter() - started
    census = Census(day=now.date(), taken_at=now, last_transaction=last_transaction, seconds=seconds, counts=counts)
    with store.writing() as connection:
        take_turn(connection, "census")
        put_row(connection, censuses, census.model_dump())
    return census


def _count_index(
    connection: Connection, counts: dict[str, TypeCensus], holdings: dict[tuple[str, str], SystemCensus]
) -> None:
    for entity_type, system, records, entities in records_by_system(connection):
        holdings[entity_type, system] = SystemCensus(records=records, entities=entities)
    for name, rows in (
        ("entities", count_by(connection, schema.entities, "entity_type", status="active")),
        ("duplicates", count_by(connection, schema.potential_duplicates, "entity_type", status="open")),
        ("held_updates", open_holds_by_type(connection)),
        ("conflicts", count_conflicts(connection).items()),
    ):
        for entity_type, number in rows:
            setattr(counts[entity_type], name, number)


def _count_rejects(connection: Connection, config: HubConfig, holdings: dict[tuple[str, str], SystemCensus]) -> None:
    for entity_type, source, number in count_by(connection, schema.rejects, "entity_type", "source"):
        holdings[entity_type, system_of(config, source)].rejected_rows += number
    reasons: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for reject in last_rows(connection, schema.rejects, LATEST_REJECTS):
        reasons[reject.entity_type, system_of(config, reject.source)].update(reject.data["reasons"])
    for key, counted in reasons.items():
        holdings[key].reasons = dict(counted.most_common(_REASONS_KEPT))


def _sample_values(
    connection: Connection, config: HubConfig, last_record: int, holdings: dict[tuple[str, str], SystemCensus]
) -> None:
    numbers = range(lowest(connection, schema.records.c.record_id) or 1, last_record + 1)
    # Seeded, so that the figure moves only when the data does.
    wanted = random.Random(0).sample(numbers, min(SAMPLE, len(numbers)))
    places = {
        name: [
            {origin.child or field for origin in attribute.origins for field in origin.fields.values()}
            for attribute in spec.attributes
            if attribute.origins
        ]
        for name, spec in config.entity_types.items()
    }
    shares = defaultdict(list)
    for record in stream_rows(connection, schema.records, record_id=wanted):
        if record.status == "active" and (attributes := places.get(record.entity_type)):
            filled = sum(any(map(record.data.get, fields)) for fields in attributes)
            shares[record.entity_type, record.system].append(filled / len(attributes))
    for key, share in shares.items():
        holdings[key].completeness = sum(share) / len(share)
