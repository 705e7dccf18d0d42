"""Calls a hub's own standardizer, and holds its answer to the kind's parts."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from mdm.model.errors import ConfigError
from mdm.model.fields import FieldType
from mdm.model.plugins import load_plugin
from mdm.standardize.reader import Parts


def run_plugin(name: str, folder: Path, texts: Mapping[FieldType, str], schema: pl.Schema) -> list[Parts]:
    """The plug-in takes each field that has a value as a keyword argument, named after the field's type."""
    if not texts:
        return []
    function = load_plugin("standardizer", name, folder)
    try:
        answer = function(**texts) if len(schema) > 3 or "latitude" in schema else function(*texts.values())
    except Exception as error:
        # The error's own text may quote the value.
        raise ConfigError(f"the standardizer '{name}' raised {type(error).__name__}") from None
    answers = answer if isinstance(answer, list) else [answer]
    return [_checked(name, value, schema) for value in answers if value is not None]


def _checked(name: str, value: object, schema: pl.Schema) -> Parts:
    main = next((part for part in ("value", "name", "number") if part in schema), None)
    parts = dict(value) if isinstance(value, Mapping) else {main: value}
    if parts.keys() - set(schema):
        raise ConfigError(f"the standardizer '{name}' must return a dict with keys among: {', '.join(schema)}")
    checked: Parts = {"valid": True} if "valid" in schema else {}
    for part, dtype in schema.items():
        given, expected = parts.get(part), dtype.to_python()
        given = float(given) if expected is float and isinstance(given, int) else given
        if given is None or given == "":
            continue
        if not isinstance(given, expected):
            raise ConfigError(f"the standardizer '{name}' must give '{part}' as {expected.__name__}")
        checked[part] = given
    return checked
