import json
import logging
import re
import sqlite3
from collections import defaultdict

import pytest

from mdm.api.guard import guarded_router
from mdm.api.logs import JsonLines
from mdm.model.access import GRANTS
from mdm.services.access.tokens import create_token, revoke_token
from mdm.services.live.writer import Writer

pytestmark = pytest.mark.slow

ROOT = "http://testserver"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def every_route(client):
    for route in client.app.routes:
        path = route.path_format.format_map(defaultdict(lambda: "1", entity_type="person", system="clinic"))
        yield route, next(iter(route.methods)), ROOT + path


def test_a_route_without_a_rule_cannot_be_added():
    with pytest.raises(TypeError, match="must have one Rule"):
        guarded_router("Loose").get("/loose")(lambda euid: euid)


def test_every_route_but_the_health_check_and_the_capabilities_needs_a_token(client):
    for route, method, url in every_route(client):
        for header in ("", "Bearer", "Bearer mdm_wrong", "Basic cm9vdDo="):
            response = client.request(method, url, headers={"Authorization": header}, content="{not json")
            assert response.status_code == (200 if route.path in ("/healthz", "/readyz", "/fhir/metadata") else 401), (
                url
            )


@pytest.mark.parametrize("role", GRANTS)
def test_a_role_reaches_exactly_what_it_is_granted(client, hub, role):
    headers = bearer(create_token(hub, "someone", role))
    for route, method, url in every_route(client):
        status = client.request(method, url, headers=headers).status_code
        assert status < 500
        assert (status == 403) == (route.rule.permission not in {None, *GRANTS[role].permissions}), url


def test_a_reader_changes_nothing_and_a_writer_decides_nothing(client):
    for route, method, _ in every_route(client):
        if method != "GET" and route.rule.permission in GRANTS["reader"].permissions:
            others = {"search_view", "post_query", "standardize_record", "score_records"}
            fhir = {"fhir_search_by_form", "fhir_match", "fhir_pix_by_body", "fhir_export_by_body", "fhir_export_end"}
            assert route.name in {"match", "get_keys", "search", "look_up", *others, *fhir}
        if (
            re.search("merge$|split|undo|decide|locks|queue/(hold|replay)", route.path)
            and route.name != "merge_records"
        ):
            assert route.rule.permission not in GRANTS["writer"].permissions


def test_a_writer_can_be_limited_to_its_system(client, hub, people):
    headers, ann = bearer(create_token(hub, "front desk", "writer", ["clinic"])), people["ann"]
    assert client.put("/records/clinic/1", json=ann, headers=headers).status_code == 200
    assert client.put("/records/lab/1", json=ann, headers=headers).status_code == 403
    assert client.delete("/records/lab/1", headers=headers).status_code == 403
    of_no_system = bearer(create_token(hub, "any desk", "writer"))
    assert client.post("/records/clinic/1/merge", json={"survivor": "2"}, headers=of_no_system).status_code == 403
    changes = [{"system": system, "local_id": "2", "values": ann} for system in ("clinic", "lab")]
    assert client.post("/batch", json={"changes": changes}, headers=headers).status_code == 403
    assert client.get("/records/clinic/2").status_code == 404


def test_a_token_is_stored_as_a_digest_and_revoked_at_once(client, hub, mdm):
    token = mdm("token", "create", "crm", "--role", "reader", hub=hub.folder).stdout
    assert re.fullmatch(r"mdm_[\w-]{43}\n", token)
    assert client.get("/events", headers=bearer(token.strip())).status_code == 200
    assert token.strip() not in "".join(sqlite3.connect(hub.folder / "index.queue.db").iterdump())
    revoke_token(hub, "crm")
    assert client.get("/events", headers=bearer(token.strip())).status_code == 401
    assert re.search(r"crm +reader .*revoked", mdm("token", "list", hub=hub.folder).stdout)


@pytest.mark.parametrize(
    ("path", "body", "status", "detail"),
    [
        ("/match", "{", 400, "not JSON"),
        ("/match", '{"given": NaN}', 400, "not JSON"),
        ("/match", '{"given": "\\ud800"}', 400, "not JSON"),
        ("/match", b'{"given": "\xe9"}', 400, "not JSON"),
        ("/match", '{"a":' * 17 + "1" + "}" * 17, 400, "nested deeper"),
        ("/match", "[" * 100_000, 400, "nested deeper"),
        ("/match", json.dumps({"given": "x" * 2**20}), 413, "1 MiB"),
        ("/match", iter([b" " * 2**20, b"{}"]), 413, "1 MiB"),
        ("/match", "[]", 422, "dictionary"),
        ("/batch", json.dumps({"changes": [{"system": "lab", "local_id": "1"}] * 10_001}), 413, "at most 10000"),
        ("/records/clinic/a%00b/deactivate", "", 400, "NUL"),
        ("/records/clinic/b%ff%fe/deactivate", "", 400, "UTF-8"),
        ("/records/clinic/b/deactivate?reason=%e9", "", 400, "UTF-8"),
        ("/entities/1/merge", '{"eiud": "2"}', 422, "body.eiud"),
        ("/nothing", "", 404, "no such route"),
        ("/events", "", 405, "takes GET"),
        (f"{ROOT}/api/v1/persn/match", "{}", 404, "Did you mean 'person'"),
    ],
    ids=lambda value: str(value)[:12] if isinstance(value, str | int) else "",
)
def test_bad_requests_get_a_problem_document(client, path, body, status, detail):
    response = client.post(path, content=body)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status
    assert detail in response.json()["detail"]


def test_logs_and_metrics_hold_no_personal_data(client, people, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "mdm")
    client.put("/records/clinic/Quigley?reason=Quigley", json=people["ann"]).raise_for_status()
    client.get("/search?q=Quigley").raise_for_status()
    client.get(f"{ROOT}/api/v1/Quigley/events")

    def choke(*_):
        raise ValueError(people["ann"]["family"])

    monkeypatch.setattr(Writer, "apply", choke)
    failed = client.put("/records/clinic/2", json=people["ann"])
    assert failed.status_code == 500
    lines = [JsonLines().format(record) for record in caplog.records if record.name.startswith("mdm")]
    metrics = client.get(f"{ROOT}/metrics").text
    assert "Quigley" not in "".join([*lines, metrics, failed.text])
    expected = {"method": "PUT", "route": "/api/v1/{entity_type}/records/{system}/{local_id}", "actor": "root"}
    assert json.loads(lines[0]).items() >= expected.items()
    assert any("ValueError" in line and failed.headers["x-request-id"] in line for line in lines)
    assert 'mdm_writes_total{entity_type="person",outcome="created"}' in metrics
