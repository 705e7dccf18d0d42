"""Files to records with no hub: the front half of `mdm match`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mdm.connectors.readers import open_source, open_table
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError, InputError
from mdm.model.mistakes import Mistake, choices
from mdm.model.sources import Source, System, Value
from mdm.quality.cleanser import Cleansing, SourceRows, cleanse_rows
from mdm.quality.inference.account import in_brief
from mdm.quality.inference.proposal import Choices, Proposal, SourceFile, propose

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
    config = _configured(Path(config_file), paths, chosen) if config_file else None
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
    if chosen.locale:
        check_locale(proposal.config)
    return proposal


def check_locale(config: HubConfig) -> None:
    from mdm.services.config_check import check_locales

    try:
        check_locales(config)
    except Mistake as mistake:
        raise ConfigError(f"--locale: {mistake.problem}") from None


def _configured(config_file: Path, paths: dict[str, Path], chosen: Choices) -> HubConfig:
    """The configuration, with one source for each file and the command's options laid over it."""
    from mdm.services.hub import read_config

    config = read_config(config_file)
    known = {name: _source_for(config, name, path) for name, path in paths.items()}
    types = {source.entity_type for source in known.values() if source} or set(config.entity_types)
    entity = chosen.entity or (next(iter(types)) if len(types) == 1 else None)
    if entity not in config.entity_types:
        raise ConfigError(f"{config_file}: say which entity type to match with --entity. {choices('', sorted(types))}")
    templates = list(config.sources_of(entity).values())
    sources, systems = {}, dict(config.systems)
    for name, path in paths.items():
        source = known[name] or _new_source(name, path, entity, templates)
        if source.entity_type != entity:
            raise ConfigError(f"{config_file}: {path.name} is a source of {source.entity_type}, and not of {entity}.")
        named_id = {"id": Value(columns=[chosen.id_column])} if chosen.id_column else {}
        sources[name] = source.model_copy(update={"path": str(path.absolute()), **named_id})
        system = systems.get(source.system, System())
        systems[source.system] = system.model_copy(update={"unique": system.unique or chosen.unique})
    config = config.model_copy(
        update={"sources": sources, "systems": systems, "locale": chosen.locale or config.locale}
    )
    check_locale(config)
    return config


def _source_for(config: HubConfig, name: str, path: Path) -> Source | None:
    same_file = (
        source for source in config.sources.values() if (config.folder / source.path).resolve() == path.resolve()
    )
    return next(same_file, config.sources.get(name))


def _new_source(name: str, path: Path, entity: str, templates: list[Source]) -> Source:
    """A file that the configuration lacks is read like a source whose columns it has, or else by the fields' names."""
    from mdm.quality.inference.bookkeeping import find_local_id
    from mdm.quality.inference.column import columns_of
    from mdm.quality.inference.meanings import read_column
    from mdm.quality.mapping import columns_used, folded

    rows = open_table(path).collect().rows
    present = set(map(folded, rows.columns))
    fitting = [
        source for source in templates if source.fields and {*map(folded, dict(columns_used(source)))} <= present
    ]
    if fitting:
        best = max(fitting, key=lambda source: len(source.fields or ()))
        return best.model_copy(update={"system": name, "reader": None, "options": {}})
    local_id = find_local_id([read_column(column) for column in columns_of(rows.lazy())], name)
    return Source(
        system=name, entity_type=entity, path=str(path), id=local_id and Value(columns=[local_id.column.name])
    )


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
