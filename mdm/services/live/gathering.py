"""Concurrent calls gathered into batches, so that they share one lock, one pool and one commit."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Gatherer(Generic[Item, Answer]):
    """Whoever finds no batch running runs one for all who wait. A lone caller waits for nobody."""

    def __init__(self, run: Callable[[list[Item]], Sequence[Answer]]) -> None:
        self._run = run
        self._turn = threading.Condition()
        self._waiting: list[tuple[Item, Future[Answer]]] = []
        self._running = False

    def __call__(self, item: Item) -> Answer:
        answer: Future[Answer] = Future()
        with self._turn:
            self._waiting.append((item, answer))
            self._turn.wait_for(lambda: answer.done() or not self._running)
            if answer.done():
                return answer.result()
            batch, self._waiting, self._running = self._waiting, [], True
        try:
            for (_, future), own in zip(batch, self._run([item for item, _ in batch]), strict=True):
                future.set_result(own)
        except BaseException as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
        finally:
            with self._turn:
                self._running = False
                self._turn.notify_all()
        return answer.result()
