"""Which columns are evidence of identity, and of whose."""

import random

import polars as pl
import pytest
from inferring import GIVEN, businesses, infer, people, taken_for

from mdm.admin.init.new_hub import init_hub
from mdm.model.errors import InputError
from mdm.pipelines.matching.file_records import read_files
from mdm.quality.inference.headers import read_header
from mdm.quality.inference.proposal import Choices

ROWS = 150


def drawn(make, seed=0):
    pick = random.Random(seed)
    return pl.Series([str(make(pick)) for _ in range(ROWS)])


def numbers(least, most, seed=0):
    return drawn(lambda pick: pick.randint(least, most), seed)


def among(*values):
    return drawn(lambda pick: pick.choice(values))


def field_of(config, column):
    source = config.sources["a"]
    name = next(name for name, value in source.fields.items() if value.columns == [column])
    return config.entity_types[source.entity_type].fields[name]


def beside(frame, header, values):
    return field_of(infer(a=frame.with_columns(**{header: values})), header)


OTHERS = people(seed=5)
WHOLE_NAMES = OTHERS["given_name"] + " " + OTHERS["family_name"]
DATES = OTHERS["birth_date"]
LEIS = drawn(lambda pick: f"529900{''.join(pick.sample('ABCDEFGHJKXYZ123', 12))}{pick.randint(10, 97)}")


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Ward", among("North", "ICU", "Maternity")),
        ("x7", among("North", "ICU", "Maternity")),
        ("ldl", numbers(60, 250)),
        ("c9", drawn(lambda pick: f"{pick.random() * 9:.1f}")),
        ("Dx1", drawn(lambda pick: f"K{pick.randint(10, 99)}.{pick.randint(0, 9)}")),
        ("Aufnahmedatum", DATES),
        ("passport_expiry_date", DATES),
        ("Title", OTHERS["city"] + " Manager"),
        ("Attending", WHOLE_NAMES),
        ("Médecin traitant", WHOLE_NAMES),
        ("NPI", numbers(1_234_567_001, 1_234_567_020)),
        ("spouse_ssn", OTHERS["identifier"]),
        ("guardian_relationship", among("Mother", "Father")),
        ("household_id", numbers(700_001, 700_100)),
        ("pharmacy_phone", OTHERS["phone"]),
    ],
)
def test_what_says_nothing_about_who_a_person_is_is_carried(header, values):
    assert not beside(people(), header, values).match


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("shipVia", numbers(1, 3)),
        ("via", numbers(1, 3)),
        ("ContactTitle", OTHERS["city"] + " Manager"),
        ("parent_lei", LEIS),
        ("lei_of_head_office", LEIS),
        ("ultimateParentName", OTHERS["family_name"] + " Holdings Inc"),
        ("Muttergesellschaft", OTHERS["family_name"] + " GmbH"),
        ("Sales Region", among("EMEA", "APAC")),
    ],
)
def test_what_says_nothing_about_which_company_it_is_is_carried(header, values):
    field = beside(businesses().with_columns(lei=LEIS.reverse()), header, values)
    assert field.type == "reference" if header == "parent_lei" else not field.match


def test_a_role_or_an_occasion_in_a_header_may_name_the_subject():
    leads = people().select("email", "birth_date", lead_name=WHOLE_NAMES, company=pl.format("{} Inc", "city"))
    assert taken_for(infer(a=leads))["lead_name"] == "person_name"
    payments = pl.concat([businesses().head(30)] * 5).rename({"name": "provider_name"})
    assert taken_for(infer(a=payments))["provider_name"] == "business_name"


def test_another_partys_private_number_stays_masked():
    assert beside(people(), "spouse_ssn", OTHERS["identifier"]).masked


def test_a_number_under_an_unknown_name_is_a_postcode_only_if_it_follows_the_town():
    frame = people().drop("postcode").with_columns(city=among("Salem", "Dover", "Troy"))
    by_town = frame["city"].replace({"Salem": "1", "Dover": "4", "Troy": "7"}) + numbers(1000, 9999)
    assert beside(frame, "Irsz", by_town).type == "postcode"
    assert beside(frame, "Irsz", numbers(10_000, 99_999)).type != "postcode"


@pytest.mark.parametrize(
    ("header", "issuer"),
    [("CHARTER NO", "charter"), ("CERT", "fdic"), ("ID_RSSD", "rssd"), ("cik", "cik"), ("CIF", None)],
)
def test_a_registers_number_gets_its_issuer(header, issuer):
    assert beside(businesses(), header, numbers(100, 59_999)).issuer == issuer


def test_a_registers_number_is_evidence_even_as_the_local_id():
    config = infer(a=businesses().with_columns(charter=pl.int_range(ROWS) * 7 + 90), chosen=Choices("charter"))
    assert (config.sources["a"].id.columns, field_of(config, "charter").issuer) == (["charter"], "charter")


def test_a_column_that_does_not_keep_its_issuers_rule_is_not_held_to_it():
    made_up = pl.col("identifier").str.replace("^...", "999")
    assert beside(people().drop("identifier"), "ssn", OTHERS["identifier"]).issuer == "ssn"
    assert field_of(infer(a=people().with_columns(made_up)), "identifier").issuer == "ssn_unchecked"
    assert beside(businesses(), "LEI", LEIS).issuer == "lei_unchecked"


def test_an_identifier_that_only_counts_each_files_rows_is_no_evidence():
    counter = (pl.int_range(ROWS) + 100_001).alias("national_id")
    ours, strangers = people().with_columns(counter), people(seed=2).with_columns(counter)
    assert taken_for(infer(a=ours, b=ours))["national_id"] == "identifier"
    assert taken_for(infer(a=ours, b=strangers))["national_id"] is None
    assert taken_for(infer(a=ours.with_columns(counter - 100_000)))["national_id"] is None


@pytest.mark.parametrize(
    ("header", "values", "field_type", "attribute"),
    [
        ("MOTHERS_MAIDEN_NAME", OTHERS["family_name"], "family_name", "mothers_maiden_name"),
        ("Geburtsname der Mutter", OTHERS["family_name"], "family_name", "mothers_maiden_name"),
        ("guardian_first_name", among(*GIVEN), "given_name", "guardian_name"),
        ("Next of Kin", WHOLE_NAMES, "person_name", "next_of_kin_name"),
        ("Nome da mãe", WHOLE_NAMES, "person_name", "mother_name"),
        ("SpouseName", WHOLE_NAMES, "person_name", "spouse_name"),
        ("BIRTH_SEQ", among("1", "2", ""), "birth_order", None),
        ("c4", among("Twin A", "Twin B", ""), "birth_order", None),
        ("multiple_birth_ind", among("Y", "N"), "multiple_birth", None),
        ("Mehrling", among("ja", "nein"), "multiple_birth", None),
        ("ADDRESS2", among("1A", "3B", "2", "4F"), "address_2", None),
        ("Address Line 2", among("1A", "3B", "PH"), "address_2", None),
        ("medicaid_number", numbers(10**8, 10**9), "identifier", None),
        ("Comune di nascita", OTHERS["city"], "string", None),
    ],
)
def test_a_persons_further_columns(header, values, field_type, attribute):
    field = beside(people(), header, values)
    assert (field.type, field.attribute, field.match) == (field_type, attribute, True)


def test_a_plurality_of_one_is_a_single_birth():
    config = infer(a=people().with_columns(plurality=among(*"11111112")))
    assert config.sources["a"].fields["plurality"].lookup == {"1": "single"}


@pytest.mark.parametrize("header", ["ALIAS", "aka", "previous_name"])
def test_an_alias_is_a_second_name(header):
    attributes = infer(a=people().with_columns(WHOLE_NAMES.alias(header))).entity_types["person"].attributes
    (name,) = (attribute for attribute in attributes if attribute.kind == "person_name")
    assert [list(origin.fields) for origin in name.origins] == [["given_name", "family_name"], ["person_name"]]


@pytest.mark.parametrize("header", ["DBA", "former_name", "Trading Name", "aka", "Früherer Name", "Nombre comercial"])
def test_a_companys_further_name_is_never_its_main_one(header):
    field = beside(businesses(), header, OTHERS["family_name"] + " Foods")
    assert (field.type, bool(field.group)) == ("business_name", True)


def test_citations_are_no_organizations():
    seldom = pl.int_range(ROWS) % 8 == 0
    citations = people().select(
        title=pl.format("On the {} of {} in {}", "family_name", "city", "region"),
        author=WHOLE_NAMES,
        address=pl.when(seldom).then("city"),
        institution=pl.when(seldom).then(pl.format("University of {}", "city")),
    )
    assert list(infer(a=citations.drop("author")).entity_types) == ["item"]
    assert list(infer(a=citations.with_columns(journal=pl.col("title").str.tail(2))).entity_types) == ["item"]


@pytest.mark.parametrize("form", ["{} S.A.", "Banco {}", "ООО {}", "{}株式会社", "{} Savings"])
def test_company_names_alone_are_organizations(form):
    names = [form.format(name) if row % 2 else name for row, name in enumerate(OTHERS["family_name"])]
    assert list(infer(a={"name": names}).entity_types) == ["organization"]


@pytest.mark.parametrize(
    "header",
    [
        "Kundennr|Vorname|Nachname|Geschlecht|Geburtsdatum|Rechnungsstraße|Rechnungsort|Rechnungs-PLZ|Tel. privat",
        "Klantnr|Voornaam|Achternaam|Geslacht|Geboortedatum|Factuuradres|Factuurplaats|Factuurpostcode|Telefoon thuis",
        "Id paciente|Nombre|Apellidos|Sexo|Fecha de nacimiento|Dirección|Población|Código postal|Teléfono móvil",
        "Codice cliente|Nome|Cognome|Sesso|Data di nascita|Indirizzo di residenza|Comune di residenza|CAP|Cellulare",
        "Código|Nome|Sobrenome|Sexo|Data de nascimento|Endereço|Município|CEP|Celular",
    ],
)
def test_headers_in_other_languages(header):
    frame = people().drop("identifier", "region", "email")
    expected = dict(zip(header.split("|"), frame.columns, strict=True))
    frame.columns = list(expected)
    assert taken_for(infer(a=frame)) == expected


def test_a_vat_numbers_header_is_told_from_that_of_the_tax():
    numbers = ["NIF-IVA", "N.º IVA", "Nº de IVA", "IVA intracomunitario", "Umsatzsteuer-Identifikationsnummer"]
    taxes = ["Taxa de IVA", "Importe IVA", "Taux TVA", "Montant TVA", "BTW tarief"]
    assert [name for name in numbers + taxes if read_header(name).issuer == "vat"] == numbers


@pytest.mark.parametrize("start", [read_files, lambda files: init_hub(files[0].parent / "hub", files)])
def test_people_with_neither_a_name_nor_an_identifier_are_refused(tmp_path, start):
    people().select("id", "birth_date", "sex", "phone").write_csv(tmp_path / "a.csv")
    with pytest.raises(
        InputError, match=r"neither a name nor an identifier among the evidence \(birth_date, sex, phone\)"
    ):
        start([tmp_path / "a.csv"])


def test_a_guardians_name_and_number_do_not_name_the_child(tmp_path):
    guardians = {"guardian_name": WHOLE_NAMES, "guardian_ssn": OTHERS["identifier"]}
    people().select("id", "birth_date", "sex", **guardians).write_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="neither a name nor an identifier"):
        read_files([tmp_path / "a.csv"])


def test_companies_under_the_header_item_are_businesses():
    assert beside(pl.DataFrame({"id": range(ROWS)}), "item", WHOLE_NAMES + " LLC").type == "business_name"


def test_a_column_of_names_that_is_empty_does_not_count(tmp_path):
    people().select("id", "birth_date", "sex", last_name=pl.lit("")).write_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="No record has a value for last_name"):
        read_files([tmp_path / "a.csv"])


@pytest.mark.parametrize(
    ("header", "meaning"),
    [
        ("Doğum Tarihi", "birth_date"),
        ("SOYADI", "family_name"),
        ("Địa chỉ", "address"),
        ("تاريخ الميلاد", "birth_date"),
        ("Ημερομηνία γέννησης", "birth_date"),
        ("जन्म तिथि", "birth_date"),
        ("생년월일", "birth_date"),
    ],
)
def test_headers_are_read_in_other_scripts(header, meaning):
    assert read_header(header).meaning == meaning


def test_dates_that_span_a_lifetime_tell_people_from_firms():
    def word(seed):
        return drawn(lambda pick: "".join(pick.choice("zvrk") + pick.choice("uy") for _ in range(4)).title(), seed)

    born = drawn(lambda pick: f"{pick.randint(1935, 2015)}-03-{pick.randint(10, 28)}")
    frame = pl.DataFrame({"vardas": word(1), "pavarde": word(2), "gimimo": born, "phone": numbers(10**9, 10**10)})
    assert list(infer(a=frame).entity_types) == ["person"]


def test_initials_beside_a_family_name_alone_are_the_given_name():
    initials = drawn(lambda pick: f"{pick.choice('ABCDEFGHJKLM')}.")
    assert beside(people().select("family_name", "birth_date"), "voorletters", initials).type == "given_name"


@pytest.mark.parametrize(
    ("header", "meaning"),
    [
        ("hostname", "name"),
        ("drugname", "name"),
        ("teamname", "name"),
        ("custfname", "given_name"),
        ("motherlname", "family_name"),
        ("resident", None),
        ("president", None),
        ("custident", "own_id"),
    ],
)
def test_a_word_is_not_cut_to_make_an_abbreviation(header, meaning):
    assert read_header(header).meaning == meaning


@pytest.mark.parametrize("before", ["Dr. ", "Mrs ", "Ing. ", "J "])
@pytest.mark.parametrize("is_turned", [False, True])
def test_a_title_does_not_change_the_order_of_names(before, is_turned):
    # Some surnames are given names too.
    family = OTHERS["family_name"].scatter(range(0, ROWS, 3), "Thomas")
    name = family + " " + OTHERS["given_name"] if is_turned else OTHERS["given_name"] + " " + family
    name = name.str.replace("^Thomas", "Barkelmon")
    config = infer(a=pl.DataFrame({"name": before + name, "birth_date": DATES}))
    assert bool(config.standardization.family_name_first) == is_turned


def test_a_school_is_neither_its_principal_nor_its_district():
    schools = people().select("address", "phone", school_name=pl.col("family_name") + " High School")
    districts = OTHERS["family_name"].gather([n // 2 for n in range(ROWS)]) + " Public Schools"
    config = infer(a=schools.with_columns(principal=WHOLE_NAMES, district=districts))
    assert list(config.entity_types) == ["organization"]
    assert not field_of(config, "district").match


def test_delegates_of_one_company_are_people():
    companies = people().select("address", "phone", company=pl.col("family_name") + " Ltd")
    delegates = companies[[n // 2 for n in range(ROWS)]].with_columns(delegate=WHOLE_NAMES)
    assert list(infer(a=delegates).entity_types) == ["person"]


def test_machines_are_not_their_few_owners():
    owners = among(*WHOLE_NAMES.head(8))
    machines = pl.DataFrame({"hostname": drawn(lambda pick: f"web-{pick.randint(1, 9999)}"), "owner": owners})
    assert list(infer(a=machines).entity_types) == ["item"]
