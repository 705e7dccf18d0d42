"""What every task has in common: retries, a readable name, progress, and errors without row values."""

import logging
import time
from collections import deque
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State
from prefect.runtime import task_run
from prefect.settings import get_current_settings

from mdm.model.errors import MdmError, PassingError
from mdm.model.memory import give_back
from mdm.pipelines.manifest import Manifest
from mdm.services.failures import without_row_values

P = ParamSpec("P")
R = TypeVar("R")

latest_task_runs: deque[str] = deque(maxlen=50)
"""The ids of those that this process has started."""


def _without_traceback(record: logging.LogRecord) -> bool:
    """An `MdmError` says all that there is to say."""
    if record.exc_info and isinstance(record.exc_info[1], MdmError):
        record.msg, record.args, record.exc_info = str(record.exc_info[1]), (), None
    return True


def _is_no_hook_notice(record: logging.LogRecord) -> bool:
    """Prefect logs the start and end of each hook, which would bury the reason why a run failed."""
    return not str(record.msg).startswith(("Running hook ", "Hook "))


logging.getLogger("prefect.flow_runs").addFilter(_is_no_hook_notice)
logging.getLogger("prefect.task_runs").addFilter(_without_traceback)
logging.getLogger("prefect.flow_runs").addFilter(_without_traceback)


def retry_delays() -> list[float]:
    """The seconds before each further try."""
    chosen = get_current_settings().tasks.default_retry_delay_seconds
    if not chosen:
        return [2, 10, 30, 120]
    return list(chosen) if isinstance(chosen, list) else [float(chosen)]


def _is_passing(task: Any, run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, PassingError)


def stage_task(run_name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    """Manifests decide what is skipped, because Prefect's cache sees neither files nor rules."""

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def listed(*args: P.args, **kwargs: P.kwargs) -> R:
            latest_task_runs.append(task_run.id)
            try:
                return without_row_values(function)(*args, **kwargs)
            finally:
                give_back()

        options = task(
            task_run_name=run_name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(retry_delays()),
            retry_delay_seconds=retry_delays(),
            retry_jitter_factor=0.2,
            retry_condition_fn=_is_passing,
        )
        return options(listed)

    return decorate


class Progress:
    """Writes to the run's log. The terminal picks out the records that carry `step`."""

    def __init__(self, step: str) -> None:
        self._step, self._log, self._started = step, get_run_logger(), time.monotonic()

    def __call__(self, message: str, *, done: bool = False) -> None:
        self._log.info("%s", message, extra={"step": self._step, "done": done})

    def done(self, message: str, manifest: Manifest | None = None) -> None:
        if manifest and manifest.reused:
            self(f"skipped, as its inputs have not changed: {message}", done=True)
        else:
            self(f"{message} ({manifest.seconds if manifest else self.seconds:.1f} s)", done=True)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started
