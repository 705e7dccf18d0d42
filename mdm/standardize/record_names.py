"""The one form of a value by which a reference names a record."""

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
