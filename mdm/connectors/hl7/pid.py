"""A PID segment as a FHIR Patient, and as a row that tells what it leaves unsaid from what it removes."""

import re
from collections.abc import Collection, Iterator
from datetime import date
from typing import Any

from mdm.connectors.hl7.events import Number, Subject, numbers_in
from mdm.connectors.hl7.message import NULL, Code, Hl7Error, Item, Message, Segment
from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import MOTHERS_MAIDEN_NAME, Json, Patient
from mdm.connectors.patients.rows import Row, patient_row, usual_slots
from mdm.connectors.patients.slots import ElementSlot, PatientSlots
from mdm.model.nesting import list_text

SEXES = {"M": "male", "F": "female", "O": "other", "A": "other", "X": "other", "1": "male", "2": "female"}
NAME_USES = {
    "L": "official", "D": "usual", "M": "maiden", "N": "nickname", "S": "anonymous", "TEMP": "temp", "NOUSE": "old",
    "A": "nickname", "B": "maiden", "BAD": "old", "NB": "temp",
}  # fmt: skip
ADDRESS_USES = {"H": "home", "O": "work", "C": "temp", "BA": "old", "BI": "billing", "B": "work", "P": "home"}
_BIRTHPLACES = ("N", "BDL", "BR", "F")
_PHONE_USES = {"PRN": "home", "ORN": "home", "VHN": "temp", "WPN": "work", "PRS": "mobile"}
_YES_OR_NO = {"Y": True, "N": False}
_CONTACTS = (13, 14, 40)
_FIELDS_OF = {
    "person_name": (5,), "mothers_maiden_name": (6,), "birth_date": (7,), "sex": (8,), "address": (11,),
    "phone": (13, 40), "work phone": (14, 40), "email": (13, 40), "work email": (14, 40),
    "ssn": (19,), "drivers_license": (20,), "multiple_birth": (24,),
    "birth_order": (25,), "death_date": (29,), "deceased": (30,),
}  # fmt: skip
_KEPT_SEGMENTS = ("PID", "PD1", "NK1", "PV1")


def patient_of(pid: Segment, record_numbers: Collection[Number]) -> Patient:
    spent = {number.value for number in record_numbers}
    numbers = [number for field in (3, 2, 4) for number in numbers_in(pid, field) if number.value not in spent]
    numbers += [Number(pid(19), "", "", "SS"), Number(pid(20), pid(20, 2), "", "DL")]
    order = int(pid(25)) if re.fullmatch("0?[1-9]", pid(25)) else None
    is_multiple = _YES_OR_NO.get(pid(24).upper())
    resource = {
        "resourceType": "Patient",
        "identifier": [_identifier(number) for number in numbers if number.value],
        "name": [*_names(pid, 5, None), *_names(pid, 9, "nickname")],
        "extension": [{"url": MOTHERS_MAIDEN_NAME, "valueString": pid(6)}] if pid(6) else [],
        "birthDate": _date(pid, 7),
        "gender": SEXES.get(pid(8).upper()[:1]),
        "address": [_address(item) for item in pid.items(11) if item(7).upper() not in _BIRTHPLACES],
        "telecom": [point for field in _CONTACTS for item in pid.items(field) for point in _contacts(item, field)],
        "multipleBirthBoolean": is_multiple,
        "multipleBirthInteger": None if is_multiple is False else order,  # Many senders give every single birth a 1.
        "deceasedDateTime": _date(pid, 29),
        "deceasedBoolean": _YES_OR_NO.get(pid(30).upper()),
    }
    try:
        return Patient.parse(resource)
    except FhirError as error:
        raise Hl7Error(Code.DATA_TYPE_ERROR, str(error), "PID", 1) from None


def stated_in(pid: Segment, slots: PatientSlots) -> set[str]:
    """The fields and child lists that the segment speaks of. Those that it gives no value are to be emptied."""
    stated = {kind for kind, fields in _FIELDS_OF.items() if any(map(pid.states, fields))}
    if pid(30).upper() == "N":
        stated.add("death_date")
    if pid(24).upper() == "N":
        stated.add("birth_order")
    return {name for slot in slots.slots if _kind_of(slot) in stated and not slot.is_former for name in slot.names}


def _kind_of(slot: ElementSlot) -> str:
    if slot.kind in ("phone", "email") and slot.origin.group and slot.use() == "work":
        return f"work {slot.kind}"
    return slot.attribute.name if slot.kind == "identifier" else slot.kind


def row_of(subject: Subject, record_numbers: Collection[Number]) -> Row:
    """A column is None if the message says nothing of it, and `NULL` if it is to be emptied."""
    row = patient_row(patient_of(subject.pid, record_numbers))
    return row | {column: NULL for column in stated_in(subject.pid, usual_slots()) if not row[column]}


def fields_of(message: Message, subject: Subject) -> Row:
    """Columns such as `ZPI-2`, for a mapping. One with components or repetitions is a list, numbered within."""
    found: dict[str, list[Item]] = {f"MSH-{field}": message.header.items(field) for field in (3, 4)}
    for segment in subject.segments:
        if segment.name in _KEPT_SEGMENTS or re.fullmatch("Z[A-Z0-9]{2}", segment.name):
            for field in filter(segment.states, range(1, min(len(segment.fields), 100))):
                found.setdefault(f"{segment.name}-{field}", []).extend(segment.items(field))
    return {column: _cell(items) or NULL for column, items in found.items() if items}


def _cell(items: list[Item]) -> str | None:
    if len(items) == 1 and len(items[0].components) == 1:
        return items[0].whole(1)
    return list_text(
        {"value": item(), **{str(n): item.whole(n) for n, text in enumerate(item.components, 1) if text}}
        for item in items
    )


def _identifier(number: Number) -> Json:
    system = f"urn:oid:{number.oid}" if re.fullmatch(r"[\d.]+", number.oid) else number.authority
    return {"system": system or None, "value": number.value, "type": {"coding": [{"code": number.type}]}}


def _day(text: str) -> str | None:
    """As ISO has it, to the year, month or day. The time and zone are dropped: a birthday is the local day."""
    if not (found := re.fullmatch(r"(\d{4})(?:-?(\d\d)(?:-?(\d\d)[\dT:. ]*)?)?(?:[-+]\d{4}|Z)?", text)):
        raise ValueError
    parts = [part for part in found.groups() if part]
    while parts and not int(parts[-1]):
        parts.pop()
    if parts:
        date(*map(int, [*parts, "1", "1"][:3]))
    return "-".join(parts) or None


def _date(pid: Segment, field: int) -> str | None:
    try:
        return _day(pid(field)) if pid(field) else None
    except ValueError:
        raise Hl7Error(Code.DATA_TYPE_ERROR, f"PID-{field} is no date such as 19840229", "PID", 1, field) from None


def _period(end: str) -> dict[str, Any]:
    return {"period": {"end": f"{end[:4]}-{end[4:6]}-{end[6:8]}".rstrip("-")}} if end[:4].isdecimal() else {}


def _names(pid: Segment, field: int, usual: str | None) -> Iterator[Json]:
    """The first name is the legal one unless another says that it is."""
    items = [item for item in pid.items(field) if item() or item(2) or item(1, 3)]
    has_legal = any(item(7).upper() == "L" for item in items)
    for place, item in enumerate(items):
        use = NAME_USES.get(item(7).upper(), usual)
        is_first = not (place or has_legal or usual) and use not in ("maiden", "old")
        family = item() or f"{item(1, 2)} {item(1, 3)}".strip()
        name = {"family": family, "given": [item(2), item(3)], "suffix": [item(4)], "prefix": [item(5)]}
        yield name | {"use": "official" if is_first else use} | _period(item(13) or item(10, 2))


def _address(item: Item) -> Json:
    line = item(1) or f"{item(1, 3)} {item(1, 2)}".strip()
    if item(1) and item(1, 2) and item(1, 2).casefold() not in line.casefold():
        line = item.whole(1) if not item(1).isdecimal() else f"{line} {item(1, 2)}"
    places = {"city": item(3), "state": item(4), "postalCode": item(5), "country": item(6)}
    use = ADDRESS_USES.get(item(7).upper())
    return {"line": [line, item.whole(2)], **places, "use": use} | _period(item(14) or item(12, 2))


def _contacts(item: Item, field: int) -> Iterator[Json]:
    equipment = item(3).upper()
    use = "work" if field == 14 else "mobile" if equipment == "CP" else _PHONE_USES.get(item(2).upper(), "home")
    about = {"use": use} | _period(item(14))
    if address := item(4) or (item() if "@" in item() else ""):
        yield {"system": "email", "value": address} | about
    number = " ".join(filter(None, [item(5) and f"+{item(5).lstrip('+')}", item(6), item(7)])) if item(7) else ""
    number = number if item(6) and number else item(12) or item() or number
    if number and "@" not in number and equipment not in ("FX", "BP", "INTERNET", "X.400"):
        yield {"system": "phone", "value": number} | about
