from contextlib import closing

from mdm.services.backup.archive import Archive
from mdm.services.backup.saving import back_up
from mdm.services.hub import Hub

CONFIG = """
entity_types: {person: {template: person}}
subscribers:
  partner: {files: {path: "sftp://mdm@files.example.org/in", connection: {key_file: partner.key}}}
inbound:
  ward: {url: "amqps://mq.example.org/%2F", queue: ward, ca_file: broker.pem}
query_sources:
  orders: {path: orders.csv}
  remote: {path: "sftp://mdm@files.example.org/a.csv", connection: {known_hosts: hosts}}
"""


def test_a_backup_has_the_keys_that_any_section_names_and_no_sources_rows(tmp_path):
    (folder := tmp_path / "hub").mkdir()
    (folder / "mdm.yaml").write_text(CONFIG)
    for name in ("partner.key", "broker.pem", "hosts", "orders.csv"):
        (folder / name).write_text(name)
    back_up(Hub.open(folder), tmp_path / "hub.zip")
    with closing(Archive(tmp_path / "hub.zip")) as archive:
        assert {name for name in archive.files if "/" not in name} == {"mdm.yaml", "partner.key", "broker.pem", "hosts"}
