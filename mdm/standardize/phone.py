"""Phone numbers.

`country` is the calling code, and `number` the national digits.
"""

import re
from typing import TYPE_CHECKING

import polars as pl

from mdm.standardize.reader import Context, Parts, ValueReader, schema_of
from mdm.standardize.rounding import ZERO_FILLED, unrounded
from mdm.standardize.text import MAX_LENGTH, fold

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

PARTS = ("country", "number", "extension")

_EXTENSION = re.compile(r"(?:ext(?:ension|n)?|x|#|poste)[\s.:=]*(\d{1,6})\D*$")
_NEXT_NUMBER = re.compile(r"[/;,|\n]|\bor\b|\bou\b")
_VANITY = re.compile(r"\W*(?:1\W*)?8\d\d\W+(?:[a-z0-9]\W?){7}")
_ZIP_PLUS_FOUR = re.compile(r"\d{5}-\d{4}")
_KEYPAD = str.maketrans("abcdefghijklmnopqrstuvwxyz", "22233344455566677778889999")
_NOT_DIGIT = re.compile(r"\D")
_SHORTEST, _LONGEST = 5, 17


class PhoneReader(ValueReader):
    schema = schema_of(PARTS)
    repeats = False

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        locale = context.locale
        self._code = locale.settings.get("calling_code", "")
        self._trunk = locale.settings["trunk_prefix"]
        self._length = int(locale.settings.get("phone_length", 10))
        # Where numbers vary in length, the country's numbering plan reads those that are not plainly written.
        self._by_plan = "phone_length" not in locale.settings and has_plan(locale.code, self._code)
        self._plain = _plain_number(locale.code) if self._by_plan else ""
        self._placeholders = locale.filler_numbers | {entry.replace(" ", "") for entry in locale["phone_placeholders"]}

    def one(self, text: str) -> Parts:
        text, extension = _split(unrounded(fold(text[:MAX_LENGTH]).strip().removesuffix(".0")))
        if _VANITY.fullmatch(text) and self._code == "1" and "xxx" not in text:
            text = text.translate(_KEYPAD)
        digits = _NOT_DIGIT.sub("", text.replace("(0)", "") if "+" in text else text)
        if digits in self._placeholders or (self._code == "1" and _ZIP_PLUS_FOUR.fullmatch(text)):
            return {}
        international = bool(re.match(r"\D*\+", text))
        code, number = (self._planned if self._by_plan else self._national)(digits, international)
        if (code == self._code and number in self._placeholders) or not _SHORTEST <= len(number) <= _LONGEST:
            return {}
        return {part: value for part, value in zip(PARTS, (code, number, extension), strict=True) if value}

    def _planned(self, digits: str, international: bool) -> tuple[str, str]:
        dialled = "+" * international + digits
        if plain := re.fullmatch(self._plain, dialled):
            return self._code, plain[1]
        abroad = _parsed(f"+{digits[2:]}") if dialled.startswith("00") else None
        return abroad or _parsed(dialled, self.context.locale.code) or (self._code, digits)

    def _national(self, digits: str, international: bool) -> tuple[str, str]:
        """The calling code, and the number without it or a trunk prefix."""
        exit_code = re.match("0011(?=[2-9])|011|00", digits)
        if not international and exit_code and len(digits) > self._length + len(self._trunk):
            digits, international = digits[exit_code.end() :], True
        if self._code and digits.startswith(self._code):
            rest = digits[len(self._code) :]
            if international or len(rest) == self._length:
                digits, international = rest, False
        if international and (foreign := _parsed(f"+{digits}")):
            return foreign
        # A leading 1 is a trunk prefix only before a whole number. No national number starts with 0.
        if self._trunk == "0" and len(digits) >= self._length:
            return self._code, digits.lstrip("0")
        whole = len(digits) == self._length + len(self._trunk)
        return self._code, digits.removeprefix(self._trunk) if whole else digits

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        digits = texts.str.strip_suffix(".0").str.replace_many(dict.fromkeys("() -.", ""))
        if self._by_plan:
            number = digits.str.extract(f"^{self._plain}$")
            plain = number.is_not_null() & ~texts.str.contains(r"\(0\)|\.0 +$|0{5}") & (texts.str.len_bytes() < 40)
            plain &= ~number.is_in(list(self._placeholders)) & ~digits.str.strip_prefix("+").is_in(
                list(self._placeholders)
            )
            return plain, number.to_frame("number").with_columns(country=pl.lit(self._code))
        prefix = rf"(?:\+{self._code}|{self._trunk})?" if self._code else f"(?:{self._trunk})?"
        plain = digits.str.contains(f"^{prefix}[1-9][0-9]{{{self._length - 1}}}$") & (texts.str.len_bytes() < 40)
        number = digits.str.tail(self._length)
        fillers = [filler[-self._length :] for filler in self._placeholders if len(filler) >= self._length]
        plain &= ~number.is_in(fillers) & ~texts.str.contains("(0)", literal=True)
        plain &= ~texts.str.contains(r"\.0 +$")
        if len(self._trunk) + self._length > 11:
            plain &= ~digits.str.contains(ZERO_FILLED)
        return plain, number.to_frame("number").with_columns(country=pl.lit(self._code or None, pl.String))

    def typed(self, text: str) -> dict[str, str]:
        standard = self.one(text)
        if not standard:
            return {}
        number, extension = _split(text[:MAX_LENGTH].strip())
        code = re.match(rf"\W*(?:\+|00|011|0011){standard.get('country', '')}", number)
        parts = {"country": code and code[0], "number": number[code.end() if code else 0 :], "extension": extension}
        return {part: value.strip(" ,-") for part, value in parts.items() if value}


def _split(text: str) -> tuple[str, str]:
    """The first number of the text, and its extension."""
    for separator in _NEXT_NUMBER.finditer(text):
        first, rest = text[: separator.start()], text[separator.end() :]
        if len(_NOT_DIGIT.sub("", first)) >= 7 and len(_NOT_DIGIT.sub("", rest)) >= 7:
            text = first
            break
    extension = _EXTENSION.search(text.lower())
    if extension and len(_NOT_DIGIT.sub("", text[: extension.start()])) >= _SHORTEST:
        return text[: extension.start()], extension[1]
    return text, ""


def has_plan(country: str, calling_code: str) -> bool:
    import phonenumbers

    return str(phonenumbers.country_code_for_region(country.upper())) == calling_code


def _plain_number(country: str) -> str:
    """A pattern for the numbers that need only their calling code or a trunk prefix of 0 taken off."""
    from phonenumbers import PhoneMetadata

    plan = PhoneMetadata.metadata_for_region(country.upper())
    assert plan
    if plan.national_prefix_for_parsing != "0":
        return "([a-z])"  # No number.
    return rf"(?:\+{plan.country_code}|0)([1-9][0-9]{{5,10}})"


def in_plan(dialled: str, country: str) -> str | None:
    """A number that the country has, as it is written there."""
    import phonenumbers

    number = _number(dialled, country)
    is_valid = number and phonenumbers.is_valid_number(number)
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL) if number and is_valid else None


def _parsed(dialled: str, country: str = "") -> tuple[str, str] | None:
    """The calling code and the national number."""
    import phonenumbers

    number = _number(dialled, country)
    return (str(number.country_code), phonenumbers.national_significant_number(number)) if number else None


def _number(dialled: str, country: str) -> "PhoneNumber | None":
    import phonenumbers

    try:
        return phonenumbers.parse(dialled, country.upper() or None)
    except phonenumbers.NumberParseException:
        return None
