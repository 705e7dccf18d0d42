from datetime import UTC, datetime, timedelta

import pytest

from mdm.model.errors import ConfigError
from mdm.services.live.errors import ConflictError, NotFoundError, RejectedError, VetoedError
from mdm.store.bulk import holds_data

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def test_a_record_starts_joins_or_is_flagged(either_desk, people):
    desk = either_desk
    first, second = desk.put("a/1", people["ann"]), desk.put("b/1", people["ann"], given="Anika")
    twin, bob = desk.put("a/2", people["twin"]), desk.put("a/3", people["bob"])
    assert [outcome.outcome for outcome in (first, second, twin, bob)] == ["created", "matched", "flagged", "created"]
    assert (second.euid, twin.potential_duplicates) == (first.euid, [first.euid])
    assert [(duplicate.euid_a, duplicate.euid_b, duplicate.reason) for duplicate in desk.reviews()] == [
        (first.euid, twin.euid, "possible twins")
    ]
    (match,) = desk.index.assumed_matches("person", first.euid)
    assert match.weight == pytest.approx(match.explanation.weight, abs=0.01)


def test_a_record_that_fits_two_entities_joins_the_best_and_raises_a_review(desk, people):
    home, card = desk.put("a/1", people["ann_home"]), desk.put("a/2", people["ann_card"])
    verdicts = [(found.euid, found.verdict) for found in desk.index.match("person", people["ann"])]
    assert verdicts == [(card.euid, "match"), (home.euid, "review")]
    bridge = desk.put("b/1", people["ann"])
    assert (bridge.outcome, bridge.euid, bridge.potential_duplicates) == ("matched", card.euid, [home.euid])
    assert [(review.euid_a, review.euid_b) for review in desk.reviews()] == [(home.euid, card.euid)]
    assert desk.put("a/1", people["ann"]).euid == home.euid


def test_with_auto_merge_it_merges_them_with_an_undo(open_desk, people):
    desk = open_desk(stewardship={"auto_merge": True})
    home, card = desk.put("a/1", people["ann_home"]), desk.put("a/2", people["ann_card"])
    bridge = desk.put("b/1", people["ann"])
    assert (bridge.outcome, bridge.euid, bridge.retired) == ("merged", home.euid, [card.euid])
    assert desk.index.entity("person", card.euid).euid == home.euid
    desk.do("Undo", transaction_id=bridge.transaction_id)
    assert (desk.euid("a/1"), desk.euid("a/2")) == (home.euid, card.euid)


def test_a_record_that_fits_two_that_cannot_be_one_joins_neither(desk, people):
    desk.put("u/1", people["ann"])
    desk.put("u/2", people["ann"])
    assert [candidate.verdict for candidate in desk.index.match("person", people["ann"])] == ["review", "review"]
    assert len(desk.put("a/1", people["ann"]).potential_duplicates) == 2
    assert desk.clusters() == ["a/1", "u/1", "u/2"]


def test_links_that_depended_on_a_record_go_with_it(database_url, open_desk, people):
    desk = open_desk(database_url, stewardship={"auto_merge": True})
    for name, who in (("a/1", "ann_home"), ("a/2", "ann_card"), ("b/1", "ann")):
        desk.put(name, people[who], note=name)
    desk.put("b/1", people["ann_home"])
    assert desk.clusters() == ["a/1 b/1", "a/2"]
    assert desk.entity("a/1").golden["ssn"] is None
    assert desk.put("b/1", people["ann"]).retired
    desk.do("Delete", "b/1")
    assert desk.clusters() == ["a/1", "a/2"]


def test_sending_a_record_twice_changes_nothing(desk, people):
    first = desk.put("b/1", people["ann"], pets=[{"pet": "Rex"}])
    events = desk.index.events()
    again = desk.put("b/ 1", people["ann"], pets=[{"pet": " Rex"}])
    assert (again.outcome, again.euid, again.transaction_id) == ("unchanged", first.euid, None)
    assert desk.index.events() == events


def test_an_older_update_neither_overwrites_nor_revives(either_desk, people):
    desk, ann = either_desk, people["ann"]
    first = desk.put("a/1", ann, changed="2024-06-01")
    assert desk.put("a/1", ann, changed="2024-01-01", note="old").outcome == "outdated"
    desk.do("Delete", "a/1")
    assert [desk.put("a/1", ann, changed=day).outcome for day in ("2024-01-01", "2024-06-01")] == ["outdated"] * 2
    assert desk.xref() == {}
    back = desk.put("a/1", ann, changed="2024-07-01")
    assert (back.outcome, back.euid) == ("created", first.euid)
    desk.do("Delete", "a/1", inferred=True)
    assert desk.put("a/1", ann, changed="2024-07-01").outcome == "created"


def test_without_a_source_time_the_last_receipt_wins(desk, people):
    def send(day, note):
        values = people["ann"] | {"note": note}
        return desk.do("Put", "b/1", values=values, received_at=LONG_AGO + timedelta(day)).outcome

    assert [send(1, "x"), send(5, "x"), send(3, "y"), send(6, "y")] == ["created", "unchanged", "outdated", "updated"]
    assert desk.do("Delete", "b/1", received_at=LONG_AGO).outcome == "outdated"


def test_a_reactivated_record_has_its_euid_back(desk, people):
    euid = desk.put("a/1", people["ann"]).euid
    desk.do("Deactivate", "a/1")
    assert desk.index.entity("person", euid).status == "inactive"
    assert (desk.xref(), desk.index.match("person", people["ann"])) == ({}, [])
    assert desk.put("a/1", people["ann"], note="while away").outcome == "updated"
    assert desk.record("a/1").status == "inactive"
    assert desk.do("Reactivate", "a/1").euid == euid
    assert desk.entity("a/1").golden["note"] == "while away"
    desk.do("Delete", "a/1")
    with pytest.raises(ConflictError):
        desk.do("Reactivate", "a/1")
    with pytest.raises(NotFoundError):
        desk.index.entity("person", euid)


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({"family": "Marchetti", "street": "4 Elm Street", "zip": "10001", "phone": "212-639-9675"}, "updated"),
        ({"born": "1961-03-28", "ssn": "536-22-8147"}, "updated"),
        ({"given": "Robert", "family": "Okonkwo", "born": "1988-11-02", "ssn": "419-70-3356"}, "held"),
        ({"given": "Beatrix", "ssn": "419-70-3356"}, "held"),
    ],
)
def test_only_another_person_is_held(desk, people, changes, outcome):
    desk.put("a/1", people["ann"])
    assert desk.put("a/1", people["ann"], **changes).outcome == outcome
    assert (desk.entity("a/1").golden["ssn"] == changes.get("ssn", "536-22-8174")) == (outcome == "updated")


@pytest.mark.parametrize(
    ("decision", "clusters", "given"),
    [
        ("same", ["a/1 a/2", "b/1"], "Robert"),
        ("different", ["a/1 b/1", "a/2"], "Robert"),
        ("discard", ["a/1 a/2", "b/1"], "Annika"),
    ],
)
def test_a_steward_settles_a_held_update(desk, people, decision, clusters, given):
    for name, who in (("a/1", "ann"), ("a/2", "ann"), ("b/1", "bob"), ("a/1", "bob"), ("a/1", "bob")):
        desk.put(name, people[who])
    if decision == "same":
        desk.do("Delete", "b/1")
        clusters = clusters[:1]
    (held,) = desk.index.held_updates("person")
    decided = desk.do("DecideHeld", hold_id=held.hold_id, decision=decision)
    assert (desk.clusters(), desk.record("a/1").values["given"]) == (clusters, given)
    assert desk.put("a/1", people["bob"]).outcome == "unchanged"
    desk.do("Undo", transaction_id=decided.transaction_id)
    assert desk.index.held_updates("person") == [held.model_copy(update={"record": desk.record("a/1")})]
    assert (desk.clusters()[0], desk.record("a/1").values["given"]) == ("a/1 a/2", "Annika")


def test_a_held_update_lapses_when_the_source_corrects_itself(desk, people):
    for who in ("ann", "bob", "ann"):
        desk.put("a/1", people[who])
    assert desk.index.held_updates("person") == []


def test_a_held_update_lapses_when_the_source_goes_back_to_one_that_was_discarded(desk, people):
    for who in ("ann", "bob"):
        desk.put("a/1", people[who])
    desk.do("DecideHeld", hold_id=desk.index.held_updates("person")[0].hold_id, decision="discard")
    assert [desk.put("a/1", people[who]).outcome for who in ("cy", "bob")] == ["held", "unchanged"]
    assert desk.index.held_updates("person") == []


def test_a_bad_command_is_refused_and_the_rest_go_on(either_desk, people):
    desk, ann = either_desk, people["ann"]
    outcomes = desk.index.apply(
        [
            desk.command("Put", "a/1", values=ann | {"note": "nul\0"}),
            desk.command("Put", "nowhere/1", values=ann),
            desk.command("Put", "a/x\0", values=ann),
            desk.command("Put", "a/2", values={"colour": "red"}),
            desk.command("Put", "b/2", values={"givn": "Ann"}),
            desk.command("Put", "b/2", values={"pets": "Rex"}),
            desk.command("Put", "b/2", values={"given": "\ud800"}),
            desk.command("Put", "b/2", values=ann, reason="\0"),
            desk.command("Put", "b/2", values=ann, entity_type="planet"),
            desk.command("Delete", "a/9"),
            desk.command("Merge", euid="\0", other="1"),
            desk.command("UndoMatch", match_id=10**30),
            desk.command("Undo", transaction_id=10**30),
            desk.command("Put", 'b/"{,\\é', values=ann, updated_at=datetime.min.replace(tzinfo=UTC)),
        ]
    )
    assert [outcome.refusal for outcome in outcomes] == [
        None, "not_found", *["rejected"] * 6, *["not_found"] * 5, None,
    ]  # fmt: skip
    assert desk.euid("a/1") == desk.euid('b/"{,\\é')


def test_refusals_and_rehearsals_leave_a_new_hub_free_to_be_loaded(database_url, open_desk, people):
    desk = open_desk(database_url, stewardship={"auto_merge": True})
    with pytest.raises(RejectedError):
        desk.put("a/1", {"colour": "red"})
    names = ("ann_home", "ann_card", "ann")
    puts = [desk.command("Put", f"a/{name}", values=people[name]) for name in names]
    impact = desk.index.rehearse([*puts, desk.command("Delete", "a/ann")])
    assert (impact.merges, impact.deletes) == (1, 1)
    with desk.index.database.reading() as connection:
        assert not holds_data(connection)


def test_a_plug_in_vetoes_or_amends(open_desk, people):
    desk = open_desk(stewardship={"plugins": ["rules.py:check"]})
    with pytest.raises(ConfigError, match="cannot be loaded"):
        desk.put("a/1", people["ann"])
    (desk.hub.folder / "rules.py").write_text(
        "from mdm.services.live.errors import VetoedError\n"
        "def check(proposal):\n"
        "    if proposal.command.kind == 'delete':\n"
        "        raise VetoedError('records are never deleted here')\n"
        "    return proposal.after | {'note': proposal.after['given'].upper()}\n"
    )
    assert [desk.put("a/1", people["ann"]).outcome for _ in range(2)] == ["created", "unchanged"]
    assert desk.entity("a/1").golden["note"] == "ANNIKA"
    with pytest.raises(VetoedError, match="never deleted"):
        desk.do("Delete", "a/1")
    with pytest.raises(VetoedError, match="failed with AttributeError"):
        desk.put("a/2", people["ann_card"])


def test_matching_writes_nothing_and_keys_tell_who_is_compared(either_desk, people):
    index = either_desk.index
    assert index.match("person", people["ann"]) == []
    ann, twin = (either_desk.put(f"a/{who}", people[who]).euid for who in ("ann", "twin"))
    events = index.events()
    found = index.match("person", people["ann"], system="a")
    assert [(candidate.euid, candidate.verdict) for candidate in found] == [(ann, "match"), (twin, "review")]
    assert index.events() == events
    keys = {who: set(index.keys("person", values)) for who, values in people.items()}
    assert keys["ann"] & keys["ann_card"]
    assert not keys["ann"] & keys["bob"]


def test_the_feed_is_the_same_in_pages_of_any_size(either_desk, people):
    index = either_desk.index
    assert index.events() == ([], 0)
    index.apply([either_desk.command("Put", f"a/{who}", values=values) for who, values in people.items()])
    whole, end = index.events()
    paged, cursor = [], 0
    while (page := index.events("person", cursor, 5))[0]:
        paged, cursor = paged + page[0], page[1]
    assert (paged, cursor) == (whole, end)
    assert index.events(after=10**30) == ([], 10**30)


def test_an_impossible_update_time_is_not_believed(desk, people):
    future, past = datetime(2972, 1, 1, tzinfo=UTC), datetime(2020, 1, 1, tzinfo=UTC)
    assert "future" in desk.do("Put", "b/1", values=people["ann"], updated_at=future).warnings[0]
    assert desk.record("b/1").updated_at is None
    with desk.index.database.writing() as connection:
        connection.exec_driver_sql("UPDATE mdm_records SET updated_at = '2972-01-01 00:00:00.000000'")
    assert desk.do("Put", "b/1", values=people["ann"] | {"note": "mended"}, updated_at=past).outcome == "updated"
    assert "future" in desk.do("Delete", "b/1", updated_at=future).warnings[0]
    assert desk.do("Put", "b/1", values=people["ann"], updated_at=past.replace(year=2021)).outcome != "outdated"
