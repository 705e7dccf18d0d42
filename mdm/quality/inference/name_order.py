"""Whether a file writes whole names family name first, with no comma to say so."""

import re
from collections.abc import Sequence

import polars as pl

from mdm.quality.inference import shapes
from mdm.quality.inference.column import Column
from mdm.quality.inference.meanings import Reading
from mdm.quality.inference.words import word_list, words_of

_FEWEST_NAMES, _FEWEST_HOMES = 20, 8
_KNOWN_SHARE = 0.1
_CLEARLY = 4
_MOST_AT_HOME = 8
_MOST_ROWS = 20_000
_BEFORE_THE_NAME = rf"(?i)^((({shapes.HONORIFIC})|\w)\s+|\w{{1,5}}\.\s*)+"
"""Titles and initials: Dr, Ing., J."""


def is_family_name_first(rows: pl.LazyFrame, readings: Sequence[Reading]) -> bool:
    """Known given names tell. In a language that the lists lack, the word that housemates share does."""
    names = [r.column for r in readings if r.meaning == "person_name" and not (r.group or r.attribute or r.joined)]
    if not names or len(names[0].distinct) < _FEWEST_NAMES or names[0].share(r"[^, ]+( +[^, ]+)+") < 0.5:
        return False
    given = word_list("given_names")
    bare = [words_of(re.sub(_BEFORE_THE_NAME, "", name)) for name in names[0].values]
    first, second, last = (sum(not given.isdisjoint(name[at:][:1]) for name in bare) / len(bare) for at in (0, 1, -1))
    if first >= _KNOWN_SHARE:
        return False
    if last >= _KNOWN_SHARE and min(second, last) > _CLEARLY * first:
        return True
    homes = [reading.column for reading in readings if reading.meaning in ("address", "phone")]
    return bool(homes) and _housemates_share_the_start(rows, names[0], max(homes, key=lambda home: home.filled))


def _housemates_share_the_start(rows: pl.LazyFrame, name: Column, home: Column) -> bool:
    sampled = pl.col(home.name).hash() <= pl.lit((2**64 - 1) * _MOST_ROWS // max(home.height, _MOST_ROWS), pl.UInt64)
    words = pl.col(name.name).str.replace(_BEFORE_THE_NAME, "").str.to_lowercase().str.extract_all(r"\S{2,}")
    ends = rows.filter(sampled).select(home=home.name, first=words.list.first(), last=words.list.last())
    people = ends.drop_nulls().unique().filter(pl.len().over("home") <= _MOST_AT_HOME).collect()

    def homes_sharing(end: str, other: str) -> int:
        # Another first letter makes another name, where a typing error would not.
        initials = people.group_by("home", end).agg(pl.col(other).str.head(1).n_unique())
        return initials.filter(pl.col(other) > 1)["home"].n_unique()

    return homes_sharing("first", "last") >= max(_FEWEST_HOMES, _CLEARLY * homes_sharing("last", "first"))
