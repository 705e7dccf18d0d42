"""The parts of a whole name or a one-line address, as typed, for the fields that a record left empty."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import ClassVar

import polars as pl

from mdm.model.fields import FieldType
from mdm.standardize.grammar import Cut, Grammar, Shape, phrase_at, prepare
from mdm.standardize.locale import Locale
from mdm.standardize.nicknames import listed_names
from mdm.standardize.spellers import LONGEST

_SEPARATORS = " ,;|\r\n"


class Splitter(ABC):
    telling: ClassVar[tuple[FieldType, ...]]
    """A whole is split only where the record has none of these."""

    def __init__(self, grammar: Grammar, locale: Locale, room: Collection[FieldType]) -> None:
        """`room` are the types of the fields that can take a part."""
        self.grammar, self.locale, self.room = grammar, locale, room
        self._cuts = lru_cache(32_768)(self.cuts)

    @abstractmethod
    def cuts(self, shape: Shape) -> Mapping[str, Cut]:
        """By type of field. Empty where the parts are in doubt."""

    def one(self, text: str) -> dict[str, str]:
        if len(text) > LONGEST:
            return {}
        shape, edges = self.grammar.locate(text := prepare(text))
        cuts = self._cuts(shape).items()
        return {kind: text[edges[start] : edges[end]].rstrip(_SEPARATORS) for kind, (start, end) in cuts}

    def many(self, texts: pl.Series) -> pl.DataFrame:
        """A row per text, as `one` gives it."""
        from mdm.standardize.grammar_bulk import cut_column

        plain = texts.str.contains(f"^[ -%'-~]{{1,{LONGEST}}}$")
        parts = cut_column(self.grammar, texts.filter(plain), self._cuts) if plain.any() else {}
        others = [self.one(text) for text in texts.filter(~plain)]
        columns = {}
        for kind in {*self.room, *self.telling}:
            column = columns[kind] = texts.clear(len(texts))
            if kind in parts:
                column.scatter(plain.arg_true(), parts[kind].str.strip_chars_end(_SEPARATORS))
            if others:
                column.scatter((~plain).arg_true(), pl.Series([other.get(kind) for other in others], dtype=pl.String))
        return pl.DataFrame(columns)


class NameSplitter(Splitter):
    telling = ("given_name", "family_name")
    _FIELDS: ClassVar = {
        "title": "title", "given": "given_name", "middle": "middle_name", "family": "family_name",
        "generation": "generation",
    }  # fmt: skip

    def cuts(self, shape: Shape) -> Mapping[str, Cut]:
        runs = [(self._FIELDS[role], cut) for role, cut in self.grammar.runs(shape) if role in self._FIELDS]
        cuts = dict(runs)
        is_couple = "partner" in self.grammar.roles(shape)
        return cuts if len(cuts) == len(runs) and cuts.keys() >= set(self.telling) and not is_couple else {}

    def one(self, text: str) -> dict[str, str]:
        """With no comma and a known given name last, as in Smith John, it may be either way round."""
        parts = super().one(text)
        given, family = (parts.get(kind, "").lower() in listed_names() for kind in self.telling)
        return {} if family and not given and "," not in text else parts

    def many(self, texts: pl.Series) -> pl.DataFrame:
        parts = super().many(texts)
        given, family = (pl.col(kind).str.to_lowercase().is_in(list(listed_names())) for kind in self.telling)
        doubtful = family & ~given & ~texts.str.contains(",", literal=True)
        return parts.select(pl.when(doubtful).then(None).otherwise(pl.all()).name.keep())


class AddressSplitter(Splitter):
    telling = ("house_number", "street", "city", "region", "postcode")
    _PLACE = ("city", "region", "postcode", "country")

    def cuts(self, shape: Shape) -> Mapping[str, Cut]:
        """The line gives up its place if there are fields for all of it, and none for the street."""
        runs = self.grammar.runs(shape)
        place = {role: cut for role, cut in runs if role in self._PLACE}
        street = {role: cut for role, cut in runs if role not in place}
        place_is_last = [role for role, _ in runs if role in place] == [role for role, _ in runs[-len(place) :]]
        # A last word is taken for a city only beside a region or a postcode.
        if len(place.keys() - {"country"}) < 2 or not place_is_last or self._is_abroad(shape):
            return {}
        line = (0, min(start for start, _ in place.values()))
        if "street" in self.room and "house_number" in self.room:
            return place | street if len(place) + len(street) == len(runs) else place
        if "street" in self.room:
            return place | {"street": line}
        return place | {"address": line} if all(role in self.room for role in place) else place

    def _is_abroad(self, shape: Shape) -> bool:
        """Another country's line would be cut by the wrong rules."""
        named = [form for form, role in zip(shape, self.grammar.roles(shape), strict=True) if role == "country"]
        return bool(named) and self.locale.country(phrase_at(named, 0, len(named))) != self.locale.code


SPLITTERS: Mapping[FieldType, type[Splitter]] = {"person_name": NameSplitter, "address": AddressSplitter}
