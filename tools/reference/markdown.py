"""The Markdown that the references share."""

import re
from collections.abc import Iterable, Mapping, Sequence

_BOUNDS = {"ge": "from", "gt": "over", "le": "to", "lt": "under"}
_PRACTICALLY_UNBOUNDED = 10**9


def described(text: str | None, what: str) -> str:
    """On one line. Nothing goes into a reference without a description."""
    if not text:
        raise SystemExit(f"{what} has no description. Give it one in the code.")
    return " ".join(text.split())


def code(*values: object) -> str:
    return ", ".join(f"`{value}`" for value in values)


def link(heading: str) -> str:
    """To a heading on the same page, as GitHub names it."""
    return "#" + re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def bounded(kind: str, bounds: Mapping[str, object]) -> str:
    words = {
        word: f"{limit:,g}" if isinstance(limit, float) and limit % 1 else f"{limit:,.0f}"
        for name, word in _BOUNDS.items()
        if isinstance(limit := bounds.get(name), int | float) and limit < _PRACTICALLY_UNBOUNDED
    }
    return " ".join([kind, *(f"{word} {limit}" for word, limit in words.items())]).replace(" under", " and under")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Less its empty columns, and nothing at all if it has no rows."""
    if not (rows := list(rows)):
        return ""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in zip(*columns, strict=True)]
    return "\n".join([lines[0], "|" + "---|" * len(columns), *lines[1:]])
