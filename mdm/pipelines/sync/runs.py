"""The history of syncs: one run for each source each time, with its counts and the transactions that it wrote."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from mdm.model.errors import ConfigError, MdmError
from mdm.services.hub import Hub
from mdm.store.database import Connection, Database
from mdm.store.rows import change_rows, read_column, read_value
from mdm.store.sync_runs import add_run, delete_runs, last_runs, sync_runs

Status = Literal[
    "running",  # It has not ended.
    "applied",  # It committed changes.
    "unchanged",  # It found nothing to write.
    "stopped",  # It awaits approval, and is never purged.
    "superseded",  # It awaited approval, and a later run has taken its place.
    "postponed",  # The index was not ready. Nothing was changed.
    "failed",  # Nothing was changed, and the run says why.
]


class Counts(BaseModel):
    """What a run did with its rows."""

    read: int = 0
    """Rows: added + updated + unchanged + outdated + held + rejected + collapsed + filtered."""
    added: int = 0
    """New records."""
    updated: int = 0
    """Records that got new values."""
    unchanged: int = 0
    """The same as before. That includes a row which was already among the rejects."""
    outdated: int = 0
    """Older than what the index holds."""
    held: int = 0
    """Left for a steward, as they look like another entity typed over a record."""
    rejected: int = 0
    """Newly rejected, by a rule or a plug-in. The run fails if their share is over `max_reject_rate`."""
    collapsed: int = 0
    """Repeats of an id."""
    filtered: int = 0
    """Left out by the source's `filter`."""
    deleted: int = 0
    """Records that a snapshot lacks."""
    spared: int = 0
    """Records that a snapshot lacks and that were not deleted."""
    matched: int = 0
    """Added records that joined an entity."""
    merges: int = 0
    """Entities merged into others, with `auto_merge`."""
    potential_duplicates: int = 0
    """New pairs left for review."""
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


class SyncError(MdmError):
    """Some sources were not synced. The others were, and `runs` has them all."""

    def __init__(self, runs: Sequence[Run], problems: Sequence[str] = ()) -> None:
        self.runs, self.problems = list(runs), problems

    def __str__(self) -> str:
        failed = (f"{run.source} (run {run.run_id}, {run.status}): {run.problem}" for run in self.runs if run.problem)
        return "\n".join([*failed, *self.problems])


def start_run(database: Database, source: str, approves: int | None) -> Run:
    """Needs the hub's lock, under which no other run is alive."""
    run = Run(run_id=0, source=source, started_at=datetime.now(UTC), approves=approves)
    with database.writing() as connection:
        killed = {"status": "failed", "problem": "The process ended first. Nothing was changed."}
        change_rows(connection, sync_runs, killed, source=source, status="running")
        run.run_id = add_run(connection, run.model_dump(exclude={"run_id"}))
    return run


def end_run(connection: Connection, run: Run, status: Status, pending: Pending | None = None) -> None:
    """Does nothing to a run that has ended, as one has whose commit went through unacknowledged."""
    run.status, run.ended_at = status, datetime.now(UTC)
    if status in ("applied", "unchanged", "stopped"):
        change_rows(connection, sync_runs, {"status": "superseded"}, source=run.source, status="stopped")
    values = run.model_dump() | {"pending": pending and pending.model_dump()}
    change_rows(connection, sync_runs, values, run_id=run.run_id, status="running")


def stopped_run(connection: Connection, run_id: int) -> tuple[str, Pending]:
    """Its source, and what it asks approval for."""
    if not (pending := read_value(connection, sync_runs.c.pending, run_id=run_id)):
        raise ConfigError(f"There is no sync run {run_id} that stopped for approval. `mdm runs list` shows the runs.")
    source = read_value(connection, sync_runs.c.source, run_id=run_id)
    done = read_column(connection, sync_runs.c.run_id, source=source, status=["applied", "unchanged"])
    if later := min((number for number in done if number > run_id), default=None):
        raise ConfigError(f"Run {run_id} needs no approval any more: run {later} has synced {source} since.")
    return source, Pending.model_validate(pending)


COLUMNS = ("read", "added", "updated", "deleted", "unchanged", "outdated", "held", "rejected", "merges")
"""The counts that a table of runs shows."""


def list_runs(hub: Hub, source: str | None = None, limit: int | None = None) -> list[Run]:
    """Newest first."""
    with Database(hub.database_url) as database, database.reading() as connection:
        return list(map(Run.model_validate, last_runs(connection, list(Run.model_fields), source, limit)))


def purge_runs(hub: Hub, older_than: timedelta, source: str | None = None) -> int:
    """Keeps a run that is alive or awaits approval. What the runs wrote, and its history, stay in the index."""
    with Database(hub.database_url) as database, database.writing() as connection:
        return delete_runs(connection, datetime.now(UTC) - older_than, source)
