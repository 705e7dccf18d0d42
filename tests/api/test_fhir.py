"""Every answer is validated: by `fhir.resources`, whose nearest models are R4B, and by `fhirclient`'s of R4 itself."""

import re
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from fhir.resources.R4B import get_fhir_model_class
from fhirclient.models.fhirelementfactory import FHIRElementFactory
from fhirclient.models.patient import Patient
from fhirclient.server import FHIRServer
from lxml import etree

from mdm.api import MasterIndex
from mdm.api.app import create_app
from mdm.interfaces.fhir.patients import patient_type
from mdm.services import queue
from mdm.services.access.audit_search import search_log
from mdm.services.access.tokens import create_token
from mdm.services.hub import Hub
from mdm.store.audit_queries import Mention, Person, Question

pytestmark = pytest.mark.slow

SSN, CLINIC, LAB = "http://hl7.org/fhir/sid/us-ssn", "urn:mdm:system:clinic", "urn:oid:1.2.3.4"
CONFIG = """
locale: us
entity_types:
  person:
    fields:
      given: given_name
      middle: middle_name
      family: family_name
      sex: sex
      born: birth_date
      ssn: {type: identifier, issuer: ssn}
      address: address
      city: city
      state: region
      zip: postcode
      email: email
      mothers_maiden_name: {type: family_name, attribute: mothers_maiden_name}
      twin: multiple_birth
      birth_order: birth_order
      remark: {type: string, match: false}
    children:
      phones: {subtype: use, fields: {use: code, number: phone, note: {type: string, match: false}}}
    cleansing:
      rules: [{field: family, required: true}]
systems: {clinic: {}, lab: {date_order: dmy}, fhir: {}}
fhir: {systems: {lab: "urn:oid:1.2.3.4"}}
access: {roles: {researcher: {permissions: [read], hides: [born]}}}
"""
ANN = {
    "given": "Annabel", "middle": "Rose", "family": "Quigley", "sex": "F", "born": "03/04/1961", "ssn": "212-34-5671",
    "address": "12 Larch Court", "city": "Dayton", "state": "OH", "zip": "45402", "remark": "deaf",
    "phones": [{"use": "cell", "number": "(937) 461-2278", "note": "evenings"}],
}  # fmt: skip
BOB = {"given": "William", "family": "Müller", "sex": "male", "born": "1984-11-02", "email": "Will@mail.test"}
CHO = {
    "resourceType": "Patient",
    "name": [{"family": "O'Brien", "given": ["Chloé", "Mae"]}],
    "telecom": [{"system": "phone", "value": "(503) 362-9140", "use": "home"}],
    "gender": "female",
    "birthDate": "1999-07-23",
    "address": [{"line": ["900 Harbor Avenue"], "city": "Salem", "state": "OR", "postalCode": "97301"}],
}


def validate(answer):
    if not answer.read():
        return
    if "xml" in answer.headers["content-type"]:
        kind = etree.QName(etree.fromstring(answer.content)).localname
        get_fhir_model_class(kind).model_validate_xml(answer.content)
        return
    assert answer.headers["content-type"].startswith(("application/fhir+json", "application/json"))
    resource = answer.json()
    assert not re.search(r'null|\[\]|\{\}|""|••', answer.text)
    assert answer.status_code < 400 or resource["resourceType"] == "OperationOutcome"
    get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    assert FHIRElementFactory.instantiate(resource["resourceType"], resource).as_json() == resource


class Front:
    def __init__(self, folder):
        self.master = MasterIndex(folder)
        self.index, self._app, self._made = self.master[patient_type(self.master)], create_app(self.master), 0
        self.admin = self.client("admin")

    def client(self, role, *systems):
        self._made += 1
        token = create_token(self.master.hub, f"{role}{self._made}", role, systems)
        client = TestClient(self._app, "http://testserver/fhir", headers={"Authorization": f"Bearer {token}"})
        client.event_hooks = {"response": [validate]}
        return client

    def found(self, query):
        answer = self.admin.get(f"/Patient?{query}")
        assert answer.status_code == 200, answer.text
        return ids(answer)

    def log(self, action):
        return search_log(self.master.access.log, Question(action=action), 0, 100)


def ids(answer):
    return [entry["resource"]["id"] for entry in answer.json().get("entry", []) if entry["search"]["mode"] == "match"]


def issue(answer):
    return answer.status_code, answer.json()["issue"][0]["code"]


def matching(patient, **options):
    given = [{"name": n, "valueBoolean" if v is True else "valueInteger": v} for n, v in options.items()]
    return {"resourceType": "Parameters", "parameter": [{"name": "resource", "resource": patient}, *given]}


@pytest.fixture
def database(request):
    return (
        request.getfixturevalue("postgres_url")
        if getattr(request, "param", "") == "postgresql"
        else "sqlite:///index.db"
    )


@pytest.fixture
def front(tmp_path, database):
    (tmp_path / "mdm.yaml").write_text(f"{CONFIG}database: {database}\n")
    front = Front(tmp_path)
    with front.master:
        front.ann = front.index.put("clinic", "C1", ANN).euid
        assert front.index.put("lab", "L/1", ANN | {"born": "04/03/1961", "middle": None}).euid == front.ann
        front.bob = front.index.put("clinic", "C2", BOB).euid
        yield front


def test_a_patient_is_the_golden_record_with_every_id(front):
    answer = front.admin.get(f"/Patient/{front.ann}")
    patient = answer.json()
    assert answer.headers["etag"] == f'W/"{patient.pop("meta")["versionId"]}"'
    assert patient == {
        "resourceType": "Patient",
        "id": front.ann,
        "identifier": [
            {"use": "official", "system": "urn:mdm:euid", "value": front.ann},
            {"system": CLINIC, "value": "C1"},
            {"system": LAB, "value": "L/1"},
            {"system": SSN, "value": "212-34-5671"},
        ],
        "active": True,
        "name": [{"family": "Quigley", "given": ["Annabel", "Rose"]}],
        "telecom": [{"system": "phone", "value": "(937) 461-2278", "use": "mobile"}],
        "gender": "female",
        "birthDate": "1961-03-04",
        "address": [{"line": ["12 Larch Court"], "city": "Dayton", "state": "OH", "postalCode": "45402"}],
    }
    unusable = {"sex": "?", "email": "N/A", "ssn": "999-99-9999"}
    for born, shown in (("1978-12-37", None), ("1978", "1978"), ("May 1978", "1978-05")):
        euid = front.index.put("lab", born, {"family": f"Odd{len(born) * 'y'}", "born": born, **unusable}).euid
        patient = front.admin.get(f"/Patient/{euid}").json()
        assert (patient.get("birthDate"), len(patient["identifier"])) == (shown, 2)
        assert not patient.keys() & {"gender", "telecom"}


def test_merged_patients_are_linked_and_deleted_ones_are_gone(front):
    cho = front.admin.post("/Patient", json=CHO).json()["id"]
    front.index.merge(front.bob, cho)
    front.index.merge(front.ann, front.bob)
    retired = front.admin.get(f"/Patient/{cho}").json()
    assert retired["active"] is False
    assert retired["link"] == [{"other": {"reference": f"Patient/{front.ann}"}, "type": "replaced-by"}]
    links = front.admin.get(f"/Patient/{front.ann}").json()["link"]
    assert links == [{"other": {"reference": f"Patient/{euid}"}, "type": "replaces"} for euid in (front.bob, cho)]
    assert (front.found(f"_id={cho}"), front.found(f"identifier=urn:mdm:euid|{cho}")) == ([cho], [front.ann])
    assert issue(front.admin.put(f"/Patient/{cho}", json=CHO | {"id": cho})) == (409, "conflict")
    front.index.unmerge(front.bob)
    assert "link" not in front.admin.get(f"/Patient/{front.ann}").json()
    front.index.delete("clinic", "C1")
    front.index.delete("lab", "L/1")
    assert issue(front.admin.get(f"/Patient/{front.ann}")) == (410, "deleted")
    assert issue(front.admin.get("/Patient/77")) == (404, "not-found")


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_search(front):
    ann, bob, both = [front.ann], [front.bob], [front.ann, front.bob]
    expected = {
        "": both, "family=QUIG": ann, "family=uigley": [], "family=mueller": bob, "family=mull": bob, "given=rose": ann,
        "family=annabel": [], "name=annabel+quig": ann, "name=will&name=quig": [], "name=will,quig": both,
        "name=quigley\\,will": [], "family:exact=Müller": bob, "family:exact=Muller": [], "phonetic=quiglee": ann,
        "family=*": [], "family=Dr": [], "given=": both, "gender=male": bob, "gender=other": [],
        "birthdate=1961": ann, "birthdate=1961-03-04": ann, "birthdate=1961-04": [], "birthdate=gt1961": bob,
        "birthdate=ge1961-03-04&birthdate=le1984-11-02": both, "birthdate=lt1984-11-02": ann, "birthdate=ne1984": ann,
        "address=12+Larch+Court": ann, "address=dayt": ann, "address-city=larch": [], "address-state=Ohio": ann,
        "address-postalcode=454": ann, "address-country=US": [], "phone=9374612278": ann, "email=will@mail.test": bob,
        "telecom=email|9374612278": [], "telecom=937-461-2278": ann, "identifier=C2": bob, f"identifier={LAB}|C2": [],
        f"identifier={LAB}|L/1,{CLINIC}|C2": both, f"identifier={SSN}|212345671": ann, f"identifier={SSN}|212": [],
        f"identifier={LAB}|": ann, "identifier=urn:other|C1": [], "identifier=|C1": [], f"_id={front.bob}": bob,
        "active=true": both, "active=false": [],
    }  # fmt: skip
    assert {query: front.found(query) for query in expected} == expected
    assert ids(front.admin.post("/Patient/_search", data={"family": "quigley"})) == ann
    first = front.admin.get("/Patient?_count=1").json()
    second = front.admin.get(first["link"][2]["url"])
    assert (first["total"], ids(second), len(second.json()["link"])) == (2, bob, 2)
    assert (front.admin.get("/Patient?_summary=count").json()["total"], front.found("_summary=count")) == (2, [])
    for query in ("famly=x", "family:contains=x", "birthdate=soon", "_count=x", "name=" + "a," * 101):
        assert front.admin.get(f"/Patient?{query}").status_code == 400, query
    assert ids(front.admin.get("/Patient?famly=x&given=will", headers={"Prefer": "handling=lenient"})) == bob
    assert front.admin.get("/Patient?family:contains=x", headers={"Prefer": "handling=lenient"}).status_code == 400
    changed = front.admin.get(f"/Patient/{front.bob}").json()["meta"]["lastUpdated"]
    expected = {f"ge{changed}": bob, f"gt{changed}": [], f"lt{changed}": ann, "gt2001": both, changed[:7]: both}
    assert {euid: front.found(f"_lastUpdated={euid}") for euid in expected} == expected
    vague = [front.index.put("lab", "V", {"family": "Vague", "born": "1978"}).euid]
    meets = [
        prefix
        for prefix in ("eq", "ne", "lt", "le", "gt", "ge", "sa", "eb")
        if front.found(f"family=vague&birthdate={prefix}1978-06-15") == vague
    ]
    assert meets == ["ne", "lt", "le", "gt", "ge"]


def test_a_search_by_domain_shows_only_its_identifiers_and_warns_of_what_is_unknown(front):
    (entry,) = front.admin.get(f"/Patient/?identifier={LAB}|,{SSN}|").json()["entry"]
    assert [identifier["system"] for identifier in entry["resource"]["identifier"]] == [LAB, SSN]
    assert issue(front.admin.put(f"/Patient/{front.ann}", json=entry["resource"])) == (422, "business-rule")
    assert (front.found(f"identifier={SSN}|"), len(front.found("identifier=urn:mdm:euid|"))) == ([front.ann], 2)
    for query, code in (("identifier=urn:other|", "not-found"), ("gender=f", "code-invalid")):
        (entry,) = front.admin.get(f"/Patient?{query}").json()["entry"]
        assert [(issue["severity"], issue["code"]) for issue in entry["resource"]["issue"]] == [("warning", code)]


def test_a_mothers_maiden_name_is_kept_shown_and_found(front):
    extension = [{"url": "http://hl7.org/fhir/StructureDefinition/patient-mothersMaidenName", "valueString": "Núñez"}]
    body = get_fhir_model_class("Patient").model_validate(CHO | {"extension": extension}).model_dump_xml()
    made = front.admin.post("/Patient", content=body).json()
    assert made["extension"] == extension
    assert front.found("mothersMaidenName=nun") == front.found("mothersMaidenName:exact=Núñez") == [made["id"]]
    assert front.found("mothersMaidenName:exact=Nunez") == front.found("family=Nunez") == []
    assert "extension" not in front.admin.put(f"/Patient/{made['id']}", json=CHO | {"id": made["id"]}).json()


@pytest.mark.parametrize("birth", [{"multipleBirthInteger": 2}, *({"multipleBirthBoolean": b} for b in (True, False))])
def test_a_multiple_birth_is_kept_and_shown(front, birth):
    made = front.admin.post("/Patient", json=CHO | birth).json()
    assert {name: value for name, value in made.items() if name.startswith("multipleBirth")} == birth


def test_a_phone_in_two_spellings_is_one_telecom_and_an_edit_keeps_both(front):
    phones = [{"use": "cell", "number": "937.461.2278", "note": "work days"}, {"number": "+1 937 461 2278"}]
    front.index.put("lab", "L/1", ANN | {"born": "04/03/1961", "phones": phones})
    patient = front.admin.get(f"/Patient/{front.ann}").json()
    assert [contact["use"] for contact in patient["telecom"]] == ["mobile"]
    patient["telecom"].append({"system": "phone", "value": "(937) 555-0111"})
    assert len(front.admin.put(f"/Patient/{front.ann}", json=patient).json()["telecom"]) == 2
    assert [record.values["phones"][0] for record in front.index.entity(front.ann).records] == [
        *ANN["phones"],
        phones[0],
    ]


def test_create_makes_one_record_and_answers_with_its_entity(front):
    made = front.admin.post("/Patient", json=CHO | {"maritalStatus": {"text": "single"}})
    cho = made.json()["id"]
    assert (made.status_code, {name: made.json()[name] for name in CHO}) == (201, CHO)
    assert "maritalStatus" in made.headers["warning"]
    assert front.admin.get(made.headers["location"]).json() == made.json()
    assert [record.system for record in front.index.entity(cho).records] == ["fhir"]
    lab, named = front.client("writer", "lab"), CHO | {"identifier": [{"system": LAB, "value": "L9"}]}
    assert issue(lab.post("/Patient", json=CHO)) == (422, "required")
    assert issue(lab.post("/Patient", json=CHO | {"identifier": [{"system": CLINIC, "value": "9"}]})) == (
        403,
        "forbidden",
    )
    twice = [lab.post("/Patient", json=named) for _ in "12"]
    assert [(answer.status_code, answer.json()["id"]) for answer in twice] == [(201, cho), (200, cho)]
    assert issue(lab.post("/Patient", json=named | {"gender": "male"})) == (409, "duplicate")
    for condition, status in (("family=obrien", 200), ("gender=female", 412)):
        assert front.admin.post("/Patient", json=CHO, headers={"If-None-Exist": condition}).status_code == status
    assert len(front.index.entity(cho).records) == 2
    assert issue(front.admin.post("/Patient", json=CHO | {"name": []})) == (422, "business-rule")


def test_an_unknown_domain_gives_a_local_id_only_if_it_is_a_record_number(front):
    number = {"system": "https://ward.test/mrn", "value": "88"}
    passport = {"system": "https://border.test/passport", "value": "X1234567"}
    made = front.admin.post(
        "/Patient", json=CHO | {"identifier": [passport, number | {"type": {"coding": [{"code": "MR"}]}}]}
    )
    assert made.json()["identifier"][1:] == [number]
    assert "identifier[0]" in made.headers["warning"]
    assert front.found("identifier=https://ward.test/mrn|88") == [made.json()["id"]]
    assert issue(front.admin.get("/Patient/$ihe-pix?sourceIdentifier=https://ward.test/mrn|89")) == (404, "not-found")


def test_an_update_changes_what_was_edited_and_loses_nothing(front):
    writer, address = front.client("writer"), f"/Patient/{front.ann}"
    before, read = front.index.entity(front.ann), writer.get(address)
    assert writer.put(address, json=read.json()).json() == read.json()
    assert front.index.entity(front.ann) == before
    edit = read.json()
    edit["telecom"] += [{"system": "email", "value": "ann@mail.test"}, {"system": "phone", "value": "(937) 555-0111"}]
    answer = writer.put(address, json=edit, headers={"If-Match": read.headers["etag"]})
    assert sorted(map(str, answer.json()["telecom"])) == sorted(map(str, edit["telecom"]))
    phones = [*ANN["phones"], {"use": None, "number": "(937) 555-0111", "note": None}]
    for old, new in zip(before.records, front.index.entity(front.ann).records, strict=True):
        assert new.values == old.values | {"email": "ann@mail.test", "phones": phones}
    assert issue(writer.put(address, json=edit, headers={"If-Match": read.headers["etag"]})) == (412, "conflict")
    edit["address"][0]["city"] = "Xenia"
    assert front.client("writer", "lab").put(address, json=edit).status_code == 200
    assert [record.values["city"] for record in front.index.entity(front.ann).records] == ["Dayton", "Xenia"]
    assert issue(writer.put(address, json=edit | {"id": front.bob})) == (400, "invalid")
    assert issue(writer.put(address, json=edit | {"identifier": [{"system": CLINIC, "value": "C2"}]}))[0] == 422
    assert issue(writer.put("/Patient/77", json=edit | {"id": "77"})) == (405, "not-supported")


def test_a_system_feeds_its_records_by_conditional_update(front):
    clinic = front.client("writer", "clinic")

    def put(local_id, client=clinic, **changes):
        return client.put("/Patient", params={"identifier": f"{CLINIC}|{local_id}"}, json=CHO | changes)

    assert [put("C3").status_code, put("C3", telecom=[]).status_code] == [201, 200]
    assert front.index.record("clinic", "C3").values["phones"] == []
    assert [put("C3", active=flag).json()["active"] for flag in (False, True)] == [False, True]
    assert (put("C2").status_code, len(front.index.held_updates())) == (202, 1)
    assert put("C4").json()["id"] == front.index.record("clinic", "C3").euid
    link = [{"type": "replaced-by", "other": {"identifier": {"system": CLINIC, "value": "C3"}}}]
    assert [put("C4", client, link=link, active=False).status_code for client in (clinic, front.admin)] == [200, 200]
    assert front.index.record("clinic", "C4").merged_into == "C3"
    assert issue(clinic.get(f"/Patient/$ihe-pix?sourceIdentifier={CLINIC}|C4")) == (404, "not-found")
    brief = clinic.put(f"/Patient?identifier={CLINIC}|C5", json=CHO, headers={"Prefer": "return=minimal"})
    assert {"etag", "last-modified", "location"} <= set(brief.headers)
    assert [clinic.delete(f"/Patient?identifier={CLINIC}|C5").status_code for _ in "12"] == [200, 200]
    assert front.found(f"identifier={CLINIC}|C5") == []
    assert issue(clinic.delete(f"/Patient?identifier={LAB}|L/1")) == (403, "forbidden")
    assert issue(clinic.delete("/Patient?family=quigley")) == (400, "not-supported")
    assert issue(front.admin.put("/Patient?family=nobody", json=CHO | {"id": "7"})) == (400, "not-supported")
    assert front.admin.put("/Patient?family=nobody", json=CHO, headers={"If-Match": 'W/"1"'}).status_code == 412


def test_a_held_queue_stores_writes_and_warns_readers(front):
    edit = front.admin.get(f"/Patient/{front.bob}").json() | {"gender": "other"}
    front.master.hold()
    answers = [front.admin.post("/Patient", json=CHO), front.admin.put(f"/Patient/{front.bob}", json=edit)]
    assert [issue(answer) for answer in answers] == [(202, "informational")] * 2
    assert answers[0].headers["content-location"].endswith("/api/v1/queue/tickets/1")
    query = re.search(r"Patient\?(\S+)", answers[0].text)[1]
    for answer in (front.admin.get(f"/Patient?{query}"), front.admin.post("/Patient/$match", json=CHO)):
        assert [entry["search"]["mode"] for entry in answer.json()["entry"]] == ["outcome"]
    front.master.replay()
    assert (len(front.found(query)), front.found("gender=other")) == (1, [front.bob])


def test_match_grades_what_a_write_would_do(front):
    def grades(patient, **options):
        answer = front.admin.post("/Patient/$match", json=matching(patient, **options))
        entries = [(entry["resource"]["id"], entry["search"]) for entry in answer.json().get("entry", [])]
        assert all(0 <= how["score"] <= 1 for _, how in entries)
        return [(euid, how["extension"][0]["valueCode"]) for euid, how in entries]

    ann = front.admin.get(f"/Patient/{front.ann}").json() | {"identifier": []}
    assert grades(ann | {"name": [{"text": "Anabel Quigley"}]}, onlyCertainMatches=True) == [(front.ann, "certain")]
    twin = ann | {"name": [{"family": "Quigley", "given": ["Margaret"]}]}
    assert grades(twin) in ([(front.ann, "possible")], [(front.ann, "probable")])
    assert grades(twin, onlyCertainMatches=True) == grades(CHO) == []
    bobs = {"identifier": [{"system": CLINIC, "value": "C2"}]}
    assert grades({"resourceType": "Patient", **bobs}) == [(front.bob, "certain")]
    assert grades(ann | bobs) == [(front.ann, "certain"), (front.bob, "possible")]
    assert (len(grades(ann | bobs, count=1)), grades(ann | bobs, onlyCertainMatches=True)) == (1, [])
    assert issue(front.admin.post("/Patient/$match", json=matching({"resourceType": "Patient"}))) == (400, "required")
    assert len(front.index.entity(front.ann).records) == 2


def test_pix_gives_the_other_identifiers(front):
    reader = front.client("reader")

    def ask(source, *targets):
        return reader.get("/Patient/$ihe-pix", params={"sourceIdentifier": source, "targetSystem": targets})

    euid = {"use": "official", "system": "urn:mdm:euid", "value": front.ann}
    assert ask(f"{CLINIC}|C1").json()["parameter"] == [
        {"name": "targetIdentifier", "valueIdentifier": euid},
        {"name": "targetIdentifier", "valueIdentifier": {"system": LAB, "value": "L/1"}},
        {"name": "targetId", "valueReference": {"reference": f"http://testserver/fhir/Patient/{front.ann}"}},
    ]  # fmt: skip
    for source in (f"{CLINIC}|C1", f"{SSN}|212345671", f"http://testserver/fhir|Patient/{front.ann}"):
        assert [parameter["valueIdentifier"]["value"] for parameter in ask(source, LAB).json()["parameter"]] == ["L/1"]
    assert 'targetId"' not in ask(f"http://testserver/fhir|Patient/{front.ann}").text
    assert ask(f"{CLINIC}|C2", LAB).json() == {"resourceType": "Parameters"}
    body = {"resourceType": "Parameters", "parameter": [{"name": "sourceIdentifier", "valueString": f"{CLINIC}|C1"}]}
    assert reader.post("/Patient/$ihe-pix", json=body).json() == ask(f"{CLINIC}|C1").json()
    assert issue(ask(f"{CLINIC}|C7")) == (404, "not-found")
    assert issue(ask("urn:other|C1")) == (400, "code-invalid")
    assert issue(ask(f"{CLINIC}|C1", "urn:other")) == (403, "code-invalid")
    assert issue(ask("C1")) == (400, "required")


def test_masks_and_the_audit_log_hold(front):
    researcher = front.client("researcher")
    sought = front.admin.get(f"/Patient/{front.ann}").json()
    assert len(front.log("reveal")) == 1
    answers = [researcher.get(f"/Patient/{front.ann}"), researcher.get("/Patient?family=quigley")]
    for answer in [*answers, researcher.post("/Patient/$match", json=sought)]:
        assert "REDACTED" in answer.text
        assert not re.search("1961|212-34", answer.text)
    assert issue(researcher.get("/Patient?birthdate=1961")) == (403, "forbidden")
    assert [len(front.log(action)) for action in ("reveal", "view", "search", "match", "denied")] == [1, 2, 1, 1, 1]
    assert (
        len(search_log(front.master.access.log, Question([Person([Mention(front.ann)])], action="match"), 0, 10)) == 1
    )


def test_xml_is_read_and_written(front):
    xml = {"Accept": "application/fhir+xml", "Content-Type": "application/fhir+xml"}
    body = get_fhir_model_class("Patient").model_validate(CHO).model_dump_xml()
    assert front.admin.post("/Patient", content=body, headers=xml).status_code == 201
    (cho,) = front.found("family=obrien")
    assert {name: front.admin.get(f"/Patient/{cho}").json()[name] for name in CHO} == CHO
    body = get_fhir_model_class("Parameters").model_validate(matching(CHO, count=2)).model_dump_xml()
    assert b'<valueCode value="certain"/>' in front.admin.post("/Patient/$match", content=body, headers=xml).content
    for path in ("/metadata", "/Patient", "/Patient/77"):
        assert front.admin.get(path, params={"_format": "xml"}).content.startswith(b"<")
    assert front.admin.post("/Patient/_search", data={"_format": "xml"}).content.startswith(b"<")
    offers = {
        "application/json": "application/json", "text/html, application/xml;q=0.9, */*;q=0.8": "application/xml",
        "application/fhir+json;q=0, application/fhir+xml; fhirVersion=4.0": "application/fhir+xml",
    }  # fmt: skip
    for accept, kind in offers.items():
        assert front.admin.get("/metadata", headers={"Accept": accept}).headers["content-type"].startswith(kind)


def test_every_error_is_an_operation_outcome(front):
    admin = front.admin
    assert issue(admin.get("/Patient", headers={"Authorization": ""})) == (401, "login")
    assert issue(front.client("reader").post("/Patient", json=CHO)) == (403, "forbidden")
    assert issue(admin.get("/Observation")) == (404, "not-supported")
    assert issue(admin.delete(f"/Patient/{front.ann}")) == (405, "not-supported")
    assert issue(admin.get("/Patient", headers={"Accept": "text/turtle"})) == (406, "not-supported")
    assert admin.get("/Patient", headers={"Accept": "application/fhir+json; fhirVersion=5.0"}).status_code == 406
    assert admin.post("/Patient", json=CHO, headers={"Content-Type": "application/fhir+turtle"}).status_code == 415
    assert issue(admin.post("/Patient", content=b" " * 2_000_000)) == (413, "too-long")
    entity = b'<!DOCTYPE p [<!ENTITY a "b">]><Patient xmlns="http://hl7.org/fhir"><id value="&a;"/></Patient>'
    for body in (b"", b"{", b"[]", b"<a", entity, b'{"resourceType": "Group"}', b"[" * 5000):
        assert issue(admin.post("/Patient", content=body)) == (400, "structure"), body
    for wrong in ({"birthDate": "1999-02-30"}, {"gender": "F"}, {"name": "Chloe"}, {"link": [{}]}):
        assert issue(admin.post("/Patient", json=CHO | wrong)) == (400, "invalid"), wrong
    assert issue(admin.post("/Patient", json=CHO | {"modifierExtension": [{"url": "urn:x"}]})) == (422, "extension")
    assert front.found("") == [front.ann, front.bob]


def test_names_and_addresses_that_are_held_whole(tmp_path):
    (tmp_path / "mdm.yaml").write_text(
        "locale: us\neuid: {prefix: P_}\nsystems: {fhir: {}}\n"
        "entity_types: {customer: {fields: {name: person_name, born: birth_date, home: address}}}"
    )
    front = Front(tmp_path)
    with front.master:
        sent = CHO | {"name": [{"family": "Garcia Lopez", "given": ["Ana", "Mae"]}]}
        made = front.admin.post("/Patient", json=sent).json()
        assert made["name"] == [{"text": "Garcia Lopez, Ana Mae", **sent["name"][0]}]
        assert made["address"] == [{"text": "900 Harbor Avenue, Salem, OR, 97301", **CHO["address"][0]}]
        assert re.fullmatch(r"[A-Za-z0-9.-]+", made["id"])
        assert front.admin.put(f"/Patient/{made['id']}", json=made).json() == made
        assert front.found("family=garcia&address-city=salem") == [made["id"]]


def test_writes_are_taken_before_the_first_load(hub_folder):
    front = Front(hub_folder)
    with front.master:
        assert front.admin.put(f"/Patient?identifier={CLINIC}|C42", json=CHO).status_code == 202
        assert issue(front.admin.put("/Patient/0000000018", json=CHO | {"id": "0000000018"})) == (503, "transient")
        assert front.found("family=smith") == []
        assert front.master.backlog()["person"].queued == 1


def test_a_client_library_and_the_manual_work_on_a_hub_as_init_wrote_it(hub_folder, serve):
    hub = Hub.open(hub_folder)
    queue.replay(hub, without_load=True)
    running = serve(hub)
    server = FHIRServer(None, f"{running.url}/fhir")
    server.session.trust_env = False
    assert server.capabilityStatement.fhirVersion == "4.0.1"
    server.session.headers["Authorization"] = running.client.headers["Authorization"]
    euid = Patient(CHO).create(server)["id"]
    patient = Patient.read(euid, server)
    patient.address[0].city = "Eugene"
    patient.update(server)
    manual = (Path(__file__).parents[2] / "docs/how-to/fhir.md").read_text()
    path, body = re.search(r"(/fhir/Patient\?identifier=.*?)'.*?-d '(.*?)'", manual, re.DOTALL).groups()
    other = server.session.put(running.url + path, data=body)
    assert other.status_code == 201
    found = Patient.where({"address-city": "eugene", "birthdate": "ge1999"}).perform_resources_iter(server)
    assert [patient.id for patient in found] == [euid]
    assert [patient.id for patient in Patient.where({"_count": "1"}).perform_resources_iter(server)] == [
        euid,
        other.json()["id"],
    ]
    assert ids(server.post_json("Patient/$match", matching(CHO))) == [euid]
