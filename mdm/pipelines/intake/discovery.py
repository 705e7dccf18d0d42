"""From the arguments of `mdm init` and `mdm match` to one origin for each system."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError

from mdm.connectors.formats import format_of, packing_of
from mdm.model.errors import ConfigError, InputError
from mdm.model.locations import SCHEMES, Location, scheme_of, without_secrets
from mdm.pipelines.intake.patient_discovery import authorities_of, with_patient_reader
from mdm.quality.inference.proposal import Origin


@dataclass(frozen=True)
class SourceOptions:
    """What the command's options say about every source."""

    options: Mapping[str, str] = field(default_factory=dict)
    """For the reader, which `reader` names. One called `FILE:NAME` is for that file alone."""
    connection: Mapping[str, str] = field(default_factory=dict)
    """A dot leads into a section, as in `paging.by`."""
    tables: Sequence[str] = ()
    query: str | None = None


def find_origins(arguments: Sequence[Path | str], source_options: SourceOptions, notes: list[str]) -> dict[str, Origin]:
    """A file is one system, as is a pattern, a URL or a table. A flat file has one for each of its system codes."""
    if not (places := [_as_url(str(argument)) for argument in arguments]):
        raise InputError("Name at least one file.")
    databases = [place for place in places if scheme_of(place) not in SCHEMES]
    if (source_options.tables or source_options.query) and not databases:
        raise ConfigError("--table and --query need a database's URL among the sources.")
    structure = next((Path(place) for place in places if _is_structure(place)), None)
    others = [place for place in places if place not in databases and Path(place) != structure]
    found: list[tuple[str, str, Origin]] = []
    options = _options_by_place(others, source_options.options)
    locations = {
        name: with_patient_reader(_location(place, replace(source_options, options=options[place])))
        for name, place in name_systems(others).items()
    }
    found += authorities_of({name: location for name, location in locations.items() if location.is_hl7})
    for name, location in locations.items():
        if location.is_hl7:
            continue
        if found_structure := _structure_for(location, structure):
            from mdm.pipelines.intake.flat_discovery import systems_of

            found += [(name, *system) for system in systems_of(location, found_structure, name).items()]
        else:
            found.append(("", name, Origin(location)))
    if structure and not any(origin.structure for *_, origin in found):
        from mdm.pipelines.intake.flat_discovery import structure_alone

        found.append(("", structure.stem, structure_alone(structure)))
    for url in databases:
        from mdm.pipelines.intake.database_discovery import tables_of

        database = Path(without_secrets(url)).stem
        if source_options.query:
            found.append(
                ("", database, Origin(Location.model_validate({"database": url, "query": source_options.query})))
            )
        else:
            found += [(database, *table) for table in tables_of(url, list(source_options.tables), notes).items()]
    counts = Counter(name for _, name, _ in found)
    origins = {
        _usable(f"{owner}_{name}" if owner and counts[name] > 1 else name): child for owner, name, child in found
    }
    if len(origins) < len(found):
        raise InputError("Two sources would give one system name. Rename one of them.")
    return origins


def name_systems(places: Sequence[str]) -> dict[str, str]:
    """Each file's system is its stem. Files of one stem are told apart by their folders, or else their extensions."""
    paths = {place: Path(without_secrets(place)).absolute() for place in places}
    for place, count in Counter(
        str(paths[place].resolve()) if "://" not in place else place for place in places
    ).items():
        if count > 1:
            raise InputError(f"{without_secrets(place)} is named twice. Name each file once.")

    def stem(path: Path) -> str:
        name = Path(path.name.removesuffix(".gz")).stem
        if path.exists() or not re.search(r"[*?[]", name):
            return name
        return re.sub(r"[*?]|\[.*\]", "", name).strip("-_. ") or stem(path.parent)

    stems = Counter(map(stem, paths.values()))
    folders = Counter((path.parent.name, stem(path)) for path in paths.values())

    def system(path: Path) -> str:
        if stems[name := stem(path)] == 1:
            return name
        return f"{path.parent.name}_{name}" if folders[path.parent.name, name] == 1 else path.name.replace(".", "_")

    if len(named := {system(path): place for place, path in paths.items()}) < len(paths):
        raise InputError("Two files would give one system name. Rename one of them.")
    return named


def _options_by_place(places: Sequence[str], options: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """A file is named as it was given, or without its folder. Its options win over those for all."""
    by_place = {place: {name: value for name, value in options.items() if ":" not in name} for place in places}
    for scoped in filter(lambda name: ":" in name, options):
        file, _, name = scoped.rpartition(":")
        if not (named := [place for place in places if Path(file) in (Path(place), Path(Path(place).name))]):
            raise ConfigError(f"--option: {without_secrets(file)} is not one of the files.")
        for place in named:
            by_place[place][name] = options[scoped]
    return by_place


def _usable(name: str) -> str:
    # A name that the locale cannot decode reaches Python with surrogates in it.
    return re.sub(r"[/\\\0]", "_", name.encode(errors="surrogateescape").decode(errors="replace").lstrip("."))


def _from_environment(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise ConfigError(f"The environment variable {found[1]} is not set.")
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def _as_url(place: str) -> str:
    place = re.sub(r"^\w[\w+]+://[^/]*@", lambda found: _from_environment(found[0]), place)
    if place.startswith("sqlite:///"):
        return f"sqlite:///{Path(place.removeprefix('sqlite:///')).absolute()}"
    is_sqlite = scheme_of(place) == "file" and Path(place).is_file() and packing_of(Path(place)) == "sqlite"
    return f"sqlite:///{Path(place).absolute()}" if is_sqlite else place


def _is_structure(place: str) -> bool:
    if not place.lower().endswith(".xml") or scheme_of(place) != "file":
        return False
    from mdm.connectors.object_structure import is_object_structure

    return is_object_structure(Path(place))


def _structure_for(location: Location, named: Path | None) -> Path | None:
    """The object structure, if the location is a flat file."""
    path = Path(location.path)
    if "object" in location.options:
        return Path(location.options["object"])
    if location.reader == "flat" or (not location.reader and path.is_file() and format_of(path) == "flat"):
        return named or path.with_name("object.xml")
    is_plain = Path(path.name.removesuffix(".gz")).suffix.lower() in ("", ".txt", ".dat", ".flat")
    return named if is_plain and not location.reader else None


def _location(place: str, source_options: SourceOptions) -> Location:
    connection: dict[str, Any] = {}
    for name, value in source_options.connection.items() if scheme_of(place) != "file" else ():
        section, dot, inner = name.partition(".")
        value = _from_environment(value)
        connection[section] = {**connection.get(section, {}), inner: value} if dot else value
    if found := re.match(r"(\w+://[^/:]*):([^/]*)(@.*)", place):
        place, connection["password"] = found[1] + found[3], unquote(found[2])
    options = dict(source_options.options)
    settings = {"path": place, "reader": options.pop("reader", None), "options": options, "connection": connection}
    try:
        return Location.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"][1:]))
        raise ConfigError(f"--connection {setting}: {first['msg'].removeprefix('Value error, ')}") from None
