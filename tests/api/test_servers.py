"""Real server processes: several at once, killed, and cut off from their database."""

import json
import os
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest
from sqlalchemy import select

from mdm.api import MasterIndex
from mdm.api.server import ServerSettings
from mdm.api.server import serve as run_server
from mdm.model.errors import ConfigError
from mdm.services import queue
from mdm.services.hub import Hub
from mdm.store import schema
from mdm.store.database import Database


def stranger(number):
    return {"given": "Test", "family": f"Case{number}", "city": f"Town {number}"}


def reasons_applied(hub):
    """Each write gives its number as the reason, and each changes something."""
    query = select(schema.transactions.c.reason).where(schema.transactions.c.kind == "put")
    with Database(hub.database_url) as database, database.reading() as connection:
        return [int(reason) for reason in connection.scalars(query.order_by(schema.transactions.c.transaction_id))]


class Writers:
    """Four clients that send until told to stop, and note what was acknowledged."""

    def __init__(self, server):
        self.server, self.acknowledged, self.statuses = server, [], set()
        self._numbers, self._stop = count(), threading.Event()
        self._threads = [threading.Thread(target=self._send) for _ in range(4)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def progress(self):
        goal = len(self.acknowledged) + 20
        return lambda: len(self.acknowledged) >= goal

    def _send(self):
        while not self._stop.is_set():
            number = next(self._numbers)
            try:
                answer = self.server.client.put(f"/records/clinic/{number}?reason={number}", json=stranger(number))
                self.statuses.add(answer.status_code)
                answer.raise_for_status()
                self.acknowledged.append(number)
            except httpx.HTTPError:
                self._stop.wait(0.05)


def test_eight_clients_and_two_servers_give_one_person_one_euid(make_hub, database_url, serve, people, wait_until, mdm):
    hub = make_hub(database_url)
    servers = [serve(hub), serve(hub)]
    barrier = threading.Barrier(8)

    def send(number, person):
        changes = [{}, {"given": person["given"].upper()}, {"phone": None}, {"ssn": person["ssn"].replace("-", "")}]
        changes += [{"family": person["family"] + "e"}, {"address": None}, {"ssn": None}, {"city": None}]
        barrier.wait(120)
        client = servers[number % 2].client
        return client.put(f"/records/clinic/{person['born']}-{number}", json=person | changes[number]).json()["euid"]

    with ThreadPoolExecutor(8) as pool:
        euids = [set(pool.map(send, range(8), [person] * 8)) for person in people.values()]
    assert [len(euid) for euid in euids] == [1, 1, 1]
    assert len(set().union(*euids)) == 3

    # One is killed while writes are applied, and the other while they are queued.
    with Writers(servers[0]) as writers:
        wait_until(writers.progress())
        servers[0].kill()
        writers.server = servers[1]
        queue.hold(hub)
        wait_until(writers.progress())
        servers[1].kill()
    assert writers.statuses == {200, 202}
    queue.replay(hub)
    with MasterIndex(hub.folder) as index:
        for number in writers.acknowledged:
            assert index["person"].record("clinic", str(number)).values["city"] == f"Town {number}"
    mdm("check", hub=hub.folder)


def test_a_killed_replay_goes_on_where_it_was(make_hub, database_url, start, wait_until, mdm):
    hub = make_hub(database_url)
    mdm("queue", "hold", hub=hub.folder)
    # A plug-in stalls the second batch once it has begun. Ten records change again and again, so order matters.
    (hub.folder / "stall.py").write_text(
        "import os, pathlib, time\n"
        "def stall(proposal):\n"
        "    if os.environ.get('STALL') and proposal.command.reason == '2050':\n"
        "        pathlib.Path(os.environ['STALL']).touch()\n"
        "        time.sleep(600)\n"
    )
    settings = hub.folder / "mdm.yaml"
    plugin = "    stewardship: {plugins: ['stall.py:stall']}\n    cleansing:"
    settings.write_text(settings.read_text().replace("    cleansing:", plugin))
    with MasterIndex(hub.folder) as index:
        index["person"].batch(
            {"system": "clinic", "local_id": str(n % 300), "values": stranger(n % 300) | {"phone": f"x{n}"}}
            | {"reason": str(n)}
            for n in range(2100)
        )
        stalled = hub.folder / "stalled"
        replay = start(hub, "queue", "replay", env=os.environ | {"STALL": str(stalled)})
        wait_until(lambda: stalled.exists() or replay.poll() is not None)
        replay.kill()
        replay.wait()
        assert json.loads(mdm("status", "--json", hub=hub.folder).stdout)["person"]["queued"] == 100
        assert index.queue_state().held
    assert "100 queued writes applied" in mdm("queue", "replay", hub=hub.folder).stderr
    assert reasons_applied(hub) == list(range(2100))
    mdm("check", hub=hub.folder)


def test_a_database_crash_loses_no_acknowledged_write(make_hub, crashing_postgres, serve, wait_until, mdm):
    url, crash = crashing_postgres
    hub = make_hub(f"{url}/postgres")
    server = serve(hub)
    with Writers(server) as writers:
        for step in (crash, lambda: queue.hold(hub), crash, lambda: queue.replay(hub)):
            wait_until(writers.progress())
            step()
        wait_until(writers.progress())
    assert {200, 202} <= writers.statuses <= {200, 202, 503}
    applied = reasons_applied(hub)
    assert len(set(applied)) == len(applied)
    assert set(writers.acknowledged) <= set(applied)
    crash()
    assert server.client.get(f"/records/clinic/{applied[0]}").status_code == 200
    mdm("check", hub=hub.folder)


def test_a_load_under_a_running_server_replays_what_came_meanwhile(hub_folder, serve, mdm, prefect_env):
    hub = Hub.open(hub_folder)
    client = serve(hub).client
    new = {"first_name": "Zebedee", "last_name": "Arkwright", "date_of_birth": "1950-05-05"}
    assert client.put("/records/clinic/new", json=new).status_code == 202
    assert client.delete("/records/lab/nobody").status_code == 202
    assert client.get("/search?q=arkwright").json()["total"] == 0
    assert " queued write" in mdm("load", hub=hub_folder, env=prefect_env).stderr
    euid = client.get("/records/clinic/new").json()["euid"]
    assert client.get("/search?q=arkwright zebedee").json()["hits"][0]["euid"] == euid
    assert client.put("/records/clinic/new", json=new).json()["outcome"] == "unchanged"
    mdm("reset", "--yes", hub=hub_folder)
    assert client.get(f"/entities/{euid}").status_code == 404
    assert client.put("/records/clinic/new", json=new).json()["euid"] > euid


def test_the_replay_flow_reopens_the_index(hub, index, people, prefect_env):
    index.hold()
    index["person"].put("clinic", "1", people["ann"])
    program = "import sys; from mdm.flows.replay import replay_queue; print(replay_queue(sys.argv[1]))"
    command = [sys.executable, "-P", "-c", program, hub.folder]
    assert subprocess.check_output(command, env=os.environ | prefect_env, text=True) == "1 queued write applied\n"
    assert index["person"].put("clinic", "1", people["ann"]).outcome == "unchanged"


def test_two_workers_serve_tls_metrics_and_a_structured_log(hub, serve, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 2"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    trusting = ssl.create_default_context(cafile=certificate)
    server = serve(hub, "--workers", 2, "--tls-cert", certificate, "--tls-key", key, verify=trusting)
    assert server.url.startswith("https://")
    for _ in range(10):
        server.client.get("/events", headers={"Connection": "close"}).raise_for_status()
    counted = 'mdm_http_requests_total{method="GET",route="/api/v1/{entity_type}/events",status="200"}'
    assert counted in server.client.get(f"{server.url}/metrics").text
    logged = [json.loads(line) for line in server.log.read_text().splitlines() if line.startswith("{")]
    assert {line["status"] for line in logged} == {200}
    assert server.client.get("/events", headers={"Padding": "x" * 60_000}).status_code == 200
    assert "64 KiB" in server.client.get("/events", headers={"Padding": "x" * 66_000}).text


def test_behind_a_proxy_only_what_it_forwards_over_tls_is_served(hub, serve):
    through = {"X-Forwarded-Proto": "https"}
    for proxy, status in (("127.0.0.1", 200), ("127.0.0.9", 403)):
        server = serve(hub, "--proxy", proxy)
        assert server.client.get("/events", headers=through).status_code == status
        assert server.client.get("/events").status_code == 403
        assert server.client.get(f"{server.url}/healthz").status_code == 200


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"host": "0.0.0.0"}, "in clear"),
        ({"host": "::"}, "in clear"),
        ({"proxies": ["*"]}, "not an address"),
        ({"key": "key.pem"}, "needs --tls-cert"),
        ({"certificate": "absent.pem"}, "No such file"),
        ({"certificate": __file__}, "not a PEM certificate"),
    ],
)
def test_an_unsafe_server_does_not_start(hub, settings, message):
    with pytest.raises(ConfigError, match=message):
        run_server(ServerSettings(hub=hub.folder, port=0, **settings), pytest.fail)
