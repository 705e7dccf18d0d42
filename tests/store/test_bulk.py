import pickle
import re
import signal
import subprocess
import sys
from datetime import UTC, datetime

import polars as pl
import pytest
from sqlalchemy import inspect, select, text

from mdm.model.errors import MdmError
from mdm.store import schema
from mdm.store.bulk import IndexNotEmptyError, bulk_load, empty_index, holds_data
from mdm.store.counters import Counters, read_counters
from mdm.store.database import Database
from mdm.store.integrity import constraint_faults

WHEN = datetime(2024, 2, 29, 23, 59, 1, 250, tzinfo=UTC)
AFTER = Counters(last_entity=1, last_record=500, last_transaction=1)
AWKWARD = [
    "000123",
    "123",
    "",
    "NULL",
    "\\N",
    "\\.",
    'a"b',
    "a,b",
    "line\nbreak\r\n",
    " space ",
    "a\tb",
    "Zoë 李",
    "'; --",
]


@pytest.fixture
def database(database_url):
    with Database(database_url) as database:
        yield database


def rows(local_ids, entity_id=1):
    records = pl.DataFrame({"local_id": local_ids}).with_row_index("record_id", 1)
    same = {"entity_id": entity_id, "transaction_id": 1, "received_at": WHEN, "entity_type": "person", "system": "a"}
    records = records.with_columns(
        **{name: pl.lit(value) for name, value in same.items()},
        status=pl.lit("active"),
        survivor_id=pl.lit(None, pl.Int64),
        confirmed_at=pl.lit(None, pl.String),
        updated_at=pl.when(pl.col("record_id") == 1).then(WHEN),
        data=pl.struct(name=pl.col("local_id") + "\0").struct.json_encode(),
    )
    entity = {"entity_id": 1, "entity_type": "person", "euid": "18", "status": "active", "survivor_id": None}
    transaction = {"transaction_id": 1, "kind": "load", "actor": "me", "reason": None}
    return {
        schema.transactions: [pl.LazyFrame([transaction]).with_columns(first_event=None, last_event=None)],
        schema.entities: [pl.LazyFrame([entity])],
        schema.records: [records[:1].lazy(), records[1:].lazy()],
    }


def structure(database):
    with database.reading() as connection:
        inspector = inspect(connection)
        readers = inspector.get_multi_indexes, inspector.get_multi_foreign_keys, inspector.get_multi_pk_constraint
        return [re.sub(" at 0x[0-9a-f]+", "", repr(sorted(read().items()))) for read in readers]


def test_every_value_comes_back_as_it_went_in(database, monkeypatch):
    monkeypatch.setattr("mdm.store.bulk._BATCH_ROWS", 200)
    local_ids = AWKWARD + [f"id{number}" for number in range(450)]
    bulk_load(database, rows(local_ids), Counters(), AFTER)
    query = select(schema.records).order_by(schema.records.c.record_id)
    with database.reading() as connection:
        stored, frame = connection.execute(query).all(), database.frame(connection, query)
        assert read_counters(connection) == AFTER
    assert [row.local_id for row in stored] == frame["local_id"].to_list() == local_ids
    assert [row.data["name"] for row in stored] == [f"{local_id}\0" for local_id in local_ids]
    assert [row.updated_at for row in stored[:2]] == frame["updated_at"][:2].to_list() == [WHEN, None]


def test_a_load_restores_every_constraint_and_an_administrators_own_index(database):
    with database.writing() as connection:
        connection.execute(text('CREATE INDEX "By system" ON mdm_records (system)'))
    before = structure(database)
    bulk_load(database, rows(["1"]), Counters(), AFTER)
    assert structure(database) == before


def fail_at(step):
    def progress(message):
        if message.startswith(step):
            raise MdmError("interrupted")

    return progress


@pytest.mark.parametrize(
    ("image", "progress"),
    [
        (rows(["219-09-9999", "219-09-9999"]), print),
        (rows(["219-09-9999"], entity_id=7), print),
        (rows(["219-09-9999", None]), print),
        (rows(["1"]), fail_at("records")),
        (rows(["1"]), fail_at("restoring")),
    ],
    ids=["repeated id", "missing entity", "null id", "while copying", "while restoring"],
)
def test_a_failure_leaves_the_database_as_it_was(database, image, progress, monkeypatch):
    monkeypatch.setattr("mdm.store.bulk._PROGRESS_ROWS", 1)
    before = structure(database)
    with pytest.raises(MdmError) as failure:
        bulk_load(database, image, Counters(), AFTER, progress)
    assert "219-09-9999" not in str(failure.value)
    assert structure(database) == before
    with database.reading() as connection:
        assert not holds_data(connection)
        assert read_counters(connection) == Counters()
        assert list(constraint_faults(database, connection)) == []


def test_a_load_never_overwrites(database):
    bulk_load(database, rows(["first"]), Counters(), AFTER)
    with pytest.raises(IndexNotEmptyError, match="mdm reset"):
        bulk_load(database, rows(["second"]), AFTER, AFTER)
    with database.reading() as connection:
        assert connection.scalars(select(schema.records.c.local_id)).all() == ["first"]


def test_an_emptied_index_refuses_the_numbers_that_it_issued(database):
    bulk_load(database, rows(["1"]), Counters(), AFTER)
    assert empty_index(database) == AFTER
    with pytest.raises(MdmError, match="already issued"):
        bulk_load(database, rows(["1"]), Counters(), AFTER)


KILLED_LOAD = """
import os, pickle, signal, sys
from mdm.store import schema
from mdm.store.bulk import bulk_load
from mdm.store.counters import Counters
from mdm.store.database import Database

def die(message):
    if message.startswith("restoring"):
        os.kill(os.getpid(), signal.SIGKILL)

rows = {schema.metadata.tables[name]: [frame.lazy()] for name, frame in pickle.load(sys.stdin.buffer).items()}
bulk_load(Database(sys.argv[1]), rows, Counters(), Counters(last_entity=1), die)
"""


def test_a_kill_with_the_constraints_dropped_loses_none_of_them(database, database_url):
    before = structure(database)
    image = pickle.dumps({table.name: pl.concat(parts).collect() for table, parts in rows(["1", "2"]).items()})
    assert subprocess.run([sys.executable, "-c", KILLED_LOAD, database_url], input=image).returncode == -signal.SIGKILL
    assert structure(database) == before
    bulk_load(database, rows(["1", "2"]), Counters(), AFTER)
