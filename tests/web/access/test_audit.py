import csv
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from mdm.services.access import audit_search, audit_writes
from mdm.services.access.audit_log import AuditEntry
from mdm.services.access.audit_search import verify_log
from mdm.services.access.guard import Access
from mdm.store.audit_queries import Question
from mdm.store.database import DatabaseError

pytestmark = pytest.mark.slow


def tamper(door, statement):
    with door.world.master.access.database.writing() as connection:
        assert connection.execute(text(statement)).rowcount


def test_reads_and_writes_are_found_by_person_and_by_user(door_on_both):
    door, world = door_on_both, door_on_both.world
    older, newer = world.euid("a/1"), world.euid("b/1")
    door.program("reader", "portal").get(f"/entities/{newer}")
    door.program("reader", "kiosk").post("/match", json=world.values(1))
    door.user("reader", name="sam").get(world.page("a/2"))
    door.program("steward", "desk").post(f"/entities/{older}/merge", json={"euid": newer})
    auditor = door.user("auditor")

    def found(**question):
        answer = auditor.get("/audit", params=question | {"format": "csv"})
        assert answer.status_code == 200, answer.text[-1500:]
        rows = csv.DictReader(answer.text.splitlines())
        return {(row["actor"], row["action"]) for row in rows}

    expected = {("feed", "put"), ("portal", "view"), ("kiosk", "match"), ("desk", "merge"), ("desk", "view")}
    assert found(person=older) == found(person=newer) == expected
    assert found(user="sam") == {("sam", "view"), ("sam", "listed")}
    assert found(user="sam", to="2001-01-01") == found(user="sam", action="put") == set()
    assert f"person={older}" in auditor.get("/audit?person=quillfeather").text
    assert not verify_log(world.master.access.log).faults


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE mdm_audit SET actor = 'bob' WHERE entry_id = 3", "Entry 3 does not match"),
        ("UPDATE mdm_audit SET at = '2020-01-01 00:00:00.000000' WHERE entry_id = 3", "Entry 3 does not match"),
        ("UPDATE mdm_audit SET detail = '{}' WHERE entry_id = 11", "Entry 11 does not match"),
        ("DELETE FROM mdm_audit_subjects WHERE entry_id = 3", "Entry 3 does not match"),
        ("INSERT INTO mdm_audit_subjects VALUES (3, '0000000999')", "Entry 3 does not match"),
        ("DELETE FROM mdm_audit WHERE entry_id IN (3, 4)", "Entries 3 to 4 are missing"),
        ("DELETE FROM mdm_audit WHERE entry_id = 1", "Entry 1 is missing"),
        ("DELETE FROM mdm_audit WHERE entry_id = 11", "Entry 11 is missing"),
        ("DELETE FROM mdm_audit", "Entries 1 to 11 are missing"),
    ],
)
def test_tampering_shows_and_later_entries_do_not_cover_it(door, statement, fault):
    log = door.world.master.access.log
    assert len(door.log()) == 10
    door.user("reader").get(door.world.page("a/0"))
    assert str(verify_log(log)) == "Intact: all 11 entries."
    tamper(door, statement)
    assert fault in str(verify_log(log))
    auditor = door.user("auditor")
    auditor.get("/audit")
    page = auditor.post("/audit/verify", follow_redirects=True).text
    assert fault in page
    assert "Some of these entries have been tampered with" in page


def test_details_can_be_erased_and_the_log_still_verifies(door):
    door.user("reader").get("/search?q=Marguerite")
    assert door.log(action="search")[0].address == "testclient"
    tamper(door, "UPDATE mdm_audit SET detail = NULL")
    assert str(verify_log(door.world.master.access.log)) == "Intact: all 11 entries. The details of 1 have been erased."


def test_many_processes_make_one_chain_and_copy_each_write_once(people_on_both, monkeypatch):
    monkeypatch.setattr(audit_writes, "_STEP", 2)
    monkeypatch.setattr(audit_search, "_STEP", 7)
    master = people_on_both.master

    def work(number):
        with Access(master.hub) as access:
            for _ in range(10):
                access.log.record(AuditEntry(f"u{number}\0", "api", "view", euids=["1", "2"]))
                audit_writes.copy_writes(master.live.database, access.log, steps=1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert str(verify_log(master.access.log)) == "Intact: all 50 entries."
    assert len({entry.entry_id for entry in audit_search.whole_log(master.access.log, Question())}) == 50


def test_what_cannot_be_audited_is_not_shown(door, monkeypatch):
    user, program = door.user("reader"), door.program("reader")

    def fail(*entries):
        raise DatabaseError("The disk is full.")

    monkeypatch.setattr(door.world.master.access.log, "record", fail)
    for answer in (user.get(door.world.page("a/0")), program.get("/records/a/0")):
        assert (answer.status_code, "Marguerite" in answer.text) == (503, False)


def test_the_writes_to_an_index_that_was_deleted_and_made_again_are_audited(door):
    before = len(door.log())
    door.world.master.close()
    for file in door.world.folder.glob("index.db*"):
        file.unlink()
    door.world.put("a/5", 5)
    assert [entry.action for entry in door.log()][:-before] == ["put", "model"]
