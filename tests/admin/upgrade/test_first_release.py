"""What the first release stored opens whole."""

import csv
import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

import pytest
from exports import export_table
from sqlalchemy import create_engine, func, select

from mdm.admin.backup.restoring import restore
from mdm.admin.check.faults import check_index
from mdm.admin.housekeeping import tidy
from mdm.api import MasterIndex
from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.rollback import roll_back
from mdm.pipelines.sync.running import sync_source
from mdm.services.access.audit_search import verify_log
from mdm.services.hub import Hub
from mdm.services.live.errors import RejectedError
from mdm.services.live.index import LiveIndex
from mdm.services.status import index_status
from mdm.store import schema
from mdm.store.database import Database
from mdm.store.rows import read_rows

pytestmark = pytest.mark.slow

TYPES = ("person", "organization")


def faults(hub):
    return {name: found for name, found in check_index(hub) if found}


def rows(source):
    with ZipFile(Path(__file__).with_name("release_1") / "hub.zip") as archive:
        return {row["id"]: row for row in csv.DictReader(archive.read(f"{source}.csv").decode().splitlines())}


def assert_as_held(hub, held):
    assert faults(hub) == {}
    for entity_type in TYPES:
        for what in ("xref", "labels", "duplicates"):
            before, now = held[entity_type][what], export_table(hub, what, entity_type=entity_type)
            columns = [name for name in now.columns if name.startswith(("system", "local_id", "euid", "decision"))]
            assert sorted(now[columns].rows()) == sorted(tuple(map(row.get, columns)) for row in before)


def assert_whole(hub, held):
    with MasterIndex(hub.folder) as index:
        assert_as_held(hub, held)
        live, euids = index.live, {row["local_id"]: row["euid"] for kind in TYPES for row in held[kind]["xref"]}
        assert "253-4481" in live.entity("person", euids["C41"]).golden["phone"]
        assert "locked" in {origin.rule for origin in live.entity("person", euids["C49"]).origins.values()}
        assert [hold.record.local_id for hold in live.held_updates("person")] == ["L57"]
        assert live.record("person", "lab", "L65").status == "inactive"
        assert live.assumed_matches("person", euids["C1"])[0].explanation.weight > 0
        assert index.access.accounts.password_matches("stella", "a made-up password")
        assert index.authenticate(held["token"]).name == "billing"
        assert not verify_log(index.access.log).faults
        for entity_type, source, local_id in (("person", "clinic", "C2"), ("organization", "erp", "E10")):
            row = rows(source)[local_id]
            text = row.get("name") or f"{row['given']} {row['family']}"
            assert euids[local_id] in [hit.euid for hit in index.searcher.search(entity_type, text).hits]
            assert index[entity_type].put(source, "again", row | {"id": "again"}).euid == euids[local_id]
        with pytest.raises(RejectedError, match="erased"):
            index["person"].put("clinic", "C73", rows("clinic")["C73"])
    assert faults(hub) == {}


def upgrades(hub):
    query = select(func.count()).filter(schema.transactions.c.kind == "model", schema.transactions.c.actor == "mdm")
    with Database(hub.database_url) as database, database.reading() as connection:
        return connection.scalar(query)


def test_the_hub_opens_whole_and_its_subscriber_goes_on_on_both_databases(on_either, held):
    assert_whole(on_either, held)
    with MasterIndex(on_either.folder) as index:
        assert not any(Dispatcher(index).catch_up().values())
    files = (on_either.folder / "outbox").glob("*.jsonl")
    assert {json.loads(line)["type"] for file in files for line in file.read_text().splitlines()} == {"updated"}


def test_the_backup_is_restored_whole_on_both_databases(release, held, tmp_path, database_url):
    restore(release / "backup.zip", tmp_path / "restored", database=database_url)
    hub = Hub.open(tmp_path / "restored")
    assert upgrades(hub) == len(TYPES)
    assert_whole(hub, held)


def test_the_backup_takes_an_upgraded_hub_back(release, on_sqlite, held):
    assert_whole(on_sqlite, held)
    restore(release / "backup.zip", on_sqlite.folder, overwrite=True)
    assert_as_held(on_sqlite, held)


def test_it_is_done_once_and_whole_on_both_databases(on_either, held, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("mdm.services.live.upgrading._commit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            LiveIndex(on_either)
    assert upgrades(on_either) == 0
    with ThreadPoolExecutor(3) as threads:
        for index in threads.map(LiveIndex, [on_either] * 3):
            index.database.engine.dispose()
    assert upgrades(on_either) == len(TYPES)
    assert_as_held(on_either, held)


def test_frozen_records_are_freed_and_bulk_verdicts_leave_the_sample_on_both_databases(on_either):
    as_released = create_engine(on_either.database_url.replace("postgresql:", "postgresql+psycopg:"))
    with as_released.begin() as connection:
        for statement in (
            "UPDATE mdm_records SET updated_at = '2072-01-01 00:00:00.000000' WHERE local_id = 'C2'",
            "UPDATE mdm_records SET updated_at = '2020-01-01 00:00:00.000000' WHERE local_id = 'C1'",
            "DELETE FROM mdm_match_reviews",
            "INSERT INTO mdm_match_reviews (match_id, entity_type, correct, sampled, actor, reviewed_at)"
            " SELECT match_id, 'person', true, true, 'stella', '2020-01-01 00:00:00.000000' FROM mdm_assumed_matches"
            " WHERE match_id < 4",
            "INSERT INTO mdm_review_cases (kind, case_id, sampled)"
            " VALUES ('assumed', 1, true), ('assumed', 2, NULL), ('duplicate', 3, true)",
        ):
            connection.exec_driver_sql(statement)
    as_released.dispose()
    with Database(on_either.database_url) as database, database.reading() as connection:
        records = read_rows(connection, schema.records, "local_id", "updated_at", local_id=["C1", "C2"])
        assert [row["local_id"] for row in records if row["updated_at"]] == ["C1"]
        verdicts = read_rows(connection, schema.match_reviews, "match_id", "sampled")
        assert {row["match_id"]: row["sampled"] for row in verdicts} == {1: True, 2: False, 3: False}


def test_a_sync_finds_nothing_new(on_sqlite, held, monkeypatch):
    monkeypatch.setattr("mdm.pipelines.sync.reading._SETTLE_SECONDS", 0)
    for source in ("clinic", "erp"):
        run = sync_source(on_sqlite, source, full=True)
        assert (run.problem, run.counts.added, run.counts.updated, run.counts.deleted) == (None, 0, 0, 0)
    assert_as_held(on_sqlite, held)


def test_its_saved_plan_is_refused_and_its_apply_can_be_rolled_back(on_sqlite, held):
    with pytest.raises(MdmError, match="Run `mdm plan` again"):
        apply_plan(on_sqlite)
    roll_back(on_sqlite)
    assert faults(on_sqlite) == {}
    with LiveIndex(on_sqlite) as index:
        assert index.rules("person").model.model_id == 1
        assert index.match("person", rows("clinic")["C2"], "clinic")[0].verdict == "match"


def mixed(hub, entity_type):
    """The local ids of each entity that has records of several true ones."""
    members = defaultdict(set)
    for local_id, euid in export_table(hub, "xref", entity_type=entity_type)["local_id", "euid"].rows():
        members[euid].add(local_id)
    return [ids for ids in members.values() if len({local_id[1:] for local_id in ids}) > 1]


def test_new_writes_are_safeguarded_at_once_and_retraining_parts_the_old_false_merges(on_sqlite):
    hub, fund = on_sqlite, rows("erp")["E00"]
    with MasterIndex(hub.folder) as index:
        sister = fund | {"id": "E02", "name": fund["name"].replace(" II,", " IV,")}
        assert index["organization"].put("erp", "E02", sister).outcome in ("created", "flagged")
    assert [len(mixed(hub, entity_type)) for entity_type in TYPES] == [2, 10]
    assert all("earlier release" in status.retraining for status in index_status(hub).values())
    assert "A plan to retrain it is ready" in tidy(hub).notes[-1]
    apply_plan(hub)
    assert [mixed(hub, entity_type) for entity_type in TYPES] == [[{"C100", "C140"}], []]  # A steward merged those.
    assert not any(status.retraining for status in index_status(hub).values())
    roll_back(hub)
    assert [len(mixed(hub, entity_type)) for entity_type in TYPES] == [2, 10]
    assert faults(hub) == {}
