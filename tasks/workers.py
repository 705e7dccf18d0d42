"""Spreads a job's parts over threads, processes or a Dask cluster. Whichever worker is free takes the next."""

import multiprocessing
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from mdm.tasks.stage import Progress, retry_delays, stage_task
from prefect.futures import PrefectFuture
from prefect.task_runners import ProcessPoolTaskRunner, TaskRunner, ThreadPoolTaskRunner

from mdm.model.errors import MdmError, PassingError
from mdm.model.memory import core_count
from mdm.pipelines.load.exchange import Exchange
from mdm.pipelines.load.parts import Job, do_part
from mdm.services.hub import Hub


@stage_task("{job.name} part {part}")
def work(job: Job, part: int, exchange: Exchange | None) -> list[str]:
    """Gives the files that it left in the exchange, if there is one."""
    if exchange:
        return exchange.do_part(job, part)
    do_part(job, part)
    return []


class Workers:
    """Starts them when they are first needed, and again if they are lost."""

    def __init__(self, hub: Hub) -> None:
        self._operations = hub.config.operations
        self._exchange = Exchange.of(hub)
        self._stack = ExitStack()
        self._runner: TaskRunner[Any] | None = None

    def run(self, job: Job, step: str) -> None:
        progress, delays = Progress(step), iter(retry_delays())
        if done := job.parts - len(job.unfinished()):
            progress(f"{job.name}: {done} of {job.parts} parts were done by an earlier run", done=True)
        while parts := job.unfinished():
            try:
                self._try(job, parts, progress)
            except PassingError as error:
                self.stop()
                if (delay := next(delays, None)) is None:
                    raise
                progress(f"{error} Trying again in {delay:g} s.", done=True)
                time.sleep(delay)

    def stop(self) -> None:
        """Returns once no thread or process of ours is writing."""
        self._runner = None
        self._stack.close()

    def _try(self, job: Job, parts: list[int], progress: Progress) -> None:
        runner = self._runner = self._runner or self._start()
        if self._exchange:
            self._exchange.send(job)
        # Prefect has no retry of its own to add here: this loop covers the worker as well as the task.
        task = work.with_options(retries=0, retry_delay_seconds=0)
        bare = replace(job, inputs=())  # Prefect walks every parameter of every task, and the inputs may be thousands.
        with self._losses():
            futures = [runner.submit(task, {"job": bare, "part": part, "exchange": self._exchange}) for part in parts]
        for number, (part, future) in enumerate(zip(parts, futures, strict=True), job.parts - len(parts) + 1):
            with self._losses():
                files = self._result(future)
            if self._exchange:
                self._exchange.collect(job, part, files)
            elif not job.output(part).exists():
                raise MdmError(f"A worker's {job.folder} is not this machine's. Set operations.exchange in mdm.yaml.")
            progress(f"{job.name}: part {number} of {job.parts}")

    def _start(self) -> TaskRunner[Any]:
        if self._operations.workers == "threads":
            return self._stack.enter_context(ThreadPoolTaskRunner(max_workers=self._operations.budget.threads))
        if self._operations.workers == "processes":
            count = self._operations.max_workers or core_count()
            return self._stack.enter_context(ProcessPoolTaskRunner(count, initializer=_end_with_parent))
        from mdm.tasks.cluster import cluster

        if self._exchange:
            self._stack.callback(_clear, self._exchange)
        return self._stack.enter_context(cluster(self._operations.workers))

    def _result(self, future: PrefectFuture[list[str]]) -> list[str]:
        if self._operations.on_dask:
            from mdm.tasks.cluster import wait_for

            wait_for(future)
        return future.result()

    @contextmanager
    def _losses(self) -> Iterator[None]:
        lost: tuple[type[BaseException], ...] = (BrokenExecutor,)
        if self._operations.on_dask:
            from mdm.tasks.cluster import LOSSES

            lost = LOSSES
        try:
            yield
        except lost as error:
            raise PassingError(f"A worker was lost ({type(error).__name__}), perhaps for lack of memory.") from None


@contextmanager
def workers(hub: Hub) -> Iterator[Workers]:
    crew = Workers(hub)
    try:
        yield crew
    finally:
        crew.stop()


def _clear(exchange: Exchange) -> None:
    with suppress(PassingError):  # The next run clears it.
        exchange.clear()


def _end_with_parent() -> None:
    """A pool's process would otherwise outlive a load that was killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
