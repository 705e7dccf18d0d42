"""Any script, case and spacing, brought to lower-case ASCII."""

import re
import unicodedata

MAX_LENGTH = 500
"""Only this much of a value is read, free text apart. It bounds the cost of a hostile value."""

_SPACE = re.compile(r"[\x00-\x20\x7f]+")
_WORD = re.compile(r"[a-z0-9]+")
_PICTURE = re.compile("[\u2600-\u266c\u2670-\u27bf\U0001f000-\U0001faff]")
"""Emoji, which would be transliterated as their names. Music's flat and sharp are left out."""
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,12};)?")


def unescape(text: str) -> str:
    """Resolves HTML entities, also where an export escaped them more than once."""
    if "&" not in text or ";" not in text:
        return text
    import html

    return _ENTITY.sub(lambda found: html.unescape(f"&{found[1] or ''}"), text)


def fold(text: str) -> str:
    """Lower-case ASCII, with accents dropped and other scripts transliterated. Punctuation stays."""
    if text.isascii():
        return text.lower()
    from anyascii import anyascii

    return anyascii(_PICTURE.sub("", unicodedata.normalize("NFC", text.lower()))).lower()


def squeeze(text: str) -> str:
    return _SPACE.sub(" ", text).strip()


def words(text: str) -> str:
    """Folded letters and digits with single spaces. An apostrophe does not part a word."""
    return " ".join(_WORD.findall(fold(unescape(text)).replace("'", "").replace("`", "")))


def compact(text: str) -> str:
    return words(text).replace(" ", "")
