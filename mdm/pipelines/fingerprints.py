"""Digests of what each stage depends on. A stage runs again only when its digest changes."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mdm.model.errors import InputError
from mdm.model.plugin_packages import package_digests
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
    return digest(version("open-mdm"), settings, files, package_digests(_texts(settings)))


def rules_fingerprint(hub: Hub, stage: Stage = Stage.IMAGE) -> str:
    """Covers `mdm.yaml`, the word lists and plug-ins that it names, and the matcher's own code."""
    unread: dict[str, Any] = {"database": True, "entity_types": {"__all__": _UNREAD.get(stage, set())}}
    settings = hub.config.model_dump(mode="json", exclude=unread)
    files = {name: file_digest(hub.folder / name) for name in _named_files(hub, settings)}
    return digest(version("open-mdm"), edition(), settings, files, package_digests(_texts(settings)))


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


def _texts(settings: Any) -> Iterator[str]:
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, dict | list):
        for value in settings.values() if isinstance(settings, dict) else settings:
            yield from _texts(value)
