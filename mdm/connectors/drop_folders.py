"""Places where machines leave files for each other: a shared folder, an S3 bucket or an SFTP server."""

import posixpath
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from stat import S_ISDIR
from typing import TYPE_CHECKING, Any, Protocol

from mdm.connectors.stores import FileAddress
from mdm.model.errors import ConfigError, PassingError
from mdm.model.locations import Location, scheme_of

if TYPE_CHECKING:
    from paramiko import SFTPClient


class DropFolder(Protocol):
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


@dataclass(frozen=True)
class _Bucket:
    client: Any
    bucket: str
    root: str

    def put(self, file: Path, name: str) -> None:
        with file.open("rb") as content:
            self.client.upload_fileobj(content, self.bucket, posixpath.join(self.root, name))

    def get(self, name: str, file: Path) -> None:
        body = self.client.get_object(Bucket=self.bucket, Key=posixpath.join(self.root, name))["Body"]
        with file.open("wb") as copy:
            copy.writelines(body.iter_chunks(1 << 20))

    def clear(self, folder: str) -> None:
        listing = self.client.get_paginator("list_objects_v2")
        for page in listing.paginate(Bucket=self.bucket, Prefix=posixpath.join(self.root, folder, "")):
            if keys := [{"Key": item["Key"]} for item in page.get("Contents", [])]:
                # S3 answers 200 even where it has kept some.
                for kept in self.client.delete_objects(Bucket=self.bucket, Delete={"Objects": keys}).get("Errors", ()):
                    fault = ConfigError if kept["Code"] == "AccessDenied" else PassingError
                    raise fault(
                        f"s3://{self.bucket}/{kept['Key']} holds personal data, and cannot be deleted: {kept['Code']}."
                    )


@dataclass(frozen=True)
class _Server:
    client: "SFTPClient"
    root: PurePosixPath
    turn: threading.Lock = field(default_factory=threading.Lock)
    """A connection serves one thread at a time."""

    def put(self, file: Path, name: str) -> None:
        with self.turn:
            for folder in reversed(PurePosixPath(name).parents[:-1]):
                with suppress(OSError):  # It exists, or the upload will say what is wrong.
                    self.client.mkdir(str(self.root / folder), 0o700)
            self.client.put(str(file), str(self.root / name))

    def get(self, name: str, file: Path) -> None:
        with self.turn:
            self.client.get(str(self.root / name), str(file), max_concurrent_prefetch_requests=256)

    def clear(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            for entry in self.client.listdir_attr(str(self.root / folder)):
                if S_ISDIR(entry.st_mode or 0):
                    self.clear(f"{folder}/{entry.filename}")
                else:
                    self.client.remove(str(self.root / folder / entry.filename))
            self.client.rmdir(str(self.root / folder))


@contextmanager
def open_drop_folder(location: Location, hub: Path) -> Iterator[DropFolder]:
    scheme = scheme_of(location.path)
    if scheme == "s3":
        from mdm.connectors.s3 import s3_client

        bucket, _, root = location.path.partition("://")[2].partition("/")
        with s3_client(location, hub) as s3:
            yield _Bucket(s3, bucket, root)
    elif scheme == "sftp":
        from mdm.connectors.sftp import sftp_client

        with sftp_client(location, hub) as sftp:
            yield _Server(sftp, PurePosixPath(FileAddress.of(location).path))
    elif (folder := hub / location.path.removeprefix("file://")).is_dir():
        yield _Folder(folder)
    else:
        raise ConfigError(f"The exchange folder {folder} does not exist. Every machine must mount it at that path.")
