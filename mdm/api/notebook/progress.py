"""A line that says what long work is doing. Short work shows nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

_QUIET, _TICK = 2, 1
"""Seconds."""


@contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    stages, done, started = ["Reading"], Event(), time.monotonic()
    stream = sys.stderr

    def show() -> None:
        wait = _QUIET
        while not done.wait(wait):
            print(f"\r{stages[-1]}: {time.monotonic() - started:.0f} s".ljust(40), end="", file=stream, flush=True)
            wait = _TICK
        if wait == _TICK:
            print("\r".ljust(40), end="\r", file=stream, flush=True)

    (thread := Thread(target=show, daemon=True)).start()
    try:
        yield stages.append
    finally:
        done.set()
        thread.join()
