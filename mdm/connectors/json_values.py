"""JSON values whose numbers keep every digit."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from mdm.connectors.records import Records
from mdm.connectors.text_file import NOT_TEXT, is_text, unreadable

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def number_text(text: str) -> str:
    if re.search(r"[eE][-+]?\d\d?$", text):
        text = format(Decimal(text), "f")
    return text.removesuffix(".0")  # A column of whole numbers with gaps comes out of pandas as floats.


DECODER = json.JSONDecoder(parse_int=str, parse_float=number_text, parse_constant=lambda _: None, strict=False)


def as_records(values: Iterable[tuple[int, Any, str]]) -> Records:
    """Sorts (position, value, text) into records and rejects."""
    positions, records, rejected = [], [], []
    for position, value, text in values:
        if type(value) is not dict:
            if value is not None:
                reason = "the row is not valid JSON" if isinstance(value, ValueError) else "the row is no JSON object"
                rejected.append(unreadable(position, text, reason))
        elif not is_text(text) or (
            _SURROGATE.search(text) and HALF_A_CHARACTER.search(json.dumps(value, ensure_ascii=False))
        ):
            rejected.append(unreadable(position, text, NOT_TEXT))
        elif value:
            positions.append(position)
            records.append(value)
    return Records(positions, records, rejected)
