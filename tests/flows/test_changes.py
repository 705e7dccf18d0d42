"""The flows that change the rules, and back a sync out."""

from mdm.flows import changes
from mdm.flows.operated import after_crash
from prefect.client.schemas.filters import FlowRunFilter
from prefect.states import Crashed

from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.planning import make_plan


def set_threshold(site, threshold):
    with site.editing() as config:
        config["entity_types"]["person"]["matching"] = {"match_threshold": threshold}


def test_each_flow_publishes_counts_alone_and_a_repeated_run_keeps_its_plan(operator, site):
    before = site.xref()
    site.lab.add("L-z", lname="Quillfeather", fname="Ottoline")
    site.lab.save()
    site.sync()
    set_threshold(site, 0.99)
    runs = [operator.run(flow, site.folder) for flow in ("plan", "apply")]
    plan_a, under_a = runs[1].parameters["plan_id"], site.xref()

    set_threshold(site, 0.9999)
    plan_b = make_plan(site.hub).plan_id
    assert "committed earlier" in operator.retry(runs[1]).state.message
    assert site.xref() == under_a
    apply_plan(site.hub)
    assert site.xref() != under_a
    runs.append(first := operator.run("rollback", site.folder))
    assert (first.state_name, first.parameters["plan_id"]) == ("Completed", plan_b)
    assert operator.retry(first).state_name == "AlreadyDone"
    assert site.xref() == under_a

    def successor(lost):
        after_crash(changes.rollback, lost, Crashed())
        wanted = FlowRunFilter(tags={"all_": ["attempt-2"]}, state={"type": {"any_": ["SCHEDULED"]}})
        (run,) = operator.client.read_flow_runs(flow_run_filter=wanted)
        return operator.work(run)

    as_started = {"hub": str(site.folder)}
    assert successor(first.model_copy(update={"parameters": as_started})).state_name == "AlreadyDone"
    second = operator.client.create_flow_run_from_deployment(first.deployment_id, parameters=as_started)
    assert successor(second).state.message.startswith(f"Plan {plan_a} is rolled back.")

    runs.append(operator.run("backout", site.folder, run=1))
    assert site.xref() == before
    found = [artifact for run in runs for artifact in operator.read("artifacts", run)]
    assert {artifact["key"] for artifact in found} == {"plan", "apply", "rollback", "backout"}
    assert not any(row[1] in artifact["data"] for artifact in found for row in site.lab.plain if len(row[1]) > 5)
