"""Files to records with no hub: the front half of `mdm match`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import polars as pl

from mdm.connectors.locations import read_location
from mdm.connectors.readers import ReadOptions
from mdm.connectors.sources import joined, open_source
from mdm.connectors.table import Batch, Table
from mdm.match.shelf import Shelf
from mdm.model.anonymity import NAME_THE_COLUMN, TYPE_THE_FIELD, refuse_anonymous_people
from mdm.model.config import HubConfig
from mdm.model.counts import count_of
from mdm.model.errors import InputError
from mdm.model.matching import OrganizationIs
from mdm.model.memory import Budget, Room, bytes_for_texts
from mdm.model.rows import POSITION
from mdm.pipelines.intake.discovery import SourceOptions, find_origins
from mdm.pipelines.intake.statements import Statement, read_statements
from mdm.pipelines.intake.tables import SourceTable, cleanse_tables
from mdm.quality.cleanser import (
    SourceCounts,
)
from mdm.quality.inference.account import in_brief
from mdm.quality.inference.patients import holds_patients, with_patients
from mdm.quality.inference.proposal import Choices, Origin, Proposal, SourceFile, propose
from mdm.services.config_check import check_locale_option
from mdm.services.matching.sliced import GrowingTables, SlicedTable, total_size

_POSITIONS_SHOWN = 5
_FILES_AT_ONCE = 4
_MEMORY_PER_FILE = 600_000_000
_UNBOUNDED = Budget(sys.maxsize, 1)


@dataclass(frozen=True)
class FileSet:
    config: HubConfig
    entity_type: str
    table: SlicedTable
    """The records."""
    rejected: SlicedTable
    notes: list[str]
    """What was assumed about the files, and every row that did not become a record."""
    budget: Budget
    places: Mapping[str, SlicedTable]
    """By source, the position of each record's row."""
    columns: SlicedTable | None = None
    """If asked for: each record's row, as its file has it."""
    statements: Sequence[Statement] = ()

    @property
    def records(self) -> pl.DataFrame:
        return self.table.whole

    @property
    def rejects(self) -> pl.DataFrame:
        return self.rejected.whole

    @property
    def positions(self) -> dict[str, pl.Series]:
        return {name: table.whole[POSITION] for name, table in self.places.items()}

    @property
    def room(self) -> Room:
        texts = bytes_for_texts(len(self.table), self.config.entity_types[self.entity_type].attributes)
        return self.budget.room(len(self.table), self.table.working + texts)


def read_files(
    files: Sequence[Path | str],
    *,
    id_column: str | None = None,
    entity: str | None = None,
    unique: bool = False,
    locale: str | None = None,
    config_file: Path | str | None = None,
    options: Mapping[str, str] | None = None,
    keep_columns: bool = False,
    memory: int | None = None,
    workers: int | None = None,
) -> FileSet:
    notes: list[str] = []
    origins = find_origins(files, SourceOptions(options or {}), notes)
    chosen = Choices(id_column, entity, unique, locale)
    config = None
    if config_file:
        from mdm.pipelines.matching.file_config import config_for_files

        config = config_for_files(Path(config_file), origins, chosen.checked())
    budget = Budget.of(memory or (config.operations.memory if config else None), workers)
    sources, found = _read_side_by_side(origins, config, notes, budget)
    return records_of(sources, found, config, chosen, notes, keep_columns, budget)


def records_of(
    sources: Mapping[str, SourceTable],
    found: Sequence[SourceFile],
    config: HubConfig | None,
    chosen: Choices,
    notes: list[str],
    keep_columns: bool = False,
    budget: Budget = _UNBOUNDED,
) -> FileSet:
    """Without a `config`, one is worked out from the rows."""
    remedy = TYPE_THE_FIELD if config else NAME_THE_COLUMN
    if config is None:
        proposal = proposal_for(found, chosen)
        config = proposal.config
        notes += [*proposal.notes, *in_brief(proposal)]
    paths = {file.system: Path(file.name) for file in found}
    (entity_type,) = {source.entity_type for source in config.sources.values()}
    room = budget.room(*total_size([source.rows for source in sources.values()]))
    table, places, rejects, counts = cleanse_tables(config, entity_type, sources, room, number_rows=True)
    losses = list(_losses(counts, rejects, config, paths))
    if not len(table):
        raise InputError(" ".join(["There is nothing to match.", *losses]))
    filled = {name for name in table.schema if any(rows[name].count() for rows in table.select([name]))}
    refuse_anonymous_people(entity_type, config.entity_types[entity_type], remedy, [*table.schema.keys() - filled])
    columns = _rows_as_read(sources, places, room) if keep_columns else None
    stated = read_statements(config, {name: source.rows.lazy() for name, source in sources.items()})
    notes = list(dict.fromkeys(notes + losses + budget.shortfall(len(table))))
    return FileSet(config, entity_type, table, rejects, notes, budget, places, columns, stated)


def _rows_as_read(sources: Mapping[str, SourceTable], places: Mapping[str, SlicedTable], room: Room) -> SlicedTable:
    none = pl.concat((source.rows.schema.to_frame() for source in sources.values()), how="diagonal").drop(POSITION)
    table = SlicedTable(none.schema, Shelf(any(source.rows.shelf.on_disk for source in sources.values())))
    for name, source in sources.items():
        slices = zip(source.rows.regrouped(room.records), places[name], strict=True)
        for rows, positions in slices:
            kept = positions.join(rows, on=POSITION, how="left", maintain_order="left").drop(POSITION)
            table.add(pl.concat([none, kept], how="diagonal"))
    return table


def _read_side_by_side(
    origins: Mapping[str, Origin], config: HubConfig | None, notes: list[str], budget: Budget
) -> tuple[dict[str, SourceTable], list[SourceFile]]:
    growing = GrowingTables(budget)

    def read(name: str) -> tuple[Origin, Table, SourceTable]:
        origin, table = (origins[name], open_source(config, name)) if config else open_origin(origins[name])
        rows = growing.table(name, table.schema)
        unreadable = [Batch(pl.DataFrame()).unreadable_frame]
        for batch in table.batches:
            growing.add(name, batch.rows)
            unreadable += [batch.unreadable_frame] if batch.unreadable else []
        return origin, table, SourceTable(rows, pl.concat(unreadable))

    with ThreadPoolExecutor(min(_FILES_AT_ONCE, 1 + budget.memory // _MEMORY_PER_FILE)) as pool:
        read_all = dict(zip(origins, pool.map(read, origins), strict=True))
    notes += [note for _, table, _ in read_all.values() for note in table.notes]
    found = [
        SourceFile(name, origin, source.rows.lazy(), table.lists) for name, (origin, table, source) in read_all.items()
    ]
    return {name: source for name, (_, _, source) in read_all.items()}, found


def open_origin(origin: Origin, scratch: Path | None = None) -> tuple[Origin, Table]:
    """The origin's rows, and the origin with the options that its reader worked out."""
    if origin.location is None:
        raise InputError("An object structure has no records. Name its flat file too.")
    reading = ReadOptions(scratch=scratch)
    table = read_location(origin.location, reading).table
    location = origin.location.model_copy(update={"options": table.options | origin.location.options})
    if not table.columns:
        raise InputError(f"{location.where} holds no records, so it has no columns to go by.")
    return replace(origin, location=location), joined(table, origin.joins, reading)


def proposal_for(files: Sequence[SourceFile], chosen: Choices, *, several_types: bool = False) -> Proposal:
    patients = [file for file in files if holds_patients(file)]
    others, chosen = [file for file in files if not holds_patients(file)], chosen.checked()
    proposal = propose(others, chosen, several_types=several_types) if others else None
    if patients or not proposal:
        proposal = with_patients(proposal, patients, chosen, several_types)
    check_locale_option(proposal.config)
    return with_organization_is(proposal, "auto")


def with_organization_is(proposal: Proposal, choice: OrganizationIs | Literal["auto"]) -> Proposal:
    types = {
        name: entity.model_copy(update={"matching": entity.matching.model_copy(update={"organization_is": choice})})
        for name, entity in proposal.config.entity_types.items()
        if any(attribute.kind == "business_name" and not attribute.of_another for attribute in entity.attributes)
    }
    config = proposal.config.model_copy(update={"entity_types": proposal.config.entity_types | types})
    return replace(proposal, config=config)


def _losses(
    by_source: Mapping[str, SourceCounts], rejected: SlicedTable, config: HubConfig, paths: dict[str, Path]
) -> Iterator[str]:
    for name, counts in by_source.items():
        file = paths[name]
        if not counts.read:
            yield f"{file} has a header but no rows."
        elif not config.sources[name].id:
            yield f"{file.name} has no column that plainly is an id, so its rows are numbered from 1. --id names one."
        for reason, count in counts.reasons.items():
            rejects = rejected.lazy().filter(pl.col("reasons").list.contains(reason), source=name)
            places = rejects.select("position").collect().to_series().head(_POSITIONS_SHOWN)
            shown = ", ".join(map(str, places)) + (", ..." if count > _POSITIONS_SHOWN else "")
            yield f"{file.name}: rejected {count_of(count, 'row')} (line{'s' * (count > 1)} {shown}): {reason}."
        if counts.filtered and config.sources[name].filter:
            yield f"{file.name}: the filter left out {count_of(counts.filtered, 'row')}."
        if counts.collapsed:
            yield f"{file.name}: left out {count_of(counts.collapsed, 'row')} whose id a newer row repeats."
        yield from (
            f"{file.name}: blanked a value in {count_of(n, 'row')}: {reason}." for reason, n in counts.blanked.items()
        )
