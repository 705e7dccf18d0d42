"""What a subscriber is told, and what it is not."""

import json

from mdm.model.access import Caller
from mdm.services.access.masks import MASK


def told(receiver):
    return [(message["type"], message.get("euid")) for message in receiver.take()]


def test_each_change_comes_with_the_state_that_it_left_however_late_it_is_sent(office, receiver):
    office.subscribe(crm=receiver.settings)
    ann, bob = office.put("a/1", "ann"), office.put("b/2", "bob")
    office.put("a/1", "ann", tier="silver")
    office.index.merge(ann, bob)
    office.index.unmerge(bob)
    office.index.deactivate("b", "2")
    office.index.reactivate("b", "2")
    office.index.delete("b", "2")
    assert office.deliver() == {}
    messages = receiver.messages
    assert [(message["type"], message["euid"], len(message["records"])) for message in messages] == [
        ("created", ann, 1), ("created", bob, 1), ("updated", ann, 1), ("merged", bob, 0), ("updated", ann, 2),
        ("split", bob, 1), ("updated", ann, 1), ("deactivated", bob, 0), ("updated", bob, 1), ("deactivated", bob, 0),
    ]  # fmt: skip
    assert messages[0]["golden"] == office.values("ann", ssn=MASK)
    assert messages[2]["golden"]["tier"] == "silver"
    assert (messages[3]["survivor"], messages[5]["split_from"]) == (ann, ann)
    assert (messages[7]["deleted"], messages[9]["deleted"]) == (False, True)
    assert len({message["id"] for message in messages}) == len(messages)
    assert receiver.xref == office.xref


def test_a_stewards_decision_is_told_and_a_review_that_closes_itself_is_not(office, receiver):
    office.subscribe(crm=receiver.settings | {"events": "review_decided"})
    ann, twin = office.put("a/1", "ann", ssn=None), office.put("b/2", "ann", given="Beatrix", ssn=None)
    office.index.delete("b", "2")
    twin = office.put("b/3", "ann", given="Beatrix", ssn=None)
    (pair,) = office.index.potential_duplicates()
    office.index.decide(pair.duplicate_id, "different")
    bob = office.put("a/4", "bob")
    for decision, person in (("discard", "cy"), ("same", "ann")):
        assert office.index.put("a", "4", office.values(person, ssn="111-22-3399", born="2001-01-09")).outcome == "held"
        office.index.do("decide_held", hold_id=office.index.held_updates()[0].hold_id, decision=decision)
    cy = office.put("a/5", "cy")
    office.put("b/5", "cy")
    office.index.do("confirm_match", match_id=office.index.assumed_matches(cy)[0].match_id)
    office.deliver()
    assert [(message["euid"], *message["review"].values()) for message in receiver.messages] == [
        (ann, "potential_duplicate", "different", twin),
        (bob, "held_update", "discard", None),
        (bob, "held_update", "same", None),
        (cy, "assumed_match", "same", None),
    ]


def test_a_view_shows_its_own_entities_and_fields_and_says_when_one_leaves(office, receiver):
    office.configure(views={"gold": {"where": {"tier": "gold"}, "fields": ["family", "ssn", "born"], "mask": "born"}})
    office.subscribe(partner=receiver.settings | {"view": "gold", "where": {"zip": {"none_of": "99999"}}})
    cy, ann, bob = office.put("a/0", "cy"), office.put("a/1", "ann"), office.put("a/2", "bob")
    office.put("a/1", "ann", phone="617-253-0000")  # Nothing that it sees.
    office.put("a/2", "bob", zip="99999")
    office.put("a/2", "bob")
    office.index.do("lock", euid=cy, group="tier", values={"tier": "plain"})
    office.index.merge(cy, ann)
    office.index.unmerge(ann)
    office.deliver()
    text = json.dumps(receiver.messages)
    assert receiver.messages[0]["golden"] == {"family": "Quillfeather", "ssn": MASK, "born": MASK}
    assert told(receiver) == [
        ("created", ann), ("created", bob), ("removed", bob), ("updated", bob), ("removed", ann), ("created", ann),
    ]  # fmt: skip
    assert not [secret for secret in (cy, "Vanderm", "Annika", "8174", "local_id") if secret in text]


def test_a_changed_view_brings_the_subscribers_copy_into_line(office, receiver):
    office.configure(views={"v": {"reveal": "ssn"}})
    office.subscribe(partner=receiver.settings | {"view": "v"})
    ann, _ = office.put("a/1", "ann"), office.put("a/2", "cy")
    office.deliver()
    assert receiver.held[ann]["golden"]["ssn"] == "536-22-8174"
    office.configure(views={"v": {"where": {"tier": "gold"}}})
    office.deliver()
    assert {euid: message["golden"]["ssn"] for euid, message in receiver.held.items()} == {ann: MASK}


def test_a_source_system_gets_its_own_ids_and_no_echo(office, make_receiver):
    quiet, ids = make_receiver(), make_receiver()
    office.subscribe(a=quiet.settings | {"system": "a"}, ids=ids.settings | {"system": "a", "echo": "ids"})
    ann, bob = office.put("a/1", "ann"), office.put("a/2", "bob")
    office.put("a/1", "ann", tier="silver")
    office.put("b/7", "cy")  # None of its records.
    office.index.deactivate("a", "2")
    office.index.reactivate("a", "2")
    office.deliver()
    assert quiet.take() == []
    assert [(message["euid"], message["local_ids"]) for message in ids.messages[:2]] == [(ann, ["1"]), (bob, ["2"])]
    assert not [message for message in ids.messages if "golden" in message]

    office.put("b/8", "ann")
    office.master.access.accounts.create("noor", ["steward"])
    office.master.of("person", Caller("noor", "steward")).put("a", "2", office.values("bob", tier="tin"))
    office.index.merge(ann, bob)
    office.deliver()
    assert quiet.messages[0]["records"] == [{"system": "a", "local_id": "1"}]
    assert [(message["type"], message["euid"], message["local_ids"]) for message in quiet.take()] == [
        ("updated", ann, ["1"]), ("updated", bob, ["2"]), ("merged", bob, ["2"]), ("updated", ann, ["1", "2"]),
    ]  # fmt: skip


def test_a_source_system_hears_of_a_merge_that_its_own_record_caused(office, receiver):
    person = office.master.hub.config.entity_types["person"].model_dump(
        mode="json", include={"fields"}, exclude_unset=True
    )
    office.configure(entity_types={"person": person | {"stewardship": {"auto_merge": True}}})
    office.subscribe(a=receiver.settings | {"system": "a"})
    home = office.put("a/1", "ann", born=None, ssn=None)
    card = office.index.put("a", "2", {"born": "1961-03-27", "ssn": "536-22-8174", "family": "Quillfeather"}).euid
    assert office.put("a/3", "ann") == home != card
    office.deliver()
    assert told(receiver) == [("merged", card), ("updated", home)]
    assert receiver.xref == office.xref


def test_an_event_for_another_entity_type_is_passed_over(office, receiver):
    types = {
        "person": office.master.hub.config.entity_types["person"].model_dump(include={"fields"}, exclude_none=True)
    }
    office.configure(entity_types=types | {"item": {"fields": {"name": "string"}}})
    office.subscribe(shop=receiver.settings | {"entity_type": "item"})
    office.put("a/1", "ann")
    item = office.master["item"].put("a", "1", {"name": "Kettle"}).euid
    office.deliver()
    assert told(receiver) == [("created", item)]
