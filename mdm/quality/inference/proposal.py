"""From files to a configuration."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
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
from mdm.model.standardization import Standardization
from mdm.model.templates import TEMPLATES
from mdm.quality.inference.bookkeeping import find_local_id, find_update_time
from mdm.quality.inference.children import ChildLists, ListReading, read_crowded, read_list
from mdm.quality.inference.column import columns_of
from mdm.quality.inference.context import settle
from mdm.quality.inference.entity import GENERIC, entity_of, likely_entity_of, sure_entity_of
from mdm.quality.inference.fields import as_option, field_name, field_of
from mdm.quality.inference.lookups import lookup_for
from mdm.quality.inference.meanings import Reading
from mdm.quality.inference.name_order import is_family_name_first
from mdm.quality.inference.others import read_columns
from mdm.quality.inference.parts import Part, kept_by, parts_of
from mdm.quality.inference.reference_fields import ReferenceFields
from mdm.quality.inference.references import Found, Table, find_references, link_ends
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
    part: Part | None = None
    """Where the file holds two entity types, what this source takes of it."""
    whole: str | None = None
    """The system of such a file. `system` is then only the source's name."""

    @property
    def name(self) -> str:
        return self.origin.location.where if self.origin.location else self.system

    @cached_property
    def crowded(self) -> dict[str, ListReading]:
        """The columns whose cells hold several values."""
        passed = {*self.lists, *self.origin.ignored, *self.origin.carried, *self.origin.key, POSITION}
        found = (read_crowded(self.rows, name) for name in self.rows.collect_schema() if name not in passed)
        return {listed.column: listed for listed in found if listed}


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
    if several_types and not chosen.entity:
        files = [part for file in files for part in _parts(file, readings, notes)]
        readings = {file.system: readings.get(file.system) or _readings(file, []) for file in files}
    lists = {file.system: _lists(file) for file in files}
    details = {
        name: [r for one in child_list if one.describes_record for r in one.members.values()]
        for name, child_list in lists.items()
    }
    described = {name: reading + details[name] for name, reading in readings.items()}
    one_type = None if several_types and not chosen.entity else _kind_of(chosen.entity, list(described.values()))
    tables = [_table(file, readings, one_type or entity_of([described[file.system]]), chosen) for file in files]
    references = [found for found in find_references(tables) if several_types or found.table.names_things]
    links = {table: ends for table in tables if (ends := link_ends(table, references))}
    references = [found for found in references if found.table not in links]
    link_files = [file for file, table in zip(files, tables, strict=True) if table in links]
    files = [file for file, table in zip(files, tables, strict=True) if table not in links]
    if one_type:
        types = dict.fromkeys(described, one_type)
    else:
        types = _entity_types(files, {file.system: described[file.system] for file in files}, references)
    for found in references:
        readings[found.table.source].remove(found.reading)
    readings = {file.system: readings[file.system] for file in files}
    names = {types[f.system]: _type_name(f.origin.structure) for f in files if f.origin.structure}
    if one_type and chosen.entity:
        names = {one_type: chosen.entity}
    sources: dict[str, dict[str, Any]] = {}
    for file in files:
        sources[file.system], source_fields = _source(file, readings[file.system], chosen, notes)
        if not source_fields and not details[file.system]:
            raise InputError(f"{file.name} has no column to match on. Check its separator and its header.")
        readings[file.system] = settle(source_fields, types[file.system])

    all_fields: dict[str, dict[str, Field]] = {}
    child_lists = {}
    not_evidence: dict[tuple[str, str], str] = {}
    for kind in dict.fromkeys(types.values()):
        entity, fields = names.get(kind, kind), dict[str, Field]()
        slots = line_up({system: reading for system, reading in readings.items() if types[system] == kind})
        attributes = {name for slot in slots if (name := slot.first.issuer or slot.first.attribute)}
        for slot in slots:
            spec, reason = field_of(slot)
            name = field_name(slot, spec, fields, attributes)
            fields[name] = as_option(slot, spec, name)
            not_evidence |= {(entity, name): reason} if reason else {}
            for system, part in slot.readings.items():
                value = Value(columns=part.joined or [part.column.name], separator=part.separator)
                if codes := lookup_for(spec.type, part.column):
                    value = Value(columns=value.columns, case="upper", lookup=codes)
                sources[system]["fields"][name] = value
        children = ChildLists(kind, fields)
        for file in (file for file in files if types[file.system] == kind):
            sources[file.system]["entity_type"] = entity
            for listed in lists[file.system]:
                name, members = children.add(listed, file.origin.carried)
                rows = {"each": listed.column, "fields": members}
                rows |= {"separator": listed.separator} if listed.separator else {}
                sources[file.system].setdefault("children", {}).setdefault(name, []).append(rows)
        all_fields[entity], child_lists[entity] = fields, children.settings()

    referring = ReferenceFields(all_fields, sources)
    for found in references:
        referring.add(found)
    for before, file in pairwise(files):
        if file.part and file.part.company:
            referring.add_company(file.system, before.system, file.part.company)
    for file, (table, ends) in zip(link_files, links.items(), strict=True):
        rest = [reading for reading in table.readings if reading not in (ends[0].reading, ends[1].reading)]
        sources[file.system] = _source(file, rest, chosen, notes)[0]
        sources[file.system]["entity_type"] = re.sub(r"\W", "_", f"{file.system.lower()[:90]}_link")
        referring.add_links(table, *ends)
    entity_types = {
        name: EntityType(fields=fields, children=child_lists.get(name, {})) for name, fields in all_fields.items()
    }
    placed = {
        file.system: Source.model_validate({**dict(file.origin.location), **sources[file.system]})
        for file in (*files, *link_files)
        if file.origin.location
    }
    systems = {source.system: System(unique=chosen.unique) for source in placed.values()}
    turned = [file.system for file in files if is_family_name_first(file.rows, readings[file.system])]
    notes += [f"{system}: whole names are read family name first." for system in turned]
    config = HubConfig(
        locale=chosen.locale,
        entity_types=entity_types,
        systems=systems,
        sources=placed,
        relations=referring.relations,
        standardization=Standardization(family_name_first=[placed[s].system if s in placed else s for s in turned]),
    )
    return Proposal(config, not_evidence, notes)


def _kind_of(name: str | None, files: Sequence[Sequence[Reading]]) -> str:
    """People and organizations keep their safeguards under a name of the user's, such as `patient`."""
    if name in (*TEMPLATES, GENERIC):
        return str(name)
    found = entity_of(files)
    return found if not name or found in map(likely_entity_of, files) else GENERIC


def _parts(file: SourceFile, readings: dict[str, list[Reading]], notes: list[str]) -> list[SourceFile]:
    """The file itself or, if it holds people and organizations, a source for each."""
    origin = file.origin
    is_plain = not (origin.structure or origin.joins or file.lists)
    if not (parts := parts_of(file.rows, readings[file.system], file.system) if is_plain else []):
        return [file]
    notes.append(f"{Path(file.name).name} holds both organizations and people. `--entity` would make them one type.")
    return [
        replace(
            file,
            system=_unused(f"{file.system}_{'people' if part.entity == 'person' else 'organizations'}", readings),
            origin=replace(origin, ignored={*origin.ignored, *part.ignored}, key=part.key or origin.key),
            rows=kept_by(file.rows, part.filter),
            part=part,
            whole=file.system,
        )
        for part in parts
    ]


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _table(file: SourceFile, readings: dict[str, list[Reading]], guess: str, chosen: Choices) -> Table:
    key = file.origin.key
    if chosen.id_column and not file.origin.structure and not (file.part and file.part.key):
        key = [_named_id(file, readings[file.system], chosen.id_column).column.name]
    entity = file.part.entity if file.part else guess
    return Table(file.system, file.whole or file.system, entity, file.rows, [*readings[file.system]], key)


def _type_name(structure: Structure) -> str:
    return re.sub(r"\W", "_", structure.name.lower())[:100]


def _readings(file: SourceFile, notes: list[str]) -> list[Reading]:
    columns = columns_of(file.rows.drop(*file.lists, *file.crowded, *file.origin.ignored, strict=False))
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
    known, found = file.origin.structure.members if file.origin.structure else {}, [*file.crowded.values()]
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
    if file.part and file.part.key:
        pass  # Its contacts name it by these columns.
    elif chosen.id_column and not file.origin.structure:
        key = [_named_id(file, readings, chosen.id_column)]
    elif not key or any(reading.meaning == "identifier" and reading.issuer for reading in key):
        key = [id_columns] if (id_columns := find_local_id(readings, file.system, remarks.append)) else []
    if len(key) == 1 and chosen.for_hub:
        remarks += _flaws_of_id(key[0])
    updated_at, note = find_update_time(readings, chosen.locale)
    updated_at = UpdateTime(column=file.origin.updated_at) if file.origin.updated_at else updated_at
    notes += [f"{Path(file.name).name}: {remark}" for remark in (*remarks, note) if remark]
    options = file.origin.location.options if file.origin.location else {}
    system = options.get("system", file.system) if file.origin.structure else file.whole or file.system
    settings: dict[str, Any] = {"system": system, "updated_at": updated_at, "joins": file.origin.joins, "fields": {}}
    settings["filter"] = file.part and file.part.filter
    if key:
        settings["id"] = Value(columns=[reading.column.name for reading in key], separator="|" if len(key) > 1 else " ")
    elif chosen.for_hub and not file.sparse:
        columns = file.rows.drop(POSITION).collect_schema()
        settings["columns"] = [name for name in columns if name.partition(".")[0] not in file.origin.joins]
    # A key such as an e-mail address, a register's number or a serial number is evidence too.
    spent = [
        r
        for r in key
        if not ((file.origin.key and r.meaning in FIXED_TYPES) or is_register(r.issuer) or r.is_serial_number)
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


def _entity_types(
    files: Sequence[SourceFile], readings: dict[str, list[Reading]], references: Sequence[Found]
) -> dict[str, str]:
    """One type for all the files, unless they plainly describe different things."""
    known = {system: sure_entity_of(reading) or likely_entity_of(reading) for system, reading in readings.items()}
    known |= {file.system: file.part.entity for file in files if file.part}
    for found in references:
        if found.table.entity != found.target.entity:
            known |= {table.source: table.entity for table in (found.table, found.target)}
    if len(set(known.values()) - {None}) < 2:
        return dict.fromkeys(readings, entity_of(list(readings.values())))
    return {system: known[system] or entity_of([reading]) for system, reading in readings.items()}


def _named_id(file: SourceFile, readings: list[Reading], name: str) -> Reading:
    columns = {reading.column.name: reading for reading in readings}
    if not (found := find_column(name, columns)):
        raise InputError(f"{file.name} has no column '{name}' for --id. {choices(name, list(columns))}")
    return columns[found]
