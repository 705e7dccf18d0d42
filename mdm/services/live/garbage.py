"""Keeps Python's garbage collector out of the way of a writer, and of a command that is starting."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A run frees next to nothing until it ends, and looking for garbage meanwhile would take a fifth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """For a command's heavy imports. Modules last as long as the process, so the collector need never visit them."""
    with collector_paused():
        yield
        gc.freeze()
