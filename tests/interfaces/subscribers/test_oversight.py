"""The dashboard, and who was sent what: on the pages, over HTTP and on the command line."""

import json

import pytest
from starlette.testclient import TestClient
from typer.testing import CliRunner

from mdm.api.app import create_app
from mdm.cli.main import app
from mdm.interfaces.subscribers.ledger import list_sent
from mdm.services.access.tokens import create_token


@pytest.fixture
def scene(office, make_receiver):
    crm, dead = make_receiver(), make_receiver()
    dead.answer = lambda _: 503
    office.configure(views={"names": {"fields": ["family", "ssn"], "local_ids": "all"}})
    office.subscribe(crm=crm.settings | {"view": "names"}, dead=dead.settings)
    ann, bob = office.put("a/1", "ann"), office.put("a/2", "bob")
    office.deliver()
    office.index.merge(ann, bob)
    office.deliver()
    accounts = office.master.access.accounts
    cookies = {"mdm_session": accounts.start_session(accounts.create("noor", ["steward"]).name)}
    headers = {"authorization": f"Bearer {create_token(office.master.hub, 'root', 'admin')}"}
    return TestClient(create_app(office.master), cookies=cookies, headers=headers), crm, ann, bob


def test_a_dead_subscriber_shows_on_the_dashboard_and_in_the_metrics(scene):
    client, *_ = scene
    assert "The subscriber dead is failing, and its changes are kept for it." in client.get("/").text
    assert "The webhook answered 503." in client.get("/subscribers").text
    _, dead = client.get("/api/v1/subscribers").json()["subscribers"]
    assert (dead["state"], dead["failures"], dead["messages"], dead["waiting_events"] > 0) == ("failing", 2, 0, True)
    assert 'mdm_subscriber_failures{direction="out",name="dead"} 2.0' in client.get("/metrics").text


def test_a_subscriber_that_is_down_is_described_in_words_with_its_next_try(office, scene, receiver, free_port):
    client, *_ = scene
    office.subscribe(down={"webhook": receiver.settings["webhook"] | {"url": f"http://127.0.0.1:{free_port}/hook"}})
    office.put("a/3", "cy")
    assert office.deliver() == {"down": "The webhook could not be reached: Connection refused."}
    failure = office.standing("down")
    assert f"next at {failure.retry_at:%T} UTC" in client.get("/subscribers").text


def test_a_steward_lists_who_was_sent_what(office, scene):
    client, _, ann, bob = scene
    sent = client.get(f"/api/v1/person/entities/{ann}/sent").json()["sent"]
    of_crm = [
        (message["type"], message["euid"], message["fields"], message["masked"])
        for message in sent
        if message["subscriber"] == "crm"
    ]
    shown = ["family"], ["ssn"]
    assert of_crm == [
        ("updated", ann, *shown),
        ("merged", bob, [], []),
        ("created", bob, *shown),
        ("created", ann, *shown),
    ]
    assert {(message["subscriber"], message["tries"], bool(message["acknowledged_at"])) for message in sent} == {
        ("crm", 1, True), ("dead", 2, False),
    }  # fmt: skip
    page = client.get(f"/entities/person/{ann}/sent").text
    assert (page.count("Not acknowledged"), page.count("view names")) == (2, 4)
    assert f"/entities/person/{ann}/sent" in client.get(f"/entities/person/{ann}").text
    printed = CliRunner().invoke(app, ["--hub", str(office.folder), "subscribers", "sent", ann, "--json"])
    assert [*map(json.loads, printed.stdout.splitlines())] == sent
    assert client.get("/api/v1/person/entities/404/sent").status_code == 404


def test_what_was_sent_during_a_wrong_merge_stays_listed_for_both(office, scene):
    _, _, ann, bob = scene
    office.index.unmerge(bob)
    office.put("a/1", "ann", tier="plain")
    office.deliver()
    sent = list_sent(office.master.live.database, office.master.access.database, "person", bob)
    assert {(message.type, message.euid) for message in sent} == {
        ("created", bob), ("merged", bob), ("updated", ann), ("split", bob),
    }  # fmt: skip
    assert len({message.version for message in sent if message.euid == ann}) == 1


def test_an_operator_rewinds_over_http_and_by_command(office, scene):
    client, crm, *_ = scene
    crm.take()
    assert client.post("/api/v1/subscribers/crm/rewind", json={}).status_code == 422
    assert client.post("/api/v1/subscribers/nobody/snapshot").status_code == 404
    assert client.post("/api/v1/subscribers/crm/rewind", json={"version": 0}).status_code == 200
    office.deliver()
    again = [message["type"] for message in crm.take()]
    assert again == ["rewound", "created", "created", "merged", "updated"]
    for command in (["subscribers", "rewind", "crm", "--to", "2020-01-01"], ["deliver", "crm", "--once"]):
        assert CliRunner().invoke(app, ["--hub", str(office.folder), *command]).exit_code == 0
    assert [message["type"] for message in crm.take()] == again
    status = CliRunner().invoke(app, ["--hub", str(office.folder), "subscribers", "status"]).stdout
    assert "The webhook answered 503." in status
