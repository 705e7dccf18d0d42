"""Which of an entity type's fields hold each element of a Patient. Their types decide, not their names."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from mdm.interfaces.fhir.domains import Domains
from mdm.model.attributes import POOLED_KINDS, Attribute, Origin, gather_attributes
from mdm.model.config import HubConfig
from mdm.model.fields import Field
from mdm.model.rows import folded
from mdm.services.access.masks import MASK
from mdm.services.live.rules import Rules
from mdm.standardize import Standardizer
from mdm.standardize.text import words

_CONTACT_USES = ("home", "work", "temp", "old", "mobile")
_USES = {
    "person_name": ("usual", "official", "temp", "nickname", "anonymous", "old", "maiden"),
    "address": ("home", "work", "temp", "old", "billing"),
    "phone": _CONTACT_USES,
    "email": _CONTACT_USES,
}
_SYNONYMS = {"cell": "mobile", "business": "work", "office": "work", "previous": "old", "former": "old"}
_SINGLE = ("sex", "birth_date", "birth_order", "multiple_birth")
_KINDS = (*_USES, *_SINGLE, "identifier")
# No type of field says this, so its name does.
_MOTHERS_MAIDEN_NAME = re.compile("mothers?(maiden(sur|last)?(name)?|birthname)")


@dataclass(frozen=True, eq=False)
class ElementSlot:
    """Room for one value or, in a child list, for any number."""

    attribute: Attribute
    origin: Origin

    def use(self, row: Mapping[str, Any] | None = None) -> str | None:
        said = words((row or {}).get(self.origin.subtype or "") or self.origin.group or "")
        return next((use for use in _USES.get(self.attribute.kind, ()) if use == _SYNONYMS.get(said, said)), None)

    def held(self, values: Mapping[str, Any]) -> Iterator[tuple[dict[str, str], str | None]]:
        """Each value by type of field, less what is masked, with its `use`."""
        for row in values.get(self.origin.child) or () if self.origin.child else [values]:
            texts: dict[str, Any] = {kind: row.get(name) for kind, name in self.origin.fields.items()}
            if parts := {kind: text for kind, text in texts.items() if text and text != MASK}:
                yield parts, self.use(row)

    def holding(self, text: str) -> dict[str, Any]:
        """A record that has nothing else."""
        row = dict.fromkeys(self.origin.fields.values(), text)
        return {self.origin.child: [row]} if self.origin.child else dict(row)


class PatientLayout:
    def __init__(self, config: HubConfig, rules: Rules) -> None:
        self.slots, self.standardizer = _prepared(rules)
        self.domains = Domains(config, (slot.attribute.name for slot in self.of("identifier")))
        self.mothers_maiden_name = self.of("string")

    def of(self, kind: str) -> list[ElementSlot]:
        return [slot for slot in self.slots if slot.attribute.kind == kind]

    def standard(self, slot: ElementSlot, text: str) -> tuple[object, ...]:
        """The same for every spelling of a value, and empty for a placeholder."""
        found = self.standardizer.record(slot.holding(text), slot.attribute)
        return tuple(part for value in found for part in value.values())


@lru_cache(maxsize=2)
def _prepared(rules: Rules) -> tuple[list[ElementSlot], Standardizer]:
    return _slots(rules), Standardizer(rules.config, rules.matcher.model.conventions)


def _slots(rules: Rules) -> list[ElementSlot]:
    """Also of fields that are no evidence. Not of those set apart as someone else's, such as a mother's name."""

    def matched(fields: Mapping[str, Field]) -> dict[str, Field]:
        return {name: field.model_copy(update={"match": True}) for name, field in fields.items()}

    spec = rules.model.spec
    children = {
        name: child.model_copy(update={"fields": matched(child.fields)}) for name, child in spec.children.items()
    }
    places = {name: place for place, name in enumerate([*spec.fields, *spec.children])}
    slots = [
        ElementSlot(replace(attribute, origins=[origin]), origin)
        for attribute in gather_attributes(matched(spec.fields), children)
        if attribute.kind in _KINDS and (attribute.kind not in POOLED_KINDS or attribute.name == attribute.kind)
        for origin in attribute.origins
    ]
    slots.sort(key=lambda slot: places[slot.origin.child or next(iter(slot.origin.fields.values()))])
    for kind in _SINGLE:
        first = next((slot for slot in slots if slot.attribute.kind == kind and not slot.origin.child), None)
        slots = [slot for slot in slots if slot.attribute.kind != kind or slot is first]
    for name in [name for name in spec.fields if _MOTHERS_MAIDEN_NAME.fullmatch(folded(name))][:1]:
        origin = Origin({"string": name})
        slots = [slot for slot in slots if slot.origin.child or name not in slot.origin.fields.values()]
        slots.append(ElementSlot(Attribute(name, "string", [origin]), origin))
    return slots
