"""Incremental sync."""

from pathlib import Path

from mdm.flows.operated import hub_flow
from mdm.tasks import sync as tasks

from mdm.model.errors import PassingError
from mdm.pipelines.sync.runs import Run, SyncError
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock


@hub_flow("sync", "sync {hub.name}")
def sync_sources(hub: Path, sources: list[str] = [], approve: int = 0, full: bool = False) -> list[Run]:  # noqa: B006
    """Applies what changed in the sources since the last sync or the load.

    Args:
        hub: The folder that holds mdm.yaml.
        sources: The sources to sync. Leave it empty for all.
        approve: The number of a run that stopped for approval, to let it go ahead.
        full: Compare every row with the index, and not only those that changed.
    """
    runs, unreachable = [], []
    with load_lock(Hub.open(hub), wait=True):
        for source in tasks.choose_sources(hub, sources, approve):
            try:
                runs.append(tasks.sync_source(hub, source, approve, full))
            except PassingError as error:  # It has had its retries, and must not keep the other sources back.
                unreachable.append(f"{source}: {error}")
    tasks.publish_runs(runs)
    # A schedule that fires before the load, or while an operator holds the queue, is no cause for alarm.
    if unreachable or any(run.status in ("failed", "stopped") for run in runs):
        raise SyncError(runs, unreachable)
    return runs
