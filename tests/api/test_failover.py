"""A database that lacks commits which were acknowledged."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from mdm.admin.backup.restoring import restore
from mdm.admin.backup.saving import back_up
from mdm.admin.check.faults import check_index
from mdm.api import MasterIndex
from mdm.services.issued_mark import MARK, issued_anywhere
from mdm.services.live.commands import Put
from mdm.services.live.errors import NotFoundError
from mdm.services.live.index import LiveIndex
from mdm.services.live.turn import catch_going_back


@pytest.fixture
def standby(crashing_postgres):
    """`standby()` copies the server as it is now, and gives a function that puts the copy in its place."""
    server, restart = crashing_postgres
    with psycopg.connect(url := f"{server}/postgres") as connection:
        data = Path(connection.execute("SHOW data_directory").fetchone()[0])
    programs = Path((data / "postmaster.opts").read_text().split()[0]).parent

    def run(program, *arguments):
        command = [programs / program, *arguments]
        subprocess.run(command, cwd=data.parent, user=data.owner(), check=True, stdout=subprocess.DEVNULL)

    def take_over(*, promoted):
        run("pg_ctl", "-D", "data", "-w", "-m", "immediate", "stop")
        shutil.rmtree(data)
        (data.parent / "copy").rename(data)
        if promoted:
            (data / "standby.signal").touch()
            shutil.chown(data / "standby.signal", data.owner())
        restart()
        if promoted:
            run("pg_ctl", "-D", "data", "-w", "promote")

    def copy():
        run("pg_basebackup", "-d", url, "-D", "copy", "--checkpoint=fast", "--no-sync")
        return take_over

    return copy


def test_no_number_is_issued_twice_and_the_feed_is_rewound(crashing_postgres, standby, make_hub, people, caplog):
    hub = make_hub(f"{crashing_postgres[0]}/postgres")

    def rewinds(index):
        return [(event.event_id, event.rewound_to) for event in index.events()[0] if event.kind == "rewound"]

    def queued_ticket(master):
        master.hold()
        ticket = master["person"].put("clinic", "1", people["ann"]).ticket
        master.replay()
        return ticket

    with MasterIndex(hub.folder) as running:
        index = running["person"]
        euids = [index.put("clinic", "1", people["ann"]).euid]
        crashing_postgres[1]()  # A crash loses nothing.
        assert index.put("clinic", "1", people["ann"]).outcome == "unchanged"
        assert rewinds(index) == []

        # A snapshot of the disk keeps its timeline, but this process knows what it has committed.
        take_over, kept = standby(), index.events()[1]
        euids.append(index.put("clinic", "2", people["bob"]).euid)
        cursor = index.events()[1]
        tickets = [queued_ticket(running)]
        take_over(promoted=False)
        euids.append(index.put("clinic", "3", people["cho"]).euid)
        ((number, rewound_to),) = rewinds(index)
        assert (number > cursor, rewound_to) == (True, kept)

        tickets.append(queued_ticket(running))
        take_over, kept = standby(), index.events()[1]
        euids.append(index.put("clinic", "2", people["bob"]).euid)
        cursor = index.events()[1]
        tickets.append(queued_ticket(running))
    take_over(promoted=True)

    with MasterIndex(hub.folder) as restarted:
        index = restarted["person"]
        assert [(event.kind, event.rewound_to) for event in index.events(cursor)[0]] == [("rewound", kept)]
        euids.append(index.put("clinic", "4", people["bob"]).euid)
        assert len(rewinds(index)) == 2
        tickets.append(queued_ticket(restarted))
        assert len(set(tickets)) == 4
        assert [restarted.ticket(ticket).status for ticket in tickets[1::2]] == ["done", "done"]
        for lost in tickets[::2]:
            with pytest.raises(NotFoundError, match="Send its write again"):
                restarted.ticket(lost)
    assert len(set(euids)) == 5
    assert caplog.text.count("may have lost commits") == 2
    assert [faults for _, faults in check_index(hub) if faults] == []


def test_numbers_that_were_rolled_back_are_not_missed(index, people):
    index["person"].put("clinic", "1", people["ann"])
    put = Put(entity_type="person", actor="tester", system="clinic", local_id="2", values=people["bob"])
    index.live.rehearse([put])
    with pytest.raises(ZeroDivisionError), index.live.writing() as writer:  # noqa: PT012
        writer.apply([put])
        raise ZeroDivisionError
    index.live.write(put)
    assert "rewound" not in {event.kind for event in index["person"].events()[0]}


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


@pytest.mark.parametrize("case", ["stopped", "idle", "another address"])
def test_an_older_copy_that_is_put_back_issues_no_euid_again(case, hub, people, tmp_path):
    with MasterIndex(hub.folder) as idle:
        euids = [idle["person"].put("clinic", "1", people["ann"]).euid]
        kept = idle["person"].events()[1]
        copy_database(hub.folder / "index.db", tmp_path / "old.db")
        with MasterIndex(hub.folder) as other:
            euids.append(other["person"].put("clinic", "2", people["bob"]).euid)
            cursor = other["person"].events()[1]
        if case == "another address":
            hub = hub.with_database(f"sqlite:///{tmp_path / 'old.db'}")
        else:
            copy_database(tmp_path / "old.db", hub.folder / "index.db")
        if case == "idle":
            euids.append(idle["person"].put("clinic", "3", people["cho"]).euid)
    for _ in range(2):
        with MasterIndex(hub.folder) as restarted:
            euids.append(restarted["person"].put("clinic", "3", people["cho"]).euid)
            events = restarted["person"].events(cursor)[0]
        assert [event.rewound_to for event in events if event.kind == "rewound"] == [kept]
    assert len(set(euids)) == 3
    assert [faults for _, faults in check_index(hub) if faults] == []


def test_a_restore_skips_as_told_where_nothing_shows_the_loss(hub, people, tmp_path):
    with MasterIndex(hub.folder) as master:
        master["person"].put("clinic", "1", people["ann"])
    back_up(hub, tmp_path / "now.zip")
    assert restore(tmp_path / "now.zip", hub.folder, overwrite=True, skip_euids=500).rewound
    assert issued_anywhere(hub).last_entity == 501


def test_a_process_on_the_database_that_the_hub_has_left_skips_nothing(hub, people, tmp_path):
    with LiveIndex(hub) as left:
        left.write(Put(entity_type="person", actor="tester", system="clinic", local_id="1", values=people["ann"]))
        copy_database(hub.folder / "index.db", tmp_path / "new.db")
        with MasterIndex(hub.with_database(f"sqlite:///{tmp_path / 'new.db'}").folder) as moved:
            moved["person"].put("clinic", "2", people["bob"])
        catch_going_back(hub, left.database)
    assert issued_anywhere(hub).last_entity == 2


def test_a_damaged_mark_is_made_again(hub, people):
    with MasterIndex(hub.folder) as master:
        master["person"].put("clinic", "1", people["ann"])
    (hub.folder / MARK).write_bytes(bytes(256))
    with MasterIndex(hub.folder):
        assert issued_anywhere(hub).last_entity == 1


def test_an_older_copy_of_the_queues_file_loses_no_later_write(hub, people, tmp_path):
    def queued_and_replayed(name):
        with MasterIndex(hub.folder) as master:
            master.hold()
            ticket = master["person"].put("clinic", name, people[name]).ticket
            assert master.replay().applied == 1
        return ticket

    queued_and_replayed("ann")
    copy_database(hub.folder / "index.queue.db", tmp_path / "old.db")
    ticket = queued_and_replayed("bob")
    copy_database(tmp_path / "old.db", hub.folder / "index.queue.db")
    assert queued_and_replayed("cho") > ticket
