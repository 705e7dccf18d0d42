"""At least once and in order, whatever fails."""

import csv
import random
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from mdm.admin.reset import reset_index
from mdm.api import MasterIndex
from mdm.interfaces.subscribers import controls
from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.model.stages import Stage
from mdm.pipelines.load.image_stages import load_image
from mdm.pipelines.load.plan import plan_load
from mdm.services.access.guard import operator
from mdm.services.live.errors import ConflictError, RefusedError
from mdm.services.views.definition import Lens


def clinic_rows(office):
    """By local id, those that were loaded."""
    loaded = {local_id for system, local_id, _ in office.xref if system == "clinic"}
    with (office.folder / "sample" / "clinic.csv").open(encoding="utf-8-sig") as file:
        return {
            name: row
            for row in csv.DictReader(file)
            if (name := next(iter(row.values()))) in loaded and None not in row
        }


def stir(index, rows, busy, chance, times):
    """Random adds, updates, deletions, merges and splits, among the `busy` local ids and copies of their rows."""
    for _ in range(times):
        name, other = chance.sample(busy, 2)
        with suppress(RefusedError):
            euid = index.record("clinic", name).euid
            match chance.choice(["add", "add", "update", "merge", "merge", "split", "split", "delete", "deactivate"]):
                case "add":
                    row = rows[name] if chance.random() < 0.5 else mixed(rows, chance)
                    busy.append(new := f"new{len(rows)}")
                    rows[new] = row | {next(iter(row)): new}
                    index.put("clinic", new, rows[new])
                case "update":
                    index.put("clinic", name, rows[name] | {chance.choice(list(rows[name])[1:]): None})
                case "merge":
                    index.merge(euid, index.record("clinic", other).euid)
                case "split":
                    index.split(euid, [("clinic", name)])
                case kind:
                    index.do(kind, system="clinic", local_id=name)


def mixed(rows, chance):
    """Somebody new."""
    known = list(rows.values())
    return {column: chance.choice(known)[column] for column in known[0]}


def test_a_consumer_holds_the_cross_reference_though_the_sender_is_killed_and_it_is_down(
    loaded_hub, open_office, receiver, wait_until
):
    office, chance = open_office(folder=loaded_hub.folder), random.Random(9)
    office.configure(subscribers={"copy": receiver.settings | {"batch": 25}})
    rows = clinic_rows(office)
    busy = list(rows)[:40]
    command = [Path(sys.executable).with_name("mdm"), "--hub", office.folder]
    senders = [subprocess.Popen([*command, "serve", "--port", "0"], stderr=subprocess.DEVNULL)]

    def kill_unanswered(events):
        """The batch is applied, and its sender dies before it hears so."""
        receiver.answer = lambda _: 204
        senders[-1].kill()
        senders[-1].wait()
        senders.append(subprocess.Popen([*command, "deliver"], stderr=subprocess.DEVNULL))
        return 204

    try:
        receiver.answer = lambda events: kill_unanswered(events) if len(receiver.messages) > 200 else 204
        stir(office.index, rows, busy, chance, 50)
        wait_until(
            lambda: len(senders) == 2 and any(message["type"] == "snapshot_end" for message in receiver.messages)
        )
        for status in (503, 504):
            receiver.answer = lambda _, status=status: status
            stir(office.index, rows, busy, chance, 40)
            wait_until(lambda status=status: receiver.requests[-1][2] == status)
        receiver.answer = kill_unanswered
        controls.retry(office.master.opened, "copy")
        stir(office.index, rows, busy, chance, 50)
        wait_until(lambda: len(senders) == 3 and not office.standing("copy").waiting_events)
    finally:
        senders[-1].kill()
        senders[-1].wait()

    assert receiver.xref == office.xref
    lens = Lens.whole(loaded_hub.config, "person")
    for euid in {
        message["euid"] for message in receiver.messages if message["type"] == "updated"
    } & receiver.held.keys():
        assert receiver.held[euid]["golden"] == lens.shape(office.index.entity(euid).golden)
    first = {}
    for message in receiver.messages:
        assert first.setdefault(message["id"], message) == message
    assert len(first) < len(receiver.messages)
    versions = [message["version"] for message in first.values()]
    assert versions == sorted(versions)
    assert {"created", "updated", "merged", "split", "deactivated"} <= {message["type"] for message in first.values()}


def test_a_subscriber_that_hangs_delays_nobody_and_two_servers_send_nothing_twice(
    database_url, open_office, make_receiver, wait_until
):
    office, stuck, sound, released = open_office(database_url), make_receiver(), make_receiver(), threading.Event()
    stuck.answer = lambda _: released.wait(120) and 204
    office.configure(subscribers={"stuck": stuck.settings, "sound": sound.settings})
    with MasterIndex(office.folder) as second:
        servers = [Dispatcher(office.master), Dispatcher(second)]
        for server in servers:
            server.start()
        try:
            for number in range(10):
                office.put("a/1", "ann", tier=f"t{number}")
                wait_until(lambda number=number: len(sound.messages) > number)
            assert (stuck.messages, office.standing("stuck").waiting_events > 0) == ([], True)
            released.set()
            wait_until(lambda: len(stuck.messages) == 10)
            for number, server in enumerate(servers, 11):  # One of them stands by, and takes over.
                office.put("a/1", "ann", tier=f"t{number}")
                wait_until(lambda number=number: len(sound.messages) == len(stuck.messages) == number)
                server.stop()
        finally:
            released.set()
            for server in servers:
                server.stop()
    for receiver in (sound, stuck):
        assert [message["golden"]["tier"] for message in receiver.messages] == [f"t{n}" for n in (*range(10), 11, 12)]
    assert office.standing("sound").state == "stopped"


def test_waits_double_and_a_failed_batch_comes_again_under_its_id(office, receiver):
    office.subscribe(crm=receiver.settings)
    receiver.answer, waits = lambda _: 500, []
    for number in range(4):
        office.put("a/1", "ann", tier=f"t{number}")
        before = datetime.now(UTC)
        assert office.deliver() == {"crm": "The webhook answered 500."}
        waits.append((office.standing("crm").retry_at - before).total_seconds())
    assert [wait >= 0.75 * 2**number for number, wait in enumerate(waits)] == [True] * 4
    receiver.answer = lambda _: 429
    office.deliver()
    assert office.standing("crm").retry_at > datetime.now(UTC) + timedelta(minutes=20)
    receiver.answer = lambda events: 413 if len(events) > 2 else 204
    assert office.deliver() == {}
    assert len({headers["webhook-id"] for headers, *_ in receiver.requests[:6]}) == 1
    assert [message["golden"]["tier"] for message in receiver.messages] == ["t0", "t1", "t2", "t3"]
    assert (office.standing("crm").failures, office.standing("crm").messages) == (0, 4)


def test_starting_pausing_and_rewinding(office, make_receiver):
    ann, whole, late, paused = office.put("a/1", "ann"), make_receiver(), make_receiver(), make_receiver()
    subscribers = {"whole": whole.settings, "late": late.settings | {"start": "now"}}
    office.subscribe(**subscribers, paused=paused.settings | {"start": "now", "paused": True})
    between, bob = datetime.now(UTC), office.put("a/2", "bob")
    office.deliver()
    assert [message["type"] for message in whole.take()] == ["snapshot_begin", "snapshot", "snapshot_end", "created"]
    (first,) = late.take()
    assert (first["euid"], paused.messages, office.standing("paused").state) == (bob, [], "paused")

    controls.rewind(office.master.opened, operator(), "late", between)
    controls.rewind(office.master.opened, operator(), "whole", 0)
    office.subscribe(**subscribers, paused=paused.settings | {"start": "now"})
    notice, again = late.take()
    assert (notice["type"], again["euid"], again["id"] == first["id"]) == ("rewound", bob, False)
    assert [message.get("euid") for message in whole.take()] == [None, ann, bob]
    assert [message["euid"] for message in paused.take()] == [bob]
    with pytest.raises(ConflictError, match="has not got that far"):
        controls.rewind(office.master.opened, operator(), "late", 99)
    with pytest.raises(ConflictError, match="not come yet"):
        controls.rewind(office.master.opened, operator(), "late", datetime(2999, 1, 1))

    office.index.merge(ann, bob)
    controls.send_snapshot(office.master.opened, operator(), "late")
    controls.send_snapshot(office.master.opened, operator(), "whole", skip_backlog=True)
    office.deliver()
    assert [message["type"] for message in late.messages[1:]] == [
        "snapshot",
        "snapshot",
        "snapshot_end",
        "merged",
        "updated",
    ]
    assert [message["type"] for message in whole.messages[1:]] == ["snapshot", "snapshot_end"]
    assert late.xref == whole.xref == office.xref


def test_a_new_subscriber_misses_nothing_written_before_a_sender_first_runs(office, receiver):
    office.put("a/1", "ann")
    office.configure(subscribers={"crm": receiver.settings | {"start": "now"}})
    time.sleep(0.05)
    bob = office.put("a/2", "bob")
    office.deliver()
    assert [(message["type"], message["euid"]) for message in receiver.messages] == [("created", bob)]


def test_a_load_comes_as_a_snapshot_and_a_reset_is_told(hub_folder, open_office, receiver):
    office = open_office(folder=hub_folder)
    office.subscribe(copy=receiver.settings)
    plan = plan_load(office.master.hub, Stage.LOAD)
    load_image(plan, plan.image, lambda _: None)
    office.master.replay()
    office.deliver()
    assert (receiver.take()[0]["reason"], receiver.xref) == ("load", office.xref)

    row = next(iter(clinic_rows(office).values()))
    reset_index(office.master.hub)
    office.deliver()
    assert receiver.take() == []
    office.index.put("clinic", next(iter(row.values())), row)
    office.deliver()
    assert [message["type"] for message in receiver.take()] == ["rewound", "snapshot_begin", "snapshot", "snapshot_end"]
    assert receiver.xref == office.xref
