"""Taking an entity's details out of free text that stays: notes about others, and the reason on its receipt.

The details are the names, local ids, identifiers, e-mail addresses, phones, street addresses and birth dates of every
version of its records, and those typed into a lock. A number is found however it is spaced, and a date in any order. A
note loses:

- every detail, if it has the person's name or a number that nobody else holds;
- a birth date or a value of five characters or more, unless the entity that the note is on holds it too;
- one word of a name, or a shorter id, if it has one of the above, or is on an entity with the same family name, address
  or phone.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from mdm.admin.erasure.likeness import ERASED, Likeness, spelt_anyhow, whole
from mdm.model.entity_type import EntityType
from mdm.services.erasure_ledger.marks import values_of, words

_SHORTEST_TELLING = 5
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_UNACCENTED = {code: unicodedata.normalize("NFD", chr(code))[0] for code in range(0xC0, 0x250)}


class Redactor:
    """A telling detail, such as a birth date or a long id, points to the entity by itself.

    A slight one, such as a given name or the local id 12, does so only beside a telling one or in a relative's note.
    """

    def __init__(
        self, spec: EntityType, records: Collection[Mapping[str, Any]], names: Iterable[tuple[str, str]],
        months: Mapping[str, str], likeness: Likeness,
    ) -> None:  # fmt: skip
        """`names` are the systems and local ids. `months` gives the number of each name of a month."""

        def values(*types: str) -> set[str]:
            return {_plain(value) for record in records for value in values_of(spec, record, *types)}

        self._likeness = likeness
        codes = values("identifier", "email", "phone", "address", "birth_date")
        self._telling = {pattern for date in values("birth_date") for pattern in _spellings(date, months)}
        for system, local_id in names:
            codes.add(_plain(local_id))
            self._telling.add(rf"{re.escape(system)}\W{{1,3}}{re.escape(_plain(local_id))}")
        long = {code for code in codes if len("".join(words(code))) >= _SHORTEST_TELLING}
        self._telling |= set(map(spelt_anyhow, long))
        # A short number within a date or a longer number is not the id.
        self._slight = {rf"(?<!\d[-./:]){spelt_anyhow(code)}(?![-./:]\d)" for code in codes - long if words(code)}
        self._slight |= {re.escape(_plain(word)) for word in likeness.name_words if word[1:]}
        homes = map(spelt_anyhow, long & values("phone", "address"))
        self._kinship = whole([*homes, *(re.escape(_plain(word)) for word in likeness.surnames)])
        self._any = whole(self._telling | self._slight)
        self._finder = cache(lambda detail: whole([detail]))

    def redacted(self, text: str) -> str:
        """A text about the entity, less every detail."""
        return _blanked(self._any, text)

    def cleared(self, text: str, concerned: Callable[[], str] = str) -> str:
        """A text about others. `concerned` gives their values: one that they hold too, as a twin does, is theirs."""
        if not self._any.search(plain := _plain(text)):
            return text
        if self._likeness.mentions(text):
            return self.redacted(text)
        theirs = _plain(concerned())

        def quoted(details: Iterable[str]) -> list[str]:
            return [each for each in details if (find := self._finder(each).search)(plain) and not find(theirs)]

        found = quoted(self._telling)
        if found or self._kinship.search(theirs):
            found += quoted(self._slight)
        return _blanked(whole(found), text)


def _plain(text: str) -> str:
    """Without accents, and of the same length."""
    return text.translate(_UNACCENTED)


def _blanked(details: re.Pattern[str], text: str) -> str:
    for found in reversed(list(details.finditer(_plain(text)))):
        text = f"{text[: found.start()]}{ERASED}{text[found.end() :]}"
    return text


def _spellings(date: str, months: Mapping[str, str]) -> Iterator[str]:
    """One pattern for an ISO date in any order, with a short year or a month's name. Nothing for any other text."""
    if not (found := _ISO_DATE.fullmatch(date)):
        return
    yyyy, mm, dd = found.groups()
    names = "".join(f"|{re.escape(name)}" for name, number in months.items() if int(number) == int(mm))
    year, month, day = f"(?:{yyyy[:2]})?{yyyy[2:]}", f"(?:0?{int(mm)}{names})", f"0?{int(dd)}(?:st|nd|rd|th|er)?"
    # Only a month's name may touch a number, as in 1JUN1951.
    gap = r"(?:[\W_]{1,3}(?:(?:of|de|the) )?|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d))"
    spelt = map(gap.join, ((day, month, year), (month, day, year), (year, month, day)))
    yield "|".join([*spelt, f"{dd}{mm}{year}", f"{mm}{dd}{year}", f"{year}{mm}{dd}"])
