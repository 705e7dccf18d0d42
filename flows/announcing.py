"""Tells of a run's state outside Prefect: on the hub's dashboard, and in notices to operators."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
from prefect import Flow, get_client
from prefect.client.schemas import FlowRun, State
from prefect.exceptions import ObjectNotFound
from prefect.logging.loggers import flow_run_logger
from prefect.settings import get_current_settings
from prefect.states import Cancelled

from mdm.admin import flow_runs
from mdm.interfaces.notifications import Notice, notify
from mdm.model.errors import ConfigError
from mdm.services.hub import CONFIG_NAME, read_operations

STILL_STOPPED = "StillStopped"
"""The name of a failed state that operators have been told of before."""


def note_state(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    settings, now = get_current_settings(), datetime.now(UTC)
    hub = Path(flow_run.parameters.get("hub", "."))
    if state.is_cancelling() or state.is_crashed():  # The worker calls this, with the run as it was before it started.
        with get_client(sync_client=True) as client:
            flow_run = client.read_flow_run(flow_run.id)
    run = flow_runs.FlowRun(
        run_id=str(flow_run.id),
        flow=flow.name,
        name=flow_run.name,
        # No hook follows the one for Cancelling, and the run has stopped by then.
        state="Cancelled" if state.is_cancelling() else state.name or "",
        started_at=flow_run.start_time or now,
        ended_at=None if state.is_running() else now,
        prefect_url=None if settings.home == hub / "prefect" else settings.ui_url,
    )
    flow_runs.note_run(hub, run)


def note_answered_runs(hub: Path) -> None:
    """A suspended run that is cancelled or deleted has no process to note that."""
    for run in (run for run, _ in flow_runs.recent_runs(hub) if run.state == "Suspended"):
        with suppress(httpx.HTTPError), get_client(sync_client=True) as client:  # A later call makes up for it.
            try:
                state = client.read_flow_run(UUID(run.run_id)).state
            except ObjectNotFound:
                state = Cancelled(name="Deleted")
            if state and state.is_final():
                flow_runs.note_run(hub, run.model_copy(update={"state": state.name}))


def notify_of_failure(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    if state.name != STILL_STOPPED:
        notify_of(flow.name, flow_run, state)


def notify_of(flow_name: str, flow_run: FlowRun, state: State[Any]) -> None:
    hub, log = Path(flow_run.parameters.get("hub", ".")), flow_run_logger(flow_run)
    try:
        settings = read_operations(hub / CONFIG_NAME).notify
    except ConfigError:
        log.warning("Nobody was notified, as the `operations` section of mdm.yaml cannot be read.")
        return
    ui = flow_run.deployment_id and get_current_settings().ui_url
    notice = Notice(
        hub=str(hub),
        flow=flow_name,
        run=flow_run.name,
        state=state.name or "Failed",
        message=state.message or "",
        url=f"{ui}/runs/flow-run/{flow_run.id}" if ui else None,
    )
    for problem in notify(settings, notice):
        log.warning("%s", problem, extra={"step": "notify", "done": True})
