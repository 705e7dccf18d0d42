"""One entity's relationships and hierarchies, as a reader may see them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from typing import Literal

from mdm.model.mistakes import choices
from mdm.model.relations import RelationRules
from mdm.services.live.errors import NotFoundError, RejectedError
from mdm.services.live.index import LiveIndex
from mdm.services.relationships.graph import Graph, Link, Position
from mdm.services.relationships.relations import Relations
from mdm.stewardship.relationships.disclosure import Disclosure
from mdm.stewardship.relationships.found import found_for
from mdm.stewardship.relationships.views import (
    FoundRelationship,
    Hierarchy,
    LinkOrigin,
    Relationship,
    Relationships,
    Relative,
    Statement,
    Status,
)
from mdm.store.entities import entity_with, euids_of, survivor_of
from mdm.store.history_queries import events_of_entities
from mdm.store.relationships import AMBIGUOUS, plan_once

_UNTOLD = "identifier", "reference"


class EntityLinks:
    def __init__(self, live: LiveIndex, graph: Graph, disclosure: Disclosure, entity_type: str, euid: str) -> None:
        found = entity_with(graph.connection, euid.replace("\0", ""))
        if not found or found.entity_type != entity_type:
            raise NotFoundError(f"No {entity_type} has that EUID.")
        self._live, self._graph, self._disclosure, self._entity_type = live, graph, disclosure, entity_type
        self.entity_id, self.euid = self._heir(found)
        self.relations = {r.name: r for r in disclosure.visible(graph.relations) if entity_type in r.entity_types}

    def _heir(self, entity: Link) -> tuple[int, str]:
        """A retired EUID leads to the entity that it had been merged into by then."""
        connection, moment = self._graph.connection, self._graph.moment
        if moment is None:
            entity = survivor_of(connection, entity)
            if entity.status == "retired":
                raise NotFoundError("All of that EUID's records have been deleted or erased.")
            return entity.entity_id, entity.euid
        heir = number = entity.entity_id
        while number:
            events = (event for event in events_of_entities(connection, [number]) if event.transaction_id <= moment)
            moves = [event for event in events if event.kind in ("merged", "split")]
            heir, number = number, moves and moves[-1].kind == "merged" and moves[-1].other_id
        return heir, euids_of(connection, [heir])[heir]

    def relationships(self, relation: str | None, after: int, limit: int) -> Relationships:
        graph = self._graph.only([self.relation(relation)] if relation else self.relations.values())
        outgoing = () if after else sorted(graph.links_from([self.entity_id]), key=lambda k: (k.relation, k.to_entity))
        incoming, rest = graph.links_to([self.entity_id], after, limit)
        return Relationships(
            euid=self.euid,
            relationships=[
                *(self._relationship(link, "outgoing") for link in outgoing),
                *(self._relationship(link, "incoming") for link in incoming),
            ],
            other_statements=[] if after else list(self._others(graph, outgoing)),
            found=[] if after or relation or graph.moment else self._found(),
            next=rest,
        )

    def _found(self) -> list[FoundRelationship]:
        """That two are twins or sisters tells that their details agree, so none may be hidden from the reader."""
        spec = self._live.hub.config.entity_types[self._entity_type]
        telling = (path for path, field in spec.all_fields.items() if field.match and field.type not in _UNTOLD)
        if self._disclosure.hides((self._entity_type, path) for path in telling):
            return []
        return found_for(self._live, self._graph, self._entity_type, self.entity_id, self.euid)

    def hierarchy(self, relation: str | None, after: str | None, limit: int) -> Hierarchy:
        """With no relation, the first by name."""
        known = {name: rules for name, rules in self.relations.items() if rules.hierarchy}
        relation = relation or next(iter(known), None)
        graph = self._graph.only([self._named(relation, known)] if relation else [])
        if after and not re.fullmatch(r"[0-9]{1,4}-[0-9]{1,18}", after):
            raise RejectedError("`after` takes the `next` of the page before.")
        up, closing = graph.ancestry(self.entity_id)
        start = Position(*map(int, after.split("-"))) if after else Position()
        down, rest = graph.descendants(self.entity_id, closing, start, limit) if limit else ([], None)
        parents = [*(link.to_euid for link in up[1:]), None]
        return Hierarchy(
            euid=self.euid,
            relation=relation,
            relations=list(known),
            ultimate_parent=up[-1].to_euid if up else self.euid,
            ancestors=[
                Relative(entity_type=link.to_entity_type, euid=link.to_euid, depth=n + 1, parent_euid=parents[n])
                for n, link in enumerate(up)
            ],
            descendants=[
                Relative(entity_type=link.from_entity_type, euid=link.from_euid, depth=depth, parent_euid=link.to_euid)
                for depth, link in down
            ],
            withheld=closing and self._relationship(closing, "outgoing"),
            next=rest and f"{rest.depth}-{rest.after}",
        )

    def relation(self, name: str) -> RelationRules:
        return self._named(name, self.relations)

    @staticmethod
    def _named(relation: str, known: dict[str, RelationRules]) -> RelationRules:
        if relation not in known:
            raise NotFoundError(f"The entity type has no such relation. {choices(relation, known)}")
        return known[relation]

    def _relationship(self, link: Link, direction: Literal["outgoing", "incoming"]) -> Relationship:
        return Relationship(
            relation=link.relation, direction=direction, starts=link.starts, ends=link.ends,
            from_entity_type=link.from_entity_type, from_euid=link.from_euid,
            to_entity_type=link.to_entity_type, to_euid=link.to_euid,
            attributes=self._disclosure.attributes(self.relations[link.relation], link.attributes),
            origin=LinkOrigin(rule=link.rule, system=link.system, local_id=link.local_id),
        )  # fmt: skip

    def _others(self, graph: Graph, golden: Sequence[Link]) -> Iterator[Statement]:
        kept, day = {(link.relation, link.to_entity) for link in golden}, graph.day.isoformat()
        statements = graph.statements_of(self.entity_id)
        ended = {(said.relation, said.to_entity) for said in statements if said.verdict == "end" and said.ends < day}
        for said in statements:
            status: Status = "overruled"
            if said.verdict and said.to_entity is None:
                continue
            if said.verdict == "end" and said.ends >= day:
                status = "ending"
            elif (said.relation, said.to_entity) in ended - kept:
                status = "ended"
            elif said.to_entity in (None, AMBIGUOUS):
                status = "waiting" if said.to_entity is None else "ambiguous"
            elif not (said.starts or day) <= day <= (said.ends or day):
                status = "future" if (said.starts or day) > day else "ended"
            elif said.to_entity == self.entity_id or (said.relation, said.to_entity) in kept:
                continue
            yield Statement(
                relation=said.relation, status=status, system=said.system, local_id=said.local_id,
                to_entity_type=said.to_type, to_euid=said.to_euid, to_system=said.to_system, to_identifier=said.to_by,
                to_id=said.to_id and self._disclosure.value(self.relations[said.relation], said.to_id),
                starts=None if said.verdict == "end" else said.starts, ends=said.ends,
            )  # fmt: skip


@contextmanager
def entity_links(
    live: LiveIndex, relations: Relations, disclosure: Disclosure, entity_type: str, euid: str,
    as_of: datetime | None = None, on: date | None = None,
) -> Iterator[EntityLinks]:  # fmt: skip
    with live.database.reading() as connection, live.database.backend.using_indexes(connection):
        plan_once(connection)
        yield EntityLinks(live, Graph.at(connection, relations, as_of, on), disclosure, entity_type, euid)
