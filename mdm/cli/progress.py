"""A flow's progress in the terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


class _Display(logging.Handler):
    """A line for each finished step. A terminal shows the work in hand beneath them; a log file gets every line."""

    def __init__(self, live: Progress) -> None:
        super().__init__()
        self._live, self._task = live, live.add_task("starting")

    def emit(self, record: logging.LogRecord) -> None:
        if not (step := vars(record).get("step")):
            return
        line = f"{step:<8} {record.getMessage()}"
        if vars(record)["done"] or self._live.disable:
            self._live.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            self._live.update(self._task, description=line)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Enter it after Prefect's import, which sets up its loggers anew."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    live = Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal)
    loggers, display = [logging.getLogger(f"prefect.{kind}_runs") for kind in ("flow", "task")], _Display(live)
    for logger in loggers:
        logger.addHandler(display)
    try:
        with live:
            yield
    finally:
        for logger in loggers:
            logger.removeHandler(display)
