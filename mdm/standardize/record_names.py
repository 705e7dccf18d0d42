"""The one form of a value by which a reference names a record."""

import polars as pl

from mdm.standardize.text import MAX_LENGTH, compact

_NOTHING = frozenset({"null", "none", "nan", "n/a", "#n/a", "\\n", "-", "--", "?"})
_NO_NUMBER = frozenset({"null", "none", "nan", "na", "unknown", "tbd", "pending", "notapplicable", "notavailable"})


def local_id_name(text: str | None) -> str | None:
    """Ids are exact. Only the `.0` that a spreadsheet gives to a column of numbers with gaps is dropped."""
    if not text or text.lower() in _NOTHING:
        return None
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text[:MAX_LENGTH].replace("\0", "")


def identifier_name(text: str | None) -> str | None:
    """Without regard to letter case, punctuation or leading zeros."""
    value = compact(local_id_name(text) or "").upper()[:MAX_LENGTH]
    return None if value.lower() in _NO_NUMBER else (value.lstrip("0") if value.isdigit() else value) or None


def names_of(texts: pl.Series, *, by_identifier: bool) -> pl.Series:
    """Either of those for a whole column. Most values are their own names, and are not looked at one by one."""
    name, usual = (identifier_name, "^[A-Z1-9][A-Z0-9]*$") if by_identifier else (local_id_name, r"^[\w-]+$")
    texts = texts.cast(pl.String)
    is_usual = texts.str.contains(usual) & texts.str.contains("[0-9]") & (texts.str.len_bytes() <= MAX_LENGTH)
    others = texts.filter(~is_usual).unique()
    return texts.replace(others, pl.Series([*map(name, others.to_list())], dtype=pl.String))
