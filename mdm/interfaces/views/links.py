"""The links that a view or a subscriber lists."""

import json
from collections.abc import Collection
from typing import Any

from mdm.services.access.masks import sensitive_fields
from mdm.services.relationships.graph import Graph
from mdm.services.views.definition import Lens

_SHOWN = "relation", "to_entity_type", "to_euid", "starts", "ends"


def outgoing_links(
    graph: Graph, lens: Lens, names: Collection[str], entity_ids: Collection[int]
) -> dict[int, list[dict[str, Any]]]:
    """By entity. They tell nothing that the lens does not show in clear."""
    types = lens.config.entity_types

    def is_clear(fields: set[tuple[str, str]]) -> bool:
        clear = {(lens.entity_type, path) for path in lens.fields if path not in lens.masked}
        # A file of links is another entity type, of which no view says anything.
        for kind in {kind for kind, _ in fields if kind != lens.entity_type and kind in types}:
            clear |= {(kind, path) for path in types[kind].all_fields.keys() - sensitive_fields(types[kind])}
        return fields <= clear

    relations = {each.name: each for each in graph.relations if each.name in names and is_clear(each.fields())}
    shown = {name: [a for a in each.attributes if is_clear(each.fields(a))] for name, each in relations.items()}
    found: dict[int, list[dict[str, Any]]] = {entity_id: [] for entity_id in entity_ids}
    for link in sorted(graph.only(relations.values()).links_from(found), key=lambda k: (k.relation, k.to_entity)):
        attributes = {n: text for n, text in json.loads(link.attributes or "{}").items() if n in shown[link.relation]}
        found[link.from_entity].append({name: getattr(link, name) for name in _SHOWN} | {"attributes": attributes})
    return found
