"""`Patient/$match`, and IHE's `$ihe-pix`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.from_patient import read_patient
from mdm.connectors.patients.resources import Json, Patient, element
from mdm.interfaces.fhir.domains import euid_of
from mdm.interfaces.fhir.patients import Patients, reference
from mdm.interfaces.fhir.searching import PatientSearch
from mdm.standardize.text import compact

MOST_MATCHES = 200


class Match(NamedTuple):
    patient: Json
    score: float
    grade: str


def match(patients: Patients, sought: Patient, only_certain: bool, count: int) -> list[Match]:
    """Best first. `certain` is what a write would join, and the other grades are what it would send to review."""
    values, domains = read_patient(patients.layout, sought).values, patients.domains
    ids = [
        identifier
        for identifier in sought.identifier
        if identifier.system and identifier.value and not domains.issuer(identifier.system)
    ]
    if not any(values.values()) and not ids:
        raise FhirError(400, "required", "The Patient has nothing to match on. Give a name, birthDate or identifier.")
    candidates = patients.index.match(values, limit=MOST_MATCHES) if any(values.values()) else []
    graded = {
        candidate.euid: (
            candidate.probability,
            "certain" if candidate.verdict == "match" else "probable" if candidate.probability >= 0.5 else "possible",
        )
        for candidate in candidates
        if candidate.verdict != "no_match"
    }
    # A local id is no evidence to the matcher, and may be mistyped. It is certain only where nothing else was sent.
    search, scores = PatientSearch(patients), {candidate.euid: candidate.probability for candidate in candidates}
    named = {euid for identifier in ids for euid in search.identified(identifier.system, identifier.value or "")}
    for euid in sorted(named - graded.keys()):
        alone = not any(values.values()) and len(named) == 1
        graded[euid] = (1.0, "certain") if alone else (scores.get(euid, 0.0), "possible")
    for euid in _may_be_twins(
        patients, sought, [euid for euid in graded.keys() - named if graded[euid][1] == "certain"]
    ):
        graded[euid] = (graded[euid][0], "probable")
    euids = sorted(graded, key=lambda euid: (graded[euid][1] != "certain", -graded[euid][0]))
    if only_certain:
        certain = [euid for euid in euids if graded[euid][1] == "certain"]
        euids = certain if len(certain) == 1 and named <= set(certain) else []
    return [Match(patient, *graded[euid]) for euid, patient in patients.show("match", euids[:count]).items()]


def _may_be_twins(patients: Patients, sought: Patient, euids: Sequence[str]) -> Iterator[str]:
    """Where the hub has no field to tell the matcher of a multiple birth, those with no given name of the Patient's."""
    is_multiple = sought.multiple_birth_integer or sought.multiple_birth_boolean
    if is_multiple and euids and not patients.layout.of("multiple_birth"):
        wanted = {compact(name.given[0] or "") for name in sought.name if name.given}
        for euid, view in patients.live.entities(patients.entity_type, euids).items():
            names = patients.details(view).get("name", ())
            if wanted.isdisjoint(compact(name["given"][0]) for name in names if "given" in name):
                yield euid


def cross_reference(patients: Patients, base: str, uri: str | None, value: str, targets: Sequence[str]) -> Json:
    """The statuses and the words of the errors are those of IHE's transaction ITI-83."""
    domains = patients.domains
    if by_id := uri == base:
        uri, value = domains.euid, euid_of(value.removeprefix("Patient/"))
    if not uri or not value:
        raise FhirError(400, "required", "sourceIdentifier must be SYSTEM|VALUE.")
    search = PatientSearch(patients)
    euids = search.identified(uri, value)
    if not euids and not search.knows(uri):
        raise FhirError(400, "code-invalid", "sourceIdentifier Assigning Authority not found")
    if any(target != base and not search.knows(target) for target in targets):
        raise FhirError(403, "code-invalid", "targetSystem not found")
    if len(euids) > 1:
        raise FhirError(409, "multiple-matches", "Several Patients hold that identifier. Ask by a local id.")
    for euid, patient in patients.show("search", euids).items():
        is_deprecated = not domains.issuer(uri) and (uri, value) not in map(_pair, patient["identifier"])
        if is_deprecated or not patient["active"]:
            break
        source = (domains.of_issuer.get(domains.issuer(uri) or ""), compact(value))
        others = [
            identifier
            for identifier in patient["identifier"]
            if (by_id or _pair(identifier) != (uri, value))
            and (identifier["system"], compact(identifier["value"])) != source
            if not targets or identifier["system"] in targets
        ]
        parameters = [{"name": "targetIdentifier", "valueIdentifier": other} for other in others]
        if not by_id and (not targets or base in targets):
            parameters.append(
                {"name": "targetId", "valueReference": {"reference": f"{base}/{reference(euid)['reference']}"}}
            )
        return element(resourceType="Parameters", parameter=parameters)
    raise FhirError(404, "not-found", "sourceIdentifier Patient Identifier not found")


def _pair(identifier: Json) -> tuple[str, str]:
    return identifier["system"], identifier["value"]
