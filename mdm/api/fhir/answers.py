"""Patients, bundles and the results of writes, as responses."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from email.utils import format_datetime
from urllib.parse import quote, urlencode
from uuid import uuid4

from fastapi import Request, Response

from mdm.api.bodies import counted
from mdm.api.fhir.formats import BASE, respond
from mdm.connectors.patients.resources import Json, element, outcome
from mdm.interfaces.fhir.domains import resource_id
from mdm.interfaces.fhir.patients import Patients
from mdm.interfaces.fhir.writing import Written
from mdm.services.queue.admission import Queued

_HELD = "The queue is held, so writes that wait in it are not shown. During a first load, nobody is."


def base_of(request: Request) -> str:
    return (request.app.state.index.hub.config.access.url or str(request.base_url)).rstrip("/") + BASE


def prefers(request: Request, preference: str) -> bool:
    return preference.lower() in request.headers.get("prefer", "").lower().replace(" ", "").replace('"', "")


def version_headers(meta: Json) -> dict[str, str]:
    headers = {"ETag": f'W/"{meta["versionId"]}"'} if meta else {}
    if "lastUpdated" in meta:
        headers["Last-Modified"] = format_datetime(datetime.fromisoformat(meta["lastUpdated"]), usegmt=True)
    return headers


def bundle(
    request: Request,
    patients: Patients,
    total: int,
    entries: Sequence[tuple[Json, Json]],
    links: Mapping[str, str],
    warnings: Mapping[str, str],
) -> Response:
    """Each entry is a Patient and its `search`. Each warning has its type of issue."""
    base = base_of(request)
    listed = [
        {"fullUrl": f"{base}/Patient/{resource['id']}", "resource": resource, "search": how}
        for resource, how in entries
    ]
    for text, issue in {**warnings, **({_HELD: "incomplete"} if patients.master.queue_state().held else {})}.items():
        note = outcome("warning", issue, [text])
        listed.append({"fullUrl": uuid4().urn, "resource": note, "search": {"mode": "outcome"}})
    resource = element(
        resourceType="Bundle",
        id=str(uuid4()),
        type="searchset",
        timestamp=datetime.now(UTC).isoformat(timespec="milliseconds"),
        total=total,
        link=[{"relation": relation, "url": url} for relation, url in links.items()],
        entry=listed,
    )
    return respond(request, resource)


def written(request: Request, patients: Patients, result: Written) -> Response:
    base, headers = base_of(request), dict[str, str]()
    outcomes = dict.fromkeys(counted(patients.index, answer).outcome for answer in result.answers)
    if result.warnings:  # Most clients ask for the Patient, which has no room for them.
        headers["Warning"] = f'199 - "{quote(" ".join(result.warnings)[:1000], safe=" ,.:;()[]")}"'

    def report(text: str) -> Json:
        resource = outcome("information", "informational", [text])
        resource["issue"] += outcome("warning", "informational", result.warnings)["issue"]
        return resource

    if tickets := [answer.ticket for answer in result.answers if isinstance(answer, Queued)]:
        headers["Content-Location"] = f"{base.removesuffix(BASE)}/api/v1/queue/tickets/{tickets[-1]}"
        text = f"Stored with the ticket {tickets[-1]}. The queue is held, and it will be applied at the replay."
        if result.record:
            query = urlencode({"identifier": _as_token(patients.domains.identifier(**dict(result.record)))})
            text += f" Patient?{query} then finds it."
        return respond(request, report(text), 202, headers)
    if "held" in outcomes:
        return respond(request, report("The update looks like another person, and waits for a steward."), 202, headers)
    if not result.euid:
        return respond(request, report(", ".join(outcomes) or "unchanged"), 200, headers)
    status, address = 201 if result.is_new else 200, f"{base}/Patient/{resource_id(result.euid)}"
    resource = report(f"{', '.join(outcomes) or 'unchanged'}: Patient/{resource_id(result.euid)}")
    if not (prefers(request, "return=minimal") or prefers(request, "return=OperationOutcome")):
        resource = patients.read(resource_id(result.euid))
        headers |= version_headers(resource.get("meta", {}))
    else:
        headers |= version_headers(patients.meta(result.euid))
    headers["Location"] = f"{address}/_history/{headers['ETag'][3:-1]}" if "ETag" in headers else address
    if prefers(request, "return=minimal"):
        return Response(status_code=status, headers=headers)
    return respond(request, resource, status, headers)


def _as_token(identifier: Json) -> str:
    value = "".join(f"\\{character}" if character in "\\,|$" else character for character in identifier["value"])
    return f"{identifier['system']}|{value}"
