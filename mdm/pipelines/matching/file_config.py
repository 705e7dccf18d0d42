"""A hub's configuration, applied to the files that `mdm match --config` names."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from mdm.connectors.locations import open_location
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.locations import Location
from mdm.model.mistakes import choices
from mdm.model.rows import folded
from mdm.model.sources import Source, System, Value
from mdm.quality.inference.bookkeeping import find_local_id
from mdm.quality.inference.column import columns_of
from mdm.quality.inference.meanings import read_column
from mdm.quality.inference.proposal import Choices, Origin
from mdm.quality.mapping import columns_used
from mdm.services.config_check import check_locale_option
from mdm.services.hub import read_config


def config_for_files(
    config_file: Path, origins: dict[str, Origin], chosen: Choices, rows_of: Callable[[str], pl.DataFrame] | None = None
) -> HubConfig:
    """The configuration, with one source for each file and the command's options laid over it.

    `rows_of` gives a system's rows, where they are in no file."""
    config = read_config(config_file)
    places = {name: origin.location for name, origin in origins.items() if origin.location}
    known = {name: _source_for(config, name, Path(place.path)) for name, place in places.items()}
    types = {source.entity_type for source in known.values() if source} or set(config.entity_types)
    entity = chosen.entity or (next(iter(types)) if len(types) == 1 else None)
    if entity not in config.entity_types:
        raise ConfigError(f"{config_file}: say which entity type to match with --entity. {choices('', sorted(types))}")
    templates = list(config.sources_of(entity).values())
    sources, systems = {}, dict(config.systems)
    for name, place in places.items():
        if not (source := known[name]):
            rows = rows_of(name) if rows_of else open_location(place, Path()).collect().rows
            source = _new_source(name, place, rows, entity, templates)
        path = Path(place.where)
        if source.entity_type != entity:
            raise ConfigError(f"{config_file}: {path.name} is a source of {source.entity_type}, and not of {entity}.")
        named_id = {"id": Value(columns=[chosen.id_column])} if chosen.id_column else {}
        # The source's reader and options still hold, unless the command names others.
        reading = {"reader": place.reader or source.reader, "options": source.options | place.options}
        moved = dict(place) | ({**reading, "path": str(path.absolute())} if place.path else {})
        sources[name] = source.model_copy(update=moved | named_id)
        system = systems.get(source.system, System())
        systems[source.system] = system.model_copy(update={"unique": system.unique or chosen.unique})
    config = config.model_copy(
        update={"sources": sources, "systems": systems, "locale": chosen.locale or config.locale}
    )
    check_locale_option(config)
    return config


def _source_for(config: HubConfig, name: str, path: Path) -> Source | None:
    same_file = (
        source for source in config.sources.values() if (config.folder / source.path).resolve() == path.resolve()
    )
    return min(same_file, key=lambda source: source.system != name, default=config.sources.get(name))


def _new_source(name: str, place: Location, rows: pl.DataFrame, entity: str, templates: list[Source]) -> Source:
    """A file that the configuration lacks is read like a source whose columns it has, or else by the fields' names."""
    present = set(map(folded, rows.columns))
    fitting = [
        source for source in templates if source.fields and {*map(folded, dict(columns_used(source)))} <= present
    ]
    if fitting:
        best = max(fitting, key=lambda source: len(source.fields or ()))
        return best.model_copy(update={"system": name, "reader": None, "options": {}})
    local_id = find_local_id([read_column(column) for column in columns_of(rows.lazy())], name)
    return Source(
        system=name, entity_type=entity, path=place.path or name, id=local_id and Value(columns=[local_id.column.name])
    )
