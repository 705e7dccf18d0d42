import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PACKAGES = {"mdm": "mdm", "flows": "mdm/flows", "tasks": "mdm/tasks", "expectations": "mdm/expectations"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True, capture_output=True)
    return next((source / "dist").glob("*.whl"))


def test_the_wheel_holds_every_file_under_one_package(wheel):
    tree = {
        f"{installed}/{path.relative_to(ROOT / name)}"
        for name, installed in PACKAGES.items()
        for path in (ROOT / name).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == tree


def test_the_demo_runs_from_the_installed_wheel(wheel, tmp_path):
    def run(program, *arguments):
        result = subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert "Traceback" not in result.stderr
        return result.stdout

    venv.create(tmp_path / "env")
    python, mdm = tmp_path / "env/bin/python", tmp_path / "env/bin/mdm"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    # Lends the dependencies. The checkout stays out of reach, because the .pth files in that folder are not read.
    (next(tmp_path.glob("env/lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import mdm.flows; print(mdm.flows.__file__)").startswith(str(tmp_path))
    (tmp_path / "flows").mkdir()  # As in a user's own Prefect project.

    assert "load.html" in run(mdm, "demo", "--records", "600")
    assert json.loads(run(mdm, "--hub", "demo-hub", "status", "--json"))["person"]["records"] == 600
    run(mdm, "--hub", "demo-hub", "check")
    page = (tmp_path / "demo-hub/reports/load.html").read_text()
    assert "<svg" in page
    assert "http://" not in page
    assert "https://" not in page
