"""Carries a job's files between the hub and workers that share no disk with it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from mdm.connectors.stores import Store, open_store
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.locations import Location
from mdm.pipelines.fingerprints import named_files
from mdm.pipelines.load.parts import Job, PartContext, finishing, job_config, turn_of
from mdm.pipelines.manifest import digest
from mdm.services.hub import Hub


@dataclass(frozen=True)
class Exchange:
    location: Location
    hub: Path
    prefix: str
    """The hub's own corner, which is all that it ever deletes."""
    hub_files: tuple[str, ...]
    """The word lists and plug-ins that `mdm.yaml` names by relative paths."""
    left: dict[str, str] = field(default_factory=dict)
    """Where workers left the outputs of finished parts, which later jobs need not be sent."""

    @classmethod
    def of(cls, hub: Hub) -> "Exchange | None":
        operations = hub.config.operations
        if not (operations.on_dask and operations.exchange):
            return None
        # Hubs on different machines may well have the same path.
        if not (mark := hub.work / "exchange-id").exists():
            mark.write_text(uuid4().hex)
        files = tuple(name for name in named_files(hub) if not Path(name).is_absolute())
        return cls(operations.exchange, hub.folder, f"mdm-{digest(hub.folder, mark.read_text())[:16]}", files)

    def send(self, job: Job) -> None:
        with self._drop() as drop:
            if not any(name.startswith(self._name(job, "")) for name in self.left):
                self.left.clear()
                drop.clear(self.prefix)
            for number, name in enumerate(self.hub_files):
                drop.put(self.hub / name, self._name(job, f"hub-{number}"))
            for name in job.inputs:
                if self._place(job, name) == self._name(job, name):
                    drop.put(job.folder / name, self._name(job, name))

    def do_part(self, job: Job, part: int) -> list[str]:
        """Runs on a worker, and leaves no personal data on its disk."""
        with turn_of(job), self._drop() as drop, TemporaryDirectory(prefix="mdm-") as scratch:

            def fetch(name: str, to: Path | None = None) -> Path:
                file = to or Path(scratch, "in", name)
                file.parent.mkdir(parents=True, exist_ok=True)
                drop.get(self._place(job, name), file)
                return file

            @cache
            def config() -> HubConfig:
                # As deep as the real one, so that a path with `..` stays inside.
                (hub := _kit(job).joinpath(*self.hub.parts[1:])).mkdir(parents=True, exist_ok=True)
                for number, name in enumerate(self.hub_files):
                    if not (hub / name).exists():
                        (hub / name).parent.mkdir(parents=True, exist_ok=True)
                        shutil.move(fetch(f"hub-{number}"), partial := hub / f"{name}.{uuid4().hex}")
                        partial.replace(hub / name)
                return job_config(job, hub)

            (out := Path(scratch, "out")).mkdir()
            job.work(PartContext(config, fetch, out, job.key), part)
            # A worker that was given up for lost may still be writing, so each attempt has names of its own.
            folder = self._name(job, f"out-{part}-{uuid4().hex}")
            for file in out.iterdir():
                drop.put(file, f"{folder}/{file.name}")
            return [f"{folder}/{file.name}" for file in out.iterdir()]

    def collect(self, job: Job, part: int, files: list[str]) -> None:
        with self._drop() as drop, finishing(job, part) as out:
            for name in files:
                drop.get(name, out / Path(name).name)
        for name in files[:1]:
            self.left[self._name(job, job.output(part).name)] = name.rpartition("/")[0]

    def clear(self) -> None:
        self.left.clear()
        with self._drop() as drop:
            drop.clear(self.prefix)

    def _place(self, job: Job, name: str) -> str:
        folder, _, file = self._name(job, name).rpartition("/")
        return f"{self.left.get(folder, folder)}/{file}"

    def _name(self, job: Job, name: str) -> str:
        return f"{self.prefix}/{job.folder.name}/{name}"

    @contextmanager
    def _drop(self) -> Iterator[Store]:
        with open_store(self.location, self.hub) as drop:
            if not drop.server and not (path := self.hub / drop.pattern).is_dir():
                raise ConfigError(f"The exchange folder {path} does not exist. Every machine must mount it there.")
            yield drop


def _kit(job: Job) -> Path:
    """Outlives the part, since what the process remembers may load a plug-in later."""
    return Path(_kits().name, job.folder.name)


@cache
def _kits() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="mdm-rules-")
