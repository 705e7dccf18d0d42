"""The hub's own Prefect server takes in the runs that commands made while it was down. See `mdm.flows.logbook`.

They go straight to its database, because its API would date them from now.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect.server.database import provide_database_interface
from prefect.server.schemas import actions, core
from prefect.server.schemas.states import State

from mdm.model.file_locks import try_lock

models: Any = import_module("prefect.server.models")  # mypy cannot follow the decorators of its functions.

_LOOK_EVERY = 2
_KILLED = {"type": "CRASHED", "message": "The process ended before the run did."}


@asynccontextmanager
async def taking_in(folder: Path) -> AsyncIterator[None]:
    """Those that wait are in before the server answers. A command that is still running is taken once it ends."""

    async def watch() -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            await _take_all(folder)

    await _take_all(folder)
    watcher = asyncio.create_task(watch())
    try:
        yield
    finally:
        watcher.cancel()


async def _take_all(folder: Path) -> None:
    for path in folder.glob("*.jsonl"):
        try:
            with path.open() as file:
                if not path.stat().st_size or not try_lock(file):
                    continue
                entries = [json.loads(line) for line in file if line.endswith("\n")]
            async with provide_database_interface().session_context(True, with_for_update=True) as session:
                if not await models.flow_runs.read_flow_run(session, UUID(path.stem)):
                    await _take(session, UUID(path.stem), entries)
            path.unlink()
        except ValueError:
            logging.getLogger(__name__).warning("%s is damaged, and its run is left out of the history.", path)
            path.unlink()
        except Exception:  # Such as a busy database. It is tried again.
            logging.getLogger(__name__).exception("%s could not be taken into the history.", path)


async def _take(session: Any, run_id: UUID, entries: list[Any]) -> None:
    running: set[UUID | None] = set()

    async def set_state(task: UUID | None, state: State) -> None:
        if task:
            await models.task_runs.set_task_run_state(session, task, state, force=True)
        else:
            await models.flow_runs.set_flow_run_state(session, run_id, state, force=True)

    for kind, time, body in entries:
        state = State(**body.pop("state"), timestamp=time) if "state" in body else None
        if kind == "flow_run":
            flow = await models.flows.create_flow(session, core.Flow(name="sync"))
            run = core.FlowRun(**body, id=run_id, flow_id=flow.id, state=state)
            await models.flow_runs.create_flow_run(session, run)
            running.add(None)
        elif kind == "task_run":
            task_run = core.TaskRun(**body, flow_run_id=run_id, state=state)
            await models.task_runs.create_task_run(session, task_run)
            running.add(task_run.id)
        elif kind == "log":
            await models.logs.create_logs(session, [actions.LogCreate(**body, flow_run_id=run_id, timestamp=time)])
        elif kind == "artifact":
            await models.artifacts.create_artifact(session, core.Artifact(**body, flow_run_id=run_id))
        elif state:
            await set_state(task := body.get("task_run_id") and UUID(body["task_run_id"]), state)
            running.discard(task)
    for task in running:
        await set_state(task, State.model_validate(_KILLED | {"timestamp": entries[-1][1]}))
