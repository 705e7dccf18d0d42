"""Finds the columns that tell a thing's variants apart, whatever they are called."""

from collections.abc import Sequence

from mdm.quality.inference import shapes
from mdm.quality.inference.column import Column
from mdm.quality.inference.meanings import Reading
from mdm.quality.inference.words import word_list

_LOOSE = {"unknown", "words", "string", "number", "brand", "model", "year"}
_OF_WORKS = {"author", "artist", "editor", "journal", "venue"}
_WHERE_SOLD = {"warehouse", "plant", "depot", "bin", "seller", "shop", "retailer", "market", "country", "region"}
_TITLES_REPEAT_BELOW = 0.25
_MOST_VARIETY = 0.5


def mark_options(readings: Sequence[Reading]) -> None:
    """A list of drugs has one name on many rows, with the strength and the form in columns of their own.

    Training would take those rows for duplicates, and then find that such columns say nothing.
    """
    title = next((reading.column for reading in readings if reading.meaning in ("heading", "text")), None)
    if title is None or any(_OF_WORKS.intersection(reading.column.header.terms) for reading in readings):
        return
    titles_repeat = title.uniqueness < _TITLES_REPEAT_BELOW
    for reading in readings:
        column = reading.column
        if reading.meaning in _LOOSE and not _is_circumstance(column):
            has_unit = column.share(shapes.AMOUNT_WITH_UNIT) >= 0.8
            # Two sellers weigh one thing differently, but they copy its strength or its memory from the label.
            is_nominal = has_unit and column.header.meaning != "number"
            may_be = has_unit or (titles_repeat and _has_few_values(column))
            reading.is_option = is_nominal or (may_be and title.repeats_differ_in(column))


def _has_few_values(column: Column) -> bool:
    """A key of the row differs between duplicates too."""
    return column.uniqueness <= _MOST_VARIETY


def _is_circumstance(column: Column) -> bool:
    header = column.header
    is_place = header.meaning in ("address", "business_name", "circumstance")
    return is_place or not (word_list("circumstances") | _WHERE_SOLD).isdisjoint(header.terms)
