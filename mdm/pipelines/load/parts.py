"""Work in parts that any thread, process or machine can do. A part reads files and leaves a folder of files."""

import json
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar, cast

from mdm.model.config import HubConfig
from mdm.model.plugins import forget_plugin_files, use_hub_folder

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path
    """Named after its contents, so that a worker left over from another run cannot write into it."""
    work: Callable[["PartContext", int], None]
    parts: int
    inputs: tuple[str, ...]
    """The files within the folder that the parts read."""
    rules: str
    """From `HubConfig.rules`."""
    hub: Path
    family: str = ""
    """The jobs of one family share what a process remembers."""

    @property
    def key(self) -> object:
        return self.folder, self.family or self.name

    def output(self, part: int) -> Path:
        """It exists once the part is done."""
        return self.folder / f"{self.name}-{part}"

    def unfinished(self) -> list[int]:
        return [part for part in range(self.parts) if not self.output(part).exists()]


@dataclass(frozen=True)
class PartContext:
    """What a part is done with."""

    config: Callable[[], HubConfig]
    file: Callable[[str], Path]
    """Gives one of the job's inputs as a local file."""
    out: Path
    key: object = None
    """The job's, for `remembered`."""


_memory: dict[object, Any] = {}
_remembering = threading.RLock()


def remembered(key: object, make: Callable[[], T]) -> T:
    """What a job's parts share within a process. Only the last is kept, as it may fill most of the memory."""
    with _remembering:
        if key not in _memory:
            _memory.clear()
            _memory[key] = make()
        return cast(T, _memory[key])


def forget() -> None:
    with _remembering:
        _memory.clear()


class _Turns:
    """Plug-ins belong to a whole process, while a Dask worker lives through edits and may serve several hubs."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._folder: Path | None = None
        self._busy = 0

    @contextmanager
    def __call__(self, job: Job) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._folder == job.folder or not self._busy)
            if self._folder != job.folder:
                forget_plugin_files()
            self._folder, self._busy = job.folder, self._busy + 1
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()


turn_of = _Turns()


def job_config(job: Job, hub: Path) -> HubConfig:
    use_hub_folder(hub)
    return HubConfig.from_rules(json.loads(job.rules), hub)


def flush(file: Path) -> None:
    """A later run trusts it, even after a power cut."""
    with file.open("rb") as written:
        os.fsync(written.fileno())


@contextmanager
def finishing(job: Job, part: int) -> Iterator[Path]:
    """Gives a folder to fill, which becomes the part's output unless another worker's got there first."""
    partial = Path(mkdtemp(prefix=".partial-", dir=job.folder))
    try:
        yield partial
        for file in partial.iterdir():
            flush(file)
        try:
            partial.rename(job.output(part))
        except OSError:
            if not job.output(part).exists():
                raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def do_part(job: Job, part: int) -> None:
    """For a worker that reaches the hub's folder."""
    with turn_of(job), finishing(job, part) as out:
        job.work(PartContext(lambda: job_config(job, job.hub), job.folder.joinpath, out, job.key), part)
