"""What a profile points out about an entity type's fields, and the rules that it proposes."""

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
        self.rows, self.filled = sum(own.rows for own in profiles), sum(own.filled for own in profiles)
        self.values = _added([own.commonest for own in profiles])
        self.patterns = _added([own.patterns for own in profiles])
        self.all_listed = all(own.distinct == len(own.commonest) for own in profiles)
        possible = sum(own.filled * (own.filled - 1) // 2 for own in profiles)
        self.bits = math.log2(max(possible, 1) / max(sum(own.pairs for own in profiles), 1))
        """What agreement on the field tells: the rarity of two of a source's rows agreeing by chance."""


def _added(lists: Sequence[Counts]) -> Counts:
    total = sum((Counter(dict(counts)) for counts in lists), Counter[str]())
    return sorted(total.items(), key=lambda pair: (-pair[1], pair[0]))


def findings_for(own: FieldSummary, is_usable: Callable[[str], bool], max_block: int) -> Iterator[ProfileFinding]:
    """`is_usable` says whether standardization makes anything of a value."""
    placeholders = _placeholders(own, is_usable)
    for known in (True, False):
        if found := [(value, count) for value, count in placeholders if is_usable(value) != known]:
            yield _placeholder_finding(own, found, known)
    if own.rows < _FEW_ROWS:
        return
    if own.field.match:
        yield from _weaknesses(own)
        usable = next((count for value, count in own.values if is_usable(value)), 0)
        if own.field.type in _PERSONAL and usable > max_block:
            text = f"As a key by itself, it has a block of at least {usable:,} records. The limit is {max_block:,}."
            yield ProfileFinding(kind="key", subject=own.name, text=text)
    if own.filled >= _FEW_ROWS:
        yield from _proposals(own, {value for value, _ in placeholders})


def _placeholder_finding(own: FieldSummary, found: Counts, known: bool) -> ProfileFinding:
    """A placeholder for an identifier is nobody's, so it shows. A value that is only common may be real."""
    spelt = [value if known and own.field.masked else shown(value, own.field.masked) for value, _ in found]
    listed = ", ".join(f"{text} ({count:,})" for text, (_, count) in zip(spelt, found, strict=True))
    named = [value for text, (value, _) in zip(spelt, found, strict=True) if text == value]
    rule = {"field": own.name, "none_of": named, "on_failure": "blank" if known else "warn"}
    start = "Placeholders" if known else "Placeholders or shared values, far commoner than the rest"
    return ProfileFinding(
        kind="placeholder", subject=own.name, text=f"{start}: {listed}.", rule=rule if named else None
    )


def _placeholders(own: FieldSummary, is_usable: Callable[[str], bool]) -> Counts:
    usual = own.values[len(own.values) // 2][1] if len(own.values) >= 10 else 1
    # In a small or sparse field, one entity's own records can repeat a value as often.
    bar = max(_STANDS_OUT * usual, 2 * _LEAST_REPEATS) if own.field.type in _PERSONAL else math.inf
    return [
        (value, count)
        for value, count in own.values
        if count >= bar or (count >= (_LEAST_REPEATS if own.field.masked else 2) and not is_usable(value))
    ][:12]


def _weaknesses(own: FieldSummary) -> Iterator[ProfileFinding]:
    if own.filled < 0.05 * own.rows:
        text = f"Too weak to match on: only {own.filled:,} of {own.rows:,} rows have it."
    elif len(own.values) == 1 and own.all_listed:
        text = "Too weak to match on: it has one value. `match: false` would say so."
    elif own.bits < 3:
        text = (
            f"Too weak to match on alone: {2**-own.bits:.0%} of pairs agree by chance, so only a difference tells much."
        )
    else:
        return
    yield ProfileFinding(kind="weak", subject=own.name, text=text)


def _proposals(own: FieldSummary, placeholders: set[str]) -> Iterator[ProfileFinding]:
    def proposal(text: str, **rule: Any) -> ProfileFinding:
        return ProfileFinding(kind="rule", subject=own.name, text=text, rule={"field": own.name, **rule})

    if 0 < (empty := own.rows - own.filled) <= 0.01 * own.rows and "." not in own.name:
        yield proposal(f"Only {empty:,} rows lack it.", required=True, on_failure="warn")
    values = [(value, count) for value, count in own.values if value not in placeholders]
    if own.field.type in _CATEGORIES and len({value.upper() for value, _ in values}) < len(values):
        case = (
            "lower"
            if values[0][0].islower()
            else "title"
            if values[0][0].istitle() and len(values[0][0]) > 1
            else "upper"
        )
        yield proposal("Some values differ only in letter case.", case=case)
    elif own.field.type in _CATEGORIES and own.all_listed and not own.field.masked:
        usual = [value for value, count in values if count >= 0.005 * own.filled]
        if (rare := sum(count for _, count in values[len(usual) :])) and rare <= 0.02 * own.filled:
            yield proposal(f"{rare:,} rows have a rare value.", one_of=sorted(usual), on_failure="warn")
    elif own.field.type in _SHAPED:
        usual_shapes = [(shape, count) for shape, count in own.patterns[:4] if count >= 0.05 * own.filled]
        rare = own.filled - sum(count for _, count in usual_shapes)
        if 0 < rare <= 0.05 * own.filled and all(len(shape) < 32 for shape, _ in usual_shapes):
            pattern = "|".join(_regex(shape) for shape, _ in usual_shapes)
            yield proposal(f"Up to {rare:,} rows have an unusual pattern.", pattern=pattern, on_failure="warn")


def _regex(shape: str) -> str:
    def piece(mark: str, length: int) -> str:
        one = _CLASSES.get(mark) or ("." if mark == "*" else re.sub(r"[\\.+?()|\[\]{}^$]", r"\\\g<0>", mark))
        return one if length == 1 else f"{one}{{{length}}}"

    return "".join(piece(mark, len(list(run))) for mark, run in groupby(shape))
