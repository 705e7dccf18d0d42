"""Names and places that were typed all in capitals, or with none. Any other is spelt as its owner wants it."""

import re
from abc import abstractmethod
from functools import cached_property, lru_cache

from mdm.standardize.locale import Locale
from mdm.standardize.reader import Context
from mdm.standardize.spellers import Speller
from mdm.standardize.text import words

_WORD = re.compile(r"[\w\u0300-\u036f]+")
_POSSESSIVE = re.compile("(?<=\\w\\w['\u2019])S\\b")
_ORDINAL = re.compile(r"\d+(?:st|nd|rd|th|er|e|eme|ème)")
_INITIALS = re.compile("[a-z]j|[bcdfghj-mp-tv-xz]{2}")
_LAST_REGION = re.compile(r"(?:(?<=, )[A-Za-z]{2,3}$|\b[A-Za-z]{2,3}(?=,? \d{4,5}(?:-\d{4})?$))")


class CapitalsSpeller(Speller):
    settled = "[A-Z][a-z]|^[0-9]*$"
    placeholder_kind = "address"

    def __init__(self, context: Context, field: str, home: Locale) -> None:
        super().__init__(context, field, home)
        self._placeholders = self.locale.placeholders(self.placeholder_kind)
        self._chunk = lru_cache(32_768)(lambda chunk: _POSSESSIVE.sub("s", _WORD.sub(self._capitalized, chunk)))

    def spelling(self, text: str) -> str | None:
        # Turkish has two letters I, which only its own rules keep apart.
        if not (text.isupper() or text.islower()) or "İ" in text or text.lower() in self._placeholders:
            return None
        return self._joined(list(map(self._chunk, text.split())))

    def _capitalized(self, word: re.Match[str]) -> str:
        lower = word[0].lower()
        if self._stays_in_capitals(lower):
            return word[0].upper()
        return f"Mc{lower[2:].capitalize()}" if lower.startswith("mc") and len(lower) > 4 else lower.capitalize()

    @abstractmethod
    def _stays_in_capitals(self, word: str) -> bool: ...

    def _joined(self, chunks: list[str]) -> str:
        return " ".join(chunks)


class NameSpeller(CapitalsSpeller):
    placeholder_kind = "name"

    def spelling(self, text: str) -> str | None:
        # Dutch systems keep "van der" in a field of its own.
        is_particle = text.islower() and self.field == "middle_name" and text.split()[0] in self.locale["particles"]
        return None if is_particle else super().spelling(text)

    def _stays_in_capitals(self, word: str) -> bool:
        locale = self.locale
        if word in ("ii", "iii", "iv") or (self.field == "generation" and word == "vi"):
            return True
        if word in locale["generations"] or word in locale["titles"] or word in locale["particles"]:
            return False
        if self.field in ("person_name", "generation") and word in locale["credentials"]:
            return len(word) < 4
        return self.field in ("given_name", "middle_name") and bool(_INITIALS.fullmatch(word))


class PlaceSpeller(CapitalsSpeller):
    def _stays_in_capitals(self, word: str) -> bool:
        is_code = any(map(str.isdigit, word)) and not _ORDINAL.fullmatch(word)
        return is_code or word in self.locale["place_capitals"]

    def _joined(self, chunks: list[str]) -> str:
        particles = self.locale["place_particles"]
        for place in range(1, len(chunks) - 1):
            follows_a_word = (before := chunks[place - 1].removesuffix(".")).isalpha() or _ORDINAL.fullmatch(before)
            if (lower := chunks[place].lower()) in particles and follows_a_word and len(lower) > 1:
                chunks[place] = lower
        text = " ".join(chunks)
        if self.field == "city" and len(text) == 2 and self.locale.code == "us":
            return text.upper()  # LA and SF are short for something. France has a town called Eu.
        return _LAST_REGION.sub(self._region, text) if self.field in ("address", "address_2") else text

    def _region(self, word: re.Match[str]) -> str:
        return word[0].upper() if word[0].lower() in self.locale["regions"] else word[0]


class RegionSpeller(PlaceSpeller):
    """Its code, where the country uses codes."""

    settled = Speller.settled

    @cached_property
    def _uses_codes(self) -> bool:
        codes = set(self.locale["regions"].values())
        return 2 * sum(len(code) <= 3 for code in codes) > len(codes)

    def spelling(self, text: str) -> str | None:
        code = self.locale["regions"].get(words(text), "")
        if 0 < len(code) <= 3 and self._uses_codes:
            return code.upper()
        return super().spelling(text) if len(text) > 4 else None
