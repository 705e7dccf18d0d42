"""Which country a record is in: the one that it names, or else the one that its address line betrays.

A country field takes a code of two or three letters, or a name in English, German, French, Spanish, Italian, Dutch,
Portuguese, Polish, Swedish, Danish, Norwegian or, for most large countries, its own language. `NA` counts as missing,
except in the locale `na`. On a line, `Lebanon` straight after a street is a town, and `Georgia` or `DE` after a city is
a state. A phone or number in a child list goes by its own row's country and line or, if the list has neither field, by
the record's.
"""

import re
from functools import cached_property, lru_cache

import polars as pl

from mdm.standardize.distinct import mapped
from mdm.standardize.locale import CONTINENTAL, Locale, Locales
from mdm.standardize.text import MAX_LENGTH, words

# These patterns mean the same to `re` and to Polars. Each is looked for at the end of a line.
_BREAK, _PIECE = r"[,\n] *", r"[^,\n]*"
_CITY = r" +[^0-9,\n ][^0-9,\n]+"
_NAME = rf"{_BREAK}{_PIECE}{_BREAK}(?:[^0-9,\n ][^0-9,\n]{{2,}}|[^\x00-\x7f]{{2}})"
_CODE = rf"{_BREAK}{_PIECE}(?:[0-9]{{3}}|[0-9][A-Za-z][A-Za-z0-9]){_PIECE}{_BREAK}[A-Za-z]{{2}}"
_MARKED_POSTCODE = rf"{_BREAK}([A-Za-z]{{1,2}})-[0-9]{{3}} ?[0-9]{{1,2}}{_CITY}"
_POSTCODE_FORMS = {
    "ca": ("m5x1a9", r"[ ,][A-Za-z][0-9][A-Za-z] ?[0-9][A-Za-z][0-9]"),
    "gb": ("je23ab", r"[ ,][A-Z]{1,2}[0-9][A-Z0-9]? [0-9][ABD-HJLNP-UW-Z]{2}"),
    "us": ("00901", r"[ ,][A-Z]{2},? [0-9]{5}(?:-[0-9]{4})?"),
    "au": ("2000", r"[ ,](?:NSW|VIC|QLD|TAS|ACT|SA|WA|NT),? [0-9]{4}"),
    "br": ("01310100", r"[ ,][0-9]{5}-[0-9]{3}"),
    "nl": ("1012ab", rf"{_BREAK}[1-9][0-9]{{3}} ?[A-Z]{{2}}{_CITY}"),
    "pl": ("00-950", rf"{_BREAK}[0-9]{{2}}-[0-9]{{3}}{_CITY}"),
    "pt": ("1100-148", rf"{_BREAK}[0-9]{{4}}-[0-9]{{3}}{_CITY}"),
}
"""The forms that tell a country, each with a postcode by which to see whether the home country shares it."""
_WITH_STATE = ("us", "au")
_POSTCODE_THEN_CITY = rf"{_BREAK}[0-9]{{3}} ?[0-9]{{1,2}}{_CITY}"
_VEHICLE_CODES = {"a": "at", "b": "be", "d": "de", "e": "es", "f": "fr", "i": "it", "l": "lu", "s": "se", "fl": "li"}


class Whereabouts:
    """For the records of one locale, their home. A country is given as its locale's code."""

    def __init__(self, locales: Locales, home: Locale) -> None:
        self._locales, self._home = locales, home
        postcode_last = home.settings["postcode_position"] == "last"
        self._forms = {
            code: form
            for code, (postcode, form) in _POSTCODE_FORMS.items()
            if not re.fullmatch(home.settings["postcode"], postcode) or (code in _WITH_STATE and not postcode_last)
        }
        if postcode_last:
            self._forms[CONTINENTAL] = _POSTCODE_THEN_CITY
        self._telling = f"(?:{'|'.join([_NAME, _CODE, _MARKED_POSTCODE, *self._forms.values()])})[ .]*"
        self.named = lru_cache(4096)(self._named)
        self._told = lru_cache(4096)(self._if_telling)  # A record's phones and numbers each ask about its line.

    def of_record(self, country: object, line: object) -> str | None:
        if country and (code := self.named(str(country))):
            return code
        has_break = isinstance(line, str) and ("," in line or "\n" in line) and len(line) <= MAX_LENGTH
        return self._told(line) if has_break else None

    def of_records(self, countries: pl.Series | None, lines: pl.Series | None) -> pl.Series | None:
        """Each as `of_record` gives it. None if no record tells."""
        codes = mapped(countries, self.named) if countries is not None and countries.count() else None
        if lines is None or (codes is not None and not codes.has_nulls()):
            return codes
        has_break = lines.str.contains("[,\n]")
        places = (has_break if codes is None else has_break & codes.is_null()).arg_true()
        if len(places):
            places = places.filter(lines.gather(places).str.contains(f"{self._telling}$"))
        if len(places):
            some = lines.gather(places)
            # Most of these end with a town, which is ruled out once for all of its lines.
            ends = mapped(some.str.extract(rf"[,\n]({_PIECE})$"), lambda end: end if self._may_tell(end) else None)
            places = places.filter(ends.is_not_null() & (some.str.len_chars() <= MAX_LENGTH))
        if places.is_empty():
            return codes
        found = mapped(lines.gather(places), self._of_line)
        return (lines.clear(len(lines)) if codes is None else codes).scatter(places, found)

    def _named(self, text: str) -> str | None:
        name = words(text[:MAX_LENGTH])
        return self._home.country(name) or (name if name in self._locales.written else None)

    def _if_telling(self, line: str) -> str | None:
        return self._of_line(line) if self._telling_pattern.search(line) else None

    @cached_property
    def _telling_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?=[ ,\n]){self._telling}\Z")

    def _may_tell(self, end: str) -> bool:
        return bool(re.search("[0-9]", end) or self.named(end))

    def _of_line(self, line: str) -> str | None:
        line = line.rstrip(" .")
        *head, end = map(words, re.split("[,\n]", line))
        if not head or not re.search("[0-9]", end):
            return self._at_end(head[-1], end) if head else None
        for code, form in {"": _MARKED_POSTCODE, **self._forms}.items():
            if not (found := re.search(rf"{form}\Z", line)):
                continue
            if form.endswith(_CITY) and not self._is_street_then_city(head, end):
                return None
            if code in _WITH_STATE and not (
                line[0].isdigit() and words(found[0]).split()[0] in self._locales[code]["regions"]
            ):
                return None
            return code or _VEHICLE_CODES.get(found[1].lower()) or self.named(found[1])
        return None

    def _is_street_then_city(self, head: list[str], end: str) -> bool:
        """Not so "Suite 4, 1200 NW Broadway" or "Acme, 1200 Broadway"."""
        if any(self._is_street(piece) for piece in (*head, end) if not piece.isdigit()):
            return False
        if number_first := re.match(r"[0-9]\w* (\w+)", head[0]):
            return number_first[1] in self._locales.base(CONTINENTAL)["leading_street_types"]
        return bool(re.search("[a-z] ?[0-9]", " ".join(head)))

    def _at_end(self, before: str, end: str) -> str | None:
        """Lebanon and Peru are towns too, and CA and Georgia are states."""
        if not (code := self.named(end)) or code == self._home.code:
            return code
        if len(end) > 3 and end not in self._home["regions"]:
            return None if self._is_street(before) and not self._has_postcode(before, code) else code
        return code if self._has_postcode(before, code) and not self._is_street(before) else None

    def _has_postcode(self, place: str, code: str) -> bool:
        """Whether a place has the country's postcode, on the side of the city where that country writes it."""
        settings, pieces = self._locales[code].settings, place.split()
        ends = (
            (pieces[:1], pieces[:2]) if settings["postcode_position"] == "before_city" else (pieces[-1:], pieces[-2:])
        )
        return any(re.fullmatch(settings["postcode"], "".join(end)) for end in ends)

    def _is_street(self, piece: str) -> bool:
        """Whether it is a street or a unit, by the home country's words."""
        home, (first, *others) = self._home, piece.split(" ")
        if any(first in home[name] for name in ("units", "floors", "buildings", "leading_street_types")):
            return True
        last = others[-2:-1] if others and others[-1] in home["directions"] else others[-1:]
        return piece.isdigit() or any(word in home["street_types"] for word in last)
