"""The backup file: a ZIP archive of Parquet tables and the hub's files, with a manifest of their digests."""

import hashlib
import io
import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

import polars as pl
from pydantic import BaseModel

from mdm.model.errors import InputError
from mdm.model.formats import BACKUP, FormatError
from mdm.services.hub import CONFIG_NAME
from mdm.store import schema
from mdm.store.counters import Counters

_MANIFEST, _FILES = "manifest.json", "hub/"


class Manifest(BaseModel):
    format: int = BACKUP.current
    revision: str
    """Of the database's schema."""
    taken_at: datetime
    hub: Path
    counters: Counters = Counters()
    last_commit: tuple[int, datetime] | None = None
    """The last transaction and its time, by which a later state of the same database is known."""
    rows: dict[str, int] = {}
    members: dict[str, str] = {}
    """The SHA-256 of each."""


class ArchiveWriter:
    def __init__(self, archive: ZipFile, manifest: Manifest) -> None:
        self._archive, self.manifest = archive, manifest

    def add_rows(self, table: str, rows: pl.DataFrame) -> None:
        rows.write_parquet(buffer := io.BytesIO(), compression="zstd", compression_level=1, statistics=False)
        done = self.manifest.rows.get(table, 0)
        if rows.height:
            self._add(f"tables/{table}/{done:012}.parquet", buffer.getvalue())
        self.manifest.rows[table] = done + rows.height

    def add_file(self, name: str, content: bytes) -> None:
        self._add(_FILES + name, content)

    def finish(self) -> None:
        self._archive.writestr(_MANIFEST, self.manifest.model_dump_json(indent=1))

    def _add(self, name: str, content: bytes) -> None:
        self._archive.writestr(name, content)
        self.manifest.members[name] = hashlib.sha256(content).hexdigest()


class Archive:
    """Opening one reads all of it, and refuses it if a byte is wrong."""

    def __init__(self, path: Path) -> None:
        with path.open("rb"):  # So that a wrong name is not told as damage.
            self.path = path
        try:
            self._zip = ZipFile(path)
            self.manifest = Manifest.model_validate(BACKUP.upgraded(json.loads(self._zip.read(_MANIFEST))))
            for name, digest in self.manifest.members.items():
                if hashlib.sha256(self._zip.read(name)).hexdigest() != digest:
                    raise BadZipFile
            if CONFIG_NAME not in self.files or any(map(_leads_out, self.manifest.members)):
                raise BadZipFile
        except (BadZipFile, KeyError, ValueError, EOFError, OSError, RuntimeError):
            raise InputError(f"{path} is damaged, cut short or not a backup. Nothing was changed.") from None
        self._check_schema()

    def _check_schema(self) -> None:
        if (revision := self.manifest.revision) != schema.REVISION:
            from mdm.store.migrations import revisions

            if revision not in revisions():
                raise FormatError(
                    f"The database in {self.path} has format {revision}, which a newer release wrote. "
                    "Upgrade this installation."
                )

    def close(self) -> None:
        self._zip.close()

    @property
    def files(self) -> list[str]:
        return [name.removeprefix(_FILES) for name in self.manifest.members if name.startswith(_FILES)]

    def file(self, name: str) -> bytes:
        return self._zip.read(_FILES + name)

    def rows(self, table: str) -> Iterator[pl.DataFrame]:
        for name in self.manifest.members:
            if name.startswith(f"tables/{table}/"):
                yield from pl.read_parquet(self._zip.read(name)).iter_slices(100_000)


def _leads_out(name: str) -> bool:
    path = PurePosixPath(name.removeprefix(_FILES))
    return path.is_absolute() or ".." in path.parts
