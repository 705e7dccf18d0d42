"""The tasks of a sync. A retry is safe, as a source commits whole or not at all."""

from pathlib import Path
from typing import Any

from mdm.tasks import sync_steps as steps
from mdm.tasks.artifacts import publish
from mdm.tasks.markdown import text
from mdm.tasks.stage import Progress, stage_task
from prefect.states import Completed, Failed

from mdm.pipelines.sync import running
from mdm.pipelines.sync.runs import Run, SyncError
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
    run = steps.sync_source(Hub.open(hub), source, approve, full, Progress("sync"))
    ending = steps.source_ending(run)
    if ending.type == "FAILED":
        return Failed(name=ending.name, message=ending.message, data=SyncError([run]))
    return Completed(name=ending.name, message=ending.message, data=run)


def stop_figures(run: Run) -> str:
    """What an operator approves."""
    headline = f"Run {run.run_id} of {run.source} read {run.counts.read:,} rows, and stopped."
    return "\n\n".join(map(text, [headline, run.problem, *run.notes]))


def publish_runs(runs: list[Run]) -> None:
    publish(steps.COUNTS_KEY, steps.counts(runs))
