"""What a swap of staging tables must keep."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import psycopg
import pytest

from mdm.model.errors import MdmError, PassingError
from mdm.store import schema
from mdm.store.bulk import bulk_load, empty_index
from mdm.store.counters import Counters
from mdm.store.database import Database, DatabaseError

TRANSACTION = dict.fromkeys(schema.transactions.c.keys()) | {"transaction_id": 1, "kind": "load", "actor": "me"}
ROWS = {schema.transactions: [pl.LazyFrame([TRANSACTION])]}
STAGING = "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'mdm_staging%'"


@pytest.fixture
def database(postgres_url):
    with Database(postgres_url) as database:
        yield database


@pytest.fixture
def sql(postgres_url, database):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield lambda statement: (cursor := connection.execute(statement)).description and cursor.fetchall()


def load(database, watch=lambda message: None):
    messages = []
    bulk_load(database, ROWS, Counters(), Counters(last_transaction=1), lambda m: (messages.append(m), watch(m)))
    return messages


def test_readers_see_an_empty_index_until_all_is_published_and_keep_their_rights(database, sql):
    role, seen = f"reader_{uuid.uuid4().hex}", []
    sql(f"CREATE ROLE {role}; GRANT SELECT ON mdm_records TO {role}; SET lock_timeout = '10s'")
    messages = load(database, lambda _: seen.append((sql("SELECT * FROM mdm_transactions"), len(sql(STAGING)))))
    assert "staging" in messages[0]
    assert seen == [([], 1)] * 2
    assert sql("SELECT kind FROM mdm_transactions") == [("load",)]
    assert sql(f"SELECT has_table_privilege('{role}', 'mdm_records', 'SELECT')") == [(True,)]
    assert sql(STAGING) == sql("SELECT conname FROM pg_constraint WHERE NOT convalidated") == []


@pytest.mark.parametrize(
    ("attach", "find"),
    [
        ("CREATE VIEW mine AS SELECT kind FROM mdm_transactions", "SELECT * FROM mine"),
        ("CREATE TABLE mine (id bigint REFERENCES mdm_records)", "SELECT 1 FROM pg_constraint WHERE conname ~ 'mine'"),
        (
            "CREATE TRIGGER t BEFORE UPDATE ON mdm_events FOR EACH ROW "
            "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
            "SELECT 1 FROM pg_trigger WHERE tgname = 't'",
        ),
        (
            "ALTER TABLE mdm_records SET (fillfactor = 80)",
            "SELECT 1 FROM pg_class WHERE reloptions = '{fillfactor=80}'",
        ),
    ],
    ids=["view", "foreign key", "trigger", "storage option"],
)
def test_tables_with_something_attached_are_loaded_in_place(database, sql, attach, find):
    sql(attach)
    assert "dropping" in load(database)[0]
    assert sql(find)


def test_a_write_that_slips_in_before_publication_is_not_overwritten(database, sql):
    def write(message):
        if message.startswith("restoring"):
            sql("INSERT INTO mdm_transactions (transaction_id, kind, actor, committed_at) VALUES (9, 'put', '', now())")

    with pytest.raises(MdmError, match="already holds data"):
        load(database, write)
    assert sql("SELECT kind FROM mdm_transactions") == [("put",)]
    assert sql(STAGING) == []


def test_publication_gives_way_to_a_reader_that_goes_on_to_other_tables(database, postgres_url, sql):
    with ThreadPoolExecutor(1) as pool, psycopg.connect(postgres_url) as reader:
        reader.execute("SELECT FROM mdm_golden_records")
        loading = pool.submit(load, database)
        while not sql("SELECT 1 FROM pg_locks WHERE NOT granted"):
            assert not loading.done(), loading.result()
        assert reader.execute("SELECT FROM mdm_transactions").fetchall() == []
    assert loading.result()


def test_starting_over_drops_what_a_killed_load_left(database, sql):
    ((number,),) = sql("SELECT 'public'::regnamespace::oid")
    sql(f"CREATE SCHEMA mdm_staging_{number}")
    empty_index(database)
    assert sql(STAGING) == []


def test_a_dropped_connection_is_a_passing_fault_and_a_wrong_password_is_not(database, sql, postgres_url):
    def drop(_):
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        sql(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {others}")

    with pytest.raises(PassingError):
        load(database, drop)
    assert load(database)
    with pytest.raises(DatabaseError) as refusal:
        Database(postgres_url.replace("mdm:", "mdm:wrong"))
    assert not isinstance(refusal.value, PassingError)
