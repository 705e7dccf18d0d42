import csv
import json

import polars as pl
import pytest
from lxml import etree

from mdm.api import MasterIndex
from mdm.interfaces.views.exporting import export_view

pytestmark = pytest.mark.slow

CONFIG = """
locale: us
entity_types: {person: {fields: {name: person_name, born: birth_date, note: {type: text, match: false}}}}
systems: {clinic: {}}
views: {all: {}}
"""
READERS = {
    "json": lambda file: [row["euid"] for row in json.loads(file.read_text())],
    "xml": lambda file: etree.parse(file).xpath("row/euid/text()"),
    "csv": lambda file: [row["euid"] for row in csv.DictReader(file.read_text().splitlines(keepends=True))],
    "parquet": lambda file: pl.read_parquet(file)["euid"].to_list(),
}


@pytest.fixture
def master(tmp_path):
    (tmp_path / "mdm.yaml").write_text(CONFIG)
    with MasterIndex(tmp_path) as master:
        yield master


def test_exports_stay_private_and_well_formed_as_their_rows_go(master, tmp_path):
    people = {"Annika Quillfeather": "1961-03-27", "Robert Okonkwo": "1988-11-02", "Cyrus Vandermolen": "1975-06-14"}
    euids = [
        master["person"].put("clinic", born, {"name": name, "born": born, "note": f'a "line"\nsecret{born}\nend'}).euid
        for name, born in people.items()
    ]
    files = {kind: export_view(master.hub, "all", tmp_path / f"all.{kind}")[1][0] for kind in READERS}
    assert {file.stat().st_mode & 0o777 for file in files.values()} == {0o600}
    for born in reversed(people.values()):
        master["person"].erase(euids.pop())
        for kind, file in files.items():
            assert READERS[kind](file) == euids, kind
            assert born.encode() not in file.read_bytes()


@pytest.mark.parametrize("name", ["Al İmamoğlu", "Zoë O'Neill-Ström"])
def test_a_users_file_is_named_however_far_down_the_person_is(master, tmp_path, name):
    euid = master["person"].put("clinic", "a-1 (x)", {"name": name, "born": "1961-03-27"}).euid
    others = "Robert Okonkwo,1988-11-02\n" * 25_000
    for file, last in {"name.csv": name, "id.txt": "clinic;a-1 (x)", "euid.log": euid, "no.csv": "a-1 (x)"}.items():
        (tmp_path / file).write_text(f"{others}{last}")
    named = [copy.where for copy in master["person"].erase(euid).remaining]
    assert named == [str(tmp_path / name) for name in ("euid.log", "id.txt", "name.csv")]


def test_who_read_a_person_includes_python_programs_and_the_exports_since_they_came(master, tmp_path, command):
    people = master["person"]
    other = people.put("clinic", "1", {"name": "Robert Okonkwo", "born": "1988-11-02"}).euid
    command(tmp_path, "export", "xref", "--out", tmp_path / "before.csv")
    euid = people.put("clinic", "2", {"name": "Annika Quillfeather", "born": "1961-03-27"}).euid
    people.entity(other)
    people.record("clinic", "2")
    people.search("quillfeather")
    people.history(euid=euid)
    command(tmp_path, "export", "golden", "--out", tmp_path / "after.csv")
    command(tmp_path, "query", "SELECT name FROM person")
    command(tmp_path, "query", f"SELECT euid, name FROM person WHERE euid = '{other}'")
    access = reversed(people.export_subject(euid)["access"])
    assert [(entry["via"], entry["action"], entry["bulk"]) for entry in access] == [
        ("index", "put", False),
        *(("python", action, False) for action in ("view", "search", "history")),
        *(("command", action, True) for action in ("export", "query")),
        ("python", "subject_export", False),
    ]
