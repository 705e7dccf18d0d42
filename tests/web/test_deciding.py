"""No decision is made on what nobody saw or lost on its way, and the pages say truly what came of each."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from desks import PEOPLE, Desk

from mdm.admin.check.faults import check_index
from mdm.admin.erasure.holds import place_hold
from mdm.admin.reporting.precision import precisions
from mdm.services.access.guard import operator
from mdm.services.live.commands import Put
from mdm.services.live.errors import ConflictError, RejectedError, StaleError

PAIRS = [(f"a/{number}", f"b/{number}") for number in (1, 2, 3)]


def form_of(page, action=""):
    """What a browser would send of the form whose address has this in it."""
    forms = re.findall(r'<form method="post" action="([^"]*)"(.*?)</form>', page.text.partition("<main")[2], re.S)
    address, body = next(form for form in forms if action in form[0] and form[0] != "/reveal")
    fields = {}
    for kind, name, value, rest in re.findall(r'<input type="(\w+)" name="([^"]+)" value="([^"]*)"([^>]*)>', body):
        if kind not in ("radio", "checkbox") or "checked" in rest:
            fields.setdefault(name, []).append(html.unescape(value))
    return html.unescape(address), fields


def send(browser, page, action="", **typed):
    address, fields = form_of(page, action)
    return browser.post(address, data=fields | typed)


def change(people, name):
    system, local_id = name.split("/")
    values = people.record(name).values | {"remark": "changed meanwhile"}
    people.index.do("put", system=system, local_id=local_id, values=values, layout="fields")


def sample(people):
    with people.master.live.database.reading() as connection:
        (precision,) = precisions(connection, "person")
    return precision.right, precision.wrong, precision.chosen


@pytest.fixture
def ann(people, client):
    return client(people.master, "ann")


@pytest.fixture
def bob(people, client):
    return client(people.master, "bob")


def test_a_bulk_decision_leaves_and_names_a_case_that_changed_after_it_was_shown(people, ann):
    shown = ann.get("/review/bulk")
    change(people, "a/2")
    done = send(ann, shown, verdict="same")
    assert [people.together(*pair) for pair in PAIRS] == [True, False, True]
    (left,) = people.cases()
    assert f"1 left as it was. Case {left.case_id}: " in done.text
    assert f">case {left.case_id}</a>" in ann.get("/decisions").text


@pytest.mark.parametrize(("kind", "record", "thing"), [("duplicate", "a/2", 2), ("assumed", "a/0x", 0)])
def test_the_approval_of_a_bulk_decision_is_refused_for_what_has_changed(people, ann, bob, kind, record, thing):
    people.require_approval()
    proposed = len(people.cases(kind=kind))
    send(ann, ann.get(f"/review/bulk?kind={kind}"), verdict="different" if kind == "duplicate" else "same")
    change(people, record)
    listed = bob.get("/review/approvals")
    assert people.values(thing)["family"] in listed.text
    done = send(bob, listed, verdict="approve", proposal=re.findall(r'name="proposal" value="(\d+)"', listed.text))
    assert re.search(rf"Approved {proposed - 1} decisions?\. 1 left as it was\. Case \d+: .* has changed", done.text)


def test_bulk_assignment_leaves_open_cases_and_a_disabled_stewards_cases_go_back(people, ann, bob):
    opened = bob.post("/review/next")
    assert (
        "Assigned 2 cases to ann. Left with"
        in send(ann, ann.get("/review/bulk"), verdict="assign", assignee="ann").text
    )
    assert "merged into" in send(bob, opened, "/review/cases", verdict="same").text
    assert "No case here is free" in bob.post("/review/next").text
    people.master.access.accounts.change("ann", disabled=True)
    assert "2 cases" in bob.get("/review?show=unassigned").text
    assert "merged into" in send(bob, bob.post("/review/next"), "/review/cases", verdict="same").text


def test_a_queued_decision_closes_its_case_and_keeps_its_verdict(people, ann, bob):
    people.master.hold()
    case = ann.post("/review/next?kind=assumed&sort=sample")
    assert "notice warn" in send(ann, case, "/review/cases", verdict="same").text
    assert "waits in the held queue" in bob.get(str(case.url)).text
    assert bob.post(str(case.url), data={"verdict": "different"}).status_code == 409
    people.master.replay()
    assert sample(people) == (1, 0, 0)
    assert len(people.cases(kind="assumed") + people.cases(kind="assumed", show="later")) == 1


def test_a_decision_that_a_program_queued_closes_its_case_too(people, ann):
    people.master.hold()
    case, *others = people.cases()
    assert people.index.decide(case.case_id, "same").outcome == "queued"
    assert people.cases() == others
    assert ann.post(f"/review/cases/{case.case_id}", data={"verdict": "different"}).status_code == 409
    with pytest.raises(ConflictError, match="waits in the held queue"):
        people.index.decide(case.case_id, "different")
    assert (people.master.replay().dead_letters, people.cases()) == (0, others)


def test_a_case_is_open_again_if_its_queued_decision_is_refused(people, ann):
    people.master.hold()
    for name, _ in PAIRS:
        change(people, name)
    send(ann, ann.post("/review/next"), "/review/cases", verdict="same")
    assert len(people.cases()) == 2
    assert people.master.replay().dead_letters == 1
    assert len(people.cases()) == 3


def test_the_sample_has_no_bulk_verdict_and_keeps_a_match_whose_verdict_was_taken_back(people, ann):
    draw = "/review/next?kind=assumed&sort=sample"
    send(ann, ann.post(draw), "/review/cases", verdict="different")
    assert sample(people) == (0, 1, 0)
    verdict = next(row for row in people.index.history(people.euid("a/0")) if row.kind == "undo_match")
    send(ann, ann.get("/review/bulk?kind=assumed"), verdict="same")
    send(ann, ann.get("/decisions"), "/undo")
    ann.post(f"/transactions/person/{verdict.transaction_id}/undo")
    assert sample(people) == (0, 0, 0)
    other, again = sorted(people.cases(kind="assumed"), key=lambda case: case.case_id)
    assert again.sampled
    send(ann, ann.get(f"/review/bulk?kind=assumed&case={other.case_id}"), verdict="same")
    send(ann, ann.post(draw), "/review/cases", verdict="different")
    assert sample(people) == (0, 1, 1)


def test_the_history_says_what_was_decided_and_a_decision_is_undone_after_a_reload(people, ann):
    people.hold_an_update()
    send(ann, ann.post("/review/next?kind=held"), "/review/cases", verdict="dismiss")
    send(ann, ann.get("/review/bulk"), verdict="different")
    assert "Held update: discarded" in ann.get(people.page("a/4")).text
    assert "different, and kept apart" in ann.get(people.page("b/1")).text
    assert people.index.history(people.euid("a/1"))[0].decision == "different"
    assert send(ann, ann.get("/decisions"), "/undo").text.count("Nothing to undo") == 1
    assert len(people.cases()) == 3


def test_saving_a_lock_again_keeps_its_value_and_a_typed_one_must_be_of_its_type(people, ann):
    address = f"{people.page('a/0')}/locks/remark"
    send(ann, ann.get(address), choice="b/0")
    people.put("b/0", 0, code="7301-5528", remark="sent later")
    send(ann, ann.get(address), note="checked by phone")
    assert people.entity("a/0").golden["remark"] == "from b/0"
    assert people.index.history(people.euid("a/0"))[0].reason == "checked by phone"

    refused = send(ann, ann.get(f"{people.page('a/0')}/locks/born"), choice="typed", **{"f.born": "31/31/20009"})
    assert (refused.status_code, "not a valid birth date" in refused.text, "20009" in refused.text) == (422, True, True)
    for group, values in (("hint", {"hint": "nobody"}), ("name", {"family": "Oakhollow"})):
        with pytest.raises(RejectedError):
            people.index.do("lock", euid=people.euid("a/0"), group=group, values=values)
    people.index.do("lock", euid=people.euid("a/0"), group="born", values={"born": "3/15/1961"})


def test_a_typed_lock_must_be_valid_where_a_source_would_only_be_warned(tmp_path):
    rules = [{"field": "ssn", "valid": True, "on_failure": "warn"}]
    desk = Desk(tmp_path, "sqlite:///index.db", cleansing={"rules": rules})
    with desk.index:
        euid = desk.put("a/1", PEOPLE["ann"], ssn="123").euid
        with pytest.raises(RejectedError, match="ssn"):
            desk.do("LockValue", euid=euid, group="ssn", values={"ssn": "123"})
        desk.do("LockValue", euid=euid, group="ssn", values={"ssn": "536-22-8174"})


def test_an_edit_is_not_saved_empty_and_a_stale_one_is_carried_over(people, ann):
    form = ann.get("/records/person/edit?item=a/0")
    blank = {name: "" for name in form_of(form)[1] if name.startswith("f.")}
    assert "the record is empty" in send(ann, form, **blank).text
    people.put("a/0", 0, code="7301-5528", remark="sent meanwhile")
    refused = send(ann, form, **{"f.zip": "01853"})
    assert (refused.status_code, "Changed by others meanwhile" in refused.text) == (422, True)
    send(ann, refused)
    values = people.record("a/0").values
    assert (values["zip"], values["remark"], values["code"]) == ("01853", "sent meanwhile", "7301-5528")


def test_an_unreadable_message_is_shown_as_text_and_cannot_be_resent(people, ann):
    people.master.hold()
    sent = {"entity_type": "person", "actor": "hl7:ADT", "system": "a", "local_id": "9"}
    people.master.submit([Put(**sent, values={"message": "MSH|<b>"})])
    people.master.replay()
    page = ann.get("/dead-letters/1").text
    assert ("Ask its sender" in page, "Resend" in page, "MSH|<b>" in page) == (True, False, False)


def test_the_dead_letter_of_a_stale_edit_is_resent_onto_the_record_as_it_is_now(people, ann):
    people.master.hold()
    people.put("a/0", 0, code="7301-5528", remark="sent meanwhile")
    send(ann, ann.get("/records/person/edit?item=a/0"), **{"f.zip": "01853"})
    people.master.replay()
    people.put("a/0", 0, code="7301-5528", remark="sent last")
    with pytest.raises(StaleError, match="changed since this edit"):
        people.index.resend(2)
    assert "Resent. Saved." in send(ann, ann.get("/dead-letters/2")).text
    values = people.record("a/0").values
    assert (values["zip"], values["remark"], values["code"]) == ("01853", "sent last", "7301-5528")


def test_an_edit_that_is_held_is_no_green_notice(people, ann):
    people.put("a/4", 4)
    stranger = {f"f.{name}": value for name, value in people.values(5).items()}
    assert re.search(
        r"notice warn[^\n]*so it is held", send(ann, ann.get("/records/person/edit?item=a/4"), **stranger).text
    )


def test_the_unmerge_preview_shows_a_later_record_on_the_side_that_it_will_take(people, ann):
    people.put("a/4", 4)
    retired = people.put("a/5", 5, code="5512-9034").euid
    people.index.merge(people.euid("a/4"), retired)
    people.put("b/later", 5, code="5512-9034")
    preview = ann.get(f"/entities/person/{retired}/unmerge")
    assert preview.text.index("Records that leave") < preview.text.index("</b> later")
    send(ann, preview)
    assert people.euid("b/later") == retired


def test_a_legal_hold_shows_on_its_entity_alone(people, ann):
    place_hold(people.master.hub, operator(), people.euid("a/0"), "Case 12")
    assert ["under a legal hold" in ann.get(people.page(name)).text for name in ("a/0", "a/1")] == [True, False]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_stewards_who_work_at_once_decide_each_case_once_and_undo_it_all(people_on_both, client):
    people = people_on_both
    for number in range(9):
        for system in "ab":
            name = {"name": f"{system.upper()}lia{'bcdfghjkl'[number] * 3}", "hint": f"pair{number}@mail.test"}
            people.index.do("put", system=system, local_id=f"p{number}", values=name, layout="fields")
    names = [f"{system}/{end}" for system in "ab" for end in (1, 2, 3, *(f"p{number}" for number in range(9)))]
    before, cases = list(map(people.euid, names)), len(people.cases())
    assert cases == 12
    people.master.access.accounts.create("cy", ["steward"])
    stewards = [client(people.master, name) for name in ("ann", "bob", "cy")]

    def merges():
        return 24 - len(set(map(people.euid, names)))

    def all_at_once(work):
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(work, stewards))

    def undo_all(browser):
        while 'name="token"' in (page := browser.get("/decisions")).text:
            assert "Undone." in send(browser, page, "/undo").text

    def one_by_one(browser):
        page, decided = browser.post("/review/next"), 0
        while 'name="seen"' in page.text:
            page, decided = send(browser, page, "/review/cases", verdict="same"), decided + 1
            assert "merged into" in page.text
        return decided

    forms = {browser: browser.get("/review/bulk") for browser in stewards}
    answers = all_at_once(lambda browser: send(browser, forms[browser], verdict="same").text)
    assert sum(int(count) for text in answers for count in re.findall(r"Decided (\d+) case", text)) == cases == merges()
    all_at_once(undo_all)
    assert list(map(people.euid, names)) == before

    assert sum(all_at_once(one_by_one)) == cases == merges()
    all_at_once(undo_all)
    assert (list(map(people.euid, names)), len(people.cases())) == (before, cases)
    assert not any(faults for _, faults in check_index(people.master.hub))
