"""The history of syncs. It holds counts and record numbers, never a row's values."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Column, Connection, Index, Table, Text, func, select

from mdm.store.rows import select_rows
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


def add_run(connection: Connection, values: Mapping[str, Any]) -> int:
    return int(connection.execute(sync_runs.insert().values(values).returning(sync_runs.c.run_id)).scalar_one())


def last_runs(connection: Connection, columns: Sequence[str], source: str | None, limit: int | None) -> Sequence[Any]:
    query = select_rows(sync_runs, *columns, **({"source": source} if source else {}))
    return connection.execute(query.order_by(sync_runs.c.run_id.desc()).limit(limit)).mappings().all()


def stops_since_last_sync(connection: Connection) -> list[tuple[str, int]]:
    """The source and number of each, oldest first."""
    run = sync_runs.c
    synced = select(run.source, func.max(run.run_id).label("run_id")).where(run.status.in_(["applied", "unchanged"]))
    last = synced.group_by(run.source).subquery()
    stops = (
        select(run.source, run.run_id)
        .outerjoin(last, last.c.source == run.source)
        .where(run.status.in_(["stopped", "superseded"]), run.run_id > func.coalesce(last.c.run_id, 0))
    )
    return [(source, run_id) for source, run_id in connection.execute(stops.order_by(run.run_id))]


def delete_runs(connection: Connection, before: datetime, source: str | None) -> int:
    """Keeps those that are alive or await approval."""
    old = sync_runs.delete().where(sync_runs.c.started_at < before, sync_runs.c.status.not_in(["running", "stopped"]))
    return connection.execute(old.filter_by(source=source) if source else old).rowcount
