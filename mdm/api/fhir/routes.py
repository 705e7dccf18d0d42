"""The routes under /fhir. The CapabilityStatement describes them, so OpenAPI does not."""

import re
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from starlette.routing import Match
from starlette.types import Scope

from mdm.api.fhir import exporting
from mdm.api.fhir.answers import base_of, bundle, prefers, version_headers, written
from mdm.api.fhir.bundles import answer_bundle
from mdm.api.fhir.capabilities import capabilities
from mdm.api.fhir.formats import BASE, JSON, XML, from_xml, media_type, parameter, respond
from mdm.api.guard import DEEPEST, GuardedRoute, parse_json, read_body
from mdm.api.rules import LARGEST_BODY, Master, Public, Rule
from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import Bundle, Parameters, Patient
from mdm.interfaces.fhir import operations
from mdm.interfaces.fhir.criteria import token
from mdm.interfaces.fhir.domains import euid_of
from mdm.interfaces.fhir.patients import Patients, patient_type, with_identifiers_of
from mdm.interfaces.fhir.searching import PatientSearch, Query, criteria_in, domains_asked
from mdm.interfaces.fhir.writing import PatientWriter, delete_where, version_in
from mdm.model.access import Permission

LARGEST_PAGE, LARGEST_BUNDLE = 200, 32 << 20

_GRADE = "http://hl7.org/fhir/StructureDefinition/match-grade"


class _Route(GuardedRoute):
    """FHIR's URLs may end in a slash."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches({**scope, "path": scope["path"].removesuffix("/")})


async def _acceptable(request: Request) -> None:
    if not media_type(request) and not request.scope["path"].endswith("/$export-file"):
        raise FhirError(406, "not-supported", f"The answer can be {JSON} or {XML}, of FHIR 4.0.")


def _patients(request: Request, master: Master) -> Patients:
    return Patients(master, request.state.caller)


async def _body(request: Request) -> bytes:
    if re.search(r"(?i)turtle|fhirversion=\"?[^4\"]", request.headers.get("content-type", "")):
        raise FhirError(415, "not-supported", f"The body can be {JSON} or {XML}, of FHIR 4.0.")
    return await read_body(request, LARGEST_BUNDLE if request.scope["path"].rstrip("/") == BASE else LARGEST_BODY)


Reading = Annotated[Patients, Depends(_patients), Rule(Permission.READ)]
Writing = Annotated[Patients, Depends(_patients), Rule(Permission.WRITE)]
Body = Annotated[bytes, Depends(_body)]

router = APIRouter(prefix=BASE, route_class=_Route, include_in_schema=False, dependencies=[Depends(_acceptable)])


@router.get("/metadata")
def fhir_capabilities(request: Request, master: Public) -> Response:
    """The `CapabilityStatement`."""
    patient_type(master)
    return respond(request, capabilities(base_of(request)))


@router.post("")
def fhir_bundle(request: Request, patients: Writing, body: Body) -> Response:
    """A batch or transaction Bundle."""
    return respond(request, answer_bundle(patients, Bundle.parse(_resource(body))))


@router.get("/Patient")
def fhir_search(request: Request, patients: Reading) -> Response:
    """Searches for Patients."""
    return _search(request, patients, request.query_params.multi_items())


@router.post("/Patient/_search")
def fhir_search_by_form(request: Request, patients: Reading, body: Body) -> Response:
    """The same with a form, which keeps names out of a proxy's log."""
    if body and "x-www-form-urlencoded" not in request.headers.get("content-type", ""):
        raise FhirError(415, "not-supported", "Send the parameters as application/x-www-form-urlencoded.")
    form = parse_qsl(body.decode(errors="replace"))
    request.state.form = dict(form)
    return _search(request, patients, [*request.query_params.multi_items(), *form])


@router.post("/Patient/$match")
def fhir_match(request: Request, patients: Reading, body: Body) -> Response:
    """The Patients that some details may be, with scores and grades."""
    sent = _resource(body)
    if isinstance(sent, dict) and sent.get("resourceType") == "Patient":
        sent = {"resourceType": "Parameters", "parameter": [{"name": "resource", "resource": sent}]}
    given = Parameters.parse(sent).named("resource", "onlyCertainMatches", "count")
    if len(given["resource"]) != 1:
        raise FhirError(400, "required", "Give one parameter named resource, with the Patient to match.")
    count = next((parameter.value_integer for parameter in given["count"]), 10)
    flags = [parameter.value_boolean for parameter in given["onlyCertainMatches"]]
    if count is None or count < 1 or None in flags:
        raise FhirError(400, "value", "count takes a valueInteger of 1 or more, and onlyCertainMatches a valueBoolean.")
    found = operations.match(patients, Patient.parse(given["resource"][0].resource), any(flags), count)
    entries = [
        (
            candidate.patient,
            {
                "extension": [{"url": _GRADE, "valueCode": candidate.grade}],
                "mode": "match",
                "score": round(candidate.score, 6),
            },
        )
        for candidate in found
    ]
    return bundle(request, patients, len(found), entries, {"self": f"{base_of(request)}/Patient/$match"}, {})


@router.get("/Patient/$ihe-pix")
def fhir_pix(request: Request, patients: Reading) -> Response:
    """A person's other identifiers."""
    sources = [token(written) for written in request.query_params.getlist("sourceIdentifier")]
    return _pix(request, patients, sources, request.query_params.getlist("targetSystem"))


@router.post("/Patient/$ihe-pix")
def fhir_pix_by_body(request: Request, patients: Reading, body: Body) -> Response:
    """The same, with `Parameters` as the body."""
    given = Parameters.parse(_resource(body)).named("sourceIdentifier", "targetSystem", "_format")
    request.state.form = {"_format": next((parameter.text for parameter in given["_format"]), "")}
    sources = [
        (known.system, known.value or "")
        if (known := parameter.value_identifier)
        else token(parameter.value_string or "")
        for parameter in given["sourceIdentifier"]
    ]
    return _pix(
        request,
        patients,
        sources,
        [parameter.value_uri or parameter.value_string or "" for parameter in given["targetSystem"]],
    )


@router.get("/Patient/$export")
def fhir_export(request: Request, patients: Reading) -> Response:
    """Starts a bulk export of the golden patients."""
    return _export(request, patients, request.query_params.multi_items())


@router.post("/Patient/$export")
def fhir_export_by_body(request: Request, patients: Reading, body: Body) -> Response:
    """The same, with `Parameters` as the body."""
    given = Parameters.parse(_resource(body)).parameter if body else []
    return _export(request, patients, [*request.query_params.multi_items(), *((one.name, one.text) for one in given)])


@router.get("/Patient/$export-status")
def fhir_export_status(request: Request, patients: Reading) -> Response:
    """The export's manifest, which is ready at once."""
    return JSONResponse(exporting.manifest(patients, base_of(request), request.query_params.get("_since", "")))


@router.delete("/Patient/$export-status")
def fhir_export_end(_: Reading) -> Response:
    """Does nothing, since an export keeps no files."""
    return Response(status_code=202)


@router.get("/Patient/$export-file")
def fhir_export_file(request: Request, patients: Reading) -> Response:
    """One of the manifest's files."""
    since, after, through = (request.query_params.get(name, "") for name in ("_since", "_after", "_through"))
    if not re.fullmatch("[0-9]{1,18} [0-9]{1,18}", f"{after} {through}"):
        raise FhirError(400, "value", "Ask for a file by its URL in the manifest.")
    return Response(exporting.export_file(patients, since, int(after), int(through)), media_type=exporting.NDJSON)


@router.get("/Patient/{euid}")
def fhir_read(request: Request, patients: Reading, euid: str) -> Response:
    """A Patient. 410 once all its records are deleted."""
    patient = patients.read(euid)
    return respond(request, patient, headers=version_headers(patient.get("meta", {})))


@router.get("/Patient/{euid}/_history/{version}")
def fhir_read_version(request: Request, patients: Reading, euid: str, version: str) -> Response:
    """The same, if that is the Patient's present version."""
    patient = patients.read(euid)
    if patient.get("meta", {}).get("versionId") != version:
        raise FhirError(404, "not-found", "Only a Patient's present version is served.")
    return respond(request, patient, headers=version_headers(patient.get("meta", {})))


@router.post("/Patient")
def fhir_create(request: Request, patients: Writing, body: Body) -> Response:
    """Adds a record."""
    unless = criteria_in(parse_qsl(re.sub(r"^[^=]*\?", "", request.headers.get("if-none-exist", ""))))
    return written(request, patients, PatientWriter(patients, Patient.parse(_resource(body))).create(unless))


@router.put("/Patient")
def fhir_update_where(request: Request, patients: Writing, body: Body) -> Response:
    """Adds or replaces the record that an identifier names, or edits the one Patient found."""
    writer, query = (
        PatientWriter(patients, Patient.parse(_resource(body))),
        criteria_in(request.query_params.multi_items()),
    )
    return written(request, patients, writer.update_where(query, version_in(request.headers.get("if-match", "*"))))


@router.put("/Patient/{euid}")
def fhir_update(request: Request, patients: Writing, euid: str, body: Body) -> Response:
    """Makes an edit in the Patient's records."""
    sent = Patient.parse(_resource(body))
    if euid_of(sent.id or "") != euid_of(euid):
        raise FhirError(400, "invalid", "The body's id must be the one in the URL.")
    return written(
        request, patients, PatientWriter(patients, sent).update(euid, version_in(request.headers.get("if-match", "*")))
    )


@router.delete("/Patient")
def fhir_delete_where(request: Request, patients: Writing) -> Response:
    """Deletes the record that an identifier names."""
    return written(request, patients, delete_where(patients, criteria_in(request.query_params.multi_items())))


def _export(request: Request, patients: Patients, asked: Query) -> Response:
    status = exporting.status_url(patients, base_of(request), asked, prefers(request, "handling=lenient"))
    return Response(status_code=202, headers={"Content-Location": status})


def _resource(body: bytes) -> Any:
    return from_xml(body, DEEPEST) if body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") else parse_json(body)


def _search(request: Request, patients: Patients, query: Query) -> Response:
    criteria, options = criteria_in(query, prefers(request, "handling=lenient")), dict(query)
    count, after = options.get("_count") or "20", options.get("_after") or "0"
    if not re.fullmatch("[0-9]{1,18} [0-9]{1,18}", f"{count} {after}"):
        raise FhirError(400, "value", "_count and _after are whole numbers.")
    size = 0 if options.get("_summary") == "count" else min(int(count), LARGEST_PAGE)
    page = PatientSearch(patients).page(criteria, int(after), size)
    shaping = [(name, value) for name in ("_format", "_pretty") if (value := parameter(request, name))]
    kept = [*criteria, *shaping, ("_count", str(size))]
    first = f"{base_of(request)}/Patient?{urlencode(kept)}"
    links = {"self": f"{first}&_after={after}" if int(after) else first, "first": first}
    if page.next_after:
        links["next"] = f"{first}&_after={page.next_after}"
    found, domains = patients.show("search", page.euids).values(), domains_asked(criteria)
    entries = [
        (with_identifiers_of(candidate, domains) if domains else candidate, {"mode": "match"}) for candidate in found
    ]
    return bundle(request, patients, page.total, entries, links, page.warnings)


def _pix(request: Request, patients: Patients, sources: list[tuple[str | None, str]], targets: list[str]) -> Response:
    if len(sources) != 1 or len(targets) > LARGEST_PAGE:
        raise FhirError(400, "required", f"Give one sourceIdentifier, and at most {LARGEST_PAGE} of targetSystem.")
    targets = [uri for target in targets for uri in target.split(",") if uri]
    return respond(request, operations.cross_reference(patients, base_of(request), *sources[0], targets))
