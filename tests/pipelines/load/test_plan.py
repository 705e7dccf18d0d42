import shutil
import sys

import polars as pl
import pytest

from mdm.model import plugin_packages
from mdm.model.errors import MdmError
from mdm.model.stages import Stage
from mdm.pipelines.fingerprints import rules_fingerprint
from mdm.pipelines.load.image import scan_table
from mdm.pipelines.load.image_stages import Staged, draft_image, finish_image
from mdm.pipelines.load.parts import do_part
from mdm.pipelines.load.plan import plan_load
from mdm.pipelines.manifest import Manifest, once
from mdm.services.hub import Hub
from mdm.services.load_state import stage_folder
from mdm.store import schema


@pytest.fixture
def with_survivorship(editing):
    def change(folder, rule):
        with editing(folder) as config:
            config["entity_types"]["person"]["survivorship"] = {"default": rule}
        return Hub.open(folder)

    return change


def drop_last_row(path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))


def test_a_stage_runs_again_only_for_new_inputs_or_damaged_files(tmp_path):
    def make(folder):
        (folder / "out").write_text("result")
        return {}

    folder = tmp_path / "stage"
    assert [once(folder, inputs, make).reused for inputs in "aabb"] == [False, True, False, True]
    (folder / "out").write_text("resulT")
    assert Manifest.find(folder) is None
    assert not once(folder, "b", make).reused


def test_a_rule_or_its_plug_in_changes_only_the_stages_that_read_it(hub_folder, with_survivorship):
    def digests(hub):
        return {stage: rules_fingerprint(hub, stage) for stage in (Stage.CLEANSE, Stage.MATCH, Stage.IMAGE)}

    first = digests(Hub.open(hub_folder))
    (hub_folder / "own.py").write_text("def pick(candidates): return None")
    second = digests(with_survivorship(hub_folder, "own.py:pick"))
    (hub_folder / "own.py").write_text("def pick(candidates): return candidates[0]")
    third = digests(Hub.open(hub_folder))
    assert [len({first[stage], second[stage], third[stage]}) for stage in first] == [1, 1, 3]


@pytest.mark.parametrize("name", ["acme.rules:pick", "plugin:acme-pick"])
def test_upgrading_an_installed_plug_in_repeats_its_stage(hub_folder, with_survivorship, tmp_path, monkeypatch, name):
    for folder in ("acme", "acme-1.dist-info"):
        (tmp_path / "site" / folder).mkdir(parents=True)
    (tmp_path / "site/acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    (tmp_path / "site/acme-1.dist-info/entry_points.txt").write_text(
        "[mdm.survivorship]\nacme-pick = acme.rules:pick\n"
    )
    (tmp_path / "site/acme/__init__.py").touch()
    (rules := tmp_path / "site/acme/rules.py").write_text("def pick(candidates): return None")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(plugin_packages, "_entry_points", plugin_packages._entry_points.__wrapped__)
    hub = with_survivorship(hub_folder, name)
    before = [rules_fingerprint(hub, stage) for stage in (Stage.MATCH, Stage.IMAGE)]
    rules.write_text("def pick(candidates): return candidates[0]")
    after = [rules_fingerprint(hub, stage) for stage in (Stage.MATCH, Stage.IMAGE)]
    for module in ("acme", "acme.rules"):
        sys.modules.pop(module, None)
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)


def test_a_signed_off_image_is_not_loaded_under_other_rules(hub_folder, with_survivorship):
    hub = with_survivorship(hub_folder, "union")
    with pytest.raises(MdmError, match=r"rules .* changed"):
        plan_load(hub, Stage.REPORT)
    assert plan_load(hub, Stage.IMAGE).image is None


def test_a_signed_off_image_is_not_loaded_once_altered(hub_folder):
    next((hub_folder / "work/load/image/records").iterdir()).write_bytes(b"other")
    with pytest.raises(MdmError, match="changed or removed"):
        plan_load(Hub.open(hub_folder), Stage.REPORT)


def test_a_loaded_index_is_refused_new_data(loaded_hub):
    assert plan_load(loaded_hub, Stage.REPORT).image
    drop_last_row(loaded_hub.folder / "sample/lab.csv")
    with pytest.raises(MdmError, match=r"already holds data.*mdm reset"):
        plan_load(loaded_hub, Stage.REPORT)


def test_an_edit_to_the_rules_stops_a_running_load(hub_folder, with_survivorship):
    plan = plan_load(Hub.open(hub_folder), Stage.IMAGE)
    with_survivorship(hub_folder, "union")
    with pytest.raises(MdmError, match="changed while the load ran"):
        plan.open_hub()


def test_an_image_made_in_slices_is_the_same(hub_folder, editing):
    hub = Hub.open(hub_folder)
    folder = stage_folder(hub, Stage.IMAGE)
    tables = [schema.entities, schema.golden_records, schema.record_keys, schema.events, schema.assumed_matches]

    def contents():
        return [scan_table(folder, table).sort(pl.all()).collect().rows() for table in tables]

    def found(stage, name=""):
        return Manifest.find(stage_folder(hub, stage) / name)

    whole = contents()
    shutil.rmtree(folder)
    with editing(hub.folder) as config:
        config["operations"] = {"slice_records": 400}
    staged = Staged(
        extracts={name: found(Stage.EXTRACT, name) for name in hub.config.sources},
        profiled=found(Stage.PROFILE),
        cleansed=found(Stage.CLEANSE),
        matches={"person": found(Stage.MATCH, "person")},
    )
    plan = plan_load(hub, Stage.IMAGE)
    draft = draft_image(plan, staged)
    for part in reversed(range(4)):
        do_part(*draft.writer.jobs, part)
    finish_image(plan, staged, draft)
    assert len(list((folder / "records").iterdir())) == 4
    assert contents() == whole
