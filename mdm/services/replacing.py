"""Writing a stage's file so that a reader sees all of it or none."""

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
        with partial.open("wb") as file:
            yield file
        try:
            partial.replace(path)
        except FileNotFoundError:
            raise PassingError(f"{path.name} was deleted while it was written, as by an erasure. Try again.") from None
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
