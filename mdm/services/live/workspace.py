"""Where a writer decides. It reads what it needs, and what it changes stays here until it becomes a change set."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from mdm.services.live.commands import BaseCommand
from mdm.services.live.reader import Name, Reader
from mdm.services.live.reviews import Doubt, OpenReviews
from mdm.services.live.rules import Rules
from mdm.services.live.state import Change, Entity, Record, Version
from mdm.store import live_queries as queries
from mdm.store.backend import Backend
from mdm.store.counters import read_issued
from mdm.store.database import Connection
from mdm.store.live_rows import DuplicateRow, HoldRow, JudgementRow, LockRow, MatchRow, Row

AnyRow = TypeVar("AnyRow", bound=Row)


class Workspace(Reader):
    """It needs no lock, and writes nothing. It numbers new rows as if no other writer came first."""

    def __init__(self, connection: Connection, backend: Backend, rules: Rules) -> None:
        super().__init__(connection, backend, rules)
        self.start = read_issued(connection)
        self.counters, self._last = self.start.counters, dict(self.start.last)
        self.changes: list[Change] = []
        self.new_entities: list[Entity] = []
        self.changed_records: dict[Record, None] = {}
        self.changed_entities: dict[Entity, None] = {}
        """Those whose status or survivor changed."""
        self.added: dict[Row, None] = {}
        self.replaced: dict[Row, None] = {}
        self.matches: dict[int, list[MatchRow]] = defaultdict(list)
        """By record, under both of their ends. Only `read_matches` makes an entity's complete."""
        self.judgements: dict[int, list[JudgementRow]] = defaultdict(list)
        self.reviews = OpenReviews()
        """Only `read_reviews` makes an entity's complete."""
        self.doubts: list[Doubt] = []
        self.unreviewed: dict[int, int] = {}
        """The entities whose reviews have yet to follow them, each with the transaction that changed it."""
        self.may_merge = rules.stewardship.auto_merge
        """Whether matching may make two entities one."""
        self.found_generic = False
        """Whether its rules have gained generic values."""
        self.sought_names: set[Name] = set()
        self.sought_keys: list[tuple[Collection[int], int, list[tuple[int, int]]]] = []
        """Each look-up of keys, its limit and its answer. A record that gains such a name or key outdates the work."""
        self._rows: dict[tuple[type[Row], int], Any] = {}
        self._recalled = 0
        self._judged: set[int] = set()
        self._matched: set[int] = set()
        self._reviewed: set[int] = set()
        self._with_ended_locks: set[Entity] = set()

    def named(self, names: Collection[Name]) -> dict[Name, Record]:
        self.sought_names.update(names)
        return super().named(names)

    def key_holders(self, keys: Collection[int], most: int) -> list[tuple[int, int]]:
        found = super().key_holders(keys, most)
        self.sought_keys.append((keys, most, found))
        return found

    def recall_standard_values(self) -> None:
        """Of the stored records that have been read since the last call."""
        fresh, self._recalled = islice(self.records.items(), self._recalled, None), len(self.records)
        self.rules.recall({number: record.stored for number, record in fresh if record.stored})

    def confirmations(self) -> tuple[set[Name], dict[Name, datetime | None]]:
        """The names of the records that it sought or will write, and when each stored one was last sent."""
        names = self.sought_names | {(r.version.system, r.version.local_id) for r in self.changed_records}
        stored = (
            ((r.stored.system, r.stored.local_id), r.stored_confirmation) for r in self.records.values() if r.stored
        )
        return names, {name: time for name, time in stored if name in names}

    def begin(self, command: BaseCommand, kind: str) -> Change:
        number = self.counters.last_transaction + len(self.changes) + 1
        self.changes.append(Change(number, kind, command.actor, command.reason))
        return self.changes[-1]

    def change(self, transaction_id: int) -> Change:
        return self.changes[transaction_id - self.counters.last_transaction - 1]

    def new_record(self, version: Version) -> Record:
        self._last["record_id"] += 1
        record = self.records[self._last["record_id"]] = Record(self._last["record_id"], version)
        return record

    def number(self, kind: type[Row]) -> int:
        self._last[kind.key] += 1
        return self._last[kind.key]

    def add(self, row: AnyRow) -> AnyRow:
        self.added[row] = None
        return row

    def altered(self, row: Row) -> None:
        if row not in self.added:
            self.replaced[row] = None

    def end(self, row: Row, change: Change, status: str | None = None) -> None:
        if row.ended_by is None:
            row.ended_by = change.transaction_id
            if status:
                row.status = status  # type: ignore[attr-defined]
            self.altered(row)

    def rows(self, kind: type[AnyRow], by: tuple[str, ...], ids: Collection[int], ended: bool = False) -> list[AnyRow]:
        """Stored rows, each as one object however often it is read."""
        if not self.start.last[kind.key]:
            return []
        found = queries.fetch_rows(self.connection, kind, by, [number for number in ids if 0 < number < 2**63], ended)
        return [self._rows.setdefault((kind, getattr(row, kind.key)), row) for row in found]

    def holds(self, records: Iterable[Record]) -> list[HoldRow]:
        return self.rows(HoldRow, ("record_id",), [record.record_id for record in records], ended=True)

    def read_reviews(self, entity_ids: Iterable[int]) -> None:
        wanted = set(entity_ids) - self._reviewed
        self._reviewed |= wanted
        self.reviews.add(self.rows(DuplicateRow, ("entity_a", "entity_b"), wanted))

    def read_ended_locks(self, entities: Iterable[Entity]) -> None:
        wanted = {entity.entity_id: entity for entity in entities if entity not in self._with_ended_locks}
        self._with_ended_locks.update(wanted.values())
        for lock in self.rows(LockRow, ("entity_id",), wanted, ended=True):
            if lock not in (locks := wanted[lock.entity_id].locks):
                locks.append(lock)

    def read_matches(self, entities: Iterable[Entity], ended: bool = False) -> None:
        records = (r for entity in entities if len(entity.members) > 1 or ended for r in entity.members.values())
        ids = {
            record.record_id for record in records if record.stored and (ended or record.record_id not in self._matched)
        }
        self._matched |= ids
        for match in self.rows(MatchRow, ("record_id",), ids, ended):
            if match not in self.matches[match.record_id]:
                self.index_match(match)

    def index_match(self, match: MatchRow) -> None:
        self.matches[match.record_id].append(match)
        self.matches[match.partner_id].append(match)

    def matches_of(self, records: Iterable[Record]) -> list[MatchRow]:
        found = (match for record in records for match in self.matches.get(record.record_id, ()))
        return [match for match in dict.fromkeys(found) if match.ended_by is None]

    def read_judgements(self, record_ids: Iterable[int]) -> None:
        if not self.start.last[JudgementRow.key]:
            return
        wanted = set(record_ids) - self._judged
        self._judged |= wanted
        for row in queries.fetch_judgements(self.connection, wanted):
            if self._rows.setdefault((JudgementRow, row.judgement_id), row) is row:
                self.index_judgement(row)

    def index_judgement(self, judgement: JudgementRow) -> None:
        for record_id in judgement.sides:
            self.judgements[record_id].append(judgement)

    def judgements_of(self, records: Iterable[Record], verdict: str | None = None) -> list[JudgementRow]:
        if not self.judgements:
            return []
        found = (row for record in records for row in self.judgements.get(record.record_id, ()))
        return [row for row in dict.fromkeys(found) if row.ended_by is None and verdict in (None, row.verdict)]

    def dissolve(self) -> None:
        """Frees the records and entities one by one. The garbage collector would stop every thread to do it."""
        for entity in self.entities.values():
            entity.members.clear()
            entity.changed_by = None
        for held in (self.changed_records, self.records, self.entities):
            while held:
                held.popitem()

    def _completed(self, entities: dict[int, Entity]) -> None:
        self.read_judgements(number for entity in entities.values() for number in entity.members)
        for lock in self.rows(LockRow, ("entity_id",), entities):
            entities[lock.entity_id].locks.append(lock)
