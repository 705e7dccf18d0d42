import json
import sqlite3
from contextlib import closing

import polars as pl
import pytest
import yaml

from mdm.admin.init.new_hub import init_hub
from mdm.model.errors import ConfigError, InputError
from mdm.pipelines.fingerprints import source_fingerprint
from mdm.pipelines.intake import cleanse as stage
from mdm.pipelines.intake.extract import extract
from mdm.pipelines.intake.preview import preview
from mdm.pipelines.intake.profile import profile_both
from mdm.sample.sources import write_sample
from mdm.services.hub import Hub

SSN = "412-70-5531"
JOINED = """
lookups:
  states: {path: states.csv}
entity_types:
  person:
    fields: {name: person_name, plan: code, state: region}
    children:
      phones: {fields: {number: phone}}
    profiling:
      frequencies: [phones.number]
systems: {crm: }
sources:
  crm:
    system: crm
    entity_type: person
    path: crm.csv
    id: id
    filter: name <> 'Test'
    joins:
      plan: {path: plans.csv, on: {plan_id: code}}
      lines: {database: "sqlite:///DATABASE", table: phones, on: {id: owner}, many: true}
    fields: {name: name, plan: plan.title, state: {column: state, lookup: states}}
    children:
      phones: {each: lines, fields: {number: digits}}
"""


def extracts(hub):
    return {name: extract(hub, name, hub.work / "extract").path for name in hub.config.sources}


@pytest.fixture
def joined(tmp_path):
    (tmp_path / "crm.csv").write_text("id,name,plan_id,state\n0,Test,,\n1,Ann,g,25\n2,Bob,z,99\n3,Cy,,\n")
    (tmp_path / "plans.csv").write_text("code,title\ng,Gold\ng,Gold\ns,Silver\n,None\nragged\n")
    (tmp_path / "states.csv").write_text("code;state\n25;MA\n")
    with closing(sqlite3.connect(tmp_path / "crm.db")) as database, database:
        database.execute("CREATE TABLE phones (owner INTEGER, digits TEXT)")
        database.executemany(
            "INSERT INTO phones VALUES (?, ?)", [(1, "22"), (3, 'a"b'), (1, "11"), (8, "0"), (2, None)]
        )
    (tmp_path / "mdm.yaml").write_text(JOINED.replace("DATABASE", str(tmp_path / "crm.db")))
    return Hub.open(tmp_path)


def test_a_file_is_joined_with_a_file_a_child_table_and_a_table_of_codes(joined):
    done = extract(joined, "crm", joined.work)
    assert any("1 of its 5 rows belong to no row" in note for note in done.notes)
    assert any("no partner for 1 of the rows" in note for note in done.notes)
    counts = stage.cleanse(joined, {"crm": done.path}, joined.work).sources["crm"]
    assert (counts.read, counts.good, counts.rejected, counts.filtered) == (5, 3, 1, 1)
    assert next(iter(counts.reasons)).startswith("in the joined table plan")
    assert pl.read_parquet(stage.records_path(joined.work, "person"))["plan", "state", "phones"].rows() == [
        ("Gold", "MA", [{"number": "11"}, {"number": "22"}]),
        (None, "99", []),
        (None, None, [{"number": 'a"b'}]),
    ]
    after = profile_both(joined, {"crm": done.path}, joined.work).sources["crm"].after
    assert (after.fields["phones.number"].filled, after.frequencies[0].distinct) == (3, 3)


def test_a_join_that_would_repeat_a_row_stops_and_a_changed_table_is_read_again(joined):
    before = source_fingerprint(joined, "crm")
    (joined.folder / "plans.csv").write_text("code,title\ng,Gold\ng,Green\n")
    assert source_fingerprint(joined, "crm") != before
    with pytest.raises(InputError, match="differing rows for 1 of its values of code"):
        extracts(joined)
    (joined.folder / "states.csv").write_text("code,state\n25,MA\n25,NY\n")
    with pytest.raises(ConfigError, match="gives a code two values"):
        Hub.open(joined.folder)


def test_a_preview_shows_the_first_rows_as_they_will_be_loaded(joined, mdm):
    found = preview(joined, "crm", 2)
    assert ([position for position, _ in found.rows], found.filtered) == ([3, 4], 1)
    (line,) = mdm("preview", "--rows", "1", "--json", hub=joined.folder).stdout.splitlines()
    assert json.loads(line)["record"]["plan"] == "Gold"


def test_slices_give_what_one_pass_gives(tmp_path, monkeypatch):
    hub = init_hub(tmp_path / "hub", write_sample(tmp_path / "sample", 600, seed=3).files).hub
    found = extracts(hub)
    whole = stage.split_rows(hub, found, tmp_path / "whole")[1]
    monkeypatch.setattr(stage, "SLICE_CELLS", 700)
    assert stage.split_rows(hub, found, tmp_path / "sliced")[1] == whole
    assert all(
        any(getattr(frame, count) for frame in whole.values()) for count in ("rejected", "collapsed", "warnings")
    )
    sliced, one = (
        [pl.read_parquet(path(tmp_path / name, "person")) for path in (stage.records_path, stage.rejects_path)]
        for name in ("sliced", "whole")
    )
    assert sliced[0].equals(one[0])
    assert sliced[1].sort("source", "position").equals(one[1].sort("source", "position"))


def test_the_profile_finds_faults_and_its_rules_mend_them_when_pasted(tmp_path):
    def row(n):
        ssn = "999-99-9999" if n < 20 else SSN if n < 40 else f"512-44-{1000 + n}"
        return {"id": n, "ssn": ssn, "sex": "f" if n == 7 else "FM"[n % 2], "zip": "1056" if n == 9 else f"0105{n % 2}"}

    pl.DataFrame(map(row, range(200))).write_csv(tmp_path / "crm.csv")
    frequencies = [["sex", "zip"], {"fields": "zip", "patterns": True, "where": "sex = 'M'"}, "ssn"]
    person = {
        "fields": {"ssn": {"type": "identifier", "issuer": "ssn"}, "sex": "sex", "zip": "postcode"},
        "profiling": {"frequencies": frequencies},
        "matching": {"keys": [["address.postcode"], ["ssn"]], "max_block": 50},
    }
    source = {"system": "crm", "entity_type": "person", "path": "crm.csv", "id": "id"}
    config = yaml.safe_dump(
        {"sources": {"crm": source}, "systems": {"crm": {}}, "entity_types": {"person": person}}, sort_keys=False
    )

    def profiled(text):
        (tmp_path / "mdm.yaml").write_text(text)
        return profile_both(hub := Hub.open(tmp_path), extracts(hub), hub.work)

    first = profiled(config)
    assert {(finding.kind, finding.subject) for finding in first.findings["person"]} == {
        *[("placeholder", "ssn"), ("weak", "sex"), ("weak", "zip")],
        *[("key", "address.postcode"), ("rule", "sex"), ("rule", "zip")],
    }
    together, shapes, _ = first.sources["crm"].before.frequencies
    assert (together.counts[0], together.largest) == ((["F", "01050"], 100), 100)
    assert shapes.counts == [(["99999"], 98), (["9999"], 1)]
    assert not [name for name in ("profile.html", "profile.json") if SSN in (tmp_path / "work" / name).read_text()]

    second = profiled(f"{config}    cleansing:\n      rules:\n{first.proposal('person')}\n")
    before, after = second.sources["crm"].before.fields, second.sources["crm"].after.fields
    assert [(side["ssn"].filled, side["sex"].distinct) for side in (before, after)] == [(200, 3), (180, 2)]
    assert second.proposal("person") == ""
