"""Former details, FHIR in bulk and HL7 notifications, on a hub as `mdm init` writes it for people."""

import json
import socket
import threading

import hl7
import pytest
from fastapi.testclient import TestClient
from fhir.resources.R4B.bundle import Bundle
from fhir.resources.R4B.patient import Patient
from hl7_messages import message, pid

from mdm.admin.erasure.erasing import erase
from mdm.admin.init.new_hub import init_hub
from mdm.api.app import create_app
from mdm.interfaces.hl7.receiving import Receiver
from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.model.access import Caller
from mdm.services.access.guard import operator
from mdm.services.access.tokens import create_token
from mdm.services.hub import Hub

pytestmark = pytest.mark.slow

CLINIC = "urn:mdm:system:clinic"
ANN = {
    "given_name": "Annabel", "family_name": "Quigley", "sex": "F", "birth_date": "1961-03-14",
    "address": "12 Larch Court", "city": "Dayton", "postcode": "45402", "phone": "(937) 461-2278",
}  # fmt: skip
MARRIED = ANN | {
    "family_name": "Okonkwo", "address": "900 Harbor Avenue", "city": "Salem", "postcode": "97301",
    "phone": "(503) 362-9140",
}  # fmt: skip


@pytest.fixture
def hub(tmp_path, editing):
    folder = init_hub(tmp_path / "hub", [], entity="person", locale="us").hub.folder
    with editing(folder) as config:
        config["systems"], config["sources"] = {"clinic": {}, "lab": {}}, {}
        config["entity_types"]["person"]["fields"] |= {"order": "birth_order", "deceased": {"type": "code"}}
        config["views"] = {"everyone": {}}
        config["access"] = {"roles": {"desk": {"permissions": ["read"], "hides": ["phone"]}}}
    return Hub.open(folder)


@pytest.fixture
def fhir(hub, index):
    headers = {"Authorization": f"Bearer {create_token(hub, 'root', 'admin')}"}
    with TestClient(create_app(index), base_url="http://testserver/fhir", headers=headers) as client:
        yield client


def former(people, local_id="C1"):
    return {value for row in people.record("clinic", local_id).values["former"] for value in row.values() if value}


def test_former_details_match_are_found_and_are_masked_as_the_present_ones(hub, index, fhir):
    people = index["person"]
    euid = people.put("clinic", "C1", ANN).euid
    assert [people.put("clinic", "C1", MARRIED).outcome for _ in "12"] == ["updated", "unchanged"]
    assert former(people) == {"Annabel", "Quigley", "12 Larch Court", "Dayton", "45402", "(937) 461-2278"}
    assert [hit.euid for hit in people.search("Quigley").hits] == [euid]
    patient = fhir.get(f"/Patient/{euid}").json()
    assert [(name.get("use"), name["family"]) for name in patient["name"]] == [(None, "Okonkwo"), ("old", "Quigley")]
    before = people.record("clinic", "C1").values
    assert fhir.put(f"/Patient/{euid}", json=patient).status_code == 200
    assert people.record("clinic", "C1").values == before
    desk = Caller("desk", "desk", known_roles=hub.config.access.grants)
    assert "Quigley" not in str(index.views.entity(operator(), "everyone", euid))
    assert "2278" not in str(index.access.mask(desk, "person").view(people.entity(euid)))
    neighbour = people.put("lab", "L0", ANN | {"given_name": "Tom", "sex": "M", "birth_date": "1990-01-02"}).euid
    assert [len(group.members) for group in people.groups(neighbour)] == [1]
    assert people.put("lab", "L1", ANN).euid == euid
    people.put("clinic", "C1", ANN)
    assert "Quigley" not in former(people)


@pytest.mark.parametrize(("decision", "is_kept"), [("same", True), ("different", False)])
def test_another_person_s_details_and_a_steward_s_corrections_are_not_kept(index, decision, is_kept):
    people = index["person"]
    people.put("clinic", "C1", ANN)
    people.do("put", system="clinic", local_id="C1", values=ANN | {"city": "Xenia"}, by_steward=True)
    assert former(people) == set()
    people.put("clinic", "C1", MARRIED)
    other = MARRIED | {"given_name": "Tom", "family_name": "Reyes", "sex": "M", "birth_date": "1990-01-02"}
    assert people.put("clinic", "C1", other).outcome == "held"
    people.do("decide_held", hold_id=people.held_updates()[0].hold_id, decision=decision)
    assert bool(former(people) & {"Quigley", "Okonkwo"}) == bool(people.search("Quigley").hits) == is_kept


@pytest.mark.parametrize("given", ["Baby Girl", "Girl A Keisha", "Keishasgirl", "BGKEISHA", "Keisha-BG"])
def test_a_newborn_gets_her_name_without_being_held(index, given):
    people, baby = index["person"], ANN | {"birth_date": "2026-12-01"}
    people.put("clinic", "C1", baby | {"given_name": given})
    assert people.put("clinic", "C1", MARRIED | {"birth_date": "2026-12-01", "given_name": "Nia"}).outcome == "updated"


def patient(given, **more):
    address = [{"line": ["12 Larch Court"], "city": "Dayton", "postalCode": "45402"}]
    details = {"gender": "male", "birthDate": "2001-05-06", "address": address}
    return {"resourceType": "Patient", "name": [{"family": "MCDONALD", "given": [given]}], **details, **more}


def put(local_id, resource):
    return {"resource": resource, "request": {"method": "PUT", "url": f"Patient?identifier={CLINIC}|{local_id}"}}


def test_a_transaction_is_all_or_nothing_and_a_batch_is_not(index, fhir):
    def post(kind, *entries):
        return fhir.post("http://testserver/fhir", json={"resourceType": "Bundle", "type": kind, "entry": entries})

    def statuses(answer):
        Bundle.model_validate(answer.json())
        return [int(entry["response"]["status"][:3]) for entry in answer.json()["entry"]]

    good, refused = put("C1", patient("Ian")), put("C" * 300, patient("Rob"))
    search = {"request": {"method": "GET", "url": "Patient?given=ian"}}
    failed = post("transaction", good, refused)
    assert (failed.status_code, "entry[1]" in failed.text) == (422, True)
    assert fhir.get("/Patient").json()["total"] == 0
    assert post("transaction", good, good).status_code == 400
    done = post("transaction", search, good)
    assert (statuses(done), done.json()["entry"][0]["resource"]["total"]) == ([200, 201], 1)
    other = {"request": {"method": "GET", "url": "Observation/1"}}
    assert statuses(post("batch", refused, put("C2", patient("Zed")), other)) == [422, 201, 404]
    # Entries that share a commit answer as if each had come alone.
    zed, roberta = patient("Zed", birthDate="1950-01-02"), patient("Roberta", gender="female", birthDate="1977-08-09")
    entries = put("C3", roberta), refused, put("C4", roberta), put("C3", roberta), put("C5", zed)
    done = post("batch", *entries, {"request": {"method": "GET", "url": f"Patient?identifier={CLINIC}|C5"}})
    assert (statuses(done), done.json()["entry"][-1]["resource"]["total"]) == ([201, 422, 201, 200, 201, 200], 1)
    places = [entry["response"].get("location") for entry in done.json()["entry"]]
    assert places[0] == places[2] == places[3] != places[4]
    index.hold()
    assert (post("transaction", good).status_code, statuses(post("batch", good))) == (503, [202])


def test_golden_patients_are_exported_and_a_twin_is_never_certain(fhir):
    twin = patient("Jon", multipleBirthInteger=1, deceasedBoolean=True)
    served = fhir.put(f"/Patient?identifier={CLINIC}|C1", json=twin).json()
    assert served["deceasedBoolean"] is True
    assert fhir.get("/Patient", params={"family:exact": served["name"][0]["family"]}).json()["total"] == 1
    grades = [fhir.post("/Patient/$match", json=patient(*sought)).text for sought in (["Jon"], ["Ron"])]
    grades.append(fhir.post("/Patient/$match", json=patient("John", multipleBirthInteger=2)).text)
    grades.append(fhir.post("/Patient/$match", json=patient("John", multipleBirthBoolean=True)).text)
    assert ['"certain"' in text for text in grades] == [True, False, False, False]
    source = {"name": "sourceIdentifier", "valueString": f"{CLINIC}|C1"}
    asked = {"resourceType": "Parameters", "parameter": [source, {"name": "_format", "valueString": "xml"}]}
    assert fhir.post("/Patient/$ihe-pix", json=asked).text.startswith("<Parameters")

    def exported(**query):
        status = fhir.get("/Patient/$export", params=query, headers={"Prefer": "respond-async"})
        files = fhir.get(status.headers["content-location"]).json()["output"]
        texts = (fhir.get(file["url"], headers={"Accept": "application/fhir+ndjson"}).text for file in files)
        return [json.loads(line) for text in texts for line in text.splitlines()]

    assert (exported(), exported(_since="2020-01-01T00:00:00Z")) == ([served], [served])
    assert exported(_since="2999-01-01T00:00:00Z") == []
    Patient.model_validate(served)


def test_an_mllp_subscriber_is_sent_a_message_until_it_accepts_it(hub, index, editing):
    listener, received = socket.create_server(("127.0.0.1", 0)), []

    def receive():
        for code in ("AE", "AA"):
            with listener.accept()[0] as connection:
                received.append(message := hl7.parse(connection.recv(1 << 16).strip(b"\x0b\x1c\r").decode()))
                connection.sendall(b"\x0b" + str(message.create_ack(code)).encode() + b"\x1c\r")

    with editing(hub.folder) as config:
        config["subscribers"] = {"ris": {"mllp": {"host": "127.0.0.1", "port": listener.getsockname()[1]}}}
    euid = index["person"].put("clinic", "C|1", ANN).euid
    with listener:
        threading.Thread(target=receive, daemon=True).start()
        problems = [next(iter(Dispatcher(index).catch_up().values())) for _ in "12"]
    assert ("did not accept" in problems[0], problems[1]) == (True, None)
    assert received[0]["MSH.10"] == received[1]["MSH.10"]
    assert (received[1]["MSH.9.1.2"], received[1]["PID.3"], received[1]["PID.3.2"]) == ("A31", "C|1", euid)


def test_an_erasure_takes_former_details_and_a_dead_letter_under_either_name(hub, index):
    people, receiver = index["person"], Receiver(index)
    euid = people.put("clinic", "C1", ANN).euid
    people.put("clinic", "C1", MARRIED)
    for name in ("Quigley", "Okonkwo"):
        receiver.answer(message("A29", pid("X1", f"{name}^Annabel||19610314|F")).encode(), None, None)
    assert len(index.dead_letters()) == 2
    erase(hub, operator(), [euid])
    assert "Annabel" not in str(index.dead_letters())
    assert people.search("Quigley").hits == []
    stored = b"".join(file.read_bytes() for file in hub.folder.glob("*.db*"))
    assert b"Larch" not in stored
