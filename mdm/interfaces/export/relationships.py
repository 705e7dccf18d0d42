"""The exports of relationships."""

from datetime import date, datetime
from pathlib import Path

import polars as pl

from mdm.connectors.output import check_destination
from mdm.interfaces.export.files import note_export, write_frames
from mdm.model.errors import ConfigError, MdmError
from mdm.model.mistakes import choices
from mdm.services.hub import Hub
from mdm.services.live.index import LiveIndex
from mdm.services.relationships.graph import Graph
from mdm.services.relationships.relations import Relations
from mdm.stewardship.relationships import tables
from mdm.stewardship.relationships.found import all_found
from mdm.store.models import is_empty

_STATED = {
    "relationships": tables.all_relationships,
    "hierarchy": tables.all_ancestors,
    "unresolved": tables.unresolved_references,
    "conflicts": tables.hierarchy_conflicts,
}


def relationship_table(
    hub: Hub, what: str, entity_type: str | None = None, as_of: datetime | None = None, on: date | None = None
) -> pl.DataFrame:
    """With an entity type, only the relations that it has a part in."""
    if entity_type and entity_type not in (known := hub.config.entity_types):
        raise ConfigError(f"--entity: there is no entity type '{entity_type}'. {choices(entity_type, known)}")
    with LiveIndex(hub) as live, live.database.reading() as connection:
        if is_empty(connection):
            raise MdmError("The index is empty. Run `mdm load` first.")
        graph = Graph.at(connection, Relations(hub.config), as_of, on)
        if what == "related":
            return all_found(live, graph, [entity_type] if entity_type else hub.config.entity_types)
        wanted = (relation for relation in graph.relations if entity_type in (None, *relation.entity_types))
        return _STATED[what](live.database, graph.only(wanted))


def export_relationships(
    hub: Hub, what: str, out: Path, entity_type: str | None, as_of: datetime | None, on: date | None
) -> int:
    check_destination(out)
    rows = relationship_table(hub, what, entity_type, as_of, on)
    note_export(hub, out, what, entity_type)
    return write_frames(out, rows, ())
