"""Tells the details of a file's own subject from those of the people around it."""

from collections import Counter
from collections.abc import Sequence

from mdm.quality.inference.column import Column
from mdm.quality.inference.headers import ADDRESS_PARTS
from mdm.quality.inference.meanings import NAME_PARTS, OTHER_PEOPLE, Reading, read_column

_NAMES = {*NAME_PARTS, "name", "business_name"} - {"title", "generation"}


def read_columns(columns: Sequence[Column]) -> list[Reading]:
    """A doctor's name is someone else's in a file of patients. Where nobody else is named, it is the subject's."""
    readings = [read_column(column) for column in columns]
    roles = Counter(
        word
        for column in columns
        if column.header.meaning in (*_NAMES, None) and column.variety > 0.5
        for word in column.header.qualifiers
        if word in OTHER_PEOPLE
    )
    if not roles or any(own.meaning in _NAMES and own.column.variety > 0.2 for own in readings):
        return readings
    return [read_column(column, subject=roles.most_common(1)[0][0]) for column in columns]


def set_others_apart(readings: Sequence[Reading], own_words: set[str]) -> None:
    """A further whole name that has nothing in common with the row's own is someone else's, as are their details."""
    wholes = [own for own in readings if own.meaning == "person_name"]
    parts = [own for own in readings if own.meaning in ("given_name", "family_name") and own.by_name]
    if len({own.meaning for own in parts}) < 2:
        wholes.sort(
            key=lambda own: (bool(own.qualifiers - own_words), -round(own.column.variety * own.column.filled, 1))
        )
        parts += wholes[:1]
    theirs = {"school", "insurance"}  # An employer's address is a work address.
    for whole in wholes:
        is_labelled = bool(whole.qualifiers) and whole.qualifiers <= own_words
        if whole not in parts and not is_labelled and not any(whole.column.echoes(own.column) for own in parts):
            whole.meaning = "string"
            theirs |= whole.qualifiers - own_words
    for own in readings:
        if own.meaning in (*ADDRESS_PARTS, "phone", "email") and own.qualifiers & theirs:
            own.meaning = "string"
