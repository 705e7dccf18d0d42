"""How two much-alike texts differ, word by word. One word in the place of another marks a variant: a size, a colour."""

import re
from functools import lru_cache

from rapidfuzz.distance import OSA, LCSseq

from mdm.match.levels import Level

LEVELS = (
    Level("same", 0.6, 0.1, 1),
    Level("one has more", 0.2, 0.1, 0.7),
    Level("reworded", 0.19, 0.5, 0.5),
    Level("a word replaced", 0.01, 0.3, 0),
)
SAME, MORE, REWORDED, REPLACED = range(1, 5)
_WORD = re.compile(r"[a-z]+|[0-9]+")
# These have a comparison of their own.
_MODEL_NUMBER = re.compile(r"(?<!\S)[a-z][^\s\d]*\d[^\s\d]*\d\S*")
_REPLACEMENT = 2
"""The most words on each side of a replacement, as in "500 ml" for "1 l"."""


def compare_wording(a: str, b: str) -> int:
    left, right = _words(a), _words(b)
    own_a, own_b = _unanswered(left, right), _unanswered(right, left)
    if not own_a or not own_b:
        return MORE if own_a or own_b else SAME
    return REPLACED if max(own_a, own_b) <= _REPLACEMENT else REWORDED


@lru_cache(1 << 14)
def _words(text: str) -> tuple[tuple[str, ...], str]:
    words = _WORD.findall(_MODEL_NUMBER.sub(" ", text))
    return tuple(words), "".join(words)


def _unanswered(own: tuple[tuple[str, ...], str], other: tuple[tuple[str, ...], str]) -> int:
    """The words that the other text lacks, even mistyped, abbreviated or spaced otherwise."""
    words, joined = other
    spare = [word for word in words if word not in own[0]]
    return sum(
        word.isdigit() or not ((len(word) > 2 and word in joined) or any(_one_word(word, each) for each in spare))
        for word in own[0]
        if word not in words
    )


def _one_word(a: str, b: str) -> bool:
    shorter = min(len(a), len(b))
    abbreviated = a[0] == b[0] and LCSseq.similarity(a, b) == shorter
    return abbreviated or (len(a) + len(b) >= 5 and OSA.distance(a, b, score_cutoff=2) <= 1 + (shorter >= 7))
