"""`mdm load`, as a user runs it, against a running Prefect server."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from exports import export_table
from polars.testing import assert_frame_equal

from mdm.admin.check.faults import check_index
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock


def exported(folder, what="xref", **options):
    return export_table(Hub.open(folder), what, **options)


def faults(folder):
    return [fault for _, found in check_index(Hub.open(folder)) for fault in found]


def pairs(labels):
    return sum(size * (size - 1) // 2 for size in Counter(labels).values())


def forget_stages(folder):
    shutil.rmtree(folder / "work")
    (folder / "state.json").unlink()


@pytest.fixture
def load(mdm, prefect_env, hub_folder):
    return lambda *arguments, ok=True: mdm("load", *arguments, hub=hub_folder, env=prefect_env, ok=ok)


def test_sign_off_loads_exactly_that_image_whatever_the_sources_now_hold(hub_folder, load, database_url, signed_off):
    image = exported(hub_folder, from_image=True)
    assert "Nothing has been loaded" in (hub_folder / "reports/load.html").read_text()
    (hub_folder / "sample/lab.csv").unlink()
    assert "sources have changed" in load("--database", database_url).stderr
    assert_frame_equal(exported(hub_folder), image)
    assert faults(hub_folder) == []

    truth = [signed_off[1].truth[local_id] for local_id in image["local_id"]]
    right = pairs(zip(truth, image["euid"], strict=True))
    assert 2 * right / (pairs(truth) + pairs(image["euid"])) > 0.95


def test_the_load_gives_the_clusters_of_mdm_match(hub_folder, mdm, signed_off, tmp_path):
    mdm("match", *signed_off[1].files, "--out", tmp_path / "match.csv")
    mdm("export", "xref", "--image", "--out", tmp_path / "load.csv", hub=hub_folder)
    matched, loaded = (sorted((tmp_path / name).read_text().splitlines()) for name in ("match.csv", "load.csv"))
    assert matched == loaded


def test_after_a_kill_in_each_stage_the_load_resumes_to_the_same_result(hub_folder, load, prefect_env, signed_off):
    expected = [exported(hub_folder, what, from_image=True, origins=True) for what in ("xref", "golden")]
    forget_stages(hub_folder)
    command = [Path(sys.executable).with_name("mdm"), "--hub", hub_folder, "load"]
    for stage in ("extract", "profile", "cleanse", "match", "image", "load"):
        with subprocess.Popen(command, env=os.environ | prefect_env, stderr=subprocess.PIPE, text=True) as process:
            assert any(line.startswith(stage) for line in process.stderr)
            process.kill()

    result = load()
    skipped = {line.split()[0] for line in result.stderr.splitlines() if "skipped" in line}
    assert skipped >= {"extract", "profile", "cleanse", "match", "image"} or "load" in skipped
    for what, table in zip(("xref", "golden"), expected, strict=True):
        assert_frame_equal(exported(hub_folder, what, origins=True), table)
    assert faults(hub_folder) == []

    rows = [line.replace(",", "").split() for line in result.stdout.splitlines()]
    counts = [[int(cell) for cell in row[1:]] for row in rows if row and row[0] in ("clinic", "billing", "lab")]
    sample = signed_off[1]
    assert all(read == sum(fates) for read, *fates in counts)
    assert [sum(column) for column in zip(*counts, strict=True)][1:] == [
        len(sample.truth),
        sample.rejects,
        sample.repeats,
        0,
    ]


def test_starting_over_needs_confirming_and_reuses_no_euid(loaded_hub, operator, mdm):
    folder = loaded_hub.folder
    before = exported(folder)
    assert "--yes" in mdm("reset", hub=folder, input="", ok=False).stderr
    assert_frame_equal(exported(folder), before)
    mdm("reset", "--yes", hub=folder)
    assert operator.run("initial-load", folder).state_name == "Completed"
    after = exported(folder)
    assert after["euid"].n_unique() == before["euid"].n_unique()
    assert set(after["euid"]).isdisjoint(before["euid"])
    assert faults(folder) == []


def test_a_second_load_is_refused_while_one_runs(hub_folder, load):
    with load_lock(Hub.open(hub_folder)):
        assert "Another load is running" in load(ok=False).stderr


def test_an_unreachable_database_changes_nothing(hub_folder, load, free_port):
    settings = (hub_folder / "mdm.yaml").read_text()
    error = load("--database", f"postgresql://me:opensesame@127.0.0.1:{free_port}/hub", ok=False).stderr
    assert "Cannot reach the database" in error
    assert "opensesame" not in error
    assert (hub_folder / "mdm.yaml").read_text() == settings


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "clinic.csv"),
        (lambda path: path.write_text(""), "empty"),
        (lambda path: path.write_text(path.read_text().replace("last_name", "other", 1)), "last_name"),
    ],
    ids=["wrong path", "empty file", "missing column"],
)
def test_a_bad_source_is_named(hub_folder, operator, spoil, message):
    forget_stages(hub_folder)
    spoil(hub_folder / "sample/clinic.csv")
    assert message in operator.run("initial-load", hub_folder).state.message


def test_headers_alone_load_nothing_and_say_so(hub_folder, operator):
    forget_stages(hub_folder)
    for path in (hub_folder / "sample").iterdir():
        path.write_text(path.read_text().splitlines()[0])
    assert "nothing to load" in operator.run("initial-load", hub_folder).state.message


def test_several_entity_types_share_one_run_of_euids(hub_folder, operator, editing):
    forget_stages(hub_folder)
    (hub_folder / "firms.csv").write_text("id,name\n1,Acme Tools Inc\n2,Birch Bakery\n")
    with editing(hub_folder) as config:
        config["entity_types"] |= {name: {"fields": {"name": "business_name"}} for name in ("firm", "unused")}
        config["sources"]["firms"] = {"system": "billing", "entity_type": "firm", "path": "firms.csv", "id": "id"}
    assert operator.run("initial-load", hub_folder).state_name == "Completed"
    golden = exported(hub_folder, "golden")
    assert golden["euid"].is_unique().all()
    assert golden.filter(entity_type="firm")["name"].to_list() == ["Acme Tools Inc", "Birch Bakery"]
    assert exported(hub_folder, entity_type="firm").height == 2
    assert faults(hub_folder) == []
