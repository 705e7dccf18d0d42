"""Incremental sync."""

from pathlib import Path

from mdm.flows import approvals
from mdm.flows.announcing import STILL_STOPPED
from mdm.flows.operated import hub_flow
from mdm.tasks import sync as tasks
from mdm.tasks.stage import Progress
from mdm.tasks.sync_steps import good_ending, run_name
from prefect.client.schemas import State
from prefect.states import Completed, Failed

from mdm.model.errors import MdmError
from mdm.pipelines.sync.runs import Run, SyncError
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock


@hub_flow("sync", run_name)
def sync_sources(
    hub: Path,
    sources: list[str] = [],  # noqa: B006
    approve: int = 0,
    full: bool = False,
) -> State[list[Run]]:
    """Applies what changed in the sources since the last sync or the load.

    Args:
        hub: The folder that holds mdm.yaml.
        sources: The sources to sync. Leave it empty for all.
        approve: The number of a run that stopped for approval, to let it go ahead.
        full: Compare every row with the index, and not only those that changed.
    """
    answers = approvals.answers("sync")
    runs, unreachable, declined = [], [], []
    with load_lock(Hub.open(hub), wait=True, on_wait=Progress("sync")):
        stopped_before = tasks.find_stops(hub)
        for source in tasks.choose_sources(hub, sources, approve):
            answered = max((stop for stop in stopped_before.get(source, ()) if str(stop) in answers), default=0)
            if answered and not answers[str(answered)]:
                declined.append(f"{source}: run {answered} was declined, and nothing was changed")
                continue
            state = tasks.sync_source(hub, source, answered or approve, full, return_state=True)
            try:
                runs.append(state.result())
            except SyncError as error:
                runs += error.runs
            except MdmError as error:  # It has had its retries, and must not keep the other sources back.
                unreachable.append(f"{source}: {error}")
        stops = tasks.find_stops(hub)
        approvals.withdraw_questions("sync", but={str(stop) for numbers in stops.values() for stop in numbers})
    tasks.publish_runs(runs)

    problems = SyncError(runs, unreachable)
    stopped = [run for run in runs if run.status == "stopped"]
    is_news = bool(unreachable) or any(run.status == "failed" for run in runs)
    is_news |= any(run.approves or run.source not in stopped_before for run in stopped)
    if stopped and approvals.can_ask():
        asked = {subject for subject, _ in approvals.open_questions("sync")}
        for run in stopped:
            if asked.isdisjoint(map(str, stops[run.source])):
                approvals.ask("sync", str(run.run_id), tasks.stop_figures(run), str(problems) if is_news else None)
    if is_news:
        raise problems
    if stopped:
        return Failed(name=STILL_STOPPED, message=str(problems), data=problems)
    ending = good_ending(runs, declined)
    return Completed(name=ending.name, message=ending.message, data=runs)
