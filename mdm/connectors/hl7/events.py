"""What an ADT message is about: its records, and what happens to them."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from mdm.connectors.hl7.message import Code, Hl7Error, Item, Message, Segment

Action = Literal["register", "update", "merge", "delete", "link", "unlink"]

MOST_AUTHORITIES = 100

_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("A01", "A04", "A05", "A08", "A28", "A31"), "register"),
    **dict.fromkeys(("A18", "A30", "A34", "A36", "A40", "A47"), "merge"),
    "A29": "delete",
    "A24": "link",
    "A37": "unlink",
}
_RECORD_NUMBERS = ("MR", "MRN", "PI", "PT")
_LESSER_NUMBERS = ("MRT", "PN", "LR", "RRI", "CMRN", "EPI")
"""Temporary, registry and enterprise numbers, which name the record where there is no other."""
_PRIOR_FIELDS = {2: 4, 3: 1, 4: 2, 18: 3}
_NATIONAL_AUTHORITIES = {
    **dict.fromkeys(("USSSA", "SSA", "SSN", "2.16.840.1.113883.4.1"), "SS"),
    **dict.fromkeys(("NHS", "2.16.840.1.113883.2.1.4.1"), "NH"),
}


class Number(NamedTuple):
    """An identifier, as the data type CX has it."""

    value: str
    namespace: str
    oid: str
    type: str
    place: int = 1
    """Its repetition."""

    @classmethod
    def of(cls, item: Item, place: int = 1) -> "Number":
        namespace, oid = item(4), item(4, 2)
        usual = _NATIONAL_AUTHORITIES.get(oid) or _NATIONAL_AUTHORITIES.get(namespace.upper(), "")
        return cls(item(), namespace, oid, item(5).upper() or usual, place)

    @property
    def authority(self) -> str:
        return (self.namespace or self.oid).replace(",", " ")


class Subject(NamedTuple):
    pid: Segment
    segments: list[Segment]
    """The PID, and those that follow it before the next."""

    @property
    def mrg(self) -> Segment:
        return Message(self.segments).required("MRG")

    @property
    def prior(self) -> "Subject":
        """The retired record, with MRG's identifiers in the fields that they have in a PID."""
        fields = ["PID", *(self.mrg.raw(_PRIOR_FIELDS[n]) if n in _PRIOR_FIELDS else "" for n in range(1, 19))]
        return Subject(pid := Segment(fields, self.mrg.encoding), [pid])


def is_oid(text: str) -> bool:
    return bool(re.fullmatch(r"\d+(\.\d+)+", text))


def action_of(message: Message) -> Action | None:
    """None for a message that says nothing sure of a patient's identity, such as a lab result or a moved visit."""
    if not message.type:
        raise Hl7Error(Code.REQUIRED_FIELD_MISSING, "MSH-9 has no message type", "MSH", 1, 9, rejects=True)
    if message.type != "ADT":
        return None
    if action := _ACTIONS.get(message.event):
        message.required("PID")
        return action
    return "update" if any(message.named("PID")) and not any(message.named("MRG")) else None


def subjects_of(message: Message, action: Action) -> list[Subject]:
    starts = [place for place, segment in enumerate(message.segments) if segment.name == "PID"]
    if action in ("link", "unlink") and len(starts) != 2:
        raise Hl7Error(Code.SEGMENT_SEQUENCE_ERROR, "the message needs two PID segments", "PID", 2)
    if action in ("register", "delete") and len(starts) > 1:
        raise Hl7Error(Code.SEGMENT_SEQUENCE_ERROR, "the message may have only one PID segment", "PID", 2)
    spans = zip(starts, [*starts[1:], None], strict=True)
    return [Subject(message.segments[start], message.segments[start:end]) for start, end in spans]


def numbers_in(segment: Segment, field: int) -> list[Number]:
    return [Number.of(item, place) for place, item in enumerate(segment.items(field), 1) if item()]


def record_numbers(
    message: Message, pid: Segment, is_system: Callable[[Number], object] = lambda _: False
) -> list[Number]:
    """One for each assigning authority. A number that names none is the sending facility's."""
    header = message.header
    facility = Number("", header(4) or ("" if header(4, 2) else header(3) or "hl7"), header(4, 2), "")
    if found := _chosen(pid, (3, 2), facility, is_system):
        return found
    raise Hl7Error(Code.REQUIRED_FIELD_MISSING, "PID-3 has no medical record number", "PID", 1, 3)


def prior_numbers(
    subject: Subject, survivor: Number, is_system: Callable[[Number], object] = lambda _: False
) -> list[Number]:
    """Those that a merge retires. One that names no authority is of the survivor's."""
    if found := _chosen(subject.mrg, (1, 4), survivor, is_system, one_each=False):
        return found
    raise Hl7Error(Code.REQUIRED_FIELD_MISSING, "MRG-1 has no medical record number", "MRG", 1, 1)


def _chosen(
    segment: Segment, fields: Sequence[int], usual: Number, is_system: Callable[[Number], object], one_each: bool = True
) -> list[Number]:
    for field in fields:
        numbers = [
            number if number.authority else number._replace(namespace=usual.namespace, oid=usual.oid)
            for number in numbers_in(segment, field)
        ]
        typed = [number for number in numbers if number.type in _RECORD_NUMBERS]
        untyped = [number for number in numbers if not number.type and (not typed or is_system(number))]
        if found := typed + untyped or [number for number in numbers if number.type in _LESSER_NUMBERS]:
            first = {number.authority: number for number in reversed(found)}
            return [number for number in found if not one_each or first[number.authority] is number]
    return []
