"""The history of syncs: one run for each source each time, with its counts and the transactions that it wrote."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import Connection, select

from mdm.model.errors import ConfigError, MdmError
from mdm.services.hub import Hub
from mdm.services.live.commands import BaseCommand
from mdm.store import schema
from mdm.store.counters import read_counters, write_counters
from mdm.store.database import Database
from mdm.store.live_queries import read_last
from mdm.store.sync_runs import sync_runs

Status = Literal["running", "applied", "unchanged", "stopped", "superseded", "postponed", "failed"]


class Counts(BaseModel):
    """read = added + updated + unchanged + outdated + held + rejected + collapsed + filtered."""

    read: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    outdated: int = 0
    """Older than what the index holds."""
    held: int = 0
    """Left for a steward, as they look like another entity typed over a record."""
    rejected: int = 0
    collapsed: int = 0
    filtered: int = 0
    deleted: int = 0
    spared: int = 0
    """Records that a snapshot lacks and that were not deleted."""
    matched: int = 0
    """Added records that joined an entity."""
    merges: int = 0
    potential_duplicates: int = 0
    reasons: dict[str, int] = {}
    """Why rows were rejected."""

    def balance(self) -> None:
        others = self.added, self.updated, self.outdated, self.held, self.rejected, self.collapsed, self.filtered
        self.unchanged = self.read - sum(others)


class Pending(BaseModel):
    """What a stopped run would have done, and so all that approving it allows."""

    deletes: list[int] = []
    merges: int = 0
    emptied: dict[str, int] = {}
    """By field or child list, the records that lose its value."""


class Run(BaseModel):
    """It passes through Prefect: no row values."""

    run_id: int
    source: str
    status: Status = "running"
    started_at: datetime
    ended_at: datetime | None = None
    taken_at: datetime | None = None
    first_transaction: int | None = None
    last_transaction: int | None = None
    approves: int | None = None
    counts: Counts = Counts()
    notes: list[str] = []
    problem: str | None = None

    @property
    def actor(self) -> str:
        return f"sync:{self.source}"

    @property
    def reason(self) -> str:
        return f"Sync run {self.run_id}"

    def __str__(self) -> str:
        names = "added", "updated", "deleted", "rejected", "held", "outdated"
        counts = ", ".join(f"{count:,} {name}" for name in names if (count := getattr(self.counts, name)))
        return f"{self.source}: {self.status if self.problem else counts or 'no changes'}"


_RUNS = select(*(sync_runs.c[name] for name in Run.model_fields))


class SyncError(MdmError):
    """Some sources were not synced. The others were, and `runs` has them all."""

    def __init__(self, runs: Sequence[Run], problems: Sequence[str] = ()) -> None:
        self.runs, self.problems = list(runs), problems

    def __str__(self) -> str:
        own = (f"{run.source} (run {run.run_id}, {run.status}): {run.problem}" for run in self.runs if run.problem)
        return "\n".join([*own, *self.problems])


def start_run(database: Database, source: str, approves: int | None) -> Run:
    """Needs the hub's lock, under which no other run is alive."""
    run = Run(run_id=0, source=source, started_at=datetime.now(UTC), approves=approves)
    with database.writing() as connection:
        killed = sync_runs.update().where(sync_runs.c.source == source, sync_runs.c.status == "running")
        connection.execute(killed.values(status="failed", problem="The process ended first. Nothing was changed."))
        insert = sync_runs.insert().values(run.model_dump(exclude={"run_id"}))
        run.run_id = connection.execute(insert.returning(sync_runs.c.run_id)).scalar_one()
    return run


def end_run(connection: Connection, run: Run, status: Status, pending: Pending | None = None) -> None:
    """Does nothing to a run that has ended, as one has whose commit went through unacknowledged."""
    run.status, run.ended_at = status, datetime.now(UTC)
    if status in ("applied", "unchanged", "stopped"):
        earlier = sync_runs.update().where(sync_runs.c.source == run.source, sync_runs.c.status == "stopped")
        connection.execute(earlier.values(status="superseded"))
    own = sync_runs.update().where(sync_runs.c.run_id == run.run_id, sync_runs.c.status == "running")
    connection.execute(own.values(**run.model_dump(), pending=pending and pending.model_dump()))


def commit_time(connection: Connection) -> datetime:
    """Never before the last, or a clock that was set back would disorder the view as of a time."""
    return max(filter(None, (datetime.now(UTC), read_last(connection).committed_at)))


def add_transaction(connection: Connection, run: Run | BaseCommand, kind: str) -> int:
    """For what a run writes that concerns no entity, and so has no events."""
    counters = read_counters(connection)
    number = counters.last_transaction + 1
    values = {"transaction_id": number, "kind": kind, "actor": run.actor, "reason": run.reason}
    events = {"first_event": counters.last_event + 1, "last_event": counters.last_event}
    connection.execute(schema.transactions.insert().values(**values, **events, committed_at=commit_time(connection)))
    write_counters(connection, counters.model_copy(update={"last_transaction": number}))
    return number


def stopped_run(connection: Connection, run_id: int) -> tuple[str, Pending]:
    """Its source, and what it asks approval for."""
    found = connection.execute(select(sync_runs).where(sync_runs.c.run_id == run_id)).first()
    if found is None or not found.pending:
        raise ConfigError(f"There is no sync run {run_id} that stopped for approval. `mdm runs list` shows the runs.")
    done = sync_runs.c.status.in_(["applied", "unchanged"]) & (sync_runs.c.source == found.source)
    if later := connection.scalar(select(sync_runs.c.run_id).where(done, sync_runs.c.run_id > run_id).limit(1)):
        raise ConfigError(f"Run {run_id} needs no approval any more: run {later} has synced {found.source} since.")
    return found.source, Pending.model_validate(found.pending)


COLUMNS = ("read", "added", "updated", "deleted", "unchanged", "outdated", "held", "rejected", "merges")
"""The counts that a table of runs shows."""


def list_runs(hub: Hub, source: str | None = None, limit: int | None = None) -> list[Run]:
    """Newest first."""
    query = _RUNS.where(sync_runs.c.source == source) if source else _RUNS
    with Database(hub.database_url) as database, database.reading() as connection:
        rows = connection.execute(query.order_by(sync_runs.c.run_id.desc()).limit(limit))
        return [Run.model_validate(row) for row in rows.mappings()]


def purge_runs(hub: Hub, older_than: timedelta, source: str | None = None) -> int:
    """Keeps a run that is alive or awaits approval. What the runs wrote, and its history, stay in the index."""
    old = sync_runs.delete().where(
        sync_runs.c.started_at < datetime.now(UTC) - older_than, sync_runs.c.status.not_in(["running", "stopped"])
    )
    with Database(hub.database_url) as database, database.writing() as connection:
        return connection.execute(old.where(sync_runs.c.source == source) if source else old).rowcount
