import os
import subprocess
import sys

import httpx
import polars as pl
import pytest

from mdm.interfaces.export.files import export_file
from mdm.interfaces.views import exporting
from mdm.model.errors import PassingError

FLOW = """
import sys
from pathlib import Path
from mdm.flows.catalogue import register
from mdm.flows.views import export_views
from mdm.services.hub import Hub

print(register(Hub.open(sys.argv[1]), "views", shared=True)["export-views/views-export-views-ohio"])
assert export_views(Path(sys.argv[1])) == {"ohio": 2}
"""


def test_a_view_has_a_deployment_with_its_schedule_and_the_flow_writes_its_files(small, prefect_env):
    command = [sys.executable, "-P", "-c", FLOW, small.hub.folder]
    result = subprocess.run(command, env=os.environ | prefect_env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    url = f"{prefect_env['PREFECT_API_URL']}/deployments/{result.stdout.strip()}"
    deployment = httpx.get(url, trust_env=False, timeout=120).json()
    assert (deployment["parameters"]["views"], deployment["schedules"][0]["schedule"]["interval"]) == (["ohio"], 86400)
    folder = small.hub.folder / "view-exports"
    assert sorted(file.name for file in folder.iterdir()) == ["ohio.csv", "ohio.xml"]
    assert pl.read_csv(folder / "ohio.csv")["family"].to_list() == ["Quigley", "Smith"]
    assert small.last_audit()[:2] == ("export", "view ohio: 2 entities")


def test_an_export_that_was_being_written_when_the_files_were_removed_never_appears(small, monkeypatch):
    monkeypatch.setattr(exporting, "audit_export", lambda *_: exporting.remove_exports(small.hub))
    with pytest.raises(PassingError):
        exporting.export_view(small.hub, "ohio")
    assert not list((small.hub.folder / "view-exports").iterdir())


def test_an_export_of_the_index_is_audited(small, tmp_path):
    assert export_file(small.hub, "xref", tmp_path / "xref.csv", None, False, False) == 4
    assert small.last_audit()[:2] == ("export", "xref, not masked")
