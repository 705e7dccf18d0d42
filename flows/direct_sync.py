"""`mdm sync` with no approval at stake: the flow's steps, run without Prefect's engine and shown in its history."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from uuid import uuid4

from mdm.flows.hosting import QUIET
from mdm.flows.logbook import Logbook
from mdm.tasks import sync_steps as steps
from mdm.tasks.sync_steps import Ending

from mdm.admin.flow_runs import FlowRun, note_run
from mdm.model.errors import MdmError, PassingError
from mdm.pipelines.sync.running import choose_sources
from mdm.pipelines.sync.runs import Run, SyncError
from mdm.services.failures import without_row_values
from mdm.services.hub import Hub

Show = Callable[[str, str, bool], None]

_RUNNING = {"type": "RUNNING", "name": "Running"}
_STOPPED = Ending("CRASHED", "Crashed", "The command was stopped before the run had ended.")


class DirectSync:
    """The caller holds the hub's lock."""

    def __init__(self, hub: Hub, sources: list[str], full: bool, logbook: Logbook, show: Show) -> None:
        self._hub, self._sources, self._full, self._logbook, self._show = hub, sources, full, logbook, show
        self._name, self._started_at = steps.run_name(hub.folder, sources, 0), datetime.now(UTC)

    def run(self) -> list[Run]:
        """Raises `SyncError` if a source failed or stopped."""
        parameters = {"hub": str(self._hub.folder), "sources": self._sources, "approve": 0, "full": self._full}
        self._logbook.add("flow_run", {"name": self._name, "parameters": parameters, "state": _RUNNING})
        runs, unreachable, ending = [], [], _STOPPED
        handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            self._note("Running")
            for source in choose_sources(self._hub, self._sources):
                try:
                    runs.append(self._task(source))
                except MdmError as error:  # It has had its retries, and must not keep the other sources back.
                    unreachable.append(f"{source}: {error}")
            self._logbook.add("artifact", {"key": steps.COUNTS_KEY, "type": "markdown", "data": steps.counts(runs)})
            if unreachable or any(steps.source_ending(run).type == "FAILED" for run in runs):
                ending = Ending("FAILED", "Failed", str(problems := SyncError(runs, unreachable)))
                raise problems
            ending = steps.good_ending(runs)
            return runs
        finally:
            signal.signal(signal.SIGTERM, handler)
            self._end(ending)

    def _task(self, source: str) -> Run:
        task, ending = str(uuid4()), _STOPPED
        identity = {"id": task, "name": f"sync {source}", "task_key": "sync_source", "dynamic_key": task}
        self._logbook.add("task_run", identity | {"state": _RUNNING})
        try:
            ending = steps.source_ending(run := self._with_retries(source, task))
            return run
        except MdmError as error:
            ending = Ending("FAILED", "Failed", str(error))
            raise
        finally:
            self._logbook.add("state", {"task_run_id": task, "state": ending._asdict()})

    def _with_retries(self, source: str, task: str) -> Run:
        tell, delays = partial(self._tell, task), None
        while True:
            try:
                return without_row_values(steps.sync_source)(self._hub, source, 0, self._full, tell)
            except PassingError as error:
                if not (delays := _retry_delays(self._hub.folder) if delays is None else delays):
                    raise
                tell(f"{source}: {error} Trying again in {delays[0]:g} s.", done=True)
                time.sleep(delays.pop(0))

    def _tell(self, task: str | None, message: str, *, done: bool = False, level: int = logging.INFO) -> None:
        self._show("sync", message, done)
        self._log(task, message, level)

    def _log(self, task: str | None, message: str, level: int) -> None:
        logger = "prefect.task_runs" if task else "prefect.flow_runs"
        self._logbook.add("log", {"name": logger, "level": level, "message": message, "task_run_id": task})

    def _end(self, ending: Ending) -> None:
        if ending.type != "COMPLETED":
            from mdm.interfaces.notifications import Notice, notify

            self._log(None, ending.message, logging.ERROR)
            hub, settings = str(self._hub.folder), self._hub.config.operations.notify
            notice = Notice(hub=hub, flow="sync", run=self._name, state=ending.name, message=ending.message)
            for problem in notify(settings, notice):
                self._tell(None, problem, done=True, level=logging.WARNING)
        self._logbook.add("state", {"state": ending._asdict()})
        self._note(ending.name, datetime.now(UTC))
        if not self._logbook.is_whole():
            self._show("sync", "The Prefect server stopped answering, so it lacks this run's end.", True)

    def _note(self, state: str, ended_at: datetime | None = None) -> None:
        if run_id := self._logbook.run_id():
            run = FlowRun(run_id=run_id, flow="sync", name=self._name, state=state, started_at=self._started_at)
            note_run(
                self._hub.folder, run.model_copy(update={"ended_at": ended_at, "prefect_url": self._logbook.ui_url})
            )


def _retry_delays(hub: Path) -> list[float]:
    """They are among Prefect's settings, and a retry has time for that import."""
    os.environ.update(QUIET, PREFECT_HOME=os.environ.get("PREFECT_HOME") or str(hub / "prefect"))
    from mdm.tasks.stage import retry_delays

    return retry_delays()
