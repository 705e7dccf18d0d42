"""Values as YAML that gives them back, whatever is in them."""

import json
import re
from collections.abc import Mapping

_NOT_TEXT = {"null", "true", "false", "yes", "no", "on", "off"}


class Verbatim(str):
    """Text that is YAML already."""


def scalar(text: str) -> str:
    if isinstance(text, Verbatim):
        return text
    if re.fullmatch(r"[^\W\d]([\w ./-]*\w)?|/[\w./-]*", text) and text.lower() not in _NOT_TEXT:
        return text
    quoted = json.dumps(text.replace("${", "$${"), ensure_ascii=False)
    return "".join(mark if mark.isprintable() else f"\\U{ord(mark):08x}" for mark in quoted)


def flow(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{scalar(name)}: {flow(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    return scalar(value) if isinstance(value, str) else str(value).lower()
