"""Finds the Python functions that a hub names."""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from mdm.model.errors import ConfigError

GROUPS = ("standardizer", "comparator", "key", "validator", "survivorship", "reader", "transaction")

_importing = threading.RLock()
_hub_folder = Path()


def use_hub_folder(folder: Path) -> None:
    """Says where plug-in files start in this process, for the callers that have no folder to give."""
    global _hub_folder
    _hub_folder = folder.absolute()


def forget_plugin_files() -> None:
    """Has them read again, for a process that outlives an edit."""
    with _importing:
        _load.cache_clear()
        for name in [name for name in list(sys.modules) if name.startswith("mdm_plugin_")]:
            del sys.modules[name]


def load_plugin(group: str, name: str, folder: Path | None = None) -> Callable[..., Any]:
    """`name` is `file.py:function` in the hub, `package.module:function`, or an entry point of `mdm.GROUP`."""
    if group not in GROUPS:
        raise ConfigError(f"unknown group of plug-ins '{group}'. Choose from: {', '.join(GROUPS)}")
    place, _, function = name.rpartition(":")
    return _load(group, str(((folder or _hub_folder) / place).absolute()) if place.endswith(".py") else place, function)


@cache
def _load(group: str, place: str, name: str) -> Callable[..., Any]:
    label = f"the {group} '{place}:{name}'" if place else f"the {group} '{name}'"
    try:
        with _importing:
            found = getattr(_module(place), name, None) if place else _entry_point(group, name)
    except ConfigError:
        raise
    except Exception as error:
        raise ConfigError(f"{label} cannot be loaded: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise ConfigError(f"{label} is not a function: check the name after the colon")
    return cast(Callable[..., Any], found)


def _module(place: str) -> ModuleType:
    if not place.endswith(".py"):
        return importlib.import_module(place)
    # Named after its path, since two hubs may each have a rules.py.
    name = f"mdm_plugin_{sha256(place.encode()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, place)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _entry_point(group: str, name: str) -> object:
    from importlib.metadata import entry_points

    installed = entry_points(group=f"mdm.{group}")
    if name not in installed.names:
        choices = f" Installed: {', '.join(sorted(installed.names))}." if installed else ""
        raise ConfigError(
            f"no {group} is named '{name}'. Write file.py:function or package.module:function, "
            f"or install a package with an entry point in mdm.{group}.{choices}"
        )
    return installed[name].load()
