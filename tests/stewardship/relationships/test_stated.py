"""Links that records state, through every change to the index."""

import json
from datetime import UTC, date, datetime

import polars as pl
import pytest
from exports import export_table
from sqlalchemy import text
from starlette.testclient import TestClient

from mdm.admin.erasure.erasing import erase
from mdm.admin.erasure.holds import place_hold
from mdm.api.app import create_app
from mdm.model.errors import ConfigError
from mdm.model.rows import POSITION
from mdm.pipelines.intake.corrections import Correction, Corrections
from mdm.pipelines.intake.rejects import enter_rejects
from mdm.pipelines.intake.screening import Screen
from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.planning import make_plan
from mdm.pipelines.rule_changes.rollback import roll_back
from mdm.quality.cleanser import original_of
from mdm.services.access.guard import operator
from mdm.services.access.masks import MASK
from mdm.services.access.tokens import create_token

LOADED = ["Fellgear>Trelling", "Pacewell>Trelling", "Trelling>Norvo"]


def sql(world, query):
    with world.master.live.database.reading() as connection:
        return sorted(map(tuple, connection.execute(text(query))))


def test_links_follow_a_late_target_a_merge_and_its_undo_and_the_past_stays(either_world):
    world = either_world
    assert world.links() == LOADED
    assert world.links("employer") == ["Desmond>Fellgear", "Marguerite>Trelling"]
    assert world.links("owner") == ["Hearthly>Norvo"]
    assert world.links("owner", on=date(2020, 12, 31)) == ["Hearthly>Norvo", "Hearthly>Trelling"]
    assert world.table("unresolved")["local_id", "target_id", "status"].rows() == [
        ("4", "99", "waiting"),
        ("s3", "V777", "waiting"),
    ]
    owners = world.companies.relationships(world.euid("erp/5"))
    assert [(link.to_euid, link.attributes) for link in owners.relationships] == [
        (world.euid("erp/1"), {"share": "60"})
    ]
    assert [each.status for each in owners.other_statements] == ["ended"]
    held = world.companies.relationships(world.euid("erp/1")).relationships
    assert [(link.relation, link.direction) for link in held] == [("parent", "incoming"), ("owner", "incoming")]

    loaded = datetime.now(UTC)
    world.add_company("99", parent="3")
    assert world.ancestors("erp/4") == ["99", "Pacewell", "Trelling", "Norvo"]
    stored = sql(world, "SELECT record_id, transaction_id, to_id FROM mdm_references")
    merge = world.companies.merge(world.euid("erp/3"), world.euid("erp/99"))
    assert [name in ("99", "Pacewell") for name in world.ancestors("erp/4")] == [True, False, False]
    assert sql(world, "SELECT record_id, transaction_id, to_id FROM mdm_references") == stored
    world.companies.do("undo", transaction_id=merge.transaction_id)
    assert world.ancestors("erp/4") == ["99", "Pacewell", "Trelling", "Norvo"]

    world.put("erp/3", parent="5")
    world.companies.delete("erp", "99")
    assert world.links() == ["Fellgear>Trelling", "Pacewell>Hearthly", "Trelling>Norvo"]
    assert world.links(as_of=loaded) == LOADED
    assert world.ancestors("erp/3", as_of=loaded) == ["Trelling", "Norvo"]
    assert len(world.companies.hierarchy(world.euid("erp/1"), as_of=loaded).descendants) == 3
    assert world.table("hierarchy", as_of=loaded).filter(relation="parent", depth=2).height == 2

    columns = "relation", "from_euid", "to_euid"
    assert sql(world, f"SELECT {', '.join(columns)} FROM mdm_relationships") == sorted(world.table()[columns].rows())
    tops = dict(sql(world, "SELECT euid, ancestor_euid FROM mdm_hierarchy WHERE relation = 'parent' AND is_ultimate"))
    assert sorted(map(world.short, tops.values())) == ["Glimmer", "Hearthly", "Hearthly", "Norvo", "Norvo", "Norvo"]


def test_survivorship_counts_entities_not_ids_and_follows_a_rule_change(world, editing):
    def chosen():
        answer = world.companies.relationships(world.euid("erp/2"), "parent")
        origin = answer.relationships[0].origin
        others = [(each.status, each.local_id) for each in answer.other_statements]
        return world.short(answer.relationships[0].to_euid), origin.rule, others

    assert chosen() == ("Norvo", "only_value", [])
    world.put("erp/2b", name="Trelling Tools Ltd", vat="V-200", parent="5")
    assert chosen() == ("Norvo", "most_frequent", [("overruled", "2b")])
    assert world.table("conflicts")["conflict", "other_euid"].rows() == [("second_parent", world.euid("erp/5"))]
    world.companies.delete("erp", "2")
    with editing(world.folder) as config:
        config["entity_types"]["organization"]["survivorship"] = {"systems": ["erp", "crm"]}
        config["entity_types"]["person"]["fields"]["company"] |= {"relation": "works_for"}
    make_plan(world.hub), apply_plan(world.hub)
    assert world.ancestors("crm/b") == ["Hearthly"]
    assert (len(world.links("works_for")), world.links("employer"), world.faults()) == (2, [], {})
    roll_back(world.hub)
    assert (world.links("works_for"), len(world.links("employer"))) == ([], 2)


def test_an_identifier_that_two_entities_hold_names_neither(world):
    world.companies.split(world.euid("erp/2"), [("crm", "b")])
    assert world.ancestors("crm/c") == []
    assert ("c", "ambiguous") in world.table("unresolved")["local_id", "status"].rows()
    assert world.ancestors("erp/3") == ["Trelling", "Norvo"]


def test_the_newest_link_of_a_cycle_is_withheld_everywhere(either_world):
    world = either_world
    world.put("erp/1", parent="3")
    world.put("erp/3", street="78 Kiln Road")  # It says nothing new of its parent.
    top, low = (world.companies.hierarchy(world.euid(name)) for name in ("erp/1", "crm/c"))
    assert (top.ancestors, len(top.descendants), world.short(top.withheld.to_euid)) == ([], 3, "Pacewell")
    assert world.short(low.ultimate_parent) == "Norvo"
    assert world.table("conflicts")["conflict", "from_euid"].rows() == [("cycle", top.euid)]
    tops = world.table("hierarchy").filter(relation="parent", is_ultimate=True)
    assert (tops.height, tops.filter(ancestor_euid=top.euid).height) == (6, 4)


@pytest.mark.parametrize("limit", [1, 4])
def test_pages_of_descendants_give_each_once_level_by_level(world, limit):
    changes = [
        {
            "system": "erp",
            "local_id": f"k{n}",
            "values": {"vat": f"K-{n}", "parent": f"k{n // 3 - 1}" if n > 2 else "1"},
        }
        for n in range(14)
    ]
    world.companies.batch(changes)
    top, found, after = world.euid("erp/1"), [], None
    while not found or after:
        page = world.companies.hierarchy(top, after=after, limit=limit)
        assert 0 < len(page.descendants) <= limit
        found, after = [*found, *page.descendants], page.next
    below = world.table("hierarchy").filter(relation="parent", ancestor_euid=top).remove(euid=top)
    assert sorted((each.euid, each.depth) for each in found) == sorted(below["euid", "depth"].rows())
    assert [each.depth for each in found] == sorted(each.depth for each in found)


def test_an_erased_person_leaves_no_link(world):
    erase(world.hub, operator(), [world.euid("people/p1")])
    assert world.links("employer") == ["Desmond>Fellgear"]
    assert sql(world, "SELECT to_id FROM mdm_references WHERE relation = 'employer'") == [("c",)]


def test_an_erased_companys_ids_leave_the_records_that_name_it_and_do_not_come_back(world):
    world.put("erp/3", street="78 Kiln Road")
    place_hold(world.hub, operator(), world.euid("people/p1"), "case 12")
    (receipt,) = erase(world.hub, operator(), [world.euid("erp/2")])
    assert receipt.removed["references in other records"] == 3
    world.put("crm/c", street="409 Ferry Lane")
    tables = "records", "record_versions", "golden_records", "golden_versions"
    held = str([sql(world, f"SELECT data FROM mdm_{table}") for table in tables]).replace(" ", "")
    assert ("V-200" in held, '"2.0"' in held, '"company":"b"' in held) == (False, False, True)
    assert sql(world, "SELECT to_id FROM mdm_references WHERE to_id IN ('2', 'b', 'V200')") == [("b",)]
    rows = pl.read_csv(world.folder / "shares.csv", infer_schema=False).with_row_index(POSITION)
    assert Screen(world.hub, "shares")(rows)["owner"].to_list() == ["V-100", None, "V-100"]


def test_an_erased_companys_ids_leave_others_rejects_corrections_and_waiting_writes(world):
    rows = [{"id": f"x{n}", "given": "Ines", "company": company} for n, company in enumerate("bc")]
    rejects = pl.DataFrame({"local_id": ["x0", "x1"], "original": map(original_of, rows)})
    with world.master.live.writing() as turn:
        enter_rejects(turn, "person", rejects.with_columns(source=pl.lit("people"), system=pl.lit("people")), "a", None)
    Corrections(world.hub).add(Correction(source="people", original=original_of(row), row=row) for row in rows)
    world.master.hold()
    world.put("people/" + "too long" * 200, given="Ines", company="b")
    world.master.replay()
    world.master.hold()
    for local_id in ("p1", "p2"):
        world.put(f"people/{local_id}", company="b", role="Clerk")
    place_hold(world.hub, operator(), world.euid("people/p1"), "case 12")

    erase(world.hub, operator(), [world.euid("erp/2")])
    left = [original_of(rows[0] | {"company": None}), original_of(rows[1])]
    assert sorted(json.loads(data)["original"] for (data,) in sql(world, "SELECT data FROM mdm_rejects")) == left
    assert sorted((fix.original, original_of(fix.row)) for fix in Corrections(world.hub)) == [(t, t) for t in left]
    letters = sql(world, "SELECT command FROM mdm_dead_letters")
    assert [json.loads(command)["values"]["company"] for (command,) in letters] == [None]
    queued = world.master.opened.queue.after(0, 9)
    assert [json.loads(command)["values"]["company"] for _, command in queued] == ["b", None]


def test_a_file_of_links_is_not_among_the_entities(world):
    assert set(export_table(world.hub, "golden")["entity_type"]) == {"organization", "person"}
    assert export_table(world.hub, "records", entity_type="holding").height == 3


def test_the_api_masks_attributes_leaves_out_hidden_relations_and_audits(world, editing):
    with editing(world.folder) as config:
        config["access"] = {"roles": {"outsider": {"permissions": "read", "hides": ["person:company"]}}}
    client, euid = TestClient(create_app(world.master)), world.euid("crm/c")

    def get(role, path="relationships", **params):
        token = create_token(world.hub, f"{role}{len(params)}{path}", role)
        headers = {"Authorization": f"Bearer {token}"}
        return client.get(f"/api/v1/organization/entities/{euid}/{path}", headers=headers, params=params)

    assert [link["attributes"] for link in get("admin").json()["relationships"]] == [{}, {"role": "Owner"}]
    assert [link["attributes"] for link in get("reader").json()["relationships"]] == [{}, {"role": MASK}]
    assert [link["relation"] for link in get("outsider").json()["relationships"]] == ["parent"]
    assert get("outsider", relation="employer").status_code == 404
    assert get("reader", "hierarchy").json()["ultimate_parent"] == world.euid("erp/1")
    assert get("reader", "hierarchy", after="x").status_code == 422
    with world.master.access.database.reading() as connection:
        assert connection.scalar(text("SELECT count(*) FROM mdm_audit WHERE action = 'reveal'")) == 1
        assert world.euid("people/p2") in set(connection.scalars(text("SELECT euid FROM mdm_audit_subjects")))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"to": "organisation"}, "Did you mean 'organization'"),
        ({"by": "name"}, "no identifier of organization named 'name'"),
        ({"start": "role"}, "no field of the type date named 'role'"),
        ({"system": {"people": "sap"}}, "no system 'sap'"),
        ({"type": "code"}, "only a field of the type reference"),
    ],
)
def test_a_wrong_reference_is_named(linked_folder, tmp_path, editing, settings, message):
    from mdm.services.hub import Hub

    (tmp_path / "mdm.yaml").write_text((linked_folder / "mdm.yaml").read_text())
    with editing(tmp_path) as config:
        config["entity_types"]["person"]["fields"]["company"] |= settings
    with pytest.raises(ConfigError, match=message):
        Hub.open(tmp_path)
