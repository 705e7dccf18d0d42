"""Stewards' decisions on links. Like judgements, they attach to the records of both entities."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from pydantic_core import to_json

from mdm.model.mistakes import choices
from mdm.model.relations import RelationRules
from mdm.services.live.commands import DecideRelationship
from mdm.services.live.errors import ConflictError, NotFoundError, RejectedError
from mdm.services.live.layouts import is_storable, nameable
from mdm.services.live.state import Change, Entity
from mdm.services.live.workspace import Workspace
from mdm.services.relationships.graph import Graph
from mdm.store import schema
from mdm.store.entities import entity_with, survivor_of
from mdm.store.live_queries import fetch_relationship_decisions
from mdm.store.live_rows import RelationshipRow
from mdm.store.rows import read_column


def decide_relationship(space: Workspace, change: Change, command: DecideRelationship, entity: Entity) -> bool:
    """False if nothing needed doing."""
    graph = Graph.at(space.connection, space.rules.relations)
    relation, target = _ends(space, graph, command)
    graph, today = graph.only([relation]), graph.day
    if target.entity_id == entity.entity_id:
        raise ConflictError("An entity cannot be linked to itself.")
    rows = {row.decision_id: row for row in fetch_relationship_decisions(space.connection, entity.members)}
    statements = graph.statements_of(entity.entity_id)
    earlier = {rows[said.decision_id]: said.to_entity for said in statements if said.decision_id}
    on_pair = [row for row, other in earlier.items() if other == target.entity_id]
    terms: tuple[str | None, ...] = ()
    if command.decision == "release":
        replaced = on_pair
    elif command.decision == "end":
        if target.entity_id not in (said.to_entity for said in statements):
            raise ConflictError("Nothing states that link, so it cannot be ended.")
        ends = command.ends or today - timedelta(days=1)
        terms = max(ends, today).isoformat(), ends.isoformat(), None
        replaced = [row for row in on_pair if row.verdict == "end"]
    else:
        terms = _locked(graph, entity, target) if command.decision == "lock" else _added(graph, command, entity, target)
        # A link with no first day leaves no room for an earlier one.
        rivals = [] if relation.many or terms[0] else [row for row in earlier if row.verdict != "end"]
        replaced = [*on_pair, *rivals]
    for row in replaced:
        space.end(row, change)
    if terms:
        others = read_column(space.connection, schema.records.c.record_id, entity_id=target.entity_id, status="active")
        row = RelationshipRow(
            decision_id=0, transaction_id=0, relation=relation.name, verdict=command.decision,
            starts=terms[0], ends=terms[1], attributes=terms[2],
            sides={record.record_id: 0 for record in entity.active} | dict.fromkeys(others, 1),
        )  # fmt: skip
        add_decision(space, change, row)
    change.touched[entity] = None
    return bool(terms or replaced)


def add_decision(space: Workspace, change: Change, row: RelationshipRow) -> None:
    number = space.number(RelationshipRow)
    space.add(replace(row, decision_id=number, transaction_id=change.transaction_id, ended_by=None))


def _ends(space: Workspace, graph: Graph, command: DecideRelationship) -> tuple[RelationRules, Any]:
    kind = space.rules.entity_type
    known = {each.name: each for each in graph.relations if any(start == kind for start, _ in each.ends)}
    if not (relation := known.get(command.relation)):
        raise NotFoundError(f"No such relation runs from a {kind}. {choices(command.relation, known)}")
    found = entity_with(space.connection, command.other.strip()) if nameable(command.other) else None
    if not found or (kind, found.entity_type) not in relation.ends:
        raise NotFoundError(f"No {' or '.join(to for start, to in relation.ends if start == kind)} has that EUID.")
    if (target := survivor_of(space.connection, found)).status != "active":
        raise ConflictError(f"The entity {target.euid} has no active record.")
    return relation, target


def _locked(graph: Graph, entity: Entity, target: Any) -> tuple[str | None, ...]:
    """The link as it stands or, if survivorship chose another, as a record states it."""
    day = graph.day.isoformat()
    stated = (said for said in graph.statements_of(entity.entity_id) if (said.ends or day) >= day and not said.verdict)
    links: Sequence[Any] = [*graph.links_from([entity.entity_id]), *stated]
    for link in links:
        if link.to_entity == target.entity_id:
            _refuse_cycle(graph, entity, target)
            return link.starts, link.ends, link.attributes
    raise ConflictError("There is no such link to lock. Add it instead.")


def _added(graph: Graph, command: DecideRelationship, entity: Entity, target: Any) -> tuple[str | None, ...]:
    (relation,) = graph.relations
    if (command.starts or date.min) > (command.ends or date.max):
        raise RejectedError("the link ends before it starts")
    for name, text in command.attributes.items():
        if name not in relation.attributes:
            raise RejectedError(f"the relation has no such attribute. {choices(name, relation.attributes)}")
        if not is_storable(text):
            raise RejectedError("an attribute holds a character that is not text")
    day = min(max(graph.day, command.starts or date.min), command.ends or date.max)
    _refuse_cycle(replace(graph, day=day), entity, target)
    attributes = {name: text.strip() for name, text in command.attributes.items() if text.strip()}
    starts, ends = (day.isoformat() if day else None for day in (command.starts, command.ends))
    return starts, ends, to_json(attributes).decode() if attributes else None


def _refuse_cycle(graph: Graph, entity: Entity, target: Any) -> None:
    above = graph.ancestry(target.entity_id).links if graph.relations[0].hierarchy else ()
    if entity.entity_id in (link.to_entity for link in above):
        raise ConflictError(f"{target.euid} is below {entity.euid}, so that link would close a cycle.")
