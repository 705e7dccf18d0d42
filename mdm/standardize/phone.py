"""Phone numbers."""

import re

import polars as pl

from mdm.standardize.reader import Context, Parts, ValueReader, schema_of
from mdm.standardize.rounding import ZERO_FILLED, unrounded
from mdm.standardize.text import MAX_LENGTH, fold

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
        self._length = int(locale.settings["phone_length"])
        self._placeholders = locale.filler_numbers | {entry.replace(" ", "") for entry in locale["phone_placeholders"]}

    def one(self, text: str) -> Parts:
        text, extension = _split(unrounded(fold(text[:MAX_LENGTH]).strip().removesuffix(".0")))
        if _VANITY.fullmatch(text) and self._code == "1" and "xxx" not in text:
            text = text.translate(_KEYPAD)
        digits = _NOT_DIGIT.sub("", text.replace("(0)", "") if "+" in text else text)
        if digits in self._placeholders or (self._code == "1" and _ZIP_PLUS_FOUR.fullmatch(text)):
            return {}
        code, number = self._national(digits, international=bool(re.match(r"\D*\+", text)))
        if (code == self._code and number in self._placeholders) or not _SHORTEST <= len(number) <= _LONGEST:
            return {}
        return {part: value for part, value in zip(PARTS, (code, number, extension), strict=True) if value}

    def _national(self, digits: str, international: bool) -> tuple[str, str]:
        """The calling code, and the number without it or a trunk prefix."""
        exit_code = re.match("0011(?=[2-9])|011|00", digits)
        if not international and exit_code and len(digits) > self._length + len(self._trunk):
            digits, international = digits[exit_code.end() :], True
        if self._code and digits.startswith(self._code):
            rest = digits[len(self._code) :]
            if international or len(rest) == self._length:
                digits, international = rest, False
        if international and (foreign := _foreign(digits)):
            return foreign
        # A leading 1 is a trunk prefix only before a whole number. No national number starts with 0.
        if self._trunk == "0" and len(digits) >= self._length:
            return self._code, digits.lstrip("0")
        whole = len(digits) == self._length + len(self._trunk)
        return self._code, digits.removeprefix(self._trunk) if whole else digits

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        digits = texts.str.strip_suffix(".0").str.replace_many(dict.fromkeys("() -.", ""))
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


def _foreign(digits: str) -> tuple[str, str] | None:
    import phonenumbers

    try:
        number = phonenumbers.parse(f"+{digits}")
    except phonenumbers.NumberParseException:
        return None
    return str(number.country_code), phonenumbers.national_significant_number(number)
