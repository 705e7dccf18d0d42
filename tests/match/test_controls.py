"""The `matching` section of mdm.yaml."""

import math
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from mdm.match.answers import learn_from_answers
from mdm.match.labels import Labels
from mdm.model.errors import ConfigError, InputError
from mdm.services.matching.labels import asked_weight

FIELDS = {"first": "given_name", "last": "family_name", "born": "birth_date", "card": "code", "town": "string"}
PEOPLE = """
    id|first|last|born|card|town
    a1|Petra|Holloway|1974-03-21|K100|Ashby
    a2|Petra|Holloway|1974-03-21|K200|Ashby
    b1|Ignatius|Wrenfield|1958-10-30|K300|Corby
    b2|Basil|Wrenfeld|1931-01-15|K300|Derby
    c1|Lorcan|Smyth|1990-07-17|K400|Ely
    c2|Lorcan|Smith|1990-07-17|K500|Ely
"""


@pytest.fixture
def people(match):
    def run(**matching):
        return match(people=PEOPLE, entity={"fields": FIELDS, "matching": matching})

    return run


def by_hand(**weights):
    return {
        "prior_weight": 0,
        "match_threshold": {"weight": 1},
        "duplicate_threshold": {"weight": -50},
        "weights": weights,
    }


def weight_of(match, kind, a, b, **matching):
    entity = {"fields": {"x": kind}, "matching": {"keys": [{"parts": ["k"]}], **matching}}
    entity["fields"]["k"] = "code"
    entity["matching"]["weights"]["k"] = {"agreement": 0, "disagreement": 0}
    found = match(pair=f"id|x|k\na|{a}|k\nb|{b}|k", entity=entity)
    return (found.links if len(found.links) else found.review)["weight"].item()


def test_the_defaults(people):
    assert people().groups == {"a1 a2", "b1", "b2", "c1 c2"}


def test_thresholds_move_pairs_from_linked_to_review_to_nothing(people):
    strict = people(match_threshold={"weight": 200})
    assert len(strict.groups) == 6
    assert strict.reason("a1", "a2") == "below the match threshold"
    assert people(match_threshold={"weight": 200}, duplicate_threshold={"weight": 200}).review.is_empty()


@pytest.mark.parametrize(
    ("weights", "other", "expected"),
    [
        ({"m": 0.9, "u": 0.01}, "harbour", math.log2(90)),
        ({"m": 0.9, "u": 0.01}, "quay", math.log2(0.1 / 0.99)),
        ({"agreement": 8, "disagreement": -2}, "harbor", -2 + 10 * 0.8),
        ({"agreement": 8, "disagreement": -2, "curve": "steep"}, "harbor", -2 + 10 * 0.8**3),
        ({"agreement": 8, "disagreement": -2, "curve": "step"}, "harbor", 8),
        ({"levels": {"close": 3.5}}, "harbor", 3.5),
    ],
)
def test_given_weights_are_the_weights(match, weights, other, expected):
    assert weight_of(match, "string", "harbour", other, **by_hand(x=weights)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "name", "settings", "a", "b", "level"),
    [
        ("number", "x", {}, "100", "103", "close"),
        ("number", "x", {"parameters": {"scale": "absolute", "close": 1, "similar": 5}}, "100", "103", "similar"),
        ("date", "x", {"parameters": {"days": 30}}, "2020-03-28", "2020-04-15", "close"),
        ("date", "x", {}, "2020-03-28", "2020-04-15", "different"),
        ("coordinates", "coordinates", {}, "51.5007, -0.1246", "51.5015, -0.1246", "close"),
        ("string", "x", {"parameters": {"measure": "token_sort"}}, "red oak", "oak red", "close"),
        ("string", "x", {"comparator": "exact"}, "harbour", "harbor", "different"),
        ("address", "address", {"comparator": "string"}, "12 Elm St", "12 Elms Street", "close"),
        ("phone", "phone", {}, "312-555-0147", "555-0147", "typo"),
    ],
)
def test_comparators_and_their_parameters(match, kind, name, settings, a, b, level):
    matching = by_hand(**{name: {"levels": {level: 7.25}}}) | {"attributes": {name: settings}}
    assert weight_of(match, kind, a, b, **matching) == 7.25


def test_plug_in_comparators_and_keys(match, tmp_path):
    plugins = tmp_path / "rules.py"
    plugins.write_text(
        "def anagram(a, b): return float(sorted(a) == sorted(b))\ndef letters(a): return ''.join(sorted(a))\n"
    )
    matching = by_hand(x={"agreement": 9, "disagreement": -9}) | {
        "attributes": {"x": {"comparator": f"{plugins}:anagram"}},
        "keys": [[f"x:{plugins}:letters"]],
    }
    found = match(words="id|x\na|listen\nb|silent\nc|lister", entity={"fields": {"x": "string"}, "matching": matching})
    assert found.groups == {"a b", "c"}


def test_the_first_rule_that_holds_decides(people):
    same_card = {"name": "same card", "when": {"card": "exact", "person_name.family": "fuzzy"}, "then": "merge"}
    other_card = {"name": "other card", "when": {"card": "different", "person_name.family": "same"}, "then": "forbid"}
    alike = {"name": "alike", "when": {"town": "exact", "person_name.family": {"at_least": 0.85}}, "then": "review"}
    found = people(rules=[same_card, other_card, alike])
    assert found.groups == {"a1", "a2", "b1 b2", "c1", "c2"}
    assert found.links["rule"].to_list() == ["same card"]
    assert found.reason("a1", "a2") is None
    assert found.reason("c1", "c2") == "a rule asks for review"
    assert people(rules=[alike, other_card]).reason("a1", "a2") == "a rule asks for review"


def test_a_forbidding_rule_holds_across_a_bridge(match):
    rule = {"name": "other card", "when": {"card": "different"}, "then": "forbid"}
    found = match(
        people=PEOPLE + "a3|Petra|Holloway|1974-03-21||Ashby", entity={"fields": FIELDS, "matching": {"rules": [rule]}}
    )
    assert not found.together("a1", "a2")


def test_configured_keys_decide_who_is_compared(people):
    assert people(keys=[["person_name.family"]]).groups == {"a1 a2", "b1", "b2", "c1", "c2"}
    assert people(keys=[["person_name.family:soundex", "born:first4"]]).together("c1", "c2")
    assert people(keys=[["card"]], automatic_keys=True).together("c1", "c2")


def test_empty_keys_are_skipped_or_grouped(match):
    text = PEOPLE.replace("K100", "").replace("K200", "")
    for empty, linked in (("skip", False), ("group", True)):
        entity = {"fields": FIELDS, "matching": {"keys": [{"parts": ["card"], "empty": empty}]}}
        assert match(people=text, entity=entity).together("a1", "a2") == linked


@pytest.mark.parametrize("limit", [{"max_block": 10}, {"max_comparisons": 45}])
def test_an_oversized_block_is_split_and_reported(match, limit):
    rows = [
        f"{n}{copy}|Name{chr(97 + n % 26)}{chr(97 + n // 26)}|Smith|19{n + 10}-03-21|K{n}|Ely"
        for n in range(60)
        for copy in "ab"
    ]
    key = {"parts": ["person_name.family"], "split_by": ["card"], **limit}
    found = match(
        people="\n".join(["id|first|last|born|card|town", *rows]),
        entity={"fields": FIELDS, "matching": {"keys": [key]}},
    )
    assert (found.summary.pairs, found.summary.keys[0].split, found.summary.entities) == (60, 1, 60)


def test_wider_searches_compare_more_pairs(match, tmp_path):
    from random import Random

    random = Random(1)
    word = lambda: "".join(random.choices("abcdefghilmnorstu", k=6))  # noqa: E731
    rows = [
        f"{n}|{word()}|{word()}|19{random.randint(10, 99)}-03-{random.randint(13, 28)}|K{n}|Ely" for n in range(3000)
    ]
    text = "\n".join(["id|first|last|born|card|town", *rows])
    pairs = [
        match(people=text, entity={"fields": FIELDS, "matching": {"search": level}}).summary.pairs
        for level in ("narrow", "exhaustive")
    ]
    assert pairs[0] < pairs[1]


@pytest.mark.parametrize(("by_subtype", "expected"), [(False, {"a b c"}), (True, {"a c", "b"})])
def test_child_lists_match_in_any_combination_or_by_subtype(match, by_subtype, expected):
    entity = {
        "fields": {"note": {"type": "string", "match": False}},
        "children": {"phones": {"subtype": "use", "fields": {"use": "code", "number": "phone"}}},
        "matching": by_hand(phone={"agreement": 10, "disagreement": -3})
        | {"attributes": {"phone": {"by_subtype": by_subtype}}},
    }
    rows = [{"use": {"constant": use}, "number": use} for use in ("billing", "shipping")]
    text = """
        id|note|billing|shipping
        a||617-555-0101|617-555-0192
        b||617-555-0192|212-555-0163
        c||617-555-0101|413-555-0174"""
    assert match(firms=text, entity=entity, mappings={"children": {"phones": rows}}).groups == expected


def test_reference_and_duplicate_free_systems_never_merge_with_themselves(match):
    petra = (
        "id|first|last|born|card|town\n{0}1|Petra|Holloway|1974-03-21|K1|Ashby\n{0}2|Petra|Holloway|1974-03-21|K2|Ashby"
    )
    sources = {name: petra.format(name) for name in ("r", "s")} | {"w": petra.format("w").replace("K2", "K1")}
    entity = {"fields": FIELDS, "matching": {"weights": {"card": {"agreement": 6, "disagreement": -6}}}}
    unique = match(entity=entity, systems={"r": {"unique": True}, "s": {"unique": True}}, **sources)
    assert unique.groups == {"r1 s1 w1 w2", "r2 s2"}
    del sources["s"]
    assert match(entity=entity, systems={"r": {"reference": True}}, **sources).groups == {"r1 w1 w2", "r2"}
    two_lists = match(
        entity=entity, systems={name: {"reference": True} for name in "rs"}, r=petra.format("r"), s=petra.format("s")
    )
    assert len(two_lists.groups) == 4


def write_labels(path, *decisions):
    rows = (f"people,{a},people,{b},{decision}" for a, b, decision in decisions)
    path.write_text("\n".join(["system_a,local_id_a,system_b,local_id_b,decision", *rows]))
    return path


def test_labels_hold(match, tmp_path):
    labels = write_labels(tmp_path / "labels.csv", ("a1", "a2", "Different"), ("b1", "b2", "same"), ("c1", "c2", ""))
    found = match(people=PEOPLE, entity={"fields": FIELDS}, labels=labels)
    assert found.groups == {"a1", "a2", "b1 b2", "c1 c2"}
    assert found.reason("a1", "a2") is None


def test_labels_teach_the_model_about_other_pairs(match, tmp_path):
    """Namesakes with other cards prove to be different people."""
    names = [f"{a}{b}{c}ley" for a in "BDFHM" for b in "aeiou" for c in ("nd", "rt", "sk")]
    rows = [f"{n}{copy}|Ann|{name}||K{n}{copy}|" for n, name in enumerate(names) for copy in "ab"]
    run = {"people": "\n".join(["id|first|last|born|card|town", *rows]), "entity": {"fields": FIELDS}}
    labels = write_labels(tmp_path / "labels.csv", *((f"{n}a", f"{n}b", "different") for n in range(40)))
    assert match(**run).together("70a", "70b")
    assert not match(**run, labels=labels).together("70a", "70b")


@pytest.mark.parametrize(
    ("reason", "least", "most"),
    [("below the match threshold", 2, 5), ("possible twins", 0, 0), ("in one entity with a judged record", 0, 0)],
)
def test_answers_move_the_weights_from_where_they_were_asked(reason, least, most):
    reviews = pl.DataFrame({"weight": -1.0, "reason": [reason] * 30})
    weight = reviews.select(asked_weight(pl.col("weight"), pl.col("reason"))).to_series().to_numpy()
    labels = Labels(np.arange(30), np.arange(30) + 30, np.arange(30) >= 3, weight).seen
    model, count = SimpleNamespace(), len(labels.same)
    learn_from_answers(model, [], np.zeros((0, count), np.uint8), np.full(count, 9.0), labels)
    assert least <= model.calibration <= most


@pytest.mark.parametrize(
    ("row", "message"),
    [(("a1", "zz", "same"), "line 2: system_b and local_id_b"), (("a1", "a2", "maybe"), "line 2: the decision")],
)
def test_a_bad_label_is_named(match, tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        match(people=PEOPLE, entity={"fields": FIELDS}, labels=write_labels(tmp_path / "labels.csv", row))


@pytest.mark.parametrize(
    ("matching", "choice"),
    [
        ({"weights": {"brn": {"m": 0.9, "u": 0.1}}}, "Did you mean 'born'"),
        ({"weights": {"born": {"levels": {"tpyo": 1}}}}, "Did you mean 'typo'"),
        ({"attributes": {"twn": {}}}, "Did you mean 'town'"),
        ({"attributes": {"town": {"comparator": "exakt"}}}, "Did you mean 'exact'"),
        ({"attributes": {"born": {"parameters": {"day": 2}}}}, "Did you mean 'days'"),
        ({"keys": [["person_name.famly"]]}, "Did you mean 'person_name.family'"),
        ({"keys": [["town:sondex"]]}, "Did you mean 'soundex'"),
        ({"rules": [{"name": "r", "when": {"card": "exakt"}, "then": "merge"}]}, "Did you mean 'exact'"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_the_choices(people, matching, choice):
    with pytest.raises(ConfigError, match=rf"(?s)line \d+.*{choice}"):
        people(**matching)
