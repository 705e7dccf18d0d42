"""Reading the audit log."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, RowMapping, Select, exists, select, tuple_

from mdm.store.audit import entries, subjects
from mdm.store.statements import among


@dataclass(frozen=True)
class Question:
    euids: Collection[str] | None = None
    actor: str | None = None
    action: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    bulk_reads_of: str | None = None
    """An entity type. With `euids`, also the reads that may have held them, and were too large to name any."""

    def ask(
        self, connection: Connection, offset: int, limit: int, before: tuple[datetime, int] | None
    ) -> Sequence[RowMapping]:
        """Newest first. `before` is the time and number of the last one read."""
        query = select(entries).order_by(entries.c.at.desc(), entries.c.entry_id.desc())
        if self.euids is not None:
            # With OR in place of the union, either database would read the whole log.
            named = select(subjects.c.entry_id).where(subjects.c.euid.in_(self.euids))
            about = named.union(_bulk_reads(self.bulk_reads_of)) if self.bulk_reads_of else named
            query = query.where(entries.c.entry_id.in_(about))
        for column, wanted in ((entries.c.actor, self.actor), (entries.c.action, self.action)):
            query = query.where(column == wanted) if wanted else query
        query = query.where(entries.c.at >= self.start) if self.start else query
        query = query.where(entries.c.at < self.end) if self.end else query
        query = query.where(tuple_(entries.c.at, entries.c.entry_id) < before) if before else query
        return connection.execute(query.offset(offset).limit(limit)).mappings().all()


def _bulk_reads(entity_type: str) -> Select[int]:
    entry = entries.alias().c
    is_query = entry.action.in_(["query", "reveal"]) & entry.what.startswith("query")
    is_copy = entry.action.in_(["export", "backup"]) & entry.what.is_distinct_from("audit log")
    of_type = entry.entity_type.is_(None) | (entry.entity_type == entity_type)
    return select(entry.entry_id).where(
        is_query | is_copy, of_type, ~exists().where(subjects.c.entry_id == entry.entry_id)
    )


def entries_after(connection: Connection, last: int, limit: int) -> Sequence[RowMapping]:
    """With 0, from the very first, so that a forged entry with a lower number is seen too."""
    later = select(entries).where(entries.c.entry_id > last) if last else select(entries)
    return connection.execute(later.order_by(entries.c.entry_id).limit(limit)).mappings().all()


SUBJECTS = select(subjects).where(among(subjects.c.entry_id)).order_by(subjects.c.euid)
SEALS = select(entries.c.entry_id, entries.c.seal).where(among(entries.c.entry_id))
