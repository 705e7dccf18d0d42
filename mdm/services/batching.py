"""Concurrent calls gathered into batches, so that they share one lock, one pool and one commit."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from mdm.model.errors import MdmError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_LONGEST_LINGER = 0.04
"""A batch waits for the last one's callers to come back, for as long as that one took but no more than this."""


class Gatherer(Generic[Item, Answer]):
    """Whoever finds no batch running runs one for all who wait. A lone caller waits for nobody.

    `run` gives each item's answer, or the error for its caller. If it raises, it must have kept nothing.
    """

    def __init__(self, run: Callable[[list[Item]], Sequence[Answer | Exception]]) -> None:
        self._run = run
        lock = threading.Lock()
        self._turn, self._gathered = threading.Condition(lock), threading.Condition(lock)
        self._waiting: list[tuple[Item, Future[Answer]]] = []
        self._running = False
        self._crowd, self._patience = 0, 0.0
        self._beside = ThreadPoolExecutor(1, "gatherer")

    def __call__(self, item: Item) -> Answer:
        self._see_to(answer := self._join(item))
        return answer.result()

    def start(self, item: Item) -> Future[Answer]:
        """For a caller that must not block. One thread serves all of those."""
        self._beside.submit(self._see_to, answer := self._join(item))
        return answer

    def _join(self, item: Item) -> Future[Answer]:
        answer: Future[Answer] = Future()
        answer.set_running_or_notify_cancel()  # A caller who gives up cannot take the item back.
        with self._turn:
            self._waiting.append((item, answer))
            if len(self._waiting) == self._crowd:
                self._gathered.notify()
        return answer

    def _see_to(self, answer: Future[Answer]) -> None:
        with self._turn:
            self._turn.wait_for(lambda: answer.done() or not self._running)
            if answer.done():
                return
            self._running = True
            # Otherwise steady callers fall into two groups that take turns, and each pays the fixed costs.
            self._gathered.wait_for(lambda: len(self._waiting) >= self._crowd, self._patience - time.monotonic())
            batch, self._waiting = self._waiting, []
        started = time.monotonic()
        try:
            results: Sequence[Answer | BaseException] = self._results([item for item, _ in batch])
        except BaseException as error:
            results = [error] * len(batch)
        with self._turn:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_exception(result) if isinstance(result, BaseException) else future.set_result(result)
            now = time.monotonic()
            self._patience = now + min(now - started, _LONGEST_LINGER)
            self._running, self._crowd = False, len(batch) + len(self._waiting)
            self._turn.notify_all()

    def _results(self, items: list[Item]) -> Sequence[Answer | Exception]:
        try:
            return [result for _, result in zip(items, self._run(items), strict=True)]
        except (MdmError, OSError) as error:  # No item is to blame.
            return [error] * len(items)
        except Exception as error:  # One caller's fault must not fail the others.
            return [error] if len(items) == 1 else [self._results([item])[0] for item in items]
