"""The links that a view or a subscriber lists."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from mdm.model.relations import RelationRules
from mdm.services.access.masks import sensitive_fields
from mdm.services.relationships.graph import Graph
from mdm.services.views.definition import Lens

SHOWN = "relation", "to_entity_type", "to_euid", "starts", "ends"


def shown_relations(
    relations: Iterable[RelationRules], lens: Lens, names: Collection[str]
) -> dict[RelationRules, list[str]]:
    """Each with its attributes. They tell nothing that the lens does not show in clear."""
    types = lens.config.entity_types

    def is_clear(fields: set[tuple[str, str]]) -> bool:
        clear = {(lens.entity_type, path) for path in lens.fields if path not in lens.masked}
        # A file of links is another entity type, of which no view says anything.
        for kind in {kind for kind, _ in fields if kind != lens.entity_type and kind in types}:
            clear |= {(kind, path) for path in types[kind].all_fields.keys() - sensitive_fields(types[kind])}
        return fields <= clear

    listed = (each for each in relations if each.name in names and is_clear(each.fields()))
    return {each: [name for name in each.attributes if is_clear(each.fields(name))] for each in listed}


def outgoing_links(
    graph: Graph, lens: Lens, names: Collection[str], entity_ids: Collection[int]
) -> dict[int, list[dict[str, Any]]]:
    """By entity."""
    relations = shown_relations(graph.relations, lens, names)
    shown = {relation.name: attributes for relation, attributes in relations.items()}
    found: dict[int, list[dict[str, Any]]] = {entity_id: [] for entity_id in entity_ids}
    for link in sorted(graph.only(relations).links_from(found), key=lambda k: (k.relation, k.to_entity)):
        attributes = {n: text for n, text in json.loads(link.attributes or "{}").items() if n in shown[link.relation]}
        found[link.from_entity].append({name: getattr(link, name) for name in SHOWN} | {"attributes": attributes})
    return found
