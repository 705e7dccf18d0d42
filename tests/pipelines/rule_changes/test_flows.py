"""The flows behind the deployments."""

import os
import subprocess
import sys

import httpx

FLOWS = """
import sys
from mdm.flows import changes

hub = sys.argv[1]
plan = changes.plan(hub)
print(plan.entity_types["person"].splits, changes.apply(hub, plan.plan_id).details.done.splits)
print(changes.rollback(hub).details.done.merges, changes.backout(hub, run=1).details.done.deleted)
"""


def test_each_flow_does_its_work_and_publishes_counts_alone(site, prefect_env):
    before = site.xref()
    site.lab.add("L-z", lname="Quillfeather", fname="Ottoline")
    site.lab.save()
    site.sync()
    site.edit(matching={"match_threshold": 0.99})
    command, env = [sys.executable, "-P", "-c", FLOWS, site.folder], os.environ | prefect_env
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    planned, split, merged, deleted = map(int, done.stdout.split())
    assert planned == split == merged > deleted == 1
    assert site.xref() == before
    wanted = {"artifacts": {"key": {"any_": ["plan", "apply", "rollback", "backout"]}}}
    found = httpx.post(f"{prefect_env['PREFECT_API_URL']}/artifacts/filter", json=wanted, trust_env=False).json()
    assert {artifact["key"] for artifact in found} == {"plan", "apply", "rollback", "backout"}
    assert not any(row[1] in artifact["data"] for artifact in found for row in site.lab.plain if len(row[1]) > 5)
