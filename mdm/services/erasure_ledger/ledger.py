"""Erasures, legal holds and copies of the data. They are kept in files, so that no restore can take them back."""

import fcntl
import json
import os
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from mdm.model.errors import MdmError
from mdm.model.formats import LEDGER
from mdm.services.hub import Hub
from mdm.services.replacing import replacing

ERASURES = Path("access/erasures.jsonl")


def now() -> datetime:
    return datetime.now(UTC)


class LedgerEntry(BaseModel, defer_build=True):
    id: str = Field(default_factory=lambda: secrets.token_hex(5))
    changed_at: datetime = Field(default_factory=now)

    def line(self) -> str:
        return json.dumps({"format": LEDGER.current} | self.model_dump(mode="json"))


class Remaining(BaseModel, defer_build=True):
    """A place that may still hold the data, and that is not the hub's to change."""

    kind: Literal["source", "backup", "export", "file", "server"]
    where: str
    at: datetime | None = None


class Receipt(LedgerEntry):
    """It holds no value of the entity, and no local id."""

    entity_type: str
    euids: list[str]
    """The entity's own, then those that were merged into it."""
    erased_at: datetime = Field(default_factory=now)
    actor: str
    reason: str | None = None
    removed: dict[str, int] = {}
    remaining: list[Remaining] = []
    finished_at: datetime | None = None
    """None until the working files are cleared too."""
    rewritten_at: datetime | None = None
    """When the database's files were rewritten without its bytes. On PostgreSQL, None until housekeeping has run."""
    lifted_at: datetime | None = None
    """From then on, its records are accepted again."""


class Erasure(Receipt):
    marks: list[str] = []

    @property
    def receipt(self) -> Receipt:
        return Receipt(**self.model_dump(exclude={"marks"}))


class LegalHold(LedgerEntry):
    entity_type: str
    euid: str
    reason: str
    actor: str
    placed_at: datetime = Field(default_factory=now)
    released_at: datetime | None = None
    released_by: str | None = None


class MarkedHold(LegalHold):
    marks: list[str] = []
    """Of its records, so that it follows them through a split or a new load."""

    @property
    def hold(self) -> LegalHold:
        return LegalHold(**self.model_dump(exclude={"marks"}))


class MarkingKey(LedgerEntry):
    """What a hub folder made its marks of one entity type with. The hub's key cannot be worked out from it."""

    entity_type: str
    key: str


class Copy(LedgerEntry):
    """A file that the hub wrote for its user. Its id is its path."""

    kind: Literal["backup", "export", "dossier", "database"]


Kept = TypeVar("Kept", bound=LedgerEntry)


class Register(Generic[Kept]):
    """A file of entries, a line each."""

    def __init__(self, path: Path, kind: type[Kept]) -> None:
        self.path, self._kind = path, kind

    def parse(self, line: str | bytes) -> Kept:
        return self._kind.model_validate(LEDGER.upgraded(json.loads(line)))

    def read(self) -> list[Kept]:
        try:
            return [self.parse(line) for line in self.path.read_bytes().splitlines() if line.strip()]
        except FileNotFoundError:
            return []
        except ValueError:
            raise MdmError(f"{self.path} is damaged. Put back your latest copy of it.") from None

    def put(self, entry: Kept) -> None:
        entry.changed_at = max(now(), entry.changed_at + timedelta(microseconds=1))  # Machines' clocks differ.
        self.merge([entry], newer=True)

    def merge(self, entries: Iterable[Kept], newer: bool = False) -> None:
        """Of two states of an entry, the later stands. It is on disk when this returns."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            known = {entry.id: entry for entry in self.read()}
            for entry in entries:
                if newer or entry.id not in known or known[entry.id].changed_at < entry.changed_at:
                    known[entry.id] = entry
            if not known:
                return
            with replacing(self.path) as partial, partial.open("w") as file:
                for entry in known.values():
                    print(entry.line(), file=file)
                file.flush()
                os.fsync(file.fileno())
            os.fsync(folder)
        finally:
            os.close(folder)


class Ledger:
    def __init__(self, folder: Path) -> None:
        """`folder` is a hub's `access/`."""
        self.erasures = Register(folder / ERASURES.name, Erasure)
        self.holds = Register(folder / "legal-holds.jsonl", MarkedHold)
        self.copies = Register(folder / "copies.jsonl", Copy)
        self.keys = Register(folder / "marking-keys.jsonl", MarkingKey)
        self.shared: list[Register[Any]] = [self.keys, self.holds, self.erasures]
        """Those that the database has a copy of. Keys come first, so that no mark is ever here without its key."""

    @classmethod
    def of(cls, hub: Hub) -> "Ledger":
        return cls(hub.folder / "access")

    def merge(self, other: "Ledger") -> None:
        self.keys.merge(other.keys.read())
        self.erasures.merge(other.erasures.read())
        self.holds.merge(other.holds.read())
        self.copies.merge(other.copies.read())
