import pytest

STREET = ("house_number", "direction", "street_name", "street_type", "unit")
PLACE = ("city", "region", "postcode")


@pytest.mark.parametrize(
    ("locale", "text", "expected"),
    [
        ("us", "800 W. Royal Oaks Boulevard", "800|w|royal oaks|blvd||||"),
        ("us", "800 West Royal Oaks Blvd", "800|w|royal oaks|blvd||||"),
        ("us", "5 Saint Mark's Pl", "5||st marks|pl||||"),
        ("us", "5 ST MARKS PLACE", "5||st marks|pl||||"),
        ("us", "112 East 51st Street Apt. #4-B", "112|e|51|st|4b|||"),
        ("us", "12 Main St Springfield Illinois 62701-1234", "12||main|st||springfield|il|62701"),
        ("us", "12 Main St\nSuite 3\nSt. Louis, MO", "12||main|st|3|st louis|mo|"),
        ("us", "12 Oak Ct Darien CT", "12||oak|ct||darien|ct|"),
        ("us", "12 St James Ct 06820", "12||st james|ct||||06820"),
        ("us", "42 E. 20th St. between Park Ave. S and Broadway", "42|e|20|st||||"),
        ("us", "2450 Broadway between 90th and 91st", "2450||broadway|||||"),
        ("us", "12 Main St opposite the bank, Albany NY", "12||main|st||albany|ny|"),
        ("us", "7 Cut Off Road", "7||cut off|rd||||"),
        ("us", "12 Main St NE", "12|ne|main|st||||"),
        ("us", "4214 S. St Lawrence", "4214|s|st lawrence|||||"),
        ("us", "100 Broadway New York NY 10001", "100||broadway|||new york|ny|10001"),
        ("us", "9 Elm St, New York 10036", "9||elm|st||new york||10036"),
        ("us", "12 1/2 North St", "12-1/2||n|st||||"),
        ("us", "830 State Route 11 4, Moira", "830||state rte 11||4|moira||"),
        ("us", "80 East State Street 5, Troy", "80|e|state|st|5|troy||"),
        ("us", "42 L Street NW", "42|nw|l|st||||"),
        ("us", "12345 Avenue B", "12345||ave b|||||"),
        ("us", "57 Ash Ave 1ST FL", "57||ash|ave||||"),
        ("gb", "Flat 2, 10 High Street, Leeds, West Yorkshire, LS1 4AB", "10||high|st|2|leeds|west yorkshire|ls14ab"),
        ("gb", "10, 3rd Avenue Glasgow G1 1ST", "10||3|ave||glasgow||g11st"),
        ("fr", "12 bis rue de l'Église, 75002 Paris Cedex 2", "12b||de l eglise|rue||paris||75002"),
        ("fr", "Appt 3, 5 boulevard du 8 mai 1945, 42000 Saint-Étienne", "5||du 8 mai 1945|bd|3|st etienne||42000"),
        ("au", "2/18 Hill Road, Glen Iris Victoria 3146", "18||hill|rd|2|glen iris|vic|3146"),
        ("au", "1234 Pacific Hwy", "1234||pacific|hwy||||"),
    ],
)
def test_a_line_is_parsed(values, locale, text, expected):
    standard = values("address", locale).one(text).standard
    assert "|".join(standard.get(part, "") for part in (*STREET, *PLACE)) == expected


def test_parts_keep_their_typing(values):
    assert values("address").one("800 W. Royal Oaks Blvd, Apt 4B, Albany, N.Y. 12203-1234").parts == {
        "house_number": "800", "street": "W. Royal Oaks Blvd", "unit": "4B",
        "city": "Albany", "region": "N.Y.", "postcode": "12203-1234",
    }  # fmt: skip


def test_a_box_and_a_building_are_kept(values):
    standard = values("address").one("Acme Tower, P.O. Box 12, Albany NY").standard
    assert standard == {"po_box": "12", "extra": "acme tower", "city": "albany", "region": "ny"}


def test_a_line_and_fields_give_one_form(standardize):
    fields = {name: name for name in ("house_number", "address", "address_2", "city", "region", "postcode")}
    first, *others = standardize(
        fields,
        [
            (None, "14 Mill Rd Apt 2, Mount Hope, MA 01056", None, None, None, None),
            ("14", "Mill Road", "Unit 2", "Mt. Hope", "Massachusetts", "1056"),
            (None, "14 Mill Road #2 Mount Hope", None, "MOUNT HOPE", "ma", "01056-1234"),
            (None, "Apt 2", "14 Mill Road", "Mount Hope", "MA", "01056.0"),
        ],
        locale="us",
    )
    assert set(first[0]) == {"house_number", "street_name", "street_type", "unit", *PLACE}
    assert others == [first] * 3


def test_a_postcode_field_has_one_form(standardize):
    typed = ["01056", "1056", "01056-1234", "010561234", "SW1A 2AA", "00000", "99999-9999", "n/a"]
    found = standardize({"zip": "postcode"}, [[text] for text in typed], locale="us")
    assert found == [[{"postcode": "01056"}]] * 4 + [[{"postcode": "sw1a2aa"}], [], [], []]


def test_swapped_lines_are_put_back(standardize):
    fields = {"one": "address", "two": "address_2"}
    usual, swapped = standardize(fields, [("Mather Street", "Rose Villa"), ("Rose Villa", "Mather Street")])
    assert usual == swapped == [{"street_name": "mather", "street_type": "st", "extra": "rose villa"}]


def test_the_country_picks_the_locale_of_each_record(standardize):
    fields = {"address": "address", "country": "country", "phone": "phone"}
    rows = [
        ("3 rue Hugo", "France", "01 42 68 53 00"),
        ("3 Hugo Street", None, "413 555 0141"),
        ("3 Hugo Street, Bath BA1 1AA, United Kingdom", None, None),
    ]
    found = standardize(fields, rows, attribute="address", locale="us")
    assert [(value["street_name"], value["street_type"]) for [value] in found] == [
        ("hugo", "rue"), ("hugo", "st"), ("hugo", "st"),
    ]  # fmt: skip
    assert found[2][0]["postcode"] == "ba11aa"
    phones = standardize(fields, rows, attribute="phone", locale="us")
    assert [value["country"] for [value] in phones[:2]] == ["33", "1"]


def test_each_child_row_is_a_value_with_its_subtype(standardize):
    children = {"addresses": {"fields": {"use": "code", "line": "address"}, "subtype": "use"}}
    rows = [
        {"addresses": [{"use": "Billing", "line": "1 Elm St"}, {"line": "Homeless"}, {"line": "2 Elm St"}]},
        {"addresses": []},
        {"addresses": None},
    ]
    first, *others = standardize({"id": "code"}, rows, children=children, attribute="address")
    assert [(value.get("subtype"), value["house_number"]) for value in first] == [("billing", "1"), (None, "2")]
    assert others == [[], []]


@pytest.mark.parametrize(
    ("text", "house_number", "unit"),
    [
        ("Drubstraße 172", "172", None),
        ("Berliner Str. 5", "5", None),
        ("Calle Mayor, 5", "5", None),
        ("Kerkstraat 12 B", "12b", None),
        ("Broadway Apt 12", None, "12"),
        ("9 Broadway 12", "9", "12"),
        ("State Route 9", None, None),
    ],
)
def test_a_last_number_is_the_houses_unless_it_has_another(values, text, house_number, unit):
    standard = values("address").one(text).standard
    assert (standard.get("house_number"), standard.get("unit")) == (house_number, unit)


def test_a_last_number_is_the_houses_where_the_type_comes_first(values):
    assert values("address", "fr").one("Henckstr. 138").standard == {"house_number": "138", "street_name": "henckstr"}
