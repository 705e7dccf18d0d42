"""What must hold on any data, tried on made-up files in which relatives far outnumber duplicates."""

import re
from importlib.resources import files

import numpy as np
import polars as pl
import pytest
from families import families, with_visit_columns
from hypothesis import given, settings
from hypothesis import strategies as st

from mdm.match import priors
from mdm.match.evidence import gather_evidence
from mdm.match.levels import Outcome
from mdm.match.model import MatchModel
from mdm.match.odds import Ratios, prior_odds
from mdm.match.systems import RecordSystems
from mdm.match.values import encode_standard
from mdm.model.entity_type import EntityType
from mdm.sample.sources import write_sample
from mdm.standardize import Conventions

pytestmark = pytest.mark.slow

PERSON = {
    "first_name": "given_name", "middle_name": "middle_name", "last_name": "family_name", "sex": "sex",
    "dob": "birth_date", "ssn": {"type": "identifier", "issuer": "ssn"}, "phone": "phone", "email": "email",
    "address": "address", "city": "city", "state": "region", "zip": "postcode",
}  # fmt: skip
ADDRESS = ("address", "city", "state", "zip")


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="people"):
        rows.drop("person", strict=False).write_csv(tmp_path / f"{name}.csv")
        return tmp_path / f"{name}.csv"

    return save


def mixed(found, rows):
    """The entities that hold more than one person."""
    people = (
        found.clusters.join(rows, left_on="local_id", right_on="id").group_by("euid").agg(pl.col("person").unique())
    )
    return [sorted(each) for each in people["person"] if len(each) > 1]


@pytest.mark.parametrize(
    ("records", "seed", "lacking"),
    [
        (40, 1, ()), (2000, 2, ()), (2000, 3, ("ssn",)), (2000, 4, ("ssn", "sex", "middle_name")),
        (2000, 5, ("ssn", "phone", "email", *ADDRESS)),
    ],
)  # fmt: skip
def test_a_file_with_no_duplicates_gives_no_merges(match, saved, records, seed, lacking):
    rows = families(records, seed)
    assert mixed(match(saved(rows.drop(lacking))), rows) == []


def test_the_few_duplicates_among_many_relatives_are_found(match, saved):
    rows = families(2000, 6, duplicates=0.03, gaps=0, borrowed=0)
    found = match(saved(rows))
    assert mixed(found, rows) == []
    assert found.summary.entities <= rows["person"].n_unique() + 3


def test_a_shared_identifier_joins_no_strangers_however_many_share_one(match, saved):
    rows = families(1500, 7, twins=0, gaps=0).unique("address", keep="first", maintain_order=True)
    rows = rows.with_columns(ssn=pl.col("ssn").gather(pl.int_range(pl.len()) // 2))
    assert match(saved(rows)).summary.entities == len(rows)


def test_an_unrelated_file_changes_no_cluster(match, saved, tmp_path):
    first = saved(families(1500, 8, duplicates=0.3))
    other = pl.read_csv(
        write_sample(tmp_path / "other", 4000, 9).files[0], infer_schema=False, truncate_ragged_lines=True
    )
    alone, beside = match(first), match(first, saved(other, "unrelated"))
    assert {group for group in beside.groups if group.startswith("p")} == alone.groups
    weights = beside.links.filter(system_a="people")["weight"].sort()
    np.testing.assert_allclose(weights, alone.links["weight"].sort(), atol=0.011)
    assert any("matched apart" in note for note in beside.summary.notes)


@pytest.mark.parametrize("records", [60, 1500])
def test_columns_that_say_nothing_of_identity_change_almost_no_cluster(match, saved, records):
    rows = families(records, 10, duplicates=0.5, twins=0.05)
    wide = with_visit_columns(rows, 35, seed=1)
    visits = dict.fromkeys(wide.columns[rows.width :], "code")
    plain, noisy = match(saved(rows), entity={"fields": PERSON}), match(saved(wide), entity={"fields": PERSON | visits})
    assert len(plain.groups - noisy.groups) <= records // 500
    assert any(note.startswith("Not used as evidence") for note in noisy.summary.notes)


def test_safeguards_follow_a_fields_type_and_not_its_name(match, saved):
    path = saved(families(1000, 11, duplicates=0.2))
    renamed = {name: {"type": PERSON[name], "attribute": "patient_name"} for name in PERSON if name.endswith("_name")}
    usual, named = match(path, entity={"fields": PERSON}), match(path, entity={"fields": PERSON | renamed})
    assert usual.groups == named.groups


def test_a_guardians_name_shows_the_family_and_not_the_child(match):
    guardian = {f"guardian_{part}": {"type": f"{part}_name", "attribute": "guardian"} for part in ("given", "family")}
    fields = {"given": "given_name", "family": "family_name", "dob": "birth_date", **guardian}
    text = """id|given|family|dob|guardian_given|guardian_family
        a1|Imogen|Tarrant|2014-05-19|Philippa|Okonedo
        a2|Imogen|Vasseur|2014-05-19|Philippa|Okonedo
        b1|Saskia|Tarrant|2014-05-19|Philippa|Okonedo"""
    assert match(children=text, entity={"fields": fields}).groups == {"a1 a2", "b1"}


def test_birth_order_parts_twins_that_nothing_else_does(match):
    fields = {"given": "given_name", "family": "family_name", "dob": "birth_date", "order": "birth_order"}
    text = """id|given|family|dob|order|phone
        a1|Noor|Strandquist|2026-10-15|1|316-555-0104
        a2|Noor|Strandquist|2026-10-15|first|316-555-0104
        b1|Noor|Strandquist|2026-10-15|2nd|316-555-0104"""
    assert match(births=text, entity={"fields": fields | {"phone": "phone"}}).groups == {"a1 a2", "b1"}


def test_twins_with_like_names_are_told_by_the_names_or_by_their_multiple_birth(match):
    fields = {name: PERSON[name] for name in ("first_name", "last_name", "dob", "ssn", "address")}
    text = """id|first_name|last_name|dob|ssn|address|several
        a1|Sunita|Rao|1981-07-22||18 Larch Way|
        b1|Sumita|Rao|1981-07-22||18 Larch Way|
        c1|Zaveon|Thalberg|2021-09-23|530-28-1764|7 Quarry Road|Y
        d1|Xaveon|Thalberg|2021-09-23|530-28-1764|7 Quarry Road|Y"""
    found = match(people=text, entity={"fields": fields | {"several": "multiple_birth"}})
    assert [found.reason("a1", "b1"), found.reason("c1", "d1")] == ["possible twins"] * 2


def test_a_slip_in_a_name_and_a_number_is_one_person_unless_the_numbers_are_in_sequence(match):
    fields = {name: PERSON[name] for name in ("first_name", "last_name", "dob", "ssn", "address")}
    text = """id|first_name|last_name|dob|ssn|address
        a1|Rosalind|Okonjo|1988-04-17|412-63-5907|18 Larch Way
        a2|Rosalnid|Okonjo|1988-04-17|421-63-5907|18 Larch Way
        b1|Marguerite|Thalberg|1971-09-23|530-28-1764|7 Quarry Road
        b2|Margeurite|Thalberg|1971-09-23|530-28-1765|7 Quarry Road"""
    found = match(people=text, entity={"fields": fields})
    assert (found.groups, found.reason("b1", "b2")) == ({"a1 a2", "b1", "b2"}, "possible twins")


def test_two_valid_numbers_of_a_register_never_merge_and_invalid_ones_say_nothing(match):
    fields = {"name": "business_name", "address": "address", "siren": {"type": "identifier", "issuer": "siren"}}
    rule = {"name": "same name", "when": {"business_name": "exact"}, "then": "merge"}
    text = """id|name|address|siren
        a|Verdanta Logistique|12 Quai Neuf|732829320
        b|Verdanta Logistique|12 Quai Neuf|732829338
        c|Krollmann Outillage|4 Rue Haute|111222334
        d|Brasserie du Phare|9 Rue Basse|111222334"""
    found = match(firms=text, entity={"fields": fields, "matching": {"rules": [rule]}})
    assert found.groups == {"a", "b", "c", "d"}
    assert (found.reason("a", "b"), found.reason("c", "d")) == ("conflicting values", None)


def test_every_explanation_adds_up_and_no_held_pair_is_certain(match, saved):
    rows = families(1500, 12, duplicates=0.9, gaps=0.35)
    found = match(saved(pl.concat([rows, families(1500, 12, duplicates=0.9, gaps=0.35, prefix="q")[::3]])))
    for table in (found.links, found.review):
        terms = [list(map(float, re.findall(r" ([+-]\d+\.\d)(?=;)", text))) for text in table["explanation"]]
        assert all(
            abs(sum(each) - weight) <= 0.05 * len(each) + 0.03
            for each, weight in zip(terms, table["weight"], strict=True)
        )
    assert 0.5 < found.review["probability"].max() < 0.9


def test_an_implausible_model_gives_way_to_the_priors_and_says_so(match, saved):
    """Every person has a double of the other sex with another SSN, which no kind of relative explains."""
    people = families(500, 13, gaps=0, borrowed=0)
    doubles = people.with_columns(
        pl.col("id", "person") + "x",
        pl.col("sex").replace({"F": "M", "M": "F"}),
        pl.col("ssn").gather((pl.int_range(pl.len()) + 50) % pl.len()),
    )
    rows = pl.concat([people, doubles.with_columns(ssn="7" + pl.col("ssn").str.slice(1))])
    found = match(saved(rows))
    assert any("implausible" in note for note in found.summary.notes)
    assert mixed(found, rows) == []


def test_thousands_of_noisy_records_of_one_person_are_one_entity(match, saved):
    random = np.random.default_rng(0)

    def noisy(text):
        at, luck = random.integers(len(text)), random.random()
        slip = text[:at] + ("7" if text[at].isdigit() else "x" if text[at].isalpha() else text[at]) + text[at + 1 :]
        return None if luck < 0.05 else slip if luck < 0.2 and len(text) > 4 else text

    person = families(1, 14, gaps=0).drop("id").row(0, named=True)
    rows = pl.DataFrame(
        [{"id": f"r{n}"} | {name: text and noisy(text) for name, text in person.items()} for n in range(2000)]
    )
    assert match(saved(rows)).clusters["euid"].value_counts()["count"].max() >= 1990


EVERY_KIND = EntityType(
    fields=PERSON | {name: name for name in ("business_name", "text", "string", "code", "number", "date", "website")}
)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 2**32 - 1))
def test_whatever_was_learnt_agreement_never_counts_against_and_closer_never_weighs_less(seed):
    random, model = np.random.default_rng(seed), MatchModel(settings=EVERY_KIND.matching, conventions=Conventions())
    values = encode_standard([], EVERY_KIND.attributes)
    for comparison in gather_evidence(EVERY_KIND.attributes, values, RecordSystems.unknown(0), model).comparisons:
        odds = model.odds[comparison.name] = prior_odds(comparison)
        odds.m, odds.u = (10 ** random.uniform(-5, 0, (2, len(odds.m)))).tolist()
        graded = np.array([level.basis == "graded" for level in comparison.levels])
        chance = np.where(graded, 1, 10 ** random.uniform(-6, -0.1)).astype(np.float32)
        ratio = Ratios(comparison, model).of(Outcome(np.arange(1, len(chance) + 1, dtype=np.uint8), chance))
        closeness, contexts = comparison.closeness[1:], comparison.contexts
        assert (ratio[closeness >= 0.5] >= 1).all()
        # A graded level has no frequency to be set beside that of an equal text.
        closer = (closeness[:, None] > closeness) & (contexts[:, None] == contexts) & (graded[:, None] == graded)
        assert (ratio[:, None] >= ratio * 0.999)[closer].all(), comparison.name


def test_every_prior_gives_its_reason():
    names = [path.name.removesuffix(".toml") for path in files(priors).iterdir() if path.name.endswith(".toml")]
    assert names
    assert [
        (name, table) for name in names for table, held in priors.priors(name).items() if "reason" not in held
    ] == []


def test_a_value_is_generic_though_its_holders_differ_in_one_name_alone(match):
    names = [
        "Ana",
        "Bruno",
        "Celia",
        "Dario",
        "Elena",
        "Fabio",
        "Gloria",
        "Hugo",
        "Ines",
        "Jorge",
        "Karla",
        "Luis",
        "Marta",
        "Nestor",
    ]
    rows = [f"a{number}|{name}|Garcia|1981-06-06|412-55-9921" for number, name in enumerate(names)]
    assert len(match(clinic="\n".join(["id|first_name|last_name|dob|ssn", *rows])).groups) == len(names)
