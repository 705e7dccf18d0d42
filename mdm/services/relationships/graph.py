"""Walks along the golden relationships of one day and one moment, a set of entities at a time."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any, NamedTuple, Self

from mdm.model.errors import MdmError
from mdm.model.relations import RelationRules
from mdm.services.relationships.relations import Relations
from mdm.store.database import Connection, Query
from mdm.store.history_queries import moment_at
from mdm.store.relationships import LinkQueries

Link = Any
"""A row of `LinkQueries.of_entities`."""
DEEPEST = 1000
_LEAST_BATCH, _WHOLE_BATCH = 50, 20_000


class Ancestry(NamedTuple):
    links: list[Link]
    """From the entity upwards."""
    closing: Link | None
    """The link that is left out, because it would close a cycle."""


class Position(NamedTuple):
    """Among an entity's descendants, which come level by level."""

    depth: int = 1
    after: int = 0
    """The record that states the last link given."""


@dataclass(frozen=True)
class Graph:
    connection: Connection
    known: Relations
    relations: tuple[RelationRules, ...]
    day: date
    moment: int | None = None

    @classmethod
    def at(
        cls, connection: Connection, known: Relations, as_of: datetime | None = None, on: date | None = None
    ) -> Self:
        """The index as it was at `as_of`. Of a time before it began, it can only tell by the links' own dates."""
        time = datetime.now(UTC)
        if as_of:
            time = as_of.astimezone(UTC) if as_of.tzinfo else as_of.replace(tzinfo=UTC)
        moment = moment_at(connection, time) if as_of else 0
        return cls(connection, known, (*known.read(connection).values(),), on or time.date(), moment or None)

    def only(self, relations: Iterable[RelationRules]) -> Self:
        return replace(self, relations=(*relations,))

    @property
    def queries(self) -> LinkQueries:
        return self.known.queries(self.relations, past=self.moment is not None)

    def bound(self, query: Query) -> Query:
        return query.params(day=self.day.isoformat(), moment=self.moment or 0)

    def links_from(self, entity_ids: Collection[int]) -> Sequence[Link]:
        return self.fetch(self.queries.of_entities, entity_ids) if self.relations else ()

    def statements_of(self, entity_id: int) -> Sequence[Any]:
        return self.fetch(self.queries.statements_of_entities, [entity_id]) if self.relations else ()

    def origins(self, record_ids: Collection[int]) -> set[int]:
        """The entities that these records' links run from."""
        return {row[0] for row in self.fetch(self.queries.origins, record_ids) if row[0]}

    def records_naming(self, entity_ids: Collection[int], most: int) -> list[int]:
        """Those that have ever named any record that is or was in one of the entities."""
        queries = (self.known.queries(self.relations, past=past).naming for past in (False, True))
        return list({row[0] for query in queries for row in self.fetch(query, entity_ids, limit=most)})

    def links_to(self, entity_ids: Collection[int], after: int, limit: int | None) -> tuple[list[Link], int | None]:
        """In order of the records that state them, with the `after` of the rest. One record's links are not parted."""
        found: list[Link] = []
        targets, size = set(entity_ids), max(limit + 1, _LEAST_BATCH) if limit else _WHOLE_BATCH
        while self.relations:
            records = [row[0] for row in self.fetch(self.queries.incoming, targets, after=after, limit=size)]
            origins = self.origins(records)
            links = [link for link in self.links_from(origins) if link.to_entity in targets]
            links = [link for link in links if after < link.record_id <= records[-1]]
            found += sorted(links, key=lambda link: (link.record_id, link.relation, link.from_entity))
            if limit and found[limit - 1 :] and found[-1].record_id > (last := found[limit - 1].record_id):
                return [link for link in found if link.record_id <= last], last
            if len(records) < size:
                break
            after, size = records[-1], min(2 * size, _WHOLE_BATCH)
        return found, None

    def ancestry(self, entity_id: int) -> Ancestry:
        """In a graph of one hierarchy."""
        links: list[Link] = []
        places = {entity_id: 0}
        while found := self.links_from([links[-1].to_entity if links else entity_id]):
            links.append(found[0])
            if (start := places.setdefault(found[0].to_entity, len(links))) < len(links):
                newest = max(links[start:], key=lambda link: (link.since, link.from_entity))
                return Ancestry(links[: places[newest.from_entity]], newest)
            if len(links) > DEEPEST:
                raise MdmError(f"The hierarchy is deeper than the limit of {DEEPEST:,} levels.")
        return Ancestry(links, None)

    def descendants(
        self, entity_id: int, closing: Link | None, start: Position, limit: int
    ) -> tuple[list[tuple[int, Link]], Position | None]:
        """Each with its depth. `closing` is that of the entity's ancestry."""
        found: list[tuple[int, Link]] = []
        parents, depth = [entity_id], 1
        while parents:
            if len(found) >= limit:
                return found, Position(depth) if self._children(parents, closing, 0, 1)[0] else None
            links: list[Link] = []
            if depth >= start.depth:
                after = start.after if depth == start.depth else 0
                links, rest = self._children(parents, closing, after, limit - len(found))
                found += [(depth, link) for link in links]
                if rest:
                    return found, Position(depth, rest)
            if depth < start.depth or (depth == start.depth and start.after):
                links, _ = self._children(parents, closing, 0, None)
            parents, depth = [link.from_entity for link in links], depth + 1
        return found, None

    def _children(
        self, parents: list[int], closing: Link | None, after: int, limit: int | None
    ) -> tuple[list[Link], int | None]:
        links, rest = self.links_to(parents, after, limit and limit + bool(closing))
        return [link for link in links if not closing or link.from_entity != closing.from_entity], rest

    def fetch(self, query: Any, wanted: Collection[int], **more: int) -> Sequence[Any]:
        values = {"wanted": list(wanted), "day": self.day.isoformat(), "moment": self.moment, **more}
        return self.connection.execute(query, values).all() if wanted else ()
