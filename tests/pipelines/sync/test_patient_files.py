"""The merges, links, deletes and deactivations of HL7 and FHIR files, in a match, a load and syncs."""

import json
import os
import time

import polars as pl
import pytest
from hl7_messages import ANN, BOB, CHO, merge, message, pid
from loading import load

from mdm.admin.check.faults import check_index
from mdm.admin.init.new_hub import init_hub
from mdm.api import MasterIndex
from mdm.pipelines.matching.file_records import read_files
from mdm.pipelines.matching.files import Destinations, match_files
from mdm.pipelines.sync.running import sync_source
from mdm.services.hub import Hub
from mdm.services.live.errors import NotFoundError

DAN = "Vance^Daniel||19470109|M|||4 Mill Lane^^Erie^PA^16501"
EVE = "Sandoval^Evelyn||20011212|F|||88 Quarry Road^^Reno^NV^89501"
HISTORY = [
    *(message("A04", pid(*each)) for each in (("G1", ANN), ("L1", ANN), ("G2", BOB), ("G3", CHO), ("L4", DAN))),
    *(message("A04", pid(*each)) for each in (("G5", EVE), ("G6", EVE))),
    merge("G2", "G3"),
    merge("G2", "G1"),
    merge("G77", "G3"),
    message("A37", pid("G1"), pid("L1")),
    message("A24", pid("G3"), pid("L4")),
    merge("G5", "G6"),
    message("A29", pid("G6")),
]


def save(path, *texts):
    """Dated a moment ago, or it would seem to be still being written."""
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(texts))
    os.utime(path, (0, time.time() - 1.01))
    return path


def synced(hub, source):
    run = sync_source(Hub.open(hub.folder), source)
    assert not run.problem, run.problem
    return run


def clusters(tmp_path, path):
    match_files(lambda: read_files([path]), Destinations(tmp_path / "out.csv"))
    found = pl.read_csv(tmp_path / "out.csv", infer_schema=False).group_by("euid").agg("local_id")
    return sorted(map(sorted, found["local_id"].to_list()))


def test_a_match_follows_merges_links_and_deletes(tmp_path):
    assert clusters(tmp_path, save(tmp_path / "adt.hl7", *HISTORY)) == [["G1"], ["G2", "G3", "L4"], ["L1"]]


def test_earlier_messages_give_former_details_unless_they_are_another_person_s(tmp_path):
    married = "Okonkwo^Annabel||19610314|F|||5 Cove Street^^Tampa^FL^33602||(813)229-4410"
    updates = (
        ("G1", ANN),
        ("G1", married),
        ("L1", ANN.removesuffix("212-34-5671")),
        ("G2", BOB),
        ("G2", CHO),
        ("L2", BOB),
    )
    path = save(tmp_path / "adt.hl7", *(message("A08", pid(*each)) for each in updates))
    assert clusters(tmp_path, path) == [["G1", "L1"], ["G2"], ["L2"]]


@pytest.mark.slow
def test_a_load_and_syncs_of_hl7_files_do_what_the_feed_does_and_only_once(tmp_path, editing):
    folder = save(tmp_path / "in" / "1.hl7", *HISTORY).parent
    hub = init_hub(tmp_path / "mpi", [folder]).hub
    with editing(hub.folder) as config:
        config["sources"]["GENERAL"]["sync"] = {"mode": "new_files", "max_emptied": 1}
    load(Hub.open(hub.folder))
    with MasterIndex(hub.folder) as index:
        people = index["person"]

        def record(number):
            return people.record("GENERAL" if number[0] == "G" else "LAB", number)

        assert (record("G2").merged_into, record("G2").values["family_name"]) == ("G3", "Müller")
        assert record("G3").euid == record("L4").euid != record("G1").euid != record("L1").euid
        assert index.status()["person"].records == 4

        people.split(record("L4").euid, [("LAB", "L4")])
        later = [merge("G3", "G9", event="A47"), message("A08", pid("G1", '||||||||""')), message("A29", pid("L1"))]
        save(folder / "2.hl7", *later)
        runs = [synced(hub, "GENERAL"), synced(hub, "LAB")]
        assert [(run.counts.added, run.counts.updated, run.counts.deleted) for run in runs] == [(1, 1, 0), (0, 0, 1)]
        assert (record("G3").merged_into, record("G9").values) == ("G9", record("G3").values)
        assert record("G9").euid != record("L4").euid
        assert [record("G1").values[name] for name in ("family_name", "phones")] == ["Quigley", []]
        with pytest.raises(NotFoundError):
            record("L1")

        save(folder / "3.hl7", message("A04", pid("L1", ANN)), merge("G9", "G3"), merge("G2", "G1"))
        assert "the merge was refused" in str(synced(hub, "GENERAL").notes)
        assert (synced(hub, "LAB").counts.added, record("G9").merged_into, record("G3").merged_into) == (1, "G3", None)
    assert not any(found for _, found in check_index(Hub.open(hub.folder)))


def patient(number, name, born, *links, **more):
    link = [{"type": kind, "other": {"reference": other}} for kind, other in links]
    resource = {"resourceType": "Patient", "id": number, "name": [{"text": name}], "birthDate": born, "link": link}
    return json.dumps(resource | more) + "\n"


@pytest.mark.slow
def test_fhir_files_deactivate_merge_and_link_patients(tmp_path):
    first = save(
        tmp_path / "ehr" / "1.ndjson",
        patient("a", "Ann Quigley", "1961-03-14", ("seealso", "https://elsewhere.example/Patient/b")),
        patient("b", "Bob Reyes", "1984-11-02", active=False),
        patient("c", "Chloe Hart", "1999-07-23", ("replaced-by", "Patient/d"), active=False),
        patient("d", "Dan Vance", "1947-01-09", ("replaces", "Patient/c"), ("seealso", "Patient/e/_history/2")),
        patient("e", "Eve Sandoval", "2001-12-12"),
    )
    assert clusters(tmp_path, first) == [["a"], ["b"], ["c", "d", "e"]]
    hub = load(init_hub(tmp_path / "mpi", [first.parent]).hub)
    with MasterIndex(hub.folder) as index:

        def statuses():
            return [index["person"].record("ehr", number).status for number in "abcde"]

        assert statuses() == ["active", "inactive", "merged", "active", "active"]
        changes = patient("a", "Ann Okafor", "1961-03-14", active=False), patient("b", "Bob Reyes", "1984-11-02")
        save(
            first.with_name("2.ndjson"),
            *changes,
            patient("e", "Eve Sandoval", "2001-12-12", ("replaced-by", "Patient/d")),
        )
        assert synced(hub, "ehr").counts.updated == 1
        assert statuses() == ["inactive", "active", "merged", "active", "merged"]
        assert sync_source(hub, "ehr", full=True).status == "unchanged"
    assert not any(found for _, found in check_index(hub))
