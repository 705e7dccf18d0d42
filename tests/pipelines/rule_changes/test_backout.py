"""Backing out a sync run, or a system."""

import pytest

from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.backout import back_out
from mdm.services.live.index import LiveIndex

NOBODY = {"lname": "Quillfeather", "fname": "Ottoline", "gender": "female", "birthdate": "19510203"}
HOME = {"addr1": "4 Larch Rd", "zipcode": "10001", "phone_number": "212 555 0101"}


def two_halves(site):
    """Two clinic entities that only a record with all of the values joins."""
    site.edit(stewardship={"auto_merge": True})
    halves = {
        "C-1": {"first_name": "Ottoline", "last_name": "Quillfeather", "address": "4 Larch Rd", "zip": "10001"},
        "C-2": {"date_of_birth": "1951-02-03", "email": "oq@example.org", "phone": "212 555 0101"},
    }
    euids = [site.do("Put", system="clinic", local_id=key, values=half).euid for key, half in halves.items()]
    assert euids[0] != euids[1]
    return NOBODY | HOME | {"e-mail": "oq@example.org"}


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_bad_run_is_backed_out_and_stays_out(site):
    site.configure(sync={"mode": "snapshot", "max_deletes": "50%", "max_merges": "50%"})
    bridge, rows, sizes = two_halves(site), site.lab.plain, site.clusters()
    xref = site.xref()
    lonely = [row for row in rows[100:] if len(sizes[xref[row[0]]]) == 1][:5]
    site.do("LockValue", euid=xref[rows[41][0]], group="sex", record={"system": "lab", "local_id": rows[41][0]})
    before, good, cursor = site.state(), [list(row) for row in site.lab.rows], site.events()[1]
    for row, other in zip(rows[:30], rows[60:], strict=False):
        site.lab.set(row, **{column: other[site.lab.header.index(column)] for column in (*HOME, "e-mail", "birthdate")})
    site.lab.set(rows[30], **NOBODY)
    site.lab.drop([*rows[40:60], *lonely])
    site.lab.add("L-bridge", **bridge)
    site.lab.add("L-copy", like=rows[95])
    site.lab.save()
    run = site.sync()
    assert run.counts.merges
    assert run.counts.held
    assert run.counts.deleted == 25
    assert run.counts.updated > 20

    done = back_out(site.hub, run_id=run.run_id).details.done
    assert (done.updated, done.added, done.deleted, done.kept) == (run.counts.updated, 25, 2, 0)
    assert site.state() == before
    assert not site.index.held_updates("person")
    assert any(event.kind == "split" and event.euid == xref["C-2"] for event in site.events(cursor)[0])
    site.check()
    with pytest.raises(MdmError, match="backed out already"):
        back_out(site.hub, run_id=run.run_id)
    assert site.changed() == {}
    site.lab.save(rows=good)
    assert site.changed() == {}
    assert site.state() == before


def test_later_words_and_judgements_outlast_a_backout(site):
    site.edit(stewardship={"decision_key": ["phone"], "auto_merge": True})
    xref, sizes = site.xref(), site.clusters()
    first, second, judged = [row for row in site.lab.plain if len(sizes[xref[row[0]]]) == 2 and all(row[:8])][:3]
    site.do("Split", euid=xref[judged[0]], records=[{"system": "lab", "local_id": judged[0]}])
    before, phones, runs = site.xref(), [first[7], second[7]], []
    for phone in ("212 555 0102", "212 555 0103"):
        for row in (first, second, judged):
            site.lab.set(row, phone_number=phone)
        site.lab.save()
        runs.append(site.sync().run_id)
    assert site.xref()[judged[0]] == xref[judged[0]]
    assert site.xref() != before
    site.put(second, phone_number="212 555 0199")
    site.change(survivorship={"systems": ["lab"]})
    assert [back_out(site.hub, run_id=run).details.done.kept for run in reversed(runs)] == [1, 1]
    assert phones[0] in site.values(first[0])
    assert "212 555 0199" in site.values(second[0])
    assert site.xref() == before
    assert not site.index.judgements("person", before[judged[0]])[0].same
    site.check()


def test_a_system_is_backed_out_and_the_entities_that_it_merged_have_their_euids_back(site):
    bridge = two_halves(site)
    before = site.xref()
    with LiveIndex(site.hub) as site.index:
        assert site.put(["L-bridge", *[""] * 8], **bridge).retired == [before["C-2"]]
    with pytest.raises(MdmError, match="Did you mean 'lab'"):
        back_out(site.hub, system="labs")
    done, after = back_out(site.hub, system="lab").details.done, site.xref()
    assert set(after) == {key for key in before if key[0] != "L"}
    assert done.deleted == len(before) - len(after) + 1
    assert (after["C-1"], after["C-2"]) == (before["C-1"], before["C-2"])
    assert sum(euid != before[key] for key, euid in after.items()) == done.moved - 1 < 20
    site.check()
    assert site.changed().keys() <= {"rejected"}
    assert site.plan().arrival.records == site.apply().added == done.deleted - 1
    site.check()
