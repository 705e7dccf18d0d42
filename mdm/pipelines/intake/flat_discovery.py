"""What an `object.xml` and a flat file say about themselves."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from mdm.connectors import flat
from mdm.connectors.locations import open_location
from mdm.connectors.object_structure import ObjectField, ObjectStructure
from mdm.model.locations import Location
from mdm.quality.inference.proposal import Origin, Structure

_MOST_SYSTEMS = 100


def systems_of(location: Location, structure: Path, name: str) -> dict[str, Origin]:
    options = location.options | {"object": str(structure.absolute())}
    location = location.model_copy(update={"reader": "flat", "options": options})
    origin = replace(structure_alone(structure), location=location)
    codes: set[str] = set()
    for batch in open_location(location, Path()).batches:
        codes.update(batch.rows[flat.SYSTEM].drop_nulls().unique().head(_MOST_SYSTEMS))

    def only(code: str) -> Location:
        others = {"other_systems": ", ".join(sorted(codes - {code}))} if len(codes) > 1 else {}
        return location.model_copy(update={"options": options | {"system": code} | others})

    if not codes or "system" in options or len(codes) >= _MOST_SYSTEMS:
        return {options.get("system", name): origin}
    return {code: replace(origin, location=only(code)) for code in sorted(codes)}


def structure_alone(path: Path) -> Origin:
    """An origin that has columns and no rows, and so makes an entity type and no source."""
    structure = ObjectStructure.read(path)
    columns = [*flat.HEAD, *(field.name for field in structure.fields), *structure.children]
    members = {child: [field.name for field in fields] for child, fields in structure.children.items()}
    carried = _derived(structure.fields)
    carried |= {f"{child}.{name}" for child, fields in structure.children.items() for name in _derived(fields)}
    about = Structure(structure.name, members, pl.DataFrame(schema=dict.fromkeys(columns, pl.String)))
    ignored = {flat.GID, flat.SYSTEM, flat.USER}
    return Origin(None, key=[flat.LOCAL_ID], updated_at=flat.UPDATED, carried=carried, ignored=ignored, structure=about)


def _derived(fields: list[ObjectField]) -> set[str]:
    """Such as `FirstName_Phon`: what another tool worked out from a field, which would count its evidence twice."""
    names = {field.name for field in fields}
    return {name for name in names if name.rpartition("_")[0] in names}
