"""Households and other groups: who is in one, and that every way of asking agrees."""

from datetime import UTC, datetime

import polars as pl
import pytest
import yaml
from starlette.testclient import TestClient

from mdm.api import MasterIndex
from mdm.api.app import create_app
from mdm.interfaces.export.tables import export_frames
from mdm.interfaces.queries.asking import ask
from mdm.interfaces.queries.errors import QueryError
from mdm.model.access import Caller
from mdm.model.errors import ConfigError
from mdm.model.queries import Query
from mdm.services.access.audit_search import whole_log
from mdm.services.access.masks import MASK
from mdm.services.access.tokens import create_token
from mdm.services.hub import Hub
from mdm.store.audit_queries import Mention, Person, Question

PERSON = {
    "given": "given_name", "family": "family_name", "street": "address", "town": "city", "zip": "postcode",
    "card": {"type": "identifier", "issuer": "card"}, "remark": {"type": "string", "match": False},
}  # fmt: skip
SITES = {"fields": {"use": "code", "line": "address", "zip": "postcode"}, "subtype": "use"}
CONFIG = {
    "locale": "us",
    "entity_types": {
        "person": {"fields": PERSON, "matching": {"match_threshold": {"weight": 500}}},
        "firm": {
            "fields": {"name": "business_name"},
            "children": {"sites": SITES},
            "matching": {"match_threshold": {"weight": 500}},
        },
    },
    "systems": {"a": {}},
    "access": {"roles": {"clerk": {"permissions": ["read"], "hides": ["street"]}}},
    "groupings": {
        "family": {"entity_type": "person", "same": ["address", "family_name"]},
        "company": {"entity_type": "firm", "same": "name"},
        "site": {"entity_type": "firm", "subtype": "Works"},
    },
}
# The letter of a local id is the household that is wanted.
PEOPLE = {
    "a1": ("Oakhollow", "12 Tanner Street", "01852"),
    "a2": ("Quill", "12 TANNER ST", "01852-1234"),
    "a3": ("Oakhollow", "12 Tannre St", "01852"),  # Mistyped, and of the family.
    "b1": ("Vaster", "12 Tanner Avenue", "01852"),  # Alike, and a stranger.
    "c1": ("Oakhollow", "14 Tanner Street", "01852"),
    "d1": ("Oakhollow", "12 Tanner Street", "46802"),
    "e1": ("Wren", "5 Kiln Rd Apt 1", "48910"),
    "e2": ("Zell", "5 Kiln Road #1", "48910"),
    "e3": ("Wren", "5 Kiln Road", "48910"),  # The only Wrens are in 1.
    "f1": ("Bright", "5 Kiln Rd Apt 2", "48910"),
    "g1": ("Bright", "5 Kiln Rd Apt 3", "48910"),
    "h1": ("Bright", "5 Kiln Rd", "48910"),  # Either flat, so neither.
    "i1": ("Moss", "5 Kiln Rd", "48910"),
    "j1": ("Fell", "Homeless", "45402"),
    "k1": ("Fell", "Homeless", "45402"),
    "l1": ("Fell", "Ferry Lane", "45402"),
    "m1": ("Fell", "Ferry Lane", "45402"),
    "n1": ("Marsh", "PO Box 7", "16502"),
    "n2": ("Reed", "P.O. Box 7", "16502"),
    "o1": ("Lark", "9 Lock St, Erie, PA", None),
    "o2": ("Finch", "9 Lock Street, Erie, PA", None),
    "p1": ("Lark", "9 Lock St", None),
    "q1": ("Lark", "9 Lock St", None),
}
RESIDENTS = {
    f"r{n}": (f"Res{'abcdefghijk'[n]}", "64 Foundry Way" if n < 9 else "64 Foundry", "44121") for n in range(11)
}


def put(master, people):
    answers = master["person"].batch(
        {
            "system": "a", "local_id": name, "layout": "fields",
            "values": {"given": name, "family": family, "street": street, "zip": code, "card": f"7301-{name}"},
        }
        for name, (family, street, code) in people.items()
    )  # fmt: skip
    return {name: answer.euid for name, answer in zip(people, answers, strict=True)}


def write_hub(folder, **changes):
    (folder / "mdm.yaml").write_text(yaml.safe_dump(CONFIG | changes, sort_keys=False))
    return folder


def exported(hub, grouping):
    return pl.concat(export_frames(hub, "groups")).filter(grouping=grouping)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    with MasterIndex(write_hub(tmp_path_factory.mktemp("town"))) as master:
        yield master, put(master, PEOPLE | RESIDENTS)


def members(master, euid, entity_type="person"):
    return {group.grouping: [member.euid for member in group.members] for group in master[entity_type].groups(euid)}


def test_a_household_is_those_behind_one_door(town):
    master, euids = town
    table = exported(master.hub, "household")
    for name in PEOPLE:
        wanted = sorted(euids[person] for person in PEOPLE if person[0] == name[0])
        assert members(master, euids[name])["household"] == wanted, name
        assert table.filter(euid=euids[name]).row(0)[:5] == ("household", euids[name], wanted[0], len(wanted), False)
    assert members(master, euids["a1"])["family"] == [euids["a1"], euids["a3"]]


def test_a_care_home_is_no_household_however_it_is_spelt(town):
    master, euids = town
    crowded = exported(master.hub, "household").filter("crowded")
    assert crowded["euid"].to_list() == crowded["group_id"].to_list() == [euids[name] for name in RESIDENTS]
    household = master["person"].groups(euids["r10"])[0]
    assert (household.crowded, len(household.members)) == (True, 1)


def test_the_api_masks_and_audits_the_members(town):
    master, euids = town

    def groups(role):
        token = create_token(master.hub, role, role)
        with TestClient(create_app(master), headers={"Authorization": f"Bearer {token}"}) as client:
            return client.get(f"/api/v1/person/entities/{euids['a1']}/groups").json()["groups"]

    assert [member["golden"]["card"] for member in groups("reader")[0]["members"]] == [MASK] * 3
    question = Question([Person([Mention(euids["a2"])])])
    assert "reader" in {entry.actor for entry in whole_log(master.access.log, question)}
    assert groups("clerk") == []


def test_a_query_can_join_groups_unless_their_fields_are_hidden(town):
    master, euids = town
    query = Query(sql=f"SELECT family FROM person JOIN person_household USING (euid) WHERE group_id = '{euids['n1']}'")
    result = ask(master.live.database, master.access, Caller("ann", "reader"), query, {})
    assert sorted(result.rows["family"]) == ["Marsh", "Reed"]
    clerk = Caller("cy", "clerk", known_roles=master.hub.config.access.grants)
    with pytest.raises(QueryError, match="rests on street"):
        ask(master.live.database, master.access, clerk, query, {})


def test_groups_follow_moves_locks_and_erasures(tmp_path):
    with MasterIndex(write_hub(tmp_path)) as master:
        people = master["person"]
        a, b, c = put(master, {name: PEOPLE[name] for name in ("a1", "a2", "c1")}).values()
        assert members(master, b)["household"] == [a, b]
        people.do("lock", euid=c, group="address", values={"street": "12 Tanner St", "zip": "01852"})
        assert members(master, b)["household"] == [a, b, c]
        people.erase(a)
        assert master["person"].groups(c)[0].group_id == b
        put(master, {"a2": ("Quill", "3 Mill Lane", "01852")})
        assert members(master, c)["household"] == [c]
        people.deactivate("a", "a2")
        assert members(master, b) == {}


def test_firms_are_grouped_by_name_and_by_one_sort_of_address(town):
    master, _ = town
    works, post = (
        {"use": "works", "line": "1 Dock Rd", "zip": "01852"},
        {"use": "post", "line": "2 Bay St", "zip": "01852"},
    )
    firms = [("Norvo Ltd", [post, works]), ("NORVO LIMITED", [post]), ("Trelling Inc", [works])]
    a, b, c = (
        master["firm"].do("put", system="a", local_id=name, values={"name": name, "sites": sites}, layout="fields").euid
        for name, sites in firms
    )
    assert members(master, a, "firm") == {"site": [a, c], "company": [a, b]}
    assert exported(master.hub, "site")["group_id"].to_list() == [a, a, b]


def test_of_several_addresses_the_newest_counts(tmp_path):
    with MasterIndex(write_hub(tmp_path)) as master:
        firms, euids = master["firm"], []
        for name, line, year in (("Norvo", "1 Old St", 2020), ("Norvo", "2 New St", 2024), ("Ash", "1 Old St", 2024),
                                 ("Elm", "2 New St", 2024)):  # fmt: skip
            values = {"name": name, "sites": [{"use": "works", "line": line, "zip": "01852"}]}
            about = {"system": "a", "local_id": name + line, "updated_at": datetime(year, 1, 1, tzinfo=UTC)}
            euids.append(firms.do("put", **about, values=values, layout="fields").euid)
        firms.merge(*euids[:2])
        assert members(master, euids[1], "firm")["site"] == [euids[0], euids[3]]


def test_one_entity_is_in_the_group_that_the_export_gives_it(loaded_hub, editing):
    with editing(loaded_hub.folder) as config:
        config["database"] = loaded_hub.database_url
    with MasterIndex(loaded_hub.folder) as master:
        table = exported(master.hub, "household")
        assert table.filter(pl.col("size") > 1).height > table.height / 3
        for euid, group_id in table.sample(25, seed=1).select("euid", "group_id").rows():
            assert members(master, euid)["household"] == table.filter(group_id=group_id)["euid"].to_list()


@pytest.mark.parametrize(
    ("grouping", "words"),
    [
        ({}, "needs the setting 'entity_type'"),
        ({"entity_type": "person", "same": "famly"}, "Did you mean 'family'"),
        ({"entity_type": "person", "same": "remark"}, "no matched field"),
        ({"entity_type": "person", "same": ["street", "unit"]}, "takes one"),
        ({"entity_type": "person", "subtype": "home"}, "has a subtype"),
    ],
)
def test_a_grouping_that_cannot_work_is_refused(tmp_path, grouping, words):
    with pytest.raises(ConfigError, match=words):
        Hub.open(write_hub(tmp_path, groupings={"mine": grouping}))
