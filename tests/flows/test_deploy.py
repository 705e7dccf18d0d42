"""`mdm deploy` and the pool file, on a Prefect server that is not the hub's own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from exports import export_table
from mdm.flows.catalogue import FLOWS, register
from mdm.flows.history import History
from mdm.flows.listing import every
from mdm.flows.supervision import Supervisor
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.workers.process import ProcessWorker

from mdm.model.errors import ConfigError
from mdm.services.hub import Hub


@pytest.fixture
def prefect(prefect_env, tmp_path):
    def run(*arguments):
        command = [Path(sys.executable).with_name("prefect"), "--no-prompt", *arguments]
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run(command, env=os.environ | prefect_env | path, cwd=tmp_path, check=True, timeout=300)

    return run


def test_a_deployed_hub_is_loaded_by_its_owners_worker_and_no_other_hub_takes_its_pool(
    hub_folder, prefect_env, mdm, editing, operator, prefect
):
    with editing(hub_folder) as config:
        config["operations"] = {"sync": {"lab": {"cron": "0 2 29 2 *", "timezone": "Europe/Paris"}}}
    names = mdm("deploy", "--pool", "ward", hub=hub_folder, env=prefect_env).stdout.split()
    assert len({name.partition("/")[2] for name in names}) == len(FLOWS) + 1
    lab = operator.client.read_deployment_by_name("sync/ward-sync-lab")
    assert lab.parameters == {"hub": str(Hub.open(hub_folder).folder), "sources": ["lab"]}
    assert lab.schedules[0].schedule.timezone == "Europe/Paris"

    load = operator.client.read_deployment_by_name("initial-load/ward-initial-load")
    run = operator.client.create_flow_run_from_deployment(load.id)
    prefect("worker", "start", "--pool", "ward", "--run-once")
    assert operator.now(run).state_name == "Completed"
    assert export_table(Hub.open(hub_folder), "xref").height == 1500

    with pytest.raises(ConfigError, match="--pool"):
        register(Hub.open(hub_folder.rename(hub_folder.with_name("other"))), "ward", shared=True)


def test_any_edit_puts_back_a_schedule_that_was_switched_off(tmp_path, editing, operator):
    (tmp_path / "mdm.yaml").write_text("entity_types: {person: {template: person}}")
    supervisor = Supervisor(Hub.open(tmp_path), "edits", History(tmp_path, is_hosted=False), print)
    supervisor.start()
    nightly = operator.client.read_deployment_by_name("housekeeping/edits-housekeeping")
    operator.client.update_deployment_schedule(nightly.id, nightly.schedules[0].id, active=False)
    operator.client.pause_deployment(nightly.id)
    with editing(tmp_path) as config:
        config["views"] = {"all": {"description": "All"}}
    supervisor.follow_settings()
    nightly = operator.client.read_deployment(nightly.id)
    assert (nightly.paused, [schedule.active for schedule in nightly.schedules]) == (False, [True])


def test_the_pool_file_deploys_flows_that_take_any_hub(hub_folder, operator, prefect):
    template = ProcessWorker.get_default_base_job_template()
    operator.client.create_work_pool(WorkPoolCreate(name="mdm", type="process", base_job_template=template))
    prefect("deploy", "--all", "--prefect-file", Path(__file__).parents[2] / "deployments" / "prefect.yaml")
    deployment = operator.client.read_deployment_by_name("housekeeping/housekeeping")
    run = operator.client.create_flow_run_from_deployment(deployment.id, parameters={"hub": str(hub_folder)})
    assert operator.work(run).state_name == "Completed"


def test_a_list_is_read_past_its_first_page():
    rows = list(range(450))
    assert every(lambda step, offset: rows[::step][offset : offset + 200], step=2) == rows[::2]
