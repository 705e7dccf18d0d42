"""What a sync shows in Prefect, and its approval there."""

import fcntl
import time
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import httpx
import pytest
from mdm.flows.announcing import note_answered_runs
from mdm.flows.arrivals import Lookout
from mdm.flows.direct_sync import DirectSync
from mdm.flows.logbook import UNRECORDED, sync_logbook
from mdm.tasks import sync_steps
from prefect.client.schemas.filters import FlowRunFilter
from prefect.states import Cancelling

from mdm.admin.flow_runs import recent_runs
from mdm.connectors.s3 import s3_client
from mdm.model.errors import PassingError
from mdm.model.locations import Location
from mdm.pipelines.sync.runs import SyncError
from mdm.services.queue.holding import hold_queue
from mdm.services.queue.storage import Queue


def cut_short(site):
    site.configure(sync="snapshot")
    site.lab.drop(site.lab.plain[:90])
    site.lab.save()


def task_states(operator, run, expected):
    """They reach the server in the background."""
    for _ in range(600):
        states = {task["name"]: task["state_name"] for task in operator.read("task_runs", run)}
        if expected.items() <= states.items():
            break
        time.sleep(0.1)
    return {name: states.get(name) for name in expected}


def test_a_stop_asks_once_however_often_it_recurs_and_the_answer_is_carried_out(operator, site, notices):
    cut_short(site)
    site.clinic.add("C-new", last_name="Quillfeather")
    site.clinic.save()
    asking = operator.run("sync", site.folder)
    assert (asking.state_name, asking.name) == ("Suspended", "sync all sources of hub")
    assert "It would delete 90 of" in operator.form(asking)
    expected = {"sync clinic": "Completed", "sync lab": "Stopped"}
    assert task_states(operator, asking, expected) == expected
    assert "C-new" in site.xref()

    tick = operator.run("sync", site.folder, sources=["lab"])
    assert (tick.state_name, tick.state.is_failed(), tick.name) == ("StillStopped", True, "sync lab of hub")
    assert operator.answer(asking, "decline").state_name == "Declined"
    before = len(site.xref())
    asking = operator.run("sync", site.folder, sources=["lab"])
    assert [notice.state for notice in notices] == ["Suspended"]

    approved = operator.answer(asking, "approve")
    assert (approved.state_name, approved.state.message) == ("Completed", "lab: 90 deleted.")
    assert len(site.xref()) == before - 90


def test_a_question_that_is_cancelled_or_settled_elsewhere_is_closed(operator, site):
    cut_short(site)
    cancelled = operator.run("sync", site.folder, sources=["lab"])
    operator.client.set_flow_run_state(cancelled.id, Cancelling())
    note_answered_runs(site.folder)
    assert recent_runs(site.folder)[0][0].state == "Cancelled"

    asking = operator.run("sync", site.folder, sources=["lab"])
    assert operator.run("sync", site.folder, approve=2).name == "sync approved run 2 of hub"
    assert operator.now(asking).state_name == "Superseded"


def test_a_failed_source_is_a_failed_task_with_a_plain_message(operator, site, notices):
    (site.folder / "sample/lab.csv").unlink()
    run = operator.run("sync", site.folder, sources=["lab", "clinic"])
    assert run.state.message.startswith("lab (run 1, failed): ")
    assert [notice.message for notice in notices] == [run.state.message]
    expected = {"sync lab": "Failed", "sync clinic": "Completed"}
    assert task_states(operator, run, expected) == expected
    log = " ".join(line["message"] for line in operator.read("logs", run))
    assert "lab.csv" in log
    assert "Traceback" not in log
    assert "hook" not in log.lower()
    assert "SyncError" not in log


def test_a_run_says_that_it_waits_its_turn_and_that_it_was_postponed(operator, site, notices, monkeypatch):
    with Queue.open(site.hub) as queue:
        hold_queue(queue, "operator")
    with (site.hub.work / "turn.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)

        def release_when_waited_for(file, kind, flock=fcntl.flock):
            if kind == fcntl.LOCK_EX:
                turn.close()
            flock(file, kind)

        monkeypatch.setattr(fcntl, "flock", release_when_waited_for)
        run = operator.run("sync", site.folder, sources=["lab"])
    assert (run.state_name, "queue" in run.state.message, notices) == ("Postponed", True, [])
    assert any("Waiting for its turn" in line["message"] for line in operator.read("logs", run))


@pytest.mark.parametrize("kind", ["sftp", "s3"])
def test_a_file_that_arrives_on_a_server_is_synced_once(operator, site, kind, request):
    server = request.getfixturevalue(f"{kind}_server")
    with site.editing() as config:
        place = {"path": f"{server.url}/arriving-*.csv", "connection": server.connection, "sync": "new_files"}
        config["sources"] = {"drop": config["sources"]["lab"] | place}
    deployment = operator.deployments["sync/tests-sync"]
    operator.client.request("PATCH", f"/deployments/{deployment}", json={"parameters": {"hub": str(site.folder)}})
    lookout = Lookout(site.hub, "drop", deployment, pytest.fail)

    def started():
        lookout.look()
        waiting = {"tags": {"all_": ["on-arrival"]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
        return operator.client.read_flow_runs(flow_run_filter=FlowRunFilter(**waiting))

    assert started() == []
    site.lab.add("L-new", lname="Quillfeather", fname="Ottoline")
    site.lab.save(file := (server.folder or site.folder) / "arriving-1.csv", site.lab.rows[-1:])
    if kind == "s3":
        with s3_client(Location(path=server.url, connection=server.connection), Path()) as s3:
            s3.upload_file(file, server.url.removeprefix("s3://"), file.name)
    (run,) = started()
    assert operator.work(run).state.message == "drop: 1 added."
    assert "L-new" in site.xref()
    assert started() == []
    file.unlink()


def history_of(request, run_id):
    """A run's state, its tasks' states, its log and its artifacts."""
    ids = {"any_": [run_id]}
    run = request("/flow_runs/filter", {"flow_runs": {"id": ids}})[0]
    tasks, artifacts = (request(f"/{what}/filter", {"flow_runs": {"id": ids}}) for what in ("task_runs", "artifacts"))
    log = [line["message"] for line in request("/logs/filter", {"logs": {"flow_run_id": ids}})]
    return run, {task["name"]: task["state_name"] for task in tasks}, log, [artifact["data"] for artifact in artifacts]


def sync_directly(site, *sources):
    with sync_logbook(site.folder) as logbook:
        assert logbook.is_open()
        return DirectSync(site.hub, list(sources), False, logbook, lambda *_: None).run()


def test_the_command_shows_in_prefect_as_the_flow_does_and_tells_of_a_failure(operator, site, prefect_env, monkeypatch):
    sent = []
    monkeypatch.setattr("mdm.interfaces.notifications.notify", lambda _, notice: sent.append(notice) or [])
    monkeypatch.setenv("PREFECT_API_URL", prefect_env["PREFECT_API_URL"])
    (site.folder / "sample/lab.csv").unlink()
    site.clinic.add("C-new", last_name="Quillfeather")
    site.clinic.save()
    with pytest.raises(SyncError) as failure:
        sync_directly(site, "lab", "clinic")

    noted, link = recent_runs(site.folder)[0]
    run, tasks, log, (counts,) = history_of(
        lambda path, body: operator.client.request("POST", path, json=body).json(), noted.run_id
    )
    assert (run["name"], run["state_name"], noted.state) == ("sync lab, clinic of hub", "Failed", "Failed")
    assert [notice.message for notice in sent] == [run["state"]["message"]] == [str(failure.value)]
    assert link.endswith(f"/runs/flow-run/{run['id']}")
    assert tasks == {"sync lab": "Failed", "sync clinic": "Completed"}
    assert any(line.startswith("clinic: 1 added") for line in log)
    assert "| clinic | 2 | applied |" in counts
    assert "Quillfeather" not in str([run, log, counts])


def test_runs_made_with_no_server_join_the_history_with_their_own_times(site, prefect_env, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    faults = [PassingError("The database is restarting.")]

    def flaky(*arguments, sync=sync_steps.sync_source):
        if faults:
            raise faults.pop()
        return sync(*arguments)

    monkeypatch.setattr(sync_steps, "sync_source", flaky)
    monkeypatch.setattr("mdm.flows.direct_sync._retry_delays", lambda _: [0])
    (done,) = sync_directly(site, "lab")
    (whole,) = (site.folder / "prefect" / UNRECORDED).iterdir()
    lines = whole.read_text().splitlines(keepends=True)
    killed, folder = str(uuid4()), Path(prefect_env["PREFECT_HOME"], UNRECORDED)
    folder.mkdir(exist_ok=True)
    (cut := site.folder / f"{killed}.jsonl").write_text(lines[0] + lines[1][:20])
    for file in (whole, cut):
        file.rename(folder / file.name)
    for _ in range(600):
        if not any(folder.iterdir()):
            break
        time.sleep(0.1)

    with httpx.Client(base_url=prefect_env["PREFECT_API_URL"]) as client:
        run, tasks, log, artifacts = history_of(lambda path, body: client.post(path, json=body).json(), whole.stem)
        assert client.get(f"/flow_runs/{killed}").json()["state_name"] == "Crashed"
    assert (run["state_name"], tasks, len(artifacts)) == ("Completed", {"sync lab": "Completed"}, 1)
    assert "Trying again" in log[0]
    assert datetime.fromisoformat(run["start_time"]) < done.started_at < datetime.fromisoformat(run["end_time"])
    assert recent_runs(site.folder)[0][0].run_id == run["id"]
