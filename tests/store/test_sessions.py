"""What the store counts on of a connection, whatever the database's own defaults."""

import shutil
import sqlite3
import threading
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import Double, literal, make_url, select, text

from mdm.connectors.database import read_database
from mdm.model.errors import ConfigError
from mdm.model.locations import Location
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
        ("db.example.org/hub", "verify-full"),
        ("/hub?host=db.example.org", "verify-full"),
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


def test_another_machines_certificate_is_checked(crashing_postgres, certificate, monkeypatch):
    server, restart = crashing_postgres
    with psycopg.connect(url := f"{server}/postgres", autocommit=True) as connection:
        data = Path(connection.execute("SHOW data_directory").fetchone()[0])
        connection.execute("ALTER SYSTEM SET ssl = on")
    for name in ("server.crt", "server.key"):
        shutil.chown(shutil.copy(certificate, data / name), data.owner())
        (data / name).chmod(0o600)
    restart()
    monkeypatch.delenv("PGSSLMODE", raising=False)
    monkeypatch.setattr("mdm.model.transport.is_this_machine", lambda _: False)
    with pytest.raises(DatabaseError, match=r"not trusted.*sslrootcert=FILE") as failure:
        Database(url)
    assert not isinstance(failure.value, DatabaseUnavailableError)
    with pytest.raises(ConfigError, match="not trusted"):
        read_database(Location(database=url, query="SELECT 1"), Path())
    for query in (f"sslrootcert={certificate}", "sslmode=require"):
        with Database(f"{url}?{query}") as database, database.reading() as connection:
            assert connection.exec_driver_sql("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").scalar()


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


def test_a_server_that_is_too_old_is_refused(postgres_url, monkeypatch):
    monkeypatch.setattr(postgresql, "LEAST_VERSION", 99)
    with pytest.raises(ConfigError, match=r"is PostgreSQL \d+\. The index needs 99 or later"):
        Database(postgres_url)


def test_long_work_outlasts_each_of_the_servers_time_limits(postgres_url):
    with Database(postgres_url) as database, database.writing() as connection:
        names = "'statement_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout'"
        connection.execute(text(f"SELECT set_config(name, '400', true) FROM pg_settings WHERE name IN ({names})"))
        with database.backend.appending(connection):
            connection.execute(text("SELECT pg_sleep(0.5)"))
            time.sleep(0.5)


def test_no_sqlite_writer_starts_until_the_last_ones_commit_and_checkpoint_have_returned(tmp_path, monkeypatch):
    """Before 3.51.3, SQLite can lose a commit that overlaps another connection's checkpoint."""
    url, refused = f"sqlite:///{tmp_path / 'index.db'}", []
    with Database(url) as first, Database(url, patience=0.05) as second:

        def commit_slowly(driver):
            driver.commit()  # SQLite's lock is now free, as it is during the checkpoint.
            with pytest.raises(DatabaseUnavailableError, match="locked") as failure, second.writing():
                pass
            refused.append(failure)

        monkeypatch.setattr(first.engine.dialect, "do_commit", commit_slowly)
        with first.writing(), second.reading() as reading:
            read_counters(reading)
        with second.writing():
            assert refused
