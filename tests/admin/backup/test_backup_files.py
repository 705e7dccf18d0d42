import shutil
import zipfile
from contextlib import closing

import pytest

from mdm.admin.backup.archive import Archive
from mdm.admin.backup.restoring import restore
from mdm.admin.backup.saving import back_up
from mdm.api import MasterIndex
from mdm.model.errors import MdmError
from mdm.services.hub import Hub

pytestmark = pytest.mark.slow

CONFIG = """
locale: ${LOCALE:-us}
entity_types: {person: {fields: {name: person_name, password: string}}}
systems: {clinic: {}}
subscribers:
  partner: {files: {path: "sftp://mdm@files.example.org/in", connection: {key_file: partner.key}}}
  crm: {webhook: {url: "https://crm.example.org/hook", secret: [whsec_sesame0sesame0sesame0sesame0sesa]}}
inbound:
  ward: {url: "amqps://mdm:sesame1@mq.example.org/%2F", queue: ward, ca_file: broker.pem}  # Ü
query_sources:
  orders: {path: orders.csv}
  shop: {database: "postgresql://shop:${SHOP}@db.example.org/shop", table: orders}
  remote: {path: "sftp://mdm@files.example.org/a.csv", connection: {known_hosts: hosts, password: &same sesame2}}
  again: {path: "sftp://mdm@files.example.org/b.csv", connection: {password: *same}}
  web:
    path: https://api.example.org/orders
    connection:
      headers:
        X-Api-Key: >-
          sesame3
        Accept: text/csv
"""
TYPED = {
    "MDM_INBOUND_WARD_URL": "sesame1",
    "MDM_QUERY_SOURCES_REMOTE_CONNECTION_PASSWORD": "sesame2",
    "MDM_QUERY_SOURCES_WEB_CONNECTION_HEADERS_X_API_KEY": "sesame3",
    "MDM_SUBSCRIBERS_CRM_WEBHOOK_SECRET_0": "whsec_sesame0sesame0sesame0sesame0sesa",
}


@pytest.fixture
def hub(tmp_path):
    (folder := tmp_path / "hub").mkdir()
    (folder / "mdm.yaml").write_text(CONFIG)
    (folder / ".env").write_text("SHOP=sesame4\nLOCALE=gb\nMDM_DATABASE_PASSWORD=sesame5\n")
    (folder / "partner.key").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nsesame6\n")
    for name in ("broker.pem", "hosts", "orders.csv"):
        (folder / name).write_text(name)
    with MasterIndex(folder) as master:
        master["person"].put("clinic", "1", {"name": "Annika Quillfeather"})
    return Hub.open(folder)


def reaching(hub):
    return hub.config.subscribers, hub.config.inbound, hub.config.query_sources


def test_a_backup_has_the_files_that_any_section_names_but_no_secret_and_no_sources_rows(hub, tmp_path):
    back_up(hub, file := tmp_path / "hub.zip")
    with closing(Archive(file)) as archive:
        assert {name for name in archive.files if "/" not in name} == {"mdm.yaml", "broker.pem", "hosts"}
    assert b"sesame" not in file.read_bytes()
    for folder in (tmp_path / "beside", hub.folder):
        restore(file, folder, overwrite=True)
        assert (reaching(Hub.open(folder)), Hub.open(folder).config.locale) == (reaching(hub), "gb")


def test_after_the_machine_is_lost_a_restore_names_the_secrets_that_it_needs(hub, tmp_path):
    back_up(hub, file := tmp_path / "hub.zip")
    shutil.rmtree(hub.folder)
    with pytest.raises(MdmError, match=f"needs {', '.join(TYPED)}, SHOP. Nothing was changed"):
        restore(file, new := tmp_path / "new")
    new.mkdir()
    (new / ".env").write_text("".join(f"{name}={secret}\n" for name, secret in (TYPED | {"SHOP": "sesame4"}).items()))
    assert "The backup holds no keys and no .env. Put back partner.key, LOCALE." in restore(file, new).notes
    assert reaching(Hub.open(new)) == reaching(hub)


def test_an_encrypted_backup_shows_nothing_and_needs_only_its_passphrase(hub, tmp_path, command, monkeypatch):
    monkeypatch.setattr("mdm.admin.backup.archive._MEMORY", 1 << 20)
    file, new = tmp_path / "hub.zip", tmp_path / "new"
    with pytest.raises(MdmError, match="needs a passphrase"):
        command(hub.folder, "backup", file, "--encrypt")
    monkeypatch.setenv("MDM_BACKUP_PASSPHRASE", "")
    with pytest.raises(MdmError, match="at least 12"):
        command(hub.folder, "backup", file)
    monkeypatch.setenv("MDM_BACKUP_PASSPHRASE", "correct horse bättery")
    command(hub.folder, "backup", file)
    shutil.rmtree(hub.folder)
    assert [text for text in (b"sesame", b"PAR1", b"taken_at", b"entity_types") if text in file.read_bytes()] == []
    with pytest.raises(MdmError, match="not its passphrase"):
        restore(file, new, passphrase=lambda: "correct horse battery")
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(tmp_path / "swapped.zip", "w") as swapped:
        for name in old.namelist():
            swapped.writestr(name, old.read(name.replace("hosts", "broker.pem")))
    with pytest.raises(MdmError, match="damaged"):
        command(new, "restore", tmp_path / "swapped.zip")
    command(hub.folder, "restore", file, "--files-only")
    assert (reaching(Hub.open(hub.folder)), list(hub.folder.glob("index*"))) == (reaching(hub), [])
    shutil.rmtree(hub.folder)
    command(new, "restore", file)
    assert (reaching(Hub.open(new)), "sesame6" in (new / "partner.key").read_text()) == (reaching(hub), True)
    with MasterIndex(new) as master:
        assert master["person"].record("clinic", "1").values["name"] == "Annika Quillfeather"
