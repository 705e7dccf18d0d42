"""Gives a command's flow runs a Prefect server: the one in PREFECT_API_URL, that of `mdm up`, or else one of its own.

Prefect's built-in temporary server has no password, outlives a killed command and drops the last task states.
Prefect reads its settings on import, so nothing here imports it until they are made.
"""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from mdm.flows.hosting import QUIET, hosted_server, pointed_at, standing_address
from mdm.flows.listing import every

from mdm.model.errors import MdmError

if TYPE_CHECKING:
    from prefect import Flow
    from prefect.client.schemas import FlowRun, State

R = TypeVar("R")

_PATIENCE = 120
_ENDED = ["COMPLETED", "FAILED", "CRASHED"]


@dataclass(frozen=True)
class History:
    home: Path
    is_hosted: bool

    def run(self, flow: "Flow[..., State[R]]", **parameters: Any) -> R:
        """Runs a flow of which no other run is alive, and returns once the history holds all of it."""
        self.wait_until_ready()
        self.close_abandoned_runs(flow.name)
        try:
            return cast(R, flow(**parameters))
        finally:
            if self.is_hosted:
                _wait_until_recorded()

    def wait_until_ready(self) -> None:
        import httpx
        from prefect.client.orchestration import get_client

        with get_client(sync_client=True, httpx_settings={"timeout": _PATIENCE}) as client:
            try:
                client.read_flows(limit=1)
            except httpx.HTTPError as error:
                remedy = (
                    f"See {self.home / 'server.log'}" if self.is_hosted else "Check PREFECT_API_URL and its password"
                )
                raise MdmError(f"The Prefect server does not answer ({type(error).__name__}). {remedy}.") from None

    def close_abandoned_runs(self, *names: str) -> "list[FlowRun]":
        """A killed run cannot report its own end. Gives those of these flows that it has marked as crashed."""
        from prefect.client.orchestration import get_client
        from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
        from prefect.states import Crashed

        if not self.is_hosted:
            return []
        unfinished = {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
        flows = FlowFilter.model_validate({"name": {"any_": names}})
        why = "The process ended before the run did."
        with get_client(sync_client=True) as client:
            for task in every(
                client.read_task_runs, flow_filter=flows, task_run_filter=TaskRunFilter.model_validate(unfinished)
            ):
                client.set_task_run_state(task.id, Crashed(message=why), force=True)
            runs = every(
                client.read_flow_runs, flow_filter=flows, flow_run_filter=FlowRunFilter.model_validate(unfinished)
            )
            for run in runs:
                client.set_flow_run_state(run.id, Crashed(message=why), force=True)
        return runs


def _wait_until_recorded() -> None:
    """Task states and logs travel in the background, and must arrive before the server stops."""
    from mdm.tasks.stage import latest_task_runs
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import TaskRunFilter

    for handler in logging.getLogger("prefect.flow_runs").handlers:
        handler.flush()
    latest, deadline = set(latest_task_runs), time.monotonic() + 10
    ended = TaskRunFilter.model_validate({"id": {"any_": latest}, "state": {"type": {"any_": _ENDED}}})
    with get_client(sync_client=True) as client:
        while len(client.read_task_runs(task_run_filter=ended)) < len(latest) and time.monotonic() < deadline:
            time.sleep(0.05)
    latest_task_runs.clear()


@contextmanager
def prefect_history(hub: Path, keep_runs: timedelta) -> Iterator[History]:
    """Returns while the server is still starting, so that the caller's imports overlap with it."""
    home = hub / "prefect"
    os.environ.update(QUIET, PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")
    if os.environ.get("PREFECT_API_URL"):
        yield History(home, is_hosted=False)
    elif address := standing_address(home):
        with pointed_at(address):
            yield History(home, is_hosted=False)
    else:
        with hosted_server(home, keep_runs):
            yield History(home, is_hosted=True)
