"""What a sync does and tells, whether or not Prefect's engine runs it. Nothing here imports Prefect."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from mdm.tasks.markdown import table, text

from mdm.pipelines.sync import running
from mdm.pipelines.sync.runs import COLUMNS, Run
from mdm.services.hub import Hub

COUNTS_KEY = "sync-counts"


class Tell(Protocol):
    def __call__(self, message: str, *, done: bool = False) -> None: ...


class Ending(NamedTuple):
    """A final state in Prefect."""

    type: Literal["COMPLETED", "FAILED", "CRASHED"]
    name: str
    message: str


def run_name(hub: Path, sources: list[str], approve: int, **_: object) -> str:
    return f"sync {f'approved run {approve}' if approve else ', '.join(sources) or 'all sources'} of {hub.name}"


def sync_source(hub: Hub, source: str, approve: int, full: bool, tell: Tell) -> Run:
    started = time.monotonic()
    run = running.sync_source(hub, source, lambda line: tell(f"{source}: {line}"), approve=approve or None, full=full)
    for note in run.notes:
        tell(f"{source}: {note}", done=True)
    tell(f"{run} ({time.monotonic() - started:.1f} s)", done=True)
    return run


def source_ending(run: Run) -> Ending:
    if run.status in ("failed", "stopped"):
        return Ending("FAILED", run.status.title(), run.problem or "")
    return Ending("COMPLETED", "Postponed" if run.problem else "Completed", run.problem or str(run))


def good_ending(runs: Sequence[Run], declined: Sequence[str] = ()) -> Ending:
    """A schedule that fires before the load, or while an operator holds the queue, is no cause for alarm."""
    name = "Declined" if declined else "Postponed" if any(run.problem for run in runs) else "Completed"
    return Ending("COMPLETED", name, "\n".join([*declined, *(f"{run}. {run.problem or ''}".strip() for run in runs)]))


def counts(runs: Sequence[Run]) -> str:
    """The run's artifact, in Markdown."""
    rows = ([run.source, run.run_id, run.status, *(getattr(run.counts, name) for name in COLUMNS)] for run in runs)
    reasons = ([run.source, reason, count] for run in runs for reason, count in run.counts.reasons.items())
    sections = (
        table("Rows", ["Source", "Run", "Status", *map(str.title, COLUMNS)], rows),
        table("Reasons", ["Source", "Reason", "Rows"], reasons),
        *(text(f"{run.source}: {line}") for run in runs for line in (*run.notes, run.problem) if line),
    )
    return "\n\n".join(filter(None, sections))
