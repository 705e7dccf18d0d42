import re
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from mdm.cli.main import app
from mdm.sample.sources import write_sample

pytestmark = pytest.mark.slow

MDM = [sys.executable, "-X", "importtime", "-c", "from mdm.cli.main import main; main()"]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    subprocess.run([*MDM, "init", folder / "hub", *write_sample(folder, 30).files], check=True, capture_output=True)
    return folder / "hub"


@pytest.mark.parametrize(
    ("command", "needless"),
    [("status", "polars"), ("token create feed --role writer", "polars"), ("erasure list", "sqlalchemy")],
)
def test_a_small_command_imports_only_what_it_uses_and_closes_the_database(hub, command, needless):
    done = subprocess.run([*MDM, "--hub", hub, *command.split()], check=True, capture_output=True, text=True)
    assert f" {needless}\n" not in done.stderr
    assert not list(hub.glob("*-wal"))


def test_the_hub_may_be_named_after_the_command(hub):
    for words in (
        ["--hub", hub, "queue", "status"],
        ["queue", "status", "--hub", hub],
        ["queue", f"--hub={hub}", "status"],
    ):
        assert CliRunner().invoke(app, list(map(str, words))).stdout.startswith("Open.")


def test_the_help_lists_every_command_under_a_heading():
    listed = CliRunner().invoke(app, ["-h"]).stdout.partition("Try it:")[2]
    assert set(re.findall(r"(?m)^  (\S+)", listed)) == set(get_command(app).commands)
    assert "None:" not in listed
