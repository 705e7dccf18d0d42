"""Reading the audit log."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    RowMapping,
    Select,
    and_,
    exists,
    func,
    or_,
    select,
    true,
    tuple_,
    union,
)

from mdm.store.audit import entries, subjects
from mdm.store.statements import among, one_of

_entry = entries.c


class Mention(NamedTuple):
    """An EUID, for as long as it meant the person. None leaves that end open."""

    euid: str
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Person:
    """What tells the entries about one entity."""

    mentions: Sequence[Mention]
    foreign_writes: Collection[str] = ()
    """Writes that name one of those EUIDs, but wrote a record that is now another entity's."""
    loads: Collection[str] = ()
    """Those that brought its records. They name no EUID."""
    entity_type: str | None = None
    held: tuple[datetime, datetime | None] | None = None
    """From its arrival to any erasure. A read of that time that was too large to name EUIDs may have held it."""

    @property
    def euids(self) -> list[str]:
        return list(dict.fromkeys(mention.euid for mention in self.mentions))

    def entry_ids(self) -> list[Select[int]]:
        entry = entries.alias().c
        # Grouped, since SQLite limits the terms of an OR, and one entity may have absorbed thousands.
        euids = defaultdict(list)
        for euid, *times in self.mentions:
            euids[tuple(times)].append(euid)
        during = (one_of(subjects.c.euid, group) & _between(entry.at, *times) for times, group in euids.items())
        named = select(subjects.c.entry_id).where(entry.entry_id == subjects.c.entry_id, or_(*during))
        found = [named.where((entry.via != "index") | ~one_of(entry.what, self.foreign_writes))]
        if self.loads:
            found.append(select(entry.entry_id).where(entry.action == "load", entry.what.in_(self.loads)))
        if self.held:
            is_query = entry.action.in_(["query", "reveal"]) & entry.what.startswith("query")
            is_copy = entry.action.in_(["export", "backup"]) & entry.what.is_distinct_from("audit log")
            of_type = entry.entity_type.is_(None) | (entry.entity_type == self.entity_type)
            is_bulk = ~exists().where(subjects.c.entry_id == entry.entry_id)
            bulk_reads = select(entry.entry_id).where(is_query | is_copy, of_type, is_bulk)
            found.append(bulk_reads.where(_between(entry.at, *self.held)))
        return found


def write_label(transaction_id: int) -> str:
    """The `what` of a write's entry."""
    return f"transaction {transaction_id}"


@dataclass(frozen=True)
class Question:
    people: Sequence[Person] = ()
    """Entries about any of them. With none, all entries."""
    actor: str | None = None
    """In any letter case."""
    action: str | None = None
    start: datetime | None = None
    end: datetime | None = None

    def ask(
        self, connection: Connection, offset: int, limit: int, before: tuple[datetime, int] | None
    ) -> Sequence[RowMapping]:
        """Newest first. `before` is the time and number of the last one read."""
        query = select(entries).order_by(_entry.at.desc(), _entry.entry_id.desc())
        if self.people:
            # With OR in place of the union, either database would read the whole log.
            query = query.where(_entry.entry_id.in_(union(*(ids for each in self.people for ids in each.entry_ids()))))
        if self.actor:
            spellings = [actor for actor in actors(connection) if actor.casefold() == self.actor.casefold()]
            query = query.where(_entry.actor.in_(spellings))
        query = query.where(_is_action(self.action)) if self.action else query
        query = query.where(_entry.at >= self.start) if self.start else query
        query = query.where(_entry.at < self.end) if self.end else query
        query = query.where(tuple_(_entry.at, _entry.entry_id) < before) if before else query
        return connection.execute(query.offset(offset).limit(limit)).mappings().all()


def _between(at: ColumnElement[datetime], since: datetime | None, until: datetime | None) -> ColumnElement[bool]:
    return and_(at >= since if since else true(), at <= until if until else true())


def _is_action(action: str) -> ColumnElement[bool]:
    """A read that revealed values is both that read and a reveal."""
    if action == "reveal":
        return (_entry.action == action) | ((_entry.action == "export") & _entry.what.contains(", revealing "))
    return (_entry.action == action) | ((_entry.action == "reveal") & _entry.what.startswith(action, autoescape=True))


def actors(connection: Connection) -> Sequence[str]:
    """All who are in the log. It steps through the index from name to name, where DISTINCT would read all of it."""
    found = select(func.min(_entry.actor).label("actor")).cte("actors", recursive=True)
    following = select(func.min(_entry.actor)).where(_entry.actor > found.c.actor).scalar_subquery()
    found = found.union_all(select(following).where(found.c.actor.is_not(None)))
    return connection.scalars(select(found.c.actor).where(found.c.actor.is_not(None))).all()


def entries_after(connection: Connection, last: int, limit: int) -> Sequence[RowMapping]:
    """With 0, from the very first, so that a forged entry with a lower number is seen too."""
    later = select(entries).where(entries.c.entry_id > last) if last else select(entries)
    return connection.execute(later.order_by(entries.c.entry_id).limit(limit)).mappings().all()


SUBJECTS = select(subjects).where(among(subjects.c.entry_id)).order_by(subjects.c.euid)
SEALS = select(entries.c.entry_id, entries.c.seal).where(among(entries.c.entry_id))
