"""A hub that has outgrown its model says so, and housekeeping plans its retraining."""

from strangers import strangers

from mdm.admin.housekeeping import tidy
from mdm.api import MasterIndex
from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.plan import PlanFolder
from mdm.pipelines.rule_changes.planning import make_plan
from mdm.services.hub import Hub
from mdm.services.live.commands import Put
from mdm.services.status import index_status

CONFIG = """
systems: {desk: {}}
entity_types:
  person:
    fields: {given: given_name, family: family_name, born: birth_date}
"""


def grow(hub, people, first):
    rows = [{"given": each.given, "family": each.family, "born": str(each.born)} for each in people]
    common = {"entity_type": "person", "actor": "tester", "system": "desk"}
    with MasterIndex(hub.folder) as index:
        index.submit([Put(**common, local_id=str(n), values=row) for n, row in enumerate(rows, first)])


def test_an_outgrown_model_is_noticed_planned_for_and_replaced(tmp_path, mdm):
    (tmp_path / "mdm.yaml").write_text(CONFIG)
    hub, people = Hub.open(tmp_path), strangers(400)
    grow(hub, people[:50], 0)
    assert not tidy(hub).notes
    assert "retraining" not in index_status(hub)["person"].model_dump()

    grow(hub, people[50:], 50)
    assert "400 records has outgrown" in index_status(hub)["person"].retraining
    notes, plan = tidy(hub).notes, PlanFolder(hub).find()
    assert f"mdm apply {plan.plan_id}" in notes[-1]
    assert tidy(hub).notes == notes
    assert plan.plan_id in mdm("status", hub=tmp_path).stdout

    (tmp_path / "mdm.yaml").write_text(f"{CONFIG}    matching: {{match_threshold: 0.9}}\n")
    operators = make_plan(hub := Hub.open(tmp_path))
    assert "Another plan is waiting" in tidy(hub).notes[-1]
    apply_plan(hub, plan_id=operators.plan_id)
    tidy(hub)
    apply_plan(hub)
    assert index_status(hub)["person"].retraining is None
