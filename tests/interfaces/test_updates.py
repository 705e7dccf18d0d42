"""Golden values, written back in a system's own columns and codes."""

import polars as pl
import pytest
import yaml

from mdm.api import MasterIndex
from mdm.interfaces.export.updates import export_updates
from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.model.errors import ConfigError

FIELDS = {
    "name": "person_name", "given": "given_name", "family": "family_name", "born": "birth_date", "sex": "sex",
    "street": "address", "unit": "address_2", "phone": "phone", "tier": {"type": "code", "match": False},
    "card": {"type": "identifier", "issuer": "card"}, "boss": "reference",
}  # fmt: skip
CRM = {
    "name": "NAME", "born": {"column": "DOB"}, "sex": "SEX", "street": "ADDR", "unit": "FLAT", "phone": "TEL",
    "tier": {"column": "LVL", "lookup": {"1": "gold", "2": "silver"}}, "card": "CARD", "boss": "BOSS",
}  # fmt: skip
ROWS = {
    "7": ["ANN QUILL", "03/14/1961", "FEMALE", "12 TANNER ROW", "APT 4", "(617) 253-4481", "1", "7301-5528", None],
    "8": ["TOBIAS WREN", "01/30/1955", "MALE", "5 ORCHARD CLOSE", None, "(206) 684-7712", "2", "9944-1207", None],
    "9": ["TOBIAS WREN", "01/30/1955", "MALE", "5 ORCHARD CLOSE", None, "(206) 684-7712", "2", "9944-1207", None],
    "10": ["INGRID VAST", "07/23/1990", "FEMALE", "88 KILN ROAD", None, "(312) 744-5000", "2", "5120-8863", "9"],
}
COLUMNS = ["NAME", "DOB", "SEX", "ADDR", "FLAT", "TEL", "LVL", "CARD", "BOSS"]
ANN = {"given": "Annika", "family": "Quill", "born": "1961-03-15", "sex": "F", "card": "7301-5528"}
ANN |= {"street": "900 Harbor Avenue", "phone": "+1 415 554 4000", "tier": "silver"}


@pytest.fixture
def master(tmp_path):
    person = {
        "fields": FIELDS,
        "matching": {"rules": [{"name": "same card", "when": {"card": "exact"}, "then": "merge"}]},
        "survivorship": {"systems": ["registry", "crm"]},
    }
    config = {
        "locale": "us",
        "entity_types": {"person": person},
        "systems": {"crm": {}, "registry": {}},
        "sources": {"crm": {"system": "crm", "entity_type": "person", "path": "crm.csv", "id": "NO", "fields": CRM}},
        "subscribers": {"back": {"system": "crm", "files": {"path": "outbox", "updates": True}}},
    }
    (tmp_path / "mdm.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    with MasterIndex(tmp_path) as master:
        for local_id, row in ROWS.items():
            master["person"].put("crm", local_id, dict(zip(COLUMNS, row, strict=True)))
        master["person"].put("registry", "r1", ANN)
        yield master


def updates(master, unchanged=False):
    export_updates(master.hub, "crm", out := master.hub.folder / "updates.csv", None, unchanged)
    return {row["NO"]: row for row in pl.read_csv(out, infer_schema=False).iter_rows(named=True)}


def test_rows_come_in_the_systems_own_codes_and_taking_them_leaves_only_the_duplicate(master):
    rows, people = updates(master), master["person"]
    assert list(rows["7"]) == ["NO", *COLUMNS, "euid", "duplicate_of", "changed_columns"]
    assert [rows["7"][name] for name in COLUMNS] == [
        "ANNIKA QUILL", "03/15/1961", "FEMALE", "900 HARBOR AVENUE", None, "(415) 554-4000", "2", "7301-5528", None,
    ]  # fmt: skip
    assert (rows["7"]["euid"], rows["7"]["changed_columns"]) == (
        people.record("crm", "7").euid,
        "NAME|DOB|ADDR|FLAT|TEL|LVL",
    )
    assert (list(rows), rows["9"]["duplicate_of"], rows["10"]["BOSS"]) == (["7", "9", "10"], "8", "8")
    assert len(updates(master, unchanged=True)) == 4
    for local_id, row in rows.items():
        people.put("crm", local_id, {name: row[name] for name in COLUMNS})
    assert list(updates(master)) == ["9"]
    with pytest.raises(ConfigError, match="Did you mean 'crm'"):
        export_updates(master.hub, "crn", master.hub.folder / "updates.csv", None, False)


def test_a_file_subscriber_gets_the_same_without_what_its_view_masks(master):
    def sent():
        assert not any(Dispatcher(master).catch_up().values())
        files = sorted((master.hub.folder / "outbox").iterdir())
        return len(files), pl.read_csv(files[-1], infer_schema=False).to_dicts()

    expected = [{name: cell for name, cell in row.items() if name != "CARD"} for row in updates(master).values()]
    assert sent() == (1, expected)
    master["person"].put("registry", "r2", {"given": "Cyrus", "family": "Vandermolen"})
    assert sent()[0] == 1
    master["person"].put("registry", "r1", ANN | {"tier": "gold"})
    count, (row,) = sent()
    assert (count, row["NO"], row["LVL"]) == (2, "7", "1")


def test_split_joined_and_child_columns_come_back_and_read_as_the_golden_record(tmp_path):
    person = {
        "fields": {name: FIELDS[name] for name in ("given", "family", "born", "street", "card")},
        "children": {
            "phones": {"subtype": "use", "fields": {"use": "code", "number": "phone"}},
            "mail": {"fields": {"to": "email"}},
        },
        "matching": {"rules": [{"name": "same card", "when": {"card": "exact"}, "then": "merge"}]},
        "survivorship": {"systems": ["registry", "crm"]},
    }
    parts = {
        name: {"column": "NAME", "split": {"separator": ",", "part": n}} for n, name in ((1, "family"), (2, "given"))
    }
    born = {"columns": ["Y", "M", "D"], "separator": "-"}
    source = {
        "system": "crm", "entity_type": "person", "path": "crm.csv", "id": "NO",
        "fields": parts | {"born": born, "street": ["HOUSE", "ROAD"], "card": "CARD"},
        "children": {
            "phones": [{"use": {"constant": use}, "number": use.upper()} for use in ("home", "work")],
            "mail": {"each": "MAIL", "separator": ";", "fields": {"to": "value"}},
        },
    }  # fmt: skip
    systems = {"crm": {}, "registry": {}}
    config = {"locale": "us", "entity_types": {"person": person}, "systems": systems, "sources": {"crm": source}}
    (tmp_path / "mdm.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    old = {"NAME": "Quill, Ann", "Y": "1961", "M": "03", "D": "14", "HOUSE": "12", "ROAD": "Tanner Row"}
    old |= {"CARD": "7301-5528", "HOME": "(617) 253-4481", "WORK": None, "MAIL": "ann@quill.example"}
    phones = [{"use": "home", "number": "+1 617 253 4481"}, {"use": "work", "number": "+1 415 554 4000"}]
    with MasterIndex(tmp_path) as master:
        master["person"].put("crm", "7", old)
        assert updates(master, unchanged=True)["7"].items() >= old.items()
        ann = {name: ANN[name] for name in person["fields"]} | {"phones": phones, "mail": [{"to": "aq@harbor.example"}]}
        master["person"].put("registry", "r1", ann)
        row = updates(master)["7"]
        new = {"NAME": "Quill, Annika", "D": "15", "HOUSE": "900", "ROAD": "Harbor Avenue", "WORK": "(415) 554-4000"}
        new |= {"MAIL": "ann@quill.example;aq@harbor.example"}
        assert ({name: row[name] for name in old}, {*row["changed_columns"].split("|")}) == (old | new, {*new})
        master["person"].put("crm", "7", old | new)
        assert updates(master) == {}


def test_another_form_of_a_vat_number_or_of_a_legal_form_is_no_change(tmp_path):
    fields = {"name": "business_name", "vat": {"type": "identifier", "issuer": "vat"}, "country": "country"}
    firm = {
        "fields": fields,
        "matching": {"rules": [{"name": "same number", "when": {"vat": "exact"}, "then": "merge"}]},
        "survivorship": {"systems": ["registry", "crm"]},
    }
    config = {
        "entity_types": {"firm": firm},
        "systems": {"crm": {}, "registry": {}},
        "sources": {"crm": {"system": "crm", "entity_type": "firm", "path": "crm.csv", "id": "NO"}},
    }
    (tmp_path / "mdm.yaml").write_text(yaml.safe_dump(config))
    golden = {"name": "Kowal Stal SA", "vat": "PL0630638773", "country": "PL"}
    with MasterIndex(tmp_path) as master:
        euid = master["firm"].put("registry", "r1", golden).euid
        typed = {"name": "Kowal Stal S.A.", "vat": "063-063-87-73", "country": "Polska"}
        assert master["firm"].put("crm", "1", typed).euid == euid
        assert updates(master) == {}
        master["firm"].put("crm", "1", typed | {"name": "Kowal Stal"})
        assert [updates(master)["1"][name] for name in ("changed_columns", "vat")] == ["name", typed["vat"]]
