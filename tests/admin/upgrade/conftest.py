"""A hub as the first release left it. `release_1/make.py` says what is in it."""

import gzip
import json
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest

from mdm.services.hub import Hub


@pytest.fixture(scope="session")
def release():
    return Path(__file__).with_name("release_1")


@pytest.fixture(scope="session")
def held(release):
    return json.loads((release / "held.json").read_text())


@pytest.fixture
def on_sqlite(release, tmp_path):
    with ZipFile(release / "hub.zip") as archive:
        archive.extractall(tmp_path / "hub")
    return Hub.open(tmp_path / "hub")


@pytest.fixture
def on_either(release, on_sqlite, database_url):
    if not database_url:
        return on_sqlite
    with psycopg.connect(database_url) as connection:
        connection.execute(gzip.decompress((release / "postgresql.sql.gz").read_bytes()))
    return on_sqlite.with_database(database_url)
