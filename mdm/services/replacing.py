"""Writing a stage's file so that a reader sees all of it or none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from uuid import uuid4

from mdm.model.errors import PassingError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary file to write, private whatever the umask, and renames it if all goes well."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.touch(mode=0o600)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """For a file that several may write at once. If it is deleted while it is written, it does not appear."""
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        partial.touch(mode=0o600)
        with partial.open("wb") as file:
            yield file
        try:
            partial.replace(path)
        except FileNotFoundError:
            raise PassingError(f"{path.name} was deleted while it was written, as by an erasure. Try again.") from None
    finally:
        partial.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """A file's new name is on disk only after this."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
