"""A field that holds one part of an address, such as the city."""

import re

import polars as pl

from mdm.standardize.reader import Context, Parts, ValueReader, schema_of
from mdm.standardize.text import MAX_LENGTH, fold, words

COUNTRY_MARK = re.compile(r"[a-z]{1,2}-(?=[0-9]{4}|[0-9]{3} |[0-9]{2}-[0-9]{3})")
"""What stands before the postcode in D-10623 and CH-8001."""


class PartReader(ValueReader):
    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        self.schema = schema_of([field])
        locale = context.locale
        self._placeholders = locale.placeholders("address")
        self._unspaced_placeholders = {entry.replace(" ", "") for entry in self._placeholders}
        self._place_words = {**locale["directions"], **locale["place_words"]}
        self._postcode_digits = int(locale.settings.get("postcode_digits", 0))
        self._standard = getattr(self, f"_{field}")

    def one(self, text: str) -> Parts:
        text = text[:MAX_LENGTH]
        if (plain := words(text)) in self._placeholders and not self._is_code(plain):
            return {}
        standard = self._standard(text, plain)
        return (
            {self.field: standard}
            if standard and (standard not in self._placeholders or self._is_code(standard))
            else {}
        )

    def _is_code(self, plain: str) -> bool:
        return self.field == "country" and plain in self.context.locale["countries"]

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame] | None:
        if self.field == "city":
            lowered = texts.str.to_lowercase()
            listed = "|".join([*self._place_words, *self.context.locale["postal_words"]])
            plain = texts.str.contains("^[A-Za-z]{1,30}(?: [A-Za-z]{1,30}){0,4}$")
            plain &= ~lowered.str.contains(f"(?:^| )(?:{listed})(?: |$)") & ~lowered.is_in(list(self._placeholders))
            return plain, lowered.to_frame("city")
        if self.field == "postcode":
            code = texts.str.to_lowercase().str.replace(" ", "", literal=True)
            digits = f"[0-9]{{{self._postcode_digits or '3,8'}}}"
            if self._postcode_digits == 5:
                code, digits = code.str.replace("^([0-9]{5})-[0-9]{4}$", "$1"), f"{digits}(?:-[0-9]{{4}})?"
            plain = texts.str.contains(f"^(?:{digits}|[A-Za-z]{{1,2}}[0-9][A-Za-z0-9]? ?[0-9][A-Za-z]{{2}})$")
            plain &= ~code.str.contains("^(?:0+|99999)$")
            return plain & ~code.is_in(list(self._unspaced_placeholders)), code.to_frame("postcode")
        return None

    def _city(self, text: str, plain: str) -> str:
        if self.context.locale.settings["apostrophe_parts_words"] == "yes":
            plain = words(re.sub(r"\b([ld]|qu)'", r"\1 ", fold(text)))
        names = plain.split()
        end = next((place for place, name in enumerate(names) if name in self.context.locale["postal_words"]), None)
        return " ".join([self._place_words.get(name, name) for name in names[:end]])

    def _region(self, text: str, plain: str) -> str:
        regions = self.context.locale["regions"]
        return regions.get(plain) or regions.get(plain.replace(" ", ""), plain)

    def _country(self, text: str, plain: str) -> str:
        return self.context.locale.country(plain) or plain

    def _postcode(self, text: str, plain: str) -> str:
        if self.context.locale.settings["postcode_position"] == "before_city" and COUNTRY_MARK.match(text.lower()):
            plain = plain.partition(" ")[2]
        code = plain.removesuffix(" 0").replace(" ", "") if text.endswith(".0") else plain.replace(" ", "")
        if code.isdigit() and (digits := self._postcode_digits):
            # A spreadsheet drops leading zeros.
            code = code.zfill(digits + 4)[:digits] if digits == 5 and len(code) in (8, 9) else code.zfill(digits)
        return "" if not code.strip("0") or code == "99999" else code

    def _house_number(self, text: str, plain: str) -> str:
        suffixes = self.context.locale["house_number_suffixes"]
        kept = re.findall(
            r"[a-z0-9]+|(?<=\d)[-/](?=\d)", re.sub(r"(?<=\d) (?=\d/)", "-", fold(text.removesuffix(".0")))
        )
        return "".join(suffixes.get(piece, piece) for piece in kept)

    def _unit(self, text: str, plain: str) -> str:
        locale = self.context.locale
        names = plain.split()
        return "".join(name for name in names if name not in locale["units"] and name not in locale["number_signs"])
