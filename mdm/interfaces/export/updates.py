"""`mdm export updates`."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from mdm.connectors.output import check_destination
from mdm.interfaces.export.files import note_export, write_frames
from mdm.interfaces.updates.rows import Updates
from mdm.model.errors import ConfigError, MdmError
from mdm.model.mistakes import choices
from mdm.services.hub import Hub
from mdm.services.live.index import LiveIndex
from mdm.services.relationships.graph import Graph
from mdm.services.relationships.relations import Relations
from mdm.store import schema
from mdm.store.models import is_empty
from mdm.store.rows import select_rows

_ENTITIES_AT_ONCE = 10_000


def export_updates(hub: Hub, system: str, out: Path, entity_type: str | None, unchanged: bool) -> list[str]:
    """Of several sources of one entity type, the first gives the columns. Gives what to tell the user."""
    check_destination(out)
    sources = hub.config.sources
    source_of = {s.entity_type: name for name, s in reversed(sources.items()) if s.system == system}
    if not source_of:
        known = list(dict.fromkeys(source.system for source in sources.values()))
        raise ConfigError(f"--system: no source gives the columns of '{system}'. {choices(system, known)}")
    if entity_type and entity_type not in source_of:
        raise ConfigError(f"--entity: {system} has no records of '{entity_type}'. {choices(entity_type, source_of)}")
    with LiveIndex(hub) as live, live.database.reading() as connection:
        if is_empty(connection):
            raise MdmError("The index is empty. Run `mdm load` first.")
        graph = Graph.at(connection, Relations(hub.config))
        kinds = [entity_type] if entity_type else list(reversed(source_of))
        parts = [Updates(graph, live.rules(kind, connection), source_of[kind]) for kind in kinds]
        header = pl.concat((part.schema.to_frame() for part in parts), how="diagonal")
        header = header.with_columns([pl.lit(None, pl.String).alias("entity_type")] * (len(parts) > 1)).clear()

        def frames(part: Updates) -> Iterator[pl.DataFrame]:
            query = select_rows(
                schema.records, "entity_id", system=system, entity_type=part.entity_type, status="active"
            )
            for ids in live.database.frame(connection, query).unique().sort("entity_id").iter_slices(_ENTITIES_AT_ONCE):
                rows = part.rows(ids["entity_id"].to_list(), unchanged=unchanged)
                rows = rows.with_columns([pl.lit(part.entity_type).alias("entity_type")] * (len(parts) > 1))
                yield pl.concat([header, rows], how="diagonal")

        note_export(hub, out, f"updates for {system}", entity_type)
        count = write_frames(out, header, (frame for part in parts for frame in frames(part)))
    notes = [f"Wrote {count:,} rows to {out}."]
    if lost := [name for part in parts for name in part.columns.left_out if name not in header.columns]:
        notes.append(f"The index does not hold {', '.join(dict.fromkeys(lost))} as they came, so the file lacks them.")
    if rebuilt := [name for part in parts for name in part.columns.fields.rebuilt]:
        notes.append(f"Put together from fields, and so with no more than those hold: {', '.join(rebuilt)}.")
    return notes
