import random

import polars as pl
import pytest
from inferring import SYLLABLES, businesses, infer, people, taken_for

from mdm.cleansing.timestamps import parse_time
from mdm.model.groupings import Grouping, usual_groupings
from mdm.quality.inference.proposal import Choices

HEADERS = [
    "ID|FirstName|LastName|Gender|DOB|SSN|Address1|City|State|ZIP|Phone #|E-mail",
    "PAT_ID|PAT_FRST_NM|PAT_LST_NM|SEX_CD|BIRTH_DT|SOC_SEC_NO|ADDR_LINE_1|CITY_NM|ST|ZIP_CD|HOME_PH|EMAIL_ADDR",
    "custid|custfname|custlname|sex|birthdate|socsec|street|town|province|postalcode|mobile|mail",
    "N° client|Prénom|Nom|Sexe|Né(e) le|x|Adresse|Ville|Région|Code postal|Téléphone|Courriel",
    "Kundennr.|Vorname|Name|Geschlecht|Geb.-Datum|x|Straße|Wohnort|Bundesland|PLZ|Handy|E-Mail",
    "Cód. cliente|Nombres|Apellidos|Sexo|F. Nacimiento|x|Domicilio|Localidad|Provincia|C.P.|Móvil|Correo",
    "Код|Имя|Фамилия|Пол|Дата рождения|x|Адрес|Город|Область|Индекс|Телефон|Почта",
    "Student ID|Student First|Student Last|Sex|Born|SSN|Mailing Address|Mailing Address City|ST|Zip|Cell|Email",
    "ID|Provider First Name|Provider Last Name|Provider Sex|DOB|SSN|Address|City|State|Zip|Provider Phone|Email",
    "|".join(f"col{number}" for number in range(12)),
]


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("count", [30, 600])
def test_a_persons_columns_are_known_by_name_or_by_values_in_any_order(header, count):
    frame = people(count)
    expected = dict(zip(header.split("|"), frame.columns, strict=True))
    frame.columns = list(expected)
    config = infer(a=frame, b=frame[frame.columns[::-1]])
    assert taken_for(config, "a") == taken_for(config, "b") == expected
    assert config.sources["a"].fields == config.sources["b"].fields
    assert list(config.entity_types) == ["person"]


def test_the_order_of_rows_changes_nothing():
    frame = people(1500).rename(lambda name: f"c{sum(map(ord, name))}")
    assert infer(a=frame) == infer(a=frame.sample(fraction=1, shuffle=True, seed=1))


def test_whole_values_in_one_file_and_parts_in_another_are_one_attribute():
    frame = people()
    whole = frame.select(
        name=pl.format("{}, {}", "family_name", "given_name"),
        address=pl.format("{}, {} {} {}", "address", "city", "region", "postcode"),
        born="birth_date",
    )
    line, day = pl.col("address").str.split(" "), pl.col("birth_date").str.split("-")
    parts = frame.select(
        "given_name",
        "family_name",
        "city",
        house_no=line.list[0],
        street_name=line.list[1],
        street_type=line.list[2],
        birth_day=day.list[2],
        birth_month=day.list[1],
        birth_year=day.list[0],
    )
    config = infer(a=whole, b=parts)
    attributes = config.entity_types["person"].attributes
    assert {attribute.name: len(attribute.origins) for attribute in attributes} == dict.fromkeys(
        ("address", "birth_date", "person_name"), 1
    )
    assert config.sources["b"].fields["birth_date"].columns == ["birth_year", "birth_month", "birth_day"]
    assert config.sources["b"].fields["street"].columns == ["street_name", "street_type"]


def test_the_parts_of_an_address_or_a_date_are_known_under_long_and_short_names():
    line, day = pl.col("address").str.split(" "), pl.col("birth_date").str.split("-")
    frame = people().select(
        "given_name", "family_name", by=day.list[0], bm=day.list[1], bd=day.list[2], school_city="city",
        mailing_address_street_number=line.list[0], mailing_address_street_name=line.list[1],
        mailing_address_zipcode="postcode",
    )  # fmt: skip
    found = taken_for(infer(a=frame))
    assert [found[column] for column in frame.columns[2:]] == [
        *["birth_date"] * 3,
        None,
        "house_number",
        "street",
        "postcode",
    ]


@pytest.mark.parametrize("home", [None, "", "mailing_"])
@pytest.mark.parametrize("work", ["employer", "work"])
def test_where_people_work_is_neither_their_main_address_nor_their_household(work, home):
    parts = ("address", "city", "postcode")
    places = {f"{work}_{part}": pl.col(part).reverse() for part in parts}
    places |= {} if home is None else {home + part: pl.col(part) for part in parts}
    wages = people().select("given_name", "family_name", **places)
    config = infer(wages=wages, census=people())
    person = config.entity_types["person"]
    groups = {value.columns[0]: person.fields[name].group for name, value in config.sources["wages"].fields.items()}
    assert [groups[column] for column in places] == [work] * 3 + [None] * (len(places) - 3)
    assert set(Grouping().fields(person)) <= set(config.sources["census"].fields)
    alone = infer(wages=wages).entity_types["person"]
    assert list(usual_groupings(alone)) == ["site" if home is None else "household"]


def test_what_is_about_the_row_is_never_evidence():
    frame, row = people(), pl.int_range(pl.len())
    extra = {
        "Unnamed: 0": row,
        "x7": row + 50_000,
        "cluster_id": row // 2,
        "grouping": row // 2 + 1,
        "person_key": row // 3 * 977,
        "x8": pl.format("3f2504e0-4f89-41d3-9a0c-{}", (row * 7919).cast(pl.String).str.zfill(12)),
        "x9": pl.format("2024-05-01 10:{}:00", row % 50 + 10),
        "load_date": pl.lit("2024-05-01"),
        "visit_date": pl.format("2023-01-{}", row % 18 + 10),
        "phone_type": pl.lit("home"),
        "origin": pl.lit("crm"),
    }
    found = taken_for(infer(a=frame.with_columns(**extra)))
    assert found == {name: name for name in frame.columns} | dict.fromkeys(extra)


def test_a_number_is_evidence_only_if_the_rows_that_share_it_are_alike():
    numbers = pl.Series("mrn", random.Random(1).sample(range(10**6, 10**7), 150))
    first = people().with_columns(numbers)
    assert taken_for(infer(a=first, b=first))["mrn"] == "identifier"
    assert taken_for(infer(a=first, b=people(seed=2).with_columns(numbers)))["mrn"] is None


def test_identifiers_with_different_names_line_up_only_if_they_share_values():
    ours = people().rename({"identifier": "ssn"})
    digits = pl.col("identifier").str.replace_all("-", "")
    theirs = people().with_columns(national_id=digits, account_no=digits.str.reverse()).drop("identifier")
    assert infer(a=ours, b=theirs).sources["b"].fields["ssn"].columns == ["national_id"]
    assert "ssn" not in infer(a=ours, b=theirs.drop("national_id")).sources["b"].fields


def test_a_column_whose_name_misleads_goes_by_its_values():
    frame = people().select("given_name", "family_name", phone="birth_date", dob_note="region", email="phone")
    assert [taken_for(infer(a=frame))[name] for name in ("phone", "email")] == ["birth_date", "phone"]


@pytest.mark.parametrize("name", ["id", "ssn", "national_id", "c1"])
def test_a_national_identifier_is_never_the_local_id(name):
    config = infer(a=people().drop("id").rename({"identifier": name}))
    assert (config.sources["a"].id, taken_for(config)[name]) == (None, "identifier")


@pytest.mark.parametrize("name", ["userId", "File #", "filing_no"])
def test_a_number_of_a_user_or_a_file_is_the_local_id_unless_it_repeats(name):
    keys = pl.Series(name, [f"u{number:x}9" for number in random.Random(1).sample(range(16**8), 150)])
    assert infer(a=people().drop("id").with_columns(keys)).sources["a"].id.columns == [name]
    assert infer(a=people().with_columns(keys)).sources["a"].id.columns == ["id"]
    assert infer(a=people().drop("id").with_columns(keys.gather([0, 1, 2] * 50))).sources["a"].id is None


@pytest.mark.parametrize("name", ["LAST_UPD_TS", "UPD_DATE", "LastModDt", "SystemModstamp"])
def test_the_update_time_is_found_under_a_short_name(name):
    times = pl.format("2024-05-01 10:{}:00", pl.int_range(150) % 50 + 10).alias(name)
    assert infer(a=people().with_columns(times)).sources["a"].updated_at.column == name


def test_a_column_whose_repeats_are_different_people_is_no_local_id():
    assert infer(a=people().drop("id").with_columns(household_id=pl.int_range(150) * 2 // 3)).sources["a"].id is None


def test_an_id_may_repeat_for_versions_of_a_person_but_not_for_a_household():
    frame = people()
    assert infer(a=pl.concat([frame, frame.head(20).with_columns(city=pl.lit("Salem"))])).sources["a"].id
    assert infer(a=frame.with_columns(id=pl.int_range(150) * 2 // 3)).sources["a"].id is None


@pytest.mark.parametrize(
    ("name", "count", "gaps"), [("mrn", 4, 1), ("c1", 5, 1), ("Customer ID", 150, 12), ("ID", 150, 40)]
)
def test_an_id_column_may_have_gaps(name, count, gaps):
    frame = people(count).with_columns(pl.when(pl.int_range(count) >= gaps).then("id"))
    assert infer(a=frame.rename({"id": name})).sources["a"].id.columns == [name]


def test_a_doubtful_id_does_not_cost_many_rows():
    frame = people().with_columns(mrn=pl.when(pl.int_range(150) >= 40).then("id")).drop("id")
    assert infer(a=frame).sources["a"].id is None


def test_a_name_that_is_not_the_rows_own_is_set_apart_with_its_details():
    staff = people(seed=3).select(owner_name=pl.format("{} Staff", "family_name"), owner_email="email")
    frame = people().hstack(staff).with_columns(name=pl.format("{} {}", "given_name", "family_name"))
    found = taken_for(infer(a=frame))
    assert [found[field] for field in ("name", "owner_name", "owner_email")] == ["person_name", None, None]


def test_what_one_value_is_spread_over_is_joined_and_foreign_codes_are_looked_up():
    columns = {"Primer apellido": "family_name", "Segundo apellido": "city", "Address": "address"}
    columns |= {"City, State ZIP": pl.format("{}, {} {}", "city", "region", "postcode")}
    frame = people().select("given_name", **columns, sexo=pl.col("sex").replace({"M": "h", "F": "m"}))
    values = infer(a=frame).sources["a"].fields
    assert [*values["family_name"].columns, *values["address"].columns] == list(columns)
    assert values["sexo"].lookup == {"H": "M", "M": "F"}


def test_other_peoples_names_and_places_of_birth_stay_apart_from_the_persons_own():
    frame = people().with_columns(mother_last_name="family_name", birth_city="city", emergency_phone="phone")
    found = taken_for(infer(a=frame))
    assert [found[name] for name in frame.columns[-3:]] == ["family_name", "string", None]
    assert infer(a=frame).entity_types["person"].fields["mother_last_name"].attribute == "mother_name"


def test_a_county_or_a_doctor_makes_no_second_address():
    frame = people().with_columns(county="city", seen_by=pl.format("Dr {}", "family_name"))
    found = taken_for(infer(a=frame[frame.columns[::-1]]))
    assert (found["region"], found["county"], found["seen_by"]) == ("region", "string", "string")


def test_a_second_address_gets_a_group_and_the_main_one_lines_up_with_another_files():
    frame = people()
    two = frame.select(
        "given_name", "family_name", work_address="address", work_city="city", home_address="address", home_city="city"
    )
    config = infer(a=frame, b=two)
    assert config.sources["b"].fields["city"].columns == ["home_city"]
    address = config.entity_types["person"].attributes[0]
    assert {origin.group: origin.fields["city"] for origin in address.origins} == {None: "city", "work": "work_city"}


def products():
    return people().select(
        title=pl.format("{} cordless drill with {} case", "family_name", "city"),
        maker="given_name",
        cost=pl.format("{}.99", pl.int_range(150) % 40),
    )


def test_organizations_and_products_are_told_from_their_columns():
    config = infer(a=businesses())
    assert list(config.entity_types) == ["organization"]
    assert (taken_for(config)["name"], taken_for(config)["contact_name"]) == ("business_name", None)
    config = infer(a=products())
    assert list(config.entity_types) == ["product"]
    assert taken_for(config) == {"title": "text", "maker": "string", "cost": "number"}


def test_a_generic_types_columns_line_up_by_their_values():
    books = people().select(
        title=pl.format("On the {} of {} in {}", "family_name", "city", "region"),
        shelf="city",
        year=pl.int_range(150) % 20 + 1990,
    )
    config = infer(a=books, b=books.select(f1="year", f2="shelf", f3="title"))
    assert taken_for(config) == {"title": "text", "shelf": "string", "year": "code"}
    mapped = {field: value.columns for field, value in config.sources["b"].fields.items()}
    assert mapped == {"title": ["f3"], "shelf": ["f2"], "year": ["f1"]}
    assert list(infer(a=books, chosen=Choices(entity="book")).entity_types) == ["book"]


def test_files_of_different_things_get_an_entity_type_each():
    config = infer(a=people(), b=products(), c=businesses().drop("contact_name"), several_types=True)
    assert [source.entity_type for source in config.sources.values()] == ["person", "product", "organization"]


def test_salt_is_a_secret_only_beside_a_password():
    assert "salt" in taken_for(infer(a=products().with_columns(salt="cost")))
    assert "salt" not in taken_for(infer(a=people().with_columns(salt="city", password_hash="email")))


def test_the_update_times_format_is_worked_out():
    frame = people().with_columns(last_modified=pl.format("{}/03/2024 09:15", pl.int_range(150) % 18 + 10))
    assert infer(a=frame).sources["a"].updated_at.format == "%d/%m/%Y %H:%M"
    frame = people().with_columns(last_modified=pl.int_range(150) * 7_919_000 + 1_700_000_000_000)
    assert infer(a=frame).sources["a"].updated_at.format == "unix"
    assert parse_time("1700000000500", "unix") == parse_time("1700000000.5", "unix")


@pytest.mark.parametrize("dressed", ["{}.0", "{:,}", "{:_}"])
def test_whole_numbers_mean_the_same_in_any_format(dressed):
    def fields(spelling):
        accounts = [spelling.format(4 * 10**14 + 7919 * number).replace("_", "\u00a0") for number in range(150)]
        counters = [spelling.format(1_000_000 + number).replace("_", " ") for number in range(150)]
        config = infer(a=people().with_columns(account=pl.Series(accounts), seq=pl.Series(counters)))
        return config.entity_types["person"].fields

    assert fields(dressed) == fields("{}")
    assert not fields(dressed)["account"].match


@pytest.mark.parametrize("amount", ["{},250.75", "{}.250,75", "{}\u00a0250,75"])
def test_an_amount_is_a_number_with_any_separators(amount):
    config = infer(a=people().with_columns(balance=pl.Series(map(amount.format, range(1, 151)))))
    assert config.entity_types["person"].fields["balance"].type == "number"


@pytest.mark.parametrize("header", ["Website", "col3"])
def test_websites_are_told_from_links_into_one_site(header):
    names = [f"{a}{b}" for a in SYLLABLES for b in SYLLABLES]
    frame = {
        "company": [f"{name.title()} Foods Inc" for name in names],
        header: [f"{name}.com" for name in names],
        "logo_url": [f"https://cdn.example.com/{name}.png" for name in names],
    }
    found = taken_for(infer(a=frame))
    assert found[header] == "website"
    assert found["logo_url"] != "website"


@pytest.mark.parametrize(
    ("rows", "kind", "name"), [(people, "person", "patient"), (businesses, "organization", "supplier")]
)
def test_a_type_with_a_name_of_the_users_is_read_as_what_it_holds(rows, kind, name):
    frame = rows().drop("contact_name", strict=False)
    frame = (
        frame.select(name=pl.format("{} {}", "given_name", "family_name"), born="birth_date")
        if kind == "person"
        else frame
    )
    assert infer(a=frame, chosen=Choices(entity=name)).entity_types == {name: infer(a=frame).entity_types[kind]}
