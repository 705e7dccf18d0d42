"""The part of the index that a caller needs, read a set of rows at a time."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from mdm.services.live.errors import NotFoundError
from mdm.services.live.layouts import nameable
from mdm.services.live.rules import UNSTORED, Rules
from mdm.services.live.state import Entity, Record, Version
from mdm.store import live_queries as queries
from mdm.store.backend import Backend
from mdm.store.database import Connection, Query
from mdm.store.prepared import run

Name = tuple[str, str]
"""A system and a local id."""


class Reader:
    """Records and entities, each read once."""

    def __init__(self, connection: Connection, backend: Backend, rules: Rules) -> None:
        self.connection, self.backend, self.rules = connection, backend, rules
        self.records: dict[int, Record] = {}
        self.entities: dict[int, Entity] = {}

    def fetch(self, query: Query, wanted: Collection[int] | Collection[str]) -> Sequence[Any]:
        """`query` is one of those that are built once."""
        # With no model there is nothing to find, and a running load may have the tables locked.
        return run(self.connection, query, wanted=wanted) if wanted and self.rules.model.model_id != UNSTORED else ()

    def _streaming(self, query: Query, wanted: Collection[int]) -> AbstractContextManager[Iterable[Any]]:
        if self.rules.model.model_id == UNSTORED:
            return nullcontext(())
        return self.backend.streaming(self.connection, query, wanted)

    def key_holders(self, keys: Collection[int], most: int) -> list[tuple[int, int]]:
        """(key, record id) for the newest records that hold each key."""
        model_id = self.rules.model.keyed_as
        return self.backend.key_holders(self.connection, keys, model_id, most) if keys and model_id != UNSTORED else []

    def named(self, names: Collection[Name]) -> dict[Name, Record]:
        rows = self.fetch(queries.RECORDS_BY_LOCAL_ID, {local_id for _, local_id in names if nameable(local_id)})
        rows = [row for row in rows if (row.system, row.local_id) in names]
        return {(record.version.system, record.version.local_id): record for record in self._take(rows)}

    def record(self, system: str, local_id: str) -> Record:
        self.rules.layouts.check_system(system)
        for record in self.named({(system, local_id.strip())}).values():
            return record
        raise NotFoundError(f"The system {system} has no record with that local id.")

    def numbered(self, record_ids: Collection[int]) -> list[Record]:
        if wanted := {number for number in record_ids if number not in self.records}:
            with self._streaming(queries.RECORDS_BY_ID, wanted) as rows:
                self._take(rows)
        return [self.records[number] for number in record_ids if number in self.records]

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
            self.entities[entity_id] = Entity(entity_id)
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
                record = self.records[record_id] = Record(
                    record_id, version, entity, confirmed_at, version, confirmed_at
                )
                if entity:
                    entity.members[record_id], record.linked = record, version.active
            taken.append(self.records[record_id])
        return taken
