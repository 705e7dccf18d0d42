"""The tasks of a sync. A retry is safe, as a source commits whole or not at all."""

from pathlib import Path
from typing import Any

from mdm.tasks.artifacts import publish, table, text
from mdm.tasks.stage import Progress, stage_task
from prefect.states import Completed, Failed

from mdm.pipelines.sync import running
from mdm.pipelines.sync.runs import COLUMNS, Run, SyncError
from mdm.pipelines.sync.stops import open_stops
from mdm.services.hub import Hub


@stage_task("choose sources")
def choose_sources(hub: Path, sources: list[str], approve: int) -> list[str]:
    return running.choose_sources(Hub.open(hub), sources, approve)


@stage_task("find stopped runs")
def find_stops(hub: Path) -> dict[str, list[int]]:
    return open_stops(Hub.open(hub))


@stage_task("sync {source}")
def sync_source(hub: Path, source: str, approve: int, full: bool) -> Any:
    """Gives the `Run`. If that failed or stopped, so does the task, with a `SyncError`."""
    progress = Progress("sync")
    run = running.sync_source(
        Hub.open(hub), source, lambda line: progress(f"{source}: {line}"), approve=approve or None, full=full
    )
    for note in run.notes:
        progress(f"{source}: {note}", done=True)
    progress.done(str(run))
    if run.status in ("failed", "stopped"):
        return Failed(name=run.status.title(), message=run.problem, data=SyncError([run]))
    return Completed(name="Postponed" if run.problem else "Completed", message=run.problem or str(run), data=run)


def stop_figures(run: Run) -> str:
    """What an operator approves."""
    headline = f"Run {run.run_id} of {run.source} read {run.counts.read:,} rows, and stopped."
    return "\n\n".join(map(text, [headline, run.problem, *run.notes]))


def publish_runs(runs: list[Run]) -> None:
    counts = ([run.source, run.run_id, run.status, *(getattr(run.counts, name) for name in COLUMNS)] for run in runs)
    reasons = ([run.source, reason, rows] for run in runs for reason, rows in run.counts.reasons.items())
    publish(
        "sync-counts",
        table("Rows", ["Source", "Run", "Status", *map(str.title, COLUMNS)], counts),
        table("Reasons", ["Source", "Reason", "Rows"], reasons),
        *(text(f"{run.source}: {line}") for run in runs for line in (*run.notes, run.problem) if line),
    )
