"""What was typed, as clauses: each is one detail, with the facets where it may be filed."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mdm.model.attributes import Attribute
from mdm.standardize.text import compact, words
from mdm.stewardship.search.terms import WORD, Facet, Vocabulary, facets_of

_LONGEST_RUN = 5
_LESS_LIKELY = 0.75
_NAMES = ("person_name", "business_name", "string", "text")
_WHOLE = ("identifier", "phone", "email", "website", "birth_date", "date", "code", "number", "sex")


@dataclass(frozen=True)
class Term:
    facet: Facet
    text: str
    is_start: bool = False
    """Stands for every text that starts with it."""
    fit: float = 1.0
    """Less than 1 where the searcher more likely meant another facet."""


@dataclass(frozen=True)
class Named:
    """The entities that a word names, read as an EUID or a local id. It may as well be a house number."""

    entities: Sequence[int]
    fit: float = _LESS_LIKELY


Clause = list[Term]


def field_clauses(vocabulary: Vocabulary, fields: Mapping[str, str], system: str | None) -> list[Clause]:
    """Fields are named as in the entity type, those of a child list as `CHILD.FIELD`."""
    clauses: list[Clause] = []
    for name, text in fields.items():
        record = {"system": system, **_record(name, text.rstrip("* "))}
        attribute, field_type = searchable_fields(vocabulary.attributes)[name]
        if attribute.kind == "person_name" and field_type == "person_name":
            terms = [_in_any(facets_of(attribute), word) for word in words(text).split()]
        else:
            terms = [[term] for term in _standard_terms(vocabulary, record, attribute, first_only=True)]
        # What the rules take for a placeholder, or cannot read, must still narrow the search.
        terms = terms or [_in_any(facets_of(attribute), word) for word in words(text).split() or [text]]
        clauses += _starts(terms) if text.rstrip().endswith("*") else terms
    return clauses


def box_clauses(
    vocabulary: Vocabulary, text: str, is_held: Callable[[Term], bool], named_by: Callable[[str], Sequence[int]]
) -> list[Sequence[Term | Named]]:
    """One box's text. Pieces that together are a value that somebody holds, such as a phone number, are one clause."""
    pieces, clauses = re.findall(r"[^\s,;]+", text), list[Sequence[Term | Named]]()
    while pieces:
        runs = range(min(_LONGEST_RUN, len(pieces)), 1, -1)
        length = next((run for run in runs if any(map(is_held, _as_one_value(vocabulary, pieces[:run])))), 1)
        run, whole = " ".join(pieces[:length]), _as_one_value(vocabulary, pieces[:length])
        if length > 1:
            terms = [whole]
        elif whole and ("@" in run or not re.search("[a-zA-Z]", run) or any(map(is_held, whole))):
            terms = [whole + _in_any(vocabulary.facets, compact(run))]
        else:
            terms = [_in_any(vocabulary.facets, word) + _street_types(vocabulary, word) for word in words(run).split()]
        if length == 1 and (entities := named_by(run)):
            clauses.append([Named(entities), *(terms[0] if len(terms) == 1 else ())])
        else:
            clauses += _starts(terms) if run.endswith("*") else terms
        pieces = pieces[length:]
    return clauses


def searchable_fields(attributes: list[Attribute]) -> dict[str, tuple[Attribute, str]]:
    """Each with its attribute and its type."""
    return {
        f"{origin.child}.{field}" if origin.child else field: (attribute, field_type)
        for attribute in attributes
        for origin in attribute.origins
        for field_type, field in origin.fields.items()
        if facets_of(attribute)
    }


def identifier_terms(vocabulary: Vocabulary, attribute: Attribute, text: str) -> Clause:
    return record_terms(vocabulary, attribute, _holding(attribute, text))


def record_terms(vocabulary: Vocabulary, attribute: Attribute, record: Mapping[str, Any]) -> Clause:
    return list(_standard_terms(vocabulary, record, attribute))


def _as_one_value(vocabulary: Vocabulary, pieces: list[str]) -> Clause:
    """Only readings that need the first and last piece: a reader may skip a stray word, which would then be lost."""
    shorter = [term for part in (pieces[1:], pieces[:-1]) for term in _as_whole_values(vocabulary, " ".join(part))]
    return [term for term in _as_whole_values(vocabulary, " ".join(pieces)) if term not in shorter]


def _as_whole_values(vocabulary: Vocabulary, text: str) -> Clause:
    if not re.search(r"[\d@]", text):
        return []
    terms = [Term(facet, compact(text)) for facet in vocabulary.facets if facet.label == "postcode"]
    for attribute in vocabulary.attributes:
        if attribute.kind in _WHOLE:
            terms += _standard_terms(vocabulary, _holding(attribute, text.rstrip("*")), attribute)
    return terms


def _holding(attribute: Attribute, text: str) -> dict[str, Any]:
    origin = attribute.origins[0]
    row = dict.fromkeys(origin.fields.values(), text)
    return {origin.child: [row]} if origin.child else row


def _standard_terms(
    vocabulary: Vocabulary, record: Mapping[str, Any], attribute: Attribute, first_only: bool = False
) -> Iterator[Term]:
    for value in vocabulary.standardizer.record(record, attribute)[: 1 if first_only else None]:
        for facet in facets_of(attribute):
            for text in (str(value[part]) for part in facet.parts if value[part] is not None):
                if facet.in_words:
                    yield from (Term(facet, word) for word in re.findall(WORD, text))
                elif attribute.kind in ("birth_date", "date") and text.endswith("00"):
                    yield Term(facet, text[: 4 if text.endswith("0000") else 6], is_start=True)
                else:
                    yield Term(facet, text)


def _in_any(facets: list[Facet], word: str) -> Clause:
    """A bare word is likelier a name than a middle name, a relative's name, a street or a town."""
    return [Term(facet, word, fit=1.0 if _is_main_name(facet) else _LESS_LIKELY) for facet in facets]


def _is_main_name(facet: Facet) -> bool:
    return facet.attribute.kind in _NAMES and facet.label != "middle" and not facet.attribute.of_another


def _street_types(vocabulary: Vocabulary, word: str) -> Clause:
    """The word's standard form, if it would end a street's name: `court` is filed as `ct`."""
    return [
        Term(term.facet, term.text, fit=_LESS_LIKELY)
        for name, (attribute, field_type) in searchable_fields(vocabulary.attributes).items()
        if field_type in ("address", "street")
        for term in _standard_terms(vocabulary, _record(name, f"1 Mill {word}"), attribute)
        if term.facet.label == "street_type"
    ]


def _record(name: str, text: str) -> dict[str, Any]:
    child, _, field = name.rpartition(".")
    return {child: [{field: text}]} if child else {field: text}


def _starts(clauses: list[Clause]) -> list[Clause]:
    """The last detail was left unfinished. An identifier is found only whole, or it could be read digit by digit."""
    if not clauses:
        return []
    last = [Term(term.facet, term.text, term.facet.attribute.kind != "identifier", term.fit) for term in clauses[-1]]
    return [*clauses[:-1], last]
