"""References as evidence of who is who."""

import polars as pl
import pytest
import yaml
from exports import export_table
from loading import load

from mdm.api import MasterIndex
from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.planning import make_plan
from mdm.services.hub import Hub

NORVO = {"name": "Norvo Holdings Ltd", "street": "1 Quay Street", "zip": "02139", "vat": "V-100"}


def test_a_record_never_joins_its_parent_and_leaves_when_it_names_it(world):
    head = world.euid("erp/1")
    twin = world.put("erp/1x", **NORVO, parent="1")
    assert (twin.outcome, twin.potential_duplicates) == ("created", [])
    assert world.companies.compare(head, twin.euid).bar == "one names the other as a relative"
    world.companies.delete("erp", "1x")
    assert world.put("erp/1y", **NORVO).euid == head
    assert world.put("erp/1y", **NORVO, parent="1").euid != head
    assert world.euid("erp/1") == head


def test_a_head_office_that_names_itself_still_merges(world):
    assert world.put("crm/a2", **NORVO, parent_vat="V-100").euid == world.euid("erp/1")


@pytest.mark.parametrize("way", ["load", "batch"])
def test_stated_twins_stay_two_and_a_copy_of_one_joins_only_one(tmp_path, way):
    baby = {"given": "Ana", "family": "Quillfeather", "born": "2021-03-14", "street": "12 Tanner Row", "zip": "01852"}
    rows = [baby | {"id": "1", "twin": None}, baby | {"id": "2", "twin": "1"}, baby | {"id": "3", "twin": "2"}]
    fields = {"given": "given_name", "family": "family_name", "born": "birth_date", "street": "address"}
    config = {
        "locale": "us",
        "entity_types": {"person": {"fields": fields | {"zip": "postcode", "twin": "reference"}}},
        "systems": {"a": {}},
        "sources": {"a": {"system": "a", "entity_type": "person", "path": "a.csv", "id": "id"}},
    }
    (tmp_path / "mdm.yaml").write_text(yaml.safe_dump(config))
    pl.DataFrame(rows).write_csv(tmp_path / "a.csv")
    if way == "load":
        load(Hub.open(tmp_path))
    else:
        with MasterIndex(tmp_path) as master:
            master["person"].batch({"system": "a", "local_id": row["id"], "values": row} for row in rows)
    euids = dict(export_table(Hub.open(tmp_path), "xref")["local_id", "euid"].rows())
    assert euids["1"] == euids["3"] != euids["2"]


def test_a_shared_employer_counts_for_two_contacts_and_another_against(world):
    def weight(company):
        person = {"given": "Ingrid", "family": "Vasterby"}
        return world.people.score(person | {"company": "b"}, person | {"company": company}, "people", "people").weight

    assert weight("b") > weight(None) > weight("c")


def test_namesakes_with_nothing_else_alike_are_held_back_by_two_employers_or_by_all_their_contacts(world, editing):
    with editing(world.folder) as config:
        config["entity_types"]["person"]["fields"] |= {"email": "email", "phone": "phone"}
    make_plan(world.hub), apply_plan(world.hub)
    ingrid = {"given": "Ingrid", "family": "Vasterby"}
    first = ingrid | {"company": "b", "email": "iv@trelling.com", "phone": "617-253-4481"}

    def bar(**others):
        return world.people.score(first, ingrid | others, "people", "people").bar

    email, phone = "ingrid@fellgear.com", "206-684-7712"
    assert bar(company="c") == bar(email=email, phone=phone) == "too little evidence"
    assert {bar(email=email), bar(company="c", phone=first["phone"]), bar(company="b", email=email, phone=phone)} == {
        None
    }


def test_two_colleagues_with_one_given_name_stay_two(world):
    euids = {
        world.put(f"people/{family}", given="Gudrun", family=family, company="a").euid for family in ("Eccles", "Nagel")
    }
    assert (len(euids), world.people.compare(*euids).bar) == (2, "too little evidence")


def test_a_model_knows_one_employer_by_its_ids_in_two_systems(world, editing):
    with editing(world.folder) as config:
        config["entity_types"]["person"]["fields"]["company"]["system"] = {"people": "crm", "buyers": "erp"}
        config["systems"]["buyers"] = {}
    make_plan(world.hub), apply_plan(world.hub)

    def weight(vendor):
        person = {"given": "Ingrid", "family": "Vasterby"}
        return world.people.score(person | {"company": "b"}, person | {"company": vendor}, "people", "buyers").weight

    assert weight("2") > weight(None) == weight("3") > weight("1")


def test_matching_files_with_no_settings_keeps_a_company_from_its_parent(tmp_path, mdm):
    rows = [NORVO | {"id": "A1", "parent_id": None}, NORVO | {"id": "A2", "parent_id": "A1"}]
    pl.DataFrame(rows).write_csv(tmp_path / "firms.csv")
    mdm("match", tmp_path / "firms.csv", "--out", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["euid"].n_unique() == 2


def test_twins_are_found_though_their_numbers_spared_them_a_review(tmp_path):
    fields = {"given": "given_name", "family": "family_name", "born": "birth_date", "street": "address", "sex": "sex"}
    person = {"fields": fields | {"ssn": {"type": "identifier", "issuer": "ssn"}}}
    person["matching"] = {"rules": [{"name": "two numbers", "when": {"ssn": "different"}, "then": "forbid"}]}
    config = {"locale": "us", "entity_types": {"person": person}, "systems": {"a": {}}}
    (tmp_path / "mdm.yaml").write_text(yaml.safe_dump(config))
    home = {"family": "Quillfeather", "born": "2021-03-14", "street": "12 Tanner Row"}
    with MasterIndex(tmp_path) as master:
        people = master["person"]
        first = people.put("a", "1", home | {"given": "Ingrid", "sex": "F", "ssn": "412-55-8307"})
        second = people.put("a", "2", home | {"given": "Casimir", "sex": "M", "ssn": "538-21-9964"})
        (found,) = people.relationships(first.euid).found
    assert (found.euid, found.reason, found.review) == (second.euid, "possible twins", None)


def test_sisters_are_found_though_nobody_need_review_them(world):
    at_the_quay = {"street": "1 Quay Street", "zip": "02139"}
    sister = world.put("erp/6", name="Norvo Logistics Ltd", vat="V-610", **at_the_quay)
    world.put("erp/7", name="Norvo Finance Ltd", vat="V-720", parent="1", **at_the_quay)
    world.put("erp/8", name="Quillfeather Dental LLC", vat="V-830", **at_the_quay)
    found = world.companies.relationships(world.euid("erp/1")).found
    assert [(each.relation, each.euid) for each in found] == [("sister_company", sister.euid)]
    pairs = [(world.euid("erp/1"), sister.euid), (sister.euid, world.euid("erp/7"))]
    assert world.table("related")["euid_a", "euid_b", "review"].rows() == [(*pair, None) for pair in pairs]
