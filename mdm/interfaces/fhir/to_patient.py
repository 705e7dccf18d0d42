"""From a golden record, or any record's values, to the elements of a Patient."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from mdm.connectors.patients.resources import GENDERS, MOTHERS_MAIDEN_NAME, Json, element
from mdm.connectors.patients.slots import ElementSlot
from mdm.interfaces.fhir.layout import PatientLayout, held_in
from mdm.services.live.views import RecordView

_YES_OR_NO = dict.fromkeys(("y", "yes", "true", "1"), True) | dict.fromkeys(("n", "no", "false", "0"), False)


def identifiers(layout: PatientLayout, values: Mapping[str, Any]) -> list[Json]:
    return [
        element(use=use, system=layout.domains.of_issuer[slot.attribute.name], value=text)
        for slot, text, use in _distinct(layout, "identifier", values)
    ]


def extensions(layout: PatientLayout, values: Mapping[str, Any]) -> list[Json]:
    return [
        {"url": MOTHERS_MAIDEN_NAME, "valueString": parts["string"]}
        for slot in layout.of("mothers_maiden_name")
        for parts, _ in held_in(slot, values)
    ]


def demographics(layout: PatientLayout, values: Mapping[str, Any], records: Sequence[RecordView]) -> Json:
    """`records` may have given the values, likeliest first. A date is read as its own system spells dates."""

    def standard(kind: str) -> str:
        for slot in layout.of(kind):
            for parts, _ in held_in(slot, values):
                givers = (
                    record.system
                    for record in records
                    if any(held == parts for held, _ in held_in(slot, record.values))
                )
                record = {"system": next(givers, None), **slot.holding(parts[kind])}
                for value in layout.standardizer.record(record, slot.attribute):
                    return "" if value.get("valid") is False else value["value"]
        return ""

    def texts(label: str) -> list[str]:
        return [parts["string"] for slot in layout.of(label) for parts, _ in held_in(slot, values)]

    died = next((text[:10] for text in texts("death_date") if re.match(r"\d{4}(-\d\d){0,2}($|[T ])", text)), None)
    born, is_multiple = standard("birth_date"), {"y": True, "n": False}.get(standard("multiple_birth"))
    # A Patient has one of the two, and an order says that the birth was multiple.
    order = standard("birth_order") if is_multiple is not False else ""
    return element(
        name=[_name(layout, slot, *held) for slot in layout.of("person_name") for held in held_in(slot, values)],
        telecom=[
            element(system=kind, value=text, use=use)
            for kind in ("phone", "email")
            for _, text, use in _distinct(layout, kind, values)
        ],
        gender=GENDERS.get(standard("sex")),
        birthDate=_date(born),
        deceasedBoolean=None if died else _YES_OR_NO.get(next(iter(texts("deceased")), "").lower()),
        deceasedDateTime=died,
        address=[_address(layout, slot, *held) for slot in layout.of("address") for held in held_in(slot, values)],
        multipleBirthBoolean=None if order else is_multiple,
        multipleBirthInteger=int(order) if order else None,
    )


def _date(digits: str) -> str:
    return "-".join(part for part in (digits[:4], digits[4:6], digits[6:]) if part.strip("0"))


def _distinct(layout: PatientLayout, kind: str, values: Mapping[str, Any]) -> list[tuple[ElementSlot, str, str | None]]:
    """Each value once, however often and however it is spelt, with the first use that it is given. No placeholder."""
    found: dict[object, tuple[ElementSlot, str, str | None]] = {}
    for slot in layout.of(kind):
        for parts, use in held_in(slot, values):
            if standard := layout.standard(slot, parts[kind]):
                first, text, first_use = found.get(key := (slot.attribute.name, standard), (slot, parts[kind], use))
                found[key] = first, text, first_use if slot.is_former else first_use or use
    return list(found.values())


def _name(layout: PatientLayout, slot: ElementSlot, parts: dict[str, str], use: str | None) -> Json:
    whole = parts.get("person_name")
    typed = layout.standardizer.typed(whole, slot.attribute) if whole else {}
    return element(
        use=use,
        text=whole,
        family=parts.get("family_name") or typed.get("family"),
        given=[parts.get("given_name") or typed.get("given"), parts.get("middle_name") or typed.get("middle")],
        prefix=[parts.get("title") or typed.get("title")],
        suffix=[parts.get("generation") or typed.get("generation")],
    )


def _address(layout: PatientLayout, slot: ElementSlot, parts: dict[str, str], use: str | None) -> Json:
    whole = None
    if "address" in parts and not parts.keys() & {"city", "postcode"}:
        typed = layout.standardizer.typed(parts["address"], slot.attribute, parts.get("country"))
        if places := [typed[part] for part in ("city", "postcode") if typed.get(part)]:
            whole = parts["address"]
            line = whole[: max(0, min(whole.rfind(place) for place in places))].strip(" ,")
            parts = {part: typed[part] for part in ("city", "region", "postcode", "country") if part in typed} | parts
            parts["address"] = line
    street = " ".join(parts[part] for part in ("house_number", "street") if part in parts)
    return element(
        use=use,
        text=whole,
        line=[street, *(parts.get(part) for part in ("address", "unit", "address_2"))],
        city=parts.get("city"),
        state=parts.get("region"),
        postalCode=parts.get("postcode"),
        country=parts.get("country"),
    )
