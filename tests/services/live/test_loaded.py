"""The live index on top of a load."""

import csv
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from exports import export_table

from mdm.admin.check.faults import check_index
from mdm.model.errors import InputError
from mdm.pipelines.load.inheritance import read_euids
from mdm.pipelines.matching.file_records import read_files
from mdm.resolve.accuracy import Accuracy
from mdm.sample.sources import write_sample
from mdm.services.hub import Hub
from mdm.services.live.commands import Put, RecordId, Split, Unmerge
from mdm.services.live.index import LiveIndex

WHO = {"entity_type": "person", "actor": "tester"}


def faults(hub):
    return {name: found for name, found in check_index(hub) if found}


def xref(hub):
    return {(system, local_id): euid for system, local_id, euid in export_table(hub, "xref").iter_rows()}


def test_what_was_loaded_is_unchanged_when_sent_again_and_can_be_changed(loaded_hub):
    before = xref(loaded_hub)
    with LiveIndex(loaded_hub) as index:
        entities = index.entities("person", set(before.values()))
        records = [record for entity in entities.values() for record in entity.records]
        puts = [
            Put(**WHO, **record.model_dump(include={"system", "local_id", "values", "updated_at"}), layout="cleansed")
            for record in records
        ]
        assert {outcome.outcome for outcome in index.apply(puts)} == {"unchanged"}
        moved = [put.model_copy(update={"values": put.values | {"places": [{"town": "Elsewhere"}]}}) for put in puts]
        assert {outcome.outcome for outcome in index.apply(moved[::3])} == {"updated"}
    assert xref(loaded_hub) == before
    assert faults(loaded_hub) == {}


def test_a_fifth_sent_live_is_matched_as_well_as_in_bulk(tmp_path, mdm, prefect_env):
    sample = write_sample(tmp_path / "sample", 6000, seed=3)
    read = read_files(sample.files)
    records = read.records.drop("updated_at").sample(fraction=1, shuffle=True, seed=1)
    live, files = records[: records.height // 5], {"part": [], "whole": []}
    for name, rows in (("part", records[live.height :]), ("whole", records)):
        (tmp_path / name).mkdir()
        for (system,), system_rows in rows.partition_by("system", as_dict=True, include_key=False).items():
            files[name].append(tmp_path / name / f"{system}.csv")
            system_rows.rename({"local_id": "id"}).write_csv(files[name][-1])
    mdm("init", tmp_path / "hub", *files["part"], "--id", "id")
    mdm("load", hub=tmp_path / "hub", env=prefect_env)
    mdm("match", *files["whole"], "--id", "id", "--out", tmp_path / "bulk.csv")
    hub = Hub.open(tmp_path / "hub")
    with LiveIndex(hub) as index:
        index.apply([Put(**WHO, system=row["system"], local_id=row["local_id"], values=row) for row in live.to_dicts()])

    def f1(rows):
        assert rows.height == records.height
        truth = np.array([sample.truth[local_id] for local_id in rows["local_id"]])
        return Accuracy.of(rows["euid"].rank("dense").to_numpy(), truth).f1

    assert f1(export_table(hub, "xref")) > f1(pl.read_csv(tmp_path / "bulk.csv", infer_schema=False)) - 0.003
    assert faults(hub) == {}


def test_a_load_keeps_the_euids_and_judgements_of_an_older_index(hub_folder, mdm, prefect_env, editing):
    members = defaultdict(list)
    for system, local_id, euid in export_table(Hub.open(hub_folder), "xref", from_image=True).iter_rows():
        members[euid].append((system, local_id))
    (a1, a2), (b1, b2), (c1, c2), *_ = (names for names in members.values() if len(names) == 2)
    (d,), (e,), (f,), (g,), *_ = (names for names in members.values() if len(names) == 1)
    old = {a1: "0000090001", b1: "P-9", b2: "P-10", d: "77", e: "77", ("clinic", "gone"): "0000500009"}
    tables = {
        "old.csv": [("system", "local_id", "euid"), *((*name, euid) for name, euid in old.items())],
        "labels.csv": [
            ("system_a", "local_id_a", "system_b", "local_id_b", "decision"),
            (*c1, *c2, "different"),
            (*f, *g, "same"),
        ],
    }
    for name, rows in tables.items():
        with (hub_folder / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    with editing(hub_folder) as config:
        config["entity_types"]["person"] |= {"stewardship": {"euids": "old.csv"}, "matching": {"labels": "labels.csv"}}
    (hub_folder / "state.json").unlink()  # Withdraws the image that waits for sign-off.
    mdm("load", hub=hub_folder, env=prefect_env)

    hub = Hub.open(hub_folder)
    found = xref(hub)
    assert [found[name] for name in (a1, a2, b1, b2, d, e)] == ["0000090001"] * 2 + ["P-9"] * 2 + ["77"] * 2
    assert found[c1] != found[c2]
    assert found[f] == found[g] > "0000500009"
    assert faults(hub) == {}
    with LiveIndex(hub) as index:
        assert index.entity("person", "P-10").euid == "P-9"
        index.write(Unmerge(**WHO, euid="P-10"))
        assert [index.record("person", *name).euid for name in (b1, b2)] == ["P-9", "P-10"]
        index.write(Split(**WHO, euid=found[f], records=[RecordId(system=f[0], local_id=f[1])]))
    labels = {(frozenset([row[:2], row[2:4]]), row[4]) for row in export_table(hub, "labels").iter_rows()}
    assert labels == {(frozenset(pair), "different") for pair in ((b1, b2), (c1, c2), (f, g))}
    assert faults(hub) == {}


@pytest.mark.parametrize(("row", "problem"), [("a,1,8", "two EUIDs"), ("a,2,x/y", "at most 64")])
def test_a_fault_in_the_old_euids_names_its_line(tmp_path, row, problem):
    (tmp_path / "old.csv").write_text(f"System,Local_ID,EUID\na,1,7\na,1,7\n{row}\n")
    with pytest.raises(InputError, match=f"line 4: .*{problem}"):
        read_euids(tmp_path / "old.csv")
