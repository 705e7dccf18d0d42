"""A small hub that was never loaded, its API in this process, and real servers."""

import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from mdm.api import MasterIndex
from mdm.api.app import create_app
from mdm.services.access.tokens import create_token
from mdm.services.hub import Hub

CONFIG = """
locale: us
entity_types:
  person:
    fields:
      given: given_name
      family: family_name
      born: birth_date
      ssn: {type: identifier, issuer: ssn, sensitive: false}
      address: address
      city: city
      phone: phone
    cleansing:
      rules:
        - {field: family, required: true}
systems: {clinic: {}, lab: {}}
sources:
  clinic: {system: clinic, entity_type: person, path: clinic.csv, id: id}
  lab:
    system: lab
    entity_type: person
    path: lab.csv
    id: id
    fields: {given: First, family: Last, born: DOB, ssn: SSN}
"""
FIELDS = ("given", "family", "born", "ssn", "address", "city", "phone")
PEOPLE = {
    "ann": ("Annabel", "Quigley", "1961-03-14", "212-34-5671", "12 Larch Court", "Dayton", "(937) 461-2278"),
    "bob": ("William", "Smith", "1984-11-02", "431-87-1902", "7 Smith Street", "Tulsa", "(918) 744-3051"),
    "cho": ("Chloé", "O'Brien", "1999-07-23", "563-21-8834", "900 Harbor Avenue", "Salem", "(503) 362-9140"),
}


@pytest.fixture
def people():
    return {name: dict(zip(FIELDS, values, strict=True)) for name, values in PEOPLE.items()}


@pytest.fixture
def make_hub(tmp_path):
    def make(database=None):
        (tmp_path / "small").mkdir()
        (tmp_path / "small" / "mdm.yaml").write_text(CONFIG)
        hub = Hub.open(tmp_path / "small")
        return hub.with_database(database) if database else hub

    return make


@pytest.fixture
def hub(make_hub):
    """On SQLite. A module that needs both databases overrides this."""
    return make_hub()


@pytest.fixture
def index(hub):
    with MasterIndex(hub.folder, actor="tester") as opened:
        yield opened


@pytest.fixture
def client(hub, index):
    headers = {"Authorization": f"Bearer {create_token(hub, 'root', 'admin')}"}
    with TestClient(create_app(index), base_url="http://testserver/api/v1/person", headers=headers) as opened:
        yield opened


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline, "Gave up waiting"
            time.sleep(0.02)
        return result

    return wait


@pytest.fixture
def start(tmp_path):
    """Starts a command that runs beside the test. Its messages go to the file `process.log`."""
    started = []

    def run(hub, *arguments, env=None):
        log = tmp_path / f"process-{len(started)}.log"
        with log.open("w") as file:
            command = [Path(sys.executable).with_name("mdm"), "--hub", hub.folder, *map(str, arguments)]
            started.append(process := subprocess.Popen(command, stderr=file, stdout=file, env=env))
        process.log = log
        return process

    yield run
    for process in started:
        process.terminate()
    for process in started:
        process.wait(60)
        assert "Traceback" not in process.log.read_text()


@pytest.fixture
def serve(start, wait_until):
    """Starts `mdm serve`, and gives its process, with `url` and a `client` that has an admin's token."""
    clients = []

    def run(hub, *arguments, **options):
        server = start(hub, "serve", "--port", 0, *arguments)
        wait_until(lambda: "Serving" in server.log.read_text() or server.poll() is not None)
        found = re.search(r"Serving .* at (\S+)", server.log.read_text())
        assert found, server.log.read_text()
        server.url = found[1]
        headers = {"Authorization": f"Bearer {create_token(hub, f'server-{len(clients)}', 'admin')}"}
        server.client = httpx.Client(
            base_url=f"{server.url}/api/v1/person", headers=headers, timeout=120, trust_env=False, **options
        )
        clients.append(server.client)
        return server

    yield run
    for client in clients:
        client.close()
