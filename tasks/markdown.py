"""Text and tables for Prefect's UI."""

import re
from collections.abc import Iterable, Sequence


def text(value: object) -> str:
    """A name from `mdm.yaml` stays text in Markdown."""
    if isinstance(value, int):
        return f"{value:,}"
    return re.sub(r"[\\`*_\[\]<>|!#&~]", lambda mark: f"\\{mark[0]}", " ".join(str(value).split()))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Empty if there are no rows."""
    lines = [f"| {' | '.join(map(text, row))} |" for row in rows]
    head = [f"## {text(title)}", "", f"| {' | '.join(map(text, header))} |", "|---" * len(header) + "|"]
    return "\n".join([*head, *lines]) if lines else ""
