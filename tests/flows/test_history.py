"""The hub's own Prefect history, with no server set up."""

import fcntl
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

MARKER = "484-59-0415"
PEOPLE = f"""id,first_name,last_name,dob,ssn,phone
1,Ada,Quill,1970-03-14,{MARKER},614-222-4466
2,Adah,Quill,1970-03-14,{MARKER},614-222-4466
,Ada,Quill,1970-03-14,{MARKER},
4,Ada,Quill,1970-03-14,{MARKER},ragged,row
5,Boris,Tern,1988-11-02,549-24-1682,216-333-1212
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory, mdm, editing):
    """A load is killed, the next fails on an error that quotes a row, and the third succeeds."""
    folder = tmp_path_factory.mktemp("history")
    hub = folder / "hub"
    (folder / "people.csv").write_text(PEOPLE)
    mdm("init", hub, folder / "people.csv")
    with editing(hub) as config:
        person = config["entity_types"]["person"]
        person["survivorship"] = {"fields": {"all": {"fields": list(person["fields"]), "rules": "own.py:pick"}}}

    (hub / "own.py").write_text("import os\n\ndef pick(candidates):\n    os.kill(os.getpid(), 9)\n")
    killed = subprocess.run([Path(sys.executable).with_name("mdm"), "--hub", hub, "load"], capture_output=True)
    assert killed.returncode == -9, killed.stderr
    with (hub / "prefect/server.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Waits for the server, which must not outlive its command.

    (hub / "own.py").write_text("def pick(candidates):\n    raise ValueError(candidates)\n")
    failed = mdm("load", hub=hub, ok=False)
    earlier = query(hub, "SELECT state_type FROM flow_run ORDER BY created")
    query(hub, "UPDATE flow_run SET end_time = '2001-01-01 00:00:00.000000' WHERE state_type = 'CRASHED'")
    (hub / "own.py").write_text("def pick(candidates):\n    return None\n")
    return hub, failed, mdm("load", hub=hub), earlier


def query(hub, statement):
    with closing(sqlite3.connect(hub / "prefect/prefect.db")) as history, history:
        return history.execute(statement).fetchall()


def test_every_run_and_task_is_kept_with_its_last_state_until_it_is_old(story):
    hub = story[0]
    runs = query(hub, "SELECT id, state_type FROM flow_run ORDER BY created")
    assert story[3] == [("CRASHED",), ("FAILED",)]
    assert [state for _, state in runs] == ["FAILED", "COMPLETED"]
    assert query(hub, "SELECT name FROM task_run WHERE state_type IN ('PENDING', 'RUNNING')") == []
    last = query(hub, f"SELECT name FROM task_run WHERE flow_run_id = '{runs[-1][0]}' ORDER BY start_time")
    names = ["plan", "extract people", "profile", "cleanse", "split person", "number", "image part 0", "image"]
    names += ["load", "replay", "report"]
    assert [name for (name,) in last] == names
    assert (hub / "prefect/server.log").read_text() == ""


def test_an_error_keeps_its_place_and_loses_its_row_values(story):
    hub, failed, passed, _ = story
    assert "ValueError in own.py, line 2" in failed.stderr
    assert query(hub, "SELECT 1 FROM log WHERE message LIKE '%ValueError in own.py%'")
    files = [path for name in ("prefect", "reports") for path in (hub / name).rglob("*") if path.is_file()]
    outputs = [text.encode() for result in (failed, passed) for text in (result.stdout, result.stderr)]
    for text in [*outputs, *map(Path.read_bytes, files), *map(Path.read_bytes, hub.rglob("manifest.json"))]:
        assert MARKER.encode() not in text
        assert MARKER.replace("-", "").encode() not in text


def test_the_hubs_files_are_for_their_owner_alone(story):
    hub = story[0]
    assert [path for path in [hub, *hub.rglob("*")] if path.stat().st_mode & 0o077 and path.name != "own.py"] == []


def test_a_new_hub_starts_from_a_cached_database_that_holds_nothing_of_another_hub(story):
    cached = max(Path(os.environ["XDG_CACHE_HOME"], "open-mdm").glob("prefect-*.db"))
    with closing(sqlite3.connect(f"file:{cached}?immutable=1", uri=True)) as blank:
        assert blank.execute("SELECT * FROM alembic_version").fetchall() == query(
            story[0], "SELECT * FROM alembic_version"
        )
        assert (
            blank.execute("SELECT 1 FROM flow_run UNION SELECT 1 FROM configuration WHERE key LIKE '%KEY%'").fetchall()
            == []
        )
