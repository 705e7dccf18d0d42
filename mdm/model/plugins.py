"""Finds the Python functions that a hub names.

A rule's function in a file is pinned, as `file.py:function@VERSION`. A model keeps the source of each version, so that
editing the file changes a loaded index no more than editing `mdm.yaml` does.
"""

import importlib
import importlib.util
import re
import sys
import threading
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any, cast

from mdm.model.errors import ConfigError

GROUPS = (
    "standardizer",  # A field's `standardizer`. It takes the field's text as it came. See below for what it returns.
    # An attribute's `comparator`. It takes two standard values that differ, as text, and returns their similarity from
    # 0 to 1.
    "comparator",
    # A key's part, as `ATTRIBUTE.PART:PLUGIN`. It takes one standard part, and returns the text on which records must
    # agree to be compared, or `None`.
    "key",
    # A cleansing rule's `validator`. It takes the field's text, and then that of each field in `using`. It returns
    # whether that is acceptable.
    "validator",
    "survivorship",  # A survivorship rule. It takes the candidates, and returns one of them or `None`.
    # A source's `reader`. It takes the `Path`, and the source's `options` as keywords. It returns dicts, or Polars
    # frames, with the same keys.
    "reader",
    # One of `stewardship.plugins`. It takes a proposal, and returns other values or `None`. It vetoes by raising
    # `VetoedError`.
    "transaction",
)

_importing = threading.RLock()
_hub_folder = Path()
_sources: dict[str, str] = {}
"""By version."""
_IN_A_FILE = re.compile(r'(?<=[":])([^":]+\.py):(\w+)(@[0-9a-f]{12})?(?=")')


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


def pin_plugins(rules: str, folder: Path) -> str:
    """`rules` are JSON."""

    def pin(found: re.Match[str]) -> str:
        try:
            return f"{found[1]}:{found[2]}@{_version_of(folder / found[1])}"
        except (OSError, ValueError, SyntaxError):  # Loading it will say why.
            return found[0]

    return _IN_A_FILE.sub(pin, rules)


def unpinned(name: str) -> str:
    return re.sub(r"@[0-9a-f]{12}$", "", name) if "@" in name else name


def pinned_sources(rules: str) -> list[str]:
    versions = sorted({version[1:] for *_, version in _IN_A_FILE.findall(rules)} & _sources.keys())
    return [_sources[version] for version in versions]


def remember_source(source: str) -> str:
    """Gives its version."""
    _sources[version := sha256(source.encode()).hexdigest()[:12]] = source
    return version


def _version_of(file: Path) -> str:
    return remember_source(importlib.util.decode_source(file.read_bytes()))


def load_plugin(group: str, name: str, folder: Path | None = None) -> Callable[..., Any]:
    """`name` is `file.py:function` in the hub, `package.module:function`, or an entry point of `mdm.GROUP`."""
    if group not in GROUPS:
        raise ConfigError(f"unknown group of plug-ins '{group}'. Choose from: {', '.join(GROUPS)}")
    place, _, function = name.rpartition(":")
    return _load(group, str(((folder or _hub_folder) / place).absolute()) if place.endswith(".py") else place, function)


def failure_of(error: Exception) -> str:
    """What a plug-in raised, and where. The error's own text may quote personal data."""
    last = extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {Path(last.filename).name}, line {last.lineno}"


@cache
def _load(group: str, place: str, name: str) -> Callable[..., Any]:
    name, _, version = name.partition("@")
    label = f"the {group} '{place}:{name}'" if place else f"the {group} '{name}'"
    try:
        with _importing:
            found = getattr(_module(place, version), name, None) if place else _entry_point(group, name)
    except ConfigError:
        raise
    except Exception as error:
        raise ConfigError(f"{label} cannot be loaded: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise ConfigError(f"{label} is not a function: check the name after the colon")
    return cast(Callable[..., Any], found)


def _module(place: str, version: str) -> ModuleType:
    if not place.endswith(".py"):
        return importlib.import_module(place)
    version = version or _version_of(Path(place))
    # Named after its path too, since two hubs may each have a rules.py.
    name = f"mdm_plugin_{sha256(place.encode()).hexdigest()[:16]}_{version}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = place
        try:
            exec(compile(_sources[version], place, "exec"), vars(module))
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
