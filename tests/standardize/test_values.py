"""Businesses, phones, e-mail addresses, identifiers, dates and plain values."""

import pytest

from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.standardize import Conventions, Standardizer


@pytest.mark.parametrize(
    ("text", "name", "legal_form"),
    [
        ("The Smith & Sons Co., Inc.", "smith and sons", "inc"),
        ("Smith and Sons Incorporated", "smith and sons", "inc"),
        ("I.B.M. International L.L.C.", "ibm intl", "llc"),
        ("Wattle Pty. Limited", "wattle", "pty ltd"),
        ("SARL Dupont et Fils", "dupont and fils", "sarl"),
        ("Limited", "limited", None),
        ("Rehwald GmbH & Co. KG", "rehwald", "gmbh co kg"),
        ("Rehwald GmbH, Werk Nord", "rehwald werk nord", "gmbh"),
        ("Kowal Sp. z o.o.", "kowal", "sp zoo"),
        ("Almendro, S.A.B. de C.V.", "almendro", "sa de cv"),
        ("Belvaux S.à r.l.", "belvaux", "sarl"),
        ("UAB Gintaras", "gintaras", "uab"),
        ("Общество с ограниченной ответственностью «Ладога»", "ladoga", "ooo"),
        ("株式会社サクラ", "sakura", "kk"),
        ("サクラ㈱", "sakura", "kk"),
        ("金桥贸易有限公司", "jin qiao mao yi", "ltd"),
        ("(주)한빛", "han bich", "ltd"),
        ("AB Day Spa LLC", "ab day spa", "llc"),
        ("Steel Company of Wales", "steel co of wales", None),
        ("Tolland Corp /DE/", "tolland", "corp"),
        ("Tolland LLC c/o Ames & Pike LLP", "tolland", "llc"),
    ],
)
def test_a_business_name_loses_its_legal_form(values, text, name, legal_form):
    standard = values("business-name").one(text).standard
    assert (standard["name"], standard.get("legal_form")) == (name, legal_form)


def test_business_names_have_keys_for_spacing_and_word_order(values):
    texts = ("Automotion Corporation", "AUTO MOTION", "Motion Auto Ltd")
    joined, spaced, turned = (values("business-name").one(text).standard for text in texts)
    assert joined["compact"] == spaced["compact"] == "automotion"
    assert spaced["sorted"] == turned["sorted"] == "auto motion"


def test_a_trading_name_is_a_second_value(standardize):
    assert standardize({"name": "business_name"}, [["Acme LLC d/b/a Road Runner"]]) == [
        [{"name": "acme", "legal_form": "llc"}, {"name": "road runner"}]
    ]


def test_former_names_and_names_in_other_languages_are_values_too(standardize):
    texts = [["Acme Inc (formerly Zenith Corp)"], ["Banque Orne SA ; Orne Bank NV ; Ornebank AG"]]
    names = [[value["name"] for value in record] for record in standardize({"name": "business_name"}, texts)]
    assert names == [["acme", "zenith"], ["banque orne", "orne bank", "ornebank"]]


@pytest.mark.parametrize(
    "text",
    ["c/o Ames Agents, 12 Mill St", "C/O AMES TRUST CO 12 MILL ST", "12 Mill St c/o Ames", "Attn: Jo, 12 Mill St"],
)
def test_whoever_takes_in_the_post_is_no_part_of_an_address(values, text):
    standard = values("address").one(text).standard
    assert bool(standard.pop("care_of", None)) == ("c/o" in text.lower())
    assert standard == values("address").one("12 Mill St").standard


@pytest.mark.parametrize(
    ("locale", "text", "expected"),
    [
        ("us", "(413) 555-0141 ext. 12", "1 4135550141 12"),
        ("us", "1-413-555-0141", "1 4135550141"),
        ("us", "4135550141.0", "1 4135550141"),
        ("us", "413.555.0141 / 413.555.0199", "1 4135550141"),
        ("us", "1-800-FLOWERS", "1 8003569377"),
        ("us", "2623366", "1 2623366"),
        ("us", "+44 (0)20 7946 0958", "44 2079460958"),
        ("us", "011 33 1 23 45 67 89", "33 123456789"),
        ("us", "07306-2210", ""),
        ("gb", "020 7946 0958", "44 2079460958"),
        ("fr", "01.23.45.67.89", "33 123456789"),
        ("au", "+61 412 345 678", "61 412345678"),
    ],
)
def test_a_phone_is_its_national_number(standardize, locale, text, expected):
    [found] = standardize({"phone": "phone"}, [[text]], locale=locale)
    assert " ".join(part for value in found for part in value.values()) == expected


@pytest.mark.parametrize(
    ("issuer", "text", "value", "valid"),
    [
        ("ssn", "412-70-5531", "412705531", True),
        ("ssn", "24094527", "024094527", True),
        ("ssn", "666-70-5531", "666705531", False),
        ("ssn", "412-00-5531", "412005531", False),
        ("nhs", "943 476 5919", "9434765919", True),
        ("nhs", "9434765918", "9434765918", False),
        ("nl.bsn", "1112.22.333", "111222333", True),
        ("gtin", "73513537", "73513537", True),
        ("our_clinic", "AB-000123", "ab000123", True),
        (None, "000123", "000123", True),
        (None, "2345678", "2345678", False),
        (None, "123-123-123", "123123123", False),
        (None, "8.50212345671E+11", "850212345671", True),
        (None, "12E45", "12e45", True),
        ("ssn", "111-22-3333", "111223333", False),
        ("ssn", "912-70-5531", "912705531", False),
        ("ssn_unchecked", "912-70-5531", "912705531", True),
        ("lei", "FI29950632", "fi29950632", False),
        ("cik", "0000320187", "320187", True),
        ("duns", "60704781", "060704781", True),
        ("gtin", "00036000291452", "036000291452", True),
        ("gtin", "36000291452", "036000291452", True),
        ("isbn", "0-306-40615-2", "9780306406157", True),
    ],
)
def test_an_identifier_is_checked_by_its_issuer(standardize, issuer, text, value, valid):
    fields = {"id": {"type": "identifier", "issuer": issuer}}
    assert standardize(fields, [[text], [None]]) == [[{"value": value, "valid": valid}], []]


@pytest.mark.parametrize("field_type", ["identifier", "phone"])
@pytest.mark.parametrize(
    "text", ["8.50212E+12", "4,47912E+11", "4.47912e11", "5E+12", "447912000000", "447912000000.0"]
)
def test_a_number_that_a_spreadsheet_rounded_is_missing(standardize, field_type, text):
    assert standardize({"number": field_type}, [[text]]) == [[]]


def test_a_misspelt_issuer_module_is_refused(values):
    with pytest.raises(ConfigError, match=r"nl\.bns"):
        values("identifier", issuer="nl.bns").one("1")


@pytest.mark.parametrize(
    "text",
    [
        *("2016-03-09", "2016/3/9", "20160309", "03092016", "3/9/16", "3.9.2016 10:00 AM", "9-Mar-16", "42438"),
        *("March 9th, 2016", "9 mars 2016", "2016-03-09T10:00:00Z", "Wed Mar 9 10:00:00 UTC 2016"),
    ],
)
def test_a_date_has_many_spellings(values, text):
    assert values("birth-date").one(text).standard == {"value": "20160309", "valid": True}


@pytest.mark.parametrize(
    ("text", "value", "valid"),
    [
        ("1215-06-15", "12150615", True),
        ("1990", "19900000", True),
        ("Mar 1990", "19900300", True),
        ("??/03/1990", "19900300", True),
        ("199003", "19900300", True),
        ("25/12/1990", "19901225", True),
        ("1950-82-08", "19508208", False),
        ("19500230", "19500230", False),
    ],
)
def test_a_partial_or_mistyped_date_is_kept(standardize, text, value, valid):
    assert standardize({"born": "birth_date"}, [[text]]) == [[{"value": value, "valid": valid}]]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("email", " Ann Lee <Ann.Lee+a@Example.COM>", "ann.lee+a@example.com"),
        ("email", "ann.leeexample.com", "ann.leeexample.com"),
        ("sex", "Female", "f"),
        ("sex", "1", "m"),
        ("sex", "non-binary", "x"),
        ("code", "AB-12", "ab12"),
        ("string", "Stoke-on-Trent ", "stoke on trent"),
        ("text", "Lud&#228;scher\r\n5.1 KX-TG67 R&amp;amp;D<br>", "ludascher 5.1 kx-tg67 r & d"),
        ("number", "$1,234.50", 1234.5),
        ("number", "1.234,5 €", 1234.5),
        ("number", "(12)", -12),
        ("number", "0", 0),
    ],
)
def test_a_plain_value_has_one_form(standardize, kind, text, value):
    assert standardize({"field": kind}, [[text]]) == [[{"value": value}]]


@pytest.mark.parametrize("text", ["40.5, -74.25", "40°30'N 74°15'W", "POINT(-74.25 40.5)"])
def test_coordinates_are_decimal_degrees(values, text):
    assert values("coordinates").one(text).standard == {"latitude": 40.5, "longitude": -74.25}


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("person_name", ["Unknown", "Baby Boy", "John Doe", "N/A", "--"]),
        ("business_name", ["n/a", "Unknown Ltd"]),
        ("address", ["Homeless", "NO FIXED ABODE", "N/A"]),
        ("phone", ["000-000-0000", "9999999999", "123-456-7890", "none"]),
        ("email", ["none@none.com", "No.Email@example.com", "n/a"]),
        ("identifier", ["999-99-9999", "000000000", "123456789", "XXX-XX-XXXX", "N/A"]),
        ("birth_date", ["1900-01-01", "1/1/1900", "0000-00-00", "9999-12-31", "unknown"]),
        ("sex", ["U", "unknown", "9"]),
        ("text", ["N/A", "null", " "]),
        ("coordinates", ["0, 0", "91, 10"]),
    ],
)
def test_a_placeholder_is_missing(standardize, kind, texts):
    assert standardize({"field": kind}, [[text] for text in texts]) == [[]] * len(texts)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("HTTPS://www.Acme.com:8080/about?x=1#top", "acme.com"),
        ("shop.acme.co.uk/", "shop.acme.co.uk"),
        ("info@acme.com", "acme.com"),
        ("xn--caf-dma.fr", "cafe.fr"),
        ("www.café.fr", "cafe.fr"),
        ("https://m.facebook.com/AcmeTools/?ref=page", "facebook.com/acmetools"),
        ("facebook.com/profile.php?id=42&sk=about", "facebook.com/profile.php?id=42"),
        ("acme.wordpress.com/blog", "acme.wordpress.com"),
        ("netflix.com", "netflix.com"),
        ("https://www.facebook.com/", None),
        ("acme@gmail.com", None),
        ("wordpress.com", None),
        ("n.a.", None),
        ("http://", None),
    ],
)
def test_a_website_is_its_host_or_its_page_on_a_shared_host(standardize, text, value):
    assert standardize({"site": "website"}, [[text]]) == [[{"value": value}] if value else []]


def test_each_entity_types_own_country_field_picks_its_phones_locale():
    types = {name: {"fields": {"phone": "phone", name: "country"}} for name in ("country", "land")}
    config = HubConfig.model_validate({"entity_types": types})
    for name, entity in config.entity_types.items():
        [phone] = Standardizer(config, Conventions()).record(
            {"phone": "020 7946 0958", name: "UK"}, entity.attributes[1]
        )
        assert (phone["country"], phone["number"]) == ("44", "2079460958")
