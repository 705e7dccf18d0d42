"""What a finished stage leaves behind, so that a later run can skip it."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from mdm.services.replacing import write_text

_NAME = "manifest.json"


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Manifest(BaseModel):
    """Written last, so a folder without one is unfinished. It passes through Prefect: no row values."""

    folder: Path
    inputs: str
    """A digest of all that the stage read."""
    files: dict[str, str]
    """Each file's SHA-256, by its path within the folder."""
    summary: dict[str, Any]
    seconds: float
    reused: bool = False

    @property
    def content(self) -> str:
        return digest(self.files)

    @classmethod
    def seal(cls, folder: Path, inputs: str, summary: dict[str, Any], seconds: float) -> Self:
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {str(path.relative_to(folder)): file_digest(path) for path in paths}
        manifest = cls(folder=folder, inputs=inputs, files=files, summary=summary, seconds=seconds)
        write_text(folder / _NAME, manifest.model_dump_json(indent=1, exclude={"reused"}))
        return manifest

    @classmethod
    def find(cls, folder: Path, inputs: str | None = None) -> Self | None:
        """The folder's manifest, if it was made from these inputs and its files are as they were."""
        try:
            manifest = cls.model_validate_json((folder / _NAME).read_bytes())
            if inputs not in (None, manifest.inputs):
                return None
            if any(file_digest(folder / name) != expected for name, expected in manifest.files.items()):
                return None
        except (FileNotFoundError, ValidationError):
            return None
        return manifest.model_copy(update={"folder": folder, "reused": True})  # The hub may have moved.


def start_afresh(folder: Path) -> None:
    if folder.exists():
        (folder / _NAME).unlink(missing_ok=True)
        shutil.rmtree(folder)
    folder.mkdir(mode=0o700, parents=True)


def once(folder: Path, inputs: str, make: Callable[[Path], dict[str, Any]]) -> Manifest:
    """Has `make` fill the folder and return a summary, unless it already did so from the same inputs."""
    if manifest := Manifest.find(folder, inputs):
        return manifest
    started = time.monotonic()
    start_afresh(folder)
    summary = make(folder)
    return Manifest.seal(folder, inputs, summary, time.monotonic() - started)
