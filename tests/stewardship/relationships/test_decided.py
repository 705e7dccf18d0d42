"""Stewards' word on links, through the index and the pages."""

import re
from datetime import UTC, date, datetime, timedelta

import pytest
from fastapi.testclient import TestClient

from mdm.admin.erasure.erasing import erase
from mdm.api import ConflictError, NotFoundError, RejectedError, StaleError
from mdm.services.access.guard import operator
from mdm.web.app import create_pages
from mdm.web.guard import csrf_token


def relate(world, start, target, decision="add", relation="parent", **details):
    return world.index_of(start).relate(world.euid(start), relation, world.euid(target), decision, **details)


def test_add_lock_and_end_outlast_the_sources_and_are_undone(either_world):
    world, undo = either_world, lambda made: either_world.companies.do("undo", transaction_id=made.transaction_id)
    before = datetime.now(UTC)
    moved = relate(world, "erp/3", "erp/5")
    again = relate(world, "erp/3", "erp/4")
    assert (world.ancestors("erp/3"), world.ancestors("erp/3", as_of=before)) == (["Glimmer"], ["Trelling", "Norvo"])
    assert [each.euid for each in world.companies.hierarchy(world.euid("erp/4")).descendants] == [world.euid("erp/3")]
    with pytest.raises(StaleError, match="decided again"):
        undo(moved)
    undo(again)
    assert world.ancestors("erp/3") == ["Hearthly"]
    undo(moved)
    assert world.ancestors("erp/3") == ["Trelling", "Norvo"]

    relate(world, "erp/3", "erp/2", "lock")
    world.put("erp/3", parent="5")
    world.companies.delete("erp", "2")  # The decision holds through the target's other record.
    assert world.ancestors("erp/3") == ["Trelling", "Norvo"]
    relate(world, "erp/3", "crm/b", "release")
    assert world.ancestors("erp/3") == ["Hearthly"]

    ended = relate(world, "erp/3", "erp/5", "end")
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    assert (world.ancestors("erp/3"), world.ancestors("erp/3", on=yesterday)) == ([], ["Hearthly"])
    undo(ended)
    assert world.ancestors("erp/3") == ["Hearthly"]


def test_hierarchies_stand_side_by_side_and_refuse_a_cycle(world):
    with pytest.raises(ConflictError, match="would close a cycle"):
        relate(world, "erp/1", "erp/3")
    world.put("crm/b", parent_vat="V-600")
    with pytest.raises(ConflictError, match="would close a cycle"):
        relate(world, "erp/2", "crm/c", "lock")
    relate(world, "erp/1", "erp/3", relation="sales")
    assert (world.ancestors("erp/1", relation="sales"), world.ancestors("erp/1")) == (["Pacewell"], [])
    with pytest.raises(NotFoundError, match="No organization has that EUID"):
        relate(world, "erp/1", "people/p1")
    with pytest.raises(RejectedError, match="ends before it starts"):
        relate(world, "erp/4", "erp/1", starts=date(2020, 1, 2), ends=date(2020, 1, 1))
    with pytest.raises(ConflictError, match="Nothing states"):
        relate(world, "erp/4", "erp/1", "end")


def test_a_merge_that_makes_a_cycle_or_a_second_parent_is_listed(world):
    world.companies.merge(world.euid("erp/1"), world.euid("erp/3"))
    assert world.table("conflicts")["conflict"].to_list() == ["cycle"]
    relate(world, "erp/1", "erp/2", "end")
    assert world.table("conflicts").is_empty()
    world.put("erp/4", parent="5")
    world.companies.merge(world.euid("erp/4"), world.euid("crm/c"))
    assert world.table("conflicts")["conflict"].to_list() == ["second_parent"]


def test_a_decision_waits_in_a_held_queue_and_an_erasure_takes_its_attributes(world):
    world.master.hold()
    relate(world, "people/p1", "erp/5", relation="employer", attributes={"role": "Zymurgist"}, starts=date(2020, 1, 1))
    world.master.replay()
    assert world.table().filter(role="Zymurgist")["starts", "rule"].rows() == [("2020-01-01", "steward")]
    erase(world.hub, operator(), [world.euid("erp/5")])
    assert "Marguerite>Trelling" in world.links("employer")
    assert b"Zymurgist" not in (world.folder / "index.db").read_bytes()


def test_twins_are_found_and_kept_after_a_steward_tells_them_apart(world):
    euids = [
        world.put(f"people/t{n}", given=given, family="Vandermolen", born="2001-05-17", company="a").euid
        for n, given in enumerate(("Casimir", "Ingrid"))
    ]
    (review,) = world.people.potential_duplicates()
    world.people.decide(review.duplicate_id, "different")
    (found,) = world.people.relationships(euids[0]).found
    assert (found.relation, found.euid, found.review) == ("twin", euids[1], "different")
    assert world.table("related")["relation", "euid_a", "euid_b"].rows() == [("twin", *euids)]


def signed_in(world, name, role="steward"):
    accounts = world.master.access.accounts
    accounts.create(name, [role])
    session = accounts.start_session(name)
    headers = {"x-csrf-token": csrf_token(session)}
    return TestClient(create_pages(world.master), cookies={"mdm_session": session}, headers=headers)


def test_on_the_pages_a_link_is_proposed_approved_shown_and_its_conflict_settled(world, editing):
    with editing(world.folder) as config:
        config["entity_types"]["organization"]["stewardship"] = {"second_approver": True}
    ann, bob = signed_in(world, "ann"), signed_in(world, "bob", "admin")
    here = f"/entities/organization/{world.euid('erp/4')}"

    def approve():
        number = re.search(r'name="proposal" value="(\d+)"', bob.get("/review/approvals?type=organization").text)[1]
        shown = bob.get(f"/review/approvals/{number}?type=organization").text
        bob.post("/review/approvals?type=organization", data={"verdict": "approve", "proposal": number})
        return shown

    assert "Not arrived" in ann.get(here).text
    sent = ann.post(f"{here}/relationships", data={"relation": "parent", "other": "crm/c", "decision": "add"})
    assert ("It waits" in sent.text, world.ancestors("erp/4")) == (True, [])
    assert "Fellgear Outdoors" in approve()
    page = ann.get(f"/entities/organization/{world.euid('crm/c')}").text
    assert re.findall(r'<a class="node" href="/entities/(\w+)/', page) == ["person", "organization", "organization"]
    assert re.findall(r"<li><(?:a|b) [^>]*>(\w+)", page)[:4] == ["Norvo", "Trelling", "Fellgear", "Glimmer"]
    assert ("Owner" in page, "••••••" in page) == (False, True)

    world.put("erp/2", parent="5")
    assert re.search(r"Hierarchy conflicts\s*<[^>]*>1<", ann.get("/review?type=organization").text)
    assert "wait for a steward: 1" in bob.get("/?type=organization").text
    assert "Second parent" in ann.get("/review/conflicts?type=organization").text
    choice = {"relation": "parent", "other": world.euid("erp/5"), "decision": "lock", "listing": "1"}
    ann.post(f"/entities/organization/{world.euid('erp/2')}/relationships", data=choice)
    approve()
    assert "No hierarchy has a conflict" in ann.get("/review/conflicts?type=organization").text
    assert world.ancestors("erp/4") == ["Fellgear", "Trelling", "Hearthly"]
