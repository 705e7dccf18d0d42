"""The word lists that inference reads."""

import re
import unicodedata
from functools import cache
from pathlib import Path

_LETTERS = re.compile(r"[^\W\d_]+")


def lines(name: str) -> list[str]:
    text = (Path(__file__).parent / "data" / f"{name}.txt").read_text("utf-8")
    return [line for line in text.splitlines() if not line.startswith("#")]


@cache
def word_list(name: str) -> frozenset[str]:
    return frozenset(" ".join(lines(name)).split())


def unaccented(text: str) -> str:
    if text.isascii():
        return text
    # The vowel signs of Indian scripts go too, or they would cut a word into pieces.
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if unicodedata.category(letter)[0] != "M")


def words_of(text: str) -> list[str]:
    return _LETTERS.findall(unaccented(text).lower().replace("'", ""))
