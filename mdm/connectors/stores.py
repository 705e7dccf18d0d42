"""Places that hold files, each an fsspec file system: finding the files of a pattern, and copying files in and out."""

import os
import posixpath
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, cast
from urllib.parse import unquote, urlsplit

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem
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


@dataclass(frozen=True)
class Store:
    system: AbstractFileSystem
    pattern: str
    """What a source reads, or the folder that `put`, `get` and `clear` work in."""
    server: str = ""
    """Its address, for messages. Empty on this machine."""
    folder: str = ""
    """Where a relative name starts."""
    settle_seconds: float | None = None
    """The default, where the kind of store has one."""
    _turn: threading.Lock = field(default_factory=threading.Lock)
    """A connection serves one thread at a time."""

    def file(self, name: str) -> RemoteFile | None:
        """None unless the name is a file's."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if (about := self.system.info(self._path(name)))["type"] == "file":
                modified = about["mtime"] if self.server else datetime.fromtimestamp(about["mtime"], UTC)
                return RemoteFile(name=name, size=about["size"] or 0, modified=modified)
        return None

    def fetch(self, name: str, scratch: Path) -> Path:
        """The file on this machine: itself, or a copy in `scratch`."""
        if not self.server:
            return Path(self._path(name))
        self.system.get_file(name, str(copy := scratch / posixpath.basename(name)))
        return copy

    def label(self, name: str) -> str:
        return f"{self.server}/{name.lstrip('/')}" if self.server else str(Path(self._path(name)))

    def put(self, file: Path, name: str) -> None:
        with self._turn:
            with suppress(FileExistsError):
                self.system.mkdir(self._path(self.pattern, name.partition("/")[0]), create_parents=False, mode=0o700)
            self.system.makedirs(posixpath.dirname(path := self._path(self.pattern, name)), exist_ok=True)
            self.system.put_file(str(file), path)

    def get(self, name: str, file: Path) -> None:
        with self._turn:
            self.system.get_file(self._path(self.pattern, name), str(file))

    def clear(self, folder: str) -> None:
        """Deletes a folder with all that it holds, if it is there."""
        with suppress(FileNotFoundError):
            self.system.ls(path := self._path(self.pattern, folder))  # `rm` takes any fault for "no such folder".
            self.system.rm(path, recursive=True)

    def files(self) -> list[RemoteFile]:
        if exact := self.file(self.pattern):
            return [exact]
        steps = [step for step in self.pattern.split("/") if step]
        root = "/" * self.pattern.startswith("/")
        names = set(self._expand(root, steps, 0)) if is_pattern(self.pattern) else set()
        names = names or {posixpath.join(self.pattern, name) for name in self._names(self.pattern) if is_data(name)}
        return [file for name in sorted(names) if (file := self.file(name))]

    def _path(self, *names: str) -> str:
        return posixpath.join(self.folder, *names)

    def _names(self, folder: str) -> list[str]:
        """What a folder holds; nothing if there is no such folder."""
        try:
            paths = [] if self.file(folder) else self.system.ls(self._path(folder), detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except PermissionError as error:
            raise InputError(f"{self.label(folder)} cannot be read: {error.strerror}.") from None
        return [posixpath.basename(path) for path in paths]

    def _expand(self, folder: str, steps: list[str], depth: int) -> Iterator[str]:
        """fsspec's `glob` passes over a folder that it cannot read, which a sync would take for deletions."""
        step, *rest = steps
        if step == "**":
            yield from self._expand(folder, rest or ["*"], depth)
        names = [step]
        if is_pattern(step):
            names = [name for name in self._names(folder) if fnmatchcase(name, step) and is_data(name)]
        for path in (posixpath.join(folder, name) for name in names):
            if step == "**" and depth < _DEEPEST:
                yield from self._expand(path, steps, depth + 1)
            elif step != "**":
                yield from self._expand(path, rest, depth) if rest else [path]


def open_store(location: Location, folder: Path) -> AbstractContextManager[Store]:
    """A kind of server is one module here with `open_store(location, folder)`."""
    if (scheme := scheme_of(location.path)) == "file":
        pattern = os.path.expanduser(location.path.removeprefix("file://"))  # noqa: PTH111
        return nullcontext(Store(LocalFileSystem(), pattern, folder=str(folder)))
    module = import_module(f"mdm.connectors.{_MODULES[scheme]}")
    return cast(Callable[[Location, Path], AbstractContextManager[Store]], module.open_store)(location, folder)


def settled_files(store: Store, location: Location, default_seconds: float = 0) -> list[RemoteFile]:
    """Recent files are watched rather than judged by their age, because a server's clock may be ahead of ours."""
    choices = (location.connection.settle_seconds, store.settle_seconds, default_seconds)
    seconds, files, now = next(choice for choice in choices if choice is not None), store.files(), time.time()
    # Some servers give times in whole seconds.
    written = {file.name: file.modified.timestamp() + (not file.modified.microsecond) for file in files}
    waits = {name: min(seconds, latest + seconds - now) for name, latest in written.items()}
    if (longest := max(waits.values(), default=0)) <= 0:
        return files
    time.sleep(longest)
    return [
        file.model_copy(update={"settled": waits[file.name] <= 0 or file.is_same(store.file(file.name))})
        for file in files
    ]
