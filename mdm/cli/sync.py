"""`mdm sync`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import (
    Sources,
    open_hub,
)
from mdm.cli.terminal import print_table, say

if TYPE_CHECKING:
    from mdm.pipelines.sync.runs import Run
    from mdm.services.hub import Hub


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
    from mdm.services.live.garbage import importing

    with ExitStack() as stack:
        with importing():
            from mdm.flows.logbook import sync_logbook
            from mdm.services.hub_lock import load_lock

            hub, sources = open_hub(context), sources or []
            stack.enter_context(load_lock(hub, wait=True, on_wait=say))
            logbook = stack.enter_context(sync_logbook(hub.folder))

            from mdm.cli.progress import progress_display
            from mdm.flows.direct_sync import DirectSync
            from mdm.pipelines.sync.running import choose_sources
            from mdm.pipelines.sync.runs import SyncError

        choose_sources(hub, sources, approve)
        try:
            # The flow knows which of its runs await an answer, and which stops operators have been told of.
            if approve or _may_have_stops(hub) or not logbook.is_open():
                runs = _run_flow(hub, sources, approve or 0, full)
            else:
                with progress_display() as show:
                    runs = DirectSync(hub, sources, full, logbook, show).run()
        except SyncError as error:
            _summarize(error.runs)
            raise
    _summarize(runs)
    if any(run.problem for run in runs):
        raise SyncError(runs)


def _may_have_stops(hub: "Hub") -> bool:
    """Also if the database cannot say: the flow then tries again, and tells operators."""
    from mdm.model.errors import MdmError
    from mdm.pipelines.sync.stops import open_stops

    try:
        return bool(open_stops(hub))
    except MdmError:
        return True


def _run_flow(hub: "Hub", sources: list[str], approve: int, full: bool) -> "list[Run]":
    from mdm.flows.history import prefect_history

    with prefect_history(hub.folder, hub.config.housekeeping.keep_runs) as history:
        say(["Starting Prefect."] * history.is_hosted)
        from mdm.cli.progress import showing_progress
        from mdm.flows.sync import sync_sources

        with showing_progress():
            return history.run(sync_sources, hub=hub.folder, sources=sources, approve=approve, full=full)


def _summarize(runs: "list[Run]") -> None:
    from mdm.pipelines.sync.runs import COLUMNS

    if done := [run for run in runs if not run.problem]:
        rows = [[run.source, str(run.run_id), *(getattr(run.counts, name) for name in COLUMNS)] for run in done]
        print_table(["Source", "Run", *map(str.title, COLUMNS)], rows)
