"""The index's records in the bulk loader's flat format."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from mdm.connectors.flat_output import unplaced, write_flat
from mdm.connectors.object_structure import ObjectField, ObjectStructure
from mdm.connectors.options import take
from mdm.interfaces.export.files import note_export
from mdm.model.errors import ConfigError, MdmError
from mdm.model.fields import Field
from mdm.model.mistakes import choices
from mdm.model.sources import Source, Value
from mdm.services.hub import Hub
from mdm.services.matching.frozen_model import FrozenModel, active_models
from mdm.services.replacing import replacing
from mdm.store import schema
from mdm.store.database import Connection, Database
from mdm.store.rows import highest, lowest, select_rows

_RECORDS_AT_ONCE = 100_000


def export_flat(hub: Hub, out: Path, entity_type: str | None, options: Mapping[str, str]) -> list[str]:
    """Without the option `object`, a structure is made from the entity type and written beside the file."""
    named, date_format, *_ = take(out, "flat", options, "object", "date_format", "time_format", "record_delimiter")
    if not out.parent.is_dir():
        raise ConfigError(f"{out}: the folder {out.parent} does not exist.")
    with Database(hub.database_url) as database, database.reading() as connection:
        model = _model(active_models(connection, hub.folder), entity_type)
        structure = ObjectStructure.read(Path(named)) if named else _structure(model, date_format)
        structure = _in_own_names(structure, hub.config.sources_of(model.entity_type).values()) if named else structure
        note_export(hub, out, "flat", entity_type)
        with replacing(out) as partial, partial.open("wb") as file:
            count = write_flat(_records(database, connection, model), structure, file, options)
    notes = [f"Wrote {count:,} records to {out}."]
    if not named:
        with replacing(beside := out.with_name(f"{out.stem}.object.xml")) as partial:
            partial.write_bytes(structure.to_xml())
        notes.append(f"Its object structure is in {beside}.")
    if lost := unplaced(pl.Schema(model.record_type.to_schema()), structure):
        notes.append(f"{named or 'It'} has no place for {', '.join(lost)}, which the file therefore lacks.")
    return notes


def _model(models: list[FrozenModel], entity_type: str | None) -> FrozenModel:
    if not models:
        raise MdmError("The index is empty. Run `mdm load` first.")
    if len(fitting := [model for model in models if entity_type in (None, model.entity_type)]) != 1:
        known = [model.entity_type for model in models]
        raise ConfigError(f"A flat file holds one entity type. Name it with --entity. {choices('', known)}")
    return fitting[0]


def _structure(model: FrozenModel, date_format: str | None) -> ObjectStructure:
    def fields(declared: dict[str, Field]) -> list[ObjectField]:
        dates = ("birth_date", "date")
        return [ObjectField(name, "date" if spec.type in dates else "string") for name, spec in declared.items()]

    children = {name: fields(child.fields) for name, child in model.spec.children.items() if not child.former}
    # Values are kept as they came. Under any other default, a 04/07 of unknown order would seem to have a known one.
    return ObjectStructure(model.entity_type, fields(model.spec.fields), children, date_format or "yyyy-MM-dd")


def _in_own_names(structure: ObjectStructure, sources: Iterable[Source]) -> ObjectStructure:
    """What a flat source reads from a place in the structure goes back to that place, whatever its name here."""

    def renamed(fields: list[ObjectField], mapping: Mapping[str, Value]) -> list[ObjectField]:
        names = {value.columns[0]: name for name, value in mapping.items() if value.columns}
        return [replace(field, name=names.get(field.name, field.name)) for field in fields]

    source = next((source for source in sources if source.reader == "flat" or "object" in source.options), None)
    if source is None:
        return structure
    lists = {rows.each: (name, rows.fields) for name, child in source.children.items() for rows in child}
    children = {}
    for child, fields in structure.children.items():
        name, mapping = lists.get(child, (child, {}))
        children[child if name in children else name] = renamed(fields, mapping)
    return replace(structure, fields=renamed(structure.fields, source.fields or {}), children=children)


def _records(database: Database, connection: Connection, model: FrozenModel) -> Iterator[pl.DataFrame]:
    ids, wanted = schema.records.c.record_id, {"entity_type": model.entity_type, "status": "active"}
    for start in range(lowest(connection, ids), highest(connection, ids) + 1, _RECORDS_AT_ONCE):
        columns, part = (
            ("record_id", "system", "local_id", "updated_at", "data"),
            range(start, start + _RECORDS_AT_ONCE),
        )
        rows = database.frame(connection, select_rows(schema.records, *columns, record_id=part, **wanted))
        if (rows := rows.sort("record_id").rename({"record_id": "gid"})).height:
            yield rows.with_columns(pl.col("data").str.json_decode(model.record_type))
