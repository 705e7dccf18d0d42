"""Business names: legal forms, abbreviations and trading names."""

import re
from collections.abc import Sequence

from mdm.standardize.grammar import (
    COMMA,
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

_PIECE = re.compile(r"[,&+]|[a-z](?:[./][a-z](?![a-z0-9]))+\.?|[a-z0-9]+(?:['`][a-z0-9]+)*\.?")


class BusinessGrammar(ColumnGrammar):
    ordinary = "[a-z0-9]+"

    def __init__(self, context: Context, field: str) -> None:
        super().__init__()
        locale = context.locale
        self._legal_forms = {**locale["legal_forms"], **locale["leading_legal_forms"]}
        self._leading = locale["leading_legal_forms"]
        self._aliases = locale["trading_as"]
        self._placeholders = locale.placeholders("business")
        phrases = [*self._legal_forms, *self._aliases, *self._placeholders, "the", "and"]
        self.lexicon = Lexicon({}, {}, phrases)
        self.spellings = dict.fromkeys(("name", "trading_name"), locale["business_words"])
        self.synonyms = dict.fromkeys(("legal_form", "trading_legal_form"), self._legal_forms)

    def _tokens(self, chunk: str) -> list[Token]:
        folded, places = fold_with_places(chunk)
        tokens = []
        for piece in _PIECE.finditer(folded):
            text = "and" if piece[0] in "&+" else compact(piece[0])
            form = self.lexicon.form(text) if text else COMMA
            tokens.append(Token(text, form, places[piece.start()], places[piece.end()]))
        return tokens

    def _roles(self, shape: Shape) -> Sequence[str | None]:
        places = [place for place, form in enumerate(shape) if form != COMMA]
        named = tuple(shape[place] for place in places)
        roles: list[str | None] = []
        for start in range(1, len(named) - 1):
            if (length := phrase_from(named, start, self._aliases)) and start + length < len(named):
                trading = [role and f"trading_{role}" for role in self._name_roles(named[start + length :])]
                roles = [*self._name_roles(named[:start]), *[None] * length, *trading]
                break
        by_place = dict(zip(places, roles or self._name_roles(named), strict=True))
        return [by_place.get(place) for place in range(len(shape))]

    def _name_roles(self, shape: Shape) -> list[str | None]:
        """Peels articles and legal forms off both ends, but never the last word of the name."""
        roles: list[str | None] = [None] * len(shape)
        start, end = 0, len(shape)
        while end - start > 1 and phrase_at(shape, start, end) not in self._placeholders:
            if shape[start].word == "the":
                start += 1
            elif shape[end - 1].word in ("the", "and"):
                end -= 1
            elif 0 < (length := phrase_until(shape[start:end], end - start, self._legal_forms)) < end - start:
                # "Company Limited" is a limited company: the outermost form is the one that counts.
                roles[end - length : end] = [None if "legal_form" in roles else "legal_form"] * length
                end -= length
            elif 0 < (length := phrase_from(shape[:end], start, self._leading)) < end - start:
                roles[start : start + length] = [None if "legal_form" in roles else "legal_form"] * length
                start += length
            else:
                break
        if phrase_at(shape, start, end) in self._placeholders:
            return [None] * len(shape)
        roles[start:end] = ["name"] * (end - start)
        return roles


def merge(fields: Fields[T], locale: Locale) -> list[dict[str, T | None]]:
    """A trading name is a value of its own."""
    return [{part: fields.part("business_name", prefix + part) for part in PARTS} for prefix in ("", "trading_")]
