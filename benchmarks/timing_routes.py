"""The recipes of everything.py for the HTTP API."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import httpx
from live import API
from timing_inventory import Routes
from timing_rig import CHANGES, Rig

from mdm.services.access.tokens import create_token
from mdm.store import schema

_MINUTE = timedelta(minutes=1)


class Caller:
    def __init__(self, rig: Rig, routes: Routes, address: str) -> None:
        self.rig, self._routes = rig, routes
        headers = {"Authorization": f"Bearer {create_token(rig.master.hub, uuid4().hex, 'admin')}"}
        self._client = httpx.Client(base_url=address, headers=headers, timeout=600)

    def __call__(self, method: str, path: str, body: object = None, variant: str = "", **more: Any) -> Any:
        """A path with no slash before it is below the entity type's."""
        path = path if path.startswith("/") else f"{API}/{path}"
        with self.rig.timing(*self._routes.of(method, path), variant):
            answer = self._client.request(method, path, json=body, **more)
            if not answer.is_success:
                raise RuntimeError(f"{method} {path}: {answer.text}")
        return (
            answer.json() if re.search("[/+]json", answer.headers.get("content-type", "")) and answer.content else None
        )

    def add(self, row: dict[str, str] | None = None) -> tuple[str, str]:
        """The new record's local id and EUID."""
        row = (row or self.rig.stranger()) | {"id": uuid4().hex}
        return row["id"], self("PUT", f"records/lab/{row['id']}", row)["euid"]


def reading(call: Caller) -> None:
    one, other = call.rig.someone(), call.rig.someone().euid
    entity, text = f"entities/{one.euid}", f"{one.data['given_name']} {one.data['family_name']}"
    for path in (
        "/healthz", "/readyz", "/openapi.json", "/metrics", "/api/v1/status", "/api/v1/queue", "/api/v1/subscribers",
        "/api/v1/views", "/api/v1/queries", f"records/clinic/{one.local_id}", entity, f"{entity}/matches",
        f"{entity}/judgements", f"{entity}/history", f"{entity}/sent", f"{entity}/export", f"{entity}/compare/{other}",
        f"{entity}/preview-merge/{other}", "events", "duplicates", "held-updates", "dead-letters", "erasures",
        f"{entity}/groups", "legal-holds", f"search?q={quote(text)}",
    ):  # fmt: skip
        call("GET", path)
    call("POST", "search", {"q": text})
    call("POST", "lookup", {"value": one.data["ssn"] or "123-45-6789"})
    for path in ("match", "keys", "standardize"):
        call("POST", path, one.data)
    call("POST", "score", {"a": one.data, "b": call.rig.someone().data})
    view = "/api/v1/views/partner"
    call("GET", view + "?format=csv")
    call("GET", f"{view}/entities/{call('GET', f'{view}/entities')['entities'][-1]['euid']}")
    call("GET", f"{view}/search?q={quote(text)}")
    call("POST", f"{view}/search", {"q": text})
    call("GET", f"/api/v1/queries/orders_of?euid={one.euid}")
    call("POST", "/api/v1/queries/orders_of", {"parameters": {"euid": other}})


def writing(call: Caller) -> None:
    (first, euid), (second, other) = call.add(), call.add()
    call("POST", f"entities/{euid}/merge", {"euid": other})
    call("POST", f"entities/{max(euid, other)}/unmerge")
    call("PUT", f"entities/{euid}/locks/person_name", {"record": {"system": "lab", "local_id": first}})
    call("DELETE", f"entities/{euid}/locks/person_name")
    record = f"records/lab/{second}"
    call("POST", f"{record}/merge", {"survivor": first})
    for change in ("unmerge", "deactivate", "reactivate"):
        call("POST", f"{record}/{change}")
    call("DELETE", record)
    rows = [call.rig.stranger() for _ in range(CHANGES)]
    changes = [{"system": "lab", "local_id": row["id"], "values": row} for row in rows]
    call("POST", "batch", {"changes": changes}, f"{CHANGES} records")


def deciding(call: Caller) -> None:
    rig = call.rig
    for decision in ("undo", "confirm"):
        call.add(row := rig.stranger())
        local_id, euid = call.add(row)
        call("POST", f"matches/{rig.newest(schema.assumed_matches.c.match_id)}/{decision}")
    call("POST", f"entities/{euid}/split", {"records": [{"system": "lab", "local_id": local_id}]})
    call("PUT", f"records/lab/{local_id}", rig.stranger() | {"id": local_id}, "an update that is held")
    call("POST", f"held-updates/{rig.newest(schema.held_updates.c.hold_id)}/decide", {"decision": "discard"})
    doubt = call("GET", "duplicates")["duplicates"][0]["duplicate_id"]
    transaction = call("POST", f"duplicates/{doubt}/decide", {"decision": "same"})["transaction_id"]
    call("GET", f"transactions/{transaction}")
    call("POST", f"transactions/{transaction}/undo")


def operating(call: Caller) -> None:
    call("POST", "/api/v1/queue/hold")
    row = call.rig.stranger()
    call("GET", f"/api/v1/queue/tickets/{call('PUT', 'records/lab/' + row['id'], row, 'queued')['ticket']}")
    call("POST", "/api/v1/queue/replay")
    first, second = call.rig.dead_letters()
    call("POST", f"dead-letters/{first}/resend")
    call("DELETE", f"dead-letters/{second}")
    call("POST", "/api/v1/subscribers/paused/snapshot")
    call("POST", "/api/v1/subscribers/paused/rewind", {"version": 0})
    call("POST", "/api/v1/subscribers/paused/retry")


def fhir(call: Caller) -> None:
    one = call.rig.someone()
    patient, source = call("GET", f"/fhir/Patient/{one.euid}"), f"urn:mdm:system:clinic|{one.local_id}"
    call("GET", "/fhir/metadata")
    call("GET", f"/fhir/Patient/{one.euid}/_history/{patient['meta']['versionId']}")
    call("GET", f"/fhir/Patient?family={quote(one.data['family_name'])}", variant="by name")
    call("GET", "/fhir/Patient?gender=female", variant="by gender")
    call("POST", "/fhir/Patient/_search", data={"identifier": source})
    call("POST", "/fhir/Patient/$match", {key: patient[key] for key in ("resourceType", "name", "birthDate")})
    call("GET", f"/fhir/Patient/$ihe-pix?sourceIdentifier={source}")
    parameter = [{"name": "sourceIdentifier", "valueString": source}]
    call("POST", "/fhir/Patient/$ihe-pix", {"resourceType": "Parameters", "parameter": parameter})
    call("PUT", f"/fhir/Patient/{one.euid}", patient | {"telecom": [{"system": "phone", "value": "937-555-0142"}]})
    named = f"?identifier=urn:mdm:system:lab|{uuid4().hex}"
    for method, query in (("POST", ""), ("PUT", named)):
        row = call.rig.stranger()
        name = [{"family": row["lname"], "given": [row["fname"]]}]
        call(method, f"/fhir/Patient{query}", {"resourceType": "Patient", "name": name, "birthDate": "1984-02-29"})
    call("DELETE", f"/fhir/Patient{named}")


def fhir_in_bulk(call: Caller) -> None:
    for kind in ("batch", "transaction"):
        entries = [
            {
                "request": {"method": "PUT", "url": f"Patient?identifier=urn:mdm:system:lab|{row['id']}"},
                "resource": {"resourceType": "Patient", "name": [{"family": row["lname"], "given": [row["fname"]]}]},
            }
            for row in (call.rig.stranger() for _ in range(CHANGES))
        ]
        call("POST", "/fhir", {"resourceType": "Bundle", "type": kind, "entry": entries}, f"a {kind} of {CHANGES}")
    export = "/fhir/Patient/$export"
    call("POST", export)
    for variant, since in (("everyone", ""), ("since a minute ago", f"{datetime.now(UTC) - _MINUTE:%FT%TZ}")):
        call("GET", f"{export}?_since={since}", variant=variant)
        file = call("GET", f"{export}-status?_since={since}", variant=variant)["output"][0]["url"]
        call("GET", f"{export}-file?{file.partition('?')[2]}", variant=variant)
    call("DELETE", f"{export}-status")


def grouping(call: Caller) -> None:
    call.add()
    call("GET", "group-events", variant="after a write")


def erasing(call: Caller) -> None:
    euid = call.rig.someone().euid
    call("DELETE", f"legal-holds/{call('POST', f'entities/{euid}/legal-holds', {'reason': 'Case 1'})['id']}")
    erasure = call("POST", f"entities/{euid}/erase")["id"]
    call("GET", f"erasures/{erasure}")
    call("POST", f"erasures/{erasure}/lift")


REPEATED = (reading, writing, deciding, operating, fhir, grouping)
ONCE = (fhir_in_bulk, erasing)
