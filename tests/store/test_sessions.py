"""What the store counts on of a connection, whatever the database's own defaults."""

import sqlite3
import threading
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import psycopg
import pytest
from sqlalchemy import Double, literal, make_url, select, text

from mdm.store import postgresql
from mdm.store.counters import read_counters
from mdm.store.database import Database, DatabaseError, DatabaseUnavailableError
from mdm.store.schema import Instant


def test_a_servers_own_defaults_change_nothing(postgres_url):
    defaults = ["DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Kolkata'", "extra_float_digits = -5"]
    defaults += ["synchronous_commit = off", "default_transaction_isolation = serializable"]
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        for default in defaults:
            admin.execute(f"ALTER DATABASE {admin.info.dbname} SET {default}")
    row = (datetime(2024, 3, 4, 5, 6, 7, 8, UTC), 1 / 3)
    query = select(literal(row[0], Instant).label("at"), literal(row[1], Double).label("weight"))
    with Database(postgres_url) as database:
        with database.reading() as connection:
            assert connection.execute(query).all() == database.frame(connection, query).rows() == [row]
        with database.writing() as connection:
            assert connection.scalar(text("SHOW synchronous_commit")) == "on"
            assert connection.scalar(text("SHOW transaction_isolation")) == "read committed"


def test_a_lock_that_takes_too_long_is_a_passing_fault(postgres_url):
    with Database(f"{postgres_url}?options=-clock_timeout%3D50") as database, database.writing() as first:
        read_counters(first, lock=True)
        with pytest.raises(DatabaseUnavailableError), database.writing() as second:
            read_counters(second, lock=True)


@pytest.mark.parametrize(
    ("place", "mode"),
    [
        ("db.example.org/hub", "require"),
        ("/hub?host=db.example.org", "require"),
        ("db.example.org/hub?sslmode=disable", "disable"),
        ("localhost/hub", None),
        ("[::1]/hub", None),
        ("/hub?host=/run/postgresql", None),
    ],
)
def test_another_machine_is_reached_only_over_tls_unless_the_url_says_otherwise(place, mode, monkeypatch):
    monkeypatch.delenv("PGSSLMODE", raising=False)
    assert postgresql.make_engine(make_url(f"postgresql://mdm@{place}")).url.query.get("sslmode") == mode


def test_a_server_without_tls_fails_at_once_with_the_remedy(postgres_url):
    with pytest.raises(DatabaseError, match=r"no TLS.*sslmode=disable") as failure:
        Database(f"{postgres_url}?sslmode=require")
    assert not isinstance(failure.value, DatabaseUnavailableError)


def test_opening_a_new_file_waits_for_another_opener(tmp_path):
    with closing(sqlite3.connect(tmp_path / "index.db", isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        (release := threading.Timer(0.3, other.rollback)).start()
        with Database(f"sqlite:///{tmp_path / 'index.db'}") as database, database.reading() as connection:
            assert connection.scalar(text("PRAGMA journal_mode")) == "wal"
        release.join()


def test_waiting_in_vain_for_a_free_connection_is_a_passing_fault(tmp_path, monkeypatch):
    with Database(f"sqlite:///{tmp_path / 'index.db'}") as database, ExitStack() as readers:
        monkeypatch.setattr(database.engine.pool, "_timeout", 0.01)
        with pytest.raises(DatabaseUnavailableError, match="busy"):
            [readers.enter_context(database.reading()) for _ in range(100)]
