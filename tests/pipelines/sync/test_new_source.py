"""A new system joins a loaded hub."""

import subprocess
import sys
from collections import Counter

import pytest
from exports import export_table

from mdm.pipelines.sync.runs import list_runs
from mdm.services.live.commands import LockValue, RecordId, Split
from mdm.services.queue import queue_state


def add_source(site, rows, **system):
    with site.editing() as config:
        config["systems"]["ward"] = system
        config["sources"]["ward"] = config["sources"]["lab"] | {"system": "ward", "path": "ward.csv"}
    site.lab.save(site.folder / "ward.csv", rows)


def copies(rows):
    return [[f"W{row[0]}", *row[1:]] for row in rows]


def entity_of(site, local_id):
    return site.index.entity("person", site.xref()[local_id])


@pytest.mark.parametrize("in_bulk", [True, False])
def test_existing_euids_stay_and_history_is_written_on_both_databases(site, monkeypatch, in_bulk):
    monkeypatch.setattr("mdm.services.live.bulk_adding.LEAST_RECORDS", 1 if in_bulk else 10**6)
    before, cursor = site.xref(), site.index.events(limit=10**6)[1]
    known = [row for row in site.lab.plain if all(row[:8])]
    stranger = site.lab.set(list(known[0]), lname="Quillfeather", fname="Ottoline", birthdate="19510203")
    stranger[5:] = ["4 Larch Rd", "10001", "212 555 0101", ""]
    add_source(site, [*copies(site.lab.plain), ["W-a", *stranger[1:]], ["W-b", *stranger[1:]]])
    run = site.sync("ward")
    after = site.xref()
    assert (run.counts.added, run.counts.merges) == (len(site.lab.plain) + 2, 0)
    assert {local_id: after[local_id] for local_id in before} == before
    assert all(after[f"W{row[0]}"] == before[row[0]] for row in known)
    assert after["W-a"] == after["W-b"] not in before.values()
    site.check()

    events = site.index.events(after=cursor, limit=10**6)[0]
    assert before | {event.local_id: event.euid for event in events if event.kind == "linked"} == after
    assert [event.kind for event in events if event.euid == after["W-a"]][:3] == ["created", "linked", "linked"]
    assert {event.transaction_id for event in events} <= set(range(run.first_transaction, run.last_transaction + 1))
    last = site.index.history("person", before[known[0][0]])[0]
    detail = site.index.transaction("person", last.transaction_id)
    assert (detail.actor, len(detail.after[0].records) - len(detail.before[0].records)) == ("sync:ward", 1)
    assert detail.matches
    assert site.sync("ward").status == "unchanged"


def test_a_record_that_fits_two_entities_opens_a_review_and_merges_nothing(site):
    person = {"lname": "Quillfeather", "fname": "Ottoline"}
    born = {"birthdate": "19510203", "addr1": "4 Larch Rd", "zipcode": "10001"}
    reached = {"phone_number": "212 555 0101", "e-mail": "oq@example.org"}
    site.lab.add("L-a", fname="Ottoline", **born)
    site.lab.add("L-b", lname="Quillfeather", **reached)
    site.lab.save()
    site.sync()
    before = site.xref()
    add_source(site, [site.lab.add("W-1", **person, **born, **reached)])
    site.sync("ward")
    after = site.xref()
    assert after.pop("W-1") in (before["L-a"], before["L-b"])
    assert after == before
    pairs = export_table(site.hub, "duplicates").select("euid_a", "euid_b").rows()
    assert (before["L-a"], before["L-b"]) in pairs
    site.check()


def test_judgements_locks_and_duplicate_free_systems_hold(site):
    sizes = Counter((xref := site.xref()).values())
    parted, locked, doubled = [row for row in site.lab.plain if all(row[:8]) and sizes[xref[row[0]]] == 3][:3]
    common = {"entity_type": "person", "actor": "ann"}
    site.index.write(Split(**common, euid=xref[parted[0]], records=[RecordId(system="lab", local_id=parted[0])]))
    field = next(
        name for name, value in entity_of(site, locked[0]).golden.items() if value in ("F", "M", "male", "female")
    )
    site.index.write(LockValue(**common, euid=xref[locked[0]], group=field, values={field: "X"}))
    before = site.xref()
    add_source(site, [*copies([parted, locked, doubled]), ["W-twice", *doubled[1:]]], unique=True)
    site.sync("ward")
    after = site.xref()
    assert {local_id: after[local_id] for local_id in before} == before
    assert after[f"W{locked[0]}"] == before[locked[0]]
    assert entity_of(site, locked[0]).golden[field] == "X"
    assert after["W-twice"] != after[f"W{doubled[0]}"]
    pairs = export_table(site.hub, "duplicates").select("euid_a", "euid_b").rows()
    assert {xref[parted[0]], before[parted[0]]} not in map(set, pairs)
    site.check()


def test_its_date_order_is_frozen_for_later_syncs(site):
    rows = copies(row for row in site.lab.plain if row[4])
    for row in rows:
        row[4] = f"{row[4][6:]}/{row[4][4:6]}/{row[4][:4]}"
    add_source(site, rows)
    site.sync("ward")
    add_source(site, [*rows, site.lab.add("W-late", lname="Quillfeather", birthdate="04/07/1951")])
    assert site.changed("ward") == {"added": 1}
    rules = site.index.rules("person")
    standard = rules.matcher.standardize(site.index.record("person", "ward", "W-late").values | {"system": "ward"})
    assert "19510704" in [value.get("value") for values in standard.values() for value in values]
    site.check()


def test_a_killed_sync_leaves_nothing_and_the_next_finishes_it(site):
    before = site.xref()
    add_source(site, copies(site.lab.plain))
    program = """
import os, sys
from mdm.services.hub import Hub
from mdm.pipelines.sync import running
running.LONG_COMMIT = 1
running.sync_source(Hub.open(sys.argv[1]), "ward", lambda line: "changes" in line and os.kill(os.getpid(), 9))
"""
    assert subprocess.run([sys.executable, "-c", program, site.folder]).returncode == -9
    assert (site.xref(), queue_state(site.hub).held_by) == (before, "sync")
    assert site.changed("ward") == {"added": len(site.lab.plain)}
    assert not queue_state(site.hub).held
    assert [run.status for run in list_runs(site.hub)] == ["applied", "failed"]
    site.check()
