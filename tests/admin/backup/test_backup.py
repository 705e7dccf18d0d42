import json
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from exports import export_table
from sqlalchemy import select

from mdm.admin.backup.restoring import restore
from mdm.admin.backup.saving import back_up
from mdm.match.model import MatchModel
from mdm.model import formats
from mdm.model.errors import MdmError
from mdm.services.access.audit_search import verify_log
from mdm.services.access.tokens import create_token, revoke_token
from mdm.services.hub import Hub
from mdm.store import migrations, schema
from mdm.store.dumping import PORTABLE
from mdm.store.placement import WITH_THE_QUEUE, all_tables

CHANGED_BY_A_RESTORE = {"mdm_counters", "mdm_transactions", "mdm_events", "mdm_rewinds", "mdm_audit"}


def test_every_column_has_a_type_that_a_backup_carries():
    assert [str(column) for table in all_tables() for column in table.c if not isinstance(column.type, PORTABLE)] == []


def use(site):
    """Gives a token."""
    one, two = site.newcomer(1).euid, site.newcomer(2).euid
    site.index.merge(one, two, reason='Tab\t, "quote", \\N, new\nline and Ω')
    site.index.split(site.euid(), [("lab", "L9000001")], reason="")
    site.index.do("lock", euid=one, group="email", values={"email": "a@example.org"})
    site.put("C9000002", city="Zürich \\ \0", updated_at="0002-01-01 00:00:00")
    site.put("C9000001", city="Zürich \\ \0")
    site.index.delete("clinic", "C0000085")
    site.put("N1")
    site.sync()
    site.master.access.accounts.create("ann", ["steward"])
    site.master.hold()
    site.index.put("clinic", "N9", {"unknown": "x"})
    site.master.replay()
    site.master.hold()
    site.newcomer(3)
    return create_token(site.hub, "feed", "writer")


def contents(site):
    found = {}
    for table in all_tables():
        database = site.master.access.database if table.name in WITH_THE_QUEUE else site.master.live.database
        with database.reading() as connection:
            found[table.name] = connection.execute(select(table).order_by(*table.primary_key)).all()
    return found


def as_seen(site):
    exports = [export_table(site.hub, name).rows() for name in ("xref", "golden", "duplicates", "rejects", "labels")]
    events = [event for event in site.index.events(limit=10_000)[0] if event.kind != "rewound"]
    history = [site.index.transaction(number) for number in sorted({event.transaction_id for event in events})]
    return exports, events, history


def test_a_hub_goes_to_postgresql_and_back_unchanged(site, postgres_url, open_site, tmp_path, monkeypatch):
    monkeypatch.setattr("mdm.store.dumping._ROWS", 150)
    monkeypatch.setattr("mdm.store.dumping._ROWS_OF_NUMBERS", 700)
    token = use(site)
    (site.folder / "plugins").mkdir()
    (site.folder / "plugins" / "rules.py").write_text("# mine\n")
    seen, source = as_seen(site), site
    for name, url in (("second", postgres_url), ("third", None)):
        back_up(source.hub, file := tmp_path / f"{name}.zip")
        rows = contents(source)
        restore(file, tmp_path / name, database=url)
        source = open_site(tmp_path / name)
        assert source.hub.database_url == (url or f"sqlite:///{tmp_path / name / 'index.db'}")
        for table, now in contents(source).items():
            added = table in CHANGED_BY_A_RESTORE
            if table == "mdm_queue_state":  # Its last columns say which database it is in.
                now, rows[table] = [now[0][:4]], [rows[table][0][:4]]
            assert table == "mdm_counters" or (now[: len(rows[table])] if added else now) == rows[table], table
        assert as_seen(source) == seen
        assert (source.folder / "plugins" / "rules.py").read_text() == "# mine\n"
        assert source.master.authenticate(token).name == "feed"
        assert (verify_log(source.master.access.log).faults, source.faults()) == (0, {})
    for name in ("second", "third"):
        shutil.copytree(site.folder / "sample", tmp_path / name / "sample")
        restored = open_site(tmp_path / name)
        assert restored.master.replay().applied == 1
        assert [run.status for run in restored.sync()] == ["unchanged"] * 3


def test_a_backup_is_of_one_moment_while_writes_go_on_on_both_databases(site, open_site, tmp_path):
    acknowledged, stop = [], threading.Event()

    def write():
        for number in count():
            if number % 3 == 0:
                site.master.replay() if number % 2 else site.master.hold()
            site.index.put("clinic", f"W{number}", {"last_name": "Writer", "ssn": f"419-70-{1000 + 37 * number}"})
            acknowledged.append(number)
            if stop.is_set():
                return

    (writer := threading.Thread(target=write)).start()
    try:
        while len(acknowledged) < 4 and writer.is_alive():
            stop.wait(0.01)
        least = len(acknowledged)
        back_up(site.hub, tmp_path / "b.zip")
    finally:
        stop.set()
        writer.join()
    restore(tmp_path / "b.zip", tmp_path / "new")
    new = open_site(tmp_path / "new")
    new.master.replay()
    numbers = sorted(
        int(local_id[1:]) for local_id in export_table(new.hub, "xref")["local_id"] if local_id.startswith("W")
    )
    assert len(numbers) >= least >= 4
    assert (numbers, new.faults()) == (list(range(len(numbers))), {})


def test_going_back_issues_no_number_twice_and_tells_the_feed_on_both_databases(site, tmp_path):
    token = create_token(site.hub, "feed", "writer")
    back_up(site.hub, tmp_path / "b.zip")
    kept = site.index.events(limit=10_000)[1]
    lost = site.newcomer(1).euid
    cursor = site.index.events(limit=10_000)[1]
    assert site.index.search("Newcomerbbbb").total == 1
    revoke_token(site.hub, "feed")
    site.master.hold()
    ticket = site.newcomer(2).ticket
    with pytest.raises(MdmError, match=r"already holds .* --overwrite"):
        restore(tmp_path / "b.zip", site.folder)
    assert site.euid("N1") == lost

    assert restore(tmp_path / "b.zip", site.folder, overwrite=True).rewound
    ((event,), _) = site.index.events(cursor)
    assert (event.kind, event.rewound_to, event.euid) == ("rewound", kept, None)
    assert site.index.search("Newcomerbbbb").total == 0
    assert site.newcomer(3).ticket > ticket
    assert site.master.replay().applied == 2
    assert 0 < int(site.euid("N2")) - int(lost) < 20
    assert site.master.authenticate(token) is None
    assert (verify_log(site.master.access.log).faults, site.faults()) == (0, {})


@pytest.mark.parametrize("loss", ["deleted", "overwritten"])
def test_a_lost_database_has_its_numbers_skipped(site, tmp_path, open_site, loss):
    back_up(site.hub, tmp_path / "b.zip")
    lost, cursor = site.newcomer(1).euid, site.index.events(limit=10_000)[1]
    site.master.close()
    for file in site.folder.glob("index.*"):
        file.unlink() if loss == "deleted" else file.write_bytes(b"rubbish" * 1000)
    done = restore(tmp_path / "b.zip", site.folder, overwrite=loss == "overwritten")
    site = open_site(site.folder)
    assert "Audit entries lost with the database: 1." in done.notes
    assert site.newcomer(2).euid > lost
    assert site.index.events(cursor)[0][0].kind == "rewound"
    assert (verify_log(site.master.access.log).faults, site.faults()) == (0, {})


def test_a_hub_moves_to_postgresql_with_no_gap_and_its_old_file_is_erased_too(site, postgres_url, command, tmp_path):
    command(site.folder, "backup", tmp_path / "b.zip")
    last = site.newcomer(1).euid
    with pytest.raises(MdmError, match="has changed since the backup"):
        restore(tmp_path / "b.zip", site.folder, database=postgres_url)
    site.master.hold()
    command(site.folder, "backup", tmp_path / "b.zip")
    site.newcomer(2)
    assert "rewound" not in command(site.folder, "restore", tmp_path / "b.zip", "--database", postgres_url)
    assert site.hub.database_url == postgres_url
    assert site.master.replay().applied == 1
    assert 0 < int(site.euid("N2")) - int(last) < 20
    site.index.erase(site.euid())
    assert site.traces() == set()


@pytest.mark.parametrize("moving", [False, True])
def test_no_write_queued_during_a_restore_is_lost_on_both_databases(site, request, tmp_path, moving):
    is_sqlite, acknowledged, stop = site.hub.database_url.startswith("sqlite"), [], threading.Event()
    other = request.getfixturevalue("postgres_url") if is_sqlite else f"sqlite:///{tmp_path / 'other.db'}"
    site.master.hold()
    back_up(site.hub, tmp_path / "b.zip")

    def write():
        while not stop.wait(0.02):
            number = len(acknowledged)
            acknowledged.append(site.index.put("clinic", f"W{number}", {"ssn": f"419-70-{1000 + 7 * number}"}).ticket)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            restore(tmp_path / "b.zip", site.folder, database=other if moving else None, overwrite=not moving)
        finally:
            stop.set()
        writer.result()
    assert site.master.replay().applied == len(set(acknowledged)) == len(acknowledged) > 0


def rewritten(path, **changes):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(changed := path.with_name("changed.zip"), "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, json.dumps(json.loads(content) | changes) if name == "manifest.json" else content)
    return changed


def test_a_damaged_or_newer_backup_changes_nothing(site, tmp_path):
    back_up(site.hub, file := tmp_path / "b.zip")
    site.newcomer(1)
    whole, rows, middle = file.read_bytes(), contents(site), file.stat().st_size // 2
    members = json.loads(zipfile.ZipFile(file).read("manifest.json"))["members"]
    cases = [
        (damaged, "damaged")
        for damaged in (b"", b"text", whole[:-30], whole[:middle] + bytes(900) + whole[middle + 900 :])
    ]
    cases += [
        (rewritten(file, members=members | {"hub/mdm.yaml": "0"}).read_bytes(), "damaged"),
        (rewritten(file, format=99).read_bytes(), "format 99, which a newer release wrote"),
        (rewritten(file, revision="9999").read_bytes(), "format 9999, which a newer release wrote"),
    ]
    for content, message in cases:
        file.write_bytes(content)
        for folder in (site.folder, tmp_path / "new"):
            with pytest.raises(MdmError, match=message):
                restore(file, folder, overwrite=True)
    assert contents(site) == rows
    assert not (tmp_path / "new").exists()
    with pytest.raises(MdmError, match="is not a backup"):
        back_up(site.hub, site.folder / "mdm.yaml")


def test_an_older_backup_and_database_pass_through_the_migrations(site, tmp_path, open_site, monkeypatch):
    site.index.delete("clinic", "C0000085", reason="old")
    back_up(site.hub, tmp_path / "b.zip")
    xref, scripts = export_table(site.hub, "xref"), shutil.copytree(Path(migrations.__file__).parent, tmp_path / "m")
    (scripts / "versions" / "later.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'later', '{schema.REVISION}'\n"
        "def upgrade(): op.execute(\"UPDATE mdm_transactions SET reason = 'new' WHERE reason = 'old'\")\n"
    )
    monkeypatch.setattr(migrations, "SCRIPTS", str(scripts))
    monkeypatch.setattr(schema, "REVISION", "later")
    restore(tmp_path / "b.zip", tmp_path / "new")
    for opened in (open_site(tmp_path / "new"), open_site(site.folder)):
        assert "new" in [row.reason for row in contents(opened)["mdm_transactions"]]
        assert export_table(opened.hub, "xref").equals(xref)
        assert opened.faults() == {}


def test_settings_and_models_of_a_newer_format_are_refused_and_older_ones_migrate(tmp_path, monkeypatch):
    from mdm.services.matching.live import starter_model

    settings = "entity_types: {person: {fields: {name: person_name}}}\n"
    (tmp_path / "mdm.yaml").write_text(f"version: 2\nunheard_of: 1\n{settings}")
    with pytest.raises(MdmError, match=r"mdm.yaml has version 2, which a newer release wrote.*Upgrade"):
        Hub.open(tmp_path)
    (tmp_path / "mdm.yaml").write_text(f"version: 1\n{settings}")
    body = starter_model(Hub.open(tmp_path).config, "person").model_dump_json()
    with pytest.raises(MdmError, match="model has format 3, which a newer release wrote"):
        MatchModel.model_validate_json(body.replace('"format":2', '"format":3'))

    monkeypatch.setattr(formats.CONFIGURATION, "steps", [lambda old: old | {"locale": "gb"}])
    monkeypatch.setattr(formats.MODEL, "steps", [*formats.MODEL.steps, lambda old: old | {"records": 7}])
    config, model = Hub.open(tmp_path).config, MatchModel.model_validate_json(body)
    assert (config.version, config.locale, model.format, model.records) == (2, "gb", 3, 7)
