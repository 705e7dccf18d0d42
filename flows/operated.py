"""What every flow has in common: private files, errors without row values, notices of failure, a second wind."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from mdm.tasks.stage import retry_delays
from prefect import Flow, flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext
from prefect.logging.loggers import flow_run_logger
from prefect.settings import get_current_settings
from prefect.states import Completed, Scheduled

from mdm.admin import flow_runs
from mdm.interfaces.notifications import Notice, notify
from mdm.model.errors import ConfigError
from mdm.model.file_locks import try_lock
from mdm.services.failures import without_row_values
from mdm.services.hub import CONFIG_NAME, read_operations

P = ParamSpec("P")
R = TypeVar("R")

_ATTEMPTS = (2, 3)


def hub_flow(name: str, run_name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """The function's first parameter is `hub`, the folder. Its docstring's `Args` label the form in the UI."""

    def decorate(function: Callable[P, R]) -> Flow[P, R]:
        @wraps(function)
        def private(*args: P.args, **kwargs: P.kwargs) -> Any:
            os.umask(0o077)  # A work pool's worker has not been through the command line.
            os.environ["GX_ANALYTICS_ENABLED"] = "false"
            with _schedules_turn() as free:
                if not free:
                    return Completed(name="Skipped", message="This schedule's last run is still going.")
                return without_row_values(function)(*args, **kwargs)

        return flow(
            name=name,
            flow_run_name=run_name,
            description=(function.__doc__ or "").partition("\n\n")[0],
            persist_result=False,
            on_running=[_note],
            on_completion=[_note],
            on_cancellation=[_note],
            on_failure=[_note, _notify],
            on_crashed=[_note, after_crash],
        )(private)

    return decorate


@contextmanager
def _schedules_turn() -> Iterator[bool]:
    """Keeps a schedule's runs from piling up. Unlike Prefect's concurrency slots, a lock cannot outlast its holder."""
    context = FlowRunContext.get()
    run = context and context.flow_run
    if not run or not run.auto_scheduled or not (work := Path(run.parameters["hub"], "work")).is_dir():
        yield True
        return
    with (work / f"schedule-{run.deployment_id}.lock").open("w") as lock:
        yield try_lock(lock)


def after_crash(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A deployment's run whose process was lost gets a successor, which resumes.

    The run itself cannot be revived here, as its worker goes on to mark it crashed once more.
    """
    attempt = next((number for number in _ATTEMPTS if f"attempt-{number}" in flow_run.tags), 1) + 1
    if not flow_run.deployment_id or attempt not in _ATTEMPTS:
        _notify(flow, flow_run, state)
        return
    when = datetime.now(UTC) + timedelta(seconds=retry_delays()[:attempt][-1])
    with get_client(sync_client=True) as client:
        client.create_flow_run_from_deployment(
            flow_run.deployment_id,
            parameters=flow_run.parameters,
            state=Scheduled(scheduled_time=when, message=f"The process of run {flow_run.id} was lost."),
            tags=[f"attempt-{attempt}"],
            idempotency_key=f"after {flow_run.id} {client.read_flow_run(flow_run.id).run_count}",
        )


def _note(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """For the dashboard."""
    settings, now = get_current_settings(), datetime.now(UTC)
    hub = Path(flow_run.parameters.get("hub", "."))
    run = flow_runs.FlowRun(
        run_id=str(flow_run.id),
        flow=flow.name,
        name=flow_run.name,
        state=state.name or "",
        started_at=flow_run.start_time or now,
        ended_at=None if state.is_running() else now,
        prefect_url=None if settings.home == hub / "prefect" else settings.ui_url,
    )
    flow_runs.note_run(hub, run)


def _notify(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    hub, log = Path(flow_run.parameters.get("hub", ".")), flow_run_logger(flow_run, flow)
    try:
        settings = read_operations(hub / CONFIG_NAME).notify
    except ConfigError:
        log.warning("Nobody was notified, as the `operations` section of mdm.yaml cannot be read.")
        return
    ui = flow_run.deployment_id and get_current_settings().ui_url
    notice = Notice(
        hub=str(hub),
        flow=flow.name,
        run=flow_run.name,
        state=state.name or "Failed",
        message=re.sub(r"^Flow run encountered an exception: \w+: ", "", state.message or ""),
        url=f"{ui}/runs/flow-run/{flow_run.id}" if ui else None,
    )
    for problem in notify(settings, notice):
        log.warning("%s", problem, extra={"step": "notify", "done": True})
