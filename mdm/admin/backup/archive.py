"""The backup file: a ZIP archive of Parquet tables and the hub's files, with a manifest of their digests."""

import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

import polars as pl
from nacl.exceptions import CryptoError
from nacl.pwhash import argon2id
from nacl.secret import Aead
from pydantic import BaseModel

from mdm.model.errors import InputError
from mdm.model.formats import BACKUP, FormatError
from mdm.services.hub import CONFIG_NAME
from mdm.store import schema
from mdm.store.counters import Counters

_MANIFEST, _FILES, _SALT = "manifest.json", "hub/", "salt"
_PASSES, _MEMORY = 3, 256 << 20
"""Of Argon2id. They are part of the format."""


class BackupManifest(BaseModel):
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
    variables_left_out: list[str] = []
    keys_left_out: list[str] = []
    """Files of the hub."""


def _cipher(passphrase: str, salt: bytes) -> Aead:
    return Aead(argon2id.kdf(Aead.KEY_SIZE, os.fsencode(passphrase), salt, _PASSES, _MEMORY))


class ArchiveWriter:
    def __init__(self, archive: ZipFile, manifest: BackupManifest, passphrase: str | None) -> None:
        self._archive, self.manifest, self._cipher = archive, manifest, None
        if passphrase:
            archive.writestr(_SALT, salt := os.urandom(argon2id.SALTBYTES))
            self._cipher = _cipher(passphrase, salt)

    def add_rows(self, table: str, rows: pl.DataFrame) -> None:
        rows.write_parquet(buffer := io.BytesIO(), compression="zstd", compression_level=1, statistics=False)
        done = self.manifest.rows.get(table, 0)
        if rows.height:
            self._add(f"tables/{table}/{done:012}.parquet", buffer.getvalue())
        self.manifest.rows[table] = done + rows.height

    def add_file(self, name: str, content: bytes) -> None:
        self._add(_FILES + name, content)

    def finish(self) -> None:
        self._write(_MANIFEST, self.manifest.model_dump_json(indent=1).encode())

    def _add(self, name: str, content: bytes) -> None:
        self._write(name, content)
        self.manifest.members[name] = hashlib.sha256(content).hexdigest()

    def _write(self, name: str, content: bytes) -> None:
        self._archive.writestr(name, self._cipher.encrypt(content) if self._cipher else content)


class Archive:
    """Opening one reads all of it, and refuses it if a byte is wrong. `passphrase` is asked only if one is needed."""

    def __init__(self, path: Path, passphrase: Callable[[], str] = str) -> None:
        with path.open("rb"):  # So that a wrong name is not told as damage.
            self.path = path
        try:
            self._zip = ZipFile(path)
            self._cipher = _cipher(passphrase(), self._zip.read(_SALT)) if _SALT in self._zip.namelist() else None
            self.manifest = self._manifest()
            for name, digest in self.manifest.members.items():
                if hashlib.sha256(self._read(name)).hexdigest() != digest:
                    raise BadZipFile
            if CONFIG_NAME not in self.files or any(map(_leads_out, self.manifest.members)):
                raise BadZipFile
        except (BadZipFile, KeyError, ValueError, EOFError, OSError, RuntimeError, CryptoError):
            raise InputError(f"{path} is damaged, cut short or not a backup. Nothing was changed.") from None
        self._check_schema()

    def _manifest(self) -> BackupManifest:
        try:
            return BackupManifest.model_validate(BACKUP.upgraded(json.loads(self._read(_MANIFEST))))
        except CryptoError:
            raise InputError(
                f"{self.path} is encrypted, and that is not its passphrase. Nothing was changed."
            ) from None

    def _read(self, name: str) -> bytes:
        content = self._zip.read(name)
        return self._cipher.decrypt(content) if self._cipher else content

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
        return self._read(_FILES + name)

    def rows(self, table: str) -> Iterator[pl.DataFrame]:
        for name in self.manifest.members:
            if name.startswith(f"tables/{table}/"):
                yield from pl.read_parquet(self._read(name)).iter_slices(100_000)


def _leads_out(name: str) -> bool:
    path = PurePosixPath(name.removeprefix(_FILES))
    return path.is_absolute() or ".." in path.parts
