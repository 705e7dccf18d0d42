"""What the dashboard and reports read in place of counting the index. None of it is personal data."""

from sqlalchemy import JSON, Column, Date, Double, Table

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
