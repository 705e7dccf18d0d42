from datetime import UTC, datetime

import pytest

from mdm.services.live.errors import ConflictError, NotFoundError, StaleError


@pytest.fixture
def three(desk, people):
    """Ann once and Bob twice."""
    return [desk.put(name, people[who]).euid for name, who in (("a/1", "ann"), ("a/2", "bob"), ("b/2", "bob"))][:2]


@pytest.mark.parametrize("parting", [["a/1"], ["a/2", "b/2"], "unmerge", "undo"])
def test_parting_a_merge_gives_both_euids_back(desk, people, three, parting):
    merged = desk.merge("a/2", "a/1")
    assert (merged.euid, merged.retired) == (three[0], three[1:])
    if parting == "undo":
        desk.do("Undo", transaction_id=merged.transaction_id)
    else:
        desk.put("a/2", people["bob"], phone="206-386-4636")
        desk.do("Unmerge", euid=three[1]) if parting == "unmerge" else desk.split(*parting)
    assert desk.xref() == {"a/1": three[0], "a/2": three[1], "b/2": three[1]}
    assert desk.entity("a/1").golden["family"] == "Quillfeather"
    assert len(desk.index.judgements("person", three[0])) == (parting != "undo")


def test_an_unmerge_takes_later_records_to_the_side_that_they_fit(desk, people, three):
    desk.merge("a/1", "a/2")
    desk.put("b/3", people["bob"])
    desk.put("b/1", people["ann"])
    desk.do("Unmerge", euid=three[1])
    assert desk.clusters() == ["a/1 b/1", "a/2 b/2 b/3"]


def test_the_records_that_stay_keep_the_euid_and_the_locks(desk, people):
    euid = [desk.put(f"a/{number}", people["ann"]).euid for number in range(3)][-1]
    desk.do("LockValue", euid=euid, group="note", values={"note": "typed"})
    parted = desk.split("a/1", "a/2")
    assert parted.euid != euid == desk.euid("a/0")
    assert [desk.entity(name).golden["note"] for name in ("a/0", "a/1")] == ["typed", None]
    with pytest.raises(ConflictError):
        desk.split("a/0")
    desk.do("Undo", transaction_id=parted.transaction_id)
    assert desk.split("a/0").euid != euid == desk.euid("a/1")


def test_a_lock_set_since_a_merge_stays_when_the_survivors_records_leave(desk, three):
    desk.merge("a/1", "a/2")
    desk.do("LockValue", euid=three[0], group="note", values={"note": "typed"})
    desk.split("a/1")
    assert [(desk.euid(name), desk.entity(name).golden["note"]) for name in ("a/1", "a/2")] == [
        (three[0], None), (three[1], "typed"),
    ]  # fmt: skip


def test_a_stewards_edit_leaves_a_held_update_waiting(desk, people):
    desk.put("a/1", people["ann"])
    desk.put("a/1", people["bob"])
    assert desk.do("Put", "a/1", values=people["ann"] | {"note": "x"}, by_steward=True).outcome == "updated"
    with pytest.raises(ConflictError, match="held update"):
        desk.do("Put", "a/1", values=people["cy"], by_steward=True)
    assert [held.values["given"] for held in desk.index.held_updates("person")] == ["Robert"]


def test_nothing_later_joins_what_a_steward_split(desk, people):
    desk.put("a/1", people["ann"])
    desk.put("a/2", people["ann"])
    desk.do("UndoMatch", match_id=desk.index.assumed_matches("person", desk.euid("a/1"))[0].match_id)
    desk.put("b/1", people["ann"])
    desk.put("a/2", people["ann"], phone="617-253-1000")
    desk.do("Delete", "a/1")
    desk.put("a/1", people["ann"])
    assert desk.euid("a/1") != desk.euid("a/2")
    assert not any(
        {duplicate.euid_a, duplicate.euid_b} == {desk.euid("a/1"), desk.euid("a/2")} for duplicate in desk.reviews()
    )
    desk.merge("a/1", "a/2")
    assert desk.euid("a/1") == desk.euid("a/2")


def test_nothing_later_parts_what_a_steward_joined(desk, people, three):
    desk.merge("a/1", "a/2")
    desk.put("a/1", people["ann"], phone=None)
    desk.do("Delete", "a/2")
    desk.do("Deactivate", "a/1")
    desk.do("Reactivate", "a/1")
    desk.put("a/2", people["bob"])
    assert desk.clusters() == ["a/1 a/2 b/2"]


def test_a_local_id_used_again_for_another_person_has_no_judgements(desk, people, three):
    desk.merge("a/1", "a/2")
    desk.do("Delete", "a/2")
    desk.put("a/2", people["cy"])
    assert desk.clusters() == ["a/1 b/2", "a/2"]


def test_a_change_to_the_decision_key_reopens_a_judgement(open_desk, people):
    desk = open_desk(stewardship={"decision_key": ["born"]})
    desk.put("a/1", people["ann"], born="1961-03-28")
    desk.put("a/2", people["ann"])
    desk.split("a/2")
    desk.put("a/1", people["ann"], born="1961-03-28", phone=None)
    assert (desk.clusters(), desk.reviews()) == (["a/1", "a/2"], [])
    desk.put("a/1", people["ann"])
    assert [review.reason for review in desk.reviews()] == ["alike since a later change"]


@pytest.mark.parametrize(("decision", "entities", "returns"), [("same", 1, 0), ("different", 2, 0), ("dismiss", 2, 1)])
def test_a_review_is_decided_for_now_or_for_good(desk, people, decision, entities, returns):
    desk.put("a/1", people["ann"])
    desk.put("a/2", people["twin"])
    first = desk.do("DecideDuplicate", duplicate_id=desk.reviews()[0].duplicate_id, decision=decision)
    desk.do("Undo", transaction_id=first.transaction_id)
    (review,) = desk.reviews()
    desk.do("DecideDuplicate", duplicate_id=review.duplicate_id, decision=decision)
    with pytest.raises(StaleError):
        desk.do("DecideDuplicate", duplicate_id=review.duplicate_id, decision=decision)
    assert desk.reviews() == []
    desk.put("a/2", people["twin"], street="12 Larch Rd")
    assert (len(desk.clusters()), len(desk.reviews())) == (entities, returns)


@pytest.mark.parametrize("change", ["delete", "correct", "part"])
def test_a_moot_review_closes_itself(open_desk, people, change):
    desk = open_desk(stewardship={"auto_merge": True})
    desk.put("a/1", people["ann"])
    desk.put("a/2", people["twin"])
    assert desk.reviews()
    if change == "delete":
        desk.do("Delete", "a/1")
    elif change == "correct":
        desk.put("a/2", people["twin"], given="Annika")
    else:
        desk.put("a/2", people["twin"], family="Marchetti", street="4 Elm Street", zip="10001", phone=None)
    assert desk.reviews() == []


def test_a_decision_on_a_stale_view_is_refused(desk, people, three):
    seen = {euid: desk.index.entity("person", euid).version for euid in three}
    update = desk.put("a/2", people["bob"], note="new")
    with pytest.raises(StaleError):
        desk.merge("a/1", "a/2", seen=seen)
    merged = desk.merge("a/1", "a/2", seen=seen | {three[1]: update.transaction_id})
    desk.put("a/2", people["bob"], note="newer")
    with pytest.raises(StaleError):
        desk.do("Undo", transaction_id=merged.transaction_id)


def test_records_of_one_system_merge_and_unmerge(desk, people, three):
    desk.do("MergeRecords", "a/2", survivor="1")
    assert desk.xref() == {"a/1": three[0], "b/2": three[0]}
    assert (desk.record("a/2").merged_into, desk.euid("a/2")) == ("1", three[0])
    desk.do("UnmergeRecord", "a/2")
    assert desk.xref() == {"a/1": three[0], "a/2": three[1], "b/2": three[1]}


def test_a_locked_value_lasts_until_its_record_leaves(desk, people):
    euid = desk.put("a/1", people["ann"]).euid
    desk.put("a/2", people["ann"])
    desk.put("b/1", people["ann"], given="ANIKA")  # It is locked in the golden spelling.
    desk.do("LockValue", euid=euid, group="given", record={"system": "b", "local_id": "1"})
    desk.do("LockValue", euid=euid, group="note", values={"note": "typed"})
    desk.put("a/3", people["ann"], note="sent")
    entity = desk.entity("a/1")
    assert (entity.golden["given"], entity.golden["note"]) == ("Anika", "typed")
    assert (entity.origins["person_name"].records[0].system, entity.origins["note"].records) == ("b", [])
    desk.split("b/1")
    desk.do("UnlockValue", euid=euid, group="note")
    assert [desk.entity("a/1").golden[name] for name in ("given", "note")] == ["Annika", "sent"]


def test_a_lock_follows_its_entity_into_a_merge_and_out(desk, three):
    desk.do("LockValue", euid=three[1], group="note", values={"note": "Bob's"})
    preview = desk.index.preview_merge("person", *three)
    desk.merge("a/1", "a/2")
    assert desk.entity("a/1").golden == preview.golden
    assert preview.golden["note"] == "Bob's"
    desk.do("Unmerge", euid=three[1])
    assert [desk.entity(name).golden["note"] for name in ("a/1", "a/2")] == [None, "Bob's"]


def test_history_has_who_why_before_and_after(either_desk, people):
    desk, start = either_desk, datetime.now(UTC)
    ann, bob = (desk.put(f"a/{who}", people[who]).euid for who in ("ann", "bob"))
    update = desk.put("a/bob", people["bob"], note="new")
    merge = desk.merge("a/ann", "a/bob", actor="sam", reason="by phone")
    joined = desk.put("b/bob", people["bob"])

    latest, merging, *_ = history = desk.index.history("person", bob)
    assert [transaction.kind for transaction in history] == ["put", "merge", "put", "put", "put"]
    assert (merging.actor, merging.reason, latest.transaction_id) == ("sam", "by phone", joined.transaction_id)
    detail = desk.index.transaction("person", merge.transaction_id)
    assert ([entity.euid for entity in detail.before], [entity.euid for entity in detail.after]) == ([ann, bob], [ann])
    detail = desk.index.transaction("person", update.transaction_id)
    assert [version.values["note"] for version in detail.records_before + detail.records_after] == [None, "new"]
    (match,) = desk.index.transaction("person", joined.transaction_id).matches
    assert (match.partner.local_id, match.model_id) == ("bob", desk.index.rules("person").model.model_id)
    assert desk.index.entity("person", bob, merging.committed_at).euid == ann
    assert desk.index.entity("person", bob, history[3].committed_at).golden["note"] is None
    with pytest.raises(NotFoundError):
        desk.index.entity("person", bob, start)
