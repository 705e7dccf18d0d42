"""A source's rows as they pass between stages: every value is text."""

import json
import re
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from uuid import UUID

POSITION = "_mdm_position"
"""The line on which a row starts in a text file, or its number in any other source."""
PROBLEM = "_mdm_problem"
"""Why an extracted row could not be read; null for the others."""
TEXT = "_mdm_text"
"""The text of a row that could not be read."""

BLANKS = " \n\t\r\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""What Polars trims from the ends of a value. Python's own idea of white space is wider."""
_NOT_TEXT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\udc80-\udcff]")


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
        return _text_of_bytes(value)
    if isinstance(value, Decimal) and abs(value.adjusted()) < 1000:
        return format(value, "f")
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return str(value)


def _text_of_bytes(value: bytes) -> str | None:
    """Some systems keep text as bytes. Other bytes are spelt in full, so that different values stay different."""
    text = value.decode(errors="surrogateescape")
    # A UUID may start with a byte that reads as white space, which trimming would lose.
    if not _NOT_TEXT.search(text) and (len(value) != 16 or text.strip(BLANKS) == text.rstrip(" ") != ""):
        return text_of(text)
    return str(UUID(bytes=value)) if len(value) == 16 else f"\\x{value.hex()}"
