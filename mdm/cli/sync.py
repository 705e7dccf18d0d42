"""`mdm sync`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import (
    Sources,
    open_hub,
)
from mdm.cli.terminal import print_table, say

if TYPE_CHECKING:
    from mdm.pipelines.sync.runs import Run


def sync(
    context: typer.Context,
    sources: Sources = None,
    approve: Annotated[
        int | None, typer.Option(metavar="RUN", min=1, max=2**53, help="Let a run that stopped for approval go ahead.")
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Compare every row with the index, and not only those that changed.")
    ] = False,
) -> None:
    """Apply what changed in the sources since the last sync or the load."""
    from mdm.flows.history import prefect_history
    from mdm.services.hub_lock import load_lock
    from mdm.services.live.garbage import importing

    hub = open_hub(context)
    with (
        load_lock(hub, wait=True, on_wait=say),
        prefect_history(hub.folder, hub.config.housekeeping.keep_runs) as history,
    ):
        say(["Starting Prefect."] * history.is_hosted)
        with importing():
            from mdm.pipelines.sync.running import choose_sources
            from mdm.pipelines.sync.runs import SyncError

            choose_sources(hub, sources or (), approve)

            from mdm.cli.progress import showing_progress
            from mdm.flows.sync import sync_sources

        try:
            with showing_progress():
                runs = history.run(sync_sources, hub=hub.folder, sources=sources or [], approve=approve or 0, full=full)
        except SyncError as error:
            _summarize(error.runs)
            raise
    _summarize(runs)
    if any(run.problem for run in runs):
        raise SyncError(runs)


def _summarize(runs: "list[Run]") -> None:
    from mdm.pipelines.sync.runs import COLUMNS

    if done := [run for run in runs if not run.problem]:
        rows = [[run.source, str(run.run_id), *(getattr(run.counts, name) for name in COLUMNS)] for run in done]
        print_table(["Source", "Run", *map(str.title, COLUMNS)], rows)
