"""Behind PgBouncer in transaction mode, on a database whose defaults are all wrong for the index."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
from sqlalchemy import make_url

from mdm.admin.backup.restoring import restore
from mdm.admin.backup.saving import back_up
from mdm.admin.check.faults import check_index
from mdm.model.stages import Stage
from mdm.pipelines.load.image_stages import load_image
from mdm.pipelines.load.plan import plan_load
from mdm.pipelines.sync.running import sync_source
from mdm.services.hub import Hub
from mdm.services.queue import queue_state
from mdm.store.database import Database
from mdm.store.leases import try_lease

DEFAULTS = {
    "DateStyle": "SQL, DMY", "TimeZone": "Asia/Kolkata", "extra_float_digits": "-5", "synchronous_commit": "off",
    "default_transaction_isolation": "serializable", "lock_timeout": "0",
}  # fmt: skip


@pytest.fixture
def pooled_url(postgres_url, free_port, tmp_path, wait_until):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer is not installed: install the system package `pgbouncer`")
    server = make_url(postgres_url)
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        for name, value in DEFAULTS.items():
            admin.execute(f"ALTER DATABASE {server.database} SET {name} = '{value}'")
    (settings := tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\nhub = host=127.0.0.1 port={server.port} dbname={server.database} user={server.username} "
        f"password={server.password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {free_port}\n"
        "unix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    url = f"postgresql://mdm@127.0.0.1:{free_port}/hub"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with subprocess.Popen([program, "-q", *(["-u", "postgres"] if os.geteuid() == 0 else []), settings]) as pooler:
        try:
            wait_until(answers)
            yield url
        finally:
            pooler.kill()


@pytest.fixture
def hub(make_hub, pooled_url):
    return make_hub(pooled_url)


def test_writes_a_replay_an_erasure_and_a_restore_work(hub, index, client, people, tmp_path):
    def put(number):
        return client.put(f"/records/clinic/{number}", json=list(people.values())[number % 3]).status_code

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(put, range(30))) == [200] * 30
        index.hold()
        assert list(threads.map(put, range(30, 45))) == [202] * 15
    assert index.replay().applied == 15
    back_up(hub, tmp_path / "hub.zip")
    client.post(f"/entities/{client.get('/records/clinic/0').json()['euid']}/erase", json={}).raise_for_status()
    restore(tmp_path / "hub.zip", hub.folder, overwrite=True)
    assert index.status()["person"].records == 30
    assert [faults for _, faults in check_index(hub) if faults] == []


def test_each_transaction_has_the_settings_and_leaves_none_behind(pooled_url):
    names = ("DateStyle", "TimeZone", "extra_float_digits", "lock_timeout", "synchronous_commit")
    query = f"""SELECT {", ".join(f"current_setting('{name}')" for name in (*names, "transaction_isolation"))}"""
    with Database(pooled_url, patience=3) as database:
        for transaction in (database.writing, database.reading, database.glancing, database.writing):
            with transaction() as connection:
                row = connection.exec_driver_sql(query).one()
            assert row[:4] == ("ISO, DMY", "UTC", "1", "3s")
            assert row[4:] == (
                ("off", "repeatable read") if transaction == database.reading else ("on", "read committed")
            )
        database.rewrite(["mdm_records"])
    with psycopg.connect(pooled_url) as other:
        assert other.execute(query).fetchone() == (*map(DEFAULTS.get, names), "serializable")


def test_a_lease_is_held_by_one_and_keeps_no_row_from_being_vacuumed(pooled_url, tmp_path, wait_until):
    def is_free():
        with try_lease(database, tmp_path, "courier") as lease:
            return bool(lease)

    with Database(pooled_url) as database:
        with try_lease(database, tmp_path, "courier") as lease:
            for _ in range(8):
                assert not is_free()
                with database.glancing() as connection:
                    snapshots = "SELECT backend_xmin FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE objsubid = 1"
                    assert connection.exec_driver_sql(f"{snapshots} AND datname = current_database()").all() == [
                        (None,)
                    ]
                lease()
        wait_until(is_free)


def test_a_load_and_a_sync_that_holds_the_queue_work(hub_folder, pooled_url, monkeypatch):
    hub = Hub.open(hub_folder).with_database(pooled_url)
    plan = plan_load(hub, Stage.LOAD)
    load_image(plan, plan.image, lambda _: None)
    monkeypatch.setattr("mdm.pipelines.sync.running.LONG_COMMIT", 0)
    run = sync_source(hub, "clinic", full=True)
    assert (run.problem, run.counts.read > 0, queue_state(hub).held) == (None, True, False)
    assert [faults for _, faults in check_index(hub) if faults] == []
