"""Golden values come out in one spelling."""

from datetime import UTC, datetime
from functools import cache

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdm.model.config import HubConfig
from mdm.standardize import Conventions, Standardizer
from mdm.survive.bulk import golden_records
from mdm.survive.groups import plan_groups
from mdm.survive.single import golden_record

NAME = ("person_name", "title", "given_name", "middle_name", "family_name", "generation")
PLACE = ("address", "city", "region", "postcode", "country")
OTHERS = ("birth_date", "date", "sex", "phone", "email", "website", "number", "business_name", "ssn", "ein")
LOCALES = ("us", "gb", "fr", "au")


@cache
def hub(names, home):
    """It has a system for each locale, named after it."""
    fields = {name: {"type": "identifier", "issuer": name} if name in ("ssn", "ein") else name for name in names}
    systems = {code: {"locale": code} for code in LOCALES}
    config = HubConfig.model_validate({"entity_types": {"thing": {"fields": fields}}, "systems": systems})
    return plan_groups(config, "thing"), Standardizer(config, Conventions(locale=home, pivot_year=2026))


def spelt(rows, names=(*NAME, *PLACE, *OTHERS), home="us"):
    """Each row's golden values, once the bulk and single paths have agreed on them."""
    groups, standardizer = hub(names, home)
    usual = {"system": home, "local_id": "1", "updated_at": None, "_received_at": datetime(2026, 1, 1, tzinfo=UTC)}
    rows = [usual | {"_entity_id": number, "_record_id": number} | row for number, row in enumerate(rows)]
    texts = pl.DataFrame(rows, dict.fromkeys(names, pl.String))
    frame = pl.DataFrame(rows).select(*usual, "_entity_id", "_record_id").hstack(texts)
    values = [golden_record([row], groups, standardizer).values for row in rows]
    assert golden_records(frame, groups, standardizer)["values"].to_list() == values
    return [{name: text for name, text in value.items() if text is not None} for value in values]


CASES = """
    us|birth_date|03/04/1961|1961-03-04
    gb|birth_date|03/04/1961|1961-04-03
    us|birth_date|13.4.1961|1961-04-13
    fr|birth_date|1er avril 61|1961-04-01
    us|birth_date|Mar 1961|1961-03
    us|birth_date|1961-03-04 00:00:00|1961-03-04
    gb|date|3/4/2026 8:30 PM|2026-04-03 8:30 PM
    us|date|2026-12-01T10:00:00Z|
    us|date|20261201103000|
    us|birth_date|02/30/1980|
    us|birth_date|01/01/1900|
    us|birth_date|before 03/04/1961|
    us|birth_date|Mar 04|
    gb|birth_date|31/04/05|
    us|city|la|LA
    fr|city|EU|Eu
    us|address|7TH AVE. BETWEEN 56TH AND 57TH STS.|7th Ave. between 56th and 57th Sts.
    us|sex|Female|F
    fr|sex|homme|M
    us|sex|unknown|
    us|phone|+1 206.440.8191|(206) 440-8191
    us|phone|2064408191 ext. 12|(206) 440-8191 x12
    us|phone|+49 (0)30 123456|+4930123456
    gb|phone|020 7946 0958|+442079460958
    gb|phone|2064408191|
    us|phone|440-8191|
    us|phone|000-000-0000|
    us|phone|2064408191 (work)|
    us|phone|206-440-8191 / 206-440-8192|
    us|email|Ann.Lee@Example.ORG|ann.lee@example.org
    us|email|Ann Lee <Ann@example.org>|
    us|website|HTTPS://www.Acme.com/|acme.com
    us|website|http://facebook.com/AcmeTools|facebook.com/AcmeTools
    us|ssn|484590415|484-59-0415
    us|ein|455873853|45-5873853
    us|ssn|48459041|
    us|number|1,234.50|1234.50
    fr|number|1 234,50|1234.50
    us|number|$1,234|
    us|family_name|O'BRIEN-MCDONALD|O'Brien-McDonald
    us|family_name|muñoz|Muñoz
    us|family_name|DeVito|
    us|family_name|UNKNOWN|
    us|given_name|TJ|
    us|middle_name|van der|
    us|generation|III|
    us|business_name|IBM UK LTD|
    us|address|12B NW 51ST ST APT 4C|12B NW 51st St Apt 4C
    us|address|PO BOX 7|PO Box 7
    us|address|10 AMITY CT|10 Amity Ct
    fr|address|3 RUE DE LA PAIX|3 Rue de la Paix
    gb|city|KING'S LYNN|King's Lynn
    us|region|Oregon|OR
    gb|region|WEST SUSSEX|West Sussex
    gb|postcode|sw1a2aa|SW1A 2AA
    us|country|United States|US
"""


def test_a_value_has_one_spelling_or_stays_as_typed():
    cases = [line.strip().split("|") for line in CASES.strip().splitlines()]
    found = spelt([{"system": system, field: text} for system, field, text, _ in cases])
    assert found == [{field: wanted or text} for _, field, text, wanted in cases]


@pytest.mark.parametrize(
    ("home", "text", "wanted"),
    [
        ("gb", "+44 (0)20 7946 0958", "020 7946 0958"),
        ("gb", "07700900123", "07700 900123"),
        ("fr", "01.23.45.67.89", "01 23 45 67 89"),
        ("au", "+61412345678", "0412 345 678"),
        ("de", "+49 30/90182044", "030 90182044"),
    ],
)
def test_a_phone_of_the_hubs_country_is_written_as_there(home, text, wanted):
    assert spelt([{"phone": text}], ("phone",), home) == [{"phone": wanted}]


def test_what_depends_on_a_country_that_cannot_be_told_stays_as_typed():
    row = {"phone": "9876543211", "region": "Florida", "country": "Abroad"}
    assert spelt([row]) == [row]


def test_a_child_rows_phone_is_spelt_by_its_records_country():
    entity = {"fields": {"country": "country"}, "children": {"phones": {"fields": {"tel": "phone"}}}}
    config = HubConfig.model_validate({"entity_types": {"thing": entity}})
    groups, standardizer = plan_groups(config, "thing"), Standardizer(config, Conventions())
    row = {"system": "a", "local_id": "1", "updated_at": None, "_received_at": datetime(2026, 1, 1, tzinfo=UTC)}
    row |= {"_entity_id": 1, "_record_id": 1, "country": "Nederland", "phones": [{"tel": "020 624 1111"}]}
    expected = {"country": "NL", "phones": [{"tel": "+31206241111"}]}
    assert golden_record([row], groups, standardizer).values == expected
    assert golden_records(pl.DataFrame([row]), groups, standardizer)["values"].to_list() == [expected]


def test_each_record_is_spelt_by_its_own_country():
    rows = [
        {"phone": "9876543211", "region": "Florida", "country": "Uruguay"},
        {"phone": "020 624 1111", "postcode": "1012ab", "country": "Nederland"},
        {"phone": "030 90182044", "address": "Hauptstr. 5, 10623 Berlin, Deutschland"},
        {"phone": "4165550141", "address": "100 King St W, Toronto, ON M5X 1A9"},
    ]
    assert spelt(rows) == [
        {"phone": "9876543211", "region": "Florida", "country": "UY"},
        {"phone": "+31206241111", "postcode": "1012 AB", "country": "NL"},
        {"phone": "+493090182044", "address": "Hauptstr. 5", "postcode": "10623", "city": "Berlin", "country": "DE"},
        {
            "phone": "(416) 555-0141",
            "address": "100 King St W",
            "city": "Toronto",
            "region": "ON",
            "postcode": "M5X 1A9",
        },
    ]


@pytest.mark.parametrize(
    ("whole", "parts"),
    [
        ("VAN DER BERG,ANNA M.", {"given_name": "Anna", "middle_name": "M.", "family_name": "Van Der Berg"}),
        ("Dr. José Ruiz Jr.", {"title": "Dr.", "given_name": "José", "family_name": "Ruiz", "generation": "Jr."}),
        ("Okoye William", {}),
        ("John & Mary Okoye", {}),
        ("Okoye", {}),
    ],
)
def test_a_whole_name_fills_its_parts_unless_they_are_in_doubt(whole, parts):
    (found,) = spelt([{"person_name": whole}])
    assert found.pop("person_name").upper() == whole.upper()
    assert found == parts


def test_a_records_own_parts_are_never_added_to():
    rows = [{"person_name": "Ann Okoye", "family_name": "Lee"}, {"address": "1 Elm St, Erie, PA", "city": "Akron"}]
    assert spelt(rows) == rows


@pytest.mark.parametrize(
    ("names", "line", "wanted"),
    [
        (PLACE, "9 OAK AVE #2, TACOMA, WA 98407-1234", "9 Oak Ave #2|Tacoma|WA|98407-1234|"),
        (PLACE, "9 Oak Ave Tacoma Washington 98407, USA", "9 Oak Ave|Tacoma|WA|98407|US"),
        (PLACE, "9 Oak Ave, Side Door", "9 Oak Ave, Side Door||||"),
        (PLACE, "9 Oak Ave, Perth, WA 60000, Australia", "9 Oak Ave, Perth, WA 60000, Australia||||"),
        (("address", "city"), "9 OAK CT, HARTFORD, CT 06101", "9 Oak Ct, Hartford, CT 06101|Hartford"),
        (("address", "street", "city"), "9 Oak Ave, Erie, PA", "9 Oak Ave, Erie, PA|9 Oak Ave|Erie"),
        (("address", "house_number", "street"), "9 Oak Ave, Erie, PA", "9 Oak Ave, Erie, PA|9|Oak Ave"),
    ],
)
def test_a_line_fills_its_parts_and_loses_none(names, line, wanted):
    (found,) = spelt([{"address": line}], names)
    assert "|".join(found.get(name, "") for name in names) == wanted


PIECES = """
    JOHN mary Smith, Dr. JR van & (Bo) 王伟 Muñoz İ ß 12 12B 1/2 #4 51ST Oak St Ave, Erie, PA NY 16501 07306-2210
    SW1A 2AA USA UK France , ; 1961 03 4 / - . Mar T 00:00 8:30 +1 +44 206 440 8191 0 (0) x 020 7946 0958
    @ www. x.com F \0
"""
SHAPES = r"(?a)\A((\d\d?[/.-]){2}[12][09]\d\d|(\+1|\+44|0|1)? ?\d{8,10}(\.0)?|[12]\d{3}(-[0-3]\d){2})\Z"
pieces = st.lists(st.sampled_from([*PIECES.split(), " ", "\n"]), min_size=1, max_size=7)
texts = pieces.map(" ".join) | pieces.map("".join) | st.from_regex(SHAPES) | st.text(min_size=1, max_size=12)


@settings(max_examples=25)
@given(st.lists(st.tuples(texts, st.sampled_from(LOCALES)), min_size=1, max_size=12), st.sampled_from(["us", "gb"]))
def test_bulk_and_single_spell_any_text_alike_and_lose_no_value(cells, home):
    names = ("person_name", "address", "birth_date", "phone", "ssn", "email", "website", "number")
    found = spelt([{"system": system, **dict.fromkeys(names, text)} for text, system in cells], home=home)
    assert all(item.keys() >= set(names) - {"address"} and item.keys() & set(PLACE) for item in found)
