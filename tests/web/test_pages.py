"""What the pages show and hide, and what they make of bad input."""

import re
from types import SimpleNamespace

import pytest

from mdm.api import MasterIndex
from mdm.model.config import HubConfig
from mdm.services.access.masks import MASK
from mdm.standardize import Conventions, Standardizer
from mdm.stewardship.review.differences import Differ
from mdm.survive.groups import plan_groups
from mdm.survive.single import spelt
from mdm.web.wording import details_of


def test_only_differences_of_meaning_are_marked(people):
    rules = people.master.live.rules("person")
    a = {
        "name": "FATIMA",
        "born": "03/14/1961",
        "street": "12 TANNER ST",
        "hint": "N/A",
        "code": "1234",
        "zip": "01852",
    }
    b = {"name": "Fatema", "born": "1961-03-14", "street": "12 Tanner Street", "hint": "f@mail.test", "code": "1284"}
    differ = Differ(rules.model.spec, rules.standardizer, lambda values: {**values, "code": MASK})
    rows = {row.name: row for row in differ.rows([[("a", a)], [("b", b)]])}
    assert {name: row.agreement for name, row in rows.items()} == {
        "name": "different", "born": "same", "street": "same", "hint": "alone", "code": "different", "zip": "alone",
    }  # fmt: skip
    assert rows["name"].cells[1][0].pieces == [("Fat", False), ("e", True), ("ma", False)]
    assert rows["code"].cells[0][0].pieces == [(MASK, True)]


def test_a_value_that_lacks_a_part_or_differs_all_over_is_marked_whole(people):
    rules = people.master.live.rules("person")
    one, other = (
        {"street": "12 Tanner Row.", "remark": "(702) 734-0410"},
        {"street": "12 Tanner Row #2", "remark": "(702) 382-1600"},
    )
    rows = Differ(rules.model.spec, rules.standardizer, dict).rows([[("a", one)], [("a", other)]])
    assert [row.cells[0][0].pieces for row in rows] == [[(text, True)] for text in one.values()]


def test_child_rows_that_differ_only_in_spelling_are_not_marked():
    homes = {"fields": {"street": "address", "country": "country"}}
    config = HubConfig.model_validate(
        {"entity_types": {"firm": {"fields": {"name": "string"}, "children": {"homes": homes}}}}
    )
    differ = Differ(config.entity_types["firm"], Standardizer(config, Conventions()), dict)
    columns = [
        [(None, {"homes": [{"street": street, "country": country}]})]
        for street, country in (("12 TANNER ST", "AUS"), ("12 Tanner Street", "AU"), ("12 Tanner Street", "AT"))
    ]
    assert [differ.rows(pair)[0].agreement for pair in (columns[:2], columns[1:])] == ["same", "different"]


def test_no_single_key_merges_strangers(people, client):
    ann = client(people.master, "ann")
    strangers, alike = (ann.get(f"/compare?item={people.euid('a/1')}&item={people.euid(b)}") for b in ("a/2", "b/1"))
    assert "Merge anyway" in strangers.text
    assert 'data-key="m"' not in strangers.text
    assert 'data-key="m"' in alike.text


def test_the_menu_and_the_search_box_keep_to_the_entity_type(people, client, editing):
    with editing(people.folder) as config:
        config["entity_types"]["product"] = {"fields": {"name": "text"}}
    page = client(people.master, "ann").get("/compare?type=product").text
    assert 'href="/review?type=product"' in page
    assert re.search(r'action="/search">\s*<input type="hidden" name="type" value="product">', page)


def test_an_erasure_is_in_the_audit_filter_and_cannot_be_taken_back(people, client):
    people.master.access.accounts.create("ada", ["admin"])
    people.master["person"].erase(euid := people.euid("a/0"))
    ada = client(people.master, "ada")
    log = ada.get("/audit?action=erase").text
    assert '<option value="erase" selected>' in log
    assert euid in log
    erasure = ada.get(re.search(r"/transactions/person/\d+", log)[0]).text
    assert "Erased" in erasure
    assert "Take it back" not in erasure


def test_a_masked_value_is_on_no_page_until_it_is_revealed(people, client):
    people.put("a/1", 1, hint="hint1@mail.test", code="7301-5529")
    people.reject_a_row()
    people.kill_a_letter()
    ann, entity = client(people.master, "ann"), people.page("a/0")
    written = people.record("a/0").transaction_id
    doubt = next(
        duplicate
        for duplicate in people.index.potential_duplicates()
        if people.euid("a/1") in (duplicate.euid_a, duplicate.euid_b)
    )
    for address in (
        entity, f"{entity}/locks/code", f"{entity}/split?item=b/0", "/compare?item=a/0&item=a/1",
        f"/review/cases/{doubt.duplicate_id}", "/review/cases/1?kind=assumed", f"/transactions/person/{written}",
        "/records/person/edit?item=a/0", "/rejects/1", "/dead-letters/1",
    ):  # fmt: skip
        masked = ann.get(address).text
        revealed = ann.post("/reveal", data={"next": address}).text
        secrets = ("7301-552", "9911-2233", "8844-6677")
        assert MASK in masked, address
        assert not any(secret in masked for secret in secrets), address
        assert any(secret in revealed for secret in secrets), address


def test_a_row_that_could_not_be_split_is_masked_whole_and_can_be_typed_in(people, client):
    people.reject_a_row('9,"Casimir,9911-2233')
    ann = client(people.master, "ann")
    assert "Casimir" not in ann.get("/rejects/1").text
    assert "Casimir" in ann.post("/reveal", data={"next": "/rejects/1"}).text
    assert ann.post("/rejects/1").status_code == 422
    assert "off the list" in ann.post("/rejects/1/discard").text


def test_a_reader_is_offered_nothing_that_changes_the_index(people, client):
    page = client(people.master, "rex").get(people.page("a/0")).text
    assert "Marguerite Oakhollow" in page
    assert not any(word in page for word in ("Edit", "Split off", "Deactivate", "/locks/", "Reveal", "/review"))


def test_adding_never_overwrites_and_warns_again_when_the_values_change(people, client):
    ann, form = client(people.master, "ann"), {"system": "a", "f.name": "Other", "f.code": "7301-5528"}
    assert "already has a record" in ann.post("/add", data=form | {"local_id": "0"}).text
    assert "may be in the index already" in ann.post("/add", data=form | {"local_id": "7", "warned": "old"}).text
    assert people.record("a/0").values["name"] == "Marguerite"
    assert len(people.entity("a/0").records) == 3


def test_the_household_is_related(people, client):
    people.put("b/7", 5, street="12 TANNER ROW", zip="01852")
    page = client(people.master, "rex").get(people.page("a/0")).text
    assert "Casimir Brightwater" in page
    assert "Same household" in page
    assert "Desmond" not in page


def test_bad_input_gets_a_page_that_says_what_is_wrong(people, client):
    ann, entity = client(people.master, "ann"), people.page("a/0")
    for address, form, status, words in (
        (f"{entity}?as_of=yesterday", None, 422, "Give the date as"),
        (f"{entity}?as_of=1990-01-01", None, 404, "had no active record"),
        (f"{entity}?page=9", None, 200, "Previous page"),
        (f"{entity}/split", None, 409, "Tick those that leave"),
        (f"{entity}/unmerge", None, 409, "not merged"),
        (f"{entity}/locks/none", None, 404, "no such group"),
        ("/review?least=much", None, 422, "least"),
        ("/review?type=planet", None, 404, "It has person"),
        (f"/review/cases/{10**30}", None, 422, "case_id"),
        ("/review/cases/99", None, 404, "no such case"),
        ("/review/approvals/5", None, 404, "no longer waits"),
        ("/compare?item=a/none&item=<b>", None, 404, "SYSTEM/LOCAL_ID"),
        ("/search?q=" + "x" * 400, None, 422, "at most"),
        ("/search?q=zzzzzz", None, 200, "add a record"),
        ("/review/bulk", {"cases": "1 two", "verdict": "same"}, 422, "Choose between"),
        ("/review/approvals", {"verdict": "approve"}, 422, "Choose between"),
        ("/review/cases/1/assign", {"assignee": "rex"}, 422, "no steward"),
        ("/review/cases/1", {"verdict": "same", "seen": "x"}, 422, "Reload"),
        ("/undo", {"token": "1-1-99999"}, 422, "can be undone"),
        ("/add", {"system": "a", "local_id": "7"}, 422, "at least one field"),
        ("/add", {"system": "none", "local_id": "7", "f.name": "Zed"}, 422, "no such system"),
        ("/records/person/merge", {"item": ["a/1", "b/1"], "keep": "a/1"}, 409, "of one system"),
    ):
        answer = ann.get(address) if form is None else ann.post(address, data=form)
        assert (answer.status_code, words in answer.text) == (status, True), address


@pytest.mark.parametrize("address", ["/review", "/review/approvals", "/search?q=x", "/rejects", "/dead-letters"])
def test_a_hub_with_nothing_in_it_says_what_to_do_next(tmp_path, client, address):
    (tmp_path / "mdm.yaml").write_text("entity_types: {firm: {template: organization}, item: {template: product}}\n")
    with MasterIndex(tmp_path) as master:
        master.access.accounts.create("ann", ["steward"])
        page = client(master, "ann").get(address).text
    assert 'class="empty"' in page
    assert "type=item" in page


def hub_of(**fields):
    return HubConfig.model_validate({"entity_types": {"person": {"fields": fields}}})


def test_a_whole_address_does_not_differ_from_the_golden_parts_cut_from_it():
    config = hub_of(address="address", city="city", region="region")
    standardizer, (group,) = Standardizer(config, Conventions()), plan_groups(config, "person")
    lines = ("9 OAK AVE, TACOMA, WA", "9 Oak Ave, Seattle, WA", "11 Oak Ave, Tacoma, WA")
    rows = Differ(config.entity_types["person"], standardizer, dict).against_golden(
        {"address": "9 Oak Ave", "city": "Tacoma", "region": "WA"},
        [("a", {"address": line}) for line in lines],
        lambda record: spelt(group, record, standardizer),
    )
    assert {value.text: value.differs for (value,) in rows[0].cells[1:]} == dict(
        zip(lines, (False, True, True), strict=True)
    )


def test_a_list_tells_namesakes_apart_by_one_address():
    parts = ("house_number", "street", "city")
    config = hub_of(
        **{f"work_{part}": {"type": part, "group": "work"} for part in parts}, **{part: part for part in parts}
    )
    work = {"work_house_number": "55", "work_street": "Dock Rd", "work_city": "Seattle"}
    home = {"house_number": "9", "street": "Oak Ave", "city": "Tacoma"}
    shown = SimpleNamespace(value=lambda _, value: value)
    assert [details_of(config.entity_types["person"], values, shown) for values in (work | home, work)] == [
        "9 Oak Ave · Tacoma",
        "55 Dock Rd · Seattle",
    ]


def test_the_dashboard_looks_again_by_itself_until_a_large_index_is_counted(people, client, monkeypatch):
    ann = client(people.master, "ann")
    with monkeypatch.context() as patch:
        patch.setattr("mdm.admin.reporting.keeper.Keeper.censuses", lambda *_: [])
        assert ann.get("/").headers["Refresh"] == "3"
    assert "Refresh" not in ann.get("/").headers


def test_the_dashboard_says_when_the_model_is_outgrown(people, client, monkeypatch):
    ann = client(people.master, "ann")
    assert "outgrown" not in ann.get("/").text
    monkeypatch.setattr("mdm.services.outgrown._LEAST_GAIN", 5)
    assert "9 records has outgrown" in ann.get("/").text
