"""The rules. Each scores the candidates for a value, and those with an entity's top score stay in the running.

A rule scores one entity's candidates in plain Python and many entities' as a Polars expression, because a dataframe
call costs more than a live write may. A property test holds the two to one answer.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from mdm.survive.groups import FieldGroup

ONLY_VALUE = "only_value"
"""Named as the rule when no record holds another value."""
NOT_PLACEHOLDER = "not_placeholder"
FIRST_RECORD = "first_record"
"""Named when every rule left a tie, which the order of (system, local id) then broke."""
LOCKED = "locked"

_PUNCTUATION = " .,'()/-"
_PUNCTUATED = re.compile(f"[{_PUNCTUATION}]").sub
_APART = "\x1f"
_MANY = 1 << 32
_MIXED_CASE = r"\p{Uppercase}\p{Lowercase}"


@dataclass(frozen=True, slots=True)
class Candidate:
    """One record's value for a group. Plug-ins receive a list of these."""

    system: str
    local_id: str
    updated_at: datetime | None
    received_at: datetime
    values: Mapping[str, Any]
    """By field name. For a child list, its name and its rows."""


def plain(group: FieldGroup, row: Mapping[str, Any]) -> tuple[str, ...]:
    """The row's values, less what does not tell two of them apart."""
    texts = []
    for field in group.fields:
        text = (row.get(field) or "").lower()
        texts.append(_PUNCTUATED("", text) if field in group.loose and not text.isalnum() else text)
    return tuple(texts)


def plain_columns(group: FieldGroup, column: Callable[[str], pl.Expr] = pl.col) -> list[pl.Expr]:
    texts = ((field, column(field).fill_null("").str.to_lowercase()) for field in group.fields)
    return [text.str.replace_all(f"[{_PUNCTUATION}]", "") if field in group.loose else text for field, text in texts]


class Entrant(NamedTuple):
    """A candidate as the built-in rules take it."""

    record: Mapping[str, Any]
    values: list[Any]
    """Of the group's columns."""
    parts: tuple[str, ...]
    fitness: int


def parts(group: FieldGroup, record: Mapping[str, Any]) -> tuple[str, ...]:
    """What the rules count and measure. A child list is one part."""
    if group.is_child:
        return (_APART.join(_APART.join(plain(group, row)) for row in record[group.name]),)
    return plain(group, record)


def part_columns(group: FieldGroup) -> list[pl.Expr]:
    if group.is_child:
        row = pl.concat_str(plain_columns(group, pl.element().struct.field), separator=_APART)
        return [pl.col(group.name).list.eval(row).list.join(_APART)]
    return plain_columns(group)


@dataclass(frozen=True)
class SurvivorshipRule:
    one: Callable[[FieldGroup, Sequence[Entrant]], Sequence[float]]
    many: Callable[[FieldGroup, Sequence[pl.Expr]], pl.Expr]
    """Takes the columns that hold the parts."""


def _priority(group: FieldGroup, entrants: Sequence[Entrant]) -> list[int]:
    ranks = {system: len(group.systems) - place for place, system in enumerate(group.systems)}
    return [ranks.get(entrant.record["system"], 0) for entrant in entrants]


def _priority_column(group: FieldGroup, _: Sequence[pl.Expr]) -> pl.Expr:
    ranks = {system: len(group.systems) - place for place, system in enumerate(group.systems)}
    return pl.col("system").replace_strict(ranks, default=0) if ranks else pl.lit(0)


def _frequency(group: FieldGroup, entrants: Sequence[Entrant]) -> list[int]:
    counts = _counted(entrant.parts for entrant in entrants)
    return [counts[entrant.parts] for entrant in entrants]


def _counted(items: Iterable[Hashable]) -> dict[Hashable, int]:
    """For two or three items, a `Counter` takes several times as long."""
    counts: dict[Hashable, int] = {}
    for item in items:
        counts[item] = counts.get(item, 0) + 1
    return counts


def _agreement(group: FieldGroup, entrants: Sequence[Entrant]) -> list[int]:
    scores = [0] * len(entrants)
    for place, column in enumerate(zip(*[entrant.parts for entrant in entrants], strict=True)):
        counts, is_initialled = _counted(column), place in group.initialled
        for number, part in enumerate(column):
            if is_initialled and len(part) == 1:  # An initial agrees with each name that starts with it.
                scores[number] += sum(other.startswith(part) for other in column) - 1
            elif part:
                scores[number] += counts[part] - 1 + (is_initialled and counts.get(part[0], 0))
    return scores


def _agreement_column(group: FieldGroup, columns: Sequence[pl.Expr]) -> pl.Expr:
    def sharing(place: int, part: pl.Expr) -> pl.Expr:
        same = pl.len().over("_entity_id", part)
        if place not in group.initialled:
            return same
        letter, is_initial = part.str.head(1), part.str.len_chars() == 1
        with_initials = same + is_initial.sum().over("_entity_id", letter)
        return pl.when(is_initial).then(pl.len().over("_entity_id", letter)).otherwise(with_initials)

    return pl.sum_horizontal((sharing(place, part) - 1) * (part != "") for place, part in enumerate(columns))


def _completeness(group: FieldGroup, entrants: Sequence[Entrant]) -> list[int]:
    return [sum([_MANY + len(part) for part in entrant.parts if part]) for entrant in entrants]


def _completeness_column(_: FieldGroup, columns: Sequence[pl.Expr]) -> pl.Expr:
    return pl.sum_horizontal((part != "").cast(pl.Int64) * _MANY + part.str.len_chars() for part in columns)


def _is_mixed_case(text: str) -> bool:
    return not text.isupper() and any(a.isupper() and b.islower() for a, b in pairwise(text))


def _mixed_case(group: FieldGroup, entrants: Sequence[Entrant]) -> list[int]:
    return [not group.is_child and any(map(_is_mixed_case, filter(None, each.values))) for each in entrants]


def _mixed_case_column(group: FieldGroup, _: Sequence[pl.Expr]) -> pl.Expr:
    if group.is_child:
        return pl.repeat(0, pl.len())
    return pl.any_horizontal(pl.col(group.fields).str.contains(_MIXED_CASE).fill_null(False))


RULES: Mapping[str, SurvivorshipRule] = {
    "system_priority": SurvivorshipRule(_priority, _priority_column),
    "most_recent": SurvivorshipRule(
        lambda _, entrants: [(e.record.get("updated_at") or e.record["_received_at"]).timestamp() for e in entrants],
        lambda *_: pl.coalesce("updated_at", "_received_at").dt.epoch("us"),
    ),
    "most_recent_at_source": SurvivorshipRule(
        lambda _, entrants: [at.timestamp() if (at := e.record.get("updated_at")) else float("-inf") for e in entrants],
        lambda *_: pl.col("updated_at").dt.epoch("us").fill_null(-(1 << 62)),
    ),
    "most_frequent": SurvivorshipRule(_frequency, lambda _, columns: pl.len().over("_entity_id", *columns)),
    "most_agreed": SurvivorshipRule(_agreement, _agreement_column),
    "most_complete": SurvivorshipRule(_completeness, _completeness_column),
    "mixed_case": SurvivorshipRule(_mixed_case, _mixed_case_column),
}
