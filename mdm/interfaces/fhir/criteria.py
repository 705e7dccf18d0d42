"""FHIR's search parameters, as sets of entities from the search index."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import GENDERS
from mdm.interfaces.fhir.layout import PatientLayout
from mdm.model.access import ForbiddenError
from mdm.standardize.text import compact, words
from mdm.stewardship.search.clauses import Clause, Term, field_clauses, identifier_terms, searchable_fields
from mdm.stewardship.search.ranking import Mode, Ranking
from mdm.stewardship.search.searcher import MOST_DETAILS
from mdm.stewardship.search.segment_files import Ids
from mdm.stewardship.search.terms import Facet, Vocabulary


class Text(NamedTuple):
    kind: str
    facets: tuple[str, ...]
    fields: tuple[str, ...]
    """The types of field that hold it."""


_PLACE = ("number", "street", "street_type", "city", "region", "postcode", "country")
_NAME = Text("person_name", ("given", "middle", "family", "generation"), ("given_name", "family_name", "person_name"))
TEXTS = {
    "name": _NAME,
    "phonetic": _NAME,
    "family": Text("person_name", ("family",), ("family_name",)),
    "given": Text("person_name", ("given", "middle"), ("given_name",)),
    "address": Text("address", _PLACE, ("address", "street", "city", "region", "postcode", "country")),
    "address-city": Text("address", ("city",), ("city",)),
    "address-state": Text("address", ("region",), ("region",)),
    "address-postalcode": Text("address", ("postcode",), ("postcode",)),
    "address-country": Text("address", ("country",), ("country",)),
}
PARAMETERS = {
    **dict.fromkeys(("_id", "identifier", "active", "gender", "telecom", "phone", "email"), "token"),
    **dict.fromkeys(("birthdate", "_lastUpdated"), "date"),
    **dict.fromkeys((*TEXTS, "mothersMaidenName"), "string"),
}
_DATE = re.compile(r"(eq|ne|lt|le|gt|ge|sa|eb)?(\d{4})(?:-(0[1-9]|1[0-2])(?:-(0[1-9]|[12]\d|3[01])(T.+)?)?)?")
_GENDER_SYSTEM = "http://hl7.org/fhir/administrative-gender"


def split(text: str, separator: str) -> list[str]:
    """At each separator that no backslash escapes. The escapes stay."""
    pieces = [""]
    for piece in re.findall(r"\\.|.", text, re.DOTALL):
        if piece == separator:
            pieces.append("")
        else:
            pieces[-1] += piece
    return pieces


def unescaped(text: str) -> str:
    return re.sub(r"\\([\\,|$])", r"\1", text)


def token(text: str) -> tuple[str | None, str]:
    """Its system, if it has one, and its code."""
    first, *rest = map(unescaped, split(text, "|"))
    return (first, "|".join(rest).strip()) if rest else (None, first.strip())


def date_parts(name: str, value: str) -> tuple[str, str, str, str, str]:
    """The prefix, year, month, day and time."""
    if not (found := _DATE.fullmatch(value.strip())):
        raise FhirError(400, "value", f"{name} is YYYY, YYYY-MM or YYYY-MM-DD, after eq, ne, lt, le, gt, ge, sa or eb.")
    prefix, year, month, day, time = found.groups("")
    return prefix or "eq", year, month, day, time


def any_of(sets: Iterable[Ids]) -> Ids:
    found = np.concatenate([np.empty(0, np.int64), *sets])
    return np.flatnonzero(np.bincount(found))


def all_of(sets: Iterable[Ids]) -> Ids:
    return reduce(lambda a, b: a[np.isin(a, b, kind="table")], list(sets) or [any_of([])])


class Criteria:
    def __init__(
        self, layout: PatientLayout, vocabulary: Vocabulary, ranking: Ranking, hidden: Collection[str]
    ) -> None:
        self._layout, self._vocabulary, self._ranking, self._hidden = layout, vocabulary, ranking, hidden
        self._fields = searchable_fields(vocabulary.attributes)
        self.warnings: dict[str, str] = {}
        """Why something could not be met, each with its type of issue."""

    def everyone(self) -> Ids:
        return any_of(self._ranking.everyone())

    def meeting(self, name: str, value: str) -> Ids:
        if name in TEXTS:
            return self._text(name, unescaped(value))
        if name == "birthdate":
            return self._born(value)
        if name == "mothersMaidenName":
            return self._mothers_maiden_name(unescaped(value))
        system, code = token(value)
        if name == "gender":
            return self._gender(system, code)
        kinds = [
            kind for kind in ("phone", "email") if name == kind or (name == "telecom" and system in (None, "", kind))
        ]
        facets = self._facets(name, *kinds)
        return self._meeting_any(
            term for facet in facets for term in identifier_terms(self._vocabulary, facet.attribute, code)
        )

    def holding(self, issuers: Collection[str], value: str) -> Ids:
        attributes = [attribute for attribute in self._vocabulary.attributes if attribute.name in issuers]
        return self._meeting_any(
            term for attribute in attributes for term in identifier_terms(self._vocabulary, attribute, value)
        )

    def holding_any(self, issuer: str) -> Ids:
        return any_of(self._ranking.between(facet, "", "~") for facet in self._facets_of("identifier", {issuer}))

    def _facets(self, parameter: str, *kinds: str) -> list[Facet]:
        return self._facets_of(parameter, {slot.attribute.name for kind in kinds for slot in self._layout.of(kind)})

    def _facets_of(self, parameter: str, names: Collection[str]) -> list[Facet]:
        if any(field in self._hidden and facet.name in names for field, (facet, _) in self._fields.items()):
            raise ForbiddenError(f"Your role may not search by '{parameter}', as it may not see it.")
        return [facet for facet in self._vocabulary.facets if facet.attribute.name in names]

    def _meeting_any(self, clause: Iterable[Term]) -> Ids:
        return any_of(map(self._ranking.holders, clause))

    def _text(self, name: str, text: str) -> Ids:
        """Each word starts one of the value's, as typed or in its standard form."""
        sought = TEXTS[name]
        facets = [facet for facet in self._facets(name, sought.kind) if facet.label in sought.facets]
        pieces = [compact(text)] if name == "address-postalcode" else words(text).split()
        if len(pieces) > MOST_DETAILS:
            raise FhirError(400, "too-costly", f"A search takes at most {MOST_DETAILS} words.")
        if not facets or not any(pieces):
            return any_of([])
        readings: list[Sequence[Clause]] = [
            [[Term(facet, word, name != "phonetic") for facet in facets] for word in pieces]
        ]
        if name == "phonetic":
            return self._ranking.rank(readings[0], Mode.PHONETIC)[0]
        for field, (attribute, field_type) in self._fields.items():
            if attribute is facets[0].attribute and field_type in sought.fields:
                clauses = field_clauses(self._vocabulary, {field: text.replace("*", " ")}, None)
                # A reading that has dropped a word, as a title or a remark, would find too much.
                if len(clauses) >= len(pieces) or field_type in ("region", "country", "address", "street"):
                    readings.append([[term for term in clause if term.facet in facets] for clause in clauses])
        return any_of(all_of(map(self._meeting_any, reading)) for reading in readings)

    def _mothers_maiden_name(self, text: str) -> Ids:
        fields = [slot.origin.fields["string"] for slot in self._layout.of("mothers_maiden_name")]
        if any(name not in self._fields for name in fields):
            raise FhirError(400, "not-supported", "mothersMaidenName has `match: false`, so it is not searchable.")
        facets = self._facets_of("mothersMaidenName", {self._fields[name][0].name for name in fields})
        return all_of(self._meeting_any(Term(facet, word, True) for facet in facets) for word in words(text).split())

    def _gender(self, system: str | None, code: str) -> Ids:
        is_known = system in (None, _GENDER_SYSTEM)
        if not is_known or code not in (*GENDERS.values(), "unknown"):
            self.warnings["gender is one of male, female, other and unknown."] = "code-invalid"
        sexes = [sex for sex in GENDERS if is_known and GENDERS[sex] == code]
        return self._meeting_any(Term(facet, sex) for facet in self._facets("gender", "sex") for sex in sexes)

    def _born(self, value: str) -> Ids:
        prefix, year, month, day, _ = date_parts("birthdate", value)
        first = year + month + day
        end = f"{first}~"
        # A date that is known only to its year or month is filed with zeros. It lies on both sides of one inside it.
        around = [
            (partial, f"{partial}~") for partial in (f"{year}0000", f"{year}{month}00")[: bool(month) + bool(day)]
        ]
        cuts = ["", *(cut for span in around for cut in span), first]
        before, after, same = list(zip(cuts[::2], cuts[1::2], strict=True)), (end, "~"), (first, end)
        spans = {"eq": [same], "eb": before, "sa": [after], "lt": [("", first)], "gt": [after, *around]}
        spans |= {"ne": [("", first), after], "le": [("", end)], "ge": [same, after, *around]}
        facets = self._facets("birthdate", "birth_date")
        return any_of(self._ranking.between(facet, *span) for facet in facets for span in spans[prefix])
