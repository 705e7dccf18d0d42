"""Relationships in views, messages, queries and backups, and the lasting ids of households."""

import json

from exports import export_table

from mdm.admin.backup.restoring import restore
from mdm.admin.backup.saving import back_up
from mdm.admin.erasure.erasing import erase
from mdm.interfaces.export.relationships import relationship_table
from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.services.access.guard import operator
from mdm.services.access.masks import MASK
from mdm.services.hub import Hub


def test_a_view_and_its_subscriber_list_links_as_of_each_message(world, editing):
    with editing(world.folder) as config:
        config["views"] = {"staff": {"entity_type": "person", "relations": "employer"}}
        config["subscribers"] = {"hr": {"view": "staff", "files": "outbox"}}
    euid, companies = world.euid("people/p1"), [world.euid(name) for name in ("crm/b", "crm/c", "erp/5")]
    Dispatcher(world.master).catch_up()
    world.put("people/p1", company="c")
    world.people.relate(euid, "employer", companies[2])
    assert not any(Dispatcher(world.master).catch_up().values())
    lines = [line for file in sorted((world.folder / "outbox").iterdir()) for line in file.read_text().splitlines()]
    links = [link for each in map(json.loads, lines) if each.get("euid") == euid for link in each["relationships"]]
    assert [(link["to_euid"], link["attributes"]) for link in links] == [(company, {}) for company in companies]
    assert world.master.views.entity(operator(), "staff", euid)["relationships"] == links[-1:]


def test_a_query_joins_links_and_masks_their_attributes(world, mdm):
    sql = """SELECT p.given, r.role, o.name FROM person p JOIN relationships r ON r.from_euid = p.euid
        JOIN hierarchy h ON h.euid = r.to_euid AND h.relation = 'parent' AND h.is_ultimate
        JOIN organization o ON o.euid = h.ancestor_euid ORDER BY 1"""
    mdm("query", sql, "--out", out := world.folder / "answer.csv", hub=world.folder)
    assert out.read_text().splitlines()[1:] == [f"{n},{MASK},Norvo Holdings Ltd" for n in ("Desmond", "Marguerite")]


def test_a_backup_keeps_links_and_decisions(world, tmp_path):
    world.companies.relate(world.euid("erp/4"), "parent", world.euid("erp/5"))
    back_up(world.hub, tmp_path / "backup.zip")
    restore(tmp_path / "backup.zip", tmp_path / "copy")
    assert relationship_table(Hub.open(tmp_path / "copy"), "relationships").equals(world.table())


def test_a_groups_lasting_id_stays_with_most_of_its_members(world):
    site = {"street": "1 Quay Street", "zip": "02139"}

    def lasting(name):
        return world.companies.groups(world.euid(name))[0].lasting_id

    euids = [world.euid(f"erp/{n}") for n in (1, 2, 3, 4, 5)]
    for name in ("erp/3", "erp/4"):
        world.put(name, **site)
    shared = lasting("erp/4")
    assert shared == lasting("erp/1") == lasting("erp/3")
    world.put("erp/3", street="9 Mill Lane")
    assert (lasting("erp/3") != shared, lasting("erp/1")) == (True, shared)
    erase(world.hub, operator(), [euids[0]])
    exported = dict(export_table(world.hub, "groups", entity_type="organization")["euid", "lasting_id"].rows())
    assert (exported[euids[3]], len(set(exported.values()))) == (shared, 5)
    history = world.companies.group_events(lasting_id=shared)
    assert [(each.kind, each.euid) for each in history] == [
        ("joined", euids[2]),
        ("joined", euids[3]),
        ("left", euids[2]),
    ]
