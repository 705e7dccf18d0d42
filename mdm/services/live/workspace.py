"""The part of the index that some commands need, read a set at a time. Changes stay here until they are committed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from sqlalchemy import Connection, Executable, Select

from mdm.services.live.commands import BaseCommand
from mdm.services.live.errors import NotFoundError
from mdm.services.live.layouts import nameable
from mdm.services.live.rules import UNSTORED, Rules
from mdm.services.live.state import Change, Doubt, Entity, Record, Version
from mdm.store import live_queries as queries
from mdm.store.backend import Backend
from mdm.store.counters import Counters
from mdm.store.live_rows import HoldRow, JudgementRow, LockRow, MatchRow, Row

AnyRow = TypeVar("AnyRow", bound=Row)
Name = tuple[str, str]
"""A system and a local id."""


class Reader:
    """Records and entities, each read once."""

    def __init__(self, connection: Connection, backend: Backend, rules: Rules) -> None:
        self._connection, self.backend, self.rules = connection, backend, rules
        self._borrower: Future[None] | None = None
        self.records: dict[int, Record] = {}
        self.entities: dict[int, Entity] = {}

    @property
    def connection(self) -> Connection:
        self.take_back_connection()
        return self._connection

    def take_back_connection(self) -> None:
        if borrower := self._borrower:
            self._borrower = None
            borrower.result()

    def lend_connection(self, work: Callable[[], None]) -> None:
        """Runs the work in another thread. Whoever next asks for the connection waits for it, and gets its failure."""
        beside = ThreadPoolExecutor(1)
        self._borrower = beside.submit(work)
        beside.shutdown(wait=False)

    def fetch(self, query: Executable, wanted: Collection[int] | Collection[str]) -> Sequence[Any]:
        # With no model there is nothing to find, and a running load may have the tables locked.
        return () if self.rules.model.model_id == UNSTORED else queries.fetch(self.connection, query, wanted)

    def _streaming(self, query: Select[Any], wanted: Collection[int]) -> AbstractContextManager[Iterable[Any]]:
        if self.rules.model.model_id == UNSTORED:
            return nullcontext(())
        return self.backend.streaming(self.connection, query, wanted)

    def named(self, names: Collection[Name]) -> dict[Name, Record]:
        rows = self.fetch(queries.RECORDS_BY_LOCAL_ID, {local_id for _, local_id in names if nameable(local_id)})
        rows = [row for row in rows if (row.system, row.local_id) in names]
        return {(own.version.system, own.version.local_id): own for own in self._take(rows)}

    def record(self, system: str, local_id: str) -> Record:
        self.rules.layouts.check_system(system)
        for record in self.named({(system, local_id.strip())}).values():
            return record
        raise NotFoundError(f"The system {system} has no record with that local id.")

    def numbered(self, record_ids: Collection[int]) -> list[Record]:
        if wanted := {own for own in record_ids if own not in self.records}:
            with self._streaming(queries.RECORDS_BY_ID, wanted) as rows:
                self._take(rows)
        return [self.records[own] for own in record_ids if own in self.records]

    def entity(self, euid: str) -> Entity:
        """The one that was given this EUID, even if it has been retired."""
        for entity in self.with_euids([euid]).values():
            return entity
        raise NotFoundError(f"No {self.rules.entity_type} has that EUID.")

    def with_euids(self, euids: Collection[str]) -> dict[str, Entity]:
        rows = self.fetch(queries.ENTITIES_BY_EUID, set(filter(nameable, euids)))
        found = {row.euid: self.stub(row.entity_id) for row in rows if row.entity_type == self.rules.entity_type}
        self.complete(found.values())
        return found

    def stub(self, entity_id: int) -> Entity:
        if entity_id not in self.entities:
            self.entities[entity_id] = Entity((0, entity_id), entity_id)
        return self.entities[entity_id]

    def complete(self, entities: Iterable[Entity | None]) -> None:
        """Reads them whole, with the entities that they were merged into."""
        wanted = {entity.entity_id: entity for entity in entities if entity and not entity.whole}
        if not wanted:
            return
        with self._streaming(queries.ENTITIES_WITH_RECORDS, wanted) as rows:
            self._take(map(self._take_entity, rows))
        self._completed(wanted)
        self.complete([entity.survivor for entity in wanted.values()])

    def _take_entity(self, row: Sequence[Any]) -> Sequence[Any]:
        """Gives the rest of the row, which is a record."""
        entity_id, entity_type, euid, status, survivor_id = row[:5]
        if entity_type != self.rules.entity_type:
            raise NotFoundError(f"That is not about a {self.rules.entity_type}.")
        entity = self.entities[entity_id]
        entity.euid, entity.status, entity.whole = euid, status, True
        entity.survivor = self.stub(survivor_id) if survivor_id else None
        return row[5:]

    def _completed(self, entities: dict[int, Entity]) -> None:
        pass

    def _take(self, rows: Iterable[Any]) -> list[Record]:
        taken = []
        for record_id, entity_id, confirmed_at, entity_type, *state in rows:
            if entity_type != self.rules.entity_type:
                continue
            if record_id not in self.records:
                version, entity = Version(*state), self.stub(entity_id) if entity_id else None
                record = self.records[record_id] = Record(record_id, version, entity, confirmed_at, version)
                if entity:
                    entity.members[record_id], record.linked = record, version.active
            taken.append(self.records[record_id])
        return taken


class Workspace(Reader):
    """For a writer that holds the lock."""

    def __init__(self, connection: Connection, backend: Backend, rules: Rules, counters: Counters) -> None:
        super().__init__(connection, backend, rules)
        self.counters = counters
        self.last_commit, self._stored = queries.read_last(connection)
        self._last = dict(self._stored)
        self.changes: list[Change] = []
        self.new_records: list[Record] = []
        self.new_entities: list[Entity] = []
        self.changed_records: dict[Record, None] = {}
        self.changed_entities: dict[Entity, None] = {}
        """Those whose own row changed."""
        self.keyed: dict[Record, Version] = {}
        """The versions whose keys have been dealt with."""
        self.added: dict[Row, None] = {}
        self.replaced: dict[Row, None] = {}
        self.doubts: list[Doubt] = []
        self.found_generic = False
        """Whether its rules have gained generic values."""
        self.matches: dict[int, list[MatchRow]] = defaultdict(list)
        """By record, under both of their ends. Only `read_matches` makes an entity's complete."""
        self.judgements: dict[int, list[JudgementRow]] = defaultdict(list)
        self._rows: dict[tuple[type[Row], int], Any] = {}
        self._judged: set[int] = set()

    def begin(self, command: BaseCommand, kind: str) -> Change:
        number = self.counters.last_transaction + len(self.changes) + 1
        self.changes.append(Change(number, kind, command.actor, command.reason))
        return self.changes[-1]

    def new_record(self, version: Version) -> Record:
        record = Record(self.counters.last_record + len(self.new_records) + 1, version)
        self.new_records.append(record)
        self.records[record.record_id] = record
        return record

    def number(self, kind: type[Row]) -> int:
        self._last[kind.table] += 1
        return self._last[kind.table]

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
        if not self._stored[kind.table]:
            return []
        key = queries.key_of(kind.table).name
        found = queries.fetch_rows(self.connection, kind, by, [own for own in ids if 0 < own < 2**63], ended)
        return [self._rows.setdefault((kind, getattr(row, key)), row) for row in found]

    def holds(self, records: Iterable[Record]) -> list[HoldRow]:
        return self.rows(HoldRow, ("record_id",), [record.record_id for record in records], ended=True)

    def read_matches(self, entities: Iterable[Entity], ended: bool = False) -> None:
        ids = [number for entity in entities if len(entity.members) > 1 or ended for number in entity.members]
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
        if not self._stored[JudgementRow.table]:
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
        found = (own for record in records for own in self.judgements.get(record.record_id, ()))
        return [own for own in dict.fromkeys(found) if own.ended_by is None and verdict in (None, own.verdict)]

    def dissolve(self) -> None:
        """Frees the records and entities one by one. The garbage collector would stop every thread to do it."""
        for entity in self.entities.values():
            entity.members.clear()
            entity.changed_by = None
        for held in (self.changed_records, self.keyed, self.records, self.entities):
            while held:
                held.popitem()

    def _completed(self, entities: dict[int, Entity]) -> None:
        self.read_judgements(number for entity in entities.values() for number in entity.members)
        for lock in self.rows(LockRow, ("entity_id",), entities):
            entities[lock.entity_id].locks.append(lock)
