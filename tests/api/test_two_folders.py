"""Two hub folders, with different keys, that use one database."""

import shutil
import uuid

import pytest

from mdm.admin.backup.restoring import restore
from mdm.admin.backup.saving import back_up
from mdm.admin.erasure.erasing import erase, finish_erasures, lift
from mdm.admin.erasure.holds import place_hold, release_hold
from mdm.api import MasterIndex
from mdm.services.access.guard import operator
from mdm.services.live.errors import ConflictError, RejectedError
from mdm.store.database import Database
from mdm.store.erasures import ledger_entries
from mdm.store.rows import read_rows


@pytest.fixture
def hub(make_hub, database_url):
    return make_hub(database_url)


@pytest.fixture
def other(hub, tmp_path):
    shutil.copytree(hub.folder, tmp_path / "other", ignore=shutil.ignore_patterns("access", "work"))
    with MasterIndex(tmp_path / "other") as opened:
        yield opened


def test_each_honours_the_others_erasures_and_legal_holds(hub, index, other, people, tmp_path):
    ann, bob = (other["person"].put("clinic", name, people[name]).euid for name in ("ann", "bob"))
    back_up(other.hub, tmp_path / "before.zip")
    (report := other.hub.work / "rejects.csv").write_text("Annabel Quigley")

    hold = place_hold(other.hub, operator(), ann, "Quigley v. State")
    with pytest.raises(ConflictError, match="legal hold"):
        erase(hub, operator(), [bob, ann])
    release_hold(hub, operator(), hold.id)
    (receipt,) = erase(hub, operator(), [ann])
    with pytest.raises(RejectedError, match="erased"):
        other["person"].put("clinic", "ann", people["ann"])
    assert other["person"].put("clinic", "cho", people["cho"]).outcome == "created"
    finish_erasures(other.hub)
    assert not report.exists()
    assert "Quigley" not in (other.hub.folder / "access/legal-holds.jsonl").read_text()

    other.hold()
    erase(hub, operator(), [bob])
    with pytest.raises(RejectedError, match="erased"):
        other["person"].put("clinic", "bob", people["bob"])
    other.replay()

    erase(hub, operator(), [index["person"].record("clinic", "cho").euid])
    restore(tmp_path / "before.zip", other.hub.folder, overwrite=True)
    assert other.status()["person"].records == 0
    with pytest.raises(RejectedError, match="erased"):
        other["person"].put("clinic", "cho", people["cho"])

    lift(other.hub, operator(), receipt.id)
    assert index["person"].put("clinic", "ann", people["ann"]).outcome == "created"


def test_erasures_from_before_the_database_had_a_copy_reach_it(hub, index, other, people):
    erase(hub, operator(), [index["person"].put("clinic", "ann", people["ann"]).euid])
    with Database(hub.database_url) as database, database.writing() as connection:
        assert "ann" not in {word for row in read_rows(connection, ledger_entries) for word in row["entry"].split('"')}
        connection.execute(ledger_entries.delete())
    MasterIndex(hub.folder).close()
    with pytest.raises(RejectedError, match="erased"):
        other["person"].put("clinic", "ann", people["ann"])


def test_a_role_that_may_only_read_gets_no_digests_to_test_a_guess_against(make_hub, postgres_url, people):
    hub = make_hub(postgres_url)
    with MasterIndex(hub.folder) as index:
        erase(hub, operator(), [index["person"].put("clinic", "ann", people["ann"]).euid])
    seen = {}
    with Database(hub.database_url) as database, database.writing() as connection:
        for rights in ("SELECT", "SELECT, INSERT, UPDATE"):
            role = f"role_{uuid.uuid4().hex}"
            connection.exec_driver_sql(f"CREATE ROLE {role}")
            connection.exec_driver_sql(f"GRANT {rights} ON ALL TABLES IN SCHEMA public TO {role}")
            connection.exec_driver_sql(f"SET LOCAL ROLE {role}")
            seen[rights] = len(read_rows(connection, ledger_entries))
            connection.exec_driver_sql("RESET ROLE")
    assert seen == {"SELECT": 0, "SELECT, INSERT, UPDATE": 2}
