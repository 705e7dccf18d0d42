"""How a nested record becomes a row of text, alike for a file and for a live record."""

import json
from collections.abc import Mapping

from mdm.model.rows import text_of

DEEPEST = 32
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"the record is nested more than {DEEPEST} levels deep")


def flatten(record: Mapping[str, object], depth: int = 1) -> dict[str, str | None]:
    """An object's members become columns such as `address.city`.

    A list becomes one column: a JSON array of flat objects of text, in which a plain item is `{"value": ITEM}`.
    """
    row: dict[str, str | None] = {}
    _add(row, "", record, depth)
    return row


def _add(row: dict[str, str | None], prefix: str, members: Mapping[str, object], depth: int) -> None:
    if depth > DEEPEST:
        raise TooDeepError
    for name, value in members.items():
        if isinstance(value, dict):
            _add(row, f"{prefix}{name}.", value, depth + 1)
        elif isinstance(value, list):
            items = (flatten(item if isinstance(item, dict) else {"value": item}, depth + 1) for item in value)
            filled = [kept for item in items if (kept := {key: text for key, text in item.items() if text})]
            # A list in a list is escaped again, which doubles its quotes at each level.
            if len(listed := _encode(filled)) > 1 << 16 and "\\" * 255 in listed:
                raise TooDeepError
            row[prefix + name] = listed if filled else None
        else:
            row[prefix + name] = text_of(value)
