"""Finds the columns that tell a thing's variants apart, whatever they are called."""

from collections.abc import Sequence

from mdm.quality.inference import shapes
from mdm.quality.inference.column import Column
from mdm.quality.inference.meanings import Reading
from mdm.quality.inference.overlap import links_like_rows
from mdm.quality.inference.words import word_list

_LOOSE = {"unknown", "words", "string", "number", "brand", "model", "year"}
_OF_WORKS = {"author", "artist", "editor", "journal", "venue"}
_WHERE_SOLD = {"warehouse", "plant", "depot", "bin", "seller", "shop", "retailer", "market", "country", "region"}
_PROPERTIES = {"specimen", "dose", "level", "temperature", "pressure", "plan", "tier", "coverage", "room"}
"""These are a person's circumstances, but make a thing what it is."""
_TITLES_REPEAT_BELOW = 0.5
"""Two sources in one file cannot repeat their titles more than that."""
_MOST_VARIETY, LEAST_CODE_VARIETY = 0.5, 0.7
_WORDS_OF_A_NAME = 3
_FEWEST_REPEATS, _LEAST_MNEMONIC = 3, 0.25
_SHORT_CODE = r"[a-z]{2,4}|[a-z]{1,3}-[a-z\d]{1,4}"


def mark_options(readings: Sequence[Reading]) -> None:
    """A list of drugs has one name on many rows, with the strength and the form in columns of their own.

    Training would take those rows for duplicates, and then find that such columns say nothing.
    """
    title = next((reading.column for reading in readings if reading.meaning in ("heading", "text")), None)
    if title is None or any(_OF_WORKS.intersection(reading.column.header.terms) for reading in readings):
        return
    titles_repeat = title.uniqueness < _TITLES_REPEAT_BELOW
    is_list_of_names = title.mean_words < _WORDS_OF_A_NAME and title.share(shapes.WORDS) > 0.5
    # Goods are listed again under another seller's or plant's code.
    is_list_of_names &= not any(reading.meaning in ("price", "brand", "model") for reading in readings)
    for reading in readings:
        column = reading.column
        if reading.meaning in _LOOSE and not _is_circumstance(column):
            has_unit = column.share(shapes.AMOUNT_WITH_UNIT) >= 0.8
            # Two sellers weigh one thing differently, but they copy its strength or its memory from the label.
            is_nominal = has_unit and column.header.meaning != "number"
            may_be = has_unit or (titles_repeat and _has_few_values(column))
            reading.is_option = is_nominal or (may_be and title.repeats_differ_in(column))
            reading.is_option |= is_list_of_names and _is_entry_code(reading)


def _is_entry_code(reading: Reading) -> bool:
    """Provinces, languages and ships have namesakes, and a code each. A number may be only the row's key."""
    column = reading.column
    if reading.meaning not in ("unknown", "words") or column.is_numbering or column.filled < 0.5:
        return False
    if column.uniqueness <= LEAST_CODE_VARIETY:
        return False
    if any(column.share(rf"\d{{{digits}}}") >= 0.99 for digits in range(3, 13)):
        return column.repeats >= _FEWEST_REPEATS and links_like_rows([column])
    return column.share(_SHORT_CODE) >= 0.95 and column.share(r"\D+") >= _LEAST_MNEMONIC


def _has_few_values(column: Column) -> bool:
    """A key of the row differs between duplicates too."""
    return column.uniqueness <= _MOST_VARIETY


def _is_circumstance(column: Column) -> bool:
    header = column.header
    is_place = header.meaning in ("address", "business_name", "circumstance")
    return is_place or not ((word_list("circumstances") - _PROPERTIES) | _WHERE_SOLD).isdisjoint(header.terms)
