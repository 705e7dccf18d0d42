"""Parsing by shape.

A text is cut into tokens, and each token is reduced to its form: its tags, and the word itself only where a rule
must know it. A grammar gives each token a role from the sequence of forms, the shape, alone. A million addresses
have a few thousand shapes, so the same rules serve one value and a column.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from mdm.standardize.reader import Parts
from mdm.standardize.text import MAX_LENGTH, fold, unescape


class Form(NamedTuple):
    tags: frozenset[str]
    word: str = ""


class Token(NamedTuple):
    text: str
    form: Form
    start: int = 0
    end: int = 0


Shape = tuple[Form, ...]
Cut = tuple[int, int]
"""A stretch of a text, from one of its edges to another."""
COMMA = Form(frozenset({"comma"}))


class Lexicon:
    """Tags words by the lists that hold them and the patterns that they match."""

    def __init__(
        self, lists: Mapping[str, Iterable[str]], patterns: Mapping[str, str], phrases: Iterable[str] = ()
    ) -> None:
        """A rule sees the words of `phrases` as themselves. Patterns must mean the same to `re` and to Polars."""
        self.patterns = patterns
        self._compiled = [(tag, re.compile(pattern).fullmatch) for tag, pattern in patterns.items()]
        self._named = {word for phrase in phrases for word in phrase.split()}
        self._listed: dict[str, list[str]] = {word: [] for word in self._named}
        for tag, entries in lists.items():
            for entry in entries:
                self._listed.setdefault(entry, []).append(tag)
        self.vocabulary = self._listed.keys()

    def form(self, word: str, *more_tags: str) -> Form:
        matched = [tag for tag, matches in self._compiled if matches(word)]
        return _form((*matched, *self._listed.get(word, ()), *more_tags), word if word in self._named else "")


@lru_cache(4096)
def _form(tags: tuple[str, ...], word: str) -> Form:
    """Words share a few forms. As one object, each takes no room and is quick to compare."""
    return Form(frozenset(tags), word)


def phrase_at(shape: Sequence[Form], start: int, end: int) -> str:
    """The words of a stretch of the shape, with "?" for one that the lexicon does not name."""
    return " ".join(form.word or "?" for form in shape[start:end] if form != COMMA)


def phrase_from(shape: Shape, start: int, phrases: Collection[str]) -> int:
    """The length of the longest of the phrases that starts here, or 0."""
    found, phrase = 0, ""
    for length, form in enumerate(shape[start : start + 6], 1):
        if not form.word:
            break
        phrase = f"{phrase} {form.word}" if phrase else form.word
        found = length if phrase in phrases else found
    return found


def phrase_until(shape: Shape, end: int, phrases: Collection[str]) -> int:
    """The length of the longest of the phrases that ends here, or 0."""
    found, phrase = 0, ""
    for length, form in enumerate(reversed(shape[max(end - 6, 0) : end]), 1):
        if not form.word:
            break
        phrase = f"{form.word} {phrase}" if phrase else form.word
        found = length if phrase in phrases else found
    return found


class Grammar(ABC):
    lexicon: Lexicon
    ordinary = "[a-z]+"
    """A chunk that matches this, and is not in the lexicon, is one token as it stands."""
    respelt = ""
    """Unless it holds a match of this."""
    spellings: Mapping[str, Mapping[str, str]] = {}
    """By role, the standard form of a word."""
    synonyms: Mapping[str, Mapping[str, str]] = {}
    """By role, the standard form of the whole part."""
    unspaced: Collection[str] = ()
    """Roles whose words are joined with no space."""
    typed_as: Mapping[str, str] = {}
    """Roles that are shown under another name, as typed."""

    def __init__(self) -> None:
        self.tokens = lru_cache(maxsize=16384)(self._tokens)
        self.roles = lru_cache(maxsize=32768)(self._roles)

    @abstractmethod
    def _tokens(self, chunk: str) -> Sequence[Token]:
        """Cuts up a stretch of text that has no space in it. Letter case must not matter."""

    @abstractmethod
    def _roles(self, shape: Shape) -> Sequence[str | None]:
        """The part that each token belongs to."""

    def one(self, text: str) -> Parts:
        tokens: list[Token] = []
        for chunk in prepare(text).lower().split(" "):
            tokens += self.tokens(chunk)
        parts, spellings = dict[str, Any](), self.spellings
        for token, role in zip(tokens, self.roles(tuple([token.form for token in tokens])), strict=True):
            if role:
                word = spellings[role].get(token.text, token.text) if role in spellings else token.text
                parts[role] = parts[role] + " " * (role not in self.unspaced) + word if role in parts else word
        for role, synonyms in self.synonyms.items():
            if role in parts:
                parts[role] = synonyms.get(parts[role], parts[role])
        return parts

    def typed(self, text: str) -> dict[str, str]:
        shape, edges = self.locate(text := prepare(text))
        pieces: dict[str, list[str]] = {}
        for name, (start, end) in self.runs(shape):
            pieces.setdefault(name, []).append(text[edges[start] : edges[end]])
        return {name: part for name, piece in pieces.items() if (part := " ".join(piece))}

    def locate(self, text: str) -> tuple[Shape, list[int]]:
        """A prepared text's shape and edges: 0, and then where each token starts and ends."""
        forms, edges, offset = [], [0], 0
        for chunk in text.split(" "):
            for _, form, start, end in self.tokens(chunk):
                forms.append(form)
                edges += (offset + start, offset + end)
            offset += len(chunk) + 1
        return tuple(forms), edges

    def runs(self, shape: Shape) -> list[tuple[str, Cut]]:
        """Each run of tokens that belong to one part, as it is shown when typed."""
        names = [role and self.typed_as.get(role, role) for role in self.roles(shape)]
        runs = ((name, list(places)) for name, places in groupby(range(len(shape)), names.__getitem__))
        return [(name, (2 * places[0] + 1, 2 * places[-1] + 2)) for name, places in runs if name]


def prepare(text: str) -> str:
    return unicodedata.normalize("NFC", unescape(text[:MAX_LENGTH]))


def fold_with_places(chunk: str) -> tuple[str, Sequence[int]]:
    """The folded chunk, and for each of its characters and its end, the place in the chunk that it came from."""
    if chunk.isascii():
        return chunk.lower(), range(len(chunk) + 1)
    pieces = [fold(character) for character in chunk]
    places = [place for place, piece in enumerate(pieces) for _ in piece]
    return "".join(pieces), [*places, len(chunk)]
