"""Tells a model which of the names in its records' references lead to one organization."""

from collections.abc import Callable, Mapping

import polars as pl

from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.standardize.aliases import aliases_as_text
from mdm.standardize.references import names_held


def organizations_named(config: HubConfig, entity_type: str) -> dict[str, list[Attribute]]:
    """By the entity type that they name, the references that are evidence.

    People are left out, since a model would then hold digests of their ids, which an erasure could not find."""
    spec, found = config.entity_types[entity_type], dict[str, list[Attribute]]()
    for attribute in spec.attributes:
        if attribute.namings and (field := spec.all_fields.get(attribute.name)) and field.to:
            kinds = {each.kind for each in config.entity_types[field.to].attributes if not each.of_another}
            if "business_name" in kinds and "birth_date" not in kinds:
                found.setdefault(field.to, []).append(attribute)
    return found


def targets_first(config: HubConfig, entity_types: list[str]) -> list[str]:
    named = {target for name in entity_types for target in organizations_named(config, name)}
    return sorted(entity_types, key=lambda name: name not in named)


def find_aliases(
    config: HubConfig, entity_type: str, records_of: Callable[[str, list[str]], pl.DataFrame | None]
) -> Mapping[str, str]:
    """By attribute. `records_of` gives a type's `system`, `local_id`, `entity` and some fields, if it is matched."""
    found = {}
    for target, attributes in organizations_named(config, entity_type).items():
        for attribute in attributes:
            ways = list(dict.fromkeys(naming.by for naming in attribute.namings))
            if (records := records_of(target, [by for by in ways if by])) is not None:
                names = pl.concat(records.select("entity", name=names_held(records, by)) for by in ways)
                found[attribute.name] = aliases_as_text(names.drop_nulls())
    return {name: text for name, text in found.items() if text}
