"""Retries, the tuning flows and `mdm deploy`, against a Prefect server that is not the hub's own."""

import os
import shutil
import subprocess
import sys

import httpx

from mdm.services.hub import Hub

FLOWS = """
import sys
from pathlib import Path

from mdm.flows import tuning
from mdm.flows.operated import hub_flow
from mdm.model import errors
from mdm.tasks.stage import stage_task

tries = []

@stage_task("try")
def attempt(kind, failures):
    tries.append(kind)
    if len(tries) <= failures:
        raise getattr(errors, kind)("No.")

@hub_flow("trial", "trial")
def trial(hub: Path, kind: str, failures: int):
    attempt(kind, failures)

hub = Path(sys.argv[1])
for kind, failures in [("PassingError", 2), ("PassingError", 3), ("ConfigError", 1)]:
    tries.clear()
    print(trial(hub, kind, failures, return_state=True).name, len(tries))
tuning.profile(hub), tuning.cleanse(hub), tuning.analyze(hub, sample=500)
"""


def post(env, path):
    return httpx.post(env["PREFECT_API_URL"] + path, timeout=120, trust_env=False).json()


def test_only_passing_faults_are_retried_and_tuning_flows_publish_counts(hub_folder, prefect_env):
    shutil.rmtree(hub_folder / "reports")
    command = [sys.executable, "-P", "-c", FLOWS, hub_folder]
    result = subprocess.run(command, env=os.environ | prefect_env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == ["Completed 3", "Failed 3", "Failed 1"]
    artifacts = {artifact["key"]: artifact["data"] for artifact in post(prefect_env, "/artifacts/latest/filter")}
    for name, heading in (("profile", "Distinct"), ("cleanse", "Reason"), ("analyze", "Pairs compared")):
        assert heading in artifacts[name]
        assert (hub_folder / "reports" / f"{name}.html").exists()


def test_deploy_registers_a_hubs_schedules_and_never_takes_over_anothers(hub_folder, prefect_env, mdm, editing):
    with editing(hub_folder) as config:
        config["operations"] = {"sync": {"lab": {"cron": "0 2 29 2 *", "timezone": "Europe/Paris"}}}
    assert "sync/ward-lab" in mdm("deploy", "--pool", "ward", hub=hub_folder, env=prefect_env).stdout
    (lab,) = (deployment for deployment in post(prefect_env, "/deployments/filter") if deployment["name"] == "ward-lab")
    assert lab["parameters"] == {"hub": str(Hub.open(hub_folder).folder), "sources": ["lab"]}
    assert lab["schedules"][0]["schedule"]["timezone"] == "Europe/Paris"
    other = hub_folder.rename(hub_folder.with_name("other"))
    assert "--pool" in mdm("deploy", "--pool", "ward", hub=other, env=prefect_env, ok=False).stderr
