"""Which locale a sample of a system's values speaks for.

Countries, regions, postcodes, street types, phones and VAT numbers all count. A country other than `us`, `gb`, `fr` and
`au` needs a quarter of the records to point to it, or most to name some country.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from mdm.standardize.locale import DEFAULT_LOCALE, Locale, Locales
from mdm.standardize.national_numbers import vat_countries
from mdm.standardize.phone import in_plan
from mdm.standardize.text import compact, words
from mdm.standardize.whereabouts import Whereabouts

TELLING_FIELDS = ("country", "postcode", "region", "address", "street", "phone")

_SHARE_TO_STAND = 0.25
"""Many countries' postcodes and phones look alike, so one is a candidate only if this many records point to it."""
_SHARE_OF_VAT_NUMBERS, _FEWEST_VAT_NUMBERS = 0.7, 3
_COUNTRIES_BY_LANGUAGE = {
    "german": ("de", "at", "ch"), "dutch": ("nl", "be"), "italian": ("it",), "spanish": ("es", "mx", "ar"),
    "portuguese": ("br", "pt"), "polish": ("pl",), "french": ("be", "ch"),
}  # fmt: skip
_CANADIAN_POSTCODE = re.compile(r"[a-z]\d[a-z] ?\d[a-z]\d")

Values = Counter[tuple[str, str]]
"""How often each text stands in a type of field."""


def locale_votes(values: Values, records: int, locales: Locales) -> Counter[str]:
    """Of candidates with equal votes, the likelier comes first."""
    whereabouts = Whereabouts(locales, locales[DEFAULT_LOCALE])
    named = Counter[str]()
    for (field_type, text), count in sorted(values.items()):
        if (code := _country_told(field_type, text, whereabouts)) in locales.codes:
            named[code] += count
    candidates = [
        *locales.written,
        *(code for code, count in named.most_common() if count >= _SHARE_TO_STAND * records),
    ]
    if named.total() >= records / 2:
        candidates += [code for code, _ in named.most_common(1)]
    candidates += _by_language(values, locales)
    votes = Counter({code: 4 * named[code] for code in candidates})
    for (field_type, text), count in values.items():
        plain = words(text)
        for code in votes if plain else ():
            votes[code] += count * _fit(field_type, text, plain, locales[code])
    return +votes


def vat_votes(texts: Iterable[str]) -> Counter[str]:
    """A bare number keeps a foreign rule one time in ten, so only a rule that most of them keep tells a country."""
    fitting = [vat_countries(number) for number in sorted(set(map(compact, texts))) if re.search("[0-9]{5}", number)]
    least = max(_FEWEST_VAT_NUMBERS, _SHARE_OF_VAT_NUMBERS * len(fitting))
    kept = Counter(code for codes in fitting for code in codes)
    return Counter({code: count for code, count in kept.items() if count >= least})


def winner(votes: Counter[str], default: str) -> str:
    return max(votes, key=lambda code: (votes[code], code == default), default=default)


def _country_told(field_type: str, text: str, whereabouts: Whereabouts) -> str:
    if field_type == "phone" and re.match(r"\W*(?:\+|00)[2-9]", text):
        from phonenumbers import COUNTRY_CODE_TO_REGION_CODE as REGIONS

        digits = re.sub("[^0-9]", "", text).lstrip("0")
        return next((REGIONS[int(digits[:end])][0].lower() for end in (1, 2, 3) if int(digits[:end]) in REGIONS), "")
    if field_type == "postcode":
        return "ca" if _CANADIAN_POSTCODE.fullmatch(words(text)) else ""
    return whereabouts.of_record(field_type == "country" and text, field_type == "address" and text) or ""


def _by_language(values: Values, locales: Locales) -> Iterator[str]:
    lines = [words(text).split() for (field_type, text), _ in values.items() if field_type in ("address", "street")]

    def share(locale: Locale) -> float:
        return sum(_has_street_type(line, locale) for line in lines) / len(lines)

    if lines and (english := share(locales[DEFAULT_LOCALE])) < 0.5:
        for language, codes in _COUNTRIES_BY_LANGUAGE.items():
            yield from codes if share(locales.base(language)) >= max(_SHARE_TO_STAND, english) else ()


def _has_street_type(tokens: Iterable[str], locale: Locale) -> bool:
    named, endings = [token for token in tokens if token.isalpha()], tuple(locale["street_endings"])
    if locale.settings["street_type_position"] == "first" and named and named[0] in locale["street_types"]:
        return True
    if any(token in locale["leading_street_types"] for token in named[:1]):
        return True
    trailing = (token for token in named[1:] if token not in locale["leading_street_types"])
    return any(token in locale["street_types"] for token in trailing) or any(token.endswith(endings) for token in named)


def _fit(field_type: str, text: str, plain: str, locale: Locale) -> int:
    """How strongly a value speaks for a locale."""
    settings, tokens = locale.settings, plain.split()
    if field_type == "country":
        return 0
    if field_type == "region":
        return 2 * (plain in locale["regions"])
    if field_type == "postcode":
        if any(re.fullmatch(settings["postcode"], code) for code in ("".join(tokens), tokens[0])):
            return 2
        return bool(plain.isdigit() and re.fullmatch(settings["postcode"], f"0{plain}"))  # Once read as a number.
    if field_type == "phone":
        return _phone_fit(text, re.sub(r"\D", "", plain), locale)
    endings = [*tokens[2:][-3:], "".join(tokens[-2:]), "".join(tokens[-3:-1])] if len(tokens) > 3 else []
    # Phones and postcodes of one length are common to many countries. A language's own words for streets are not.
    weight = 3 if settings["house_number_position"] == "last" else 1
    is_number_first = settings["house_number_position"] == "last" and tokens[0].isdigit()
    return (
        (1 if is_number_first else weight) * _has_street_type(tokens, locale)
        + 2 * any(re.fullmatch(settings["postcode"], token) for token in endings)
        + any(token in locale["regions"] for token in endings)
        + 4 * (len(tokens) > 3 and locale["countries"].get(tokens[-1]) == locale.code)
    )


def _phone_fit(text: str, digits: str, locale: Locale) -> int:
    settings = locale.settings
    if text.lstrip().startswith("+"):
        return 2 * digits.startswith(settings.get("calling_code", "+"))
    if "phone_length" not in settings:
        return in_plan(digits, locale.code) is not None
    start = "0[1-9]" if settings["trunk_prefix"] == "0" else "[2-9]"
    return bool(re.fullmatch(rf"{start}\d{{{int(settings['phone_length']) - 1}}}", digits))
