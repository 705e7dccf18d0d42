"""Runs the commands of the README and the tutorial, as they stand there."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from mdm.sample.sources import write_sample

ROOT = Path(__file__).parents[2]
END_OF_BLOCK = "--- end of block ---"


def blocks(page):
    """Each block of commands, with the lines of output that the page shows after it."""
    return re.findall(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def shell(tmp_path, prefect_env):
    """Starts a script in bash, which stops at the first failure. What it leaves running is ended."""

    @contextmanager
    def start(script):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | prefect_env | {"PATH": path, "no_proxy": "127.0.0.1", "COLUMNS": "200"}
        with (tmp_path / "output.log").open("w") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
            process = subprocess.Popen(["bash", "-e", "-o", "pipefail", "-c", script], cwd=tmp_path, env=env, **options)
        try:
            yield process, lambda: (tmp_path / "output.log").read_text("utf-8")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait(120)

    return start


def test_the_tutorial_prints_what_it_shows(shell, free_port):
    steps = blocks("docs/get-started/tutorial.md")
    script = "".join(f"{commands}echo '{END_OF_BLOCK}'\n" for commands, _ in steps)
    with shell(re.sub(r"\b8000\b", str(free_port), script)) as (process, output):
        assert process.wait(900) == 0, output()
    assert "Traceback" not in output()
    for (commands, shown), printed in zip(steps, output().split(END_OF_BLOCK)[:-1], strict=True):
        for line in shown.splitlines():
            pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
            assert re.search(pattern, re.sub(r" +", " ", printed)), f"{commands}\ndid not print\n{line}\nbut\n{printed}"


def test_the_readme_s_commands_run(shell, tmp_path, free_port):
    (setting_up, _), (own_data, _) = blocks("README.md")
    # Running these two would run this test. tests/test_wheel.py runs the demo.
    for line in setting_up.splitlines():
        dry_run = subprocess.run(f"{line.partition('#')[0]} --dry-run", shell=True, cwd=ROOT, capture_output=True)
        assert dry_run.returncode == 0, dry_run.stderr
    sample = write_sample(tmp_path, 200)
    script, servers = re.subn(r"(?m)^(mdm .* up)\b", rf"exec \1 --port {free_port} --pool readme", own_data)
    assert servers == 1
    with shell(script) as (process, output):
        for _ in range(600):
            with suppress(subprocess.TimeoutExpired):
                pytest.fail(f"It ended with {process.wait(1)}:\n{output()}")
            if "API and pages" in output():
                break
    assert f"API and pages  http://127.0.0.1:{free_port}" in output()
    assert "Traceback" not in output()
    clusters, golden = (
        (tmp_path / name).read_text("utf-8").splitlines()[1:] for name in ("clusters.csv", "golden.csv")
    )
    assert len(clusters) == sum(not local_id.startswith("B") for local_id in sample.truth)
    assert len(golden) == len({row.rpartition(",")[2] for row in clusters})


def test_the_hospital_page_leads_from_a_feed_to_a_pix_query(shell, free_port):
    steps = blocks("docs/get-started/hospital.md")
    script = "".join(commands for commands, _ in steps).replace("8000", "0").replace("2575", str(free_port))
    with shell(script) as (process, output):
        assert process.wait(900) == 0, output()
    for line in steps[-1][1].splitlines():
        assert line in output()
