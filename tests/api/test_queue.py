import json
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from mdm.admin.reset import reset_index
from mdm.api import ConflictError, MasterIndex, Queued
from mdm.model.errors import ConfigError
from mdm.model.stages import Stage
from mdm.pipelines.load.plan import choose_database, plan_load
from mdm.services import queue
from mdm.services.access.audit_search import verify_log
from mdm.services.access.guard import Access, operator
from mdm.services.access.tokens import create_token
from mdm.services.hub import Hub
from mdm.services.live import drafting
from mdm.services.live.writer import Writer
from mdm.services.queue import replaying
from mdm.services.queue.storage import Queue
from mdm.store import schema
from mdm.store.counters import read_counters

pytestmark = pytest.mark.slow


@pytest.fixture
def hub(make_hub, database_url):
    return make_hub(database_url)


def xref(index):
    found = {}
    for event in index["person"].events(limit=10_000)[0]:
        if event.kind in ("linked", "unlinked"):
            found[event.local_id] = event.euid if event.kind == "linked" else None
    return found


def numbered(number):
    return {"given": "Test", "family": f"Number {number}"}


def test_replay_and_batches_give_what_single_writes_give(hub, index, people):
    random, changes = Random(3), []
    for _ in range(40):
        change = {"system": "clinic", "local_id": str(random.randrange(14))}
        values = {name: value for name, value in random.choice([*people.values()]).items() if random.random() < 0.8}
        changes.append(change | ({"kind": "delete"} if random.random() < 0.2 else {"values": values}))

    def clusters():
        members = {}
        for local_id, euid in xref(index).items():
            members.setdefault(euid, set()).add(local_id)
        reset_index(hub)
        return [members[euid] for euid in sorted(filter(None, members))]

    for change in changes:
        index["person"].batch([change])
    one_by_one = clusters()
    assert any(len(members) > 1 for members in one_by_one)
    index["person"].batch(changes)
    assert clusters() == one_by_one
    index.hold()
    assert all(isinstance(answer, Queued) for answer in index["person"].batch(changes))
    index.replay()
    assert clusters() == one_by_one


def test_writes_are_queued_and_reads_answered_while_a_load_has_its_locks(hub, index, people):
    queue.hold_for_load(hub)
    database = index.live.database
    with database.writing(bulk=True) as connection:
        read_counters(connection, lock=True)
        large = [table for table in schema.INDEX_TABLES if table not in (schema.loads, schema.models)]
        with database.backend.constraints_lifted(connection, large):
            assert index["person"].put("clinic", "1", people["ann"]) == Queued(ticket=1)
            assert index.authenticate(create_token(hub, "late", "reader")).name == "late"
            assert index["person"].match(people["ann"]) == []
            assert index["person"].search("Quigley").hits == []
            assert index.status()["person"].queued == 1
            with pytest.raises(ConflictError, match="held for a load"):
                queue.replay(hub)


def test_the_queue_outlives_a_reset_and_a_load_that_never_finished(hub, index, people):
    queue.hold_for_load(hub)
    index["person"].put("clinic", "1", people["ann"])
    reset_index(hub)
    assert queue.queue_state(hub).held_by == "load"
    assert queue.replay(hub, without_load=True).applied == 1
    assert index["person"].put("clinic", "2", people["ann"]).outcome == "matched"


def test_a_replay_that_dies_after_its_commit_applies_nothing_twice(hub, index, monkeypatch):
    index.hold()
    for number in range(5):
        index["person"].put("clinic", "same", numbered(0) | {"city": f"Town {number}"})
    applied, apply = [], Writer.apply
    monkeypatch.setattr(Writer, "apply", lambda writer, commands: applied.extend(commands) or apply(writer, commands))
    monkeypatch.setattr(replaying, "BATCH", 2)
    with monkeypatch.context() as dying:
        dying.setattr(Queue, "clear", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            queue.replay(hub)
    assert index.status()["person"].queued == 3
    assert queue.replay(hub).applied == 3
    assert [command.values["city"] for command in applied] == [f"Town {number}" for number in range(5)]


def test_a_replay_takes_shorter_runs_in_less_memory(hub, index, editing, people, monkeypatch):
    index["person"].put("clinic", "first", people["ann"])
    index.hold()
    index["person"].batch({"kind": "delete", "system": "clinic", "local_id": str(n)} for n in range(600))
    sizes, work_out = [], drafting._work_out
    monkeypatch.setattr(drafting, "_work_out", lambda space, run: sizes.append(len(run)) or work_out(space, run))
    with editing(hub.folder) as config:
        config["operations"] = {"memory": "300MB"}
    assert queue.replay(Hub.open(hub.folder)).dead_letters == 600
    assert sizes == [250, 250, 100]


def test_a_write_that_breaks_the_matcher_becomes_a_dead_letter(hub, index, monkeypatch):
    apply = Writer.apply

    def fussy(writer, commands):
        if any(command.local_id == "3" for command in commands):
            raise ZeroDivisionError("Number 3")
        return apply(writer, commands)

    index.hold()
    index["person"].batch({"system": "clinic", "local_id": str(n), "values": numbered(n)} for n in range(6))
    monkeypatch.setattr(Writer, "apply", fussy)
    assert queue.replay(hub) == queue.Replayed(applied=5, dead_letters=1)
    [letter] = index["person"].dead_letters()
    assert "ZeroDivisionError" in letter.problem
    assert "Number 3" not in letter.problem


def test_a_resent_letter_does_not_overwrite_a_later_write(index, people):
    index.hold()
    ticket = index["person"].put("clinic", "1", people["ann"] | {"family": None, "city": "Earlier"}).ticket
    index["person"].put("clinic", "1", people["ann"])
    index.replay()
    assert index["person"].resend(ticket, {"family": "Quigley"}).outcome == "outdated"


def test_reopening_leaves_no_gap_while_writers_keep_sending(hub, index, monkeypatch):
    applied, apply, stop = [], Writer.apply, threading.Event()
    monkeypatch.setattr(Writer, "apply", lambda writer, commands: applied.extend(commands) or apply(writer, commands))
    progress = threading.Semaphore(0)

    def send(writer):
        with MasterIndex(hub.folder, actor=writer) as opened:
            sent = 0
            while not stop.is_set():
                opened["person"].put("clinic", writer, numbered(writer), reason=str(sent))
                sent += 1
                progress.release()
        return sent

    with ThreadPoolExecutor(5) as pool:
        sending = {writer: pool.submit(send, writer) for writer in "abc"}
        try:
            for _ in range(3):
                index.hold()
                assert all(progress.acquire(timeout=120) for _ in range(12))
                for replay in [pool.submit(queue.replay, hub) for _ in range(2)]:
                    replay.result()
                assert not index.queue_state().held
                assert all(progress.acquire(timeout=120) for _ in range(6))
        finally:
            stop.set()
    assert index.status()["person"].queued == 0
    for writer, sent in sending.items():
        assert [int(command.reason) for command in applied if command.actor == writer] == list(range(sent.result()))


def test_the_queue_and_tokens_follow_the_hub_to_another_database(hub, index, people, tmp_path):
    token = create_token(hub, "crm", "writer")
    index.hold()
    index["person"].put("clinic", "1", people["ann"])
    moved = choose_database(hub, f"sqlite:///{tmp_path / 'other.db'}")
    assert index.authenticate(token).name == "crm"
    assert isinstance(index["person"].put("clinic", "2", people["bob"]), Queued)
    assert queue.replay(moved).applied == 2
    assert index["person"].record("clinic", "1").values["city"] == "Dayton"


def test_dead_letters_and_tickets_follow_the_hub_and_changes_are_not_left_behind(
    make_hub, people, database_url, tmp_path
):
    hub = make_hub()
    with MasterIndex(hub.folder) as index:
        index.hold()
        dead = index["person"].put("clinic", "1", people["ann"] | {"family": None}).ticket
        index["person"].put("clinic", "2", people["bob"])
        index.replay()
        with pytest.raises(ConfigError, match="holds changes that a new load would lose"):
            choose_database(hub, database_url)
        reset_index(hub)
        index.hold()
        waiting = index["person"].put("clinic", "3", people["cho"]).ticket
        for url in (database_url, hub.database_url, database_url):
            choose_database(index.hub, url)
            assert [index.ticket(ticket).status for ticket in (dead, 2, waiting)] == ["dead", "done", "queued"]
            assert [dead_letter.ticket for dead_letter in index.dead_letters()] == [dead]
        assert index.replay().applied == 1


def test_accounts_and_the_audit_log_follow_the_hub_there_and_back(make_hub, database_url, tmp_path):
    hub = make_hub()
    with Access(hub) as access:
        access.accounts.create("ann", ["admin"])
    for entries, url in enumerate([database_url, f"sqlite:///{tmp_path / 'third.db'}", hub.database_url], 1):
        with Access(hub) as access:
            access.audit(operator(), "view", "person", ["0000000018"])
            access.accounts.create(f"user{entries}", ["reader"])
        hub = choose_database(hub, url)
        with Access(hub) as access:
            assert str(verify_log(access.log)) == f"Intact: all {entries} entries."
            assert len(access.accounts.users()) == entries + 1
            assert access.accounts.first_link() is None


def test_a_load_is_refused_while_writes_wait_in_a_database_that_was_edited_away(hub_folder, editing, tmp_path):
    with MasterIndex(hub_folder) as index:
        index.hold()
        index["person"].delete("clinic", "1")
    url = f"sqlite:///{tmp_path / 'other.db'}"
    with editing(hub_folder) as config:
        config["database"] = url
    with pytest.raises(ConfigError, match=r"still wait in .*index\.queue\.db: 1\."):
        plan_load(Hub.open(hub_folder), Stage.LOAD)
    with editing(hub_folder) as config:
        del config["database"]
    hub = choose_database(Hub.open(hub_folder), url)
    assert plan_load(hub, Stage.LOAD).image
    assert queue.queue_state(hub).last_ticket == 1


def test_a_half_made_edit_of_the_settings_does_not_stop_writes(hub, index, people):
    settings = (hub.folder / "mdm.yaml").read_text()
    (hub.folder / "mdm.yaml").write_text("entity_types: [")
    index.hold()
    assert index["person"].put("clinic", "1", people["ann"]).ticket == 1
    (hub.folder / "mdm.yaml").write_text(settings.replace("lab: {}", "lab: {}, ward: {}"))
    assert "ward" in index.hub.config.systems


def test_dead_letters_are_mended_from_the_command_line(make_hub, mdm, people):
    folder = make_hub().folder
    with MasterIndex(folder) as index:
        index.hold()
        for name, values in people.items():
            index["person"].put("clinic", name, values | {"family": None})
        index.replay()
        letters = [json.loads(line) for line in mdm("queue", "dead", hub=folder).stdout.splitlines()]
        assert [(letter["ticket"], letter["command"]["local_id"]) for letter in letters] == [
            (1, "ann"),
            (2, "bob"),
            (3, "cho"),
        ]
        assert '"created"' in mdm("queue", "resend", 2, "--set", "family=Smith", hub=folder).stdout
        assert "2 refused again" in mdm("queue", "resend", "--all", hub=folder, ok=False).stderr
        assert [letter.ticket for letter in index.dead_letters()] == [1, 3]
