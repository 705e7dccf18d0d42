"""Empties the values of a source's row from which its mapping makes a reference to an erased record.

The mapping itself says which those are, so they may lie in a numbered column, a list or a formula, and an equal value
that means something else stays.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count
from typing import Any

from mdm.cleansing.columns import items_of
from mdm.model.nesting import list_text
from mdm.model.relations import Reference
from mdm.model.rows import folded, text_of
from mdm.quality.mapping import SourceMapping
from mdm.services.erasure_ledger.erased_names import IsErased, names_erased
from mdm.services.erasure_ledger.marks import text_in

_GAP = {"erased": "true"}
"""Stands for an item that held nothing else. Without it, `parents[0]` would name the next item."""

_Name = tuple[int, str]
"""The number of a reference, and its text."""


class ErasedCells:
    def __init__(self, mapping: SourceMapping, references: Iterable[Reference], is_erased: IsErased) -> None:
        self._mapping, self._references, self._is_erased = mapping, list(references), is_erased
        lists = (rows for lists in mapping.source.children.values() for rows in lists)
        self._separators = list(dict.fromkeys(rows.separator for rows in lists if rows.separator))

    def is_gone(self, reference: Reference, text: str) -> bool:
        return names_erased(reference, self._mapping.source.system, self._is_erased, text)

    def emptied(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """`row` may be nested. It loses as few values as will do."""
        stated = self._names(row := dict(row))
        gone = {name for name in stated if self.is_gone(self._references[name[0]], name[1])}
        if not gone:
            return row
        texts: list[str] = []
        self._rebuilt(row, texts.append)
        places = {n for n, text in enumerate(texts) if any(folded(text) in folded(name) for _, name in gone)}
        harmless = (stated - gone) | self._names(self._without(row, places))
        for place in sorted(places):
            if self._names(self._without(row, places - {place})) <= harmless:
                places.remove(place)
        return self._without(row, places)

    def _names(self, row: Mapping[str, Any]) -> set[_Name]:
        record = self._mapping.record(row, local_id="")
        return {
            (number, text)
            for number, reference in enumerate(self._references)
            for holder in (record[reference.child] if reference.child else [record])
            if (text := holder[reference.name])
        }

    def _without(self, row: dict[str, Any], places: Collection[int]) -> dict[str, Any]:
        numbers = count()
        return dict(self._rebuilt(row, lambda _: next(numbers) in places))

    def _rebuilt(self, held: Any, drops: Callable[[str], bool | None]) -> Any:
        """Asks `drops` of each plain value, always in the same order. What loses nothing keeps its spelling."""
        if isinstance(held, dict):
            return {name: self._rebuilt(member, drops) for name, member in held.items()}
        if isinstance(held, list):
            items = [self._rebuilt(item, drops) for item in held]
            return [new if new == old or text_in(new) else _GAP for old, new in zip(held, items, strict=True)]
        if not (text := text_of(held)):
            return held
        if (items := items_of(text)) != [{"value": text}]:
            return held if (new := self._rebuilt(items, drops)) == items else list_text(new)
        if separator := next((each for each in self._separators if each in text), None):
            parts = text.split(separator)
            kept = [self._rebuilt(part, drops) for part in parts]
            return held if kept == parts else separator.join(filter(None, kept)) or None
        return None if drops(text) else held
