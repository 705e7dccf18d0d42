"""What a server does while it cannot write."""

import errno
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count

import psycopg
import pytest

from mdm.api import MasterIndex
from mdm.services.queue.holding import passing_hold
from mdm.services.queue.storage import Queue
from mdm.store.counters import read_counters
from mdm.store.database import Database, DatabaseError

HEALTH, READY = "http://testserver/healthz", "http://testserver/readyz"


@pytest.fixture
def hub(make_hub, database_url):
    return make_hub(database_url)


@pytest.fixture
def index(hub, monkeypatch):
    monkeypatch.setattr("mdm.web.writer_slots.PATIENCE", 1)
    with MasterIndex(hub.folder, patience=1) as opened:
        yield opened


def test_waiting_writers_stop_no_read_and_are_told_to_retry(hub, index, client, people, monkeypatch):
    client.put("/records/clinic/1", json=people["ann"]).raise_for_status()
    entered, submit, reads = [], index.submit, []

    def stuck(commands):
        entered.append(commands)
        deadline = time.monotonic() + 60
        while not reads and time.monotonic() < deadline:
            time.sleep(0.05)
        return submit(commands)

    monkeypatch.setattr(index, "submit", stuck)
    with Database(hub.database_url) as other, other.writing() as connection, ThreadPoolExecutor(70) as threads:
        read_counters(connection, lock=True)
        batches = ({"changes": [{"system": "clinic", "local_id": n, "values": people["bob"]}]} for n in range(10, 80))
        writes = [threads.submit(client.post, "/batch", json=batch) for batch in batches]
        while len(entered) < 64 and not all(write.done() for write in writes):
            time.sleep(0.05)
        reads += client.get("/records/clinic/1"), client.post("/search", json={"q": "quigley"}), client.get(HEALTH)
        assert (len(entered), [read.status_code for read in reads]) == (64, [200] * 3)
        wait(writes)
        writes += [threads.submit(client.put, f"/records/clinic/n{n}", json=people["bob"]) for n in range(3)]
        assert {(write.result().status_code, write.result().headers["retry-after"]) for write in writes} == {(503, "1")}
    assert client.put("/records/clinic/2", json=people["bob"]).status_code == 200


def test_single_writes_that_share_a_commit_each_get_their_own_answer(hub, index, client, people, monkeypatch):
    submit = index.submit

    def touchy(commands):
        if any(command.local_id == "breaks" for command in commands):
            raise RuntimeError
        return submit(commands)

    monkeypatch.setattr(index, "submit", touchy)
    client.put("/records/clinic/1", json=people["ann"]).raise_for_status()
    gathered = client.app.state.single_writes._gathered
    monkeypatch.setattr(gathered, "_crowd", 4)
    monkeypatch.setattr(gathered, "_patience", time.monotonic() + 60)
    places = ["clinic/2", "nowhere/1", "clinic/breaks", "clinic/3"]
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda place: client.put(f"/records/{place}", json=people["ann"]), places))
    assert [answer.status_code for answer in answers] == [200, 404, 500, 200]
    assert answers[0].json()["euid"] == answers[3].json()["euid"] == client.get("/records/clinic/1").json()["euid"]


def test_a_hold_ends_with_the_commit_that_took_it(hub, client, people):
    with Queue.open(hub) as queue, passing_hold(hub, queue, "sync"):
        assert client.put("/records/clinic/1", json=people["ann"]).status_code == 202
        assert (client.get(HEALTH).status_code, client.get(READY).status_code) == (200, 503)
    assert client.put("/records/clinic/2", json=people["ann"]).json()["outcome"] == "matched"
    assert client.get(READY).status_code == 200


def test_a_server_reopens_the_index_with_no_write_to_prompt_it(hub, index, client, people, wait_until):
    with Queue.open(hub) as queue, passing_hold(hub, queue, "rule change"):
        client.put("/records/clinic/1", json=people["ann"])
    (keeper := client.app.state.pages.state.keeper).start()
    try:
        wait_until(lambda: client.get("/records/clinic/1").status_code == 200)
    finally:
        keeper.stop()


def test_health_fails_while_writes_cannot_be_stored(index, client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("mdm.interfaces.opened_hub._LEAST_FREE", 2**62)
        assert client.get(HEALTH).json()["detail"] == "The disk is full."
    assert client.get(HEALTH).status_code == 200
    with pytest.raises(DatabaseError), index.live.database.writing() as connection:  # noqa: PT012
        is_sqlite = connection.dialect.name == "sqlite"
        connection.exec_driver_sql("PRAGMA query_only = ON" if is_sqlite else "SET TRANSACTION READ ONLY")
        connection.exec_driver_sql("UPDATE mdm_counters SET last_event = 1")
    assert (client.get(HEALTH).status_code, client.get(READY).status_code) == (503, 503)


def test_a_full_disk_is_answered_503_and_makes_no_dead_letter(index, client, people, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    euid = client.put("/records/clinic/1", json=people["ann"]).json()["euid"]
    index.hold()
    client.put("/records/clinic/2", json=people["bob"])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        patch.setattr("mdm.services.live.block_list.Bar.follow", full)
        answers = client.post(f"/entities/{euid}/erase"), client.post("http://testserver/api/v1/queue/replay")
    assert [(answer.status_code, answer.json()["code"]) for answer in answers] == [(503, "unavailable")] * 2
    assert str(index.replay()) == "1 queued write applied"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_connection_that_breaks_at_any_moment_gives_503(index, client, people, monkeypatch):
    wait, left = psycopg.Connection.wait, [-1]

    def breaking(connection, *arguments, **options):
        left[0] -= 1
        if left[0] == 0 and not connection.closed:
            with socket.socket(fileno=os.dup(connection.fileno())) as line:
                line.shutdown(socket.SHUT_RDWR)
        return wait(connection, *arguments, **options)

    def statuses(send):
        found, moments = set(), count(1)
        while left[0] <= 0:  # Until a request ends before its moment has come.
            left[0] = moment = next(moments)
            found.add(send(moment).status_code)
        left[0] = -1
        return found

    monkeypatch.setattr(psycopg.Connection, "wait", breaking)
    assert statuses(lambda n: client.put("/records/clinic/1", json=people["ann"] | {"city": f"Town {n}"})) == {200, 503}
    index.hold()
    assert statuses(lambda n: client.put(f"/records/clinic/q{n}", json=people["ann"])) == {202, 503}
