"""Concurrent calls gathered into batches, so that they share one lock, one pool and one commit."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_LONGEST_LINGER = 0.04
"""A batch waits for the last one's callers to come back, for as long as that one took but no more than this."""


class Gatherer(Generic[Item, Answer]):
    """Whoever finds no batch running runs one for all who wait. A lone caller waits for nobody."""

    def __init__(self, run: Callable[[list[Item]], Sequence[Answer]]) -> None:
        self._run = run
        lock = threading.Lock()
        self._turn, self._gathered = threading.Condition(lock), threading.Condition(lock)
        self._waiting: list[tuple[Item, Future[Answer]]] = []
        self._running = False
        self._crowd, self._patience = 0, 0.0

    def __call__(self, item: Item) -> Answer:
        answer: Future[Answer] = Future()
        with self._turn:
            self._waiting.append((item, answer))
            if len(self._waiting) == self._crowd:
                self._gathered.notify()
            self._turn.wait_for(lambda: answer.done() or not self._running)
            if answer.done():
                return answer.result()
            self._running = True
            # Otherwise steady callers fall into two groups that take turns, and each pays the fixed costs.
            self._gathered.wait_for(lambda: len(self._waiting) >= self._crowd, self._patience - time.monotonic())
            batch, self._waiting = self._waiting, []
        started = time.monotonic()
        try:
            for (_, future), result in zip(batch, self._run([item for item, _ in batch]), strict=True):
                future.set_result(result)
        except BaseException as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
        finally:
            with self._turn:
                now = time.monotonic()
                self._patience = now + min(now - started, _LONGEST_LINGER)
                self._running, self._crowd = False, len(batch) + len(self._waiting)
                self._turn.notify_all()
        return answer.result()
