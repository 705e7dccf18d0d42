"""An undo gives back all that was before, or changes nothing and names the obstacles."""

import pytest

from mdm.services.live.errors import NotFoundError, RejectedError, StaleError


def fill(desk, people, **records):
    puts = [desk.command("Put", name.replace("_", "/"), values=people[who]) for name, who in records.items()]
    return [outcome.euid for outcome in desk.index.apply(puts)]


def undo(desk, *outcomes):
    return desk.do("Undo", transaction_id=outcomes[0].transaction_id, through=outcomes[-1].transaction_id)


def test_decisions_on_one_entity_are_undone_in_turn_or_as_one(desk, people):
    euid, *_ = fill(desk, people, a_1="ann", a_2="ann", a_3="ann", a_4="ann", b_1="twin")
    desk.do("LockValue", euid=euid, group="given", record={"system": "a", "local_id": "4"})
    before = desk.state()
    for in_turn in (True, False):
        matches = desk.index.assumed_matches("person", euid)
        made = [desk.do("UndoMatch", match_id=match.match_id) for match in matches]
        issued = set(desk.xref().values())
        assert len(issued) == 5
        for outcomes in ([outcome] for outcome in reversed(made)) if in_turn else [made]:
            undo(desk, *outcomes)
        assert desk.state() == before
        assert {desk.index.entity("person", each).euid for each in issued} == {euid, desk.euid("b/1")}


def test_one_obstacle_stops_the_whole_of_a_bulk_undo_and_is_named(desk, people):
    fill(desk, people, a_1="ann", a_2="ann", b_1="bob", b_2="bob")
    made = [desk.split("a/2"), desk.split("b/2")]
    update = desk.put("a/2", people["ann"], note="since")
    before = desk.state()
    with pytest.raises(StaleError, match=rf"{made[0].euid} was changed \(transaction {update.transaction_id}\)"):
        undo(desk, *made)
    with pytest.raises(RejectedError):
        undo(desk, *reversed(made))
    assert desk.state() == before
    desk.put("a/2", people["ann"])
    undo(desk, *made)
    assert desk.clusters() == ["a/1 a/2", "b/1 b/2"]
    with pytest.raises(StaleError):
        undo(desk, *made)


@pytest.mark.parametrize("survivors", ["first", "last"])
def test_the_first_of_a_chain_of_merges_is_undone_by_itself(desk, people, survivors):
    records = {"a_1": "ann", "a_2": "bob", "a_3": "cy"}
    fill(desk, people, **dict(sorted(records.items(), reverse=survivors == "last")))
    euids = desk.xref()
    first = desk.merge("a/1", "a/2")
    desk.merge("a/1", "a/3")
    (retired,) = first.retired
    assert undo(desk, first).euid == retired
    assert desk.clusters() == (["a/1 a/3", "a/2"] if survivors == "first" else ["a/1", "a/2 a/3"])
    assert euids[next(name for name, euid in desk.xref().items() if euid == retired)] == retired
    assert desk.index.judgements("person", retired) == []


def test_an_euid_that_a_later_decision_issued_follows_its_record(desk, people):
    _, bob, _ = fill(desk, people, a_1="ann", b_1="bob", b_2="bob")
    merged = desk.merge("a/1", "b/1")
    parted = desk.split("b/2")
    undo(desk, parted)
    undo(desk, merged)
    assert desk.index.entity("person", parted.euid).euid == bob


def test_an_inactive_record_goes_back_with_its_entity(desk, people):
    _, bob, _ = fill(desk, people, a_1="ann", b_1="bob", b_2="bob")
    desk.do("Deactivate", "b/2")
    undo(desk, desk.merge("a/1", "b/1"))
    assert desk.euid("b/2") == bob


def test_a_held_update_comes_back_however_often_it_was_decided(desk, people):
    fill(desk, people, a_1="ann")
    desk.put("a/1", people["bob"])
    before, (held,) = desk.state(), desk.index.held_updates("person")
    stranger = desk.do("DecideHeld", hold_id=held.hold_id, decision="different")
    undo(desk, stranger)
    with pytest.raises(NotFoundError, match="turned out to describe another"):
        desk.index.entity("person", stranger.euid)
    first = desk.do("DecideHeld", hold_id=held.hold_id, decision="discard")
    undo(desk, first)
    with pytest.raises(StaleError, match="open again"):
        undo(desk, first)
    desk.do("DecideHeld", hold_id=held.hold_id, decision="discard")
    undo(desk, first)
    assert desk.state() == before
