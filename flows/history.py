"""Gives a command's flow runs a Prefect server: the one in PREFECT_API_URL, or else the hub's own.

Prefect's built-in temporary server has no password, outlives a killed command and drops the last task states.
Prefect reads its settings on import, so nothing here imports it until they are made.
"""

import logging
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast
from uuid import UUID

from mdm.model.errors import MdmError

if TYPE_CHECKING:
    from prefect import Flow

R = TypeVar("R")

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
_PATIENCE = 120
_PAGE = 200  # The most task runs that the server lists at once.


@dataclass(frozen=True)
class History:
    home: Path
    is_own: bool

    def run(self, flow: "Flow[..., R]", **parameters: Any) -> R:
        """Runs a flow of which no other run is alive, and returns once the history holds all of it."""
        self._wait_until_ready()
        self._close_abandoned_runs(flow.name)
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

    def _wait_until_ready(self) -> None:
        import httpx
        from prefect.client.orchestration import get_client

        with get_client(sync_client=True, httpx_settings={"timeout": _PATIENCE}) as client:
            try:
                client.read_flows(limit=1)
            except httpx.HTTPError as error:
                remedy = f"See {self.home / 'server.log'}" if self.is_own else "Check PREFECT_API_URL, or unset it"
                raise MdmError(f"The Prefect server does not answer ({type(error).__name__}). {remedy}.") from None
        if self.is_own:
            (self.home / "ready").touch()

    def _close_abandoned_runs(self, flow: str) -> None:
        """A killed run cannot report its own end."""
        from prefect.client.orchestration import get_client
        from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
        from prefect.states import Crashed

        if not self.is_own:
            return
        unfinished = {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
        flows = FlowFilter.model_validate({"name": {"any_": [flow]}})
        why = "The process ended before the run did."
        with get_client(sync_client=True) as client:
            for task in client.read_task_runs(
                flow_filter=flows, task_run_filter=TaskRunFilter.model_validate(unfinished)
            ):
                client.set_task_run_state(task.id, Crashed(message=why), force=True)
            for run in client.read_flow_runs(
                flow_filter=flows, flow_run_filter=FlowRunFilter.model_validate(unfinished)
            ):
                client.set_flow_run_state(run.id, Crashed(message=why), force=True)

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
    os.environ.update(_NO_TELEMETRY, PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")
    if os.environ.get("PREFECT_API_URL"):
        yield History(home, is_own=False)
        return

    home.mkdir(mode=0o700, exist_ok=True)
    password = f"mdm:{secrets.token_urlsafe()}"
    with socket.create_server(("127.0.0.1", 0)) as listener, (home / "server.log").open("w") as log:
        os.environ.update(
            PREFECT_HOME=str(home),
            PREFECT_API_URL=f"http://127.0.0.1:{listener.getsockname()[1]}/api",
            PREFECT_API_AUTH_STRING=password,
            no_proxy=",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"])),
        )
        settings = {
            "PREFECT_SERVER_API_AUTH_STRING": password,
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home / 'prefect.db'}",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
        }
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "mdm.flows.server", str(listener.fileno())],
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # It must outlast Ctrl-C, to record it.
        )
    with server:
        try:
            yield History(home, is_own=True)
        finally:
            del os.environ["PREFECT_API_URL"]
            with suppress(subprocess.TimeoutExpired):
                server.communicate(timeout=10 if (home / "ready").exists() else 0)  # Else it has nothing to lose.
            server.kill()
