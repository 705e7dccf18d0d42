"""The history of syncs. It holds counts and record numbers, never a row's values."""

from sqlalchemy import JSON, Column, Index, Table, Text

from mdm.store.schema import Id, Instant, Name, metadata

# A run commits once, under the counters' lock, so its transactions are all of those from the first to the last.
sync_runs = Table(
    "mdm_sync_runs",
    metadata,
    Column("run_id", Id, primary_key=True),
    Column("source", Name, nullable=False),
    Column("status", Name, nullable=False),
    Column("started_at", Instant, nullable=False),
    Column("ended_at", Instant),
    Column("taken_at", Instant),  # when the source was as the run found it
    Column("first_transaction", Id),
    Column("last_transaction", Id),
    Column("approves", Id),  # the stopped run that this one carries out
    Column("counts", JSON, nullable=False),
    Column("notes", JSON, nullable=False),
    Column("problem", Text),
    Column("pending", JSON),  # what a stopped run asks approval for
    Index("mdm_sync_runs_by_start", "started_at"),
    sqlite_autoincrement=True,  # A purged run's number is still named in the transactions, so it is never used again.
)
