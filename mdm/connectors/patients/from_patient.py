"""From a Patient to an entity type's fields."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mdm.connectors.patients.resources import GENDERS, MOTHERS_MAIDEN_NAME, Address, Dated, HumanName, Patient
from mdm.connectors.patients.slots import ElementSlot, PatientSlots

Parts = Mapping[str, str | None]

_SEXES = {gender: code.upper() for code, gender in GENDERS.items()}
_NOT_DATA = ("resourceType", "text", "language")


@dataclass
class PatientValues:
    values: dict[str, Any] = field(default_factory=dict)
    unkept: list[str] = field(default_factory=list)
    """The elements for which the entity type has no room."""


def read_patient(layout: PatientSlots, patient: Patient) -> PatientValues:
    reading = PatientValues(
        unkept=[name for name in patient.model_extra or () if name not in _NOT_DATA and name.isalnum()]
    )

    def keep(label: str, slots: Sequence[ElementSlot], items: Sequence[Any]) -> None:
        if not items:
            return
        usual, former = ([slot for slot in slots if slot.is_former == wanted] for wanted in (False, True))
        has_list = any(slot.origin.child for slot in usual)
        past = [item for item in items if former and not has_list and isinstance(item, Dated) and item.is_past]
        placed = _place(usual, [item for item in items if item not in past])
        placed += [(former[0], item) for item in past]
        for slot, item in placed:
            parts = _parts(layout, slot, item)
            row = {name: parts.get(kind) for kind, name in slot.origin.fields.items()}
            if not slot.origin.child:
                reading.values |= row
            elif any(row.values()):
                use = {slot.origin.subtype: _use(item)} if slot.origin.subtype else {}
                reading.values.setdefault(slot.origin.child, []).append(row | use)
        if len(placed) < len(items):
            reading.unkept.append(f"{label} ({len(items) - len(placed)} of {len(items)})")

    keep("name", layout.of("person_name"), patient.name)
    keep("address", layout.of("address"), patient.address)
    keep("gender", layout.of("sex"), [_SEXES[patient.gender]] if patient.gender in _SEXES else [])
    keep("birthDate", layout.of("birth_date"), [patient.birth_date] if patient.birth_date else [])
    order, is_multiple = patient.multiple_birth_integer, patient.multiple_birth_boolean
    keep("multipleBirthInteger", layout.of("birth_order"), [str(order)] if order else [])
    if order and layout.of("multiple_birth"):
        is_multiple = True
    keep(
        "multipleBirthBoolean",
        layout.of("multiple_birth"),
        [] if is_multiple is None else ["Y" if is_multiple else "N"],
    )
    maiden = [
        extension.value_string
        for extension in patient.extension
        if extension.url == MOTHERS_MAIDEN_NAME and extension.value_string
    ]
    keep("mothersMaidenName", layout.of("mothers_maiden_name"), maiden)
    died, is_deceased = patient.deceased_date_time, patient.deceased_boolean
    keep("deceasedDateTime", layout.of("death_date"), [died[:10]] if died else [])
    if died and layout.of("deceased"):
        is_deceased = True
    keep("deceasedBoolean", layout.of("deceased"), [] if is_deceased is None else ["Y" if is_deceased else "N"])
    reading.unkept += ["extension"] * (len(maiden) < len(patient.extension))
    for kind, systems in (
        ("phone", ("phone", "sms")),
        ("email", ("email",)),
        ("other", ("fax", "pager", "url", "other")),
    ):
        keep(f"telecom: {kind}", layout.of(kind), [o for o in patient.telecom if o.system in systems and o.value])
    issued = [(layout.issuer_of(identifier), identifier) for identifier in patient.identifier if identifier.value]
    for issuer in layout.issuers.uris if issued else ():
        sent = [identifier for name, identifier in issued if name == issuer]
        keep(f"identifier: {issuer}", [slot for slot in layout.of("identifier") if slot.attribute.name == issuer], sent)
    return reading


def _place(slots: Sequence[ElementSlot], items: Sequence[Any]) -> list[tuple[ElementSlot, Any]]:
    """Fields take first the value of their own `use`, and then the present ones. A child list takes the rest."""
    waiting = sorted(
        items, key=lambda element: (element.is_past, element.use != "official") if isinstance(element, Dated) else ()
    )
    free, placed = [slot for slot in slots if not slot.origin.child], list[tuple[ElementSlot, Any]]()
    lists = [slot for slot in slots if slot.origin.child]
    for by_use in (True, False):
        for slot in list(free):
            uses = [getattr(element, "use", None) for element in waiting]
            fit = [place for place, use in enumerate(uses) if (use and use == slot.use()) or not by_use]
            if not by_use and lists:  # Only the list can say what use a value has.
                fit = [place for place in fit if _needs_no_use(waiting[place]) or not lists[0].origin.subtype]
            if fit:
                placed.append((slot, waiting.pop(fit[0])))
                free.remove(slot)
    of_use = {slot.use(): slot for slot in lists if slot.origin.group}
    return placed + [(of_use.get(_use(element), slot), element) for slot in lists[:1] for element in waiting]


def _use(item: object) -> str | None:
    if not isinstance(item, Dated):
        return None
    return "old" if item.is_past and item.use != "maiden" else item.use


def _needs_no_use(item: object) -> bool:
    return _use(item) in ((None, "official", "usual", "temp") if isinstance(item, HumanName) else (None,))


def _parts(layout: PatientSlots, slot: ElementSlot, item: Any) -> Parts:
    if isinstance(item, str):
        return {slot.attribute.kind: item}
    if isinstance(item, HumanName):
        return _name(layout, slot, item)
    return _address(layout, slot, item) if isinstance(item, Address) else {slot.attribute.kind: item.value}


def _joined(texts: Iterable[str | None], separator: str = " ") -> str | None:
    return separator.join(filter(None, texts)) or None


def _name(layout: PatientSlots, slot: ElementSlot, name: HumanName) -> Parts:
    room = slot.origin.fields
    given, middle, family = _joined(name.given[:1]), _joined(name.given[1:]), name.family
    title, generation = _joined(name.prefix), _joined(name.suffix)
    if not (given or family):
        if "person_name" in room or not name.text:
            return {"person_name": name.text}
        typed = layout.standardizer.typed(name.text, slot.attribute)
        title, given, middle, family, generation = map(typed.get, ("title", "given", "middle", "family", "generation"))
    if "person_name" in room and not {"given_name", "family_name"} <= room.keys():
        # The comma says where a family name of several words ends.
        parts = (
            [family and f"{family},", title, given, middle] if " " in (family or "") else [title, given, middle, family]
        )
        whole = {"person_name": _joined([*parts, generation])}
    else:
        whole = {}
    if "middle_name" not in room:
        given = _joined([given, middle])
    if "generation" not in room:
        family = _joined([family, generation])
    return whole | {
        "title": title,
        "given_name": given,
        "middle_name": middle,
        "family_name": family,
        "generation": generation,
    }


def _address(layout: PatientSlots, slot: ElementSlot, address: Address) -> Parts:
    room, lines = slot.origin.fields, [line for line in address.line if line]
    parts = {"city": address.city, "region": address.state, "postcode": address.postal_code, "country": address.country}
    if not lines and not any(parts.values()):
        return {"address" if "address" in room else "street": address.text}
    if second := next((part for part in ("address_2", "unit") if part in room), None):
        parts[second], lines = _joined(lines[1:], ", "), lines[:1]
    if "address" in room:
        # A hub with no field for the town has it on this line. A country alone would only spoil the street.
        rest = [parts[part] for part in ("city", "region", "postcode") if part not in room]
        return parts | {"address": _joined([*lines, *([] if "city" in room else rest)], ", ")}
    line = _joined(lines, ", ") or ""
    if "house_number" in room and (number := layout.standardizer.typed(line, slot.attribute).get("house_number")):
        parts["house_number"], line = number, line.replace(number, "", 1).strip(" ,")
    return parts | {"street": line or None}
