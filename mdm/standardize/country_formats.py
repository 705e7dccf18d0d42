"""Any country's locale, worked out from published data: Google's on addresses and phones, and CLDR's on the rest."""

import re
from functools import cache

import i18naddress

from mdm.standardize.countries import names_of
from mdm.standardize.text import words

LANGUAGE_FILES = {
    "de": "german", "en": "english", "es": "spanish", "fr": "french", "it": "italian", "nl": "dutch", "pl": "polish",
    "pt": "portuguese",
}  # fmt: skip
_NAMED_AS_ITS_CITY = ("dj", "gi", "hk", "lu", "mc", "mo", "sg", "sm", "va")


@cache
def country_lists(code: str) -> dict[str, dict[str, str]]:
    """As a locale file would give them."""
    postal = i18naddress.load_validation_data(code)[code.upper()]
    layout = postal.get("lfmt") or postal.get("fmt", "")  # The first is the layout in Latin letters.
    settings = {
        "house_number_position": "last",  # As in most languages. The files of English and French say otherwise.
        "postcode_position": "before_city" if 0 <= layout.find("%Z") < layout.find("%C") else "last",
        **(_postcode_settings(code, postal["zip"], postal["zipex"].split(",")) if "zip" in postal else {}),
        **_phone_settings(code),
        **_writing_settings(code),
    }
    regions = _regions(postal) if "%S" in layout and "sub_keys" in postal else {}
    names = [name for name in names_of(code) if len(name) <= 3 or code not in _NAMED_AS_ITS_CITY]
    return {"settings": settings, "regions": regions, "countries": dict.fromkeys(names, code)}


def language_files(code: str) -> list[str]:
    """Those of the country's official languages, the most spoken first."""
    return [LANGUAGE_FILES[language] for language in _languages(code) if language in LANGUAGE_FILES] or ["unlisted"]


def _languages(code: str) -> tuple[str, ...]:
    from babel.languages import get_official_languages

    return get_official_languages(code, de_facto=True)


def _postcode_settings(code: str, pattern: str, examples: list[str]) -> dict[str, str]:
    pattern = re.sub(r"\(\?:(?:\^|\$)\|\\b\)", "", pattern).lower().removeprefix(f"{code}-")
    pattern = re.sub(r"\((?!\?)", "(?:", pattern.replace(r"(?:[ \-](\d{4}))?", "")).replace(r"\d", "[0-9]")
    pattern = pattern.replace("[[0-9]", "[0-9")
    # Only a hyphen between two parts has a count before it.
    settings = {"postcode": re.sub(r"(?<=\})-\??", "-?", re.sub(r" \??", "", pattern))}
    start, *ends = re.split(r" \??", pattern)
    if len(ends) == 1 and start.count("(") == start.count(")"):
        settings |= {"postcode_start": start, "postcode_end": ends[0]}
    lengths = {len(example) if example.isdigit() else 0 for example in examples}
    if len(lengths) == 1 and (length := lengths.pop()) and re.fullmatch(settings["postcode"], "0" + "1" * (length - 1)):
        settings["postcode_digits"] = str(length)
    return settings


def _phone_settings(code: str) -> dict[str, str]:
    from phonenumbers import PhoneMetadata

    plan = PhoneMetadata.metadata_for_region(code.upper())
    if plan is None:
        return {}
    settings = {"calling_code": str(plan.country_code), "trunk_prefix": plan.national_prefix or ""}
    return settings | {"phone_length": "10", "phone_format": "(###) ###-####"} if plan.country_code == 1 else settings


def _writing_settings(code: str) -> dict[str, str]:
    from babel import Locale, localedata

    known = [name for language in _languages(code) if localedata.exists(name := f"{language}_{code.upper()}")]
    if not known:
        return {}
    locale = Locale.parse(known[0])
    order = "".join(dict.fromkeys(re.findall("[dmy]", locale.date_formats["short"].pattern.lower())))
    return {
        "date_order": order if order in ("mdy", "ymd") else "dmy",
        "decimal_mark": "comma" if locale.number_symbols["latn"]["decimal"] == "," else "point",
    }


def _regions(postal: dict[str, str]) -> dict[str, str]:
    """A region's standard form is its code where the country writes codes, and otherwise its name."""
    keys = postal["sub_keys"].split("~")
    names = [postal[name].split("~") for name in ("sub_names", "sub_lnames") if name in postal]
    are_codes = all(re.fullmatch("[A-Z]{2,3}", key) for key in keys)
    regions: dict[str, str] = {}
    for spellings in zip(keys, *names, strict=True):
        standard = words(spellings[0 if are_codes else -1])
        regions |= {spelling: standard for spelling in map(words, spellings) if are_codes or len(spelling) > 2}
    return regions
