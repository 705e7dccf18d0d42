"""One spelling for each value, for people and programs to read.

A text that says more than its value, or whose reading is in doubt, stays as typed.

- A date is `1961-03-04` or `1961-03`. A time of day is dropped only at midnight.
- A sex is `F`, `M` or `X`.
- A phone of the hub's locale follows its `phone_format`, as `(206) 440-8191 x2`. Any other is like `+442079460958`. A
  local number, two numbers, or one with a note stays as typed.
- A part of a name or address that is all in capitals, or has none, gets mixed case: `O'Brien`, `12B NW 51st St`.
- A region, country and postcode are like `OR`, `DE` and `SW1A 2AA`. A postcode that lost a zero stays as typed.
- An e-mail address and a website are like `ann@acme.com` and `acme.com`. A website's path stays as typed.
- An `ssn` or `ein` gets its hyphens. Other identifiers stay as typed.
- A number is like `1234.50`, unless it has a currency or a unit.

Business names, codes, texts, placeholders and fields with their own `standardizer` stay as typed. So do the phones,
regions and postcodes of a country that cannot be told.
"""

import re
from abc import ABC, abstractmethod
from functools import lru_cache
from itertools import groupby

import polars as pl

from mdm.model.plain_values import digits_of
from mdm.standardize.dates import DateReader
from mdm.standardize.distinct import distinct
from mdm.standardize.identifier import is_ssn
from mdm.standardize.locale import Locale
from mdm.standardize.phone import PhoneReader, in_plan
from mdm.standardize.plain import SexReader
from mdm.standardize.reader import Context
from mdm.standardize.text import compact, fold, words

LONGEST = 200
"""A longer text stays as typed."""
_REMEMBERED = 8192


class Speller(ABC):
    settled = "^$"
    """A text in which this is found stays as it is. It must mean the same to `re` and to Polars."""

    def __init__(self, context: Context, field: str, home: Locale) -> None:
        """`home` is the hub's own locale."""
        self.context, self.locale, self.field, self.home = context, context.locale, field, home
        self._is_settled = re.compile(self.settled.replace("$", r"\Z")).search
        self._known = lru_cache(_REMEMBERED)(self._spelt)

    @abstractmethod
    def spelling(self, text: str) -> str | None:
        """None where the text cannot be read."""

    def ordinary(self, texts: pl.Series) -> pl.Series | None:
        """The spellings of the texts that columns can give, and null for the others."""
        return None

    def one(self, text: str) -> str:
        return text if len(text) > LONGEST or self._is_settled(text) else self._known(text)

    def many(self, texts: pl.Series) -> pl.Series:
        rows = (~texts.str.contains(self.settled)).arg_true()
        if rows.is_empty():
            return texts
        rest, texts = texts.gather(rows), texts.clone()
        if (spelt := self.ordinary(rest)) is not None:
            texts.scatter(rows, spelt)
            rows, rest = rows.filter(spelt.is_null()), rest.filter(spelt.is_null())
        values, positions = distinct(rest)
        return texts.scatter(
            rows, pl.Series(list(map(self._spelt, values.to_list())), dtype=pl.String).gather(positions)
        )

    def _spelt(self, text: str) -> str:
        return (len(text) <= LONGEST and self.spelling(text.strip())) or text


class DateSpeller(Speller):
    settled = "^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ][0:]*[1-9])"
    _TIME = re.compile(r"(?:(?<=\d)T|\s+)\d{1,2}:\d\d.*", re.DOTALL)
    _MIDNIGHT = re.compile(r"(?:T|\s+)0?0:00(?::00(?:\.0+)?)?(?:Z|\+00:?00)?")
    _UNTOLD_TIME = re.compile(r"\d{9,}|\d{5}[.,]0*[1-9]\d*")
    _FILLERS = frozenset({"st", "nd", "rd", "th", "er", "of", "de"})

    def __init__(self, context: Context, field: str, home: Locale) -> None:
        super().__init__(context, field, home)
        self._reader = DateReader(context, field)
        self._day = lru_cache(_REMEMBERED)(self._read_day)

    def spelling(self, text: str) -> str | None:
        if not (time := self._TIME.search(text)):
            return self._day(text)
        day = self._day(text[: time.start()])
        return day if not day or self._MIDNIGHT.fullmatch(time[0]) else day + time[0]

    def _read_day(self, text: str) -> str | None:
        others = set(re.findall("[a-z]+|[<>~]", fold(text))) - self._FILLERS - self.locale["months"].keys()
        value: str | None = self._reader.one(text).get("value")
        if others or not value or not self._reader.is_plausible(value) or self._UNTOLD_TIME.fullmatch(text):
            return None
        # Without its century, "Mar 04" may be a day, and a date that fits only another order may be a slip.
        in_order = self._reader.in_order(text, self.context.date_order or self.locale.date_order)
        if value[:4] not in text and (value.endswith("00") or value != in_order):
            return None
        return "-".join(part for part in (value[:4], value[4:6], value[6:]) if part != "00")

    def ordinary(self, texts: pl.Series) -> pl.Series:
        plain, parts = self._reader.ordinary(texts)
        spelt = _laid_out(pl.col("value"), "####-##-##")
        return parts.select(pl.when(plain & pl.col("valid")).then(spelt)).to_series()


class SexSpeller(Speller):
    settled = "^[FMX]$"

    def spelling(self, text: str) -> str | None:
        return str(SexReader(self.context, self.field).one(text).get("value", "")).upper()


class PhoneSpeller(Speller):
    """A number of the hub's country gets no calling code, which would be wrong if its locale was only a guess."""

    _NUMBER = re.compile(r"([0-9 ()./+-]+?)(?:\.0|,? *(?:ext\.?|extension|x) *[0-9]+)?", re.IGNORECASE)

    def __init__(self, context: Context, field: str, home: Locale) -> None:
        self._reader = PhoneReader(context, field)
        self._code = home.settings.get("calling_code")
        entries = [rule.rpartition("=") for rule in home.settings.get("phone_format", "").split(";") if rule.strip()]
        self._layouts = [
            (re.compile(f"^(?:{starts.strip().replace('#', '.')})"), layout.count("#"), layout.strip())
            for starts, _, layout in entries
        ]
        if len(self._layouts) == 1 and context.locale is home:
            self.settled = _pattern(self._layouts[0][2])
        super().__init__(context, field, home)

    def spelling(self, text: str) -> str | None:
        if not (typed := self._NUMBER.fullmatch(text)) or not (parts := self._reader.one(text)):
            return None
        code, number, digits = parts.get("country"), parts["number"], re.sub("[^0-9]", "", typed[1])
        prefix, extension = digits.removesuffix(number), f" x{parts['extension']}" if "extension" in parts else ""
        has_code = bool(code) and prefix.lstrip("0").removeprefix("11").startswith(code or "")
        if len(prefix) + len(number) != len(digits) or len(prefix) > 7 or ("+" in text and not has_code):
            return None
        if not extension and text[typed.end(1) :] not in ("", ".0"):
            return None
        if code == self._code and not self._layouts:
            layout = in_plan(f"+{code}{number}", "")
            return layout and layout + extension
        if code == self._code:
            fitting = (
                layout for starts, length, layout in self._layouts if length == len(number) and starts.match(number)
            )
            layout = next(fitting, None)
            return layout and _filled(layout, number) + extension
        settings = self.locale.settings
        if "phone_length" in settings:
            is_whole = len(number) == int(settings["phone_length"])
        else:
            is_whole = has_code or bool(in_plan(f"+{code}{number}", ""))
        whole = is_whole and (prefix or settings["trunk_prefix"] != "0")
        return f"+{code}{number}{extension}" if code and (has_code or whole) else None

    def ordinary(self, texts: pl.Series) -> pl.Series | None:
        if self.locale is not self.home or not self._layouts:
            return None
        plain, parts = self._reader.ordinary(texts)
        number, spelt = pl.col("number"), []
        for starts, length, layout in self._layouts:
            fits = plain & number.str.contains(starts.pattern) & (number.str.len_bytes() == length)
            spelt.append(pl.when(fits).then(_laid_out(number, layout)))
        return parts.select(pl.coalesce(spelt)).to_series()


class IdentifierSpeller(Speller):
    """Only the numbers that are always printed in one way."""

    _NINE_DIGITS = "^[0-9]{2}[ -]?[0-9][ -]?[0-9]{2}[ -]?[0-9]{4}$"

    def __init__(self, context: Context, field: str, home: Locale) -> None:
        self._layout = self.layout_of(context.issuer)
        self.settled = _pattern(self._layout)
        super().__init__(context, field, home)

    @staticmethod
    def layout_of(issuer: str | None) -> str:
        return "###-##-####" if is_ssn(issuer) else "##-#######" if (issuer or "").lower() in ("ein", "us.ein") else ""

    def spelling(self, text: str) -> str | None:
        return _filled(self._layout, re.sub("[ -]", "", text)) if re.fullmatch(self._NINE_DIGITS, text) else None

    def ordinary(self, texts: pl.Series) -> pl.Series:
        return pl.select(
            pl.when(texts.str.contains("^[0-9]{9}$")).then(_laid_out(pl.lit(texts), self._layout))
        ).to_series()


class EmailSpeller(Speller):
    settled = "^[^A-Z ]*$"
    _ADDRESS = re.compile(r"[\w.%+'=-]+@[\w.-]+", re.ASCII)

    def spelling(self, text: str) -> str | None:
        return text.lower() if self._ADDRESS.fullmatch(text) else None


class WebsiteSpeller(Speller):
    settled = r"^[a-vx-z0-9][a-z0-9.-]*$"
    _URL = re.compile(r"(?:https?://)?(?:www\.)?([\w-]+(?:\.[\w-]+)+)(/\S*)?", re.IGNORECASE)

    def spelling(self, text: str) -> str | None:
        url = self._URL.fullmatch(text)
        return url and url[1].lower() + ("" if url[2] in (None, "/") else url[2])


class NumberSpeller(Speller):
    """A comma is the one mark that readers take in two ways."""

    settled = "^[^,]*$"

    def spelling(self, text: str) -> str | None:
        if not re.fullmatch("-?[0-9][0-9. ]*,[0-9., ]*", text):
            return None
        with_point, with_comma = digits_of(text, either=True)
        return with_comma or with_point if self.locale.settings["decimal_mark"] == "comma" else with_point or with_comma


class CountrySpeller(Speller):
    def spelling(self, text: str) -> str | None:
        return (self.locale.country(words(text)) or "").upper()


class PostcodeSpeller(Speller):
    settled = "^[0-9-]*$"

    def spelling(self, text: str) -> str | None:
        settings = self.locale.settings
        if "postcode_start" not in settings or "postcode_end" not in settings:
            return None
        halves = re.fullmatch(f"({settings['postcode_start']})({settings['postcode_end']})", compact(text))
        return halves and f"{halves[1]} {halves.string[halves.end(1) :]}".upper()


def _filled(layout: str, digits: str) -> str:
    """A layout has # for each digit."""
    return layout.replace("#", "{}").format(*digits)


def _laid_out(digits: pl.Expr, layout: str) -> pl.Expr:
    pieces, used = [], 0
    for is_digit, run in groupby(layout, "#".__eq__):
        text = "".join(run)
        pieces.append(digits.str.slice(used, len(text)) if is_digit else pl.lit(text))
        used += len(text) * is_digit
    return pl.concat_str(pieces)


def _pattern(layout: str) -> str:
    return "^" + "".join("[0-9]" if character == "#" else f"[{character}]" for character in layout) + "$"
