"""How a nested record becomes a row of text, alike for a file and for a live record."""

import json
from collections.abc import Iterable, Mapping

from mdm.model.rows import text_of

DEEPEST = 32
"""Levels of nesting in a record."""
OWN_TEXT = "#text"
"""The member that holds the text of an XML element which also has attributes."""
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"the record is nested more than {DEEPEST} levels deep")


def flatten(record: Mapping[str, object], depth: int = 1) -> dict[str, str | None]:
    """An object's members become columns such as `address.city`, and a list becomes one column."""
    if depth <= DEEPEST and OWN_TEXT not in record and set(map(type, record.values())) <= {str, type(None)}:
        return {f"{key}": text_of(value) for key, value in record.items()}
    row: dict[str, str | None] = {}
    _add(row, "", record, depth)
    return row


def list_text(items: Iterable[object], depth: int = 1) -> str | None:
    """A JSON array of flat objects of text, in which a plain item is `{"value": ITEM}`. None if it is empty."""
    rows = (flatten(item if isinstance(item, dict) else {"value": item}, depth + 1) for item in items)
    filled = [kept for row in rows if (kept := {key: text for key, text in row.items() if text})]
    text = _encode(filled) if filled else None
    # A list in a list is escaped again, which doubles its backslashes at each level.
    if text and len(text) > 1 << 16 and "\\" * 255 in text:
        raise TooDeepError
    return text


def _add(row: dict[str, str | None], prefix: str, members: Mapping[str, object], depth: int) -> None:
    if depth > DEEPEST:
        raise TooDeepError
    for key, value in members.items():
        name = (prefix[:-1] or "value") if key == OWN_TEXT else f"{prefix}{key}"
        if isinstance(value, dict):
            _add(row, f"{name}.", value, depth + 1)
        else:
            row[name] = list_text(value, depth) if isinstance(value, list) else text_of(value)


def is_deeper(parsed: object, levels: int) -> bool:
    """Of parsed JSON. It goes level by level, so no depth can overflow the stack."""
    level = [parsed]
    for _ in range(levels + 1):
        if not (nests := [item for item in level if isinstance(item, dict | list)]):
            return False
        level = [member for nest in nests for member in (nest.values() if isinstance(nest, dict) else nest)]
    return True
