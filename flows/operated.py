"""What every flow has in common: private files, plain errors without row values, and a successor after a crash."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from mdm.flows.announcing import note_answered_runs, note_state, notify_of, notify_of_failure
from mdm.tasks.stage import retry_delays
from prefect import Flow, flow, get_client
from prefect.client.schemas import FlowRun, State
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound, Pause
from prefect.runtime import flow_run as runtime
from prefect.states import Completed, Failed, Scheduled, Suspended

from mdm.model.errors import MdmError
from mdm.model.file_locks import try_lock
from mdm.services.failures import without_row_values

P = ParamSpec("P")
R = TypeVar("R")

_ATTEMPTS = (2, 3)


def hub_flow(name: str, run_name: str | Callable[..., str]) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """The function's first parameter is `hub`, the folder. Its docstring's `Args` label the form in the UI.

    `run_name` is a format string or a function, and gets the parameters by name.
    """

    def decorate(function: Callable[P, R]) -> Flow[P, R]:
        @wraps(function)
        def operated(*args: P.args, **kwargs: P.kwargs) -> Any:
            os.umask(0o077)  # A work pool's worker has not been through the command line.
            os.environ["GX_ANALYTICS_ENABLED"] = "false"
            try:
                with _schedules_turn() as free:
                    if not free:
                        return Completed(name="Skipped", message="This schedule's last run is still going.")
                    return without_row_values(function)(*args, **kwargs)
            except MdmError as error:  # If it were raised, Prefect would put its own words and the type's name first.
                return Failed(message=str(error), data=error)
            except Pause:  # Prefect has no hook for this.
                note_state(decorated, this_run(), Suspended())
                raise
            finally:
                note_answered_runs(Path(runtime.parameters["hub"]))

        decorated = flow(
            name=name,
            flow_run_name=run_name if isinstance(run_name, str) else lambda: run_name(**runtime.parameters),
            description=(function.__doc__ or "").partition("\n\n")[0],
            persist_result=False,
            on_running=[note_state],
            on_completion=[note_state],
            on_cancellation=[note_state],
            on_failure=[note_state, notify_of_failure],
            on_crashed=[note_state, after_crash],
        )(operated)
        return decorated

    return decorate


def this_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context is not None
    assert context.flow_run is not None
    return context.flow_run


def fix_parameters(**values: object) -> None:
    """Writes what the run has chosen to act on into its parameters, so that Retry and a successor act on the same."""
    run = this_run()
    with get_client(sync_client=True) as client:
        client.update_flow_run(run.id, parameters=run.parameters | values)


@contextmanager
def _schedules_turn() -> Iterator[bool]:
    """Keeps a schedule's runs from piling up. Unlike Prefect's concurrency slots, a lock cannot outlast its holder."""
    run = this_run()
    is_resumed = bool(run.empirical_policy.pause_keys)  # Skipping it would drop an operator's answer.
    if not run.auto_scheduled or is_resumed or not (work := Path(run.parameters["hub"], "work")).is_dir():
        yield True
        return
    with (work / f"schedule-{run.deployment_id}.lock").open("w") as lock:
        yield try_lock(lock)


def after_crash(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A deployment's run whose process was lost gets a successor, which resumes.

    The run itself cannot be revived here, as its worker goes on to mark it crashed once more.
    """
    attempt = next((number for number in _ATTEMPTS if f"attempt-{number}" in flow_run.tags), 1) + 1
    when = datetime.now(UTC) + timedelta(seconds=retry_delays()[:attempt][-1])
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):  # Its deployment may be gone.
        flow_run = client.read_flow_run(flow_run.id)  # The worker's copy is from before the run fixed its parameters.
        if flow_run.deployment_id and attempt in _ATTEMPTS:
            client.create_flow_run_from_deployment(
                flow_run.deployment_id,
                parameters=flow_run.parameters,
                state=Scheduled(scheduled_time=when, message=f"The process of run {flow_run.id} was lost."),
                tags=[f"attempt-{attempt}"],
                idempotency_key=f"after {flow_run.id} {flow_run.run_count}",
            )
            return
    notify_of(flow.name, flow_run, state)
