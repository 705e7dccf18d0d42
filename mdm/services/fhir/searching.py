"""Search for Patients."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, select

from mdm.services.fhir.criteria import PARAMETERS, TEXTS, Criteria, all_of, any_of, split, token, unescaped
from mdm.services.fhir.domains import euid_of
from mdm.services.fhir.errors import FhirError
from mdm.services.fhir.patients import Patients
from mdm.services.fhir.resources import Json
from mdm.services.fhir.to_patient import demographics
from mdm.services.live.layouts import nameable
from mdm.services.search.searcher import LONGEST_TEXT
from mdm.services.search.segments import Ids
from mdm.store import schema

MOST_VALUES = 100
MOST_COMPARED_EXACTLY = 2000

_ELEMENTS = {
    "name": ("text", "family", "given", "prefix", "suffix"),
    "address": ("text", "line", "city", "state", "postalCode", "country"),
    "family": ("family",), "given": ("given",), "address-city": ("city",), "address-state": ("state",),
    "address-postalcode": ("postalCode",), "address-country": ("country",),
}  # fmt: skip
_entities, _records = schema.entities.c, schema.records.c

Query = Sequence[tuple[str, str]]


class Page(NamedTuple):
    total: int
    euids: list[str]
    next_after: int | None


def is_supported(parameter: str) -> bool:
    name, _, modifier = parameter.partition(":")
    return name in PARAMETERS and (not modifier or (modifier == "exact" and name in _ELEMENTS))


class Search:
    """Nothing here is audited: it gives only EUIDs."""

    def __init__(self, patients: Patients) -> None:
        self._patients = patients

    def page(self, query: Query, after: int = 0, count: int = 20) -> Page:
        """All parameters must hold, and any of the values of each. Entities come in the order of their numbers."""
        choices = [(name, [own for own in split(value, ",") if own.strip()]) for name, value in query]
        values = [own for _, values in choices for own in values]
        if len(values) > MOST_VALUES or any(len(own) > LONGEST_TEXT for own in values):
            raise FhirError(
                400, "too-costly", f"A search takes at most {MOST_VALUES} values of {LONGEST_TEXT} characters."
            )
        if not (criteria := self._criteria):
            return Page(0, [], None)
        sets = [
            any_of(self._meeting(criteria, name.partition(":")[0], own) for own in values) for name, values in choices
        ]
        found = all_of(sets) if sets else criteria.everyone()
        for name, values in choices:
            if name.endswith(":exact"):
                found = self._exactly(found, name.removesuffix(":exact"), set(map(unescaped, values)))
        rest = found[found > after]
        return Page(
            len(found),
            list(self._euids(rest[:count]).values()),
            int(rest[count - 1]) if 0 < count < len(rest) else None,
        )

    def identified(self, uri: str | None, value: str) -> list[str]:
        """The EUIDs of the first few entities that an identifier leads to."""
        found = self._identified(self._criteria, uri, value) if self._criteria and value else any_of([])
        return list(self._euids(found[:10]).values())

    def knows(self, uri: str) -> bool:
        """Whether the URI is in the settings, or a record has come with it."""
        domains = self._patients.domains
        if domains.knows(uri) or not (self._criteria and domains.own_system and nameable(uri)):
            return domains.knows(uri)
        query = select(_records.record_id).where(_records.local_id > f"{uri}|", _records.local_id < f"{uri}}}")
        with self._patients.live.database.reading() as connection:
            return connection.scalar(query.where(_records.system == domains.own_system).limit(1)) is not None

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
            return self._numbers(_entities.euid.in_(asked))
        if name != "active":
            return criteria.meeting(name, value)
        if value not in ("true", "false"):
            raise FhirError(400, "value", "active is true or false.")
        if value == "true":
            return criteria.everyone()
        return self._numbers((_entities.status == "inactive") | _entities.survivor_id.is_not(None))

    def _identified(self, criteria: Criteria, uri: str | None, value: str) -> Ids:
        domains = self._patients.domains
        if not nameable(f"{uri}{value}"):
            return any_of([])
        if not value:
            if system := domains.system(uri):
                return self._holders((_records.system == system) & (_records.status == "active"))
            raise FhirError(400, "not-supported", "Give the identifier's value. Only a system's records can be listed.")
        found = [
            criteria.holding([own for own in domains.of_issuer if uri is None or own == domains.issuer(uri)], value)
        ]
        if uri in (None, domains.euid) and (euid := self._leads_to(value)):
            found.append(self._numbers(_entities.euid == euid))
        if uri is None:
            found.append(self._holders(_records.local_id == value))
        elif record := domains.record(uri, value):
            found.append(self._holders((_records.system == record.system) & (_records.local_id == record.local_id)))
        return any_of(found)

    def _exactly(self, found: Ids, name: str, wanted: set[str]) -> Ids:
        """The index knows only standard forms."""
        if len(found) > MOST_COMPARED_EXACTLY:
            raise FhirError(400, "too-costly", f"Over {MOST_COMPARED_EXACTLY:,} Patients are near. Narrow the search.")
        patients, euids = self._patients, self._euids(found)
        views = patients.live.entities(patients.entity_type, list(euids.values()))

        def texts(euid: str) -> Iterator[str]:
            for record in (own for own in views[euid].records if own.status == "active"):
                details = demographics(patients.layout, record.values, [record])
                yield from _texts(details.get("name" if TEXTS[name].kind == "person_name" else "address", ()), name)

        return np.array([n for n, euid in euids.items() if euid in views and wanted & set(texts(euid))], np.int64)

    def _leads_to(self, euid: str) -> str | None:
        view = self._patients.live.entities(self._patients.entity_type, [euid]).get(euid)
        return view.euid if view else None

    def _numbers(self, condition: ColumnElement[bool]) -> Ids:
        query = select(_entities.entity_id).where(condition, _entities.entity_type == self._patients.entity_type)
        with self._patients.live.database.reading() as connection:
            return np.fromiter(connection.scalars(query), np.int64)

    def _holders(self, condition: ColumnElement[bool]) -> Ids:
        query = select(_records.entity_id).where(condition, _records.entity_type == self._patients.entity_type)
        with self._patients.live.database.reading() as connection:
            return np.fromiter(connection.scalars(query.where(_records.entity_id.is_not(None))), np.int64)

    def _euids(self, numbers: Ids) -> dict[int, str]:
        if not numbers.size:
            return {}
        query = select(_entities.entity_id, _entities.euid).where(_entities.entity_id.in_(numbers.tolist()))
        with self._patients.live.database.reading() as connection:
            return {row.entity_id: row.euid for row in connection.execute(query.order_by(_entities.entity_id))}


def _texts(items: Iterable[Json], parameter: str) -> Iterator[str]:
    for item in items:
        for name in _ELEMENTS[parameter]:
            value = item.get(name, [])
            yield from [value] if isinstance(value, str) else value
