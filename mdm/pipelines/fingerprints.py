"""Digests of what each stage depends on. A stage runs again only when its digest changes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mdm.model.errors import InputError
from mdm.model.plugins import GROUPS
from mdm.model.stages import Stage
from mdm.pipelines.intake.extract import location_state
from mdm.pipelines.manifest import digest, file_digest
from mdm.services.hub import Hub
from mdm.services.matching.edition import edition

# The sections of an entity type that a stage does not read.
_UNREAD = {
    Stage.PROFILE: {"cleansing", "matching", "survivorship"},
    Stage.CLEANSE: {"matching", "survivorship"},
    Stage.MATCH: {"profiling", "cleansing", "survivorship"},
}


def source_fingerprint(hub: Hub, name: str) -> str:
    source = hub.config.sources[name]
    settings = [
        source.model_dump(mode="json"),
        hub.config.entity_types[source.entity_type].model_dump(mode="json", include={"fields", "children"}),
    ]
    try:
        files = [location_state(hub, location) for location in (source, *source.joins.values())]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check sources.{name}.path in mdm.yaml.") from None
    return digest(version("open-mdm"), settings, files, _installed_plugins(settings))


def rules_fingerprint(hub: Hub, stage: Stage = Stage.IMAGE) -> str:
    """Covers `mdm.yaml`, the word lists and plug-ins that it names, and the matcher's own code."""
    unread: dict[str, Any] = {"database": True, "entity_types": {"__all__": _UNREAD.get(stage, set())}}
    settings = hub.config.model_dump(mode="json", exclude=unread)
    files = {name: file_digest(hub.folder / name) for name in _named_files(hub, settings)}
    return digest(version("open-mdm"), edition(), settings, files, _installed_plugins(settings))


def named_files(hub: Hub) -> list[str]:
    """The word lists and plug-in files that the rules name."""
    return _named_files(hub, hub.config.model_dump(mode="json", exclude={"database"}))


def files_named_in(hub: Hub, settings: Any) -> list[str]:
    names = []
    for text in _texts(settings):
        for name in (text, text.rpartition(":")[0]):
            with suppress(OSError, ValueError):  # Most settings are not paths at all.
                if (hub.folder / name).is_file():
                    names.append(name)
    return names


def _named_files(hub: Hub, settings: dict[str, Any]) -> list[str]:
    names = files_named_in(hub, settings | {"sources": None})
    suites = (suite.path for source in hub.config.sources.values() for suite in source.suites)
    names += [path for path in suites if (hub.folder / path).is_file()]
    if lists := hub.config.standardization.locales:
        names += [f"{lists}/{file.name}" for file in sorted((hub.folder / lists).glob("*.txt"))]
    return list(dict.fromkeys(names))


def _installed_plugins(settings: Any) -> dict[str, str]:
    """A digest of each package that a setting names, as `package.module:function` or by an entry point."""
    texts = (text.removeprefix("plugin:") for text in _texts(settings))
    targets = (target for text in texts for target in (text, *_entry_points().get(text, ())))
    named = (re.fullmatch(r"(\w+)(\.\w+)*(?<!\.py):[\w.]+", target) for target in targets)
    return {
        package: digest
        for package in sorted({found[1] for found in named if found})
        if (digest := _code_digest(package))
    }


@cache
def _entry_points() -> dict[str, list[str]]:
    installed, targets = entry_points(), dict[str, list[str]]()
    for point in (point for group in GROUPS for point in installed.select(group=f"mdm.{group}")):
        targets.setdefault(point.name, []).append(f"{point.module}:{point.attr}")
    return targets


def _code_digest(package: str) -> str | None:
    if not (spec := find_spec(package)):
        return None
    files = [file for folder in spec.submodule_search_locations or () for file in sorted(Path(folder).rglob("*.py"))]
    files = files or ([Path(spec.origin)] if spec.has_location and spec.origin else [])
    return digest(*map(file_digest, files)) if files else None


def _texts(settings: Any) -> Iterator[str]:
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, dict | list):
        for value in settings.values() if isinstance(settings, dict) else settings:
            yield from _texts(value)
