"""Which encoding a text file is in, or why that cannot be told."""

import codecs
import re
from itertools import filterfalse
from pathlib import Path

import chardetng_py

from mdm.model.errors import InputError

WESTERN = "windows-1252"
_MOST_WORDS = 20_000
_SLIPS = 0.05
_BETWEEN_WORDS = bytes.maketrans(b",;|\"'<>/:=()0123456789", b" " * 22)
_ONLY_SIGNS = re.compile("[\0-\x7f\xa0‘’“”–—…€£®©™°§«»½¼¾²³]*")
# What Western words never hold, but others do when read as Windows-1252: Pawe³, Ernõ, Szûcs, Eglë, Doðan, J”rg, RenŽe.
_NOT_WESTERN = re.compile(
    r"[¥¯³¹‚†‡][a-z]|£(?!GBP)[^\W\d]{3}|[A-Z]{3}£|[a-z]{2}[³¹¿¾¼‚]|[^\W\d][„”][a-z]|[a-z][ŠŒŽŸ]|[ðþýÐÞÝ\ufffd]"
    r"|[^aeiouAEIOUC\W]ë|(?i:õ(?!e)|(?<![os])(?<!br)û|ñ(?![aeiouáéíóú]))"
)


def encoding_of(path: Path, declared: str | None) -> str:
    """UTF-8 shows itself, even where it is declared as something else. Other encodings can only be guessed."""
    continuing, strays, words = 0, 0, set[bytes]()  # Bytes that continue a UTF-8 letter, and bytes that are no UTF-8.
    with path.open("rb") as stream:
        if stream.peek().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        for block in filterfalse(bytes.isascii, iter(lambda: stream.read(1 << 16) + stream.readline(1 << 16), b"")):
            size = len((text := block.decode(errors="ignore")).encode())
            continuing, strays = continuing + size - len(text), strays + len(block) - size
            if size < len(block) and len(words) < _MOST_WORDS:
                words.update(filterfalse(bytes.isascii, block.translate(_BETWEEN_WORDS).split()))
    if strays <= continuing:
        return "utf-8"
    if declared:
        return WESTERN if declared == "iso-8859-1" else declared  # As browsers take that name.
    texts = {word: word.decode(WESTERN, "replace") for word in sorted(words)}
    odd = {word for word, text in texts.items() if _NOT_WESTERN.search(text)}
    telling = b" ".join(word for word, text in texts.items() if word in odd or not _ONLY_SIGNS.fullmatch(text))
    likely = chardetng_py.detect(telling + b" ") if telling else WESTERN
    if likely == WESTERN and len(odd) <= _SLIPS * len(words):
        return WESTERN if continuing < _SLIPS * strays else "utf-8"  # In a mixture, no row may be garbled.
    if strays == 1:
        return "utf-8"  # One bad byte costs only its row.
    raise InputError(
        f"{path} is not UTF-8, and its bytes fit several encodings. Save it as UTF-8, or name its encoding with the "
        f"option encoding={'windows-1250' if likely == WESTERN else likely}, if that is the one. "
        f"For one file of several, write --option {path.name}:encoding=NAME. "
        "Western European is windows-1252, Central European windows-1250, Turkish windows-1254 and Baltic windows-1257."
    )
