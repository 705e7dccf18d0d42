"""E-mail addresses.

Dots and `+tags` stay. A masked address, such as `k***@example.com`, counts as missing.
"""

import re

import polars as pl

from mdm.standardize.reader import Context, Parts, ValueReader
from mdm.standardize.text import MAX_LENGTH, compact, fold, unescape

_ADDRESS = re.compile(r"[a-z0-9._%+'=-]+@[a-z0-9.-]+")
_MASKED = re.compile(r"\*\*\S*@")
_NOISE = re.compile(r"[^a-z0-9._%+'=@-]")


class EmailReader(ValueReader):
    """Dots and +tags stay, as only the mail host knows whether they matter."""

    repeats = False

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        self._placeholders = {entry.replace(" ", "") for entry in context.locale.placeholders("email")}

    def one(self, text: str) -> Parts:
        text = fold(unescape(text[:MAX_LENGTH]))[:MAX_LENGTH]
        if _MASKED.search(text):
            return {}
        found = _ADDRESS.search(text) if "<" in text or ":" in text or text.count("@") > 1 else None
        # An address that lost its @ is still evidence.
        address = (found[0] if found else _NOISE.sub("", text)).strip(".'")
        mailbox = compact(address.partition("@")[0])
        if not mailbox or mailbox in self._placeholders or compact(address) in self._placeholders:
            return {}
        return {"value": address}

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        lowered = texts.str.to_lowercase()
        suspect = "|".join("[._@-]*".join(entry) for entry in sorted(self._placeholders))
        plain = texts.str.contains("^[A-Za-z0-9][A-Za-z0-9._-]*@[A-Za-z0-9.-]*[A-Za-z0-9]$")
        plain &= ~lowered.str.contains(f"^(?:{suspect})[._-]*(?:@|$)") & (texts.str.len_bytes() <= MAX_LENGTH)
        return plain, lowered.to_frame("value")
