"""Which of an entity type's fields hold each element of a Patient. Their types decide, not their names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mdm.connectors.patients.issuers import Issuers
from mdm.connectors.patients.resources import Identifier
from mdm.model.attributes import POOLED_KINDS, Attribute, Origin, gather_attributes
from mdm.model.entity_type import EntityType
from mdm.model.fields import Field
from mdm.model.rows import folded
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
# No type of field says these, so their names do.
_BY_NAME = {
    "mothers_maiden_name": "mothers?(maiden(sur|last)?(name)?|birthname)",
    "deceased": "(is)?deceased|death(indicator|flag)",
    "death_date": "deathdate(time)?|dateofdeath|deceased(date|datetime|on)",
}
# HL7's table 0203, which FHIR shares.
_ISSUERS_BY_TYPE = {
    "SS": "ssn", "SSN": "ssn", "NH": "nhs", "NHS": "nhs", "DL": "drivers_license", "PPN": "passport",
    "NI": "national_id", "NN": "national_id", "JHN": "health_card", "HC": "health_card",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class ElementSlot:
    """Room for one value or, in a child list, for any number."""

    attribute: Attribute
    origin: Origin
    label: str | None = None
    """What it holds, where the field's name says that and its type does not."""
    is_former: bool = False

    @property
    def kind(self) -> str:
        return self.label or self.attribute.kind

    @property
    def names(self) -> list[str]:
        """Its fields, or its child list."""
        return [self.origin.child] if self.origin.child else [*self.origin.fields.values()]

    def use(self, row: Mapping[str, Any] | None = None) -> str | None:
        if self.is_former:
            return "old"
        said = words((row or {}).get(self.origin.subtype or "") or self.origin.group or "")
        return next((use for use in _USES.get(self.attribute.kind, ()) if use == _SYNONYMS.get(said, said)), None)

    def holding(self, text: str) -> dict[str, Any]:
        """A record that has nothing else."""
        row = dict.fromkeys(self.origin.fields.values(), text)
        return {self.origin.child: [row]} if self.origin.child else dict(row)


class PatientSlots:
    def __init__(self, slots: list[ElementSlot], standardizer: Standardizer, uris: Mapping[str, str]) -> None:
        """`uris` are those that the settings give issuers."""
        self.slots, self.standardizer = slots, standardizer
        self._by_kind = {slot.kind: [other for other in slots if other.kind == slot.kind] for slot in slots}
        self.issuers = Issuers(uris, (slot.attribute.name for slot in self.of("identifier")))

    def of(self, kind: str) -> list[ElementSlot]:
        return self._by_kind.get(kind, [])

    def issuer_of(self, identifier: Identifier) -> str | None:
        """By its system, or else by its type. `NN` is followed by a country's code."""
        typed = (_ISSUERS_BY_TYPE.get("NN" if code.startswith("NN") else code) for code in identifier.types)
        return self.issuers.named(identifier.system) or next(
            (name for name in typed if name in self.issuers.uris), None
        )


def slots_of(spec: EntityType) -> list[ElementSlot]:
    """Also of fields that are no evidence. Not of those set apart as someone else's, such as a mother's name."""

    def matched(fields: Mapping[str, Field]) -> dict[str, Field]:
        return {name: field.model_copy(update={"match": True}) for name, field in fields.items()}

    children = {
        name: child.model_copy(update={"fields": matched(child.fields)}) for name, child in spec.children.items()
    }
    former = [name for name, child in spec.children.items() if child.former]
    places = {name: place for place, name in enumerate([*spec.fields, *spec.children])}
    slots = [
        ElementSlot(replace(attribute, origins=[origin]), origin, is_former=origin.child in former)
        for attribute in gather_attributes(matched(spec.fields), children)
        if attribute.kind in _KINDS and (attribute.kind not in POOLED_KINDS or attribute.name == attribute.kind)
        for origin in attribute.origins
    ]
    slots.sort(key=lambda slot: places[slot.origin.child or next(iter(slot.origin.fields.values()))])
    for kind in _SINGLE:
        first = next((slot for slot in slots if slot.attribute.kind == kind and not slot.origin.child), None)
        slots = [slot for slot in slots if slot.attribute.kind != kind or slot is first]
    for label, pattern in _BY_NAME.items():
        for name in [name for name in spec.fields if re.fullmatch(pattern, folded(name))][:1]:
            origin = Origin({"string": name})
            slots = [slot for slot in slots if slot.origin.child or name not in slot.origin.fields.values()]
            slots.append(ElementSlot(Attribute(name, "string", [origin]), origin, label))
    return slots
