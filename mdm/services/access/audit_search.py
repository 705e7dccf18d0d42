"""Reading the audit log, and finding where it has been tampered with."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, RowMapping, Select, exists, func, select, tuple_

from mdm.model.access import Caller
from mdm.model.counts import count_of
from mdm.services.access.audit_log import AuditLog
from mdm.services.access.guard import Access
from mdm.services.hub_key import digest
from mdm.store.audit import entries, subjects
from mdm.store.database import Database
from mdm.store.families import family_of
from mdm.store.live_queries import ENTITIES_BY_EUID, fetch
from mdm.store.statements import among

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


@dataclass(frozen=True)
class Question:
    euids: Collection[str] | None = None
    actor: str | None = None
    action: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    bulk_reads_of: str | None = None
    """An entity type. With `euids`, also the reads that may have held them, and were too large to name any."""

    def query(self) -> Select[Any]:
        query = select(entries).order_by(entries.c.at.desc(), entries.c.entry_id.desc())
        if self.euids is not None:
            # With OR in place of the union, either database would read the whole log.
            named = select(subjects.c.entry_id).where(subjects.c.euid.in_(self.euids))
            about = named.union(_bulk_reads(self.bulk_reads_of)) if self.bulk_reads_of else named
            query = query.where(entries.c.entry_id.in_(about))
        for column, wanted in ((entries.c.actor, self.actor), (entries.c.action, self.action)):
            query = query.where(column == wanted) if wanted else query
        query = query.where(entries.c.at >= self.start) if self.start else query
        return query.where(entries.c.at < self.end) if self.end else query


def _bulk_reads(entity_type: str) -> Select[int]:
    own = entries.alias().c
    is_query = own.action.in_(["query", "reveal"]) & own.what.startswith("query")
    is_copy = own.action.in_(["export", "backup"]) & own.what.is_distinct_from("audit log")
    of_type = own.entity_type.is_(None) | (own.entity_type == entity_type)
    return select(own.entry_id).where(is_query | is_copy, of_type, ~exists().where(subjects.c.entry_id == own.entry_id))


@dataclass
class Verdict:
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
    query = question.query().offset(offset).limit(limit)
    if before:
        query = query.where(tuple_(entries.c.at, entries.c.entry_id) < (before.at, before.entry_id))
    with log.database.reading() as connection:
        rows = connection.execute(query).mappings().all()
        return [
            Line(**row, address=_address(row["detail"]), euids=euids, fault=fault)
            for row, euids, fault in _checked(connection, log, rows)
        ]


def whole_log(log: AuditLog, question: Question) -> Iterator[Line]:
    lines = search_log(log, question, 0, _STEP)
    while lines:
        yield from lines
        lines = search_log(log, question, 0, _STEP, lines[-1])


def verify_log(log: AuditLog) -> Verdict:
    verdict, last, witnessed = Verdict(), 0, log.witnessed()
    while True:
        with log.database.reading() as connection:
            later = select(entries).where(entries.c.entry_id > last) if last else select(entries)
            if not (rows := connection.execute(later.order_by(entries.c.entry_id).limit(_STEP)).mappings().all()):
                break
            for row, _, fault in _checked(connection, log, rows):
                verdict.note(_missing(last, row["entry_id"] - 1) or fault)
                last = row["entry_id"]
                verdict.entries += 1
                verdict.erased += bool(row["detail_digest"] and not row["detail"])
    verdict.note(_missing(last, witnessed.entry_id))
    return verdict


def verify_and_record(access: Access, caller: Caller) -> Verdict:
    verdict = verify_log(access.log)
    access.audit(caller, "verify", what=str(verdict))
    return verdict


def log_size(log: AuditLog) -> int:
    with log.database.glancing() as connection:
        return connection.scalar(select(func.max(entries.c.entry_id))) or 0


def merged_euids(index: Database, euid: str) -> list[str]:
    """Every EUID that is now the same entity as this one, its survivor's first. Empty if it was never issued."""
    with index.reading() as connection:
        found = fetch(connection, ENTITIES_BY_EUID, [euid])
        return [own.euid for row in found for own in family_of(connection, row)]


def _checked(
    connection: Connection, log: AuditLog, rows: Sequence[RowMapping]
) -> Iterator[tuple[RowMapping, list[str], str | None]]:
    seals, euids = {row["entry_id"]: row["seal"] for row in rows}, defaultdict(list)
    named = select(subjects).where(among(subjects.c.entry_id)).order_by(subjects.c.euid)
    for number, euid in connection.execute(named, {"wanted": list(seals)}):
        euids[number].append(euid)
    earlier = select(entries.c.entry_id, entries.c.seal).where(among(entries.c.entry_id))
    for number, seal in connection.execute(earlier, {"wanted": [own - 1 for own in seals if own - 1 not in seals]}):
        seals[number] = seal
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
