"""Deletes, and stopping for approval."""

import pytest

from mdm.model.errors import ConfigError
from mdm.pipelines.sync.runs import list_runs


@pytest.fixture
def lab(site):
    site.configure(sync="snapshot")
    return site.lab


def test_a_missing_row_is_deleted_and_comes_back_on_both_databases(site, lab):
    before, row = site.xref(), lab.plain[0]
    lab.drop([row])
    lab.save()
    assert site.changed() == {"deleted": 1}
    assert before.keys() - site.xref().keys() == {row[0]}
    lab.rows.append(row)
    lab.save()
    assert site.changed() == {"added": 1}
    assert site.xref() == before
    site.check()


def test_a_row_that_is_present_but_rejected_is_no_delete(site, lab):
    before, (ragged, nameless, mangled) = site.xref(), lab.plain[:3]
    ragged.append("one too many")
    nameless[0] = ""
    lab.set(mangled, id=f"{mangled[0]}\x01", fname="Other")
    lab.save()
    assert site.changed() == {"rejected": 3, "spared": 3}
    assert site.xref() == before


def test_what_was_written_after_the_snapshot_is_neither_deleted_nor_overwritten_on_both_databases(site, lab):
    edited, missing = lab.plain[:2]
    lab.set(edited, phone_number="212 555 0101")
    lab.drop([missing])
    lab.save()
    site.put(edited, phone_number="212 555 0199")
    site.put(missing, phone_number="212 555 0198")
    site.put(["L-desk", *edited[1:]], lname="Quillfeather", fname="Ottoline")
    assert site.changed() == {"outdated": 1, "spared": 2}
    assert "212 555 0199" in site.values(edited[0])
    lab.save()
    assert site.changed() == {"deleted": 2}
    assert "212 555 0199" in site.values(edited[0])


def test_a_system_may_be_split_over_sources(site, lab):
    moved, gone, before = lab.plain[:100], lab.plain[100], site.xref()
    with site.editing() as config:
        config["sources"]["annex"] = config["sources"]["lab"] | {"path": "annex.csv"}
    lab.save(site.folder / "annex.csv", moved)
    lab.drop([*moved, gone])
    lab.save()
    assert (site.changed(), site.changed("annex")) == ({"deleted": 1}, {})
    assert before.keys() - site.xref().keys() == {gone[0]}


def test_of_dated_exports_only_the_newest_counts(site, lab):
    site.configure(path="lab-*.csv", sync={"mode": "snapshot", "newest_file": True})
    lab.save(site.folder / "lab-1.csv")
    lab.drop(lab.plain[:1])
    lab.save(site.folder / "lab-2.csv")
    assert site.changed() == {"deleted": 1}


@pytest.mark.parametrize("kept", [0, 150])
def test_a_truncated_file_does_no_harm(site, lab, kept):
    before = site.xref()
    lab.save(rows=[*lab.rows[:kept], lab.add("L-new", lname="Quillfeather")][: 2 * kept])
    stopped = site.sync(expect="stopped")
    assert f"--approve {stopped.run_id}" in stopped.problem
    assert site.xref() == before
    lab.save()
    assert site.changed() == {"added": 1}
    assert list_runs(site.hub)[1].status == "superseded"
    assert "needs no approval" in site.sync(approve=stopped.run_id, expect="failed").problem


def test_approval_covers_only_what_the_run_reported(site, lab):
    rows = list(lab.rows)
    lab.drop(lab.plain[:80])
    lab.save()
    first = site.sync(expect="stopped")
    lab.rows = rows
    lab.drop(lab.plain[80:160])
    lab.save()
    second = site.sync(approve=first.run_id, expect="stopped")
    assert site.changed(approve=second.run_id) == {"deleted": 80}
    site.check()


def test_a_column_that_arrives_blank_stops_for_approval(site, lab):
    row = next(row for row in lab.plain if row[lab.header.index("e-mail")] in site.values(row[0]))
    email = row[lab.header.index("e-mail")]
    for person in lab.plain:
        lab.set(person, **{"e-mail": ""})
    lab.save()
    stopped = site.sync(expect="stopped")
    assert "max_emptied" in stopped.problem
    assert email in site.values(row[0])
    assert site.sync(approve=stopped.run_id).counts.updated > 10
    assert email not in site.values(row[0])


def test_merges_stop_for_approval_too(site, lab):
    person = {"lname": "Quillfeather", "fname": "Ottoline"}
    born = {"birthdate": "19510203", "addr1": "4 Larch Rd", "zipcode": "10001"}
    reached = {"phone_number": "212 555 0101", "e-mail": "oq@example.org"}
    lab.add("L-a", **person, **born)
    lab.add("L-b", **reached)
    lab.save()
    site.sync()
    assert site.xref()["L-a"] != site.xref()["L-b"]
    site.configure(sync={"max_merges": "0%"})
    with site.editing() as config:
        config["entity_types"]["person"]["stewardship"] = {"auto_merge": True}
    lab.set(lab.rows[-1], **person, **born)
    lab.save()
    stopped = site.sync(expect="stopped")
    assert "max_merges" in stopped.problem
    assert site.xref()["L-a"] != site.xref()["L-b"]
    assert site.sync(approve=stopped.run_id).counts.merges == 1
    assert site.xref()["L-a"] == site.xref()["L-b"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("snapshots", "Did you mean 'snapshot'"),
        ("watermark", "needs 'watermark'"),
        ({"watermark": "changed"}, "applies to a database"),
        ({"max_deletes": 5}, "max_deletes"),
        ({"overlap": "soon"}, "length of time"),
    ],
)
def test_a_mistaken_setting_is_explained(hub_folder, editing, settings, message):
    from mdm.services.hub import Hub

    with editing(hub_folder) as config:
        config["sources"]["lab"]["sync"] = settings
    with pytest.raises(ConfigError, match=rf"line \d+.*{message}"):
        Hub.open(hub_folder)


@pytest.mark.parametrize("lost", [3, 40], ids=["in the last value", "ragged"])
def test_a_file_that_ends_in_mid_row_is_no_snapshot(site, lab, lost):
    before, last = site.xref(), next(row for row in lab.plain if row[-1] in site.values(row[0]) - {""})
    lab.drop([last, lab.plain[-1]])
    lab.rows.append(last)
    lab.save()
    whole = lab.path.read_bytes().rstrip()
    lab.path.write_bytes(whole[:-lost])
    assert "ends in the middle of a row" in site.sync(expect="stopped").problem
    assert site.xref() == before
    lab.path.write_bytes(whole)  # With no last line end, as many whole files are.
    assert site.changed() == {"deleted": 1}
