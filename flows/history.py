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
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast
from uuid import UUID

from mdm.flows.hosting import QUIET, own_server, pointed_at, standing_address
from mdm.flows.listing import every

from mdm.model.errors import MdmError

if TYPE_CHECKING:
    from prefect import Flow
    from prefect.client.schemas.objects import FlowRun

R = TypeVar("R")

_PATIENCE = 120
_PAGE = 200  # The most task runs that the server lists at once.


@dataclass(frozen=True)
class History:
    home: Path
    is_own: bool

    def run(self, flow: "Flow[..., R]", **parameters: Any) -> R:
        """Runs a flow of which no other run is alive, and returns once the history holds all of it."""
        self.wait_until_ready()
        self.close_abandoned_runs(flow.name)
        runs: dict[UUID, set[UUID]] = {}

        def note(record: logging.LogRecord) -> bool:
            runs.setdefault(UUID(vars(record)["flow_run_id"]), set()).add(UUID(vars(record)["task_run_id"]))
            return True

        tasks = logging.getLogger("prefect.task_runs")
        tasks.addFilter(note)
        try:
            return cast(R, flow(**parameters))
        finally:
            tasks.removeFilter(note)
            self._wait_until_recorded(runs)

    def wait_until_ready(self) -> None:
        import httpx
        from prefect.client.orchestration import get_client

        with get_client(sync_client=True, httpx_settings={"timeout": _PATIENCE}) as client:
            try:
                client.read_flows(limit=1)
            except httpx.HTTPError as error:
                remedy = f"See {self.home / 'server.log'}" if self.is_own else "Check PREFECT_API_URL and its password"
                raise MdmError(f"The Prefect server does not answer ({type(error).__name__}). {remedy}.") from None
        if self.is_own:
            (self.home / "ready").touch()

    def close_abandoned_runs(self, *names: str) -> "list[FlowRun]":
        """A killed run cannot report its own end. Gives those of these flows that it has marked as crashed."""
        from prefect.client.orchestration import get_client
        from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
        from prefect.states import Crashed

        if not self.is_own:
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

    def _wait_until_recorded(self, runs: dict[UUID, set[UUID]]) -> None:
        """Task states and logs travel in the background, and must arrive before the server stops."""
        from prefect.client.orchestration import get_client
        from prefect.client.schemas.filters import FlowRunFilter
        from prefect.client.schemas.sorting import TaskRunSort
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        EventsWorker.drain_all(timeout=10)
        APILogWorker.drain_all(timeout=10)
        deadline = time.monotonic() + 10
        with get_client(sync_client=True) as client:
            for run, expected in runs.items():
                of_run = FlowRunFilter.model_validate({"id": {"any_": [run]}})
                while self.is_own and time.monotonic() < deadline:
                    tasks = client.read_task_runs(flow_run_filter=of_run, sort=TaskRunSort.END_TIME_DESC)
                    ended = {task.id for task in tasks if task.state and task.state.is_final()}
                    if len(ended) >= min(len(expected), _PAGE):
                        break
                    time.sleep(0.05)


@contextmanager
def prefect_history(hub: Path) -> Iterator[History]:
    """Returns while the server is still starting, so that the caller's imports overlap with it."""
    home = hub / "prefect"
    os.environ.update(QUIET, PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")
    if os.environ.get("PREFECT_API_URL"):
        yield History(home, is_own=False)
    elif address := standing_address(home):
        with pointed_at(address):
            yield History(home, is_own=False)
    else:
        with own_server(home):
            yield History(home, is_own=True)
