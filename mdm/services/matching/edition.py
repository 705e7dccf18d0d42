"""Which code derived an index's keys, counts and golden values from its records."""

from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mdm.model.plugin_packages import package_digests

_PACKAGE = Path(__file__).parents[2]
_DERIVING = ("standardize/**/*", "match/**/*", "survive/**/*", "model/attributes.py")
_DATA_PACKAGES = ("babel", "google-i18n-address", "phonenumbers", "python-stdnum")
"""They hold the countries' formats, so a new version may read a value differently."""


@cache
def edition() -> str:
    """A digest of that code and its data. Unlike a version number, nobody can forget to raise it."""
    digest = blake2b(digest_size=16)
    for file in sorted(file for pattern in _DERIVING for file in _PACKAGE.glob(pattern)):
        if file.is_file() and file.parent.name != "__pycache__":
            digest.update(file.read_bytes())
    digest.update(" ".join(map(version, _DATA_PACKAGES)).encode())
    return digest.hexdigest()


def stored_edition(rules: Mapping[str, Any]) -> str:
    """The edition as a model's row has it. It also covers the installed plug-ins that derive values by its rules."""
    return edition() + _packages(frozenset(_deriving_plugins(rules["entity_types"])))


@cache  # A process goes on running the code that it started with.
def _packages(plugins: frozenset[str]) -> str:
    return "".join(f"+{digest[:16]}" for digest in package_digests(plugins).values())


def _deriving_plugins(settings: Any, name: str = "") -> Iterator[str]:
    match settings:
        case dict():
            for key, value in settings.items():
                yield from _deriving_plugins(value, key)
        case list():
            for value in settings:
                yield from _deriving_plugins(value, name)
        case str() if name in ("standardizer", "comparator") or (name in ("rules", "default") and ":" in settings):
            yield settings
        case str() if name in ("parts", "split_by") and ":" in settings:
            yield settings.partition(":")[2]
