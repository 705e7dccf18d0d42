from datetime import UTC, datetime

import pytest

ROOT = "http://testserver"


@pytest.fixture
def hub(make_hub, database_url):
    return make_hub(database_url)


def put(client, name, values):
    response = client.put(f"/records/{name}", json=values)
    assert response.status_code == 200, response.text
    return response.json()


def local_ids(entity):
    return sorted(record["local_id"] for record in entity["records"])


def test_a_record_is_added_matched_read_and_deleted(client, people):
    ann = people["ann"]
    assert client.post("/match", json=ann).json() == {"candidates": []}
    first = put(client, "clinic/a/1", ann)
    assert first["outcome"] == "created"
    assert put(client, "clinic/a/1", ann)["outcome"] == "unchanged"

    in_lab = {"First": "ANNABEL", "Last": "QUIGLEY", "DOB": "03/14/1961", "SSN": 212345671}
    for path, body in (("/match?system=lab", in_lab), ("/match", ann)):
        best = client.post(path, json=body).json()["candidates"][0]
        assert best["euid"] == first["euid"]
        assert best["probability"] > 0.9
        assert sum(step["weight"] for step in best["explanation"]["steps"]) == pytest.approx(best["weight"], abs=0.02)
    assert set(client.post("/keys?system=lab", json=in_lab).json()["keys"]) & set(
        client.post("/keys", json=ann).json()["keys"]
    )

    assert put(client, "lab/7", in_lab)["euid"] == first["euid"]
    assert client.get("/records/lab/7").json()["euid"] == first["euid"]
    entity = client.get(f"/entities/{first['euid']}").json()
    assert (entity["golden"]["city"], local_ids(entity)) == ("Dayton", ["7", "a/1"])

    assert client.post("/records/clinic/a/1/deactivate").json()["outcome"] == "deactivated"
    assert not client.get(f"/entities/{first['euid']}").json()["golden"].get("city")
    assert client.post("/records/clinic/a/1/reactivate").json()["outcome"] == "reactivated"
    assert client.delete("/records/lab/7?reason=entered twice").json()["outcome"] == "deleted"
    assert client.get("/records/lab/7").status_code == 404
    history = client.get(f"/entities/{first['euid']}/history").json()["transactions"]
    last = client.get(f"/transactions/{max(transaction['transaction_id'] for transaction in history)}").json()
    assert (last["actor"], last["reason"], last["kind"]) == ("root", "entered twice", "delete")


def test_merge_split_and_the_feed(client, people):
    ann, bob = (put(client, f"clinic/{name}", people[name])["euid"] for name in ("ann", "bob"))
    before = datetime.now(UTC).isoformat()
    assert client.get(f"/entities/{ann}/compare/{bob}").json()["probability"] < 0.1
    assert local_ids(client.get(f"/entities/{ann}/preview-merge/{bob}").json()) == ["ann", "bob"]
    stale = client.post(f"/entities/{bob}/merge", json={"euid": ann, "seen": {ann: 0}})
    assert (stale.status_code, stale.json()["code"]) == (409, "stale")

    merged = client.post(f"/entities/{bob}/merge", json={"euid": ann}).json()
    assert (merged["euid"], local_ids(merged)) == (ann, ["ann", "bob"])
    assert client.get(f"/entities/{bob}").json()["euid"] == ann
    assert local_ids(client.get(f"/entities/{ann}?as_of={before}").json()) == ["ann"]
    assert client.get(f"/entities/{ann}/judgements").json()["judgements"][0]["same"]
    assert client.post(f"/entities/{bob}/unmerge").json()["euid"] == bob

    client.post(f"/entities/{bob}/merge", json={"euid": ann}).raise_for_status()
    split = client.post(f"/entities/{ann}/split", json={"records": [{"system": "clinic", "local_id": "bob"}]}).json()
    assert split["euid"] != ann
    assert local_ids(split) == ["bob"]

    xref, cursor = {}, 0
    while (page := client.get(f"/events?after={cursor}&limit=3").json())["events"]:
        xref |= {event["local_id"]: event["euid"] for event in page["events"] if event["kind"] == "linked"}
        cursor = page["next"]
    assert xref == {"ann": ann, "bob": split["euid"]}


def test_a_steward_locks_undoes_and_merges_records(client, people):
    euid = put(client, "clinic/1", people["ann"])["euid"]
    put(client, "clinic/2", people["ann"])
    locked = client.put(f"/entities/{euid}/locks/phone", json={"values": {"phone": "937-555-2000"}}).json()
    assert locked["golden"]["phone"] == "(937) 555-2000"
    assert client.delete(f"/entities/{euid}/locks/phone").json()["golden"]["phone"] == people["ann"]["phone"]

    [match] = client.get(f"/entities/{euid}/matches").json()["assumed_matches"]
    parted = client.post(f"/matches/{match['match_id']}/undo").json()
    assert len(client.get(f"/entities/{euid}").json()["records"]) == 1
    client.post(f"/transactions/{parted['transaction_id']}/undo").raise_for_status()
    assert len(client.get(f"/entities/{euid}").json()["records"]) == 2

    client.post("/records/clinic/2/merge", json={"survivor": "1"}).raise_for_status()
    assert client.get("/records/clinic/2").json()["merged_into"] == "1"
    client.post("/records/clinic/2/unmerge").raise_for_status()
    assert client.get("/records/clinic/2").json()["status"] == "active"


def test_reviews_are_listed_and_decided(client, people):
    ann = people["ann"]
    euid = put(client, "clinic/1", ann)["euid"]
    put(client, "clinic/twin", ann | {"given": "Rosalind", "ssn": None})
    [duplicate] = client.get("/duplicates").json()["duplicates"]
    client.post(f"/duplicates/{duplicate['duplicate_id']}/decide", json={"decision": "different"}).raise_for_status()
    assert client.get("/duplicates").json() == {"duplicates": [], "next": 0}

    assert put(client, "clinic/1", people["bob"])["outcome"] == "held"
    [held] = client.get("/held-updates").json()["held_updates"]
    client.post(f"/held-updates/{held['hold_id']}/decide", json={"decision": "discard"}).raise_for_status()
    assert client.get(f"/entities/{euid}").json()["golden"]["family"] == "Quigley"


def test_a_refused_change_does_not_stop_its_batch(client, people):
    changes = [
        {"system": "clinic", "local_id": "1", "values": people["ann"]},
        {"system": "clinic", "local_id": "2", "values": {"given": "Nobody"}},
        {"system": "morgue", "local_id": "3", "values": people["bob"]},
        {"system": "clinic", "local_id": "4"},
        {"system": "clinic", "local_id": 5, "values": people["ann"]},
        {"kind": "delete", "system": "clinic", "local_id": "1"},
    ]
    results = client.post("/batch", json={"changes": changes}).json()["results"]
    assert [result["outcome"] for result in results] == [
        "created",
        "refused",
        "refused",
        "refused",
        "matched",
        "deleted",
    ]
    assert all(result["reasons"] for result in results[1:4])
    assert client.get(f"{ROOT}/api/v1/status").json()["person"]["records"] == 1


def test_the_queue_and_its_dead_letters(client, people):
    assert client.post(f"{ROOT}/api/v1/queue/hold").json()["held_by"] == "operator"
    good = client.put("/records/clinic/1", json=people["ann"])
    bad = client.put("/records/clinic/2", json=people["bob"] | {"family": ""})
    gone = client.delete("/records/clinic/9")
    assert [answer.status_code for answer in (good, bad, gone)] == [202] * 3
    assert good.json() == {"euid": None, "outcome": "queued", "ticket": 1}
    assert client.get("/records/clinic/1").status_code == 404
    assert 'mdm_queued{entity_type="person"} 3.0' in client.get(f"{ROOT}/metrics").text

    def statuses():
        return [client.get(f"{ROOT}/api/v1/queue/tickets/{ticket}").json()["status"] for ticket in (1, 2)]

    assert statuses() == ["queued", "queued"]
    client.post(f"{ROOT}/api/v1/queue/replay").raise_for_status()
    assert statuses() == ["done", "dead"]
    letter, *others = client.get("/dead-letters").json()["dead_letters"]
    assert "family" in letter["problem"]
    assert client.post("/dead-letters/2/resend").status_code == 422
    assert client.post("/dead-letters/2/resend", json={"values": {"family": "Smith"}}).json()["outcome"] == "created"
    for other in others:
        assert client.delete(f"/dead-letters/{other['ticket']}").status_code == 204
    assert client.get("/dead-letters").json()["dead_letters"] == []
    assert client.get("/records/clinic/2").json()["values"]["city"] == "Tulsa"
