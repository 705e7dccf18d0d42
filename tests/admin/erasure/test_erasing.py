import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from exports import export_table
from fastapi.testclient import TestClient
from sqlalchemy import select

from mdm.admin.erasure import erasing, receipts
from mdm.admin.erasure.erasing import erase
from mdm.admin.erasure.places import IMPERSONAL, PLACES
from mdm.admin.housekeeping import tidy
from mdm.api import MasterIndex
from mdm.api.app import create_app
from mdm.interfaces.resubmit import resubmit
from mdm.match.frequencies import digests_from_text
from mdm.match.model import MatchModel
from mdm.match.words import Words
from mdm.model.access import Caller
from mdm.model.errors import MdmError
from mdm.pipelines.intake.extract import extract
from mdm.pipelines.intake.rejects import open_rejects
from mdm.services.access.audit_search import verify_log
from mdm.services.access.guard import operator
from mdm.services.access.tokens import create_token
from mdm.services.live import commands
from mdm.services.live.errors import ConflictError, NotFoundError, RejectedError
from mdm.stewardship.review.assignment import Assignments
from mdm.stewardship.review.proposals import propose
from mdm.store import schema
from mdm.store.database import Database
from mdm.store.placement import all_tables
from mdm.web.guard import csrf_token


def test_erasure_has_been_told_about_every_table():
    """Name a new table in mdm/admin/erasure/places.py and, if it is kept with the queue, in store/placement.py."""
    assert {table.name for table in all_tables()} - {*PLACES, *IMPERSONAL} == set()
    assert not IMPERSONAL & set(PLACES)


def counts_name(site):
    with site.master.live.database.reading() as connection:
        model = MatchModel.model_validate_json(connection.scalar(select(schema.models.c.body)))
    spellings = Words.of([site.marker.lower(), site.marker.upper()]).digest
    return any(
        np.isin(spellings, digests_from_text(frequency.digests)).any() for frequency in model.frequencies.values()
    )


def spread(site, command):
    """Puts the marker wherever use of a hub can. Gives her EUID, and that of a stranger who was merged with her."""
    index, master, name = site.index, site.master, site.marker
    euid, (stranger, other) = site.euid(), (site.newcomer(number).euid for number in (1, 2))
    site.put("C9000002", city="Dayton")
    site.put("C9000005")
    index.delete("clinic", "C9000005", reason=f"A duplicate of {name}")
    index.do("lock", euid=euid, group="email", values={"email": f"{name}@example.com"})
    oldest = site.euid("C0000085")
    index.merge(oldest, euid, reason=f"Mrs {name} rang")
    index.split(site.euid(), [("clinic", "C0000085")])
    index.merge(stranger, other, reason=f"Their neighbour {name} says so")
    assert site.put("N1").outcome == "held"  # Typed over someone else.
    hold = index.held_updates()[0].hold_id
    Assignments(master.live, "person", "ann").annotate("held", hold, f"Is this Odile {name}?")
    with master.live.database.writing() as connection:
        merge = commands.Merge(entity_type="person", actor="ann", euid=site.euid(), other=stranger, reason=name)
        propose(connection, merge, None, datetime.now(UTC))
    (reject,) = [reject for reject in open_rejects(site.hub) if "Corrected" in reject.original]
    resubmit(site.hub, [(reject, reject.row | {"patient_id": "C9000006"})], actor="ann", index=master)
    assert index.search(name).total
    master.access.audit(Caller("ann", "steward", address=f"{name}.example"), "view", "person", [site.euid()])
    for what, file in [("golden", "g.csv"), ("golden", "g.parquet"), ("xref", "x.jsonl"), ("rejects", "bad.xlsx")]:
        command(site.folder, "export", what, "--out", site.folder / file)
    command(site.folder, "subject", site.euid(), "--out", site.folder / "her.json")
    (site.hub.reports / "analyze.html").write_text(name)
    master.hold()
    index.put("clinic", "C9000007", {"surname": f"Odile {name}"})
    assert master.replay().dead_letters == 1
    master.hold()
    site.newcomer(3)
    site.put("C9000001", city="Akron")
    site.put("C9000008")
    return site.euid(), stranger


def test_the_marker_is_nowhere_afterwards_on_both_databases(site, command, prefect_env, tmp_path):
    euid, stranger = spread(site, command)
    command(site.folder, "backup", tmp_path / "older.zip")
    before, xref = site.traces(), export_table(site.hub, "xref")
    files = {"g.csv", "g.parquet", "x.jsonl", "bad.xlsx", "her.json", "corrections.jsonl", "reports/analyze.html"}
    assert files | {"work/load/extract/clinic/clinic.parquet"} <= before
    assert any(name.startswith("work/search/") for name in before)
    if site.hub.database_url.startswith("postgresql"):
        kinds = "records record_versions child_rows golden_records golden_versions held_updates locks rejects proposals"
        assert {
            f"mdm_{table}" for table in f"{kinds} review_cases transactions queue dead_letters audit".split()
        } <= before
    assert counts_name(site)
    rejects = len(open_rejects(site.hub))

    receipt = json.loads(command(site.folder, "erase", euid, "--yes", "--json", "--reason", f"Ticket 7, {site.marker}"))

    assert site.traces(Path(prefect_env["PREFECT_HOME"])) == set()
    assert not counts_name(site)
    assert receipt["reason"] == "Ticket 7, (erased)"
    remaining = {(copy["kind"], Path(copy["where"]).name) for copy in receipt["remaining"] if copy["kind"] != "server"}
    assert remaining == {
        ("backup", "older.zip"),
        *(("source", f"{system}.csv") for system in ("clinic", "billing", "lab")),
    }
    # Nobody else has lost anything.
    assert export_table(site.hub, "xref").equals(xref.filter(xref["euid"] != euid))
    assert len(open_rejects(site.hub)) == rejects - 2
    assert len((site.folder / "x.jsonl").read_text().splitlines()) == export_table(site.hub, "xref").height
    assert "Their neighbour (erased) says so" in [transaction.reason for transaction in site.index.history(stranger)]
    assert site.master.replay().applied == 1
    assert site.newcomer(4).outcome == "created"
    assert site.index.search(site.marker).total == 0
    with pytest.raises(NotFoundError):
        site.index.entity(euid)
    events = site.index.events(limit=10_000)[0]
    assert {event.euid for event in events if event.kind == "erased"} == set(receipt["euids"])
    for number in {event.transaction_id for event in events}:
        site.index.transaction(number)
    assert (verify_log(site.master.access.log).faults, site.faults()) == (0, {})

    # Neither a sync, nor a write, nor the older backup brings her back.
    assert "left out, as they have been erased: 5" in " ".join(site.sync(full=True)[0].notes)
    with pytest.raises(RejectedError, match="has been erased"):
        site.put("C9000001")
    site.master.hold()
    with pytest.raises(RejectedError, match="has been erased"):
        site.put("C9000005")
    assert site.traces() == set()
    assert "carried out again: 1" in command(site.folder, "restore", tmp_path / "older.zip", "--overwrite")
    assert site.traces() == set()
    assert site.master.replay().applied == 1
    site.sync(full=True)
    assert (site.traces(), site.faults(), counts_name(site)) == (set(), {}, False)


def test_a_backup_from_before_a_split_loses_only_her_records(site, command, open_site, tmp_path):
    other = site.newcomer(1).euid
    site.index.merge(site.euid(), other)
    command(site.folder, "backup", tmp_path / "older.zip")
    site.index.unmerge(other)
    site.index.erase(site.euid())
    command(tmp_path / "new", "restore", tmp_path / "older.zip")
    new = open_site(tmp_path / "new")
    assert [record.local_id for record in new.index.entity(new.euid("N1")).records] == ["N1"]
    assert (new.traces(), new.faults()) == (set(), {})

    # With the hub's folder gone, a copy of its ledger does the same.
    shutil.copytree(site.folder / "access", tmp_path / "kept")
    site.folder.rename(tmp_path / "lost")
    command(tmp_path / "third", "restore", tmp_path / "older.zip", "--ledger", tmp_path / "kept")
    assert open_site(tmp_path / "third").traces() == set()


def test_a_record_that_became_someone_else_loses_only_its_past(site):
    euid, values = site.euid(), {"first_name": "Ibrahim", "last_name": "Oyelaran", "date_of_birth": "1990-01-02"}
    assert site.index.put("clinic", "C9000002", values).outcome == "held"
    site.index.do("decide_held", hold_id=site.index.held_updates()[0].hold_id, decision="different")
    site.index.erase(euid)
    assert "Oyelaran" in site.index.record("clinic", "C9000002").values.values()
    assert site.index.put("clinic", "C9000002", values | {"city": "Akron"}).outcome == "updated"
    site.sync(full=True)
    assert (site.traces(), site.faults()) == (set(), {})


def test_a_namesake_keeps_their_rows(site):
    site.put("N7", date_of_birth="1990-09-09", ssn="419-70-3356")
    site.master.hold()
    site.put("N8", date_of_birth="1990-09-09", ssn=None)
    site.index.erase(site.euid())
    assert site.master.replay().applied == 1
    assert site.marker in site.index.record("clinic", "N8").values.values()


def test_a_note_loses_a_value_in_its_golden_spelling(site):
    site.put("C9000002", phone="+1 419.555.0177")
    receipt = site.index.erase(site.euid(), reason=f"{site.marker} rang from (419) 555-0177")
    assert "0177" not in receipt.reason


def test_an_edited_row_of_a_source_with_no_id_stays_out(site, editing):
    site.index.erase(site.euid())
    with editing(site.folder) as config:
        del config["sources"]["lab"]["id"]
    assert "erased: 1." in extract(site.hub, "lab", site.hub.work / "trial").notes[-1]
    assert site.traces() == set()


def test_a_legal_hold_follows_the_records_and_outlasts_a_restore(site, command, tmp_path):
    command(site.folder, "backup", tmp_path / "older.zip")
    hold = command(site.folder, "legal-hold", "place", site.euid(), "--reason", f"{site.marker} v. Toledo").strip()
    command(site.folder, "restore", tmp_path / "older.zip", "--overwrite")
    parted, free = site.index.split(site.euid(), [("lab", "L9000001")]).euid, site.euid("C0000085")
    for euid in (site.euid(), parted):
        with pytest.raises(ConflictError, match=f"legal hold {hold}"):
            erasing.erase(site.hub, operator(), [free, euid])
    assert (site.euid("C0000085"), receipts.list_receipts(site.hub)) == (free, [])
    command(site.folder, "legal-hold", "release", hold)
    command(site.folder, "erase", site.euid(), parted, "--yes")
    assert receipts.list_holds(site.hub)[0].released_by
    assert site.traces() == set()


@pytest.mark.parametrize("step", ["remove", "clear_derived"])
def test_an_interrupted_erasure_is_completed_by_housekeeping(site, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(erasing, step, lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            site.index.erase(site.euid())
    assert "has not finished" in site.faults()["erasures"][0]
    tidy(site.hub)
    assert (site.traces(), site.faults()) == (set(), {})


def test_a_database_put_back_by_other_means_is_found_out(site, command, tmp_path):
    with (
        closing(sqlite3.connect(site.folder / "index.db")) as live,
        closing(sqlite3.connect(tmp_path / "copy")) as copy,
    ):
        live.backup(copy)
        site.index.erase(site.euid())
        copy.backup(live)
    assert "brought back: 4" in site.faults()["erasures"][0]
    command(site.folder, "erasure", "finish")
    assert (site.traces(), site.faults()) == (set(), {})


def test_it_asks_first_ignores_vetoes_names_a_users_file_and_can_be_lifted(site, command, editing):
    euid = site.euid()
    with pytest.raises(MdmError, match="add --yes"):
        command(site.folder, "erase", euid)
    with pytest.raises(NotFoundError):
        command(site.folder, "erase", "0000", "--yes")
    (site.folder / "notes.txt").write_text(f"Ring Odile {site.marker}")
    (site.folder / "veto.py").write_text("def check(proposal):\n    assert proposal.command.kind == 'put'\n")
    with editing(site.folder) as config:
        config["entity_types"]["person"]["stewardship"] = {"plugins": ["veto.py:check"]}
    receipt = command(site.folder, "erase", euid, "--yes")
    assert f"file    {site.folder / 'notes.txt'}" in receipt
    assert command(site.folder, "erase", euid, "--yes") == receipt == command(site.folder, "erasure", "show", euid)
    command(site.folder, "erasure", "lift", euid)
    assert site.put("C9000001").euid not in (None, euid)
    tidy(site.hub)
    assert site.euid()


def test_the_api_exports_holds_and_erases(site):
    headers = {"Authorization": f"Bearer {create_token(site.hub, 'officer', 'admin')}"}
    client = TestClient(create_app(site.master), base_url="http://testserver/api/v1/person", headers=headers)
    euid = site.put("C9000002", city="Dayton").euid
    client.get(f"/entities/{euid}")
    held = client.get(f"/entities/{euid}/export").json()
    assert {record["local_id"] for record in held["records"]} == {"C9000001", "C9000002", "B-9000001", "L9000001"}
    assert (len(held["record_versions"]), len(held["rejects"]), len(held["golden_records"])) == (1, 3, 1)
    assert "536-22-8174" in json.dumps(held["golden_records"])
    readers = {(entry["actor"], entry["action"]) for entry in held["access"]}
    assert readers == {
        (operator().name, "load"),
        ("tester", "put"),
        ("officer", "reveal"),
        ("officer", "subject_export"),
    }
    hold = client.post(f"/entities/{euid}/legal-holds", json={"reason": "Case 12"}).json()
    assert client.post(f"/entities/{euid}/erase").status_code == 409
    assert client.delete(f"/legal-holds/{hold['id']}").json()["released_by"] == "officer"
    receipt = client.post(f"/entities/{euid}/erase", json={"reason": "Ticket 7"}).json()
    assert (receipt["actor"], receipt["removed"]["records"], "marks" in receipt) == ("officer", 4, False)
    assert client.get("/erasures").json() == {"erasures": [receipt]}
    assert [client.get(f"/entities/{euid}{rest}").status_code for rest in ("", "/export")] == [404, 404]
    assert site.traces() == set()


def test_the_pages_export_hold_and_erase(site):
    accounts, euid = site.master.access.accounts, site.euid()
    session = accounts.start_session(accounts.create("officer", ["admin"]).name)
    client = TestClient(create_app(site.master), cookies={"mdm_session": session})
    client.headers["x-csrf-token"], here = csrf_token(session), f"/entities/person/{euid}"
    assert f"{here}/privacy" in client.get(here).text
    assert len(client.post(f"{here}/export").json()["records"]) == 4
    assert "cannot be erased while" in client.post(f"{here}/legal-holds", data={"note": "Case 12"}).text
    assert client.post(f"{here}/erase", data={"confirm": euid}).status_code == 409
    client.post(f"/legal-holds/{receipts.list_holds(site.hub)[0].id}/release")
    assert "Nothing was erased" in client.post(f"{here}/erase", data={"confirm": "1"}).text
    assert "Receipt for erasure" in client.post(f"{here}/erase", data={"confirm": euid}).text
    assert euid in client.get("/erasures").text
    assert "Receipt for erasure" in client.get(f"{here}/privacy").text
    for address in (
        "/",
        "/audit",
        "/reports/activity",
        f"/transactions/person/{site.index.history(euid)[0].transaction_id}",
    ):
        assert client.get(address).status_code == 200
    assert client.get(here, params={"as_of": site.index.history(euid)[-1].committed_at.isoformat()}).status_code < 500
    assert site.traces() == set()


def test_a_nul_in_a_dead_letter_stops_no_erasure_or_restore_on_both_databases(site, command, tmp_path):
    site.master.hold()
    site.index.put("clinic", "N1", {"unknown column": "a\0b"}, reason=f"Asked by {site.marker}")
    assert site.master.replay().dead_letters == 1
    command(site.folder, "backup", tmp_path / "before.zip")
    site.index.erase(site.euid())
    command(site.folder, "restore", tmp_path / "before.zip", "--overwrite")
    (letter,) = site.master.dead_letters()
    assert (letter.command.values, letter.command.reason) == ({"unknown column": "a\0b"}, "Asked by (erased)")


def test_an_erasure_keeps_sqlites_locks_whatever_the_file_is_called(tmp_path):
    (tmp_path / "mdm.yaml").write_text(
        "database: sqlite:///index.db3\nsystems: {a: {}}\nentity_types: {person: {fields: {name: person_name}}}"
    )
    with MasterIndex(tmp_path) as master:
        euid = master["person"].put("a", "1", {"name": "Odile Quillfeather"}).euid
        (tmp_path / "linked.txt").hardlink_to(tmp_path / "index.db3")
        master["person"].put("a", "2", {"name": "Robert Okonkwo"})
        with Database(master.hub.database_url):
            assert erase(master.hub, operator(), [euid])[0].remaining == []
            # Whoever finds no other connection's lock deletes the log as it closes.
            look = "import sqlite3; c = sqlite3.connect('index.db3'); c.execute('SELECT 1 FROM mdm_records'); c.close()"
            subprocess.run([sys.executable, "-c", look], cwd=tmp_path, check=True)
            assert (tmp_path / "index.db3-wal").exists()
