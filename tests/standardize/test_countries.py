"""Addresses, phones and identifiers of any country."""

import random

import i18naddress
import polars as pl
import pytest

from mdm.model.config import HubConfig
from mdm.standardize import infer_conventions
from mdm.standardize.countries import country_codes
from mdm.standardize.locale import Locales
from mdm.standardize.whereabouts import Whereabouts

PARTS = ("house_number", "street_name", "street_type", "unit", "city", "region", "postcode", "country")
LINES = [
    ("us", "Hardenbergstraße 87, 10623 Berlin", "87|hardenberg|str||berlin||10623|"),
    ("us", "Hardenberg Str. 87, D-10623 Berlin", "87|hardenberg|str||berlin||10623|"),
    ("us", "Hardenbergstr. 87, 10623 Berlin, DE", "87|hardenberg|str||berlin||10623|de"),
    ("us", "Hardenbergstraße 87 10623 Berlin Germany", "87|hardenberg|str||berlin||10623|de"),
    ("us", "Kerkstraat 12 B, 1012 AB Amsterdam", "12b|kerk|str||amsterdam||1012ab|"),
    ("us", "100 King St, Toronto, ON M5X 1A9", "100|king|st||toronto|on|m5x1a9|"),
    ("us", "Storgatan 12, 114 55 Stockholm, Sverige", "12|storgatan|||stockholm||11455|se"),
    ("us", "Suite 5, 12 Main St, Lebanon", "12|main|st|5|lebanon|||"),
    ("us", "12 Main St, Atlanta, Georgia", "12|main|st||atlanta|ga||"),
    ("us", "12 Main St, Wilmington 19801, DE", "12|main|st||wilmington|de|19801|"),
    ("us", "Acme Corp, 1200 Broadway", "1200|broadway||||||"),
    ("us", "Suite 4, 1200 NW Broadway", "1200|broadway||4||||"),
    ("de", "12 Main St, Albany NY 12203", "12|main|st||albany|ny|12203|"),
    ("de", "Straße des 17. Juni 135, 10623 Berlin", "135|str des 17 juni|||berlin||10623|"),
    ("nl", "Dorpsweg 7, 2182ND Hillegom", "7|dorps|weg||hillegom||2182nd|"),
    ("ch", "Rue du Rhône 12, 3011 Bern BE", "12|du rhone|rue||bern be||3011|"),
    ("lu", "12, rue de la Gare, L-1616 Luxembourg", "12|de la gare|rue||luxembourg||1616|"),
    ("it", "P.zza Duomo n. 1, Milano", "1|duomo|piazza||milano|||"),
    ("it", "Via 9 Maggio, 38, 09100 Cagliari CA", "38|9 maggio|via||cagliari|ca|09100|"),
    ("es", "C/ Mayor, 5, 3 B, 28013 Madrid", "5|mayor|calle|3b|madrid||28013|"),
    ("ar", "Av. Corrientes 1234, Buenos Aires", "1234|corrientes|av||buenos aires|||"),
    ("pl", "ul. Polna 10 m. 5, 00-950 Warszawa", "10|polna|ul|5|warszawa||00950|"),
    ("hu", "1037 Budapest, Bécsi út 5.", "5|becsi ut|||budapest||1037|"),
    ("ru", "Тверская, д. 7, Москва, 125009", "7|tverskaya|||moskva||125009|"),
    ("in", "12 MG Road, Bengaluru 560001, Karnataka", "12|mg|rd||bengaluru|karnataka|560001|"),
    ("in", "14, Park Street, Kolkata - 700 016", "14|park|st||kolkata||700016|"),
    ("se", "Storgatan 22 B lgh 1102, 411 36 Göteborg", "22b|storgatan||1102|goteborg||41136|"),
    ("se", "Box 1234, 751 42 Uppsala", "||||uppsala||75142|"),
    ("ru", "ул. Тверская, д. 7, кв. 12, Москва, 125009", "7|tverskaya|ul|12|moskva||125009|"),
    ("my", "No. 5, Jalan SS 2/24, 47300 Petaling Jaya", "5|ss 2/24|jalan||petaling jaya||47300|"),
    ("tr", "Atatürk Bulvarı No:98 D:4, 06420 Ankara", "98d|ataturk bulvari||4|ankara||06420|"),
    ("jp", "1-1 Umeda, Osaka 530-0001", "1-1|umeda|||osaka||5300001|"),
    ("ca", "675 avenue Morin, Québec", "675|morin|ave||quebec|||"),
    ("ca", "12 Avenue Road, Toronto", "12|ave|rd||toronto|||"),
]


@pytest.mark.parametrize(("locale", "text", "expected"), LINES)
def test_a_line_is_parsed(values, locale, text, expected):
    standard = values("address", locale).one(text).standard
    assert "|".join(standard.get(part, "") for part in PARTS) == expected


@pytest.mark.parametrize("locale", ["us", "de"])
def test_a_column_of_many_countries_is_read_as_each_line_is(standardize, locale):
    rows = [(text, country) for code, text, _ in LINES for country in (None, code, "Atlantis")]
    assert all(standardize({"line": "address", "land": "country"}, rows, locale=locale))


def test_any_line_tells_one_country_alone_and_in_a_column():
    scraps = "12 Main St Hauptstr. 5 , , , 10623 Berlin DE D-10623 NY 1012 AB M5X 1A9 Peru 日本 . 00-950"
    words = [*scraps.split(), "\n"]
    rng, locales = random.Random(1), Locales()
    lines = [" ".join(rng.choices(words, k=rng.randrange(8))) for _ in range(3000)]
    for home in ("us", "de"):
        whereabouts = Whereabouts(locales, locales[home])
        found = whereabouts.of_records(None, pl.Series(lines))
        assert found.to_list() == [whereabouts.of_record(None, line) for line in lines]
        assert found.n_unique() > 3


@pytest.mark.slow
def test_every_country_reads_its_own_postcode(values):
    locales, misread = Locales(), []
    for code in country_codes():
        settings = locales[code].settings
        if postcode := i18naddress.load_validation_data(code)[code.upper()].get("zipex", "").split(",")[0]:
            place = f"{postcode} Tamba" if settings["postcode_position"] == "before_city" else f"Tamba {postcode}"
            street = "12 Kalo" if settings["house_number_position"] == "first" else "Kalo 12"
            found = values("address", code).one(f"{street}, {place}").standard
            misread += [code] * ((found.get("house_number"), found.get("city")) != ("12", "tamba"))
    assert len(country_codes()) >= 249
    assert set(misread) <= {"ky", "lb", "pe"}  # KY1-1100, 2038 3054 and LIMA 23.


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("de", ["DE", "DEU", "Germany", "Deutschland", "Alemania", "Duitsland", "Niemcy", "Tyskland"]),
        ("kr", ["KOR", "South Korea", "Korea, Republic of", "대한민국"]),
        ("ci", ["Côte d'Ivoire", "Ivory Coast"]),
        ("ba", ["Bosnia and Herzegovina", "Bosnia & Herzegovina"]),
    ],
)
def test_a_country_has_one_form(standardize, code, names):
    assert standardize({"land": "country"}, [[name] for name in names]) == [[{"country": code}]] * len(names)


def test_na_is_not_taken_for_namibia(standardize):
    found = standardize({"land": "country"}, [["NA"], ["N/A"], ["Namibia"]], locale="us")
    assert found == [[], [], [{"country": "na"}]]


def test_a_phone_is_read_by_its_records_country(standardize):
    rows = [
        ("030 9018 2044", "Germany", None),
        ("0049 (0)30 90182044", "DE", None),
        ("+49 30 90182044", None, None),
        ("030/90182044", None, "Hauptstr. 5, 10623 Berlin, Deutschland"),
        ("02 8846 5720", "Italia", None),
        ("06 1 327 1000", "Hungary", None),
        ("413 555 0141", None, "Hauptstr. 5, 10623 Berlin"),
    ]
    found = standardize({"tel": "phone", "land": "country", "line": "address"}, rows, attribute="phone", locale="us")
    assert [f"{value['country']} {value['number']}" for [value] in found] == [
        *["49 3090182044"] * 4, "39 0288465720", "36 13271000", "1 4135550141",
    ]  # fmt: skip


@pytest.mark.parametrize("row_has_country", [False, True])
def test_a_child_rows_phone_is_read_by_its_own_country_or_else_its_records(standardize, row_has_country):
    children = {"phones": {"fields": {"tel": "phone"} | ({"land": "country"} if row_has_country else {})}}
    rows = [{"land": "DE", "phones": [{"tel": "020 6241111"} | ({"land": "NL"} if row_has_country else {})]}]
    found = standardize({"land": "country"}, rows, children=children, attribute="phone", locale="us")
    assert found == [[{"country": "31" if row_has_country else "49", "number": "206241111"}]]


def test_bare_vat_numbers_tell_their_country_together(standardize):
    numbers = ["136695976", "811907980", "129273398", "811128135"]
    found = standardize({"number": {"type": "identifier", "issuer": "vat"}}, [[number] for number in numbers])
    assert found == [[{"value": f"de{number}", "valid": True}] for number in numbers]


@pytest.mark.parametrize(
    ("issuer", "text", "country", "value", "valid"),
    [
        ("vat", "DE 136 695 976", None, "de136695976", True),
        ("vat", "136695976", "Germany", "de136695976", True),
        ("vat", "DE136695976", "France", "de136695976", True),
        ("vat", "136695977", "Germany", "de136695977", False),
        ("vat_unchecked", "136695977", "Germany", "de136695977", True),
        ("vat", "U13585627", "AT", "atu13585627", True),
        ("vat", "U13585627", None, "atu13585627", True),
        ("vat", "004495445B01", None, "nl004495445b01", True),
        ("vat", "403019261", "BE", "be0403019261", True),
        ("vat", "094259216", "Greece", "el094259216", True),
        ("vat", "CHE-107.787.577 IVA", None, "che107787577", True),
        ("vat", "CHE-107.787.577", "CH", "che107787577", True),
        ("vat", "300012345600003", "Saudi Arabia", "300012345600003", True),
        ("vat", "exempt", None, "exempt", False),
        ("national_id", "1112.22.333", "NL", "111222333", True),
        ("national_id", "111252333", "NL", "111252333", False),
        ("national_id", "54362315-K", "Spain", "54362315k", True),
        ("national_id", "54362315Z", "Spain", "54362315z", False),
        ("national_id", "C01X00T47", "Poland", "c01x00t47", True),
        ("duns", "15-048-3782", None, "150483782", True),
        ("duns", "60704780", None, "060704780", True),
        ("duns", "1504837820", None, "1504837820", False),
    ],
)
def test_an_identifier_keeps_its_countrys_rule(standardize, issuer, text, country, value, valid):
    fields = {"number": {"type": "identifier", "issuer": issuer}, "land": "country"}
    found = standardize(fields, [(text, country), (None, country)], attribute=issuer, locale="us")
    assert found == [[{"value": value, "valid": valid}], []]


@pytest.mark.parametrize(
    ("locale", "street", "postcode", "phone"),
    [
        ("de", "Lindenstraße {}", "10623", "0221 47{:04}"),
        ("at", "Lindengasse {}", "1070", "01 523{:04}"),
        ("nl", "Kerkstraat {}", "1012 AB", "020 624{:04}"),
        ("it", "Via Roma {}", "20121", "02 8846{:04}"),
        ("es", "Calle Mayor {}", "28013", "91 588{:05}"),
        ("ca", "{} King Street", "M5X 1A9", "416 555{:04}"),
        ("us", "{} Calle Mayor", "92672", "949 555{:04}"),
        ("fr", "{} rue Hugo", "75002", "01 4268{:04}"),
    ],
)
def test_a_file_that_names_no_country_gets_its_locale(locale, street, postcode, phone):
    fields = {"street": "address", "code": "postcode", "tel": "phone"}
    config = HubConfig.model_validate({"entity_types": {"thing": {"fields": fields}}})
    rows = [("a", str(n), street.format(n), postcode, phone.format(n)) for n in range(1, 20)]
    records = pl.DataFrame(rows, schema=["system", "local_id", *fields], orient="row")
    assert infer_conventions(records, "thing", config).locales == {"a": locale}
