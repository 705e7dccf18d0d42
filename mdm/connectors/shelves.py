"""Places where machines leave files for each other: a shared folder, an S3 bucket or an SFTP server."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from mdm.model.errors import ConfigError
from mdm.model.locations import Location, scheme_of


class Shelf(Protocol):
    """Names are relative, with `/` between folders."""

    def put(self, file: Path, name: str) -> None: ...

    def get(self, name: str, file: Path) -> None: ...

    def clear(self, folder: str) -> None:
        """Deletes a folder with all that it holds, if it is there."""


@dataclass(frozen=True)
class _Folder:
    root: Path

    def put(self, file: Path, name: str) -> None:
        (self.root / Path(name).parts[0]).mkdir(mode=0o700, exist_ok=True)
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, self.root / name)

    def get(self, name: str, file: Path) -> None:
        shutil.copyfile(self.root / name, file)

    def clear(self, folder: str) -> None:
        shutil.rmtree(self.root / folder, ignore_errors=True)


@contextmanager
def open_shelf(location: Location, hub: Path) -> Iterator[Shelf]:
    if scheme_of(location.path) == "file":
        if not (root := hub / location.path).is_dir():
            raise ConfigError(f"The exchange folder {root} does not exist. Every machine must mount it at that path.")
        yield _Folder(root)
