"""Long numbers that a spreadsheet has rounded. Many different numbers round to one, so it identifies nothing."""

import re

ZERO_FILLED = "^[1-9][0-9]{5}0{6,}$"
"""Six digits are all that a spreadsheet saves of a number of twelve or more. Shown in full, the rest are zeros."""

_SCIENTIFIC = re.compile(r"([1-9])(?:[.,]([0-9]+)e\+?|e\+)([0-9]{1,3})", re.IGNORECASE)


def unrounded(text: str) -> str:
    """The text, with a number in scientific notation written out. Empty if digits were lost."""
    if scientific := _SCIENTIFIC.fullmatch(text):
        digits = scientific[1] + (scientific[2] or "")
        return digits if len(digits) == int(scientific[3]) + 1 else ""
    return "" if re.match(ZERO_FILLED, text) else text
