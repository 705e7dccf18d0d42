"""Finds the columns that hold another record's id: by a name that says whose, and by values that bear it out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from mdm.quality.inference.bookkeeping import find_local_id
from mdm.quality.inference.meanings import NAME_PARTS, Reading
from mdm.quality.inference.parts import COMPANY_WORDS
from mdm.quality.inference.slots import FIXED_TYPES
from mdm.quality.inference.words import words_of
from mdm.standardize.record_names import identifier_name, local_id_name

COMPANY = "company"
"""The relation from a person to their organization."""
_KEY_WORDS = {"id", "key", "fk", "uid", "no", "num", "number", "nbr", "nr", "code", "ref", "reference"}
_KEY_WORDS |= {"nummer", "numero", "nro", "cod", "codice", "codigo", "kod"}
_EMPLOYERS = COMPANY_WORDS | {"employer", "supplier", "vendor", "customer", "firma", "entreprise", "societe", "empresa"}
_EMPLOYERS |= {"azienda", "bedrijf", "bedrijfs", "firmy", "firmen"}
_WORDS_OF = {
    "organization": _EMPLOYERS | {"manufacturer", "maker", "bank"},
    "person": {"person", "contact", "patient", "employee", "individual", "member", "owner", "director", "manager"},
    "product": {"product", "item", "article", "sku"},
}
# Between records of one type. Without such a word, `customer_id` is the same customer's id in another file.
_RELATIONS = {
    "ultimate": "ultimate_parent", "parent": "parent", "hq": "headquarters", "headquarters": "headquarters",
    "headoffice": "headquarters", "holding": "parent", "owner": "owner", "manager": "manager",
    "supervisor": "manager", "reportsto": "manager", "reports": "manager", "mother": "mother", "father": "father",
    "guardian": "guardian", "guarantor": "guarantor", "spouse": "spouse", "twin": "twin", "sibling": "sibling",
}  # fmt: skip
_OF_PARENT_COMPANIES = re.compile("mother|mutter|moeder|^moder(?:bolag|selskab)|^morselskap|^nadrzedn")
"""Other languages call one a mother, often within a longer word."""
_ABOVE = {"parent", "owner", "holding", "shareholder", "to", "target", "end"}
_OF_ENDS = _KEY_WORDS | _ABOVE | {"child", "from", "source", "start"}
_AMOUNTS = {"count", "total", "size", "qty", "quantity", "amount", "age", "year", "years", "score", "of", "type"}
_SAME_THING = {"master", "duplicate", "merged", "survivor", "legacy", "old", "previous"}
_NAMING = {*NAME_PARTS, "name", "business_name", "heading", "address", "birth_date"}
_LEAST_FOUND, _LEAST_FOUND_UNNAMED = 0.25, 0.9
_VALUES_TRIED = 500


@dataclass(eq=False)
class Table:
    """One source, as far as it is understood."""

    source: str
    system: str
    entity: str
    rows: pl.LazyFrame
    readings: list[Reading]
    given_key: Sequence[str] = ()

    @cached_property
    def words(self) -> set[str]:
        """Those by which a column may speak of its records."""
        return _WORDS_OF.get(self.entity, set()) | self.name_words

    @cached_property
    def name_words(self) -> set[str]:
        words = words_of(self.system)
        return {*words, *(word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") for word in words)}

    @cached_property
    def key(self) -> Reading | None:
        """Of `company_id` and `contact_id`, it is the one that speaks of this file's records."""
        if self.given_key:
            return next((r for r in self.readings if [r.column.name] == list(self.given_key)), None)
        others = {word for words in _WORDS_OF.values() for word in words} - self.words
        unqualified = [reading for reading in self.readings if others.isdisjoint(reading.column.header.terms)]
        return find_local_id(unqualified, self.system) or find_local_id(self.readings, self.system)

    @property
    def names_things(self) -> bool:
        return any(reading.meaning in _NAMING for reading in self.readings)


@dataclass(frozen=True)
class Found:
    table: Table
    reading: Reading
    target: Table
    by: Reading | None
    """The target's identifier, unless the column holds local ids."""
    relation: str
    is_evidence: bool = True

    @property
    def is_hierarchy(self) -> bool:
        hierarchies = ("manager",) if self.target.entity == "person" else ("parent", "headquarters")
        return self.relation in hierarchies


def find_references(tables: Sequence[Table]) -> Iterator[Found]:
    """The entity types may be only guesses. A reference between two that differ bears them out."""
    for table in tables:
        for reading in table.readings:
            choices = [choice for target in tables for choice in _choices(table, reading, target)]
            if choices and (reading is not table.key or not table.names_things):
                yield max(choices, key=lambda choice: choice[0])[1]


def link_ends(table: Table, found: Sequence[Found]) -> tuple[Found, Found] | None:
    """Of a file of links, which names nothing itself: where each link starts, and where it leads."""
    ends = [each for each in found if each.table is table and each.target is not table]
    if table.names_things or len(ends) != 2:
        return None
    first, second = sorted(ends, key=lambda end: not _ABOVE.isdisjoint(end.reading.column.header.terms))
    return first, second


def _choices(table: Table, reading: Reading, target: Table) -> Iterator[tuple[tuple[float, ...], Found]]:
    column = reading.column
    terms = {*column.header.terms, "".join(column.header.words[:2])}
    relation = next((name for word, name in _RELATIONS.items() if word in terms), None)
    if table.entity == "organization" and any(map(_OF_PARENT_COMPANIES.search, terms)):
        relation = relation if relation == "ultimate_parent" else "parent"
    is_same_type = table.entity == target.entity and table.names_things
    is_named = bool(relation and is_same_type) or (not is_same_type and bool(terms & target.words))
    if terms & _SAME_THING or column.mean_words > 2 or not target.names_things:
        return
    is_numbers = column.share(r"\d{1,7}(\.0)?") >= 0.5
    if terms & _AMOUNTS or reading.meaning in FIXED_TYPES or (is_numbers and not (is_named or terms & _OF_ENDS)):
        return  # Small numbers meet by chance.
    said = "_".join(word for word in column.header.words if word not in _KEY_WORDS) or target.entity
    if is_same_type and not relation:
        # Its name does not say how they are related. As a mere code, it would count for those who name one record.
        if target is table and not is_numbers and _names_other_rows(table, reading):
            yield (False,), Found(table, reading, table, None, said, is_evidence=False)
        return
    if not is_same_type:
        whose = set(column.header.qualifiers) - _KEY_WORDS or {said}
        is_employer = table.entity == "person" and len(whose) == 1 and whose <= _EMPLOYERS
        relation = COMPANY if is_employer else relation or said
    identifiers = [other for other in target.readings if other.meaning == "identifier" and other is not reading]
    for named in filter(None, (target.key, *identifiers)):
        by = named if named in identifiers else None
        if not column.values:  # An empty `parent_id` will be filled some day.
            share = _LEAST_FOUND * (
                is_named and not by and bool(terms & _KEY_WORDS) and (target is table or not is_same_type)
            )
        else:
            share = 0 if named is reading else _share_found(reading, target, named, bool(by))
        is_telling = not table.names_things or not (is_numbers or (by and terms.isdisjoint(_KEY_WORDS)))
        if share >= (_LEAST_FOUND if is_named else _LEAST_FOUND_UNNAMED if is_telling else 2):
            kinship = len(table.name_words & target.name_words), len(terms & target.name_words)
            rank = is_named, round(share, 1), target is table, *kinship, bool(by)
            yield rank, Found(table, reading, target, by, relation or target.entity)


def _names_other_rows(table: Table, reading: Reading) -> bool:
    if not table.key or _share_found(reading, table, table.key, False) < _LEAST_FOUND_UNNAMED:
        return False
    return table.rows.filter(pl.col(reading.column.name) == pl.col(table.key.column.name)).head(1).collect().is_empty()


def _share_found(reading: Reading, target: Table, named: Reading, is_identifier: bool) -> float:
    """Of the column's distinct values, those that the target has."""
    name_of = identifier_name if is_identifier else local_id_name
    values = {name for value in reading.column.distinct[:_VALUES_TRIED] if (name := name_of(value))}
    held = pl.col(named.column.name)
    if is_identifier:
        held = held.str.replace_all(r"[\W_]", "").str.to_uppercase().str.replace(r"^0+(\d+)$", "$1")
    found = target.rows.select(held.filter(held.is_in(list(values))).n_unique()).collect().item()
    return float(found / (len(values) or 1))
