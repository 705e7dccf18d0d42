"""References as the matcher compares them: each with the system or identifier that it is a name in."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from mdm.model.attributes import Attribute, Naming
from mdm.standardize.aliases import ENTITY, Aliases
from mdm.standardize.reader import Parts
from mdm.standardize.record_names import identifier_name, local_id_name, names_of

_SCHEMA = pl.Schema({"record": pl.UInt32(), **dict.fromkeys(("subtype", "value", "own", "scheme"), pl.String())})
"""`value` names another record, and `own` is a name of the record itself."""


def _scheme(naming: Naming, system: str) -> str:
    return f"#{naming.by}" if naming.by else dict(naming.systems).get(system) or naming.system or system


def _name(naming: Naming, scheme: str, text: str | None) -> str | None:
    name = (identifier_name if naming.by else local_id_name)(text)
    return name and f"{name} {scheme}"


def references_in(record: Mapping[str, Any], attribute: Attribute, aliases: Aliases | None) -> list[Parts]:
    found: list[Parts] = []
    for naming in attribute.namings:
        scheme = _scheme(naming, record.get("system") or "")
        for row in filter(None, record.get(naming.child) or ()) if naming.child else (record,):
            if name := _name(naming, scheme, row.get(naming.field)):
                found.append(dict.fromkeys(_SCHEMA.names()[1:]) | {_part(naming): name, "scheme": scheme})
    entities = aliases.entities([parts["value"] for parts in found]) if aliases and found else ()
    return found + [found[0] | {"value": entity, "scheme": ENTITY} for entity in entities if entity]


def references_in_all(records: pl.DataFrame, attribute: Attribute, aliases: Aliases | None) -> pl.DataFrame:
    found = [_SCHEMA.to_frame()]
    for naming in (naming for naming in attribute.namings if (naming.child or naming.field) in records):
        rows = records.select("system", text=naming.child or naming.field).with_row_index("record")
        if naming.child:
            rows = rows.explode("text").with_columns(pl.col("text").struct[naming.field].alias("text"))
        for (system,), of_system in rows.drop_nulls("text").partition_by("system", as_dict=True).items():
            scheme = _scheme(naming, system or "")
            names = names_of(of_system["text"], by_identifier=bool(naming.by)) + f" {scheme}"
            found.append(of_system.select("record", names.alias(_part(naming)), scheme=pl.lit(scheme)).drop_nulls())
    rows = pl.concat(found, how="diagonal")
    if aliases:
        distinct = rows["value"].unique().to_list()
        entity = pl.col("value").replace_strict(distinct, aliases.entities(distinct), return_dtype=pl.String)
        rows = pl.concat([rows, rows.with_columns(entity, scheme=pl.lit(ENTITY)).drop_nulls("value")])
    return rows.sort("record", maintain_order=True)


def names_held(records: pl.DataFrame, by: str | None) -> pl.Series:
    """As a reference gives each record: by this identifier field, or else by its local id."""
    names = names_of(records[by or "local_id"], by_identifier=bool(by))
    return names + f" #{by}" if by else names + " " + records["system"]


def _part(naming: Naming) -> str:
    return "own" if naming.names_holder else "value"
