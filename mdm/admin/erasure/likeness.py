"""Whether a rejected row, a queued write or a note is about an entity, when no id says so."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from mdm.model.entity_type import EntityType
from mdm.services.erasure_ledger.marks import NAMES, names_of, values_of, words

ERASED = "(erased)"
_SHORTEST_CODE, _SHORTEST_NAME = 6, 4

Words = frozenset[str]


def spelt_anyhow(value: str) -> str:
    """A pattern that Polars reads too."""
    return "[ ./@()_+\u00a0\u2010-\u2015-]{0,3}".join(map(re.escape, "".join(words(value))))


def whole(patterns: Iterable[str]) -> re.Pattern[str]:
    """Finds any of them as whole words, in any letter case."""
    choices = "|".join(sorted(patterns, key=len, reverse=True)) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", re.IGNORECASE)


class Likeness:
    """A detail counts by itself only if `is_shared` finds no other entity with all of its words."""

    def __init__(
        self, spec: EntityType, records: Iterable[Mapping[str, Any]], is_shared: Callable[[Words], bool]
    ) -> None:
        records = list(records)

        def values(*types: str) -> set[str]:
            return {value for record in records for value in values_of(spec, record, *types)}

        def long(*types: str) -> list[str]:
            return [value for value in values(*types) if len("".join(words(value))) >= _SHORTEST_CODE]

        def patterns(codes: list[str]) -> dict[Words, re.Pattern[str]]:
            return {frozenset(words(code)): whole([spelt_anyhow(code)]) for code in codes}

        self._is_shared = cache(is_shared)
        named = NAMES if values(*NAMES) else ("string", "text")
        self._names = {name for record in records for name in names_of(spec, record, *named)}
        self._births = {frozenset(words(value)) for value in values("birth_date")} - {frozenset()}
        codes, contacts = long("identifier", "email"), long("phone", "address")
        self._codes, self._contacts = patterns(codes), patterns(contacts)
        last = [words(name)[-1:] for name in values("person_name")] + [words(name) for name in values("family_name")]
        self.surnames = {word for surname in last for word in surname if len(word) >= _SHORTEST_NAME}
        self.name_words = {word for name in self._names for word in name}
        hints = {max(name, key=len) for name in self._names} | self.surnames
        self.cues = [*map(re.escape, hints), *map(spelt_anyhow, codes + contacts)]
        """Patterns. A text that has none of them is not about the entity."""
        self._hint = whole(self.cues)

    def surely(self, text: str) -> bool:
        """It has the name, and a birth date, identifier or e-mail address too."""
        found = set(words(text))
        return any(len(name) > 1 and name <= found for name in self._names) and (
            any(birth <= found for birth in self._births) or any(code.search(text) for code in self._codes.values())
        )

    def probably(self, text: str) -> bool:
        if not self._hint.search(text):
            return False
        found = set(words(text))
        details = [name for name in self._names if name <= found]
        details += [code for code, pattern in self._codes.items() if pattern.search(text)]
        return self.surely(text) or not all(map(self._is_shared, details))

    def mentions(self, text: str) -> bool:
        if not self._hint.search(text):
            return False
        details = [frozenset([word]) for word in self.surnames.intersection(words(text))]
        details += [contact for contact, pattern in self._contacts.items() if pattern.search(text)]
        return self.probably(text) or not all(map(self._is_shared, details))
