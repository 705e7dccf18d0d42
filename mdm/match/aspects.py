"""What each attribute says about a thing that is known by its text: its title, its creator, an option or a detail."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from mdm.match.comparators.base import Comparator
from mdm.match.comparators.text import TextComparator
from mdm.match.levels import Comparison, Role
from mdm.match.priors import priors
from mdm.match.siblings import SETTING_APART

_ASPECTS = ("creator", "option", "detail", "grouping", "title")
_LABELS = ("string", "code")
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+")


def assign_aspects(comparators: Sequence[Comparator]) -> None:
    """Only a title can show that two records are one thing. Works share their authors, and products their maker.

    Where the names tell nothing, every short text counts as a title, and so all of them must agree.
    """
    roles = {comparison.role for comparator in comparators for comparison in comparator.comparisons}
    if "title" not in roles or roles & {"given", "business_name"}:
        return
    texts = [each for each in comparators if isinstance(each, TextComparator) and not each.is_long]
    titles = (
        [text for text in texts if _aspect_of(text) == "title"]
        or [text for text in texts if _aspect_of(text) is None]
        or texts
    )
    context = []
    for comparator in comparators:
        if comparator in titles:
            continue
        aspect, is_plain = _aspect_of(comparator), comparator.comparisons[0].role == "other"
        role: Role = "creator" if aspect == "creator" else "option"
        if comparator in texts:
            comparator.describe("creator" if aspect == "creator" else "detail")
        elif aspect in ("option", "creator") and comparator.attribute.kind in (*_LABELS, "number", "date") and is_plain:
            comparator.comparisons = tuple(_as(role, each) for each in comparator.comparisons)
        elif comparator.attribute.kind == "identifier":
            comparator.comparisons = tuple(_as(each.role, each) for each in comparator.comparisons)
        if aspect != "grouping" and (comparator.attribute.kind in _LABELS or (comparator in texts and aspect)):
            context.append(comparator.values)
    for title in titles:
        title.context = context


def _as(role: Role, comparison: Comparison) -> Comparison:
    best, *lower = comparison.levels
    if role in SETTING_APART:
        most = priors("things")["option"]["most_at_a_lower_level"]
        lower = [replace(level, most=min(most, level.most), clash=True) for level in lower]
    return replace(comparison, role=role, levels=(best, *lower))


def _aspect_of(comparator: Comparator) -> str | None:
    """By the attribute's name, or else by a field's, so that a name which says nothing turns no safeguard off."""
    fields = (field for origin in comparator.attribute.origins for field in origin.fields.values())
    return next(filter(None, map(_aspect, (comparator.name, *fields))), None)


@cache
def _aspect(name: str) -> str | None:
    words = {word.lower() for word in _WORD.findall(name)}
    return next(
        (aspect for aspect in _ASPECTS if words & set(priors("words_of_things")["columns"][aspect].split())), None
    )
