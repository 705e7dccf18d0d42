"""Countries' codes and names. Most names are those of Unicode's CLDR, read only when one is needed."""

from functools import cache
from pathlib import Path

import i18naddress

from mdm.standardize.text import compact, words

_LANGUAGES = ("pl", "sv", "da", "no", "pt", "nl", "it", "es", "fr", "de", "en")
"""Every country is known by its name in these. Where two share a name, the later language wins."""


@cache
def country_codes() -> frozenset[str]:
    """Those of ISO 3166, and the few others that the post uses, such as Kosovo's."""
    return frozenset(path.stem for path in Path(i18naddress.VALIDATION_DATA_DIR).glob("??.json")) - {"zz"}


def country_named(name: str) -> str | None:
    """The code of a country, from its code of two or three letters or from its name."""
    key = compact(name)
    if len(key) == 2:
        return key if key in country_codes() and key != "na" else None  # NA far more often means "not available".
    return _codes_by_name().get(key)


def names_of(code: str) -> list[str]:
    return [code, *(name for name, named in _names().items() if named == code)]


@cache
def _codes_by_name() -> dict[str, str]:
    return {name.replace(" ", ""): code for name, code in _names().items()}


@cache
def _names() -> dict[str, str]:
    from babel import Locale
    from babel.core import get_global

    aliases = get_global("territory_aliases").items()
    names = {alias: codes[0] for alias, codes in aliases if len(alias) == 3 and alias.isalpha() and len(codes) == 1}
    for language in _LANGUAGES:
        for code, name in Locale(language).territories.items():
            names |= dict.fromkeys((name, name.replace("&", "and"), name.replace("St.", "Saint")), code)
    for line in Path(__file__).with_name("country_names.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            code, _, others = line.partition(":")
            names |= dict.fromkeys(others.split(","), code)
    return {words(name): code.lower() for name, code in names.items() if code.lower() in country_codes()}
