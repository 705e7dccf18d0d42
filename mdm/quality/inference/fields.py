"""Gives each slot its field: a name, a type, and whether it is evidence."""

import re
from collections.abc import Collection
from itertools import chain, count
from typing import cast

from mdm.model.attributes import AGE, POOLED_KINDS, kind_of
from mdm.model.fields import PUBLIC_ISSUERS, RESERVED_NAMES, Field, FieldType
from mdm.quality.inference import shapes
from mdm.quality.inference.column import Column
from mdm.quality.inference.issuers import checked_or_not
from mdm.quality.inference.options import LEAST_CODE_VARIETY
from mdm.quality.inference.overlap import counts_rows, links_like_rows
from mdm.quality.inference.slots import FIXED_TYPES, NEVER_EVIDENCE, Slot

# Numbers that another body hands out, so that two systems can both hold them.
_ISSUED_ELSEWHERE = {"member", "insurance", "policy", "license", "licence", "voter", "student", "employee"}


def field_name(slot: Slot, field: Field, taken: Collection[str], attributes: Collection[str]) -> str:
    """The columns' own name where the files agree on one, since that is what their users know."""
    first = slot.first
    header = first.column.header
    agreed = len({"".join(column.header.words) for column in slot.columns}) == 1
    is_initials = all(len(word) == 1 and word.isascii() for word in header.words)
    generic = first.meaning not in FIXED_TYPES and not first.issuer
    name = by_type = "_".join(filter(None, (first.group, first.issuer or field.type)))
    if first.attribute:
        is_whole = field.type == "person_name" or "maiden" in first.attribute
        stem = first.attribute if is_whole else f"{first.attribute.removesuffix('_name')}_{field.type}"
        name = by_type = "_".join(filter(None, (stem, first.group)))
        # FHIR finds a mother's maiden name by the name of its field.
        agreed = agreed and "maiden" not in first.attribute
    if not header.meaningless and (generic or (agreed and not first.joined and not is_initials)):
        name = re.sub(r"_(?=\d)", "_" if re.search(r"[\W_]\d", first.column.name) else "", "_".join(header.words))[:80]
    name = f"source_{name}" if name in RESERVED_NAMES else name
    # A field that is an attribute by itself lends it its name, which others may need for theirs.
    if kind_of(field.type) not in POOLED_KINDS and not field.issuer and name in (*POOLED_KINDS, *attributes):
        name = f"{name}_{field.type}"
    numbered = (f"{name}_{number}" for number in count(2))
    return next(free for free in chain([name, name if generic else by_type], numbered) if free not in taken)


def field_of(slot: Slot) -> tuple[Field, str | None]:
    """The field, and the reason if it is no evidence."""
    first, columns = slot.first, [column for column in slot.columns if column.values]
    meanings = {reading.meaning for reading in slot.readings.values()}
    if first.meaning in FIXED_TYPES:
        return Field(type=cast(FieldType, first.meaning), group=first.group, attribute=first.attribute), None
    if first.meaning == "age":
        return Field(type="number", attribute=AGE), None
    if first.meaning == "identifier":
        if counts_rows(columns):
            return Field(type="code", match=False, sensitive=True), "it only counts the rows"
        return Field(type="identifier", issuer=checked_or_not(first.issuer, columns)), None

    reason = None
    issued = first.meaning == "reference" or (first.meaning == "own_id" and first.qualifiers & _ISSUED_ELSEWHERE)
    if issued and any(column.variety > 0.3 for column in columns):
        if not any(column.is_numbering for column in columns) and links_like_rows(columns):
            return Field(type="identifier"), None
        reason = "a key of its own system"
    elif meanings & {"own_id", "row_number", "serial"} or (
        first.meaning == "unknown" and any(column.is_numbering and column.height > 20 for column in columns)
    ):
        reason = "a row number or a key of its own system"
    elif "other_party" in meanings:
        reason = "it is about somebody or something else"
    elif "circumstance" in meanings:
        reason = "it is about a visit, a transaction or a passing state"
    elif meanings & NEVER_EVIDENCE:
        reason = "it is about the row, not about the thing"
    elif columns and all(column.is_constant and len(column.values) > 2 for column in columns):
        reason = "it does not vary"
    elif not columns:
        reason = "it is empty"
    named = first.column.header
    is_private = named.meaning == "reference" or (named.meaning == "identifier" and named.issuer not in PUBLIC_ISSUERS)
    sensitive = True if issued or (is_private and first.meaning in ("other_party", "circumstance")) else None
    return Field(type=_loose_type(first.meaning, columns), match=reason is None, sensitive=sensitive), reason


def as_option(slot: Slot, field: Field, name: str) -> Field:
    """The matcher knows an option by a word of its attribute's name."""
    is_option = field.match and any(reading.is_option for reading in slot.readings.values())
    columns = [column for column in slot.columns if column.values]
    if is_option and len(columns) > 1 and all(column.uniqueness > LEAST_CODE_VARIETY for column in columns):
        is_option = links_like_rows(columns)  # Or each file has codes of its own.
    return field.model_copy(update={"attribute": f"{name}_option"}) if is_option else field


def _loose_type(meaning: str, columns: list[Column]) -> FieldType:
    def most(pattern: str) -> bool:
        return bool(columns) and all(column.share(pattern) >= 0.8 for column in columns)

    if meaning in ("date", "lasting_date") or most(shapes.DATE):
        return "date"
    if meaning == "year":
        return "code"
    if meaning in ("price", "number") or (most(shapes.AMOUNT) and any(c.share(shapes.DECIMAL) > 0.3 for c in columns)):
        return "number"
    if meaning == "heading":
        return "text"
    if meaning == "model" or most(shapes.CODE) or most(r"\w{1,3}"):
        return "code"
    fewest_words = 2 if meaning == "text" else 3.5
    return "text" if any(c.mean_words >= fewest_words and c.variety > 0.3 for c in columns) else "string"
