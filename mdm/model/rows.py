"""A source's rows as they pass between stages: every value is text."""

import json
from datetime import datetime, time
from functools import lru_cache

POSITION = "_mdm_position"
"""The line on which a row starts in a text file, or its number in any other source."""
PROBLEM = "_mdm_problem"
"""Why an extracted row could not be read; null for the others."""
TEXT = "_mdm_text"
"""The text of a row that could not be read."""

BLANKS = " \n\t\r\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""What Polars trims from the ends of a value. Python's own idea of white space is wider."""


@lru_cache(maxsize=4096)
def folded(column: str) -> str:
    """`First Name`, `first_name` and `FirstName` are one column."""
    return "".join(filter(str.isalnum, column.casefold())) or column


def text_of(value: object) -> str | None:
    """A typed value as a text file would hold it: trimmed, and None if empty."""
    if value is None:
        return None
    if isinstance(value, str):
        return value.strip(BLANKS) or None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # A column of whole numbers with gaps comes out of pandas as floats.
        return None if value != value else str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time.min:
        return value.date().isoformat()
    if isinstance(value, bytes):
        return text_of(value.decode(errors="backslashreplace"))
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return str(value)
