import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdm.model.access import Caller
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.services.access.masks import MASK, Mask, hidden_fields
from mdm.services.hub import Hub

CODE = "7301-5528"
CONFIG = HubConfig.model_validate(
    {
        "entity_types": {
            "person": {
                "fields": {"name": "given_name", "ssn": "identifier", "phone": "phone"},
                "children": {"cards": {"fields": {"kind": "code", "number": "identifier"}}},
            },
            "product": {"template": "product"},
        },
        "systems": {"lab": {}},
        "sources": {
            "lab": {"system": "lab", "entity_type": "person", "path": "lab.csv", "id": "ID"}
            | {"fields": {"name": "First", "ssn": "Tax No", "phone": "Tel"}}
        },
    }
)


def readers_mask(reads_notes=False):
    return Mask(CONFIG, "person", hidden_fields(CONFIG, "person", Caller("r", "reader").grants), False, reads_notes)


def test_fields_child_rows_lists_and_forgotten_fields_are_masked():
    values = {"name": "Al", "ssn": ["1", "2"], "phone": None, "cards": [{"kind": "x", "number": "3"}], "old": "4"}
    masked = {"name": "Al", "ssn": [MASK, MASK], "phone": None, "cards": [{"kind": "x", "number": MASK}], "old": MASK}
    assert readers_mask().values(values) == masked
    assert readers_mask().restore(masked | {"name": "Bo"}, values) == values | {"name": "Bo"}


def test_a_raw_row_is_masked_by_what_its_columns_feed():
    row = {"ID": "123456789", "First": "Al 212 34 5671", "TAX_NO": "1", "Tel": "9374612278", "Notes": "HIV", "x": ""}
    assert readers_mask().row("lab", row) == row | {"First": f"Al {MASK}", "TAX_NO": MASK, "Notes": MASK}


@given(st.from_regex(r"[1-9][0-9]{2}[- ./\u2013]{0,3}[0-9]{2}[- ./\u2013]{0,3}[0-9]{4,9}", fullmatch=True))
def test_a_note_keeps_its_euids_and_loses_other_long_numbers(number):
    shown = readers_mask(reads_notes=True).text(f"see 0000012344, 0000012351, not {number}.")
    assert shown == f"see 0000012344, 0000012351, not {MASK}."


def test_a_role_that_has_anything_masked_is_shown_no_note(door, configure):
    world, note = door.world, "born on the fourteenth of March"
    roles = {"clerk": {"permissions": ["read", "report"], "sees": "all", "hides": ["born"]}}
    configure(world, access={"roles": roles | {"trusted": roles["clerk"] | {"reads_notes": True}}})
    number, euid = world.index.deactivate("a", "0x", reason=note).transaction_id, world.euid("a/0")
    pages = (world.page("a/0"), f"/transactions/person/{number}")
    for role, is_shown in (("reader", False), ("clerk", False), ("trusted", True), ("steward", True)):
        user, program = door.user(role), door.program(role)
        answers = [*map(user.get, pages), *map(program.get, (f"/entities/{euid}/history", f"/transactions/{number}"))]
        answers += [user.get(f"/reports/deactivations?format={form}") for form in ("page", "csv") if role != "reader"]
        assert {(answer.status_code, note in answer.text) for answer in answers} == {(200, is_shown)}, role


def test_the_reason_of_a_legal_hold_is_a_note_too(door, configure):
    configure(door.world, access={"roles": {"officer": {"permissions": ["read", "erase"]}}})
    door.program("admin").post(f"/entities/{door.world.euid('a/0')}/legal-holds", json={"reason": "Born 3/14/61"})
    for role, reason in (("officer", MASK), ("admin", "Born 3/14/61")):
        assert door.program(role).get("/legal-holds").json()["legal_holds"][0]["reason"] == reason


def test_the_hubs_own_reasons_are_not_masked():
    reasons = [
        {"kind": "load", "actor": "ops", "reason": "Initial load"},
        {"kind": "put", "actor": "sync:lab", "reason": "Sync run 3"},
        {"euid_a": "1", "reason": "given names differ"},
    ]
    assert readers_mask().view(reasons) == reasons


def test_a_barcode_is_no_secret():
    assert not hidden_fields(CONFIG, "product", Caller("r", "reader").grants)


def test_the_api_shows_a_value_only_to_a_role_that_may_see_it_and_audits_that(door):
    assert door.program("reader", "portal").get("/records/a/0").json()["values"]["code"] == MASK
    assert door.program("steward", "desk").get("/records/a/0").json()["values"]["code"] == CODE
    lines = [
        (entry.actor, entry.action, entry.what)
        for entry in door.log(euids=[door.world.euid("a/0")])
        if entry.via == "api"
    ]
    assert lines == [("desk", "reveal", "view: code"), ("portal", "view", None)]


def test_a_page_is_revealed_once_and_only_to_a_role_that_may(door):
    address, steward, reader = door.world.page("a/0"), door.user("steward", name="sam"), door.user("reader")
    assert steward.post("/reveal", data={"next": address}).headers["location"] == address
    assert CODE not in steward.get("/search?q=Marguerite").text
    assert CODE in steward.get(address).text
    assert CODE not in steward.get(address).text
    assert CODE not in reader.post("/reveal", data={"next": address}, follow_redirects=True).text
    (line,) = door.log(action="reveal")
    assert (line.actor, line.what) == ("sam", "view: code")
    assert door.world.euid("a/0") in line.euids


def test_a_hubs_own_role_grants_fields_and_cannot_search_by_those_it_hides(door, configure):
    clerk = {"permissions": ["read"], "sees": ["person:code"], "hides": ["born"]}
    configure(door.world, access={"roles": {"clerk": clerk, "steward": {"sees": []}}})
    program = door.program("clerk")
    values = program.get("/records/a/0").json()["values"]
    assert (values["code"], values["born"], values["name"]) == (CODE, MASK, "Marguerite")
    assert program.post("/search", json={"fields": {"born": "1961-03-14"}}).status_code == 403
    assert program.post("/search", json={"q": "1961-03-14"}).json()["total"] == 0
    assert door.program("reader").post("/search", json={"q": "1961-03-14"}).json()["total"] == 1
    assert door.program("steward").get("/records/a/0").json()["values"]["code"] == MASK
    assert door.user("clerk").get("/").status_code == 200
    configure(door.world, access={})
    assert program.get("/records/a/0").status_code == 403


def test_a_mask_that_is_sent_back_does_not_overwrite_the_value(door):
    writer = door.program("writer")
    assert writer.put("/records/a/0", json=writer.get("/records/a/0").json()["values"]).status_code == 422
    assert door.world.record("a/0").values["code"] == CODE


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"access": {"roles": {"clerk": {"permissions": ["read"], "sees": ["cod"]}}}}, "Did you mean 'code'"),
        ({"access": {"roles": {"clerk": {"sees": ["code"]}}}}, "needs permissions"),
        ({"access": {"roles": {"feed": {"permissions": ["write"]}}}}, "needs 'read' too"),
        ({"access": {"roles": {"admin": {"permissions": ["read"]}}}}, "must keep"),
        ({"access": {"oidc": {"issuer": "http://id.test", "client_id": "x", "groups": {"a": "admin"}}}}, "https://"),
        ({"access": {"oidc": {"issuer": "https://id.test", "client_id": "x", "groups": {"a": "boss"}}}}, "no role"),
        ({"alerts": [{"measure": "duplicate_rate", "above": 5}]}, "5% is 0.05"),
        ({"alerts": [{"measure": "queued"}]}, "'above' or 'below'"),
    ],
)
def test_a_wrong_setting_is_named(people, configure, sections, message):
    configure(people, **sections)
    with pytest.raises(ConfigError, match=message):
        Hub.open(people.folder)
