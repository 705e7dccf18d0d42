"""Finds the files that hold both people and organizations, and says which rows and columns are whose."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from mdm.model.sources import MappingCase, Value
from mdm.model.sql import formula
from mdm.quality.inference import shapes
from mdm.quality.inference.bookkeeping import find_local_id
from mdm.quality.inference.column import Column
from mdm.quality.inference.entity import BUSINESS_ISSUERS, entity_of
from mdm.quality.inference.headers import ADDRESS_PARTS
from mdm.quality.inference.meanings import NAME_PARTS, Reading, names_businesses, person_share
from mdm.quality.inference.words import word_list, words_of

COMPANY_WORDS = {"company", "organization", "organisation", "org", "business", "firm", "account", "acct", "corp"}
_TYPE_WORDS = {"type", "kind", "category", "class", "party", "entity", "typ", "tipo", "nature"}
_OF_PEOPLE = {"person", "people", "individual", "ind", "natural", "private", "consumer", "b2c", "particulier"}
_OF_PEOPLE |= {"personal", "physique", "privat", "privatperson", "persona", "contact", "p", "i"}
_OF_FIRMS = COMPANY_WORDS | {"corporate", "corporation", "legal", "commercial", "b2b", "entreprise", "societe"}
_OF_FIRMS |= {"morale", "firma", "empresa", "institution", "o", "c", "b"}
_USUAL_MARKS = {"inc", "incorporated", "corp", "corporation", "company", "llc", "llp", "ltd", "limited", "plc", "gmbh"}
_USUAL_MARKS |= {"holdings", "group", "association", "foundation", "university", "hospital", "services", "partners"}
_LEAST_GIVEN = 0.3
_FEWEST_FIRMS = 0.03


@dataclass(frozen=True)
class Part:
    """What one file holds of one entity type."""

    entity: str
    filter: str
    ignored: Collection[str] = ()
    key: list[str] = field(default_factory=list)
    company: Value | None = None
    """For a contact, the local id of the organization in the same row."""


def parts_of(rows: pl.LazyFrame, readings: Sequence[Reading], system: str) -> list[Part]:
    """The organizations first. Nothing, for a file of one entity type."""
    if is_firm := _by_type_column(readings) or _by_names(readings):
        filters = {"organization": is_firm, "person": f"NOT ({is_firm})"}
        return [Part(entity, test, _empty_columns(kept_by(rows, test))) for entity, test in filters.items()]
    return _company_and_contact(rows, readings, system)


def kept_by(rows: pl.LazyFrame, condition: str) -> pl.LazyFrame:
    return rows.filter(pl.sql_expr(formula(condition).text))


def _empty_columns(rows: pl.LazyFrame) -> list[str]:
    return [name for name, count in rows.count().collect().row(0, named=True).items() if not count]


def _sql_name(column: Column) -> str:
    return '"' + column.name.replace('"', '""') + '"'


def _sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _any_filled(readings: Sequence[Reading]) -> str:
    return " OR ".join(f"{_sql_name(reading.column)} IS NOT NULL" for reading in readings)


def _by_type_column(readings: Sequence[Reading]) -> str | None:
    """The condition that a row is an organization's. One with no type goes by its name."""
    for column in (reading.column for reading in readings):
        codes = {value: {value.lower(), *words_of(value)} for value in column.distinct}
        is_typed = bool(_TYPE_WORDS & set(column.header.terms))
        is_flag = "is" in column.header.words and column.share(shapes.BOOLEAN) == 1
        if is_flag and (about := set(column.header.terms) & (COMPANY_WORDS | {"person", "individual"})):
            is_yes = {value: value.lower() in ("y", "yes", "t", "true", "1") for value in codes}
            codes = {value: {"org" if is_yes[value] == (about <= COMPANY_WORDS) else "person"} for value in codes}
        elif not is_typed or not set(column.header.terms) - {"customer", "client", "record", "account"} <= _TYPE_WORDS:
            # Letters, or words such as `private`, say it only in a column that is named for it.
            plain = {"person", "individual", "organization", "organisation", "company", "business"}
            codes = {value: {value.lower()} & plain for value in codes}
        firms = {value.upper() for value, words in codes.items() if words & _OF_FIRMS}
        people = {value.upper() for value, words in codes.items() if words & _OF_PEOPLE} - firms
        known = sum(value.upper() in firms | people for value in column.values)
        if firms and people and known >= 0.9 * len(column.values) and _names_differ(readings, column, firms):
            code = f"UPPER(COALESCE({_sql_name(column)}, ''))"
            typed = f"{code} IN ({', '.join(map(_sql_text, sorted(firms)))})"
            if column.gaps and (named := _by_names(readings)):
                return f"{typed} OR ({code} = '' AND ({named}))"
            return typed
    return None


def _names_differ(readings: Sequence[Reading], code: Column, firms: Collection[str]) -> bool:
    """The names must bear the type out: people have business accounts, and companies are private."""
    meanings = "name", "business_name", "person_name", "given_name", "family_name"
    named = sorted((r for r in readings if r.meaning in meanings), key=lambda r: r.meaning == "business_name")
    cells = [reading.column.sampled for reading in named]
    given, marks = word_list("given_names"), (word_list("businesses") | word_list("legal_forms")) - {"and"}
    kinds: dict[bool, list[set[str]]] = {True: [], False: []}
    for kind, *names in zip(code.sampled, *cells, strict=True):
        first = next(filter(None, names), "")
        kinds[(kind or "").upper() in firms].append(set(words_of(first)))
    personal = sum(bool(words & given and not words & marks) for words in kinds[True])
    commercial = sum(bool(words & marks) for words in kinds[False])
    return bool(cells) and personal < _LEAST_GIVEN * len(kinds[True]) and commercial < _LEAST_GIVEN * len(kinds[False])


def _by_names(readings: Sequence[Reading]) -> str | None:
    """For one column that has people's names beside those of organizations."""
    named = [r for r in readings if r.meaning in ("name", "person_name") and r.column.filled > 0.9]
    has_parts = any(r.meaning in ("given_name", "family_name", "business_name") and r.by_name for r in readings)
    if len(named) != 1 or has_parts or not (column := named[0].column).values:
        return None
    personal = word_list("given_names") | word_list("family_names")
    seen = {word for words in column.words for word in words}
    marks = {*(((word_list("businesses") | word_list("legal_forms")) - personal - {"and"}) & seen), *_USUAL_MARKS}
    anywhere = sorted(mark for mark in marks if len(mark) > 3 or mark in _USUAL_MARKS)
    last = sorted(r"\.?".join(mark) for mark in {*marks, "co", "sa", "ag", "bv", "llc"} if len(mark) <= 3)
    # Besides those words: one word alone, two joined by an ampersand, or a number.
    pattern = rf"\b({'|'.join(anywhere)})\b|\S \b({'|'.join(last)})\.?$|^[^ ,]+( & \S+)?$|^\d"
    is_marked = pl.Series(column.values).str.contains(f"(?i){pattern}").to_list()
    firms = [words for words, marked in zip(column.words, is_marked, strict=True) if marked]
    rest = [words for words, marked in zip(column.words, is_marked, strict=True) if not marked]
    plain_firms = sum(not marks.isdisjoint(words) for words in firms if len(words) > 1)
    people = sum(len(words) <= 4 and not word_list("given_names").isdisjoint(words[:2]) for words in rest)
    if plain_firms < max(2, _FEWEST_FIRMS * len(is_marked)) or people < max(2, _LEAST_GIVEN * len(rest)):
        return None
    if people < _FEWEST_FIRMS * len(is_marked):
        return None
    test = f"REGEXP_LIKE(COALESCE({_sql_name(column)}, ''), {_sql_text(pattern)}, 'i')"
    born = [r for r in readings if r.meaning == "birth_date" and r.by_name and r.column.gaps]
    return " AND ".join([test, *(f"{_sql_name(reading.column)} IS NULL" for reading in born)])


def _is_about(reading: Reading, words: Collection[str]) -> bool:
    return not set(reading.column.header.terms).isdisjoint(words)


def _company_and_contact(rows: pl.LazyFrame, readings: Sequence[Reading], system: str) -> list[Part]:
    """Columns for a company beside columns for a person. A row that has both is a company and its contact."""
    of_contact = [r for r in readings if _is_about(r, {"contact"})]
    plain = [r for r in readings if r not in of_contact and not _is_about(r, {"employer", "parent"})]
    firm = [r for r in plain if r.meaning == "business_name" and (_is_about(r, COMPANY_WORDS) or not r.qualifiers)]
    firm = firm or [r for r in plain if r.meaning == "name" and of_contact and names_businesses(r.column)]
    firm = [r for r in firm if r.by_name and r.column.values][:1]
    person = [r for r in of_contact if _names_a_person(r)] or [r for r in plain if r not in firm and _names_a_person(r)]
    if not firm or not person or entity_of([readings]) not in ("person", "organization"):
        return []
    pairs = zip(firm[0].column.sampled, *(reading.column.sampled for reading in person), strict=True)
    together = sum(bool(company and any(names)) for company, *names in pairs) > 0.1 * len(firm[0].column.sampled)
    of_company = [r for r in plain if r in firm or _is_about(r, COMPANY_WORDS) or r.issuer in BUSINESS_ISSUERS]
    of_company += [r for r in plain if r.meaning == "website" and r not in of_company]
    personal = (*NAME_PARTS, "sex", "birth_date", "circumstance", "heading")
    of_person = of_contact + [r for r in plain if r not in of_company and (r in person or r.meaning in personal)]
    of_person += [r for r in plain if r.issuer and r not in (*of_company, *of_person)]
    shared = [r for r in readings if r not in (*of_company, *of_person)]
    row_id = find_local_id([r for r in readings if r not in of_contact], system)
    key = [r for r in of_company if r.meaning in ("own_id", "reference") and r.column.filled >= firm[0].column.filled][
        :1
    ]
    key = key or ([row_id] if row_id else [])
    if together:
        is_called_contact = person[0] in of_contact
        if not is_called_contact and any(r.meaning in ("birth_date", "sex") or r.issuer for r in of_person):
            return []  # A list of people, with their employers.
        of_person += [r for r in shared if r.meaning == "email" and not any(p.meaning == "email" for p in of_person)]
        if is_called_contact:
            of_company += [r for r in shared if r not in of_person and r is not row_id and r.meaning != "updated_at"]
        elif len(of_company) == 1:
            return []  # A name alone makes no record that could be matched.
    if not key and together:
        key = [
            *firm,
            *(r for r in plain if r not in of_person and r.meaning in ADDRESS_PARTS and r.meaning != "address_2"),
        ]
    names = [reading.column.name for reading in key]
    company = Value(columns=names, separator="|" if len(names) > 1 else " ") if names and together else None
    if company and firm[0].column.gaps:
        company = Value(cases=[MappingCase(when=_any_filled(firm), then=company)])
    # A row with neither name goes to the organizations, so that none is dropped.
    has_firm, has_person = _any_filled(firm), _any_filled(person)
    is_row_id_used = row_id and find_local_id(of_contact, system) is None
    return [
        Part("organization", f"{has_firm} OR NOT ({has_person})", [r.column.name for r in of_person], names),
        Part(
            "person",
            has_person,
            [r.column.name for r in of_company if not (r is row_id and is_row_id_used)],
            company=company,
        ),
    ]


def _names_a_person(reading: Reading) -> bool:
    if reading.meaning in ("given_name", "family_name") and reading.by_name:
        return bool(reading.column.values)
    is_whole = reading.meaning in ("name", "person_name") and reading.column.mean_words >= 1.5
    return (
        is_whole
        and (person_share(reading.column) >= 0.2 or _is_about(reading, {"contact"}))
        and (not names_businesses(reading.column))
    )
