"""Business names: legal forms, abbreviations, and trading and former names.

A name after `dba`, `formerly` or `;` is a further value, and what follows `c/o` is dropped. A single value's answer
adds `compact` (no spaces), `sorted` (words in order), `trading_name` and `trading_legal_form`.
"""

import re
from collections.abc import Iterator, Sequence

from mdm.standardize.grammar import (
    COMMA,
    Form,
    Lexicon,
    Shape,
    Token,
    fold_with_places,
    phrase_at,
    phrase_from,
    phrase_until,
)
from mdm.standardize.grammar_bulk import ColumnGrammar
from mdm.standardize.locale import Locale
from mdm.standardize.merging import Fields, T
from mdm.standardize.reader import Context
from mdm.standardize.text import compact

PARTS = ("name", "legal_form")
_NAMES = ("", "trading_", "third_")
"""The prefixes of the roles of each name that one text may hold."""

# Each Chinese character and Korean syllable is a word. So is a run of kana or Thai.
_SYLLABLES, _RUNS = "\u3400-\u9fff\uac00-\ud7af", "\u0e00-\u0e7f\u3040-\u30ff\uff66-\uff9f"
_UNSPACED = re.compile(f"[{_SYLLABLES}{_RUNS}\u3200-\u32ff]")
_WORD_EDGE = re.compile(f"[{_SYLLABLES}]|[{_RUNS}]+")
_PIECE = re.compile(
    r"""(?P<comma>,) | (?P<semicolon>;) | (?P<and>[&+]) | (?P<care_of>\bc/o\b)
      | (?P<note>(?:^|(?<=inc)|(?<=corp)|(?<=\.))/[a-z]{2,3}/?$)
      | [a-z](?:[./][a-z](?![a-z0-9]))+\.? | [a-z0-9]+(?:['`][a-z0-9]+)*\.?""",
    re.VERBOSE,
)
_SEMICOLON, _CARE_OF = Form(frozenset({"semicolon"})), Form(frozenset({"care_of"}))
# A note such as /DE/ tells where a company is registered, and is no part of its name.
_MARKS = {"comma": COMMA, "note": COMMA, "semicolon": _SEMICOLON, "care_of": _CARE_OF}
_SPELT_OUT = 10
_SHORTEST_UNSPACED_FORM = 5
"""In Latin letters. A shorter one is a single character, which many names hold."""


class BusinessGrammar(ColumnGrammar):
    ordinary = "[a-z0-9]+"

    def __init__(self, context: Context, field: str) -> None:
        super().__init__()
        locale = context.locale
        self._legal_forms = {**locale["legal_forms"], **locale["leading_legal_forms"]}
        self._leading = locale["leading_legal_forms"]
        self._unmistakable = locale["unmistakable_legal_forms"]
        self._unspaced = locale["unspaced_legal_forms"]
        self._aliases = locale["trading_as"]
        self._care_of = locale["business_care_of"]
        self._placeholders = locale.placeholders("business")
        phrases = [*self._legal_forms, *self._aliases, *self._care_of, *self._placeholders, "the", "and"]
        self.lexicon = Lexicon({}, {}, phrases)
        self.spellings = {f"{prefix}name": locale["business_words"] for prefix in _NAMES}
        self.synonyms = {f"{prefix}legal_form": self._legal_forms for prefix in _NAMES}

    def _tokens(self, chunk: str) -> list[Token]:
        if chunk.isascii() or not _UNSPACED.search(chunk):
            return list(self._pieces(chunk, 0, len(chunk)))
        tokens: list[Token] = []
        done = 0
        for start, end, form in self._unspaced_forms(chunk):
            tokens += self._unspaced_words(chunk, done, start)
            tokens.append(Token(form, self.lexicon.form(form, "legal_form"), start, end))
            done = end
        return [*tokens, *self._unspaced_words(chunk, done, len(chunk))]

    def _pieces(self, chunk: str, start: int, end: int) -> Iterator[Token]:
        folded, places = fold_with_places(chunk[start:end])
        for piece in _PIECE.finditer(folded):
            text = "and" if piece["and"] else compact(piece[0])
            form = _MARKS.get(piece.lastgroup or "") or self.lexicon.form(text)
            yield Token(text, form, start + places[piece.start()], start + places[piece.end()])

    def _unspaced_words(self, chunk: str, start: int, end: int) -> Iterator[Token]:
        for word in _WORD_EDGE.finditer(chunk, start, end):
            yield from self._pieces(chunk, start, word.start())
            if text := compact(word[0]):
                yield Token(text, Form(frozenset()), *word.span())
            start = word.end()
        yield from self._pieces(chunk, start, end)

    def _unspaced_forms(self, chunk: str) -> Iterator[tuple[int, int, str]]:
        """Where each legal form starts and ends, the longest first, and its standard spelling."""
        folded, places = fold_with_places(chunk)
        spellings = sorted((entry for entry in self._unspaced if entry != self._unspaced[entry]), key=len, reverse=True)
        long = "|".join(entry for entry in spellings if len(entry) >= _SHORTEST_UNSPACED_FORM)
        for found in re.finditer(rf"\(({'|'.join(spellings)})\)|({long})", folded):
            start = places[found.start()]
            yield start, max(places[found.end()], start + 1), self._unspaced[found[1] or found[2]]

    def _roles(self, shape: Shape) -> Sequence[str | None]:
        places = [place for place, form in enumerate(shape) if form != COMMA]
        words = tuple(shape[place] for place in places)
        roles: list[str | None] = [None] * len(shape)
        for prefix, (start, end) in zip(_NAMES, self._names(words), strict=False):
            for place, role in zip(places[start:end], self._name_roles(words[start:end]), strict=True):
                roles[place] = role and prefix + role
        return roles

    def _names(self, shape: Shape) -> Iterator[tuple[int, int]]:
        """Where each of the business's names starts and ends."""
        start = place = 0
        while place < len(shape):
            if place > start and (shape[place] == _CARE_OF or phrase_from(shape, place, self._care_of)):
                break
            length = phrase_from(shape, place, self._aliases) if place > start else 0
            if shape[place] == _SEMICOLON or (length and place + length < len(shape)):
                if place > start:
                    yield start, place
                start = place + (length or 1)
            place = max(place + 1, start)
        if place > start:
            yield start, place

    def _name_roles(self, shape: Shape) -> list[str | None]:
        """Peels articles and legal forms off both ends, but never the last word of the name."""
        roles: list[str | None] = [None] * len(shape)
        start, end = 0, len(shape)

        def take_form(first: int, length: int) -> None:
            # "Company Limited" is a limited company: the outermost form is the one that counts.
            roles[first : first + length] = [None if "legal_form" in roles else "legal_form"] * length

        while end - start > 1 and phrase_at(shape, start, end) not in self._placeholders:
            if shape[start].word == "the":
                start += 1
            elif shape[end - 1].word in ("the", "and"):
                end -= 1
            elif 0 < (length := phrase_until(shape[start:end], end - start, self._legal_forms)) < end - start and (
                "legal_form" not in roles or self._is_plain_form(shape, end - length, end)
            ):
                take_form(end := end - length, length)
            elif 0 < (length := self._leading_form(shape[:end], start)) < end - start and (
                "legal_form" not in roles or self._is_plain_form(shape, start, start + length)
            ):
                take_form(start, length)
                start += length
            else:
                break
        if phrase_at(shape, start, end) in self._placeholders:
            return [None] * len(shape)
        roles[start:end] = ["name"] * (end - start)
        for place in range(start + 1, end - 1):
            # "Acme GmbH, Werk Nord" has a legal form, and "Steel Company of Wales" has none.
            word = shape[place].word
            if word in self._unmistakable and word not in self.spellings["name"] and "legal_form" not in roles:
                take_form(place, phrase_from(shape[:end], place, self._legal_forms))
        return roles

    def _leading_form(self, shape: Shape, start: int) -> int:
        return phrase_from(shape, start, self._leading) or int("legal_form" in shape[start].tags)

    def _is_plain_form(self, shape: Shape, start: int, end: int) -> bool:
        """Beside another legal form or inside a name, most short forms are words or initials: "AB Day Spa LLC"."""
        phrase = phrase_at(shape, start, end)
        return phrase in self._unmistakable or "legal_form" in shape[start].tags or len(phrase) >= _SPELT_OUT


def merge(fields: Fields[T], locale: Locale) -> list[dict[str, T | None]]:
    """A trading or former name is a value of its own."""
    return [{part: fields.part("business_name", prefix + part) for part in PARTS} for prefix in _NAMES]
