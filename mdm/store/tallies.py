"""What the dashboard and reports read in place of counting the index. None of it is personal data."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import JSON, Column, Connection, Date, Double, Table, bindparam, text

from mdm.store.rows import select_rows
from mdm.store.schema import Id, Instant, Name, metadata

tallies = Table(
    "mdm_tallies",
    metadata,
    Column("entity_type", Name, primary_key=True),
    Column("measure", Name, primary_key=True),
    Column("day", Date, primary_key=True),  # in UTC
    Column("subject", Name, primary_key=True),  # a system or a steward; empty where the measure has none
    Column("count", Id, nullable=False),
)

# The last count of each day.
censuses = Table(
    "mdm_censuses",
    metadata,
    Column("day", Date, primary_key=True),
    Column("taken_at", Instant, nullable=False),
    Column("last_transaction", Id, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("counts", JSON, nullable=False),
)

raised_alerts = Table(
    "mdm_raised_alerts",
    metadata,
    Column("alert", Name, primary_key=True),
    Column("raised_at", Instant, nullable=False),
)


_ADD = text("""
    INSERT INTO mdm_tallies (entity_type, measure, day, subject, count)
    VALUES (:entity_type, :measure, :day, :subject, :count)
    ON CONFLICT (entity_type, measure, day, subject) DO UPDATE SET count = mdm_tallies.count + excluded.count
""").bindparams(bindparam("day", type_=Date))


def add_tallies(connection: Connection, day: date, counts: Mapping[tuple[str, str, str], int]) -> None:
    """By entity type, measure and subject. Rows are locked in one order, so that two writers cannot deadlock."""
    names = ("entity_type", "measure", "subject")
    if rows := [dict(zip(names, key, strict=True), day=day, count=counts[key]) for key in sorted(counts)]:
        connection.execute(_ADD, rows)


def tallies_of(
    connection: Connection, entity_type: str, measures: Collection[str], first: date, last: date
) -> Sequence[Any]:
    query = select_rows(tallies, "day", "measure", "subject", "count", entity_type=entity_type, measure=measures)
    return connection.execute(query.where(tallies.c.day.between(first, last))).all()


def today() -> date:
    return datetime.now(UTC).date()
