"""Lines up the columns of several files, so that those that hold the same thing feed one field."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from mdm.model.fields import FieldType
from mdm.quality.inference.column import Column
from mdm.quality.inference.meanings import Reading, could_be
from mdm.quality.inference.overlap import links_like_rows

LOOSE_TYPES = {"string", "text", "number", "code", "date", "identifier", "reference"}
"""Types of which a record may have many unrelated fields."""
FIXED_TYPES = set(get_args(FieldType)) - LOOSE_TYPES
NEVER_EVIDENCE = {"own_id", "row_number", "serial", "bookkeeping", "updated_at", "aside", "other_party", "circumstance"}
_ONE_OF_A_KIND = {"age", "heading", "price", "year", "model", "brand"}
# `national_id` in one file may be `ssn` in the next.
_VAGUE_ISSUERS = {None, "national_id", "tax_id", "company_number"}
_ALIKE = 0.4


@dataclass(eq=False)
class Slot:
    """A field in the making."""

    readings: dict[str, Reading] = field(default_factory=dict)
    """By source. The first is the one whose meaning counts."""

    @property
    def first(self) -> Reading:
        return next(iter(self.readings.values()))

    @property
    def columns(self) -> list[Column]:
        return [reading.column for reading in self.readings.values()]


def line_up(files: Mapping[str, Sequence[Reading]]) -> list[Slot]:
    """First by meaning or name, and then, for what is left over, by how alike the values are."""
    keyed: dict[tuple[str | None, ...], Slot] = {}
    for source, readings in files.items():
        for reading in readings:
            slot = keyed.setdefault(_key(source, reading), Slot())
            if source in slot.readings:
                slot = keyed[source, reading.column.name, None, None] = Slot()
            slot.readings[source] = reading
    slots = list(keyed.values())
    for slot in slots:
        slot.readings = dict(sorted(slot.readings.items(), key=_surest_first))
    partial = [slot for slot in slots if len(slot.readings) < len(files)]
    pairs = [
        (likeness, loose, other)
        for loose in partial
        if _may_move(loose)
        for other in partial
        if not loose.readings.keys() & other.readings.keys() and (likeness := _likeness(loose, other)) >= _ALIKE
    ]
    homes = {slot: slot for slot in partial}
    for _, loose, other in sorted(pairs, key=lambda pair: (-pair[0], pair[1].first.column.name)):
        loose, other = homes[loose], homes[other]
        if _may_move(loose) and not loose.readings.keys() & other.readings.keys():
            other.readings = dict(sorted((other.readings | loose.readings).items(), key=_surest_first))
            homes = {slot: other if home is loose else home for slot, home in homes.items()}
            slots.remove(loose)
    return slots


def _surest_first(item: tuple[str, Reading]) -> tuple[bool, bool, bool, str]:
    source, reading = item
    return reading.meaning not in FIXED_TYPES, reading.issuer in _VAGUE_ISSUERS, not reading.by_name, source


def _key(source: str, reading: Reading) -> tuple[str | None, ...]:
    if reading.meaning in FIXED_TYPES or reading.issuer:
        return reading.meaning, reading.issuer or reading.attribute, reading.group
    header = reading.column.header
    if reading.meaning in _ONE_OF_A_KIND and not (reading.by_name and reading.qualifiers and reading.meaning == "year"):
        return reading.meaning, None, None
    return (source, reading.column.name) if header.meaningless else ("".join(header.words),)


def _may_move(slot: Slot) -> bool:
    return slot.first.meaning not in FIXED_TYPES and slot.first.issuer in _VAGUE_ISSUERS


def _likeness(loose: Slot, other: Slot) -> float:
    ours, theirs = loose.first, other.first
    if {ours.meaning, theirs.meaning} & NEVER_EVIDENCE:
        return 0
    if theirs.meaning in FIXED_TYPES and (ours.by_name or not could_be(ours.column, theirs.meaning)):
        return 0
    one, two = ours.column, theirs.column
    if not one.values or not two.values:
        return 0
    words = _cosine(one.tokens, two.tokens)
    names = _cosine(Counter(one.header.words), Counter(two.header.words)) * (not one.header.meaningless)
    lengths = min(one.mean_words, two.mean_words) / max(one.mean_words, two.mean_words)
    if min(one.share(r".*\d.*"), two.share(r".*\d.*")) > 0.8 and one.mean_words + two.mean_words < 5:
        # Samples of two columns of numbers have few values in common even when they are the same column.
        shapes = 0.6 * _cosine(one.shapes, two.shapes) ** 2
        if {ours.meaning, theirs.meaning} & {"reference", "identifier"}:
            words = 0.6 if shapes > 0.1 and links_like_rows([one, two]) else 0
        elif ours.meaning == theirs.meaning or not (ours.by_name and theirs.by_name):
            words = max(words, shapes)
    return words + 0.2 * names + 0.15 * lengths + 0.05 * (one.place == two.place) if words > 0.1 else 0


def _cosine(one: Counter[str], two: Counter[str]) -> float:
    """Of the square roots of the counts, so that one common word does not decide."""
    shared = sum(math.sqrt(one[key] * two[key]) for key in sorted(one.keys() & two.keys()))
    return shared / math.sqrt(one.total() * two.total()) if shared else 0
