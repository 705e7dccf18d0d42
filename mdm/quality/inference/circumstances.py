"""Finds the columns that say what happened to a person or an organization, and nothing about who it is."""

from collections.abc import Sequence

from mdm.quality.inference import shapes
from mdm.quality.inference.headers import ADDRESS_PARTS
from mdm.quality.inference.meanings import NAME_PARTS, Reading
from mdm.quality.inference.words import word_list

_LOOSE = {"unknown", "words", "string", "text", "year", "date", "price", "number", "model", "brand"}
_NAMES = {*NAME_PARTS, "name", "business_name"}
_IDENTIFYING = {*ADDRESS_PARTS, "birth_date", "age", "identifier", "phone", "email", "website"}
_FEWEST_VALUES = 20
_CATEGORY_VARIETY, _CODE_VARIETY = 0.12, 0.3
_PROSE_WORDS = 6


def carry_by_name(readings: Sequence[Reading]) -> None:
    """`visit_date` and `ward` are circumstances. `invoice_address` and `hospital_number` are still the subject's."""
    words = word_list("circumstances")
    is_person_named = any(
        reading.meaning in (*NAME_PARTS, "name") and words.isdisjoint(reading.column.header.terms)
        for reading in readings
    )
    for reading in readings:
        header = reading.column.header
        if words.isdisjoint(header.terms) or (header.meaning == "string" and not header.qualifiers):
            continue
        is_guess = not reading.by_name or (header.weak and reading.meaning != "address")
        if reading.meaning in _NAMES:
            # `lead_name` is the subject's where nothing else is.
            is_circumstance = is_person_named and (is_guess or reading.meaning == "business_name")
        elif reading.meaning in ADDRESS_PARTS:
            # A `sales_region` has no street or town beside it.
            parts = [r for r in readings if r.meaning in ADDRESS_PARTS and r.qualifiers == reading.qualifiers]
            is_circumstance = is_guess or (reading.meaning == "region" and len(parts) == 1)
        else:
            is_circumstance = reading.meaning in _LOOSE
        if is_circumstance:
            reading.meaning = "circumstance"


def carry_by_values(readings: Sequence[Reading], entity: str) -> None:
    """Dates, amounts, measurements, prose and categories, among the columns that nothing else has claimed."""
    subjects = max((len(reading.column.distinct) for reading in readings if reading.meaning in _NAMES), default=0)
    for reading in readings:
        column = reading.column
        is_trait = reading.meaning == "string" and column.header.meaning in ("string", "identifier", *ADDRESS_PARTS)
        if is_trait or reading.meaning not in (*_LOOSE, "reference"):
            continue
        is_code = reading.meaning in ("reference", "unknown")
        is_category = (
            len(column.values) >= _FEWEST_VALUES
            and column.variety <= (_CODE_VARIETY if is_code else _CATEGORY_VARIETY)
            and 3 * len(column.distinct) <= subjects  # Or each value may be one subject's, in a file of their visits.
        )
        is_amount = reading.meaning == "unknown" and column.share(f"{shapes.MEASUREMENT}|{shapes.DECIMAL}") >= 0.8
        is_prose = entity == "person" and column.mean_words >= _PROSE_WORDS
        if reading.meaning in ("date", "year", "price", "number") or is_category or is_amount or is_prose:
            reading.meaning = "circumstance"


def keep_beside_bare_names(readings: Sequence[Reading]) -> None:
    """Where people have only names, a job or a department is all that tells namesakes apart."""
    if any(reading.meaning in _IDENTIFYING and reading.column.values for reading in readings):
        return
    for reading in readings:
        column = reading.column
        is_of_an_event = not word_list("circumstances").isdisjoint(column.header.terms)
        if reading.meaning == "circumstance" and not is_of_an_event and column.share(shapes.WORDS) >= 0.8:
            reading.meaning = "string"
