import csv
import json
import threading
import time
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from scipy.stats import binomtest
from sqlalchemy import event

from mdm.admin.flow_runs import FlowRun, note_run
from mdm.admin.reporting import keeper, tallying
from mdm.admin.reporting.periods import ReportPeriod
from mdm.admin.reporting.precision import Precision
from mdm.admin.reporting.summaries import series
from mdm.api import MasterIndex
from mdm.store import schema
from mdm.web.pages import reports

pytestmark = pytest.mark.slow


def download(user, report, **query):
    answer = user.get(f"/reports/{report}", params=query | {"format": "csv"})
    assert answer.headers["content-disposition"].startswith("attachment")
    return list(csv.DictReader(answer.content.decode("utf-8-sig").splitlines()))


def sums(rows, *names):
    return [sum(int(row[name]) for row in rows) for name in names]


def test_each_report_tells_what_was_done(door_on_both, monkeypatch):
    monkeypatch.setattr(tallying, "_STEP", 3)
    world, user, desk = door_on_both.world, door_on_both.user("steward"), door_on_both.program("steward", "desk")
    first, second, _ = (duplicate["duplicate_id"] for duplicate in desk.get("/duplicates").json()["duplicates"])
    merged = desk.post(f"/duplicates/{first}/decide", json={"decision": "same", "reason": "=1+1"}).json()
    desk.post(f"/duplicates/{second}/decide", json={"decision": "different"})
    desk.post(f"/entities/{merged['retired'][0]}/unmerge")
    download(user, "activity")  # What has been counted is not counted again.
    world.put("a/3", 3, hint="hint3@mail.test", remark="changed")
    desk.post("/records/a/2/deactivate?reason=left")
    desk.delete("/records/b/2")
    assert desk.put("/records/a/7", json={"family": "Nameless"}).status_code == 422
    world.kill_a_letter()

    for step in ("day", "week", "month"):
        rows = download(user, "activity", step=step)
        assert sums(rows, "Added", "Updated", "Deleted", "Deactivated", "Reactivated") == [9, 1, 1, 1, 0]
        assert sums(rows, "Assumed matches", "Merges", "Unmerges and splits") == [2, 1, 1]
    assert [row["local_id"] for row in download(user, "assumed-matches")] == ["0x", "0"]
    decided = {row["status"]: row["by"] for row in download(user, "potential-duplicates")}
    assert decided == {"same": "desk", "different": "desk", "open": ""}
    assert [(row["change"], row["note"]) for row in download(user, "merges")] == [
        ("parted from", ""), ("merged into", "'=1+1"),
    ]  # fmt: skip
    assert [(row["change"], row["system"], row["note"]) for row in download(user, "deactivations")] == [
        ("delete", "b", ""), ("deactivate", "a", "left"),
    ]  # fmt: skip
    assert sums(download(user, "errors")[:1], "Writes refused", "Dead letters now") == [1, 1]
    (work,) = download(user, "stewards")
    assert (work["Steward"], *sums([work], "Decisions", "Potential duplicates")) == ("desk", 3, 2)
    assert [user.get(f"/reports/{name}").status_code for name in reports.REPORTS] == [200] * 9


def test_changes_fall_on_their_own_days_weeks_and_months(door_on_both, monkeypatch):
    monkeypatch.setattr(reports, "_PAGE", 1)
    user, table = door_on_both.user("auditor"), schema.transactions
    # The first write also stores the model. Then come two matches, and six records in three doubtful pairs.
    times = {"2024-01-31T23:59:59": 3, "2024-02-01T00:00:00": 4, "2024-02-05T12:00:00": 1000}
    with door_on_both.world.master.live.database.writing() as connection:
        first = connection.scalar(table.select().with_only_columns(table.c.transaction_id).where(table.c.kind == "put"))
        for when, last in reversed(times.items()):
            earlier = table.update().where(table.c.transaction_id < first + last - 1)
            connection.execute(earlier.values(committed_at=datetime.fromisoformat(when).replace(tzinfo=UTC)))
    span = {"from": "2024-01-15", "to": "2024-02-20"}

    def added(step):
        rows = download(user, "activity", step=step, **span)
        return {row[step.capitalize()]: row["Added"] for row in rows if row["Added"] != "0"}

    assert added("day") == {"2024-01-31": "2", "2024-02-01": "1", "2024-02-05": "6"}
    assert added("week") == {"2024-01-29": "3", "2024-02-05": "6"}
    assert added("month") == {"2024-01": "2", "2024-02": "7"}
    for day, matched in (("2024-01-30", []), ("2024-01-31", ["0"]), ("2024-02-01", ["0x"]), ("2024-02-02", [])):
        assert [row["local_id"] for row in download(user, "assumed-matches", **{"from": day, "to": day})] == matched
    assert "before=2" in user.get("/reports/assumed-matches", params=span).text
    assert "Older" not in user.get("/reports/assumed-matches", params=span | {"before": 2}).text
    for wrong in ({"from": "2024-03-01"}, {"from": "1980-01-01"}, {"to": "0001-01-01"}, {"to": "soon"}):
        assert user.get("/reports/activity", params=span | wrong).status_code == 422


def test_a_load_is_counted_and_audited(loaded_hub):
    with MasterIndex(loaded_hub.folder) as master:
        counting, status = keeper.Keeper(master), master.status()["person"]
        assert counting.tallied()
        counts = counting.censuses()[-1].of("person")
        measures = series(
            master, "person", ReportPeriod.of(), ["additions", "assumed_matches", "duplicates", "rejected"]
        )
    assert (counts.total.records, counts.entities) == (status.records, status.entities)
    expected = [status.records, status.records - status.entities, status.potential_duplicates, status.rejected]
    assert list(map(sum, measures.values())) == expected
    assert counts.total.rejected_rows == status.rejected > 0


@pytest.mark.parametrize(("right", "wrong"), [(1, 0), (0, 3), (29, 1), (381, 0), (950, 50)])
def test_the_interval_is_wilsons(right, wrong):
    expected = binomtest(right, right + wrong).proportion_ci(method="wilson")
    assert Precision(1, True, right, wrong).interval == pytest.approx(tuple(expected), abs=1e-6)


def test_precision_counts_only_the_random_sample(door):
    user = door.user("steward")
    assert "No sample has been reviewed" in user.get("/reports/precision").text
    review = {"entity_type": "person", "actor": "ann", "reviewed_at": datetime.now(UTC)}
    rows = [{"match_id": 1, "correct": True, "sampled": True}, {"match_id": 2, "correct": False, "sampled": False}]
    with door.world.master.live.database.writing() as connection:
        connection.execute(schema.match_reviews.insert().values(review), rows)
    (row,) = download(user, "precision")
    assert (row["Sampled"], row["Precision"], row["Other reviews, not counted"]) == ("1", "1.0", "1")
    assert "between <b>20.7%</b> and <b>100.0%</b>" in user.get("/reports/precision").text


def test_an_alert_is_told_once_when_raised_and_once_when_cleared(door, configure):
    told = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            told.append(json.loads(self.rfile.read(int(self.headers["content-length"])))["message"])
            self.send_response(204)
            self.end_headers()

    alerts = [{"measure": "review_backlog", "above": 2}, {"measure": "duplicate_rate", "above": 0.1, "system": "b"}]
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        notify = {"webhook": f"http://127.0.0.1:{server.server_port}"}
        configure(door.world, alerts=alerts, operations={"notify": notify})
        for _ in range(2):
            keeper.Keeper(door.world.master).catch_up()
        user = door.user("steward")
        assert "Review backlog (person) is 3, above 2." in user.get("/").text
        assert [row["State"] for row in download(user, "alerts")] == ["raised", "clear"]
        door.world.index.decide(door.world.cases()[0].case_id, "different")
        keeper.Keeper(door.world.master).catch_up()
        server.shutdown()
    assert told == ["Review backlog (person) is 3, above 2.", "Review backlog (person) is 2, no longer above 2."]


def test_an_alert_that_reached_nobody_is_sent_again(door, configure):
    statuses, answered = iter([503, 204]), []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            answered.append(next(statuses, 500))
            self.send_response(answered[-1])
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        notify = {"webhook": f"http://127.0.0.1:{server.server_port}"}
        configure(door.world, alerts=[{"measure": "review_backlog", "above": 2}], operations={"notify": notify})
        for _ in range(3):
            keeper.Keeper(door.world.master).catch_up()
        server.shutdown()
    assert answered == [503, 204]


def test_a_steward_starts_reviewing_from_the_dashboard(door):
    assert 'data-key="r"' in door.user("steward").get("/").text
    assert 'data-key="r"' not in door.user("reader").get("/").text


def test_no_page_counts_a_large_index_and_the_keeper_does(door, monkeypatch):
    monkeypatch.setattr(keeper, "SMALL", 1)
    monkeypatch.setattr(keeper, "FEW_EVENTS", 1)
    master, user, statements = door.world.master, door.user("admin"), []
    event.listen(master.live.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    assert "being counted" in user.get("/").text
    for address in ("/audit", "/admin/systems", "/admin/rules", *(f"/reports/{name}" for name in reports.REPORTS)):
        assert user.get(address).status_code == 200
    assert statements
    assert not [statement for statement in statements if "count(" in statement and "mdm_match_reviews" not in statement]

    (counting := door.app.state.pages.state.keeper).start()
    deadline = time.monotonic() + 120
    while not (counting.censuses() and counting.tallied()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    counting.stop()
    counts = counting.censuses()[-1].of("person")
    assert (counts.total.records, counts.entities, counts.duplicates) == (9, 7, 3)
    assert {name: system.duplicate_rate for name, system in counts.systems.items()} == pytest.approx({"a": 0.2, "b": 0})


def test_runs_link_into_prefect_while_it_is_up(door):
    folder, user, now = door.world.folder, door.user("monitor"), datetime.now(UTC)
    note_run(folder, FlowRun(run_id="r1", flow="sync", name="sync lab", state="Failed", started_at=now, ended_at=now))
    note_run(folder, FlowRun(run_id="r2", flow="load", name="load", state="Running", started_at=now - timedelta(1)))
    noted = folder / "prefect" / "runs" / "r2.json"
    noted.write_text(json.dumps(json.loads(noted.read_text()) | {"process": 2**22 + 1}))  # No process has this id.
    page = user.get("/").text
    assert page.index("Failed") < page.index("Crashed")
    assert "flow-run" not in page
    (folder / "prefect" / "address").write_text("http://127.0.0.1:4200\nmdm:hush")
    page = user.get("/").text
    assert 'href="http://127.0.0.1:4200/runs/flow-run/r1"' in page
    assert "hush" not in page


def test_the_usual_periods_hold_whole_steps():
    end = date(2024, 3, 1)
    assert [len(ReportPeriod.of(step, end=end).steps) for step in ("day", "week", "month")] == [30, 12, 12]


def test_an_empty_hub_says_what_to_do(people, tmp_path, client):
    (folder := tmp_path / "empty").mkdir()
    (folder / "mdm.yaml").write_text((people.folder / "mdm.yaml").read_text())
    with MasterIndex(folder) as master:
        master.access.accounts.create("root", ["admin"])
        user = client(master, "root")
        assert "mdm load" in user.get("/").text
        assert "No rules are frozen" in user.get("/admin/rules").text
        for address in ("/audit?person=Al", "/admin/systems", *(f"/reports/{name}" for name in reports.REPORTS)):
            assert user.get(address).status_code == 200
