"""What a record can be found by: the words and whole values of its standard parts."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from mdm.model.attributes import Attribute, Kind
from mdm.services.matching.frozen_model import FrozenModel
from mdm.standardize import Conventions, Standardizer, phonetics
from mdm.stewardship.search.postings import Postings, as_texts

WORD = r"[a-z0-9]+"


# For each kind, its standard parts and the facet that each is filed under. Other kinds have one whole `value`.
_PARTS: Mapping[Kind, Mapping[str, str]] = {
    "person_name": {"given": "given", "middle": "middle", "family": "family", "generation": "generation"},
    "business_name": {"name": "name"},
    "address": {
        "house_number": "number", "unit": "number", "po_box": "number", "street_name": "street", "extra": "street",
        "street_type": "street_type", "city": "city", "region": "region", "postcode": "postcode", "country": "country",
    },
    "phone": {"number": "value"},
    "string": {"value": "words"},
    "text": {"value": "words"},
    "coordinates": {},
}  # fmt: skip
_IN_WORDS = frozenset({"given", "middle", "family", "name", "street", "city", "words"})


@dataclass(frozen=True)
class Facet:
    """One sort of term, such as family names."""

    attribute: Attribute
    label: str
    parts: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.attribute.name}.{self.label}"

    @property
    def in_words(self) -> bool:
        """Whether a value is filed word by word, and can be found by its sound."""
        return self.label in _IN_WORDS


def facets_of(attribute: Attribute) -> list[Facet]:
    parts = _PARTS.get(attribute.kind, {"value": "value"})
    return [
        Facet(attribute, label, tuple(part for part in parts if parts[part] == label))
        for label in dict.fromkeys(parts.values())
    ]


def sounds(word: str, conventions: Conventions) -> tuple[str | None, str | None]:
    """Two words sound alike if either code agrees."""
    if not word.isalpha():
        return None, None
    return phonetics.metaphone(word), (phonetics.french if conventions.locale == "fr" else phonetics.soundex)(word)


class Vocabulary:
    """An entity type's facets under one frozen model, or those of some of its attributes."""

    def __init__(self, model: FrozenModel, attributes: list[Attribute] | None = None) -> None:
        self.model = model
        self.conventions = Conventions.model_validate(json.loads(model.body)["conventions"])
        self.standardizer = Standardizer(model.config, self.conventions)
        self.attributes = [
            each for each in (model.spec.attributes if attributes is None else attributes) if each.origins
        ]
        self.facets = [facet for attribute in self.attributes for facet in facets_of(attribute)]

    def postings(self, records: pl.DataFrame) -> dict[str, Postings]:
        """For each facet of which the records hold anything."""
        found: dict[str, Postings] = {}
        for attribute in self.attributes:
            values = self.standardizer.attribute(records, attribute)
            found |= {facet.name: self._postings(facet, values) for facet in facets_of(attribute)}
        return {name: postings for name, postings in found.items() if postings.texts.size}

    def _postings(self, facet: Facet, values: pl.DataFrame) -> Postings:
        pairs = pl.concat(values.select("record", text=pl.col(part).cast(pl.String)) for part in facet.parts)
        if facet.in_words:
            pairs = pairs.with_columns(pl.col("text").str.extract_all(WORD)).explode("text")
        return Postings.of(pairs)

    def with_sounds(self, facet: Facet, postings: Postings) -> Postings:
        if not facet.in_words:
            return postings
        codes = [code for word in postings.texts.tolist() for code in sounds(word.decode(), self.conventions)]
        return postings._replace(sounds=as_texts(codes).reshape(-1, 2).T.copy())
