import pytest
from sqlalchemy import text

from mdm.admin.check.faults import check_index
from mdm.services.hub import Hub
from mdm.store.database import Database

LINKED = "(SELECT min(record_id) FROM mdm_assumed_matches)"
CORRUPTIONS = {
    "constraints": ["DROP INDEX mdm_records_one_per_local_id", "DROP TABLE mdm_events"],
    "EUIDs": [
        "UPDATE mdm_entities SET euid = 'x' WHERE entity_id = 5",
        "UPDATE mdm_events SET event_id = 999999 WHERE event_id = 1",
    ],
    "membership": [
        "UPDATE mdm_records SET entity_id = 400 WHERE record_id = 1",
        "UPDATE mdm_entities SET status = 'retired' WHERE entity_id = 2",
        f"DELETE FROM mdm_assumed_matches WHERE record_id = {LINKED}",
    ],
    "history": ["DELETE FROM mdm_events WHERE record_id = 9"],
    "potential duplicates": [
        "INSERT INTO mdm_potential_duplicates VALUES (999, 30, 40, 1, 2, 1, 1, 0, 0.5, 'person', 'x', 'open', NULL)"
    ],
    "golden records": [
        "UPDATE mdm_golden_records SET data = (SELECT data FROM mdm_records WHERE record_id = 99) WHERE entity_id = 2",
        "UPDATE mdm_golden_records SET origins = '{}' WHERE entity_id = 2",
        "DELETE FROM mdm_golden_records WHERE entity_id = 2",
        "UPDATE mdm_records SET data = '[1]' WHERE record_id = 2",
    ],
    "child rows": [
        "DELETE FROM mdm_child_rows WHERE record_id < 20",
        "INSERT INTO mdm_child_rows VALUES (1, 'x', 0, NULL, '{}')",
    ],
    "keys": ["DELETE FROM mdm_record_keys WHERE record_id = 3", "INSERT INTO mdm_record_keys VALUES (42, 999999, 1)"],
}


def pytest_generate_tests(metafunc):
    if "database_url" in metafunc.fixturenames:
        metafunc.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


def execute(hub, statement):
    with Database(hub.database_url) as database, database.writing(bulk=True) as connection:
        connection.execute(text(statement))


def broken(hub):
    return [name for name, faults in check_index(hub) if faults]


@pytest.mark.parametrize(
    ("invariant", "statement"), [(name, statement) for name in CORRUPTIONS for statement in CORRUPTIONS[name]]
)
def test_a_corruption_breaks_its_invariant(loaded_hub, invariant, statement):
    execute(loaded_hub, statement)
    assert invariant in broken(loaded_hub)


def test_a_foreign_key_that_is_gone_or_broken_is_found(loaded_hub):
    if loaded_hub.database_url.startswith("postgresql"):
        execute(loaded_hub, "ALTER TABLE mdm_records DROP CONSTRAINT mdm_records_transaction_id_fk")
    execute(loaded_hub, "UPDATE mdm_records SET transaction_id = 77 WHERE record_id = 1")
    assert "1 values of mdm_records.transaction_id refer to no row" in dict(check_index(loaded_hub))["constraints"]


def test_the_command_passes_a_sound_index_and_fails_a_damaged_one(loaded_hub, mdm):
    assert "FAILED" not in mdm("check", hub=loaded_hub.folder).stdout
    execute(loaded_hub, CORRUPTIONS["keys"][0])
    assert "record_id 3" in mdm("check", hub=loaded_hub.folder, ok=False).stdout


def test_the_rules_of_the_load_decide_and_not_those_now_in_the_file(loaded_hub, editing):
    with editing(loaded_hub.folder) as config:
        config["entity_types"]["person"]["survivorship"] = {"default": "union"}
    assert broken(Hub.open(loaded_hub.folder)) == []


def test_an_index_is_checked_alike_in_slices(loaded_hub, monkeypatch):
    monkeypatch.setattr("mdm.services.snapshot.SLICE_RECORDS", 400)
    assert broken(loaded_hub) == []
    execute(loaded_hub, "UPDATE mdm_record_keys SET key = key + 1 WHERE key = (SELECT max(key) FROM mdm_record_keys)")
    execute(loaded_hub, "DELETE FROM mdm_child_rows WHERE record_id > 900")
    assert broken(loaded_hub) == ["child rows", "keys"]


def test_an_empty_index_is_sound(hub_folder, database_url):
    assert broken(Hub.open(hub_folder).with_database(database_url)) == []
