"""What `mdm init` makes of files that name each other's records, or that hold two entity types."""

import polars as pl
import pytest
from exports import export_table
from inferring import businesses, infer, people
from loading import load

from mdm.admin.init.demo import make_demo_hub
from mdm.admin.init.new_hub import init_hub
from mdm.interfaces.export.relationships import relationship_table

N = pl.int_range(1, pl.len() + 1)


def firms():
    return businesses().drop("contact_name")


def contacts():
    return people(seed=1).select("given_name", "family_name", "email")


def hub_of(**frames):
    return infer(several_types=True, **frames)


def references(config):
    return {
        f"{entity}.{name}": field.model_dump(exclude_defaults=True, exclude={"type"})
        for entity, spec in config.entity_types.items()
        for name, field in spec.fields.items()
        if field.type == "reference"
    }


def test_ids_of_another_file_and_of_the_same_one_become_references():
    config = hub_of(
        companies=firms().with_columns(company_id=N, parent_company_id=pl.when(N > 9).then(N // 10), employees=N % 40),
        contacts=contacts().with_columns(company_id=151 - N, contact_id=N),
    )
    assert references(config) == {
        "organization.parent_company_id": {"relation": "parent"},
        "person.company_id": {"to": "organization", "relation": "company", "system": "companies"},
    }
    assert [source.id.columns for source in config.sources.values()] == [["company_id"], ["contact_id"]]
    assert list(config.relations) == ["parent"]


def test_a_parent_company_and_a_supplier_are_known_in_other_languages():
    parent = pl.when(N > 9).then(N // 10)
    config = hub_of(
        lieferanten=firms().with_columns(Lieferant_Nr=N, Konzernmutter_Nr=parent),
        fournisseurs=firms().with_columns(code_fournisseur=N + 500, code_maison_mere=parent + 500),
        partner=contacts().with_columns(Lieferant_Nr=151 - N, contact_id=N),
    )
    assert references(config) == {
        "organization.parent_id": {"relation": "parent"},
        "person.lieferant_nr": {"to": "organization", "relation": "company", "system": "lieferanten"},
    }


@pytest.mark.parametrize(
    "header", ["Cod. Fornitore", "Crediteurnr", "Lieferantennummer", "ID do fornecedor", "vendorid"]
)
def test_contacts_share_one_relation_however_their_files_name_the_company(header):
    config = hub_of(
        erp_vendors=firms().with_columns(id=N),
        crm_accounts=firms().with_columns(id=N + 500),
        erp_contacts=contacts().with_columns((151 - N).alias(header), contact_id=N),
        crm_contacts=contacts().with_columns(contact_id=N, account_id=651 - N),
    )
    assert [settings["relation"] for settings in references(config).values()] == ["company"]


@pytest.mark.parametrize(
    ("header", "settings"),
    [("Spółka nadrzędna", {"relation": "parent"}), ("Moderbolag", {"relation": "parent"}), ("Emo", {"match": False})],
)
def test_ids_of_other_rows_are_no_evidence_that_sisters_are_one(header, settings):
    rows = firms().with_columns(pl.when(N > 9).then(pl.format("D/{}", N // 10)).alias(header), id=pl.format("D/{}", N))
    assert list(references(hub_of(firms=rows.with_columns(copy="id"))).values()) == [settings]


def test_each_system_names_its_own_companies():
    config = hub_of(
        crm_accounts=firms().with_columns(id=N),
        erp_vendors=firms().with_columns(id=N),
        crm_contacts=contacts().with_columns(id=N, account_id=N // 2 + 1),
        erp_contacts=contacts().with_columns(id=N, company_no=N // 3 + 1),
    )
    systems = {"crm_contacts": "crm_accounts", "erp_contacts": "erp_vendors"}
    assert [settings["system"] for settings in references(config).values()] == [systems]


def test_the_same_records_id_elsewhere_is_no_reference():
    b = people().with_columns(id=N, customer_id=pl.col("id"), master_id=N // 2 + 1)
    assert references(hub_of(a=people(), b=b)) == {}


def test_a_file_of_links_gets_a_type_of_its_own():
    shares = pl.DataFrame(
        {"owner_id": range(1, 41), "company_id": range(51, 91), "share": 60, "valid_to": "2031-01-31"}
    )
    config = hub_of(companies=firms().with_columns(id=N), shares=shares)
    assert references(config)["shares_link.owner_id"] == {
        "to": "organization", "relation": "owner", "system": "companies",
        "of": "company_id", "end": "valid_to", "attributes": ["share"],
    }  # fmt: skip


def mixed():
    persons = people(60).select(
        "address", "postcode", name=pl.format("{} {}", "given_name", "family_name"), kind=pl.lit("P")
    )
    return pl.concat([persons, firms().head(40).drop("phone").with_columns(kind=pl.lit("O"))]).with_columns(id=N)


def in_columns():
    is_firm, words = pl.col("kind") == "O", pl.col("name").str.split(" ")
    names = {"first_name": words.list[0], "last_name": words.list[1]}
    apart = {column: pl.when(~is_firm).then(value) for column, value in names.items()}
    return mixed().with_columns(**apart, company_name=pl.when(is_firm).then("name")).drop("kind", "name")


@pytest.mark.parametrize("rows", [mixed, lambda: mixed().drop("kind"), in_columns], ids=["type", "names", "columns"])
def test_a_file_of_people_and_companies_is_routed_row_by_row(rows):
    from mdm.quality.mapping import SourceMapping

    config, frame = hub_of(parties=rows()), rows().cast(pl.String)
    kept = {s.entity_type: frame.filter(SourceMapping(config, n).keeps(frame))["id"] for n, s in config.sources.items()}
    assert kept["person"].cast(int).to_list() == list(range(1, 61))
    assert kept["organization"].cast(int).to_list() == list(range(61, 101))
    assert list(config.systems) == ["parties"]
    assert references(config) == {}


@pytest.mark.parametrize(
    "rows",
    [
        lambda: people().with_columns(account_type=pl.Series(["Personal", "Business"] * 75)),
        lambda: people().with_columns(company=firms()["name"]),
        lambda: firms().with_columns(type=pl.Series(["Private", "Corporate"] * 75)),
    ],
)
def test_a_file_of_one_type_stays_whole(rows):
    assert len(hub_of(a=rows()).sources) == 1


def test_a_row_with_a_company_and_its_contact_gives_both_linked(tmp_path):
    rows = businesses().head(40).with_columns(customer_id=N, contact_email=people(40)["email"])
    rows = rows.with_columns(contact_name=people(40, seed=2)["given_name"] + " " + people(40, seed=3)["city"])
    rows.with_columns(pl.when(N > 5).then(pl.col("contact_name", "contact_email"))).write_csv(tmp_path / "crm.csv")
    hub = load(init_hub(tmp_path / "hub", [tmp_path / "crm.csv"]).hub)
    euids = {(kind, local_id): euid for _, local_id, euid, kind in export_table(hub, "xref").rows()}
    expected = {(euids["person", str(n)], euids["organization", str(n)]) for n in range(6, 41)}
    assert len(euids) == 75
    assert set(relationship_table(hub, "relationships")["from_euid", "to_euid"].rows()) == expected


def test_the_demo_of_companies_has_every_link_that_its_files_state(tmp_path):
    hub = load(make_demo_hub(tmp_path / "demo", 300, companies=True)[0])
    euids = dict(export_table(hub, "xref")["local_id", "euid"].rows())
    stated = set()
    for name, columns in {
        "companies": ("company_id", "parent_company_id"),
        "contacts": ("contact_id", "company_id"),
    }.items():
        rows = pl.read_csv(hub.folder / "sample" / f"{name}.csv")[columns].drop_nulls().rows()
        stated |= {(euids[start], euids[target]) for start, target in rows}
    assert set(relationship_table(hub, "relationships")["from_euid", "to_euid"].rows()) == stated
    assert relationship_table(hub, "conflicts").is_empty()
