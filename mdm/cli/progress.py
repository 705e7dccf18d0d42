"""A run's progress in the terminal."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mdm.cli.terminal import say

Show = Callable[[str, str, bool], None]
"""Takes the step, a message, and whether that is of something finished."""


@contextmanager
def progress_display() -> Iterator[Show]:
    """A line for each finished step. A terminal shows the work in hand beneath them; a log file gets every line."""
    if not sys.stderr.isatty():
        yield lambda step, message, _: say(f"{step:<8} {message}")
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    live = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
    task = live.add_task("starting")

    def show(step: str, message: str, done: bool) -> None:
        if done:
            live.console.print(f"{step:<8} {message}", markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            live.update(task, description=f"{step:<8} {message}")

    with live:
        yield show


class _Steps(logging.Handler):
    def __init__(self, show: Show) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        if step := vars(record).get("step"):
            self._show(step, record.getMessage(), vars(record)["done"])


@contextmanager
def showing_progress() -> Iterator[None]:
    """That of a flow. Enter it after Prefect's import, which sets up its loggers anew."""
    with progress_display() as show:
        loggers, steps = [logging.getLogger(f"prefect.{kind}_runs") for kind in ("flow", "task")], _Steps(show)
        for logger in loggers:
            logger.addHandler(steps)
        try:
            yield
        finally:
            for logger in loggers:
                logger.removeHandler(steps)
