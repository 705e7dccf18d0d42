import importlib
import os
import pkgutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import make_url, text

from mdm import store
from mdm.model.errors import MdmError
from mdm.store import schema
from mdm.store.counters import Counters, read_counters
from mdm.store.database import VERSION_TABLE, Database
from mdm.store.integrity import constraint_faults
from mdm.store.placement import all_tables


def test_the_migrations_give_the_declared_tables(database_url):
    for module in pkgutil.iter_modules(store.__path__, "mdm.store."):
        importlib.import_module(module.name)
    with Database(database_url) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION
        assert list(constraint_faults(database, connection)) == []
        assert read_counters(connection) == Counters()


def test_sqlite_enforces_foreign_keys_in_all_but_bulk_transactions(tmp_path):
    with Database(f"sqlite:///{tmp_path / 'index.db'}") as database:
        for bulk in (False, True, True, False, False):
            with database.writing(bulk=bulk) as connection:
                assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == (not bulk)
        database.engine.dispose()
        with database.writing() as connection:
            assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar()


def test_a_newer_format_is_refused(database_url):
    with Database(database_url) as database, database.writing() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(MdmError, match=r"9999.*newer release"):
        Database(database_url)


def test_several_openers_of_an_empty_database_create_it_once(database_url):
    def last_entity(_):
        with Database(database_url) as database, database.reading() as connection:
            return read_counters(connection).last_entity

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(last_entity, range(4))) == [0] * 4


def test_an_unreachable_server_is_named_without_its_password(free_port):
    with pytest.raises(MdmError, match=f"Cannot reach the database .*127.0.0.1:{free_port}/hub") as failure:
        Database(f"postgresql://me:opensesame@127.0.0.1:{free_port}/hub?password=opensesame")
    assert "opensesame" not in str(failure.value)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("nonsense", "not a URL"),
        ("mysql://me@127.0.0.1/hub", "cannot be kept in 'mysql'"),
        ("sqlite://", "needs a file"),
        ("sqlite:///{folder}/absent/index.db", "No such file"),
        ("sqlite:///{folder}/notes.txt", "not a database"),
    ],
)
def test_an_unusable_url_is_explained(url, message, tmp_path):
    (tmp_path / "notes.txt").write_text("Some notes. " * 100)
    with pytest.raises(MdmError, match=message):
        Database(url.format(folder=tmp_path))


def test_every_table_has_a_primary_key_so_that_it_can_be_published():
    assert [table.name for table in all_tables() if not table.primary_key] == []


@pytest.mark.parametrize("rights", ["SUPERUSER", "CREATEDB CREATEROLE"])
def test_the_role_that_infra_creates_can_hold_an_index(postgres_server, rights):
    name = f"hub_{len(rights)}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as server:
        server.execute(f"CREATE ROLE {name}_admin LOGIN {rights} PASSWORD 'admin'")
    admin = make_url(postgres_server).set(username=f"{name}_admin", password="admin", database="postgres")
    script = Path(__file__).parents[2] / "infra" / "create-database.sql"
    command = ["psql", "-q", "-v", f"name={name}", "-f", script, admin.render_as_string(hide_password=False)]
    said = subprocess.check_output(
        command, env=os.environ | {"MDM_DATABASE_PASSWORD": "it's"}, stderr=subprocess.STDOUT
    )
    assert (b"log_error_verbosity" in said) == (rights != "SUPERUSER")
    url = make_url(postgres_server).set(username=name, password="it's", database=name)
    with Database(url.render_as_string(hide_password=False)) as database, database.writing() as connection:
        with database.backend.constraints_lifted(connection, schema.INDEX_TABLES):
            assert list(constraint_faults(database, connection))
        assert list(constraint_faults(database, connection)) == []
