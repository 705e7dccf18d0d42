"""Values as a report may show them."""

import re

_LONGEST_SHOWN = 60
_LONG_NUMBER = re.compile(r"\d(?:[- ]?\d){8,}")


def shown(value: str, masked: bool) -> str:
    """A long number is masked in any column, since identifiers get typed into the wrong ones."""
    value = _hidden(value) if masked else _LONG_NUMBER.sub(lambda found: _hidden(found[0]), value[:200])
    return value if len(value) <= _LONGEST_SHOWN else f"{value[: _LONGEST_SHOWN - 1]}…"


def _hidden(text: str) -> str:
    """999-99-9999 is no one's number, and is what a profile is read for."""
    return text if len(set(re.findall(r"[^\W_]", text))) == 1 and len(text) > 3 else re.sub(r"[^\W_]", "•", text)
