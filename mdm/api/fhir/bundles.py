"""Batch and transaction Bundles."""

import re
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import parse_qsl

from mdm.api.bodies import counted
from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import Bundle, Entry, Json, Patient, element, outcome
from mdm.interfaces.fhir.domains import euid_of, resource_id
from mdm.interfaces.fhir.patients import Patients
from mdm.interfaces.fhir.searching import PatientSearch, criteria_in
from mdm.interfaces.fhir.writing import Change, PatientWriter, Written, delete_where, named_by, version_in
from mdm.model.access import ForbiddenError, Permission
from mdm.services.live.commands import RecordId
from mdm.services.live.errors import RefusedError
from mdm.services.live.outcomes import Outcome
from mdm.services.queue.admission import HeldError, Queued

_LARGEST_PAGE = 200
_REFUSALS = {
    "not_found": (404, "not-found"), "stale": (412, "conflict"), "conflict": (409, "conflict"),
    "rejected": (422, "business-rule"), "vetoed": (422, "business-rule"),
}  # fmt: skip
_ORDER = ("DELETE", "POST", "PUT", "GET")
"""In which FHIR has a transaction's entries taken."""


def answer_bundle(patients: Patients, bundle: Bundle) -> Json:
    responses = _transaction(patients, bundle.entry) if bundle.type == "transaction" else _batch(patients, bundle.entry)
    return element(resourceType="Bundle", type=f"{bundle.type}-response", entry=responses)


def _batch(patients: Patients, entries: list[Entry]) -> list[Json]:
    """As if each entry were sent by itself, in order. Plain writes in a row share a commit."""
    responses: list[Json] = []
    waiting: dict[RecordId, tuple[Written, Change]] = {}

    def commit() -> None:
        answers = patients.index.batch(change for _, change in waiting.values()) if waiting else []
        for (written, _), answer in zip(waiting.values(), answers, strict=True):
            try:
                responses.append(_response(patients, written.answered([answer])))
            except (FhirError, RefusedError) as error:
                responses.append(_failure(error))
        waiting.clear()

    for entry in entries:
        written, change = _plain_write(patients, entry)
        if written.record and change and written.record not in waiting:
            waiting[written.record] = written, change
        else:
            commit()
            responses.append(_alone(patients, entry))
    commit()
    return responses


def _plain_write(patients: Patients, entry: Entry) -> tuple[Written, Change | None]:
    """Has a change only if the entry puts one record, and depends on no other."""
    request, changes = entry.request, list[Change]()
    with suppress(FhirError, RefusedError, ForbiddenError):  # It gets its refusal when it is sent alone.
        patient_id, query = _target(entry)
        by_local_id = request.method == "PUT" and not patient_id and named_by(patients, criteria_in(query))
        if (by_local_id or request.method == "POST") and not request.if_none_exist and request.if_match == "*":
            written = _write(patients, entry, changes)
            if [change["kind"] for change in changes] == ["put"]:
                return written, changes[0]
    return Written(None), None


def _alone(patients: Patients, entry: Entry) -> Json:
    try:
        is_read = entry.request.method == "GET"
        return _read(patients, entry) if is_read else _response(patients, _write(patients, entry, None))
    except (FhirError, RefusedError, ForbiddenError) as error:
        if isinstance(error, ForbiddenError):
            patients.master.access.audit(patients.caller, "denied", patients.entity_type, what="fhir_bundle")
        return _failure(error)


def _failure(error: FhirError | RefusedError | ForbiddenError) -> Json:
    fault = _as_fhir(error)
    return {"response": {"status": _status(fault.status), "outcome": outcome("error", fault.issue, [str(fault)])}}


def _transaction(patients: Patients, entries: list[Entry]) -> list[Json]:
    """Every write is worked out on the index as it is, and one commit takes all of them or none."""
    planned: dict[int, tuple[Written, list[Change]]] = {}
    owners: dict[object, int] = {}
    order = sorted(range(len(entries)), key=lambda place: _ORDER.index(entries[place].request.method))
    for place in order:
        try:
            changes: list[Change] = []
            if entries[place].request.method == "GET":
                _read(patients, entries[place])  # One that fails must stop the writes.
            else:
                planned[place] = _write(patients, entries[place], changes), changes
            names = {(change["system"], change["local_id"]) for change in changes if "local_id" in change}
            if any(owners.setdefault(name, place) != place for name in names):
                raise FhirError(400, "duplicate", "Another entry writes the same record.")
        except (FhirError, RefusedError) as error:
            raise _in_entry(place, error) from None
    try:
        outcomes = iter(patients.index.together([change for _, changes in planned.values() for change in changes]))
    except HeldError:
        raise FhirError(503, "transient", "The queue is held, and takes no transaction. Send a batch.") from None
    for place, (written, changes) in planned.items():
        written.answers = [next(outcomes) for _ in changes]
        for answer in written.answers:
            try:
                written.euid = (answer.or_raise() if isinstance(answer, Outcome) else answer).euid or written.euid
            except RefusedError as error:
                raise _in_entry(place, error) from None
    return [
        _response(patients, planned[place][0]) if place in planned else _alone(patients, entry)
        for place, entry in enumerate(entries)
    ]


def _target(entry: Entry) -> tuple[str | None, list[tuple[str, str]]]:
    """A Patient's id, if the URL has one, and the query."""
    path, _, query = entry.request.url.partition("?")
    if not (found := re.search(r"(?:^|/)Patient(?:/([A-Za-z0-9.-]+))?/?$", path)):
        raise FhirError(404, "not-supported", "An entry's URL is Patient, Patient/ID or Patient?QUERY.")
    return found[1], parse_qsl(query)


def _read(patients: Patients, entry: Entry) -> Json:
    patients.caller.require(Permission.READ)
    patient_id, query = _target(entry)
    if patient_id:
        return {"resource": patients.read(patient_id), "response": {"status": _status(200)}}
    page = PatientSearch(patients).page(criteria_in(query), count=_LARGEST_PAGE)
    found = [{"resource": patient} for patient in patients.show("search", page.euids).values()]
    resource = element(resourceType="Bundle", type="searchset", total=page.total, entry=found)
    return {"resource": resource, "response": {"status": _status(200)}}


def _write(patients: Patients, entry: Entry, plan: list[Change] | None) -> Written:
    (patient_id, query), request = _target(entry), entry.request
    if request.method == "DELETE":
        return delete_where(patients, [] if patient_id else criteria_in(query), plan)
    writer = PatientWriter(patients, sent := Patient.parse(entry.resource), plan)
    if request.method == "POST":
        return writer.create(criteria_in(parse_qsl(re.sub(r"^[^=]*\?", "", request.if_none_exist))))
    if not patient_id:
        return writer.update_where(criteria_in(query), version_in(request.if_match))
    if euid_of(sent.id or "") != euid_of(patient_id):
        raise FhirError(400, "invalid", "The resource's id must be the one in the URL.")
    return writer.update(patient_id, version_in(request.if_match))


def _response(patients: Patients, written: Written) -> Json:
    results = [counted(patients.index, answer).outcome for answer in written.answers]
    notes = [f"Stored with the ticket {answer.ticket}." for answer in written.answers if isinstance(answer, Queued)]
    notes += ["The update looks like another person, and waits for a steward."] * ("held" in results)
    status, remarks = 202 if notes else 201 if written.is_new else 200, [*notes, *written.warnings]
    return {
        "response": element(
            status=_status(status),
            location=written.euid and f"Patient/{resource_id(written.euid)}",
            outcome=outcome("warning", "informational", remarks) if remarks else None,
        )
    }


def _status(number: int) -> str:
    return f"{number} {HTTPStatus(number).phrase}"


def _as_fhir(error: FhirError | RefusedError | ForbiddenError) -> FhirError:
    if isinstance(error, FhirError):
        return error
    status, issue = _REFUSALS[error.code] if isinstance(error, RefusedError) else (403, "forbidden")
    return FhirError(status, issue, str(error))


def _in_entry(place: int, error: FhirError | RefusedError) -> FhirError:
    fault = _as_fhir(error)
    return FhirError(fault.status, fault.issue, f"Nothing was written. Bundle.entry[{place}]: {fault}")
