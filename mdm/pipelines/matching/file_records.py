"""Files to records with no hub: the front half of `mdm match`."""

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
from mdm.model.anonymity import NAME_THE_COLUMN, TYPE_THE_FIELD, refuse_anonymous_people
from mdm.model.config import HubConfig
from mdm.model.counts import count_of
from mdm.model.errors import InputError
from mdm.model.matching import OrganizationIs
from mdm.model.rows import POSITION
from mdm.pipelines.intake.discovery import SourceOptions, find_origins
from mdm.pipelines.intake.statements import Statement, read_statements
from mdm.quality.cleanser import CleansedRows, SourceRows, cleanse_rows
from mdm.quality.inference.account import in_brief
from mdm.quality.inference.patients import holds_patients, with_patients
from mdm.quality.inference.proposal import Choices, Origin, Proposal, SourceFile, propose
from mdm.services.config_check import check_locale_option

_POSITIONS_SHOWN = 5
_FILES_AT_ONCE = 4


@dataclass(frozen=True)
class FileSet:
    config: HubConfig
    entity_type: str
    records: pl.DataFrame
    rejects: pl.DataFrame
    notes: list[str]
    """What was assumed about the files, and every row that did not become a record."""
    positions: Mapping[str, pl.Series]
    """By source, the position of each record's row."""
    columns: pl.DataFrame | None = None
    """If asked for: each record's row, as its file has it."""
    statements: Sequence[Statement] = ()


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
) -> FileSet:
    notes: list[str] = []
    origins = find_origins(files, SourceOptions(options or {}), notes)
    chosen = Choices(id_column, entity, unique, locale)
    config = None
    if config_file:
        from mdm.pipelines.matching.file_config import config_for_files

        config = config_for_files(Path(config_file), origins, chosen.checked())
    sources, found = _read_side_by_side(origins, config, notes)
    return records_of(sources, found, config, chosen, notes, keep_columns)


def records_of(
    sources: Mapping[str, SourceRows],
    found: Sequence[SourceFile],
    config: HubConfig | None,
    chosen: Choices,
    notes: list[str],
    keep_columns: bool = False,
) -> FileSet:
    """Without a `config`, one is worked out from the rows."""
    remedy = TYPE_THE_FIELD if config else NAME_THE_COLUMN
    if config is None:
        proposal = proposal_for(found, chosen)
        config = proposal.config
        notes += [*proposal.notes, *in_brief(proposal)]
    paths = {file.system: Path(file.name) for file in found}
    (entity_type,) = {source.entity_type for source in config.sources.values()}
    result = cleanse_rows(config, entity_type, sources, number_rows=True)
    losses = list(_losses(result, config, paths))
    if result.records.is_empty():
        raise InputError(" ".join(["There is nothing to match.", *losses]))
    empty = [column.name for column in result.records if column.null_count() == len(column)]
    refuse_anonymous_people(entity_type, config.entity_types[entity_type], remedy, empty)
    columns = _rows_as_read(sources, result) if keep_columns else None
    stated = read_statements(config, {name: given.rows.lazy() for name, given in sources.items()})
    notes = list(dict.fromkeys(notes + losses))
    return FileSet(config, entity_type, result.records, result.rejects, notes, result.positions, columns, stated)


def _rows_as_read(sources: Mapping[str, SourceRows], result: CleansedRows) -> pl.DataFrame:
    frames = (
        positions.to_frame().join(sources[name].rows, on=POSITION, how="left", maintain_order="left")
        for name, positions in result.positions.items()
    )
    return pl.concat(frames, how="diagonal_relaxed").drop(POSITION)


def _read_side_by_side(
    origins: Mapping[str, Origin], config: HubConfig | None, notes: list[str]
) -> tuple[dict[str, SourceRows], list[SourceFile]]:
    def read(name: str) -> tuple[Origin, Table, Batch]:
        origin, table = (origins[name], open_source(config, name)) if config else open_origin(origins[name])
        return origin, table, table.collect()

    sources, found = {}, []
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        for name, (origin, table, batch) in zip(origins, pool.map(read, origins), strict=True):
            sources[name] = SourceRows(batch.rows, batch.unreadable_frame)
            found.append(SourceFile(name, origin, batch.rows.lazy(), table.lists))
            notes += table.notes
    return sources, found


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


def _losses(result: CleansedRows, config: HubConfig, paths: dict[str, Path]) -> Iterator[str]:
    for name, counts in result.counts.items():
        file, rejects = paths[name], result.rejects.filter(source=name)
        if not counts.read:
            yield f"{file} has a header but no rows."
        elif not config.sources[name].id:
            yield f"{file.name} has no column that plainly is an id, so its rows are numbered from 1. --id names one."
        for reason, count in counts.reasons.items():
            places = rejects.filter(pl.col("reasons").list.contains(reason))["position"].head(_POSITIONS_SHOWN)
            shown = ", ".join(map(str, places)) + (", ..." if count > _POSITIONS_SHOWN else "")
            yield f"{file.name}: rejected {count_of(count, 'row')} (line{'s' * (count > 1)} {shown}): {reason}."
        if counts.filtered and config.sources[name].filter:
            yield f"{file.name}: the filter left out {count_of(counts.filtered, 'row')}."
        if counts.collapsed:
            yield f"{file.name}: left out {count_of(counts.collapsed, 'row')} whose id a newer row repeats."
        yield from (
            f"{file.name}: blanked a value in {count_of(n, 'row')}: {reason}." for reason, n in counts.blanked.items()
        )
