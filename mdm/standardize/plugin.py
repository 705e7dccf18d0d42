"""Calls a hub's own standardizer, and holds its answer to the kind's parts.

A standardizer replaces the built-in one, placeholders included. It returns `None` for a missing value, a dict of the
kind's standard parts, or a list of those. The main part alone will do for a kind that has one, such as an identifier's
value. Its texts are brought to lower-case ASCII.

A name, an address or coordinates may span several fields, so name their standardizer on the first. It gets each field
that has a value as a keyword, named after the field's type: `def name(given_name="", family_name="")`.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from mdm.model.attributes import COMPOSITE_KINDS, Kind
from mdm.model.errors import ConfigError
from mdm.model.plugins import failure_of, load_plugin
from mdm.standardize.kinds import KINDS
from mdm.standardize.reader import Parts
from mdm.standardize.text import fold, squeeze


def run_plugin(name: str, folder: Path, kind: Kind, texts: Mapping[str, str]) -> list[Parts]:
    """The plug-in takes the text or, where a kind has several fields, each as a keyword named after its type."""
    if not texts:
        return []
    function = load_plugin("standardizer", name, folder)
    try:
        answer = function(**texts) if kind in COMPOSITE_KINDS else function(*texts.values())
    except Exception as error:
        advice = "It must accept any text, and return None for one that it cannot use."
        raise ConfigError(f"the standardizer '{name}' raised {failure_of(error)}. {advice}") from None
    answers = answer if isinstance(answer, list) else [answer]
    return [_checked(name, kind, value) for value in answers if value is not None]


def _checked(name: str, kind: Kind, value: object) -> Parts:
    schema, essentials = KINDS[kind].schema, KINDS[kind].essentials
    if not isinstance(value, Mapping) and len(essentials) == 1:
        value = {essentials[0]: value}
    if not isinstance(value, Mapping) or value.keys() - set(schema):
        raise ConfigError(f"the standardizer '{name}' must return a dict with keys among: {', '.join(schema)}")
    parts: Parts = {"valid": True} if "valid" in schema else {}
    for part, given in value.items():
        expected = schema[part].to_python()
        given = float(given) if expected is float and isinstance(given, int) else given
        if given is not None and not isinstance(given, expected):
            raise ConfigError(f"the standardizer '{name}' must give '{part}' as {expected.__name__}")
        given = squeeze(fold(given)) if isinstance(given, str) else given
        if given is not None and given != "":
            parts[part] = given
    if kind in ("birth_date", "date") and not re.fullmatch("[0-9]{8}", parts.get("value", "00000000")):
        raise ConfigError(f"the standardizer '{name}' must give a date as eight digits, YYYYMMDD")
    return parts
