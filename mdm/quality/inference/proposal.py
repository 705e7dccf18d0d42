"""From files to a configuration."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.errors import ConfigError, InputError
from mdm.model.fields import Field
from mdm.model.mistakes import Mistake, choices, must_be_a_name
from mdm.model.sources import Source, System, Value
from mdm.model.templates import TEMPLATES
from mdm.quality.inference.bookkeeping import find_local_id, find_update_time
from mdm.quality.inference.column import columns_of
from mdm.quality.inference.context import settle
from mdm.quality.inference.entity import entity_of, sure_entity_of
from mdm.quality.inference.fields import field_name, field_of
from mdm.quality.inference.meanings import Reading, read_column
from mdm.quality.inference.slots import line_up
from mdm.quality.mapping import folded


@dataclass(frozen=True)
class SourceFile:
    system: str
    path: Path
    rows: pl.LazyFrame


@dataclass(frozen=True)
class Choices:
    """What the user said, in place of what would be worked out."""

    id_column: str | None = None
    entity: str | None = None
    unique: bool = False
    locale: str | None = None

    def checked(self) -> "Choices":
        entity = self.entity and self.entity.lower().replace("organisation", "organization")
        try:
            must_be_a_name(entity or "any")
        except Mistake as mistake:
            raise ConfigError(f"--entity: {mistake.problem}") from None
        known = entity if entity in TEMPLATES else self.entity
        return Choices(self.id_column, known, self.unique, self.locale and self.locale.lower())


@dataclass
class Proposal:
    config: HubConfig
    not_evidence: dict[tuple[str, str], str] = field(default_factory=dict)
    """The reason, by entity type and field."""
    notes: list[str] = field(default_factory=list)


def propose(files: Sequence[SourceFile], chosen: Choices, *, several_types: bool = False) -> Proposal:
    """With `several_types`, files that plainly describe different things get an entity type each."""
    readings = {file.system: [read_column(column) for column in columns_of(file.rows)] for file in files}
    types = _entity_types(readings, chosen.entity, several_types)
    notes: list[str] = []
    sources = {}
    for file in files:
        own = readings[file.system]
        local_id = _named_id(file, own, chosen.id_column) if chosen.id_column else find_local_id(own, file.system)
        updated_at, note = find_update_time(own, chosen.locale)
        notes += [f"{file.path.name}: {note}"] if note else []
        own = [r for r in own if r is not local_id and not (updated_at and r.column.name == updated_at.column)]
        if not own:
            raise InputError(f"{file.path} has no column to match on. Check its separator and its header.")
        readings[file.system] = settle(own, types[file.system])
        sources[file.system] = Source(
            system=file.system,
            entity_type=types[file.system],
            path=str(file.path),
            id=local_id and Value(columns=[local_id.column.name]),
            updated_at=updated_at,
        )

    entity_types = {}
    not_evidence: dict[tuple[str, str], str] = {}
    mappings: dict[str, dict[str, Value]] = {system: {} for system in sources}
    for entity in dict.fromkeys(types.values()):
        fields: dict[str, Field] = {}
        slots = line_up({system: own for system, own in readings.items() if types[system] == entity})
        issuers = {slot.first.issuer for slot in slots if slot.first.issuer}
        for slot in slots:
            spec, reason = field_of(slot)
            fields[name := field_name(slot, spec, fields, issuers)] = spec
            not_evidence |= {(entity, name): reason} if reason else {}
            for system, part in slot.readings.items():
                mappings[system][name] = Value(columns=part.joined or [part.column.name], separator=part.separator)
        entity_types[entity] = EntityType(fields=fields)
    config = HubConfig(
        locale=chosen.locale,
        entity_types=entity_types,
        systems={system: System(unique=chosen.unique) for system in sources},
        sources={name: source.model_copy(update={"fields": mappings[name]}) for name, source in sources.items()},
    )
    return Proposal(config, not_evidence, notes)


def _entity_types(readings: dict[str, list[Reading]], chosen: str | None, several: bool) -> dict[str, str]:
    overall = chosen or entity_of(list(readings.values()))
    sure = {system: sure_entity_of(own) for system, own in readings.items()} if several and not chosen else {}
    if len(set(sure.values()) - {None}) < 2:
        return dict.fromkeys(readings, overall)
    return {system: sure[system] or entity_of([own]) for system, own in readings.items()}


def _named_id(file: SourceFile, readings: list[Reading], name: str) -> Reading:
    columns = {reading.column.name: reading for reading in readings}
    found = columns.get(name) or next((columns[column] for column in columns if folded(column) == folded(name)), None)
    if found is None:
        raise InputError(f"{file.path} has no column '{name}' for --id. {choices(name, list(columns))}")
    return found
