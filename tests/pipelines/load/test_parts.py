"""The parts of a match: resuming from them, and carrying them to a machine that cannot see the hub."""

import shutil

import polars as pl
import pytest
from loading import finish_match, load

from mdm.model.errors import InputError
from mdm.model.plugins import load_plugin
from mdm.model.stages import Stage
from mdm.pipelines.load import resuming
from mdm.pipelines.load.exchange import Exchange
from mdm.pipelines.load.parts import Job, do_part, forget
from mdm.pipelines.load.plan import plan_load
from mdm.pipelines.manifest import Manifest
from mdm.services.hub import Hub
from mdm.services.load_state import stage_folder


@pytest.fixture
def unmatched(hub_folder, editing):
    """Sets the hub's operations, and gives a function that splits its records, with the files of the whole match."""

    def prepare(**operations):
        with editing(hub_folder) as config:
            config["operations"] = {"slice_records": 400, **operations}
        hub = Hub.open(hub_folder)
        whole = Manifest.find(stage_folder(hub, Stage.MATCH) / "person")
        shutil.rmtree(whole.folder)
        plan, cleansed = plan_load(hub, Stage.MATCH), Manifest.find(stage_folder(hub, Stage.CLEANSE))
        return plan, lambda: resuming.split_records(plan, cleansed, "person"), whole.files

    return prepare


def test_an_interrupted_match_does_only_the_parts_that_are_left(unmatched, monkeypatch):
    monkeypatch.setattr("mdm.match.blocks.LOT_PAIRS", 5000)
    plan, split, whole = unmatched()
    do_part(split().slices, 2)
    assert split().slices.unfinished() == [0, 1, 3]
    for part in (0, 1, 3):
        do_part(split().slices, part)
    do_part(*resuming.distribute_blocks(plan, split()), 1)

    forget()
    monkeypatch.setattr("mdm.pipelines.load.match_stage.train_matcher", None)
    (scoring,) = resuming.distribute_blocks(plan, split())
    assert scoring.unfinished() == [0, *range(2, scoring.parts)]
    for part in [*scoring.unfinished(), 1]:  # A part may be done twice.
        do_part(scoring, part)
    assert resuming.gather_entities(plan, split()).files == whole


@pytest.mark.parametrize(("least", "room"), [("_LEAST_RECORDS", 1200), ("_USUAL_PAIRS", 0)])
def test_a_match_in_little_memory_is_the_same(least, room, unmatched, monkeypatch):
    monkeypatch.setattr(f"mdm.model.memory.{least}", room)
    monkeypatch.setattr("mdm.pipelines.load.dealing._LEAST_GROUPS", 2)
    plan, split, whole = unmatched(memory="1MB", max_workers=1)
    for part in split().slices.unfinished():
        do_part(split().slices, part)
    parts = {}

    def do_and_restart(job):
        parts[job.name] = job.parts
        for part in job.unfinished():
            do_part(job, part)
        forget()

    assert finish_match(plan, split(), do_and_restart).files == whole
    assert parts["deal-to-score"] == parts["deal-to-resolve"] == 2
    assert min(parts["score"], parts["resolve"]) > 1


@pytest.mark.parametrize("people", [1, 6])
def test_workers_keep_old_euids_and_judgements_among_records_with_no_link(people, mdm, editing, tmp_path):
    names = ["Ada,Byron", "Tom,Okafor", "Mei,Lindqvist", "Raj,Duarte", "Eve,Novak", "Sam,Haddad"][:people]
    rows = [f"{number},{name},{1950 + 7 * number}-03-1{number}" for number, name in enumerate(names)]
    (tmp_path / "crm.csv").write_text("\n".join(["id,first_name,last_name,dob", *rows]))
    mdm("init", folder := tmp_path / "hub", tmp_path / "crm.csv", "--id", "id")
    with editing(folder) as config:
        config["operations"] = {"workers": "processes"}
        if people > 1:
            (folder / "old.csv").write_text("system,local_id,euid\ncrm,1,A\ncrm,4,A")
            (folder / "labels.csv").write_text("system_a,local_id_a,system_b,local_id_b,decision\ncrm,2,crm,5,same")
            config["entity_types"]["person"] |= {
                "stewardship": {"euids": "old.csv"},
                "matching": {"labels": "labels.csv"},
            }
    matched = stage_folder(load(Hub.open(folder)), Stage.MATCH) / "person"
    assert pl.read_parquet(matched / "membership.parquet")["entity"].to_list() == [1, 2, 3, 4, 2, 3][:people]


def test_a_judgement_that_others_contradict_is_named_by_its_line(mdm, editing, tmp_path):
    (tmp_path / "crm.csv").write_text("id,first_name,last_name\n1,Ada,Byron\n2,Tom,Okafor\n3,Eve,Novak\n4,Raj,Duarte")
    mdm("init", folder := tmp_path / "hub", tmp_path / "crm.csv", "--id", "id")
    (folder / "old.csv").write_text("system,local_id,euid\ncrm,1,A\ncrm,2,A")
    pairs = "crm,1,crm,4,different\ncrm,2,crm,3,same\ncrm,3,crm,1,different"
    (folder / "labels.csv").write_text(f"system_a,local_id_a,system_b,local_id_b,decision\n{pairs}")
    with editing(folder) as config:
        config["entity_types"]["person"] |= {"stewardship": {"euids": "old.csv"}, "matching": {"labels": "labels.csv"}}
    with pytest.raises(InputError, match=r"labels.csv, line 4: judged different, but"):
        load(Hub.open(folder))


def test_parts_made_under_other_rules_are_not_resumed_from(unmatched, hub_folder, editing):
    _, split, _ = unmatched()
    do_part(stale := split().slices, 0)
    with editing(hub_folder) as config:
        config["entity_types"]["person"]["matching"] = {"match_threshold": 0.99}
    hub = Hub.open(hub_folder)
    cleansed = Manifest.find(stage_folder(hub, Stage.CLEANSE))
    assert resuming.split_records(plan_load(hub, Stage.MATCH), cleansed, "person").slices.unfinished() == [0, 1, 2, 3]
    with pytest.raises(FileNotFoundError):
        do_part(stale, 1)


def test_a_worker_that_outlives_an_edit_runs_the_new_plug_in(hub_folder):
    def work(desk, part):
        desk.config()
        (desk.out / load_plugin("key", "own.py:name")()).touch()

    for name in ("old", "mended"):
        (hub_folder / "own.py").write_text(f"def name(): return {name!r}")
        (hub_folder / name).mkdir()
        do_part(job := Job("try", hub_folder / name, work, 1, (), Hub.open(hub_folder).config.rules(), hub_folder), 0)
        assert (job.output(0) / name).exists()


@pytest.mark.parametrize("kind", ["folder", "sftp"])
def test_parts_are_done_through_an_exchange_with_the_hub_out_of_reach(unmatched, hub_folder, kind, request, tmp_path):
    drop = tmp_path / "drop"
    location = str(drop)
    if kind == "sftp":
        server = request.getfixturevalue("sftp_server")
        drop, location = server.folder / "drop", {"path": f"{server.url}/drop", "connection": server.connection}
    drop.mkdir()
    (drop / "theirs").touch()
    plan, split, whole = unmatched(workers="tcp://127.0.0.1:1", exchange=location)
    exchange = Exchange.of(plan.open_hub())

    def run(job):
        exchange.send(job)
        forget()
        away = hub_folder.rename(tmp_path / "away")
        files = [exchange.do_part(job, part) for part in range(job.parts)]
        away.rename(hub_folder)
        for part, file in enumerate(files):
            exchange.collect(job, part, file)
        return job

    run(split().slices)
    assert finish_match(plan, split(), run).files == whole
    assert len(list(drop.rglob("values.npz"))) == 4  # What workers left there is not sent again.
    assert (drop / exchange.prefix).stat().st_mode & 0o077 == 0
    exchange.clear()
    assert [path.name for path in drop.iterdir()] == ["theirs"]
