"""Subscribers through an erasure, a restore and a change of rules."""

import json

import yaml

from mdm.admin.backup.restoring import restore
from mdm.admin.backup.saving import back_up
from mdm.admin.reset import reset_index
from mdm.interfaces.subscribers.inbound_messages import InboundParser
from mdm.interfaces.subscribers.ledger import list_sent
from mdm.pipelines.load.plan import choose_database
from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.planning import make_plan
from mdm.services.queue.replaying import Replayer
from mdm.services.queue.storage import append
from mdm.services.views.definition import Lens


def sent(office, euid):
    found = list_sent(office.master.live.database, office.master.access.database, "person", euid)
    return [(message.subscriber, message.type) for message in found]


def test_everyone_is_told_of_an_erasure_and_what_waited_is_never_sent(office, make_receiver):
    prompt, late = make_receiver(), make_receiver()
    choosy = {"events": "created", "where": {"tier": "gold"}}
    office.subscribe(prompt=prompt.settings | choosy, late=late.settings | {"paused": True})
    ann, cy, other = office.put("a/1", "ann"), office.put("a/2", "cy"), office.put("b/3", "bob")
    office.index.merge(ann, other)
    office.index.merge(ann, cy)
    office.index.unmerge(cy)
    office.deliver()
    prompt.take()
    office.index.erase(ann)
    office.subscribe(prompt=prompt.settings | choosy, late=late.settings)
    assert [(message["type"], message["euid"]) for message in prompt.messages] == [("erased", ann), ("erased", other)]
    assert prompt.held.keys() <= {cy}
    assert not [word for word in ("Annika", "Quill", "Okonkwo", "(erased") if word in json.dumps(late.messages)]
    assert late.xref == office.xref == [("a", "2", cy)]
    assert late.held[cy]["golden"]["given"] == "Cyrus"
    assert ("prompt", "created") in sent(office, ann)


def test_an_erasure_reaches_an_inbound_message_that_could_not_be_read(office):
    office.configure(inbound={"his": {"url": "amqp://127.0.0.1", "queue": "q", "system": "a", "paused": True}})
    ann, opened = office.put("a/1", "ann"), office.master.opened
    torn = json.dumps({"local_id": "1", "values": office.values("ann")}).encode()[:-5]
    with opened.queue.locked() as (connection, state):
        append(connection, state, InboundParser(opened.hub.config, "his", opened.live.bar).commands(torn))
    Replayer(opened.queue, lambda: opened.live).run()
    assert "Quillfeather" in str(office.master.dead_letters())
    office.index.erase(ann)
    assert "Quillfeather" not in str(office.master.dead_letters())


def test_after_a_restore_a_subscriber_is_rewound_and_holds_the_restored_index(
    database_url, open_office, receiver, tmp_path
):
    office = open_office(database_url)
    office.subscribe(crm=receiver.settings)
    ann, bob = office.put("a/1", "ann"), office.put("a/2", "bob")
    office.deliver()
    back_up(office.master.hub, tmp_path / "hub.backup")
    office.index.merge(ann, bob)
    office.put("a/3", "cy")
    office.deliver()
    receiver.take()
    restore(tmp_path / "hub.backup", office.folder, overwrite=True)
    office.put("b/9", "ann")
    assert office.standing("crm").waiting_events < 10
    assert office.deliver() == {}
    assert [(message["type"], message.get("reason")) for message in receiver.messages] == [
        ("rewound", "restore"), ("snapshot_begin", "restore"), ("snapshot", None), ("snapshot", None),
        ("snapshot_end", "restore"), ("updated", None),
    ]  # fmt: skip
    assert receiver.xref == office.xref
    assert ("crm", "merged") in sent(office, bob)  # What was disclosed stays on record.


def test_a_copy_restored_beside_the_hub_tells_its_subscribers_nothing(open_office, receiver, tmp_path):
    office = open_office()
    office.put("a/1", "ann")
    office.subscribe(crm=receiver.settings)
    back_up(office.master.hub, tmp_path / "hub.backup")
    receiver.take()
    assert "This is a copy" in restore(tmp_path / "hub.backup", tmp_path / "drill").notes[-1]
    drill = open_office(folder=tmp_path / "drill")
    assert (drill.deliver(), drill.standing("crm").state, receiver.take()) == ({}, "paused", [])
    (drill.folder / "is-a-copy").unlink()
    assert (drill.deliver(), receiver.take()[0]["type"]) == ({}, "rewound")


def test_in_another_database_a_subscriber_is_rewound_and_what_it_was_sent_is_kept(office, receiver, tmp_path):
    office.subscribe(crm=receiver.settings)
    office.put("a/1", "ann")
    office.deliver()
    reset_index(office.master.hub)
    choose_database(office.master.hub, f"sqlite:///{tmp_path / 'other.db'}")
    office.put("a/2", "bob")
    assert office.deliver() == {}
    assert receiver.xref == office.xref
    with office.master.access.database.reading() as connection:
        assert connection.exec_driver_sql("SELECT count(DISTINCT entity_id) FROM mdm_sent").scalar() == 2


def test_a_change_of_rules_comes_as_ordinary_changes(office, receiver):
    office.subscribe(crm=receiver.settings)
    ann = office.put("a/1", "ann", tier="tin")
    office.put("b/1", "ann")
    office.put("b/2", "bob")
    office.deliver()
    receiver.take()
    types = yaml.safe_load((office.folder / "mdm.yaml").read_text())["entity_types"]
    types["person"]["survivorship"] = {"fields": {"tier": {"systems": ["a"]}}}
    office.configure(entity_types=types)
    make_plan(office.master.hub)
    apply_plan(office.master.hub)
    office.deliver()
    assert [(message["type"], message["euid"], message["golden"]["tier"]) for message in receiver.messages] == [
        ("updated", ann, "tin")
    ]
    assert receiver.held[ann]["golden"] == Lens.whole(office.master.hub.config, "person").shape(
        office.index.entity(ann).golden
    )
