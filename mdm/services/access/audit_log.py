"""Adding to the audit log. Each entry's seal covers the one before it.

The file `access/audit-head` notes the last entry, so that not even that can be removed unseen. The caller's address is
in a payload that an erasure can remove, since the seal covers only its salted digest.
"""

import json
import os
import re
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from mdm.services.batching import Gatherer
from mdm.services.hub_key import HubKey, digest
from mdm.store.audit import add_if_next, entries, last_entry, subjects, take_turn
from mdm.store.database import Connection, Database

_IN_ORDER = itemgetter(*entries.columns.keys())
_SEALED = ("entry_id", "actor", "via", "action", "entity_type", "what", "detail_digest")


@dataclass(frozen=True)
class AuditEntry:
    actor: str
    via: str
    action: str
    entity_type: str | None = None
    euids: Collection[str] = ()
    what: str | None = None
    """Never a personal value."""
    detail: Mapping[str, str] = field(default_factory=dict)
    """Whatever may have to be erased."""
    at: datetime | None = None


class Head(NamedTuple):
    entry_id: int = 0
    seal: str = ""


class AuditLog:
    def __init__(self, database: Database, key: HubKey, folder: Path) -> None:
        self.database, self._key, self._witness = database, key, folder / "audit-head"
        self._gathered = Gatherer(self._commit)

    def record(self, *new: AuditEntry) -> None:
        """Returns once the entries are committed. Concurrent callers share a commit."""
        self._gathered(new)

    def append(self, connection: Connection, new: Sequence[AuditEntry]) -> Head:
        """Within the caller's transaction. Give the result to `witness` after the commit."""
        take_turn(connection, "audit")
        # Where the last entries were removed, going on from the witness leaves the gap there for good.
        head = max(self.witnessed(), Head(*last_entry(connection)))
        rows, named = [], []
        for entry in new:
            row, euids, head = self._following(head, entry)
            rows.append(_IN_ORDER(row))
            named += [(head.entry_id, euid) for euid in euids]
        for table, values in ((entries, rows), (subjects, named)):
            if values:
                self.database.backend.write_rows(connection, table, values, False)
        return head

    def seal(self, previous: str, row: Mapping[Any, Any], euids: Iterable[str]) -> str:
        at = row["at"].astimezone(UTC).isoformat(timespec="microseconds")
        return self._key.sign("audit", json.dumps([previous, at, *(row[name] for name in _SEALED), sorted(euids)]))

    def witness(self, head: Head) -> None:
        """Notes the last entry outside the database, so that cutting the log short shows."""
        if head > self.witnessed():
            descriptor = os.open(self._witness, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.pwrite(descriptor, f"{head.entry_id:020} {head.seal}\n".encode(), 0)
            finally:
                os.close(descriptor)

    def witnessed(self) -> Head:
        try:
            found = re.fullmatch(rb"(\d{20}) ([0-9a-f]{64})\n", self._witness.read_bytes())
        except FileNotFoundError:
            found = None
        return Head(int(found[1]), found[2].decode()) if found else Head()

    def _commit(self, calls: list[tuple[AuditEntry, ...]]) -> list[None]:
        new = [entry for call in calls for entry in call]
        if len(new) == 1 and self.database.engine.name == "postgresql":
            # The witness nearly always knows the last entry, which saves a lone read five trips to the server.
            row, euids, head = self._following(self.witnessed(), new[0])
            with self.database.glancing() as connection:
                if add_if_next(connection, row, euids):
                    self.witness(head)
                    return [None]
        with self.database.writing() as connection:
            head = self.append(connection, new)
        self.witness(head)
        return [None] * len(calls)

    def _following(self, head: Head, entry: AuditEntry) -> tuple[dict[str, Any], set[str], Head]:
        detail = json.dumps({"salt": secrets.token_hex(16), **entry.detail}) if entry.detail else None
        row = {
            "entry_id": head.entry_id + 1,
            "at": entry.at or datetime.now(UTC),
            "actor": _storable(entry.actor),
            "via": entry.via,
            "action": entry.action,
            "entity_type": entry.entity_type,
            "what": entry.what and _storable(entry.what),
            "detail": detail,
            "detail_digest": detail and digest(detail),
        }
        euids = set(map(_storable, entry.euids))
        seal = self.seal(head.seal, row, euids)
        return row | {"seal": seal}, euids, Head(head.entry_id + 1, seal)


def _storable(text: str) -> str:
    return text[:500].replace("\0", "").encode(errors="replace").decode()
