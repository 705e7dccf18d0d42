"""Tells the details of a file's own subject from those of the people around it."""

from collections import Counter
from collections.abc import Sequence

from mdm.model.groupings import AT_WORK
from mdm.quality.inference import shapes
from mdm.quality.inference.column import Column
from mdm.quality.inference.entity import is_staff
from mdm.quality.inference.headers import ADDRESS_PARTS
from mdm.quality.inference.meanings import NAME_PARTS, OTHER_PARTIES, RELATIVES, Reading, names_businesses, read_column
from mdm.standardize.identifier import is_register

_NAMES = {*NAME_PARTS, "name", "business_name"} - {"title", "generation"}
_KEYS = ("own_id", "reference")
_KEYED_GROUPS = {"household", "family", "head", "hq", "master", "duplicate", "merged", "related", "linked"}
# A relative's attribute. Where a header has several of these words, the first listed decides.
_RELATIONS = {
    "mother": "mother", "father": "father", "guardian": "guardian", "parent": "guardian", "guarantor": "guarantor",
    "spouse": "spouse", "partner": "spouse", "kin": "next_of_kin", "emergency": "next_of_kin",
}  # fmt: skip
_FAMILY = RELATIVES - {"partner", "guarantor"}
_SAID_OF_RELATIVES = RELATIVES | {"next", "of", "or", "s", "a", "person", "legal", "primary", "secondary", "patient"}
# An employer is none of these: its address is a work address.
_INSTITUTIONS = {"school", "insurance", "facility", "hospital", "clinic", "pharmacy", "lab", "store", "branch", "bank"}
_MAIDEN = "mothers_maiden_name"


def read_columns(columns: Sequence[Column]) -> list[Reading]:
    """A doctor's name is someone else's in a file of patients. Where nobody else is named, it is the subject's."""
    readings = [read_column(column) for column in columns]
    # Where the row has a birth date or a number of its own, a name that many rows share is not its subject's.
    is_known = any(reading.meaning in ("birth_date", "sex", "identifier") for reading in readings)
    varied, varied_if_plain = (0.5, 0.2) if is_known else (0.1, 0.04)
    # Beside a child's birth date, a parent is the only one named, and still not the subject.
    is_born = any(reading.meaning in ("birth_date", "sex") for reading in readings)
    subjects = OTHER_PARTIES - _FAMILY if is_born else OTHER_PARTIES
    roles = Counter(
        word
        for column in columns
        if column.header.meaning in (*_NAMES, None) and column.variety > varied
        for word in column.header.qualifiers
        if word in subjects and (column.header.meaning or column.share(shapes.HAS_A_WORD) >= 0.6)
    )
    named = [reading for reading in readings if reading.meaning in _NAMES and reading.column.variety > varied_if_plain]
    if not roles or not all(map(is_staff, named)):
        return readings
    subject = roles.most_common(1)[0][0]
    # Beside a contact, a provider with a company's name is the subject, and a manager is not.
    if named and not any(subject in column.header.qualifiers and names_businesses(column) for column in columns):
        return readings
    return [read_column(column, subject) for column in columns]


def set_others_apart(readings: Sequence[Reading], subject_words: set[str]) -> None:
    """A further whole name that has nothing in common with the row's own is someone else's, as are their details."""
    wholes = [reading for reading in readings if reading.meaning == "person_name" and not reading.group]
    parts = [reading for reading in readings if reading.meaning in ("given_name", "family_name") and reading.by_name]
    if len({part.meaning for part in parts}) < 2:
        wholes.sort(
            key=lambda reading: (
                bool(reading.qualifiers - subject_words),
                -round(reading.column.variety * reading.column.filled, 1),
            )
        )
        parts += wholes[:1]
    theirs = set(_INSTITUTIONS)
    for whole in wholes:
        is_labelled = bool(whole.qualifiers) and whole.qualifiers <= subject_words
        if whole not in parts and not is_labelled and not any(whole.column.echoes(part.column) for part in parts):
            whole.meaning = "other_party"
            theirs |= whole.qualifiers - subject_words
    for reading in readings:
        if reading.meaning in (*ADDRESS_PARTS, "phone", "email") and reading.qualifiers & theirs:
            reading.meaning = "other_party"


def set_others_numbers_apart(readings: Sequence[Reading], entity: str, subject_words: set[str]) -> None:
    """The number of a parent company, a household or an employer is shared by records that are not the same."""
    names = [reading.column for reading in readings if reading.meaning in ("family_name", "person_name")]
    plain = {r.issuer for r in readings if r.meaning == "identifier" and r.qualifiers <= subject_words}
    for reading in readings:
        column, said = reading.column, reading.qualifiers - subject_words
        if reading.meaning in (*_KEYS, "identifier") and said & _KEYED_GROUPS:
            reading.meaning = "other_party"
        elif reading.meaning in _KEYS:
            is_others = said & OTHER_PARTIES or (entity == "person" and reading.qualifiers & AT_WORK)
            reading.meaning = "other_party" if is_others and column.repeats else reading.meaning
        elif reading.meaning != "identifier" or not reading.issuer:
            continue
        elif reading.issuer in plain and said and (is_register(reading.issuer) or not reading.by_name):
            reading.meaning = "other_party"
        elif entity == "person" and reading.issuer in ("company_number", "fdic", "charter"):
            reading.meaning, reading.issuer = "reference", None  # A patient's registration, or a certificate.
        elif entity == "person" and is_register(reading.issuer) and any(map(column.repeats_differ_in, names[:1])):
            reading.meaning = "other_party"
        if reading.meaning == "other_party":
            reading.issuer = None


def name_relatives(readings: Sequence[Reading]) -> None:
    """Makes each relative's name an attribute of its own, so that it is never compared with the person's."""
    taken: set[tuple[str, str, str | None]] = set()
    if not any(reading.meaning in _NAMES for reading in readings):
        return
    for reading in readings:
        relation = next((name for word, name in _RELATIONS.items() if word in reading.qualifiers), None)
        if reading.meaning != "other_party" or not relation or not (part := _part_of_name(reading)):
            continue
        header = reading.column.header
        is_maiden = header.meaning == "birth_name" or not {"maiden", "birth"}.isdisjoint(header.terms)
        attribute = _MAIDEN if relation == "mother" and is_maiden else f"{relation}_name"
        group = str(header.number) if (header.number or 1) > 1 else None
        while (attribute, part, group) in taken:
            group = f"{group}_2" if group else "other"
        taken.add((attribute, part, group))
        reading.meaning, reading.attribute, reading.group = part, attribute, group


def _part_of_name(reading: Reading) -> str | None:
    column, meaning = reading.column, reading.column.header.meaning
    if column.values and (column.share(shapes.WORDS) < 0.6 or column.share(shapes.BOOLEAN) > 0.5):
        return None
    if meaning in ("given_name", "middle_name", "family_name", "generation"):
        return meaning
    if meaning == "birth_name":
        return "person_name" if column.mean_words >= 1.7 else "family_name"
    if meaning not in ("person_name", "name", None) or column.share(shapes.RELATIONSHIP) > 0.3:
        return None
    if meaning is None and not reading.qualifiers <= _SAID_OF_RELATIVES:
        return None
    if column.mean_words >= 1.5 or not column.values:
        return "person_name"
    is_family = column.share_with_word("family_names") > column.share_with_word("given_names")
    return "family_name" if is_family else "given_name"
