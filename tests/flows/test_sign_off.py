"""Signing an image off in Prefect."""

import pytest
from exports import export_table

from mdm.admin.erasure.derived import clear_derived
from mdm.admin.flow_runs import recent_runs
from mdm.model.errors import MdmError
from mdm.model.stages import Stage
from mdm.pipelines.load.plan import plan_load
from mdm.services.hub import Hub


def test_the_image_outlasts_a_run_of_earlier_stages_and_its_load_shows_the_counts(operator, hub_folder, notices):
    asking = operator.run("initial-load", hub_folder, until="image")
    assert asking.state_name == "Suspended"
    assert "1,500 records" in operator.form(asking)
    assert "Estimated false merges" in operator.form(asking)
    assert [(notice.state, "choose Resume" in notice.message) for notice in notices] == [("Suspended", True)]

    lab = hub_folder / "sample/lab.csv"
    lab.write_text("".join(lab.read_text().splitlines(keepends=True)[:100]))
    assert operator.run("initial-load", hub_folder, until="extract").state_name == "Completed"
    assert operator.now(asking).state_name == "Suspended"
    loading = operator.run("initial-load", hub_folder)
    assert export_table(Hub.open(hub_folder), "xref").height == 1500
    assert loading.parameters["image"] in operator.form(asking)
    assert any(
        "1,500 records" in (artifact["data"] or "")
        for artifact in operator.read("artifacts", loading)
        if artifact["key"]
    )
    assert operator.now(asking).state_name == "Superseded"
    assert [run.state for run, _ in recent_runs(hub_folder, 3)] == ["Completed", "Completed", "Superseded"]


def test_nothing_is_loaded_after_a_decline(operator, hub_folder):
    asking = operator.run("initial-load", hub_folder, until="image")
    assert operator.answer(asking, "decline").state_name == "Declined"
    refused = operator.run("initial-load", hub_folder)
    assert (refused.state_name, "has been declined" in refused.state.message) == ("Failed", True)


def test_an_approval_loads_no_other_image(hub_folder):
    with pytest.raises(MdmError, match="no longer awaits sign-off"):
        plan_load(Hub.open(hub_folder), Stage.REPORT, only_image="0123456789ab")


def test_an_erasure_that_deletes_the_image_does_not_waive_the_sign_off(hub_folder):
    clear_derived(hub := Hub.open(hub_folder))
    with pytest.raises(MdmError, match="changed or removed"):
        plan_load(hub, Stage.REPORT)
