"""Files to records with no hub: the front half of `mdm match`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mdm.connectors.readers import open_table
from mdm.connectors.sources import open_source
from mdm.model.config import HubConfig
from mdm.model.errors import InputError
from mdm.quality.cleanser import Cleansing, SourceRows, cleanse_rows
from mdm.quality.inference.account import in_brief
from mdm.quality.inference.proposal import Choices, Proposal, SourceFile, propose
from mdm.services.config_check import check_locale_option

_POSITIONS_SHOWN = 5


@dataclass(frozen=True)
class FileSet:
    config: HubConfig
    entity_type: str
    records: pl.DataFrame
    rejects: pl.DataFrame
    notes: list[str]
    """What was assumed about the files, and every row that did not become a record."""


def read_files(
    files: Sequence[Path | str],
    *,
    id_column: str | None = None,
    entity: str | None = None,
    unique: bool = False,
    locale: str | None = None,
    config_file: Path | str | None = None,
) -> FileSet:
    paths, chosen = name_systems(files), Choices(id_column, entity, unique, locale)
    config = None
    if config_file:
        from mdm.services.file_config import config_for_files

        config = config_for_files(Path(config_file), paths, chosen.checked())
    notes, sources = [], {}
    for name, path in paths.items():
        table = open_source(config, name) if config else open_table(path)
        batch = table.collect()
        sources[name] = SourceRows(batch.rows, batch.unreadable_frame)
        notes += table.notes
    if config is None:
        proposal = proposal_for(
            [SourceFile(name, paths[name], own.rows.lazy()) for name, own in sources.items()], chosen
        )
        config = proposal.config
        notes += [*proposal.notes, *in_brief(proposal)]
    (entity_type,) = {source.entity_type for source in config.sources.values()}
    result = cleanse_rows(config, entity_type, sources, number_rows=True)
    losses = list(_losses(result, config, paths))
    if result.records.is_empty():
        raise InputError(" ".join(["There is nothing to match.", *losses]))
    return FileSet(config, entity_type, result.records, result.rejects, notes + losses)


def name_systems(files: Sequence[Path | str]) -> dict[str, Path]:
    """Each file's system is its stem. Files of one stem are told apart by their folders, or else their extensions."""
    paths = [Path(file) for file in files]
    if not paths:
        raise InputError("Name at least one file.")
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise InputError(f"{path} is named twice. Name each file once.")
    stems = Counter(path.stem for path in paths)
    folders = Counter((path.absolute().parent.name, path.stem) for path in paths)

    def system(path: Path) -> str:
        folder = path.absolute().parent.name
        if stems[path.stem] == 1:
            return path.stem
        return f"{folder}_{path.stem}" if folders[folder, path.stem] == 1 else path.name.replace(".", "_")

    # A name that the locale cannot decode reaches Python with surrogates in it.
    named = {system(path).encode(errors="surrogateescape").decode(errors="replace").lstrip("."): path for path in paths}
    if len(named) < len(paths):
        raise InputError("Two files would give one system name. Rename one of them.")
    return named


def proposal_for(files: Sequence[SourceFile], chosen: Choices, *, several_types: bool = False) -> Proposal:
    proposal = propose(files, chosen.checked(), several_types=several_types)
    check_locale_option(proposal.config)
    return proposal


def _losses(result: Cleansing, config: HubConfig, paths: dict[str, Path]) -> Iterator[str]:
    for name, counts in result.counts.items():
        file, own = paths[name], result.rejects.filter(source=name)
        if not counts.read:
            yield f"{file} has a header but no rows."
        elif not config.sources[name].id:
            yield f"{file.name} has no column that plainly is an id, so its rows are numbered from 1. --id names one."
        for reason, count in counts.reasons.items():
            places = own.filter(pl.col("reasons").list.contains(reason))["position"].head(_POSITIONS_SHOWN)
            shown = ", ".join(map(str, places)) + (", ..." if count > _POSITIONS_SHOWN else "")
            yield f"{file.name}: rejected {_rows(count)} (line{'s' * (count > 1)} {shown}): {reason}."
        if counts.collapsed:
            yield f"{file.name}: left out {_rows(counts.collapsed)} whose id a newer row repeats."
        yield from (f"{file.name}: blanked a value in {_rows(n)}: {reason}." for reason, n in counts.blanked.items())


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
