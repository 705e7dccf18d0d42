"""Correcting and discarding rejected rows, with the syncs that come after."""

import csv
import io
import re

import pytest

from mdm.admin.erasure.erasing import erase
from mdm.pipelines.intake.corrections import Corrections
from mdm.pipelines.intake.rejects import list_rejects
from mdm.pipelines.sync.running import sync_source
from mdm.services.access.masks import MASK
from mdm.services.live.errors import NotFoundError, RejectedError

HEADER = "id,name,family,born"
PATIENT, NAMELESS = "50,Ottilie,Farrowgate,1970-02-03", ",Barnaby,Stillwater,1944-08-09"


def sync(people, *rows):
    (people.folder / "a.csv").write_text("\n".join([HEADER, *rows, ""]))
    run = sync_source(people.master.hub, "a")
    assert run.status in ("applied", "unchanged"), run.problem
    return list_rejects(people.master.hub)


@pytest.fixture
def ann(people, client, monkeypatch):
    monkeypatch.setattr("mdm.pipelines.sync.reading._SETTLE_SECONDS", 0)
    return client(people.master, "ann")


def errors(browser):
    row = next(csv.DictReader(io.StringIO(browser.get("/reports/errors?format=csv").text)))
    return row["Rows rejected"], row["Writes refused"], row["Rejected rows now"]


def withdraw(browser):
    return browser.post(re.search(r"/corrections/r\w+/withdraw", browser.get("/corrections").text)[0])


@pytest.mark.parametrize("held", [False, True])
def test_a_correction_cannot_take_the_id_of_another_record(people, ann, held):
    (reject,) = sync(people, PATIENT, NAMELESS)
    if held:
        people.master.hold()
    answer = ann.post(f"/rejects/{reject.reject_id}", data={"cell.0": "50"})
    assert (answer.status_code, "already has a record" in answer.text) == (422, True)
    assert list_rejects(people.master.hub) == [reject]
    assert not list(Corrections(people.master.hub))
    assert people.record("a/50").values["name"] == "Ottilie"


def test_a_correction_gives_way_when_the_source_issues_its_id(people, ann):
    (reject,) = sync(people, NAMELESS)
    ann.post(f"/rejects/{reject.reject_id}", data={"cell.0": "50"})
    assert sync(people, NAMELESS, "51,Ulla,Marsh,1990-01-01") == []
    assert [again.original for again in sync(people, PATIENT, NAMELESS)] == [reject.original]
    assert [update.values["name"] for update in people.index.held_updates()] == ["Ottilie"]


def test_a_correction_is_listed_and_its_withdrawal_takes_its_record_back(people, ann):
    (reject,) = sync(people, PATIENT, NAMELESS)
    ann.post(f"/rejects/{reject.reject_id}", data={"cell.0": "60"})
    assert re.search(r"id: \(empty\) →</span> 60.*ann", ann.get("/corrections").text, re.S)
    assert "The record it made is deleted" in withdraw(ann).text
    with pytest.raises(NotFoundError):
        people.record("a/60")
    (again,) = list_rejects(people.master.hub)
    assert (again.original, again.reasons, again.position) == (reject.original, reject.reasons, reject.position)
    assert "Added" in ann.post(f"/rejects/{again.reject_id}", data={"cell.0": "60"}).text


def test_a_row_that_could_not_be_split_may_update_the_record_that_it_names(people, ann, mdm):
    sync(people, PATIENT)
    (reject,) = sync(people, "50,Ottilie,Farrowgate,Jr,1970-02-03")
    form = dict(re.findall(r'<span>(\w+)</span><input type="text" name="(cell[.\d]+)"', ann.get("/rejects/1").text))
    typed = {"id": "50", "name": "Ottilie", "family": "Farrowgate Jr", "born": "1970-02-03"}
    assert "Saved." in ann.post(f"/rejects/{reject.reject_id}", data={form[n]: typed[n] for n in typed}).text
    assert reject.key in mdm("corrections", "list", hub=people.folder).stdout
    mdm("corrections", "withdraw", reject.key, hub=people.folder)
    assert people.record("a/50").values["family"] == "Farrowgate"


def test_a_discarded_row_stays_off_the_list_and_in_the_errors_report(people, ann):
    (reject,) = sync(people, PATIENT, NAMELESS)
    ann.post(f"/rejects/{reject.reject_id}/discard")
    assert sync(people, PATIENT, NAMELESS, "51,Ulla,Marsh,1990-01-01") == []
    with pytest.raises(RejectedError, match="mask"):
        people.put("a/0", 0, code=MASK)
    assert errors(ann) == ("1", "1", "0")
    withdraw(ann)
    assert len(list_rejects(people.master.hub)) == 1
    assert errors(ann) == ("1", "1", "1")


@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_reject_counts_once_however_it_leaves_the_list(people, ann, withdrawn):
    euid = people.euid("a/1")
    (reject,) = sync(people, PATIENT, "1,,Quillfeather,1978-11-02")
    if withdrawn:
        ann.post(f"/rejects/{reject.reject_id}/discard")
        withdraw(ann)
    erase(people.master.hub, people.index.caller, [euid])
    assert errors(ann) == ("1", "0", "0")
