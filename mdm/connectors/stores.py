"""Places that hold files, and finding the files of a pattern in them."""

import os
import posixpath
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple, cast
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict

from mdm.model.errors import ConfigError, InputError
from mdm.model.locations import Location, scheme_of

_MODULES = {"sftp": "sftp", "ftp": "ftp", "ftps": "ftp", "s3": "s3"}
_UNFINISHED = re.compile(r"^[._]|^~\$|\.(part|partial|filepart|tmp|temp|crdownload|uploading)$|~$", re.IGNORECASE)
_DEEPEST = 20


class RemoteFile(BaseModel):
    """One of a source's files, here or on a server."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    size: int
    modified: datetime
    settled: bool = True
    """False if it is still being written."""

    def is_same(self, other: "RemoteFile | None") -> bool:
        return other is not None and (self.size, self.modified) == (other.size, other.modified)


class FileAddress(NamedTuple):
    user: str | None
    host: str
    port: int | None
    path: str

    @classmethod
    def of(cls, location: Location) -> "FileAddress":
        """The path is taken as typed, since `?` belongs to a pattern. `/~/` starts from the user's own folder."""
        server, _, path = location.path.partition("://")[2].partition("/")
        try:
            parts = urlsplit(f"//{server}")
            user = location.connection.user or (parts.username and unquote(parts.username))
            if parts.hostname:
                return cls(user, parts.hostname, parts.port, path[2:] if path.startswith("~/") else f"/{path}")
        except ValueError:
            pass
        raise ConfigError(f"{location.where} should have the form {scheme_of(location.path)}://HOST:PORT/PATH.")


def is_pattern(text: str) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", text))


def is_data(name: str) -> bool:
    """Whether a pattern may take the file, which it does not if the name is a hidden or a temporary one."""
    return not _UNFINISHED.search(posixpath.basename(name)) and posixpath.basename(name) != "object.xml"


class Store(ABC):
    settle_seconds: float | None = None
    """The default, where the kind of store has one."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    @abstractmethod
    def file(self, name: str) -> RemoteFile | None:
        """None unless the name is a file's."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """What a folder holds; nothing if there is no such folder."""

    @abstractmethod
    def fetch(self, name: str, scratch: Path) -> Path:
        """The file on this machine: itself, or a copy in `scratch`."""

    def label(self, name: str) -> str:
        return name

    def files(self) -> list[RemoteFile]:
        if exact := self.file(self.pattern):
            return [exact]
        steps = [step for step in self.pattern.split("/") if step]
        root = "/" * self.pattern.startswith("/")
        names = set(self._expand(root, steps, 0)) if is_pattern(self.pattern) else set()
        names = names or {posixpath.join(self.pattern, name) for name in self.names(self.pattern) if is_data(name)}
        return [file for name in sorted(names) if (file := self.file(name))]

    def _expand(self, folder: str, steps: list[str], depth: int) -> Iterator[str]:
        step, *rest = steps
        if step == "**":
            yield from self._expand(folder, rest or ["*"], depth)
        names = [step]
        if is_pattern(step):
            names = [name for name in self.names(folder) if fnmatchcase(name, step) and is_data(name)]
        for path in (posixpath.join(folder, name) for name in names):
            if step == "**" and depth < _DEEPEST:
                yield from self._expand(path, steps, depth + 1)
            elif step != "**":
                yield from self._expand(path, rest, depth) if rest else [path]


class LocalStore(Store):
    def __init__(self, pattern: str, folder: Path) -> None:
        super().__init__(os.path.expanduser(pattern))  # noqa: PTH111
        self._folder = folder

    def file(self, name: str) -> RemoteFile | None:
        try:
            state = (self._folder / name).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        modified = datetime.fromtimestamp(state.st_mtime, UTC)
        return RemoteFile(name=name, size=state.st_size, modified=modified) if S_ISREG(state.st_mode) else None

    def names(self, folder: str) -> list[str]:
        try:
            return [path.name for path in (self._folder / folder).iterdir()]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise InputError(f"{self._folder / folder} cannot be read: {error.strerror}.") from None

    def fetch(self, name: str, scratch: Path) -> Path:
        return self._folder / name

    def label(self, name: str) -> str:
        return str(self._folder / name)


def open_store(location: Location, folder: Path) -> AbstractContextManager[Store]:
    """A kind of server is one module here with `open_store(location, folder)`."""
    if (scheme := scheme_of(location.path)) == "file":
        return nullcontext(LocalStore(location.path.removeprefix("file://"), folder))
    module = import_module(f"mdm.connectors.{_MODULES[scheme]}")
    return cast(Callable[[Location, Path], AbstractContextManager[Store]], module.open_store)(location, folder)


def settled_files(store: Store, location: Location, default_seconds: float = 0) -> list[RemoteFile]:
    """Recent files are watched rather than judged by their age, because a server's clock may be ahead of ours."""
    choices = (location.connection.settle_seconds, store.settle_seconds, default_seconds)
    seconds, files, now = next(choice for choice in choices if choice is not None), store.files(), time.time()
    # Some servers give times in whole seconds.
    waits = {file.name: min(seconds, file.modified.timestamp() + 1 + seconds - now) for file in files}
    if (longest := max(waits.values(), default=0)) <= 0:
        return files
    time.sleep(longest)
    return [
        file.model_copy(update={"settled": waits[file.name] <= 0 or file.is_same(store.file(file.name))})
        for file in files
    ]
