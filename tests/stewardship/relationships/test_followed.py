"""The stored links, hierarchies and groups follow every change, and tell subscribers of it."""

import json
import sqlite3
from contextlib import closing, suppress
from random import Random

import polars as pl
from exports import export_table
from sqlalchemy import text

from mdm.admin.erasure.erasing import erase
from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.interfaces.views.exporting import export_view
from mdm.model.errors import MdmError
from mdm.services.access.guard import operator
from mdm.services.relationships.ancestors import closing_links
from mdm.services.relationships.following import stale_links
from mdm.services.views.publishing import publish_views
from mdm.store.golden_links import count_conflicts


def follow(world):
    world.master.opened.followers.catch_up(hurry=True)


def sql(world, query):
    with world.master.live.database.reading() as connection:
        return sorted(map(tuple, connection.execute(text(query))), key=str)


def delivered(world):
    """The messages about entities since the last call."""
    assert not any(Dispatcher(world.master).catch_up().values())
    files = sorted((world.folder / "outbox").glob("*.jsonl"))
    messages = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    for file in files:
        file.unlink()
    return [message for message in messages if "euid" in message]


def test_only_the_newest_link_of_each_cycle_closes_it():
    parents = {1: 2, 2: 3, 3: 2, 4: 1, 5: 6, 6: 7, 7: 5, 8: 9}
    assert closing_links(parents, dict.fromkeys(parents, 1) | {1: 9, 2: 5}) == {2, 7}


def test_the_copy_equals_the_links_worked_out_afresh_after_any_change(world):
    random, names = Random(3), [*"12345", "99", "x"]
    master, companies, conflicts = world.master, world.companies, set()

    def euid():
        return world.euid(random.choice([*(f"erp/{name}" for name in names), "crm/a", "crm/b", "crm/c"]))

    def vat():
        return f"V-{random.randint(1, 7)}00"

    changes = [
        *[lambda: world.put(f"erp/{random.choice(names)}", name="Firm", parent=random.choice(names))] * 4,
        lambda: world.put(f"crm/{random.choice('abc')}", parent_vat=vat()),
        lambda: world.put(f"erp/{random.choice(names)}", name="Firm", vat=vat()),
        lambda: master["holding"].put("shares", "s1", {"company": vat(), "owner": vat()}),
        lambda: companies.delete("erp", random.choice(names)),
        lambda: companies.do("merge", euid=euid(), other=euid()),
        lambda: companies.split(world.euid("crm/b"), [("crm", "b")]),
        lambda: companies.relate(euid(), "parent", euid(), random.choice(["add", "end", "lock"])),
    ]
    conflicting = [lambda: world.put("erp/1", parent="3"), lambda: world.put("crm/b", parent_vat="V-500")]
    follow(world)
    for change in (*conflicting, *random.choices(changes, k=16)):
        with suppress(MdmError):
            change()
        follow(world)
        with master.live.database.reading() as connection:
            assert stale_links(master.live.database, connection, master.opened.relations) == 0
        conflicts |= {*sql(world, "SELECT conflict FROM mdm_golden_links WHERE conflict IS NOT NULL")}
    assert conflicts == {("cycle",), ("second_parent",)}


def test_the_sql_views_give_the_same_whether_or_not_the_copy_is_current(either_world):
    world = either_world

    def views():
        return [sql(world, f"SELECT * FROM mdm_{name}") for name in ("relationships", "hierarchy")]

    follow(world)
    before = views()
    world.put("erp/1", parent="3")
    world.put("erp/2b", name="Trelling Tools Ltd", vat="V-200", parent="5")
    afresh = views()
    follow(world)
    assert views() == afresh != before
    with world.master.live.database.writing() as connection:
        assert count_conflicts(connection) == {"organization": world.table("conflicts").height} == {"organization": 2}
        connection.execute(text("UPDATE mdm_ancestors SET depth = depth + 50"))
    assert sql(world, "SELECT min(depth) FROM mdm_hierarchy") == [(50,)]
    assert list(world.faults()) == ["golden links"]
    erase(world.hub, operator(), [world.euid("people/p1")])
    assert not sql(world, "SELECT 1 FROM mdm_golden_links WHERE attributes LIKE '%Buyer%'")
    follow(world)


def test_an_entity_is_sent_again_when_its_target_arrives_merges_or_goes(world, editing):
    with editing(world.folder) as config:
        config["subscribers"] = {"all": {"entity_type": "organization", "relations": ["parent", "owner"]}}
        config["subscribers"]["all"]["files"] = "outbox"
    glimmer, hearthly = world.euid("erp/4"), world.euid("erp/5")

    def targets(euid):
        return [[link["to_euid"] for link in m["relationships"]] for m in delivered(world) if m["euid"] == euid]

    world.add_company("99")  # Before anything has followed the links.
    assert targets(glimmer) == [[], [world.euid("erp/99")]]
    world.companies.do("merge", euid=world.euid("erp/1"), other=world.euid("erp/99"))
    assert targets(glimmer) == [[world.euid("erp/1")]]
    world.put("erp/4", parent="5")
    assert targets(glimmer) == [[hearthly]]
    world.master["holding"].delete("shares", "s1")
    assert targets(hearthly) == [[]]
    erase(world.hub, operator(), [hearthly])
    assert targets(glimmer)[-1] == []
    assert delivered(world) == []


def test_a_subscriber_hears_of_a_group_that_an_entity_joins_or_is_left_in(world, editing):
    with editing(world.folder) as config:
        config["groupings"] = {"site": {"entity_type": "organization", "most": 2}}
        config["subscribers"] = {"post": {"entity_type": "organization", "groupings": "site", "files": "outbox"}}
    held, site = {}, {"street": "1 Quay Street", "zip": "02139"}

    def together():
        held.update((message["euid"], message["groups"]["site"]) for message in delivered(world))
        first = held[world.euid("erp/1")]
        return sorted(world.short(euid) for euid, lasting_id in held.items() if lasting_id == first)

    assert together() == ["Norvo"]
    world.put("erp/3", **site)
    assert together() == ["Norvo", "Pacewell"]
    world.put("erp/4", **site)  # Which makes a crowd.
    assert together() == ["Norvo"]
    world.put("erp/3")
    assert together() == ["Glimmer", "Norvo"]
    assert held == dict(export_table(world.hub, "groups", entity_type="organization")["euid", "lasting_id"].rows())


def test_a_views_files_its_sql_and_a_subscribers_tables_have_its_links(world, editing):
    with editing(world.folder) as config:
        config["views"] = {"staff": {"entity_type": "person", "relations": "employer", "reveal": "role", "sql": True}}
        config["subscribers"] = {"dw": {"view": "staff", "database": {"url": "sqlite:///dw.db", "table": "staff"}}}
    expected = world.table().filter(relation="employer")["from_euid", "to_euid", "role"].rows()
    publish_views(world.hub)
    assert sql(world, "SELECT euid, to_euid, role FROM view_staff_relationships") == expected
    for ending in ("csv", "xml", "parquet"):
        export_view(world.hub, "staff", out := world.folder / f"staff.{ending}")
        assert ending == "parquet" or expected[0][1] in out.read_text()
    links = pl.read_parquet(out).explode("relationships").unnest("relationships").unnest("attributes", separator="_")
    assert links["euid", "to_euid", "attributes_role"].rows() == expected
    assert not any(Dispatcher(world.master).catch_up().values())
    with closing(sqlite3.connect(world.folder / "dw.db")) as copy:
        assert copy.execute("SELECT euid, to_euid, attributes ->> 'role' FROM staff_links").fetchall() == expected
