"""Sources of HL7 messages and FHIR Patients. Their columns are known, so nothing is inferred from the values."""

import re
from collections.abc import Sequence
from dataclasses import replace

from mdm.cleansing.columns import find_column
from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.fhir import is_person
from mdm.model.fields import Field
from mdm.model.patient import PATIENT
from mdm.model.sources import Source, System
from mdm.quality.inference.proposal import Choices, Proposal, SourceFile


def holds_patients(file: SourceFile) -> bool:
    return file.origin.location is not None and file.origin.location.has_patients


def with_patients(others: Proposal | None, files: Sequence[SourceFile], chosen: Choices, several: bool) -> Proposal:
    """The patients join the people of the other files, and share the fields that mean the same."""
    usual, before = EntityType.model_validate(PATIENT), others.config if others else None
    types = dict(before.entity_types) if before else {}
    people = (name for name, spec in types.items() if not several or is_person(name, spec))
    entity = chosen.entity or next(people, "person")
    fields, children = (dict(types[entity].fields), dict(types[entity].children)) if entity in types else ({}, {})
    columns: dict[str, str] = {}
    for column, spec in usual.fields.items():
        alike = (name for name, known in fields.items() if name not in columns and _is_same(column, spec, name, known))
        name = next(alike, None) or (f"patient_{column}" if column in fields or column in children else column)
        fields.setdefault(name, spec)
        columns[name] = column
    lists = {}
    for column, child in usual.children.items():
        name = f"patient_{column}" if column in fields or column in children else column
        children[name], lists[name] = child, {"each": column, "fields": {field: field for field in child.fields}}
    types[entity] = EntityType(fields=fields, children=children)
    mapping = {"entity_type": entity, "fields": columns, "children": lists}
    sources = {file.system: Source.model_validate(_source(file, chosen) | mapping) for file in files}
    sources = (before.sources if before else {}) | sources
    systems = {source.system: System(unique=chosen.unique) for source in sources.values()}
    relations = before.relations if before else {}
    config = HubConfig(locale=chosen.locale, entity_types=types, systems=systems, sources=sources, relations=relations)
    return replace(others, config=config) if others else Proposal(config)


def _is_same(column: str, usual: Field, name: str, known: Field) -> bool:
    if (usual.type, usual.issuer, usual.match) != (known.type, known.issuer, known.match):
        return False
    if usual.attribute or (usual.type in ("identifier", "date", "code") and not usual.issuer):
        return name == column
    return not (known.attribute or known.group)


def _source(file: SourceFile, chosen: Choices) -> dict[str, object]:
    location, columns = file.origin.location, file.rows.collect_schema().names()
    assert location is not None
    # `--id` may be meant for the other files alone.
    id_column = find_column(chosen.id_column or "id", columns)
    system = re.sub(r"[/\\]", "_", location.options.get("authority", file.system))
    updated_at = None if location.is_hl7 else "last_updated"
    return {**dict(location), "system": system, "id": id_column or "id", "updated_at": updated_at}
