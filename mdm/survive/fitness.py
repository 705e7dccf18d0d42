"""How fit a value is to survive, as the standardizer sees it."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from mdm.standardize import Standardizer
from mdm.survive.groups import FieldGroup

PLACEHOLDER, FLAWED, SOUND = 0, 1, 2

STANDARD = "_standard"
"""A member that a record may have: by group, the standard values that its caller has at hand."""

# The standard parts that a sound value has.
_NEEDED = {
    "person_name": ("given", "family"),
    "identifier": ("valid",),
    "birth_date": ("valid",),
    "date": ("valid",),
}


def fitness(standardizer: Standardizer, group: FieldGroup, record: Mapping[str, Any]) -> int:
    if group.attribute is None:
        return SOUND
    needed = _NEEDED.get(group.attribute.kind, ())
    if (values := record.get(STANDARD, {}).get(group.name)) is None:
        values = standardizer.record(record, group.attribute)
    for value in values:
        if all(map(value.get, needed)):
            return SOUND
    return FLAWED if values else PLACEHOLDER


def fitness_column(standardizer: Standardizer, group: FieldGroup, records: pl.DataFrame) -> pl.Series:
    if group.attribute is None:
        return pl.repeat(SOUND, records.height, dtype=pl.Int8, eager=True)
    values = standardizer.attribute(records, group.attribute)
    needed = _NEEDED.get(group.attribute.kind, ())
    sound = values.filter(*(pl.col(part) if part == "valid" else pl.col(part).is_not_null() for part in needed), True)
    scores = pl.repeat(PLACEHOLDER, records.height, dtype=pl.Int8, eager=True)
    return scores.scatter(values["record"], FLAWED).scatter(sound["record"], SOUND)
