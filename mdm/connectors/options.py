"""A reader's options, checked."""

from collections.abc import Mapping
from pathlib import Path

from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices


def take(path: Path, reader: str, options: Mapping[str, str], *names: str) -> list[str | None]:
    """The values of the options that a reader has. Any other option is a mistake."""
    for name in options.keys() - names:
        raise ConfigError(f"{path}: the {reader} reader has no option '{name}'. {choices(name, names)}")
    return [options.get(name) for name in names]


def header_line(path: Path, value: str | None) -> int | None:
    if value is not None and not (value.isdecimal() and len(value) < 8):
        raise ConfigError(f"{path}: the option 'header_line' takes a line number, or 0 for no header.")
    return None if value is None else int(value)


def listed(value: str | None) -> list[str]:
    return [item.strip() for item in (value or "").split(",") if item.strip()]
