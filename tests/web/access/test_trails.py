"""The audit log and the timelines follow a person's records through merges and splits."""

import csv
import re

import pytest

from mdm.services.access.guard import operator

pytestmark = pytest.mark.slow


@pytest.fixture
def search():
    def rows(auditor, **question):
        answer = auditor.get("/audit", params=question | {"format": "csv"})
        assert answer.status_code == 200
        return [(row["actor"], row["action"]) for row in csv.DictReader(answer.text.splitlines())]

    return rows


def timeline(world, name):
    return {change.transaction_id for change in world.index.history(world.euid(name))}


def test_what_was_done_during_a_wrong_merge_goes_with_the_records(door_on_both, search):
    door, world = door_on_both, door_on_both.world
    world.put("a/5", 5, code="5150-0001")
    survivor, merged = world.euid("a/0"), world.euid("a/5")
    door.user("reader", name="before").get(world.page("a/0"))
    world.index.merge(survivor, merged)
    sam = door.user("steward", name="sam")
    sam.post("/reveal", data={"next": world.page("a/5")}, follow_redirects=True)
    edit = world.put("a/5", 5, code="5150-0001", remark="edited").transaction_id
    arrival = world.put("b/5", 5, code="5150-0001").transaction_id
    others_edit = world.put("b/0", 0, code="7301-5528", remark="edited").transaction_id
    parting = world.index.unmerge(merged).transaction_id
    door.user("reader", name="after").get(world.page("a/0"))
    assert (world.euid("a/5"), world.euid("b/5")) == (merged, merged)

    changes = {edit, arrival, others_edit, parting}
    assert timeline(world, "a/5") & changes == {edit, arrival, parting}
    assert timeline(world, "a/0") & changes == {others_edit, parting}
    auditor = door.user("auditor")
    found = search(auditor, person=merged)
    found.remove(("after", "listed"))  # As known to be different.
    assert sorted(found) == [("feed", "merge"), *[("feed", "put")] * 3, ("feed", "unmerge"), ("sam", "reveal")]
    assert len(search(auditor, person=survivor, action="put")) == 4
    assert search(auditor, person=merged, action="view", user="SAM") == [("sam", "reveal")]


def test_a_record_deleted_during_a_wrong_merge_goes_back_with_its_entity(door):
    world = door.world
    added = {world.put(name, 5, code="5150-0001").transaction_id for name in ("a/5", "b/5")}
    merged = world.euid("a/5")
    world.index.merge(world.euid("a/0"), merged)
    changes = added | {world.index.delete("b", "5").transaction_id}
    assert changes <= timeline(world, "a/0")
    world.index.unmerge(merged)
    assert changes <= timeline(world, "a/5")
    assert not changes & timeline(world, "a/0")


def test_a_split_entity_keeps_its_past(door, search):
    world, old = door.world, door.world.euid("a/0")
    added = world.record("b/0").transaction_id
    door.user("reader", name="before").get(world.page("a/0"))
    parting = world.index.split(old, [("b", "0")]).transaction_id
    door.user("reader", name="after").get(world.page("a/0"))
    assert timeline(world, "b/0") == {added, parting}
    assert added not in timeline(world, "a/0")
    auditor = door.user("auditor")
    found = search(auditor, person=world.euid("b/0"))
    assert found == [("after", "listed"), ("feed", "split"), ("before", "view"), ("feed", "put")]
    first_moment = re.findall(r'href="([^"]*as_of=[^"]*)"', auditor.get(world.page("b/0")).text)[-1]
    assert auditor.get(first_moment, follow_redirects=True).url.path.endswith(old)


def test_a_reveal_names_only_those_whose_values_it_showed(door, search):
    world = door.world
    world.put("a/1", 1, hint="hint1@mail.test", code="5150-0001")
    door.user("steward", name="sam").post("/reveal", data={"next": world.page("a/1")}, follow_redirects=True)
    assert door.program("steward", "desk").post("/search", json={"q": "Quillfeather"}).json()["total"] == 2
    auditor = door.user("auditor")

    def reads(name):
        return [line for line in search(auditor, person=world.euid(name)) if line[0] != "feed"]

    assert reads("a/1") == [("desk", "reveal"), ("sam", "reveal")]
    assert reads("b/1") == [("desk", "search"), ("sam", "listed")]


def test_people_are_found_by_name_or_local_id_even_when_out_of_use(door_on_both, search):
    door, world = door_on_both, door_on_both.world
    access, auditor = world.master.access, door.user("auditor", name="aud")
    access.audit(operator(), "export", "person", what="before they came")
    world.put("a/P4", 4, code="5150-0004")
    world.put("a/P5", 5)
    access.audit(operator(), "export", "person", what="golden, not masked")
    assert door.user("admin").get("/reports/errors?format=csv").status_code == 200  # It holds nobody.
    world.index.deactivate("a", "P4")
    world.index.delete("a", "P5")

    def actions(person):
        return [action for actor, action in search(auditor, person=person) if actor != "aud"]

    for person in ("priyanka zellweger", "p4", "a/P4"):
        assert actions(person) == ["deactivate", "export", "put"]
    for person in ("Brightwater", "P5"):
        assert actions(person) == ["delete", "export", "put"]
    assert actions("Marguerite Oakhollow") == actions("a/0x") == ["export", "export", "put", "put", "put"]
    assert "may have held them" in auditor.get("/audit?person=P5").text
    for unknown in ("Nobody Atall", "5150-0004"):  # An auditor may not see the code.
        answer = auditor.get("/audit", params={"person": unknown, "format": "csv"})
        assert (answer.status_code, "Nobody has that" in answer.text) == (422, True)
