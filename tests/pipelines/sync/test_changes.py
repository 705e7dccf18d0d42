"""A sync with no settings, and what it takes for a change."""

import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from exports import export_table

from mdm.admin.reset import reset_index
from mdm.model.errors import ConfigError, PassingError
from mdm.pipelines.sync import reading
from mdm.pipelines.sync.running import choose_sources, sync_source
from mdm.pipelines.sync.runs import list_runs, purge_runs
from mdm.services import queue
from mdm.services.live.commands import Delete


def test_by_default_changes_apply_and_nothing_is_deleted_on_both_databases(site):
    lab, before = site.lab, site.xref()
    edited, twin, dropped = lab.plain[0], lab.plain[1], lab.plain[2:60]
    lab.set(edited, phone_number="+1 212 555 0147")
    lab.add("L-again", like=twin)
    lab.add("L-new", lname="Quillfeather", fname="Ottoline", birthdate="19510203")
    lab.drop(dropped)
    lab.save()
    run = site.sync()
    assert (run.counts.added, run.counts.matched, run.counts.updated, run.counts.deleted) == (2, 1, 1, 0)
    assert run.counts.read == len(lab.rows)
    after = site.xref()
    assert after.pop("L-again") == before[twin[0]]
    assert after.pop("L-new") not in before.values()
    assert after == before
    assert "+1 212 555 0147" in site.values(edited[0])
    written = [site.index.transaction("person", n) for n in range(run.first_transaction, run.last_transaction + 1)]
    assert [(transaction.actor, transaction.reason) for transaction in written] == [
        ("sync:lab", f"Sync run {run.run_id}")
    ] * 3
    assert [site.sync(name).status for name in ("lab", "clinic", "billing")] == ["unchanged"] * 3
    assert not list((site.hub.work / "sync").iterdir())
    site.check()


def test_the_order_of_rows_and_columns_is_no_change(site):
    lab = site.lab
    lab.header = [*lab.header[::-1], "exported"]
    lab.save(rows=[[*row[::-1], "today"] for row in lab.rows[::-1]])
    assert site.changed().keys() <= {"rejected"}


def test_a_row_left_alone_does_not_undo_the_api_until_a_full_sync(site):
    corrected, deleted, other = site.lab.plain[:3]
    site.put(corrected, phone_number="212 555 0199")
    site.index.write(Delete(entity_type="person", actor="desk", system="lab", local_id=deleted[0]))
    site.lab.set(other, phone_number="212 555 0101")
    site.lab.save()
    assert site.changed() == {"updated": 1}
    assert "212 555 0199" in site.values(corrected[0])
    assert deleted[0] not in site.xref()
    assert site.changed(full=True) == {"updated": 1, "added": 1}
    assert "212 555 0199" not in site.values(corrected[0])


def test_a_file_older_than_the_load_applies_and_one_older_than_the_last_sync_does_not(site):
    row = site.lab.set(site.lab.plain[0], phone_number="212 555 0101")
    site.lab.save(age=9e6)
    assert site.changed() == {"updated": 1}
    site.lab.set(row, phone_number="212 555 0102")
    site.lab.save(age=8e6)
    assert site.changed() == {"updated": 1}
    site.lab.set(row, phone_number="212 555 0103")
    site.lab.save(age=8.5e6)
    assert site.changed() == {"outdated": 1}
    site.lab.save()
    assert site.changed() == {"updated": 1}


def test_the_sources_own_update_time_decides_where_it_is_mapped(site):
    stale, fresh = site.clinic.plain[:2]
    site.clinic.set(stale, city="Elsewhere", updated_at="2001-01-01 00:00:00")
    site.clinic.set(fresh, city="Elsewhere", updated_at="2026-01-01 00:00:00")
    site.clinic.save()
    assert site.changed("clinic") == {"updated": 1, "outdated": 1}
    assert site.index.record("person", "clinic", fresh[0]).values["places"] == [{"kind": "home", "town": "Elsewhere"}]


def test_a_reject_is_listed_once_and_goes_when_its_row_is_mended(site):
    def rejects():
        return export_table(site.hub, "rejects").height

    before, row = rejects(), site.lab.add("L\x01", lname="Quillfeather", fname="Ottoline")
    site.lab.save()
    assert (site.changed(), rejects()) == ({"rejected": 1}, before + 1)
    site.lab.set(site.lab.plain[0], phone_number="212 555 0101")
    site.lab.save()
    assert (site.changed(), rejects()) == ({"updated": 1}, before + 1)
    row[0] = "L-mended"
    site.lab.save()
    assert (site.changed(), rejects()) == ({"added": 1}, before)


def test_a_row_that_a_plug_in_vetoes_is_a_reject(site):
    (site.folder / "gate.py").write_text(
        "from mdm.services.live.errors import VetoedError\ndef refuse(proposal):\n    raise VetoedError('closed')\n"
    )
    with site.editing() as config:
        config["entity_types"]["person"]["stewardship"] = {"plugins": ["gate.py:refuse"]}
    site.lab.add("L-new", lname="Quillfeather")
    site.lab.save()
    assert site.changed() == {"rejected": 1}
    assert export_table(site.hub, "rejects").filter(local_id="L-new")["reasons"].to_list() == [["closed"]]


def test_new_files_are_each_taken_once(site):
    inbox = site.folder / "inbox"
    inbox.mkdir()
    site.configure(path="inbox/lab-*.csv", sync="new_files")
    assert site.changed() == {}
    for day in (1, 2):
        site.lab.save(inbox / f"lab-{day}.csv", [site.lab.set(site.lab.plain[0], phone_number=f"212 555 010{day}")])
    assert site.sync().counts.read == 2
    assert "212 555 0102" in site.values(site.lab.plain[0][0])
    site.lab.save(inbox / "lab-3.csv", [site.lab.add("L-new", lname="Quillfeather")])
    run = site.sync()
    assert (run.counts.read, run.counts.added, run.counts.deleted) == (1, 1, 0)
    assert site.sync().counts.read == 0


def test_a_failure_before_the_commit_loses_nothing_on_both_databases(site, monkeypatch):
    def drop(*_):
        raise PassingError("The connection dropped.")

    site.lab.add("L-new", lname="Quillfeather")
    site.lab.save()
    with monkeypatch.context() as patch:
        patch.setattr("mdm.pipelines.sync.commit.write_position", drop)
        with pytest.raises(PassingError):
            site.sync()
    assert "L-new" not in site.xref()
    assert site.changed() == {"added": 1}
    assert [(run.status, run.counts.added) for run in list_runs(site.hub)] == [("applied", 1), ("failed", 0)]

    last = list_runs(site.hub)[0].run_id
    assert [purge_runs(site.hub, timedelta(days=days)) for days in (1, 0)] == [0, 2]
    assert site.sync().run_id > last


def test_a_bad_source_fails_with_its_cause(site):
    site.lab.path.write_text("colour,size\nred,4\n")
    assert "lab" in site.sync(expect="failed").problem
    site.lab.path.unlink()
    assert "lab.csv" in site.sync(expect="failed").problem
    with pytest.raises(ConfigError, match="Did you mean 'lab'"):
        choose_sources(site.hub, ["labs"])


def test_a_held_queue_or_an_empty_index_postpones_it(site):
    site.lab.add("L-new", lname="Quillfeather")
    site.lab.save()
    queue.hold(site.hub)
    assert "mdm queue replay" in site.sync(expect="postponed").problem
    assert queue.queue_state(site.hub).held
    queue.replay(site.hub)
    assert site.changed() == {"added": 1}
    reset_index(site.hub)
    assert "mdm load" in site.sync(expect="postponed").problem


def test_a_long_commit_holds_the_queue_and_a_hold_left_behind_is_released(site, monkeypatch):
    queue.hold(site.hub, "sync")
    site.sync()
    assert not queue.queue_state(site.hub).held

    monkeypatch.setattr("mdm.pipelines.sync.running.LONG_COMMIT", 1)
    site.lab.add("L-new", lname="Quillfeather")
    site.lab.save()
    holders = []
    site.sync(progress=lambda _: holders.append(queue.queue_state(site.hub).held_by))
    assert "sync" in holders
    assert not queue.queue_state(site.hub).held


def test_an_update_time_in_the_future_is_reported_and_freezes_nothing(site):
    clinic, row = site.clinic, site.clinic.plain[0]
    clinic.set(row, city="Futureton", updated_at="2972-01-01 00:00:00")
    clinic.save()
    assert "in the future: 1." in " ".join(site.sync("clinic").notes)
    clinic.set(row, city="Presenton", updated_at=f"{datetime.now(UTC):%F %T}")
    clinic.save()
    assert site.changed("clinic") == {"updated": 1}


def test_a_file_that_goes_on_growing_after_it_was_read_is_not_taken_in_part(site, monkeypatch):
    lab, path = site.lab, site.folder / "sample/lab.csv"

    def grow(*_):
        lab.add(f"L-{len(lab.rows)}", lname="Quillfeather")
        lab.save(path)

    grow()
    before = site.xref()
    with monkeypatch.context() as watching:
        watching.setattr(reading, "_SETTLE_SECONDS", 10**6)
        watching.setattr("mdm.connectors.stores.time", SimpleNamespace(time=time.time, sleep=grow))
        assert "still being written" in sync_source(site.hub, "lab").problem
    assert site.xref() == before

    settled = reading._settled_files
    monkeypatch.setattr(reading, "_settled_files", lambda *given: grow() or settled(*given))
    assert site.sync().counts.added == 3
