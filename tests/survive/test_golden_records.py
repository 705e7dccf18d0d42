from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.standardize import Standardizer, infer_conventions
from mdm.survive.bulk import golden_records
from mdm.survive.groups import plan_groups
from mdm.survive.single import Lock, golden_record

FIELDS = {
    "first": "given_name",
    "middle": "middle_name",
    "last": "family_name",
    "born": "birth_date",
    "ssn": {"type": "identifier", "issuer": "ssn"},
    "line": "address",
    "city": "city",
    "phone": "phone",
    "blood": {"type": "code", "match": False},
}
SCHEMA = {
    "_entity_id": pl.Int64,
    "_record_id": pl.Int64,
    "_received_at": pl.Datetime("us", "UTC"),
    "updated_at": pl.Datetime("us", "UTC"),
    **dict.fromkeys(["system", "local_id", *FIELDS], pl.String),
    "aliases": pl.List(pl.Struct({"kind": pl.String, "alias": pl.String})),
}


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


def configure(survivorship):
    person = {
        "fields": FIELDS,
        "children": {"aliases": {"fields": {"kind": "code", "alias": "person_name"}, "subtype": "kind"}},
        "survivorship": survivorship,
    }
    return HubConfig.model_validate(
        {"locale": "us", "entity_types": {"person": person}, "systems": {name: {} for name in "abc"}}
    )


def survive(rows, locks=None, **survivorship):
    """Each entity's golden record, once the bulk and single paths have agreed on it."""
    usual = {"_entity_id": 1, "_received_at": day(15), "system": "a"}
    rows = [usual | {"_record_id": number, "local_id": str(number)} | row for number, row in enumerate(rows, 1)]
    config, frame = configure(survivorship), pl.DataFrame(rows, SCHEMA)
    groups = plan_groups(config, "person")
    standardizer = Standardizer(config, infer_conventions(frame, config.entity_types["person"], config))
    results = []
    for entity, values, origins in golden_records(
        frame.sort("_record_id", descending=True), groups, standardizer
    ).rows():
        members = [row for row in rows if row["_entity_id"] == entity]
        single = golden_record(members, groups, standardizer)
        assert (single.values, single.origins) == (values, origins)
        results.append(golden_record(members, groups, standardizer, locks))
    return results


def last_of_several(candidates):
    return candidates[-1] if len(candidates) > 2 else None


@pytest.fixture(autouse=True)
def _plugin(monkeypatch):
    monkeypatch.setattr("mdm.survive.plugins.load_plugin", lambda group, name: last_of_several)


BLOOD = [
    {"blood": "A", "system": "c"},
    {"blood": "A", "system": "c", "updated_at": day(1)},
    {"blood": "AB-", "system": "a", "updated_at": day(2)},
    {"blood": "B", "system": "b", "updated_at": day(3)},
    {"blood": "O", "system": "a", "updated_at": day(4)},
    {"blood": None, "system": "b", "updated_at": day(28)},
]


@pytest.mark.parametrize(
    ("rule", "value", "record"),
    [
        ("most_frequent", "A", 1),
        ("most_complete", "AB-", 3),
        ("system_priority", "B", 4),
        ("most_recent_at_source", "O", 5),
        ("most_recent", "A", 1),
        ("own:rule", "A", 2),
    ],
)
def test_each_rule_picks_its_value_and_names_the_record(rule, value, record):
    (golden,) = survive(BLOOD, fields={"blood": {"rules": rule, "systems": ["b"]}})
    assert golden.values["blood"] == value
    assert golden.origins["blood"] == {"rule": rule, "records": [record]}


def test_an_address_survives_whole():
    (golden,) = survive([{"line": "1 Elm St", "city": "Erie"}, {"line": "9 Oak Rd", "updated_at": day(2)}])
    assert (golden.values["line"], golden.values["city"]) == ("9 Oak Rd", None)


def test_a_group_of_ones_own_comes_from_one_record():
    rows = [{"blood": "A", "phone": "6142224466"}, {"blood": "B", "updated_at": day(20)}]
    (golden,) = survive(rows, fields={"card": {"fields": ["blood", "phone"], "rules": "most_recent"}})
    assert (golden.values["blood"], golden.values["phone"]) == ("B", None)


def test_the_fullest_name_that_others_bear_out_survives():
    names = [("Jhon", "Albert", "Smith"), ("John", None, "Smith"), ("John", "A", "Smith"), ("JOHN", None, "SMITH")]
    (golden,) = survive([dict(zip(("first", "middle", "last"), name, strict=True)) for name in names])
    assert (golden.values["first"], golden.values["middle"]) == ("John", "A")


@pytest.mark.parametrize(
    ("fuller", "middle"),
    [
        (["Paige Kofron"], "Paige"),
        (["Paige Kofrom"], "P"),
        (["Rose Kofron"], "P"),
        (["Paige Kofron", "Pia Kofron"], "P"),
    ],
)
def test_initials_bear_out_the_name_that_they_stand_for(fuller, middle):
    names = [name.split() for name in ["P Kofron"] * 3 + fuller]
    (golden,) = survive([{"first": "Diana", "middle": first, "last": last} for first, last in names])
    assert (golden.values["middle"], golden.values["last"]) == (middle, "Kofron")


def test_placeholders_and_impossible_dates_lose_however_frequent():
    poor = {"ssn": "000-00-0000", "born": "1978-12-37"}
    (golden,) = survive([poor, poor, {"ssn": "484-59-0415", "born": "1978-12-27"}])
    assert (golden.values["ssn"], golden.origins["ssn"]["rule"]) == ("484-59-0415", "not_placeholder")
    assert (golden.values["born"], golden.origins["born"]["rule"]) == ("1978-12-27", "valid")


def test_two_spellings_of_a_value_count_as_one():
    (golden,) = survive([{"born": "1961-08-04"}, {"born": "03/04/1961"}, {"born": "March 4, 1961"}])
    assert (golden.values["born"], golden.origins["born"]) == ("1961-03-04", {"rule": "most_frequent", "records": [2]})


@pytest.mark.parametrize("name", ["MacDonald", "Jägersmann", "Öztürk", "Петров"])
def test_a_name_in_its_owners_letters_beats_the_same_in_capitals(name):
    (golden,) = survive([{"last": name.upper()}, {"last": name}])
    assert (golden.values["last"], golden.origins["person_name"]["rule"]) == (name, "mixed_case")


@pytest.mark.parametrize(
    ("as_typed", "values"),
    [
        ([], ["Ann", "Lee", "1961-03-04", "Bo Lee"]),
        (["born", "last"], ["Ann", "LEE", "3/4/1961", "Bo Lee"]),
        (["person_name", "aliases"], ["ANN", "LEE", "1961-03-04", "BO LEE"]),
        ("all", ["ANN", "LEE", "3/4/1961", "BO LEE"]),
    ],
)
def test_a_hub_can_ask_for_values_as_typed(as_typed, values):
    row = {"first": "ANN", "last": "LEE", "born": "3/4/1961", "aliases": [{"kind": None, "alias": "BO LEE"}]}
    (golden,) = survive([row], as_typed=as_typed)
    assert [*map(golden.values.get, ("first", "last", "born")), golden.values["aliases"][0]["alias"]] == values


def test_one_record_may_be_in_several_states_of_its_entity():
    states = [["ANN LEE"], ["NAN LEE"], ["ANN LEE", "NAN LEE"]]
    rows = [
        {"_entity_id": state, "_record_id": 7, "aliases": [{"kind": None, "alias": alias} for alias in aliases]}
        for state, aliases in enumerate(states)
    ]
    found = [[row["alias"].upper() for row in golden.values["aliases"]] for golden in survive(rows)]
    assert found == states


def test_a_union_keeps_each_distinct_value_with_its_record():
    ann, nan = {"kind": "birth", "alias": "Ann Lee"}, {"kind": None, "alias": "Nan Lee"}
    rows = [
        {"phone": "614-222-4466", "blood": "A", "aliases": [ann]},
        {"phone": "(614) 222 4466", "blood": "A-", "aliases": [ann | {"alias": "ANN LEE"}, nan]},
    ]
    (golden,) = survive(rows, default="union")
    assert [golden.values[name] for name in ("phone", "blood", "aliases")] == [
        ["(614) 222-4466"],
        ["A", "A-"],
        [ann, nan],
    ]
    assert golden.origins["aliases"] == {"rule": "union", "records": [1, 2]}


@pytest.mark.parametrize(
    ("source", "value", "rule"), [(None, "O", "locked"), (1, "O", "locked"), (9, "A", "only_value")]
)
def test_a_lock_holds_until_its_record_leaves(source, value, rule):
    (golden,) = survive([{"blood": "A"}], locks={"blood": Lock({"blood": "O"}, source)})
    assert (golden.values["blood"], golden.origins["blood"]["rule"]) == (value, rule)


@pytest.mark.parametrize(
    ("survivorship", "message"),
    [
        ({"default": "newest"}, "Choose from system_priority"),
        ({"default": ["union", "valid"]}, "cannot be listed"),
        ({"default": "system_priority"}, "needs `systems`"),
        ({"systems": ["z"]}, "no system 'z'"),
        ({"fields": {"adress": "union"}}, "Did you mean 'address'"),
        ({"as_typed": "phones"}, "Did you mean 'phone'"),
        ({"fields": {"city": "union", "place": {"fields": ["city"]}}}, "two groups"),
    ],
)
def test_a_mistake_is_explained(survivorship, message):
    with pytest.raises(ValidationError, match=message):
        configure(survivorship)


def maybe(*values):
    return st.sampled_from([None, *values])


RULE = st.sampled_from(
    [
        "system_priority",
        "most_recent",
        "most_recent_at_source",
        "most_frequent",
        "most_agreed",
        "most_complete",
        "valid",
        "mixed_case",
        "own:rule",
    ]
)
RULES = st.just("union") | st.lists(RULE, max_size=3)
ALIAS = st.fixed_dictionaries({"kind": maybe("birth"), "alias": maybe("Ann Lee", "ann lee.", "Bo")})
ROW = st.fixed_dictionaries(
    {
        "_entity_id": st.integers(1, 3),
        "_received_at": st.sampled_from([day(2), day(5)]),
        "updated_at": maybe(day(1), day(2), day(9)),
        "system": st.sampled_from("abc"),
        "first": maybe("Zoë", "ZOË", "Zo-e", "Unknown", "."),
        "middle": maybe("A", "Ann", "Abe"),
        "last": maybe("O'Neil", "ONeil", "Ng"),
        "born": maybe("1980-01-02", "1/2/1980", "1980-13-45", "1900-01-01"),
        "ssn": maybe("484-59-0415", "484590415", "999-99-9999", "666-12-3456"),
        "line": maybe("1 Elm St", "1 ELM ST.", "homeless", "1 Elm St, Erie, PA 16501"),
        "city": maybe("Erie", "Akron"),
        "phone": maybe("614 222 4466", "+16142224466", "N/A"),
        "blood": maybe("A", "A-", "a"),
        "aliases": st.none() | st.lists(ALIAS, max_size=2),
    }
)


@given(
    st.lists(ROW, min_size=1, max_size=14),
    RULES,
    st.dictionaries(st.sampled_from(["person_name", "middle", "address", "ssn", "aliases"]), RULES),
    st.lists(st.sampled_from("abc"), min_size=1, unique=True),
    st.sampled_from([[], "all"]),
)
def test_bulk_and_single_agree_and_every_value_is_its_origins(rows, default, fields, systems, as_typed):
    groups = plan_groups(configure({"default": default, "fields": fields, "systems": systems}), "person")
    for golden in survive(rows, default=default, fields=fields, systems=systems, as_typed=as_typed):
        for group in groups:
            if as_typed and (origin := golden.origins[group.name]) and not (group.is_union or group.is_child):
                source = rows[origin["records"][0] - 1]
                assert [golden.values[name] for name in group.fields] == [source[name] for name in group.fields]


def test_a_plug_in_that_fails_does_not_quote_a_value(monkeypatch):
    monkeypatch.setattr("mdm.survive.plugins.load_plugin", lambda *_: lambda rows: int(rows[0].values["blood"]))
    with pytest.raises(ConfigError, match=r"'own:rule' raised ValueError in test_golden_records.py, line \d+\.$"):
        survive(BLOOD, default="own:rule")
