"""From files to a configuration."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from mdm.cleansing.columns import find_column
from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.errors import ConfigError, InputError
from mdm.model.fields import Field
from mdm.model.locations import Location
from mdm.model.mistakes import Mistake, choices, must_be_a_name
from mdm.model.rows import POSITION
from mdm.model.sources import Join, Source, System, UpdateTime, Value
from mdm.model.templates import TEMPLATES
from mdm.quality.inference.bookkeeping import find_local_id, find_update_time
from mdm.quality.inference.children import ChildLists, ListReading, read_list
from mdm.quality.inference.column import columns_of
from mdm.quality.inference.context import settle
from mdm.quality.inference.entity import entity_of, sure_entity_of
from mdm.quality.inference.fields import field_name, field_of
from mdm.quality.inference.lookups import lookup_for
from mdm.quality.inference.meanings import Reading
from mdm.quality.inference.others import read_columns
from mdm.quality.inference.slots import FIXED_TYPES, line_up
from mdm.standardize.identifier import is_register

_SECRET_WORDS = {"password", "passwd", "pwd", "secret"}


@dataclass(frozen=True)
class Structure:
    """An entity type that a file describes, apart from any rows."""

    name: str
    members: dict[str, list[str]]
    """Those of each list."""
    no_rows: pl.DataFrame


@dataclass(frozen=True)
class Origin:
    """Where a source is, and what its schema says about it. A list's members are named `LIST.MEMBER`."""

    location: Location | None
    """None where there is only a structure."""
    joins: dict[str, Join] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    updated_at: str | None = None
    carried: Collection[str] = ()
    """Columns that are never evidence."""
    ignored: Collection[str] = ()
    structure: Structure | None = None


@dataclass(frozen=True)
class SourceFile:
    system: str
    origin: Origin
    rows: pl.LazyFrame
    lists: Collection[str] = ()
    """The columns that hold lists."""
    sparse: bool = False

    @property
    def name(self) -> str:
        return self.origin.location.where if self.origin.location else self.system


@dataclass(frozen=True)
class Choices:
    """What the user said, in place of what would be worked out."""

    id_column: str | None = None
    entity: str | None = None
    unique: bool = False
    locale: str | None = None
    for_hub: bool = False
    """A hub's source with no id records its columns, since a new one would change every row's digest."""

    def checked(self) -> "Choices":
        entity = self.entity and self.entity.lower().replace("organisation", "organization")
        try:
            must_be_a_name(entity or "any")
        except Mistake as mistake:
            raise ConfigError(f"--entity: {mistake.problem}") from None
        known = entity if entity in TEMPLATES else self.entity
        return replace(self, entity=known, locale=self.locale and self.locale.lower())


@dataclass
class Proposal:
    config: HubConfig
    not_evidence: dict[tuple[str, str], str] = field(default_factory=dict)
    """The reason, by entity type and field."""
    notes: list[str] = field(default_factory=list)


def propose(files: Sequence[SourceFile], chosen: Choices, *, several_types: bool = False) -> Proposal:
    """With `several_types`, files that plainly describe different things get an entity type each."""
    notes: list[str] = []
    readings = {file.system: _readings(file, notes) for file in files}
    lists = {file.system: _lists(file) for file in files}
    details = {
        name: [r for one in child_list if one.is_own for r in one.members.values()]
        for name, child_list in lists.items()
    }
    types = _entity_types(
        {name: reading + details[name] for name, reading in readings.items()}, chosen.entity, several_types
    )
    names = {types[f.system]: _type_name(f.origin.structure) for f in files if f.origin.structure and not chosen.entity}
    sources: dict[str, dict[str, Any]] = {}
    for file in files:
        sources[file.system], source_fields = _source(file, readings[file.system], chosen, notes)
        if not source_fields and not details[file.system]:
            raise InputError(f"{file.name} has no column to match on. Check its separator and its header.")
        readings[file.system] = settle(source_fields, types[file.system])

    entity_types = {}
    not_evidence: dict[tuple[str, str], str] = {}
    for kind in dict.fromkeys(types.values()):
        entity, fields = names.get(kind, kind), dict[str, Field]()
        slots = line_up({system: reading for system, reading in readings.items() if types[system] == kind})
        attributes = {name for slot in slots if (name := slot.first.issuer or slot.first.attribute)}
        for slot in slots:
            spec, reason = field_of(slot)
            fields[name := field_name(slot, spec, fields, attributes)] = spec
            not_evidence |= {(entity, name): reason} if reason else {}
            for system, part in slot.readings.items():
                value = Value(columns=part.joined or [part.column.name], separator=part.separator)
                if codes := lookup_for(spec.type, part.column):
                    value = Value(columns=value.columns, case="upper", lookup=codes)
                sources[system]["fields"][name] = value
        children = ChildLists(kind, fields)
        for file in (file for file in files if types[file.system] == kind):
            sources[file.system]["entity_type"] = entity
            for found in lists[file.system]:
                name, members = children.add(found, file.origin.carried)
                rows = {"each": found.column, "fields": members}
                sources[file.system].setdefault("children", {}).setdefault(name, []).append(rows)
        entity_types[entity] = EntityType(fields=fields, children=children.settings())
    placed = {
        file.system: Source.model_validate({**dict(file.origin.location), **sources[file.system]})
        for file in files
        if file.origin.location
    }
    systems = {source.system: System(unique=chosen.unique) for source in placed.values()}
    config = HubConfig(locale=chosen.locale, entity_types=entity_types, systems=systems, sources=placed)
    return Proposal(config, not_evidence, notes)


def _type_name(structure: Structure) -> str:
    return re.sub(r"\W", "_", structure.name.lower())[:100]


def _readings(file: SourceFile, notes: list[str]) -> list[Reading]:
    columns = columns_of(file.rows.drop(*file.lists, *file.origin.ignored, strict=False))
    secret = [column for column in columns if _SECRET_WORDS & set(column.header.terms)]
    # By itself, salt is an ingredient.
    secret += [column for column in columns if secret and "salt" in column.header.words and column not in secret]
    notes += [f"{file.system}: left out '{column.name}', which seems to hold secrets." for column in secret]
    readings = read_columns([column for column in columns if column not in secret])
    return [
        Reading(reading.column, "aside", True) if reading.column.name in file.origin.carried else reading
        for reading in readings
    ]


def _lists(file: SourceFile) -> list[ListReading]:
    known, found = file.origin.structure.members if file.origin.structure else {}, []
    for column in (name for name in file.rows.collect_schema() if name in file.lists):
        listed = read_list(file.rows, column, file.system, known.get(column, ()))
        members = {name: r for name, r in listed.members.items() if f"{column}.{name}" not in file.origin.ignored}
        found += [replace(listed, members=members)] if members else []
    return found


def _source(
    file: SourceFile, readings: list[Reading], chosen: Choices, notes: list[str]
) -> tuple[dict[str, Any], list[Reading]]:
    """The source's settings so far, and the columns that are left for its fields."""
    remarks: list[str] = []
    key = [reading for name in file.origin.key for reading in readings if reading.column.name == name]
    if chosen.id_column and not file.origin.structure:
        key = [_named_id(file, readings, chosen.id_column)]
    elif not key or any(reading.meaning == "identifier" and reading.issuer for reading in key):
        key = [id_columns] if (id_columns := find_local_id(readings, file.system, remarks.append)) else []
    if len(key) == 1 and chosen.for_hub:
        remarks += _flaws_of_id(key[0])
    updated_at, note = find_update_time(readings, chosen.locale)
    updated_at = UpdateTime(column=file.origin.updated_at) if file.origin.updated_at else updated_at
    notes += [f"{Path(file.name).name}: {remark}" for remark in (*remarks, note) if remark]
    options = file.origin.location.options if file.origin.location else {}
    system = options.get("system", file.system) if file.origin.structure else file.system
    settings: dict[str, Any] = {"system": system, "updated_at": updated_at, "joins": file.origin.joins, "fields": {}}
    if key:
        settings["id"] = Value(columns=[reading.column.name for reading in key], separator="|" if len(key) > 1 else " ")
    elif chosen.for_hub and not file.sparse:
        columns = file.rows.drop(POSITION).collect_schema()
        settings["columns"] = [name for name in columns if name.partition(".")[0] not in file.origin.joins]
    # A key such as an e-mail address or a register's number is evidence too.
    spent = [
        reading
        for reading in key
        if not ((file.origin.key and reading.meaning in FIXED_TYPES) or is_register(reading.issuer))
    ]
    return settings, [r for r in readings if r not in spent and not (updated_at and r.column.name == updated_at.column)]


def _flaws_of_id(key: Reading) -> Iterator[str]:
    """What a load will do to its rows."""
    column = key.column
    start, rows = f"the id '{column.name}'", f"of {column.height:,} rows"
    if key.meaning == "row_number":
        yield f"{start} seems to number the rows. If exports renumber them, take `id` out of mdm.yaml."
    if column.gaps:
        yield f"{start} is empty in {column.gaps:,} {rows}, which will be rejected until they are corrected."
    if column.repeats:
        yield f"{start} repeats in {column.repeats:,} {rows}. The newest row of each is kept."


def _entity_types(readings: dict[str, list[Reading]], chosen: str | None, several: bool) -> dict[str, str]:
    overall = chosen or entity_of(list(readings.values()))
    sure = {system: sure_entity_of(reading) for system, reading in readings.items()} if several and not chosen else {}
    if len(set(sure.values()) - {None}) < 2:
        return dict.fromkeys(readings, overall)
    return {system: sure[system] or entity_of([reading]) for system, reading in readings.items()}


def _named_id(file: SourceFile, readings: list[Reading], name: str) -> Reading:
    columns = {reading.column.name: reading for reading in readings}
    if not (found := find_column(name, columns)):
        raise InputError(f"{file.name} has no column '{name}' for --id. {choices(name, list(columns))}")
    return columns[found]
