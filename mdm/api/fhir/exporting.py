"""FHIR's bulk export. A file is a range of entities that is read when it is fetched, so no copy waits on disk."""

from datetime import UTC, datetime
from urllib.parse import urlencode

from pydantic_core import to_json

from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import Json
from mdm.interfaces.fhir.patients import Patients
from mdm.interfaces.fhir.searching import PatientSearch, Query

NDJSON = "application/fhir+ndjson"

_FILE, _SLICE = 10_000, 500
_FORMATS = (NDJSON, "application/ndjson", "ndjson", "application/fhir ndjson")


def status_url(patients: Patients, base: str, asked: Query, lenient: bool) -> str:
    given = dict(asked)
    if not lenient and (unknown := given.keys() - {"_since", "_type", "_outputFormat", "_format"}):
        raise FhirError(400, "not-supported", f"$export does not take {min(unknown)[:50]!r}.")
    if given.get("_outputFormat", NDJSON) not in _FORMATS:
        raise FhirError(400, "not-supported", f"_outputFormat can only be {NDJSON}.")
    if "Patient" not in ",".join(value for name, value in asked if name == "_type").split(",") and "_type" in given:
        raise FhirError(400, "not-supported", "_type must have Patient, which is all that the hub holds.")
    since = given.get("_since", "")
    PatientSearch(patients).exported(since, among=range(1))  # A wrong time is refused now.
    return f"{base}/Patient/$export-status?{urlencode({'_since': since})}"


def manifest(patients: Patients, base: str, since: str) -> Json:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    numbers = PatientSearch(patients).exported(since).tolist()
    ranges = ((numbers[at] - 1, numbers[at : at + _FILE][-1]) for at in range(0, len(numbers), _FILE))
    queries = (urlencode({"_since": since, "_after": after, "_through": last}) for after, last in ranges)
    return {
        "transactionTime": now,
        "request": f"{base}/Patient/$export" + f"?{urlencode({'_since': since})}" * bool(since),
        "requiresAccessToken": True,
        "output": [{"type": "Patient", "url": f"{base}/Patient/$export-file?{query}"} for query in queries],
        "error": [],
    }


def export_file(patients: Patients, since: str, after: int, through: int) -> bytes:
    search = PatientSearch(patients)
    numbers = search.exported(since, range(after + 1, through + 1))
    if len(numbers) > 2 * _FILE:
        raise FhirError(400, "too-costly", "That file has grown too large. Start the export again.")
    slices = (list(search.euids(numbers[at : at + _SLICE]).values()) for at in range(0, len(numbers), _SLICE))
    return b"".join(to_json(patient) + b"\n" for euids in slices for patient in patients.show("export", euids).values())
