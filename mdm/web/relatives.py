"""What the pages show of an entity's relationships."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mdm.stewardship.relationships.disclosure import Disclosure
from mdm.stewardship.relationships.reading import EntityLinks, entity_links
from mdm.stewardship.relationships.views import Hierarchy, Relationships
from mdm.store.entities import golden_of
from mdm.store.live_queries import ENTITIES_BY_EUID, fetch
from mdm.web import wording
from mdm.web.neighbour_picture import NeighbourPicture
from mdm.web.rendering import url
from mdm.web.visit import Visit

_LINKS_SHOWN, _DESCENDANTS_SHOWN = 10, 20


@dataclass(frozen=True)
class Named:
    entity_type: str
    title: str
    details: str
    address: str


@dataclass
class Branch:
    euid: str
    below: list["Branch"] = field(default_factory=list)


def disclosure_of(visit: Visit) -> Disclosure:
    return Disclosure(visit.viewer.mask, visit.site.hub.config.entity_types)


def links_of(visit: Visit, euid: str, instant: datetime | None = None) -> AbstractContextManager[EntityLinks]:
    relations = visit.site.master.opened.relations
    return entity_links(visit.site.live, relations, disclosure_of(visit), visit.entity_type, euid, instant)


def overview(visit: Visit, euid: str, instant: datetime | None) -> dict[str, Any]:
    """For the entity's own page."""
    with links_of(visit, euid, instant) as links:
        stated = links.relationships(None, 0, _LINKS_SHOWN)
        ranked = [name for name, relation in links.relations.items() if relation.hierarchy]
        hierarchies = [links.hierarchy(name, None, _DESCENDANTS_SHOWN) for name in ranked]
    hierarchies = [each for each in hierarchies if each.ancestors or each.descendants or each.withheld]
    relatives = (relative.euid for each in hierarchies for relative in (*each.ancestors, *each.descendants))
    withheld = (end for each in hierarchies if (link := each.withheld) for end in (link.from_euid, link.to_euid))
    return {
        "relations": links.relations,
        "stated": stated,
        "neighbours": NeighbourPicture(stated.relationships, bool(stated.next)),
        "trees": [(each, _tree(each)) for each in hierarchies],
        "names": names_of(visit, [*named_in(stated), *relatives, *withheld], euid),
    }


def named_in(stated: Relationships) -> Iterator[str]:
    yield from (end for link in stated.relationships for end in (link.from_euid, link.to_euid))
    yield from (said.to_euid for said in stated.other_statements if said.to_euid)
    yield from (found.euid for found in stated.found)


def names_of(visit: Visit, euids: Iterable[str], subject: str | None = None) -> dict[str, Named]:
    """Each by its own entity type's mask. All but the `subject` are audited as listed."""
    with visit.site.database.reading() as connection:
        entities = fetch(connection, ENTITIES_BY_EUID, {*euids, *filter(None, [subject])})
        golden = golden_of(connection, [entity.entity_id for entity in entities])
    names = {}
    for entity in entities:
        kind, values = entity.entity_type, golden[entity.entity_id][1]
        spec, mask = visit.site.hub.config.entity_types[kind], visit.viewer.listing_mask(kind)
        title, details = wording.title_of(spec, values, mask), wording.details_of(spec, values, mask)
        names[entity.euid] = Named(kind, title, details, url("entities", kind, entity.euid))
        visit.viewer.audit_listed(kind, [entity.euid] * (entity.euid != subject))
    return names


def _tree(hierarchy: Hierarchy) -> Branch:
    """From the ultimate parent down to the entity, and on through its first descendants."""
    below: dict[str | None, list[Branch]] = defaultdict(list)
    for relative in hierarchy.descendants:
        below[relative.parent_euid].append(Branch(relative.euid, below[relative.euid]))
    top = Branch(hierarchy.euid, below[hierarchy.euid])
    for ancestor in hierarchy.ancestors[:_DESCENDANTS_SHOWN]:
        top = Branch(ancestor.euid, [top])
    return top
