"""Locales: the word lists and habits of a country, read from data files and laid over what is published about it.

Case, accents and punctuation in an entry do not matter. Entries are single words, except in the lists of placeholders
and in `name_trailers`, `newborn_openings`, `po_boxes`, `regions`, `countries`, `legal_forms`, `leading_legal_forms`,
`trading_as`, `business_care_of`, `address_care_of`, `address_attention`, `sexes` and `shared_hosts`.
"""

import re
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import cast, get_args

from mdm.model.errors import ConfigError
from mdm.model.settings import DateOrder
from mdm.standardize.countries import country_codes, country_named
from mdm.standardize.country_formats import country_lists, language_files
from mdm.standardize.text import words

DEFAULT_LOCALE = "us"
CONTINENTAL = "continental"
"""No country's locale, but that of an address with its number last and its postcode before the city."""
LOCALE_ADVICE = "Give a country's two-letter ISO 3166 code, such as us, gb or de."

WordLists = dict[str, dict[str, str]]
"""List name -> spelling -> standard form."""

_BUILT_IN = Path(__file__).with_name("locales")
_BASE = "common"
_WRITTEN_OUT = ("au", "fr", "gb", "us")
"""Their files say everything, so that they load no published data."""
_SETTINGS = {
    # The files whose lists this one starts from. The first wins. Default: the country's languages.
    "inherits": r"\w+(?:, *\w+)*",
    "date_order": "|".join(get_args(DateOrder)),  # `dmy` (the default), `mdy` or `ymd`.
    "calling_code": r"\d{1,3}",  # Digits.
    "trunk_prefix": r"\d{0,2}",  # Digits. Default: `0`.
    "phone_length": r"[1-9]\d?",  # Digits in a number, less the trunk prefix. Default: any that the country has.
    # A golden phone, with `#` for each digit. Several go by the number's start: `4|5 = 0### ### ###; 0# #### ####`.
    "phone_format": r"(?:(?:[0-9#|]+ *=)?[0-9# ().+-]+(?:; *|$))+",
    "postcode": ".+",  # A regular expression, for lower case with no spaces. Default: `[0-9]{4,6}`.
    "postcode_start": ".+",  # The same for the first half of a postcode that is written as two words.
    "postcode_end": ".+",  # The same for its second half.
    "postcode_digits": r"\d",  # The length to which a numeric postcode is padded with zeros.
    "postcode_position": "before_city|last",  # `last` (the default) or `before_city`.
    "street_type_position": "first|last",  # `first` or `last` (the default).
    "house_number_position": "first|last",  # `first` or `last`. Default: `first` in English and French.
    "decimal_mark": "point|comma",  # `point` (the default) or `comma`.
    "slash_parts_unit": "yes|no",  # `yes` if 2/18 is unit 2 of number 18.
    "apostrophe_parts_words": "yes|no",  # `yes` if l'Église is two words.
}


def parse_word_lists(text: str, source: str) -> WordLists:
    """Reads `[list]` headings, each over lines of `entry, entry` or of `standard: spelling, spelling`."""
    lists: WordLists = {}
    name = None
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if line.startswith("["):
            name = line.strip("[] ").lower()
            lists.setdefault(name, {})
            continue
        if name is None:
            raise ConfigError(f"{source}, line {number}: put a heading such as [street_types] above the entries")
        head, colon, rest = line.partition(":")
        if name == "settings":
            lists[name][head.strip()] = _checked_setting(head.strip(), rest.strip(), f"{source}, line {number}")
        elif colon:
            standard = words(head)
            lists[name] |= {spelling: standard for spelling in (standard, *map(words, rest.split(","))) if spelling}
        else:
            lists[name] |= {entry: entry for entry in map(words, line.split(",")) if entry}
    return lists


def _checked_setting(name: str, value: str, place: str) -> str:
    if name not in _SETTINGS:
        raise ConfigError(f"{place}: unknown setting '{name}'. Choose from: {', '.join(_SETTINGS)}")
    if not re.fullmatch(_SETTINGS[name], value):
        raise ConfigError(f"{place}: '{name}' must match {_SETTINGS[name]}")
    if name in ("postcode", "postcode_start", "postcode_end"):
        try:
            re.compile(value)
        except re.error as error:
            raise ConfigError(f"{place}: '{name}' is not a regular expression: {error}") from None
        if re.search(r"\(\?(?!:)|\\[1-9]", value):
            raise ConfigError(f"{place}: '{name}' may use no look-around, flag or back-reference")
    return value


@cache
def _built_in(code: str) -> WordLists:
    lists = parse_word_lists((_BUILT_IN / f"{code}.txt").read_text(encoding="utf-8"), code)
    return lists | _built_in("business") if code == _BASE else lists


@cache
def _built_in_codes() -> frozenset[str]:
    return frozenset(path.stem for path in _BUILT_IN.glob("*.txt"))


def read_hub_word_lists(folder: Path) -> dict[str, WordLists]:
    """A hub's own files, by locale."""
    if not folder.is_dir():
        raise ConfigError(f"standardization.locales: {folder} is not a folder")
    known = sorted({"settings", *_built_in(_BASE)})
    found = {}
    for path in sorted(folder.glob("*.txt")):
        try:
            lists = found[path.stem.lower()] = parse_word_lists(path.read_text(encoding="utf-8-sig"), str(path))
        except (OSError, UnicodeError):
            raise ConfigError(f"{path} cannot be read as UTF-8 text") from None
        if unknown := sorted(lists.keys() - known):
            raise ConfigError(f"{path}: unknown list [{unknown[0]}]. Choose from: {', '.join(known)}")
    return found


class Locale:
    """One country's lists, laid over those that it inherits."""

    def __init__(self, code: str, layers: list[WordLists]) -> None:
        self.code = code
        self._lists: WordLists = {}
        for layer in layers:
            for name, entries in layer.items():
                self._lists.setdefault(name, {}).update(entries)
        self.settings = self._lists["settings"]
        lists = self._lists
        lists["street_types"] = lists["leading_street_types"] | lists["street_endings"] | lists["street_types"]

    def __getitem__(self, name: str) -> Mapping[str, str]:
        return self._lists[name]

    def country(self, name: str) -> str | None:
        """The code of the country with this standard name."""
        listed = self["countries"]
        return listed.get(name) or listed.get(name.replace(" ", "")) or country_named(name)

    @property
    def date_order(self) -> DateOrder:
        return cast(DateOrder, self.settings["date_order"])

    def placeholders(self, kind: str) -> frozenset[str]:
        return frozenset((*self["placeholders"], *self[f"{kind}_placeholders"]))

    @cached_property
    def placeholder_names(self) -> frozenset[str]:
        """Whole names that are nobody's: John Doe, and code words such as Foxtrot Doe, Hotel Echo or Kilo alone."""
        codes, names = self["code_words"], (*self["code_words_also_names"], "doe")
        pairs = [
            pair for code in codes for other in (*codes, *names) for pair in (f"{code} {other}", f"{other} {code}")
        ]
        return frozenset((*self["full_name_placeholders"], *codes, *pairs))

    @cached_property
    def placeholder_families(self) -> frozenset[str]:
        return frozenset(name.rpartition(" ")[2] for name in self.placeholder_names)

    @cached_property
    def filler_numbers(self) -> frozenset[str]:
        """What is typed to get past a required number."""
        zeros = ("0" * length for length in range(1, 21))
        repeats = (digit * length for digit in "123456789x" for length in range(5, 21))
        return frozenset((*zeros, *repeats))


class Locales:
    """Every country's locale, with a hub's additions."""

    def __init__(self, hub_lists: Mapping[str, WordLists] | None = None) -> None:
        self._hub_lists = hub_lists or {}
        self._loaded: dict[str, Locale] = {}
        self._files = _built_in_codes() | self._hub_lists.keys()
        # Longer names are bases, such as `common` and `english`.
        self.written = sorted({*_WRITTEN_OUT, *(code for code in self._hub_lists if len(code) == 2)})
        self.codes = country_codes().union(self.written)

    def __getitem__(self, code: str) -> Locale:
        if (code := code.lower()) not in self.codes:
            raise ConfigError(f"unknown locale '{code}'. {LOCALE_ADVICE}")
        return self.base(code)

    def base(self, name: str) -> Locale:
        """A country's locale, or one that no user names, such as a language's."""
        if name not in self._loaded:
            self._loaded.setdefault(name, Locale(name, [*self._file(_BASE), *self._layers(name, ())]))
        return self._loaded[name]

    def _file(self, name: str) -> list[WordLists]:
        return [_built_in(name) if name in _built_in_codes() else {}, self._hub_lists.get(name, {})]

    def _layers(self, name: str, heirs: tuple[str, ...]) -> list[WordLists]:
        if name in heirs or (name not in self._files and name not in self.codes):
            raise ConfigError(f"locale '{heirs[-1]}' cannot inherit from '{name}': it is missing, or inherits in turn")
        if name == _BASE:
            return []
        files, published = self._file(name), name in country_codes() and name not in _WRITTEN_OUT
        stated = [listed for file in files if (listed := file.get("settings", {}).get("inherits"))]
        parents = re.split(", *", stated[-1]) if stated else language_files(name) if published else []
        inherited = [layer for parent in reversed(parents) for layer in self._layers(parent, (*heirs, name))]
        return [*([country_lists(name)] if published else []), *inherited, *files]
