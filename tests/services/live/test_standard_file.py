"""The file of standard values is a shortcut, and never changes an outcome."""

import pytest
from desks import PEOPLE

from mdm.admin.erasure.derived import clear_derived
from mdm.api import MasterIndex, preparing
from mdm.model.errors import PassingError
from mdm.services.live import standard_keeping
from mdm.services.live.state import Version

ODD = {"given": 'Zoë "x":null,', "family": "王 \\", "born": "1961-02-31", "ssn": "12", "street": "c/o Al, 4 Elm St #2"}


def stored(desk):
    """By record id: what the file has, and what standardizing gives."""
    with desk.index.reader("person") as reader:
        versions = {record.record_id: record.version for record in reader.numbered(range(1, 20))}
    reader.rules.standard_file.fill(versions)
    filled = {number: version.standard for number, version in versions.items() if version.standard}
    for version in versions.values():
        version.standard = None
    return filled, {number: reader.rules.standard(version) for number, version in versions.items()}


def present(standard):
    return {name: [{k: v for k, v in row.items() if v is not None} for row in rows] for name, rows in standard.items()}


@pytest.fixture
def filed(desk):
    for name, values in (PEOPLE | {"odd": ODD}).items():
        desk.put(f"a/{name}", values)
    standard_keeping.write_file(desk.index, "person")
    return desk


def test_it_has_the_values_of_the_records_that_have_not_changed(filed):
    assert standard_keeping.outdated_files(filed.index) == {}
    filed.put("a/ann", PEOPLE["ann"], street="7 Pine Street")
    filed.put("b/bob", PEOPLE["bob"])
    filled, read = stored(filed)
    filed.put("b/bob", PEOPLE["bob"], note="moved")
    assert list(standard_keeping.outdated_files(filed.index)) == ["person"]
    assert (sorted(filled), len(read)) == ([2, 3, 4, 5, 6, 7], 8)
    assert filled == {number: present(read[number]) for number in filled}


def test_a_write_standardizes_no_stored_record_and_ends_the_same(filed, open_desk, monkeypatch):
    other = open_desk()
    for name, values in (PEOPLE | {"odd": ODD}).items():
        other.put(f"a/{name}", values)
    variant, rules, read = PEOPLE["ann"] | {"given": "Anika"}, filed.index.rules("person"), list[Version]()
    standard = rules.standard
    monkeypatch.setattr(rules, "standard", lambda each: each.standard or read.append(each) or standard(each))
    assert filed.index.match("person", variant) == other.index.match("person", variant)
    assert filed.put("b/1", variant) == other.put("b/1", variant)
    assert {version.local_id for version in read} == {"", "1"}
    assert filed.state() == other.state()


def test_a_file_that_is_damaged_or_of_other_rules_is_passed_over(filed):
    file = filed.index.rules("person").standard_file
    whole = file.path.read_bytes()
    for damaged in (whole[:20], whole[:100], whole[:-5], whole[:56] + b"\xff" * 200, b"?" + whole[1:]):
        file.path.write_bytes(damaged)
        filled, read = stored(filed)
        assert len(filled) < len(read)
        assert filled == {number: present(read[number]) for number in filled}


def test_a_server_has_it_written_and_an_erasure_meanwhile_leaves_none(filed, monkeypatch):
    file = filed.index.rules("person").standard_file
    file.path.unlink()
    monkeypatch.setattr(preparing, "FEW_RECORDS", 0)
    with MasterIndex(filed.hub.folder) as master:
        preparing.SearchPreparer(master).keep_standard_values()
    assert len(stored(filed)[0]) == 7
    monkeypatch.setattr(file, "write", lambda *_: clear_derived(filed.hub))
    with pytest.raises(PassingError, match="deleted while it was written"):
        standard_keeping.write_file(filed.index, "person")
    assert list(file.path.parent.iterdir()) == []
