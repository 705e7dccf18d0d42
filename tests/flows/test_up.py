"""A day with `mdm up`, in order: the load from the UI, a schedule, an arriving file, and stopping."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil
import pytest
from exports import export_table
from playwright.sync_api import expect

from mdm.admin.check.faults import check_index
from mdm.admin.flow_runs import recent_runs
from mdm.model.errors import MdmError
from mdm.services.hub import Hub

PEOPLE = """id,first_name,last_name,dob,phone
1,Ada,Quill,1970-03-14,614-222-4466
2,Adah,Quill,1970-03-14,614-222-4466
,Ada,Quill,1970-03-14,
5,Boris,Tern,1988-11-02,216-333-1212
"""
# Stands for whatever may befall the image stage: it does what the file `mood` says.
RULE = """
import os, pathlib, time

def pick(candidates):
    mood = (file := pathlib.Path(__file__).with_name("mood")).read_text()
    if mood == "die":
        file.write_text("fail")
        os.kill(os.getpid(), 9)
    if mood == "fail":
        raise ValueError(candidates)
    while file.read_text() == "dawdle":
        file.with_name("dawdling").touch()
        time.sleep(0.05)
"""
CONFIRM = re.compile("Retry|Resume|Confirm|Cancel .*[Rr]un")


def until(condition):
    deadline = time.monotonic() + 240
    while not (result := condition()):
        assert time.monotonic() < deadline, "Gave up waiting"
        time.sleep(0.5)
    return result


@dataclass
class Up:
    hub: Path
    process: subprocess.Popen
    log: Path
    prefect: str
    pages: str
    api: httpx.Client
    notices: list

    def runs(self, deployment, state):
        wanted = {"deployments": {"name": {"any_": [deployment]}}, "flow_runs": {"state": {"name": {"any_": [state]}}}}
        return self.api.post("/flow_runs/filter", json=wanted).json()

    def state(self, run):
        return self.api.get(f"/flow_runs/{run}").json()["state_name"]

    def local_ids(self):
        return sorted(export_table(Hub.open(self.hub), "xref")["local_id"])


@pytest.fixture(scope="module")
def up(tmp_path_factory, mdm, editing):
    folder, notices = tmp_path_factory.mktemp("up"), []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    webhook = HTTPServer(("127.0.0.1", 0), Webhook)
    threading.Thread(target=webhook.serve_forever, daemon=True).start()
    (folder / "people.csv").write_text(PEOPLE)
    mdm("init", hub := folder / "hub", folder / "people.csv")
    (hub / "own.py").write_text(RULE)
    with editing(hub) as config:
        person = config["entity_types"]["person"]
        person["survivorship"] = {"fields": {"all": {"fields": list(person["fields"]), "rules": "own.py:pick"}}}
        person["cleansing"] = {"max_reject_rate": 0.5}
        config["operations"] = {"notify": {"webhook": f"http://127.0.0.1:{webhook.server_port}/"}}
        config["operations"]["housekeeping"] = {"cron": "0 0 29 2 *"}

    command = [Path(sys.executable).with_name("mdm"), "--hub", hub, "up", "--port", "0", "--prefect-port", "0"]
    env = os.environ | {"PREFECT_TASKS_DEFAULT_RETRY_DELAY_SECONDS": "0.1,0.1"}
    with (log := folder / "up.log").open("w") as file, subprocess.Popen(command, stderr=file, env=env) as process:
        try:
            until(lambda: "Ready" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            prefect, pages = (re.search(rf"{name} +(http\S+)", log.read_text())[1] for name in ("Prefect", "pages"))
            auth = tuple((hub / "prefect/password").read_text().strip().split(":"))
            with httpx.Client(base_url=f"{prefect}/api", auth=auth, timeout=120, trust_env=False) as api:
                yield Up(hub, process, log, prefect, pages, api, notices)
        finally:
            process.terminate()
            webhook.shutdown()
            webhook.server_close()


def test_it_listens_on_loopback_behind_a_password_with_every_deployment(up, mdm):
    assert httpx.post(f"{up.prefect}/api/deployments/filter", trust_env=False, timeout=120).status_code == 401
    assert httpx.get(f"{up.pages}/healthz", trust_env=False, timeout=120).is_success
    assert (up.hub / "prefect/password").read_text().strip() not in up.log.read_text()
    parts = psutil.Process(up.process.pid).children(recursive=True)
    assert {
        connection.laddr.ip for part in parts for connection in part.net_connections() if connection.status == "LISTEN"
    } == {"127.0.0.1"}
    flows = {flow["name"] for flow in up.api.post("/flows/filter").json()}
    assert flows == {
        "initial-load",
        "profile",
        "cleanse",
        "analyze",
        "sync",
        "plan",
        "apply",
        "rollback",
        "backout",
        "replay",
        "housekeeping",
        "export-views",
    }
    linked = up.api.get(f"/deployments/{re.search(r'first load +http.+/(.+)', up.log.read_text())[1]}").json()
    assert up.api.get(f"/flows/{linked['flow_id']}").json()["name"] == "initial-load"
    assert "already running" in mdm("up", hub=up.hub, ok=False).stderr


def sign_in(up, page, path):
    page.goto(f"{up.prefect}/v2{path}")
    page.get_by_placeholder("admin:pass").fill((up.hub / "prefect/password").read_text().strip())
    page.get_by_role("button", name="Login").click()


def leave(page):
    """Once the dialog has closed. A run's page redraws its graph without rest, which takes a core."""
    expect(page.get_by_role("alertdialog").or_(page.get_by_role("dialog"))).to_have_count(0)
    page.goto("about:blank")


def from_the_menu(page, action):
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name=action, exact=True).click()


def confirm(page):
    page.get_by_role("alertdialog").or_(page.get_by_role("dialog")).get_by_role("button", name=CONFIRM).click()
    leave(page)


def test_a_load_from_the_ui_outlives_its_process_fails_is_retried_from_the_failed_stage_and_signed_off(up, page):
    (up.hub / "mood").write_text("die")
    deployment = up.api.get("/deployments/name/initial-load/mdm-hub-initial-load").json()["id"]
    sign_in(up, page, f"/deployments/deployment/{deployment}/run")
    expect(page.get_by_text("The last stage to run")).to_be_visible()
    page.get_by_role("button", name="Submit").click()
    until(lambda: up.api.post("/flow_runs/count", json={"deployments": {"id": {"any_": [deployment]}}}).json())
    leave(page)
    (run,) = until(lambda: up.runs("mdm-hub-initial-load", "Failed"))
    assert run["name"] == "load hub until report"
    assert "attempt-2" in run["tags"]
    (notice,) = until(lambda: up.notices)
    assert "ValueError in own.py" in notice["text"]
    assert notice["url"].endswith(run["id"])
    assert "Quill" not in str(notice)

    finished = {path: path.stat().st_mtime_ns for path in (up.hub / "work/load").rglob("manifest.json")}
    assert {path.relative_to(up.hub).parts[2] for path in finished} == {"extract", "profile", "cleanse", "match"}
    (up.hub / "mood").write_text("well")
    assert not any("Traceback" in line["message"] for line in up.api.post("/logs/filter").json())
    up.api.patch(f"/flow_runs/{run['id']}", json={"parameters": run["parameters"] | {"until": "image"}})
    page.goto(notice["url"])
    page.get_by_role("tab", name="Details").click()
    expect(page.get_by_role("tabpanel").get_by_text("ValueError in own.py")).to_be_visible()
    from_the_menu(page, "Retry")
    confirm(page)
    until(lambda: up.state(run["id"]) == "Suspended")
    page.goto(notice["url"])
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text("load-matching").first).to_be_visible()
    from_the_menu(page, "Resume")
    expect(page.get_by_role("dialog")).to_contain_text("3 records in 2 entities")
    page.get_by_role("button", name="Select Decision").click()
    page.get_by_role("option", name="approve").click()
    confirm(page)
    until(lambda: up.state(run["id"]) == "Completed")
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert up.local_ids() == ["1", "2", "5"]

    artifacts = {artifact["key"]: artifact["data"] for artifact in up.api.post("/artifacts/latest/filter").json()}
    assert "| people | rejected |" in artifacts["load-rows"]
    assert "| 3 | 2 |" in artifacts["load-matching"]


def test_a_schedule_added_to_mdm_yaml_fires_a_sync(up, editing):
    with (up.hub.parent / "people.csv").open("a") as file:
        file.write("6,Cleo,Wren,1991-07-30,513-444-9090\n")
    with editing(up.hub) as config:
        config["operations"]["sync"] = {"people": {"every": "15s"}}
    until(lambda: up.runs("mdm-hub-sync-people", "Running") + up.runs("mdm-hub-sync-people", "Completed"))
    with editing(up.hub) as config:
        config["operations"]["sync"] = {"people": {}}
    assert until(lambda: up.runs("mdm-hub-sync-people", "Completed"))[0]["auto_scheduled"]
    assert "6" in up.local_ids()


def test_an_arriving_file_starts_a_sync(up, editing):
    (drop := up.hub / "drop").mkdir()
    with editing(up.hub) as config:
        config["sources"]["late"] = config["sources"]["people"] | {"path": "drop/*.csv", "sync": "new_files"}
        config["sources"]["late"]["connection"] = {"settle_seconds": 0}
        config["operations"]["sync"] = {"late": {"on_arrival": True, "look_every": "1s"}}
    until(lambda: up.api.get("/deployments/name/sync/mdm-hub-sync-people").status_code == 404)
    (drop / "a.part").write_text("id,first_name,last_name,dob,phone\n7,Dov,Marsh,1966-01-09,330-555-7788\n")
    (drop / "a.part").rename(drop / "a.csv")
    (run,) = until(lambda: up.runs("mdm-hub-sync-late", "Completed"))
    assert "on-arrival" in run["tags"]
    assert "7" in up.local_ids()


def test_cancelling_a_load_leaves_its_hub_sound(up, page, editing):
    other = shutil.copytree(
        up.hub, up.hub.with_name("other"), ignore=shutil.ignore_patterns("prefect", "work", "index*")
    )
    with editing(other) as config:
        del config["sources"]["late"], config["operations"]["sync"]
    (other / "mood").write_text("dawdle")
    deployment = up.api.get("/deployments/name/initial-load/mdm-hub-initial-load").json()["id"]
    run = up.api.post(f"/deployments/{deployment}/create_flow_run", json={"parameters": {"hub": str(other)}}).json()[
        "id"
    ]
    until((other / "dawdling").exists)
    sign_in(up, page, f"/runs/flow-run/{run}")
    expect(page.get_by_text("load other until report").first).to_be_visible()
    from_the_menu(page, "Cancel")
    confirm(page)
    until(lambda: up.state(run) == "Cancelled")
    (other / "mood").write_text("well")
    with (other / "work/turn.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    with pytest.raises(MdmError, match="index is empty"):
        export_table(Hub.open(other), "xref")
    assert [fault for _, found in check_index(Hub.open(other)) for fault in found] == []
    assert [notice["state"] for notice in up.notices] == ["Failed", "Suspended"]
    assert [(noted.name, noted.state) for noted, _ in recent_runs(other)] == [("load other until report", "Cancelled")]


def test_a_command_joins_its_server_and_ctrl_c_stops_every_part(up, mdm):
    assert "Starting Prefect" not in mdm("sync", "people", hub=up.hub).stderr
    parts = psutil.Process(up.process.pid).children(recursive=True)
    up.process.send_signal(signal.SIGINT)
    assert up.process.wait(300) == 0
    assert psutil.wait_procs(parts, 60)[1] == []
    assert "Traceback" not in up.log.read_text()
