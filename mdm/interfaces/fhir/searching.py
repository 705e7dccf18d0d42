"""Search for Patients."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import Json
from mdm.interfaces.fhir.criteria import (
    PARAMETERS,
    TEXTS,
    Criteria,
    all_of,
    any_of,
    date_parts,
    split,
    token,
    unescaped,
)
from mdm.interfaces.fhir.domains import euid_of
from mdm.interfaces.fhir.patients import Patients
from mdm.interfaces.fhir.to_patient import demographics, extensions
from mdm.services.live.layouts import nameable
from mdm.stewardship.search.searcher import LONGEST_TEXT
from mdm.stewardship.search.segment_files import Ids
from mdm.store import schema
from mdm.store.database import Connection
from mdm.store.entities import Span, entities_changed, entities_not_in_use, euids_of
from mdm.store.records import holders_of
from mdm.store.rows import read_column

MOST_VALUES = 100
MOST_COMPARED_EXACTLY = 2000

_ELEMENTS = {
    "name": ("text", "family", "given", "prefix", "suffix"),
    "address": ("text", "line", "city", "state", "postalCode", "country"),
    "family": ("family",), "given": ("given",), "address-city": ("city",), "address-state": ("state",),
    "address-postalcode": ("postalCode",), "address-country": ("country",), "mothersMaidenName": ("valueString",),
}  # fmt: skip
# These shape the answer and choose nobody. A server may give more elements than were asked for.
_SHAPING = ("_format", "_pretty", "_count", "_after", "_summary", "_elements", "_total", "_totalMethod")

Query = Sequence[tuple[str, str]]


class Page(NamedTuple):
    total: int
    euids: list[str]
    next_after: int | None
    warnings: dict[str, str]


def is_supported(parameter: str) -> bool:
    """A modifier that is not supported is always refused, since FHIR forbids ignoring one."""
    name, _, modifier = parameter.partition(":")
    if name in PARAMETERS and modifier and (modifier != "exact" or name not in _ELEMENTS):
        raise FhirError(
            400, "not-supported", f"{name} takes {'only :exact as a' if name in _ELEMENTS else 'no'} modifier."
        )
    return name in PARAMETERS


def criteria_in(query: Query, lenient: bool = False) -> Query:
    """An ignored parameter would give other people than were asked for, so that is done only on request."""
    asked = [(name, value) for name, value in query if name not in _SHAPING and value.strip(", ")]
    if not lenient and (unknown := [name for name, _ in asked if not is_supported(name)]):
        known = f"These are: {', '.join(PARAMETERS)}."
        raise FhirError(400, "not-supported", f"The parameter {unknown[0][:50]!r} is not supported. {known}")
    return [(name, value) for name, value in asked if is_supported(name)]


def domains_asked(query: Query) -> set[str]:
    """IHE's ITI-78 shows only the identifiers of the domains that are given with no value."""
    tokens = (token(alternative) for name, value in query if name == "identifier" for alternative in split(value, ","))
    return {uri for uri, value in tokens if uri and not value}


class PatientSearch:
    """Nothing here is audited: it gives only EUIDs."""

    def __init__(self, patients: Patients) -> None:
        self._patients = patients

    def page(self, query: Query, after: int = 0, count: int = 20) -> Page:
        found = self.found(query)
        rest = found[found > after]
        return Page(
            len(found),
            list(self.euids(rest[:count]).values()),
            int(rest[count - 1]) if 0 < count < len(rest) else None,
            self._criteria.warnings if self._criteria else {},
        )

    def found(self, query: Query) -> Ids:
        """All parameters must hold, and any of the values of each. Entities come in the order of their numbers."""
        choices = [
            (name, [alternative for alternative in split(value, ",") if alternative.strip()]) for name, value in query
        ]
        values = [value for _, values in choices for value in values]
        if len(values) > MOST_VALUES or any(len(value) > LONGEST_TEXT for value in values):
            raise FhirError(
                400, "too-costly", f"A search takes at most {MOST_VALUES} values of {LONGEST_TEXT} characters."
            )
        if not (criteria := self._criteria):
            return any_of([])
        sets = [
            any_of(self._meeting(criteria, name.partition(":")[0], value) for value in values)
            for name, values in choices
        ]
        found = all_of(sets) if sets else criteria.everyone()
        for name, values in choices:
            if name.endswith(":exact"):
                found = self._exactly(found, name.removesuffix(":exact"), set(map(unescaped, values)))
        return found

    def exported(self, since: str, among: range | None = None) -> Ids:
        """The Patients that have changed since a time or, with none, the active ones. `among` has entities' numbers."""
        if since:
            return np.sort(self._numbers(entities_changed, spans=_spans(f"ge{since}"), among=among))
        found = self.found([])
        return found if among is None else found[(found >= among.start) & (found < among.stop)]

    def identified(self, uri: str | None, value: str) -> list[str]:
        """The EUIDs of the first few entities that an identifier leads to."""
        found = self._identified(self._criteria, uri, value) if self._criteria and value else any_of([])
        return list(self.euids(found[:10]).values())

    def knows(self, uri: str) -> bool:
        """Whether the URI is in the settings, or a record has come with it."""
        domains = self._patients.domains
        if domains.knows(uri) or not (self._criteria and domains.own_system and nameable(uri)):
            return domains.knows(uri)
        with self._patients.live.database.reading() as connection:
            return bool(holders_of(connection, limit=1, **self._of_domain(uri)))

    def _of_domain(self, uri: str) -> dict[str, Any]:
        domains = self._patients.domains
        return {"system": system} if (system := domains.system(uri)) else {"system": domains.own_system, "prefix": uri}

    @cached_property
    def _criteria(self) -> Criteria | None:
        patients = self._patients
        searchable = patients.master.searcher.ranking(patients.entity_type)
        return searchable and Criteria(patients.layout, *searchable, patients.mask.hidden)

    def _meeting(self, criteria: Criteria, name: str, value: str) -> Ids:
        if name == "identifier":
            return self._identified(criteria, *token(value))
        if name == "_id":
            asked = [euid for euid in [euid_of(value.strip())] if self._leads_to(euid)]
            return self._numbers(_with_euids, euid=asked)
        if name == "_lastUpdated":
            return self._numbers(entities_changed, spans=_spans(value))
        if name != "active":
            return criteria.meeting(name, value)
        if value not in ("true", "false"):
            raise FhirError(400, "value", "active is true or false.")
        if value == "true":
            return criteria.everyone()
        return self._numbers(entities_not_in_use)

    def _identified(self, criteria: Criteria, uri: str | None, value: str) -> Ids:
        domains = self._patients.domains
        if not nameable(f"{uri}{value}"):
            return any_of([])
        if not value:
            return self._in_domain(criteria, uri or "")
        found = [
            criteria.holding(
                [issuer for issuer in domains.of_issuer if uri is None or issuer == domains.issuer(uri)], value
            )
        ]
        if uri in (None, domains.euid) and (euid := self._leads_to(value)):
            found.append(self._numbers(_with_euids, euid=euid))
        if uri is None:
            found.append(self._numbers(holders_of, local_id=value))
        elif record := domains.record(uri, value):
            found.append(self._numbers(holders_of, system=record.system, local_id=record.local_id))
        return any_of(found)

    def _in_domain(self, criteria: Criteria, uri: str) -> Ids:
        domains = self._patients.domains
        if not self.knows(uri):
            criteria.warnings["targetSystem not found"] = "not-found"  # IHE's words.
        if issuer := domains.issuer(uri):
            return criteria.holding_any(issuer)
        if uri == domains.euid:
            return criteria.everyone()
        return self._numbers(holders_of, status="active", **self._of_domain(uri))

    def _exactly(self, found: Ids, name: str, wanted: set[str]) -> Ids:
        """The index knows only standard forms."""
        if len(found) > MOST_COMPARED_EXACTLY:
            raise FhirError(400, "too-costly", f"Over {MOST_COMPARED_EXACTLY:,} Patients are near. Narrow the search.")
        patients, euids = self._patients, self.euids(found)
        views = patients.live.entities(patients.entity_type, list(euids.values()))

        def texts(euid: str) -> Iterator[str]:
            records = [record for record in views[euid].records if record.status == "active"]
            for values in (views[euid].golden, *(record.values for record in records)):
                if name in TEXTS:
                    details = demographics(patients.layout, values, records)
                    yield from _texts(details.get("address" if "address" in name else "name", ()), name)
                else:
                    yield from _texts(extensions(patients.layout, values), name)

        return np.array([n for n, euid in euids.items() if euid in views and wanted & set(texts(euid))], np.int64)

    def _leads_to(self, euid: str) -> str | None:
        view = self._patients.live.entities(self._patients.entity_type, [euid]).get(euid)
        return view.euid if view else None

    def _numbers(self, find: Callable[..., Iterable[int]], **wanted: Any) -> Ids:
        with self._patients.live.database.reading() as connection:
            found = find(connection, entity_type=self._patients.entity_type, **wanted)
            return np.fromiter(filter(None, found), np.int64)

    def euids(self, numbers: Ids) -> dict[int, str]:
        with self._patients.live.database.reading() as connection:
            return euids_of(connection, numbers.tolist())


def _with_euids(connection: Connection, **wanted: Any) -> Sequence[int]:
    return read_column(connection, schema.entities.c.entity_id, **wanted)


def _spans(value: str) -> list[Span]:
    """A value stands for the whole of its last part, such as a day or a second. With no zone, it is in UTC."""
    prefix, year, month, day, time = date_parts("_lastUpdated", value)
    try:
        # The + of a zone comes as a space from a client that does not escape it.
        start = datetime.fromisoformat(f"{year}-{month or '01'}-{day or '01'}{time.replace(' ', '+')}")
        start = start.astimezone(UTC) if start.tzinfo else start.replace(tzinfo=UTC)
        if day:
            clock = re.split("[-+ Z]", time)[0]
            seconds = 10.0 ** -len(clock[10:16]) if len(clock) > 6 else 60 if clock else 86_400
            end = start + timedelta(seconds=seconds)
        else:
            end = (start + timedelta(31 if month else 366)).replace(day=1)
    except (ValueError, OverflowError):
        raise FhirError(400, "value", "_lastUpdated is a date, or a time such as 2030-01-31T09:30:00Z.") from None
    spans: dict[str, list[Span]] = {
        "lt": [(None, start)], "eb": [(None, start)], "le": [(None, end)], "eq": [(start, end)],
        "gt": [(end, None)], "sa": [(end, None)], "ge": [(start, None)], "ne": [(None, start), (end, None)],
    }  # fmt: skip
    return spans[prefix]


def _texts(items: Iterable[Json], parameter: str) -> Iterator[str]:
    for item in items:
        for name in _ELEMENTS[parameter]:
            value = item.get(name, [])
            yield from [value] if isinstance(value, str) else value
