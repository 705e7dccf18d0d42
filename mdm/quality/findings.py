"""What a profile points out about an entity type's fields, and the rules that it proposes.

A value is suspiciously common at eight times the twentieth commonest. Its rule only warns, since a care home's phone is
real. A field is too weak to match on if under 5% of rows have it, or over an eighth of pairs agree by chance.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel

from mdm.model.fields import Field
from mdm.quality.masking import shown
from mdm.quality.profiler import ColumnProfile, Counts

# Different entities seldom share a value of these types, so one that stands out is suspect.
_PERSONAL = ("identifier", "phone", "email", "birth_date", "address", "person_name")
_SHAPED = ("identifier", "postcode", "code", "birth_date", "date")
_CATEGORIES = ("sex", "code", "region", "country", "title", "generation")
_LEAST_REPEATS, _STANDS_OUT = 5, 8
_FEW_ROWS = 50
_CLASSES = {"A": "[A-Z]", "a": "[a-z]", "9": "[0-9]"}


class ProfileFinding(BaseModel):
    kind: Literal["placeholder", "weak", "key", "rule"]
    subject: str
    text: str
    rule: dict[str, Any] | None = None


class FieldSummary:
    """A field over all the sources that fill it."""

    def __init__(self, name: str, field: Field, profiles: Sequence[ColumnProfile]) -> None:
        self.name, self.field = name, field
        self.rows, self.filled = sum(profile.rows for profile in profiles), sum(profile.filled for profile in profiles)
        self.values = _added([profile.commonest for profile in profiles])
        self.patterns = _added([profile.patterns for profile in profiles])
        self.all_listed = all(profile.distinct == len(profile.commonest) for profile in profiles)
        possible = sum(profile.filled * (profile.filled - 1) // 2 for profile in profiles)
        self.bits = math.log2(max(possible, 1) / max(sum(profile.pairs for profile in profiles), 1))
        """What agreement on the field tells: the rarity of two of a source's rows agreeing by chance."""


def _added(lists: Sequence[Counts]) -> Counts:
    total = sum((Counter(dict(counts)) for counts in lists), Counter[str]())
    return sorted(total.items(), key=lambda pair: (-pair[1], pair[0]))


def findings_for(summary: FieldSummary, is_usable: Callable[[str], bool], max_block: int) -> Iterator[ProfileFinding]:
    """`is_usable` says whether standardization makes anything of a value."""
    placeholders = _placeholders(summary, is_usable)
    for known in (True, False):
        if found := [(value, count) for value, count in placeholders if is_usable(value) != known]:
            yield _placeholder_finding(summary, found, known)
    if summary.rows < _FEW_ROWS:
        return
    if summary.field.match:
        yield from _weaknesses(summary)
        usable = next((count for value, count in summary.values if is_usable(value)), 0)
        if summary.field.type in _PERSONAL and usable > max_block:
            text = f"As a key by itself, it has a block of at least {usable:,} records. The limit is {max_block:,}."
            yield ProfileFinding(kind="key", subject=summary.name, text=text)
    if summary.filled >= _FEW_ROWS:
        yield from _proposals(summary, {value for value, _ in placeholders})


def _placeholder_finding(summary: FieldSummary, found: Counts, known: bool) -> ProfileFinding:
    """A placeholder for an identifier is nobody's, so it shows. A value that is only common may be real."""
    spelt = [value if known and summary.field.masked else shown(value, summary.field.masked) for value, _ in found]
    listed = ", ".join(f"{text} ({count:,})" for text, (_, count) in zip(spelt, found, strict=True))
    named = [value for text, (value, _) in zip(spelt, found, strict=True) if text == value]
    rule = {"field": summary.name, "none_of": named, "on_failure": "blank" if known else "warn"}
    start = "Placeholders" if known else "Placeholders or shared values, far commoner than the rest"
    return ProfileFinding(
        kind="placeholder", subject=summary.name, text=f"{start}: {listed}.", rule=rule if named else None
    )


def _placeholders(summary: FieldSummary, is_usable: Callable[[str], bool]) -> Counts:
    usual = summary.values[len(summary.values) // 2][1] if len(summary.values) >= 10 else 1
    # In a small or sparse field, one entity's own records can repeat a value as often.
    bar = max(_STANDS_OUT * usual, 2 * _LEAST_REPEATS) if summary.field.type in _PERSONAL else math.inf
    return [
        (value, count)
        for value, count in summary.values
        if count >= bar or (count >= (_LEAST_REPEATS if summary.field.masked else 2) and not is_usable(value))
    ][:12]


def _weaknesses(summary: FieldSummary) -> Iterator[ProfileFinding]:
    if summary.filled < 0.05 * summary.rows:
        text = f"Too weak to match on: only {summary.filled:,} of {summary.rows:,} rows have it."
    elif len(summary.values) == 1 and summary.all_listed:
        text = "Too weak to match on: it has one value. `match: false` would say so."
    elif summary.bits < 3:
        chance = 2**-summary.bits
        text = f"Too weak to match on alone: {chance:.0%} of pairs agree by chance, so only a difference tells much."
    else:
        return
    yield ProfileFinding(kind="weak", subject=summary.name, text=text)


def _proposals(summary: FieldSummary, placeholders: set[str]) -> Iterator[ProfileFinding]:
    def proposal(text: str, **rule: Any) -> ProfileFinding:
        return ProfileFinding(kind="rule", subject=summary.name, text=text, rule={"field": summary.name, **rule})

    if 0 < (empty := summary.rows - summary.filled) <= 0.01 * summary.rows and "." not in summary.name:
        yield proposal(f"Only {empty:,} rows lack it.", required=True, on_failure="warn")
    values = [(value, count) for value, count in summary.values if value not in placeholders]
    if summary.field.type in _CATEGORIES and len({value.upper() for value, _ in values}) < len(values):
        case = (
            "lower"
            if values[0][0].islower()
            else "title"
            if values[0][0].istitle() and len(values[0][0]) > 1
            else "upper"
        )
        yield proposal("Some values differ only in letter case.", case=case)
    elif summary.field.type in _CATEGORIES and summary.all_listed and not summary.field.masked:
        usual = [value for value, count in values if count >= 0.005 * summary.filled]
        if (rare := sum(count for _, count in values[len(usual) :])) and rare <= 0.02 * summary.filled:
            yield proposal(f"{rare:,} rows have a rare value.", one_of=sorted(usual), on_failure="warn")
    elif summary.field.type in _SHAPED:
        usual_shapes = [(shape, count) for shape, count in summary.patterns[:4] if count >= 0.05 * summary.filled]
        rare = summary.filled - sum(count for _, count in usual_shapes)
        if 0 < rare <= 0.05 * summary.filled and all(len(shape) < 32 for shape, _ in usual_shapes):
            pattern = "|".join(_regex(shape) for shape, _ in usual_shapes)
            yield proposal(f"Up to {rare:,} rows have an unusual pattern.", pattern=pattern, on_failure="warn")


def _regex(shape: str) -> str:
    def piece(mark: str, length: int) -> str:
        one = _CLASSES.get(mark) or ("." if mark == "*" else re.sub(r"[\\.+?()|\[\]{}^$]", r"\\\g<0>", mark))
        return one if length == 1 else f"{one}{{{length}}}"

    return "".join(piece(mark, len(list(run))) for mark, run in groupby(shape))
