"""No plan, rollback or back-out brings an erased person back."""

import pytest
from exports import export_table

from mdm.api import MasterIndex
from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.backout import back_out

MARKER = "Zyxqwvut"


def test_an_erased_person_stays_erased(site):
    row = site.lab.add("L-z", lname=MARKER, fname="Ottoline", birthdate="19510203", phone_number="212 555 0101")
    site.lab.save()
    site.sync()
    site.lab.set(row, phone_number="212 555 0102")
    site.lab.save()
    run = site.sync()
    site.change(matching={"match_threshold": 0.99})
    site.lab.header.append("note")
    site.lab.save(rows=[[*person, MARKER * (person is row)] for person in [*site.lab.plain, row]])
    with site.editing() as config:
        config["entity_types"]["person"]["fields"]["note"] = {"type": "string", "match": False}
        config["sources"]["lab"]["fields"]["note"] = "note"
    assert site.plan().filled == 1
    assert MARKER in (site.folder / "reports/plan.html").read_text()

    with MasterIndex(site.folder) as index:
        index["person"].erase(site.xref()["L-z"])
    with pytest.raises(MdmError, match="mdm plan"):
        site.apply()
    assert site.plan().filled == 0
    site.apply()
    assert back_out(site.hub, run_id=run.run_id).details.done.kept == 1
    site.roll_back()
    site.roll_back()
    assert "L-z" not in site.xref()
    assert MARKER not in export_table(site.hub, "golden").write_json()
    files = [*site.folder.glob("index.db*"), *site.folder.glob("reports/*.html"), *site.folder.glob("work/plan/**/*.*")]
    assert not [file for file in files if MARKER.encode() in file.read_bytes()]
    site.check()
