"""Reading the audit log, and finding where it has been tampered with."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import BaseModel

from mdm.model.access import Caller
from mdm.model.counts import count_of
from mdm.services.access.audit_log import AuditLog
from mdm.services.access.guard import Access
from mdm.services.hub_key import digest
from mdm.store.audit import entries
from mdm.store.audit_queries import SEALS, SUBJECTS, Question, actors, entries_after
from mdm.store.database import Connection, Row
from mdm.store.live_queries import fetch
from mdm.store.rows import highest

_STEP, _MOST_FAULTS = 5000, 20


class Line(BaseModel):
    entry_id: int
    at: datetime
    actor: str
    via: str
    action: str
    entity_type: str | None
    what: str | None
    address: str | None
    euids: list[str]
    fault: str | None

    @property
    def is_bulk(self) -> bool:
        """Of a line that was found by person: it names nobody, and may have held them."""
        return not self.euids and self.via != "index"


@dataclass
class AuditVerdict:
    entries: int = 0
    erased: int = 0
    faults: int = 0
    first_faults: list[str] = field(default_factory=list)

    def note(self, fault: str | None) -> None:
        if fault:
            self.faults += 1
            self.first_faults += [fault] * (self.faults <= _MOST_FAULTS)

    def __str__(self) -> str:
        if self.faults:
            return f"Tampered with in {count_of(self.faults, 'place')}. {' '.join(self.first_faults)}"
        erased = f" The details of {self.erased:,} have been erased." if self.erased else ""
        return f"Intact: all {self.entries:,} entries.{erased}"


def search_log(log: AuditLog, question: Question, offset: int, limit: int, before: Line | None = None) -> list[Line]:
    """Newest first. Each line's seal is checked on the way."""
    with log.database.reading() as connection:
        rows = question.ask(connection, offset, limit, (before.at, before.entry_id) if before else None)
        return [
            Line(**row, address=_address(row["detail"]), euids=euids, fault=fault)
            for row, euids, fault in _checked(connection, log, rows)
        ]


def whole_log(log: AuditLog, question: Question) -> Iterator[Line]:
    lines = search_log(log, question, 0, _STEP)
    while lines:
        yield from lines
        lines = search_log(log, question, 0, _STEP, lines[-1])


def verify_log(log: AuditLog) -> AuditVerdict:
    verdict, last, witnessed = AuditVerdict(), 0, log.witnessed()
    while True:
        with log.database.reading() as connection:
            if not (rows := entries_after(connection, last, _STEP)):
                break
            for row, _, fault in _checked(connection, log, rows):
                verdict.note(_missing(last, row["entry_id"] - 1) or fault)
                last = row["entry_id"]
                verdict.entries += 1
                verdict.erased += bool(row["detail_digest"] and not row["detail"])
    verdict.note(_missing(last, witnessed.entry_id))
    return verdict


def verify_and_record(access: Access, caller: Caller) -> AuditVerdict:
    verdict = verify_log(access.log)
    access.audit(caller, "verify", what=str(verdict))
    return verdict


def log_size(log: AuditLog) -> int:
    with log.database.glancing() as connection:
        return highest(connection, entries.c.entry_id)


def actors_in(log: AuditLog) -> Sequence[str]:
    with log.database.glancing() as connection:
        return actors(connection)


def _checked(connection: Connection, log: AuditLog, rows: Sequence[Row]) -> Iterator[tuple[Row, list[str], str | None]]:
    seals, euids = {row["entry_id"]: row["seal"] for row in rows}, defaultdict(list)
    for number, euid in fetch(connection, SUBJECTS, list(seals)):
        euids[number].append(euid)
    seals |= dict(fetch(connection, SEALS, [number - 1 for number in seals if number - 1 not in seals]))
    seals[0] = ""
    for row in rows:
        number, fault = row["entry_id"], None
        if number - 1 not in seals:
            fault = f"The entry before {number} is missing."
        elif row["seal"] != log.seal(seals[number - 1], row, euids[number]) or (
            row["detail"] and digest(row["detail"]) != row["detail_digest"]
        ):
            fault = f"Entry {number} does not match its seal."
        yield row, euids[number], fault


def _missing(after: int, until: int) -> str | None:
    if until <= after:
        return None
    return f"Entry {until} is missing." if until == after + 1 else f"Entries {after + 1} to {until} are missing."


def _address(detail: str | None) -> str | None:
    try:
        return str(json.loads(detail or "")["address"])
    except (ValueError, KeyError, TypeError):  # Erased, or tampered with.
        return None
