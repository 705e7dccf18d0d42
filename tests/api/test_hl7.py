"""The HL7 port, through the `hl7` package's client and parser."""

import os
import re
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager

import hl7
import pytest
from fastapi.testclient import TestClient
from hl7.client import MLLPClient
from hl7_messages import ANN, BOB, CHO, cx, merge, message, pid
from loading import load

from mdm.admin.check.faults import check_index
from mdm.admin.init.new_hub import init_hub
from mdm.api import MasterIndex
from mdm.api.app import create_app
from mdm.api.mllp_server import MllpServer
from mdm.api.server import ServerSettings, serve
from mdm.model.errors import ConfigError
from mdm.pipelines.sync.running import sync_source
from mdm.services.access.audit_search import search_log
from mdm.services.access.tokens import create_token
from mdm.services.hub import Hub
from mdm.services.live.errors import RejectedError
from mdm.store.audit_queries import Question

pytestmark = pytest.mark.slow

PLAIN = """
locale: us
entity_types:
  person:
    fields:
      given_name: given_name
      family_name: family_name
      sex: sex
      birth_date: birth_date
      ssn: {type: identifier, issuer: ssn}
      address: address
      city: city
      phone: phone
    cleansing: {rules: [{field: family_name, required: true}]}
systems: {GENERAL: {}, LAB: {}}
hl7: {authorities: {LAB: [LAB, 2.999.7]}, senders: {lab-engine: {systems: [LAB]}}}
"""


@pytest.fixture
def hub(tmp_path):
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub" / "mdm.yaml").write_text(PLAIN)
    return Hub.open(tmp_path / "hub")


def sender(client):
    def send(text, expected="AA"):
        answer = hl7.parse(client.send_message(text).strip(b"\x0b\x1c\r").decode())
        assert answer["MSA.1"] == expected, str(answer).replace("\r", "\n")
        return answer

    return send


@contextmanager
def listening(index):
    listener = socket.create_server(("127.0.0.1", 0))
    with MllpServer(index, listener, None):
        yield listener.getsockname()


@pytest.fixture
def send(index):
    with listening(index) as address, MLLPClient(*address) as client:
        yield sender(client)


def record(index, number):
    return index["person"].record("GENERAL" if number[0] == "G" else "LAB", number)


def pix(number, domains=""):
    return message("QBP^Q23^QBP_Q21", f"QPD|IHE PIX Query|T1|{number}|{domains}", "RCP|I")


def pdq(criteria, *more, size="", domains=""):
    return message("QBP^Q22^QBP_Q21", f"QPD|IHE PDQ Query|T2|{criteria}|||||{domains}", f"RCP|I|{size}", *more)


def test_updates_keep_what_is_unsaid_and_a_message_sent_again_changes_nothing(index, send):
    first = message("A04", pid("G1", ANN))
    assert send(first)["MSA.2"] == hl7.parse(first)["MSH.10"]
    index.hold()
    send(message("A08", pid("G1", '||||||3 Pine Road^^Xenia||""')))
    send(message("A02", pid("G1", "Quigley^Anna")))
    assert record(index, "G1").values["city"] == "Dayton"
    assert index.replay().applied == 2
    send(first.replace("20260105", "20260106"))
    values = record(index, "G1").values
    assert [values[name] for name in ("given_name", "city", "phone", "ssn")] == ["Anna", "Xenia", None, "212-34-5671"]
    send(message("A29", pid("G1")))
    send(pix(cx("G1")), "AE")


def test_merges_as_systems_send_them_lose_no_record(index, send):
    def standing(*numbers):
        assert len({record(index, number).euid for number in numbers}) == 1
        return [record(index, number).merged_into for number in numbers]

    for number, details in (("G1", ANN), ("G2", BOB), ("G3", CHO), ("L1", ANN)):
        send(message("A04", pid(number, details)))
    euid = record(index, "G1").euid
    for event in ("A40", "A34", "A18"):
        send(merge("G2", "G1", event=event))
    send(merge("G1", "G1"))
    assert standing("G1", "G2", "L1") == [None, "G1", None]
    send(merge("G1", "G2"))
    assert standing("G1", "G2", "L1") == ["G2", None, None]
    send(merge("G2", "G9", event="A47"))
    assert record(index, "G9").values == record(index, "G2").values
    send(message("A08", pid("G2", "||||||1 New Street^^Tulsa")))
    assert standing("G1", "G2", "G9", "L1") == ["G2", "G9", None, None]
    assert send(merge("G1", "G3"), "AE")["ERR.3"] == "205"
    send(merge("G3", "G1"))
    assert standing("G3", "G9") == ["G9", None]
    assert send(merge("G77", "G9"))["ERR.4"] == "W"
    assert (record(index, "G9").euid, len(index.dead_letters())) == (euid, 1)
    assert str(send(pix(cx("L1"), "^^^GENERAL")).segment("PID")[3]) == cx("G9")
    assert [name for name, found in check_index(index.hub) if found] == []


def test_links_are_made_and_unmade(index, send):
    send(message("A04", pid("G1", ANN)))
    send(message("A04", pid("L1", BOB)))
    for event, is_one in (("A24", True), ("A24", True), ("A37", False), ("A37", False), ("A24", True)):
        send(message(event, pid("G1"), pid("L1")))
        assert (record(index, "G1").euid == record(index, "L1").euid) == is_one


def test_a_bad_message_gets_its_code_and_one_dead_letter_and_the_feed_goes_on(index, send):
    bad = [
        ("not HL7", "AR", "100"),
        (message("A04"), "AE", "100"),
        (message("A04", "PID|1||||Roe^Al"), "AE", "101"),
        (message("A04", pid("G1", "Roe^Al||19841302")), "AE", "102"),
        (message("A04", pid("G1", "^Al")), "AE", "102"),
        (message("A04", pid("G1", ANN), charset="KLINGON"), "AE", "103"),
        (message("A04", pid("G1", ANN), version="3.0"), "AR", "203"),
        (message("A04", pid("X1", ANN)), "AE", "204"),
        (message("A29", pid("G1")), "AE", "204"),
        (message("A04", pid("G1", ANN), "OBX|" + "x" * (5 << 20)), "AR", "104"),
    ]
    for text, status, code in bad * 2:
        assert send(text, status)["ERR.3"] == code
    letters = index.dead_letters()
    assert len(letters) == len(bad)
    with pytest.raises(RejectedError, match="Its sender must mend it"):  # One typed value would replace the record.
        index["person"].resend(letters[3].ticket, {"family_name": "Roe"})
    assert str(send(message("A04", pid("X1", ANN), version="2.3.1"), "AE").segment("ERR")).startswith(
        "ERR|PID^1^3^204&"
    )
    send(message("ORU^R01", pid("G1", ANN)))
    send(message("A04", pid("G1", ANN)))
    assert record(index, "G1").values["family_name"] == "Quigley"


def test_queries_follow_ihe_and_are_masked_and_audited(index, send):
    for number, details in (("G1", ANN), ("L1", ANN), ("G2", BOB), ("G3", CHO)):
        send(message("A04", pid(number, details)))
    euid = record(index, "G1").euid
    assert str(send(pix(cx("G1"))).segment("PID")) == f"PID|||L1^^^LAB&2.999.7&ISO^MR~{euid}^^^EUID^PE||~^^^^^^S"
    assert send(pix("L1^^^&2.999.7&ISO", "^^^GENERAL"))["PID.3"] == "G1"
    assert send(pix(cx("G2"), "^^^LAB"))["QAK.2"] == "NF"
    faults = {"QPD^1^3^1^1": pix(cx("G8")), "QPD^1^3^1^4": pix(cx("X1")), "QPD^1^4^2": pix(cx("G1"), "^^^LAB~^^^X")}
    for place, query in (faults | {"QPD^1^8^1": pdq("@PID.8^F", domains="^^^X")}).items():
        answer = send(query, "AE")
        assert (str(answer.segment("ERR")[2]), answer["ERR.3"], answer["QAK.2"]) == (place, "204", "AE")

    assert send(pdq("@PID.5.1.1^Muller~@PID.7^19841102"))["PID.5"] == "Müller"
    assert len(send(pdq("@PID.8^F", domains="^^^LAB")).segments("PID")) == 1
    first = send(pdq("@PID.8^F", size="1^RD"))
    second = send(pdq("@PID.8^F", str(first.segment("DSC")), size="1^RD"))
    assert [(page["PID.5"], page["QAK.6"]) for page in (first, second)] == [("Quigley", "1"), ("O'Brien", "0")]
    assert "DSC" not in str(second)
    assert "5671" not in str(first)
    send(pdq("@PID.22^X"), "AE")
    assert euid in str(
        [entry for entry in search_log(index.access.log, Question(action="search"), 0, 100) if "hl7:APP" in str(entry)]
    )


def test_a_hub_made_of_hl7_files_takes_the_feed_through_their_mapping(tmp_path, editing):
    (tmp_path / "old.hl7").write_text(message("A04", pid("G1", ANN), "ZPI|1|Ro") + message("A04", pid("L2", BOB)))
    hub = init_hub(tmp_path / "mpi", [tmp_path / "old.hl7"]).hub
    with editing(hub.folder) as config:
        config["sources"]["GENERAL"]["fields"]["middle_name"] = "ZPI-2"
    load(Hub.open(hub.folder))
    with MasterIndex(hub.folder) as index, listening(index) as address, MLLPClient(*address) as client:
        send, before = sender(client), record(index, "G1")
        send(message("A08", pid("G1", ANN)))
        assert record(index, "G1").transaction_id == before.transaction_id
        send(message("A08", pid("G1", "|||||||||9375550100")))
        assert record(index, "G1").values["phones"] == before.values["phones"]
        send(message("A08", pid("G1", '||||||||""'), "ZPI|1|Rosa"))
        assert record(index, "G1").values | {"former": None} == before.values | {
            "middle_name": "Rosa", "phones": [], "work_phones": [{"phone": "9375550100"}], "former": None
        }  # fmt: skip
        headers, held = {"Authorization": f"Bearer {create_token(hub, 'root', 'admin')}"}, record(index, "G1").values
        with TestClient(create_app(index), headers=headers) as web:
            served = web.get(address := f"/fhir/Patient/{before.euid}").json()
            assert (served["telecom"][0]["use"], web.put(address, json=served).status_code) == ("work", 200)
        assert record(index, "G1").values == held
        send(message("A04", pid("L1", ANN)))
        assert record(index, "L1").euid == before.euid

        with (tmp_path / "old.hl7").open("a") as file:
            file.write(message("A08", pid("L2", "Reyes^William")) + message("A04", pid("L3", CHO)))
        os.utime(file.name, (0, time.time() - 2))  # Or it would seem to be still being written.
        run = sync_source(Hub.open(hub.folder), "LAB")
        assert (run.counts.added, run.counts.updated) == (1, 1), run.problem
        assert send(pdq("@PID.5.1^Muller"))["PID.5"] == "Reyes"
    assert not any(found for _, found in check_index(Hub.open(hub.folder)))


def test_with_no_authorities_listed_a_new_one_becomes_a_system(hub, index, send):
    path = hub.folder / "mdm.yaml"
    path.write_text(PLAIN.partition("systems:")[0] + "systems:  # Ours.\n  GENERAL: {}\n")
    for number in ("1^^^GENERAL", "1^^^MRN&2.999.1&ISO^MR", "1^^^MRN&2.999.2&ISO^MR", "7^^^X Ray~2^^^GENERAL", "1"):
        send(message("A04", f"PID|1||{number}||{ANN}"))
    for kind, number in (("A04", "1^^^${HOME}"), ("A04", "1^^^EUID"), ("A29", "1^^^NEW")):
        assert send(message(kind, f"PID|1||{number}||{ANN}"), "AE")["ERR.3"] == "204"
    assert (set(index.hub.config.systems), "# Ours." in path.read_text()) == (
        {"GENERAL", "MRN", "2.999.2", "SITE"},
        True,
    )
    assert str(send(pix("1^^^&2.999.2&ISO", "^^^MRN")).segment("PID")[3]) == "1^^^MRN&2.999.1&ISO^MR"


@pytest.mark.parametrize(
    ("local_id", "expected"),
    [({"column": "id", "extract": "[0-9]+"}, ["1", "2"]), ("PID-18", ["V1", "V2"])],
)
def test_the_feed_follows_a_mapping_s_id(hub, editing, index, send, local_id, expected):
    with editing(hub.folder) as config:
        source = {"system": "GENERAL", "entity_type": "person", "path": "adt.hl7", "id": local_id}
        config["sources"] = {"adt": source}
    for number in "12":
        send(message("A04", pid(f"G{number}", f"Roe^Al{'|' * 13}V{number}")))
    send(message("A40", pid("G1", f"{'|' * 13}V1"), f"MRG|{cx('G2')}||V2"))
    assert index["person"].record("GENERAL", expected[1]).merged_into == expected[0]
    assert send(pix("V1^^^GENERAL" if local_id == "PID-18" else cx("G1")))["QAK.2"] == "OK"


def test_connections_are_bounded_and_must_speak_mllp(hub, index, editing):
    with editing(hub.folder) as config:
        config["hl7"] |= {"max_connections": 1, "idle": "1s"}
    with listening(index) as address:
        with socket.create_connection(address, 60) as idle, socket.create_connection(address, 60) as extra:
            assert (extra.recv(1), idle.recv(1)) == (b"", b"")
        with socket.create_connection(address, 60) as page:
            page.sendall(b"POST / HTTP/1.1\r\n\r\n\x0b" + message("A04", pid("G1", ANN)).encode() + b"\x1c\r")
            assert page.recv(1) == b""


def test_with_tls_a_sender_needs_a_certificate_and_keeps_to_its_authorities(hub, tmp_path, start, wait_until):
    with pytest.raises(ConfigError, match="client certificates"):
        serve(ServerSettings(hub=hub.folder, host="0.0.0.0", proxies=["127.0.0.1"], mllp_port=0), print)
    for name in ("hub", "lab-engine", "stranger"):
        files = "-keyout", f"{name}.key", "-out", f"{name}.pem", "-addext", "subjectAltName=IP:127.0.0.1"
        command = "openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", f"/CN={name}", *files
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "ca.pem").write_text("".join((tmp_path / f"{n}.pem").read_text() for n in ("lab-engine", "stranger")))
    tls = "--tls-cert", tmp_path / "hub.pem", "--tls-key", tmp_path / "hub.key", "--mllp-ca", tmp_path / "ca.pem"
    server = start(hub, "serve", "--port", 0, "--mllp-port", 0, *tls)
    port = int(wait_until(lambda: re.search(r"MLLP at \S+:(\d+)", server.log.read_text()))[1])

    def exchange(name, text, expected):
        context = ssl.create_default_context(cafile=tmp_path / "hub.pem")
        if name:
            context.load_cert_chain(tmp_path / f"{name}.pem", tmp_path / f"{name}.key")
        with MLLPClient("127.0.0.1", port) as client:
            client.socket = context.wrap_socket(client.socket, server_hostname="127.0.0.1")
            sender(client)(text, expected)

    exchange("lab-engine", message("A04", pid("L1", ANN)), "AA")
    exchange("lab-engine", message("A04", pid("G1", ANN)), "AR")
    exchange("stranger", pix(cx("L1")), "AR")
    with pytest.raises((OSError, hl7.ParseException, IndexError)):
        exchange(None, pix(cx("L1")), "AA")


def test_a_system_s_writer_merges_its_own_records_and_no_others(hub, index, send):
    for number, details in (("L1", ANN), ("L2", BOB), ("L3", CHO), ("G1", ANN), ("G2", BOB)):
        send(message("A04", pid(number, details)))
    headers = {"Authorization": f"Bearer {create_token(hub, 'lab', 'writer', ['LAB'])}"}
    with TestClient(create_app(index), headers=headers) as client:
        for path, survivor, status in (("LAB/L2", "L1", 200), ("LAB/L2", "L1", 200), ("GENERAL/G2", "G1", 403)):
            assert (
                client.post(f"/api/v1/person/records/{path}/merge", json={"survivor": survivor}).status_code == status
            )
        link = {"type": "replaced-by", "other": {"identifier": {"system": "urn:mdm:system:LAB", "value": "L1"}}}
        patient = {"resourceType": "Patient", "link": [link]}
        assert client.put("/fhir/Patient?identifier=urn:mdm:system:LAB|L3", json=patient).status_code == 200
    assert [record(index, number).merged_into for number in ("L2", "L3", "G2")] == ["L1", "L1", None]
