"""A Dask cluster as a Prefect task runner. Its scheduler hands a lost worker's parts to the others."""

import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from typing import Any, cast

import httpx
from distributed import KilledWorker
from distributed.comm.core import CommClosedError
from prefect.client.orchestration import get_client
from prefect.context import SettingsContext
from prefect.events.worker import EventsWorker
from prefect.futures import PrefectFuture
from prefect.settings import Profile, Settings, get_current_settings
from prefect.task_runners import TaskRunner
from prefect_dask.task_runners import DaskTaskRunner, PrefectDaskFuture

from mdm.model.errors import ConfigError, PassingError
from mdm.pipelines.load.parts import forget

LOSSES = (KilledWorker, CancelledError, CommClosedError)
_PATIENCE = 60
"""Seconds without any worker, before it counts as a failed try."""
_DECIDING = ("open-mdm", "polars", "numpy", "rapidfuzz", "prefect")


@contextmanager
def cluster(address: str) -> Iterator[TaskRunner[Any]]:
    with ExitStack() as stack:
        runner = stack.enter_context(DaskTaskRunner(address=address, client_kwargs={"timeout": 10}))
        try:
            client = runner.client
            client.wait_for_workers(1, timeout=_PATIENCE)
            answers = client.run(_inspect, get_current_settings(), on_error="return")
        except OSError:
            raise PassingError(f"The Dask scheduler at {address} does not answer, or has no workers.") from None
        except TypeError as error:
            raise ConfigError(f"Dask's TLS settings are missing for {address}: {error}") from None
        for worker, answer in answers.items():
            _check(worker, answer)
        yield runner
        with suppress(OSError):
            client.run(_leave, on_error="ignore")


def wait_for(future: PrefectFuture[Any]) -> None:
    """Dask itself would wait for ever, once its last worker has gone."""
    dask_future: Any = cast(PrefectDaskFuture[Any], future).wrapped_future
    staffed = time.monotonic()
    while not dask_future.done():
        future.wait(timeout=2)
        if dask_future.done() or dask_future.client.nthreads():
            staffed = time.monotonic()
        elif time.monotonic() - staffed > _PATIENCE:
            raise PassingError("The Dask cluster has no workers left.")


def _check(worker: str, answer: tuple[dict[str, str], bool] | Exception) -> None:
    if isinstance(answer, OSError):  # It has just gone.
        return
    if isinstance(answer, Exception):
        raise ConfigError(f"The Dask worker {worker} cannot run open-mdm ({type(answer).__name__}). Install it there.")
    versions, reaches_prefect = answer
    for name, ours in _versions().items():
        if versions[name] != ours:
            raise ConfigError(f"The Dask worker {worker} has {name} {versions[name]}. Install {ours}, as here.")
    if not reaches_prefect:
        raise ConfigError(
            f"The Dask worker {worker} cannot reach Prefect. Set PREFECT_API_URL to a server that it can."
        )


def _versions() -> dict[str, str]:
    return {name: version(name) for name in _DECIDING}


def _inspect(settings: Settings) -> tuple[dict[str, str], bool]:
    try:
        with SettingsContext(profile=Profile(name="mdm"), settings=settings), get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPError:
        return _versions(), False
    return _versions(), True


def _leave() -> None:
    """The last tasks' states must reach Prefect before a command's own server stops."""
    forget()
    EventsWorker.drain_all(timeout=10)
