"""Keyed digests by which an erased entity's rows are known again, with none of their values kept."""

import re
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from typing import Any

from mdm.model.entity_type import EntityType
from mdm.services.erasure_ledger.ledger import Ledger
from mdm.services.hub import Hub
from mdm.services.hub_key import HubKey
from mdm.store.erasures import ERASED_ID

NAMES = ("person_name", "given_name", "family_name", "business_name")
_WORD = re.compile(r"[^\W_]+")


def words(text: str) -> list[str]:
    return _WORD.findall(text.replace("İ", "i").lower())  # Whose lower case has a mark that would end the word.


def text_in(value: Any) -> str:
    """All the values in a nest of lists and mappings, without their names."""
    if isinstance(value, Mapping | list):
        return " | ".join(filter(None, map(text_in, value.values() if isinstance(value, Mapping) else value)))
    return "" if value is None else str(value)


def values_of(spec: EntityType, record: Mapping[str, Any], *types: str) -> list[str]:
    """A record's values of some types, its child lists' included. A relative's name is left out."""
    parts = [(spec.fields, record)]
    parts += [(child.fields, row) for name, child in spec.children.items() for row in record.get(name) or ()]
    return [
        value
        for fields, row in parts
        for name, field in fields.items()
        if field.type in types and not (field.type in NAMES and field.attribute) and (value := row.get(name))
    ]


def names_of(spec: EntityType, record: Mapping[str, Any], *types: str) -> set[frozenset[str]]:
    """The words of all its present names together, and of each name by itself, former ones included."""

    def words_in(part: Mapping[str, Any]) -> frozenset[str]:
        return frozenset(words(text_in(values_of(spec, part, *types))))

    parts = [{name: record.get(name) for name in spec.fields}]
    parts += [{child: [row]} for child in spec.children for row in record.get(child) or ()]
    present = words_in({name: value for name, value in record.items() if name != spec.former})
    return {present, *(name for name in map(words_in, parts) if len(name) > 1)} - {frozenset()}


def marking_key(hub: Hub, entity_type: str) -> str:
    return HubKey(hub).sign("erasure", entity_type)


class Marks:
    """Those of one entity type.

    A record is marked by its local id. A row whose id proves nothing is marked by its content, and its id as a suspect,
    so that few rows need the closer look.
    """

    def __init__(self, hub: Hub, entity_type: str, known: Iterable[str] = ()) -> None:
        shared = (entry.key for entry in Ledger.of(hub).keys.read() if entry.entity_type == entity_type)
        keys = dict.fromkeys([marking_key(hub, entity_type), *shared])
        self._keyed, self.known = [blake2b(key=bytes.fromhex(key), digest_size=16) for key in keys], set(known)

    def _marks(self, text: str) -> list[str]:
        """One for the key of each hub folder that has marked anything. New marks are made with the first."""
        digests = [keyed.copy() for keyed in self._keyed]
        for digest in digests:
            digest.update(text.encode(errors="replace"))
        return [digest.hexdigest() for digest in digests]

    def of_record(self, system: str, local_id: str | None) -> list[str]:
        return self._marks(f"record\0{system}\0{local_id or ''}")

    def _of_row(self, system: str, content: Any) -> list[str]:
        return self._marks(f"row\0{system}\0{' '.join(sorted(words(text_in(content))))}")

    def _of_likeness(self, spec: EntityType, record: Mapping[str, Any]) -> Iterator[list[str]]:
        for name in names_of(spec, record, *NAMES):
            for value in values_of(spec, record, "birth_date", "identifier") if len(name) > 1 else ():
                yield self._marks(f"likeness\0{' '.join(sorted(name))}\0{''.join(words(value))}")

    def add_record(self, system: str, local_id: str) -> None:
        self.known.add(self.of_record(system, local_id)[0])

    def add_row(self, system: str, local_id: str | None, content: Any) -> None:
        self.known |= {f"?{self.of_record(system, local_id)[0]}", self._of_row(system, content)[0]}

    def add_likeness(self, spec: EntityType, record: Mapping[str, Any]) -> None:
        self.known.update(marks[0] for marks in self._of_likeness(spec, record))

    def judge(self, system: str, local_id: str | None) -> bool | None:
        """By the id alone. None for a suspect."""
        if not self.known.isdisjoint(marks := self.of_record(system, local_id)):
            return True
        return None if any(f"?{mark}" in self.known for mark in marks) else False

    def cover(self, system: str, local_id: str | None, content: Any) -> bool:
        if (verdict := self.judge(system, local_id)) is None:
            return not self.known.isdisjoint(self._of_row(system, content))
        return verdict or (local_id or "").startswith(ERASED_ID)

    def resemble(self, spec: EntityType, record: Mapping[str, Any]) -> bool:
        return not all(map(self.known.isdisjoint, self._of_likeness(spec, record)))
