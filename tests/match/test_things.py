"""Organizations, products and other things that are known by their text."""

from itertools import product

import polars as pl
import pytest
from catalogue import write_catalogue

from mdm.match.wording import same_option

pytestmark = pytest.mark.slow

SITES = """
    id|business_name|address|zip|phone
    a1|Automotion Corporation|225 Brae Blvd|07656|201-555-0110
    a2|AUTO MOTION|225 Brae Boulevard|07656|
    b1|Hearth & Crumb Bakery LLC|14 Mill St|01852|978-555-0131
    b2|Hearth and Crumb Bakery|14 Mill Street|01852|978-555-0131
    c1|Hearth & Crumb Bakery LLC|902 Shore Rd|02360|508-555-0164
    d1|Quill Tax Advisers|14 Mill St|01852|978-555-0199
"""
WORDS = ["Amber", "Cobalt", "Dunlin", "Fathom", "Gannet", "Juniper"]
LEFT = """
    id|title
    a1|Norvo 12-Cup Drip Coffee Maker in Black - NV-DC1200B
    b1|Norvo 12-Cup Drip Coffee Maker in White - NV-DC1200W
    c1|Trelling Cordless Hedge Trimmer 22 inch - HT2240
    d1|Pacewell Folding Treadmill with Incline - PW900X
"""
RIGHT = """
    id|title
    a2|Norvo NVDC1200B Coffee Maker
    b2|NORVO Coffee Maker, 12 cups, NVDC1200W
    c2|Trelling HT2240 hedge trimmer, cordless
    e2|Glimmer Desk Lamp with USB Port - GL77
"""


def test_a_business_is_told_from_its_branch_and_its_neighbour(match):
    found = match(sites=SITES)
    assert found.groups == {"a1 a2", "b1 b2", "c1", "d1"}


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [("Maplewood", "Malewood", True), ("Hawthorne", "Hawhorne", True), ("Route 163", "Route 164", False)],
)
def test_a_street_may_lose_any_letter_but_no_digit(match, one, other, alike):
    rows = f"a1|Quill Tax Advisers|14 {one} Rd|01852\na2|Quill Tax Advisers|14 {other} Rd|01852"
    assert match(sites=f"id|business_name|address|zip\n{rows}").together("a1", "a2") == alike


def test_a_town_in_their_names_does_not_merge_neighbours(match):
    others = "\n".join(f"z{n}|Quill {word}|{n + 1} {word} Rd|0185{n}|978-555-010{n}" for n, word in enumerate(WORDS))
    pair = "a1|Orla's (Port Wendover)|3500 Shore Blvd|02360|508-555-0164\n"
    pair += "b1|Brindle (Port Wendover)|3200 Shore Blvd|02360|508-420-7311"
    found = match(sites=f"id|business_name|address|zip|phone\n{pair}\n{others}")
    assert not found.together("a1", "b1")


def test_duplicate_free_catalogues_pair_off_by_model_number(match):
    assert match(left=LEFT, right=RIGHT, unique=True).groups == {"a1 a2", "b1 b2", "c1 c2", "d1", "e2"}


def test_variants_in_one_catalogue_stay_apart(match):
    assert not match(left=LEFT, right=RIGHT).together("a1", "b1")


def test_a_record_with_two_equal_partners_in_a_duplicate_free_system_joins_neither(match):
    found = match(left=LEFT + "c3|Trelling Cordless Hedge Trimmer 22 inch - HT2240", right=RIGHT, unique=True)
    assert {"c1", "c2", "c3"} <= found.groups
    assert found.reason("c1", "c2") == "fits more than one entity"


def test_sizes_and_colours_are_variants_but_slips_and_word_order_are_not(match):
    text = """
        id|product_name|brand
        a1|Ferncliff Enamel Stock Pot Black|Ferncliff
        a2|FERNCLIFF ENAMEL STOCK POT BLK|Ferncliff
        a3|Enamel Stock Pot, Black, Ferncliff|Ferncliff
        b1|Ferncliff Enamel Stock Pot Blue|Ferncliff
        c1|Oakhaven Lavender Hand Wash 250 ml|Oakhaven
        c2|Oakhaven Lavendar Hand Wash 250ml|Oakhaven
        d1|Oakhaven Lavender Hand Wash 750 ml|Oakhaven"""
    assert match(shop=text).groups == {"a1 a2 a3", "b1", "c1 c2", "d1"}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_catalogue_without_duplicates_gives_no_merges_and_few_reviews(match, tmp_path, seed):
    write_catalogue(tmp_path, 400, duplicates=0, seed=seed)
    found = match(tmp_path / "products.csv")
    assert len(found.groups) == 400
    assert len(found.review) < 80


def test_a_catalogues_duplicates_are_merged_or_reviewed_and_its_variants_are_not(match, tmp_path):
    write_catalogue(tmp_path, 600, duplicates=0.1, seed=4)
    found = match(tmp_path / "products.csv")
    rows = found.clusters.join(pl.read_csv(tmp_path / "truth.csv"), left_on="local_id", right_on="id")
    assert rows.group_by("euid").agg(pl.n_unique("entity"))["entity"].max() == 1
    assert len(found.groups) < 565
    reviewed = {frozenset(pair) for pair in found.review.select("euid_a", "euid_b").iter_rows()}
    parts = [frozenset(euids) for euids in rows.group_by("entity").agg(pl.col("euid").unique())["euid"]]
    assert all(any(pair <= euids for pair in reviewed) for euids in parts if len(euids) > 1)
    assert len(found.review) < 100


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Rain Jacket XL", "Rain Jacket XXL"),
        ("Rain Jacket for Men", "Rain Jacket for Women"),
        ("Shelf Board 20 x 40 cm", "Shelf Board 40 x 20 cm"),
        ("Hand Wash 500 ml", "Hand Wash 500 g"),
        ("Router NV-410 1080p", "Router NV-420 1080p"),
        ("Harbour Lights II", "Harbour Lights III"),
    ],
)
def test_the_only_partner_is_not_merged_if_it_is_a_variant(match, one, other, unique):
    left, right = f"{LEFT}x1|Ferncliff Coastal {one}", f"{RIGHT}x2|Ferncliff Coastal {other}"
    assert not match(left=left, right=right, unique=unique).together("x1", "x2")


@pytest.mark.parametrize(
    ("one", "other"),
    [("Hand Wash 1 l", "Hand Wash 1000ml"), ("Harbour Lights II", "Harbour Lights 2"), ("Studio v2.0", "Studio 2")],
)
def test_a_number_may_be_written_in_any_way(match, one, other):
    left, right = f"{LEFT}x1|Ferncliff Coastal {one}", f"{RIGHT}x2|Ferncliff Coastal {other}"
    assert match(left=left, right=right).together("x1", "x2")


def test_a_record_without_a_colour_joins_no_two_colours(match):
    fields = {"title": "text", "brand": "string", "colour": "string"}
    text = """
        id|title|brand|colour
        a1|Ferncliff Enamel Stock Pot|Ferncliff|Black
        a2|Enamel Stock Pot|Ferncliff|BLK
        b1|Ferncliff Enamel Stock Pot|Ferncliff|Blue
        c1|Ferncliff Enamel Stock Pot|Ferncliff|
        d1|Oakhaven Lavender Hand Wash|Oakhaven|"""
    found = match(shop=text, entity={"fields": fields})
    assert found.together("a1", "a2")
    assert not found.together("a1", "b1")


def test_works_are_known_by_their_titles_and_not_by_their_authors_and_venue(match):
    fields = {"title": "text", "authors": "text", "venue": "text", "year": "code"}
    text = """
        id|title|authors|venue|year
        a1|Tidal drift in shallow estuaries|R. Okafor and L. Brandt|Proceedings of the 4th Coastal Symposium|2011
        a2|Tidal drift in shallow estuaries (abstract)|Okafor, R., Brandt, L.|Proc. Coastal Symp.|2011
        b1|Counting herons by their calls|R. Okafor and L. Brandt|Proceedings of the 4th Coastal Symposium|2011
        c1|Tidal drift in shallow estuaries|R. Okafor and L. Brandt|Journal of Estuary Research|2013
        d1|A grammar of knots|M. Szabo|Rigging Quarterly|1998"""
    assert match(papers=text, entity={"fields": fields}).groups == {"a1 a2", "b1", "c1", "d1"}


@pytest.mark.parametrize("kind", ["code", "string"])
@pytest.mark.parametrize(
    ("column", "one", "other", "same"),
    [
        ("size", "S", "Small", True),
        ("size", "XL", "XXL", False),
        ("year", "'11", "2011", True),
        ("year", "2011", "2012", False),
    ],
)
def test_an_option_is_the_same_or_another(match, kind, column, one, other, same):
    text = (
        f"id|title|{column}\na1|Ferncliff Coastal Rain Jacket|{one}\na2|Ferncliff Coastal Rain Jacket|{other}\nb1|Soap|"
    )
    assert match(shop=text, entity={"fields": {"title": "text", column: kind}}).together("a1", "a2") == same


def test_twice_the_price_goes_to_review(match):
    goods = ["Stock Pot", "Door Mat", "Hand Wash", "Rain Jacket", "Desk Lamp", "Shelf Board"]
    rows = [f"{n}{side}|{WORDS[n]} {name}|{10 * 3**n}" for n, name in enumerate(goods) for side in "ab"]
    rows += ["x1|Ferncliff Enamel Kettle|19", "x2|Ferncliff Enamel Kettle|59"]
    found = match(shop="\n".join(["id|title|price", *rows]), entity={"fields": {"title": "text", "price": "number"}})
    assert found.together("0a", "0b")
    assert found.reason("x1", "x2") == "possible variants"


def test_a_price_of_zero_is_no_evidence(match):
    text = "id|title|price\na1|Ferncliff Enamel Stock Pot|0\na2|Ferncliff Enamel Stock Pot|59\nb1|Oakhaven Soap|4"
    found = match(shop=text, entity={"fields": {"title": "text", "price": "number"}})
    assert "price" not in found.links["explanation"].item()


COMPANIES = """
    id|business_name|address|zip|ein|website
    a1|Hearth & Crumb Bakery LLC|14 Mill St|01852|04-2817365|
    a2|Hearth and Crumb Bakery|902 Shore Rd|02360|042817365|
    b1|Quill Tax Advisers|7 Canal St|01840||https://www.quilltax.example/contact
    b2|Quill Tax Advisers Inc|31 Bay Ave|02532||quilltax.example
    c1|Corner Pizza|5 Elm St|01201||https://www.facebook.com/
    d1|Corner Pizza|88 Ocean Dr|02554||facebook.com
"""


def test_a_company_keeps_its_sites_together_but_not_its_namesakes(match):
    fields = {"business_name": "business_name", "address": "address", "zip": "postcode", "website": "website"}
    fields["ein"] = {"type": "identifier", "issuer": "ein"}
    sites = match(firms=COMPANIES, entity={"fields": fields})
    assert not sites.together("b1", "b2")
    assert sites.reason("b1", "b2") == "possible branches"
    companies = match(firms=COMPANIES, entity={"fields": fields, "matching": {"organization_is": "company"}})
    assert companies.groups == {"a1 a2", "b1 b2", "c1", "d1"}


def test_an_attributes_name_does_not_hide_that_a_field_is_an_option(match):
    fields = {"title": "text", "colour": {"type": "code", "attribute": "a7"}}
    rows = "a1|Norvo Stock Pot NV-120|Black\na2|Norvo Stock Pot NV-120|Red\nb1|Desk Lamp GL77|Red"
    assert not match(shop=f"id|title|colour\n{rows}", entity={"fields": fields}).together("a1", "a2")


def table(header, rows):
    """Each row twice if it is a fifth one, under the ids `a7` and `b7`."""
    lines = [f"{copy}{n}|{'|'.join(map(str, row))}" for n, row in enumerate(rows) for copy in ("a" if n % 5 else "ab")]
    return "\n".join([f"id|{header}", *lines])


def only_copies_merge(found, rows):
    return found.groups == {f"a{n}" if n % 5 else f"a{n} b{n}" for n in range(len(rows))}


def test_machines_of_one_model_are_told_apart_by_their_serial_numbers(match):
    rows = [(f"{WORDS[n % 3]} Infusion Pump", f"KV{700000 + 3 * n}") for n in range(150)]
    assert only_copies_merge(match(assets=table("name|serial_number", rows)), rows)
    keyed = "\n".join(["name|serial_number", *map("|".join, rows)])
    assert len(match(assets=keyed).groups) == len(rows)


@pytest.mark.parametrize("header", ["name|potency|presentation|labeler", "Bezeichnung|Stärke|Darreichung|Anbieter"])
def test_columns_that_vary_under_one_title_tell_variants_apart(match, header):
    names = ["Prednisone", "Prednisolone", "Metformin", "Tramadol", "Clonidine"]
    rows = list(product(names, ["5 mg", "25 mg", "50 mg"], ["tablet", "capsule", "syrup"], WORDS[:3]))
    assert only_copies_merge(match(drugs=table(header, rows)), rows)


def test_a_specimen_makes_another_test(match):
    rows = list(product(["Sodium", "Cortisol", "Albumin", "Lactate", "Copper"], ["Serum", "Urine", "Plasma"]))
    assert only_copies_merge(match(tests=table("test_name|specimen", rows)), rows)


def test_a_format_makes_another_book(match):
    rows = [(f"The {word} Garden", f"Imogen {word}wick", form) for word in WORDS for form in ("Hardcover", "Paperback")]
    assert only_copies_merge(match(books=table("title|author|format", rows)), rows)


def test_accounts_of_one_name_are_told_apart_by_one_digit(match):
    names = enumerate(["Petty cash", "Inventory", "Travel", "Depreciation", "Legal fees", "Rent", "Utilities", "Sales"])
    rows = [(f"{unit}1{n}30", name) for n, name in names for unit in range(1, 6)]
    assert only_copies_merge(match(ledger=table("account_code|account_name", rows)), rows)


def test_a_warehouse_makes_no_variant(match):
    titles = [f"{one} {two} Stock Pot" for one, two in product(WORDS, ["Enamel", "Copper", "Steel", "Granite"])]
    rows = [f"{word}{n}|{title}|{word}" for n, title in enumerate(titles) for word in WORDS]
    assert len(match(stock="\n".join(["id|name|warehouse", *rows])).groups) == len(titles)


def test_things_with_no_name_merge_only_if_nothing_differs(match):
    rows = [(f"N{200 + 7 * n}UA", WORDS[n % 6], f"A3{n % 30}0", 100 + n % 30) for n in range(150)]
    found = match(planes=table("tail|manufacturer|model|seats", rows))
    assert all(len({name[1:] for name in group.split()}) == 1 for group in found.groups)


@pytest.mark.parametrize(("one", "other"), [("bolt m4x12", "bolt m4 x 12"), ("bolt, pack of 50", "bolt 50pk")])
def test_threads_and_packs_are_read_in_either_spelling(one, other):
    assert same_option(one, other)
    assert not same_option(one, other.replace("12", "16").replace("50", "100"))


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("pipe,1-1/2in", "pipe 1.5 in", True),
        ("pipe,1 1/2in", "pipe,1-1/2in", True),
        ("pipe,1-1/2in", "pipe,1/2in", False),
        ("pipe,2-1/2in", "pipe,1/2in", False),
        ("lens -1.00", "lens +1.00", False),
        ("bit .5mm", "bit 5mm", False),
        ("bit .5mm", "bit 0.5 mm", True),
    ],
)
def test_fractions_and_signs_belong_to_their_number(one, other, alike):
    assert same_option(one, other) == alike


def test_a_grade_of_steel_is_no_model_number(match):
    sizes = product(["BALL", "GATE"], ["1/2", "3/4", "1", "1-1/2", "2", "2-1/2"], [150, 300, 600], ["SS304", "SS316"])
    rows = [(f"VLV,{kind},{size}IN,{rating}#,{steel}", "EA") for kind, size, rating, steel in sizes]
    assert only_copies_merge(match(parts=table("description|uom", rows)), rows)


@pytest.mark.parametrize(
    "titles",
    [
        ("Switch 2 Pole 4 Way", "Switch 4 Pole 2 Way"),
        ("Adapter HDMI to VGA", "Adapter VGA to HDMI"),
        ("Sodium Nitrate 500g", "Sodium Nitrite 500g"),
        ("Hexane 500 ml", "Hexene 500 ml"),
        ("(+)-Limonene 100 ml", "(-)-Limonene 100 ml"),
        ("Contact Lens -2", "Contact Lens +2"),
        ("Filter <5 micron", "Filter >5 micron"),
        ("Programming in C", "Programming in C#"),
        ("Sonata in B\N{MUSIC FLAT SIGN} major", "Sonata in B major"),
        ("不锈钢杯子", "不锈钢被子"),
        ("牛奶饲料", "奶牛饲料"),
        ("Patch Cable 6' black", 'Patch Cable 6" black'),
        ("Resistor 5 m\N{OHM SIGN}", "Resistor 5 M\N{GREEK CAPITAL LETTER OMEGA}"),
        ("Digoxin 125 mg", "Digoxin 125 mcg"),
        ("Digoxin 125 mg", "Digoxin 125 \N{GREEK SMALL LETTER MU}g"),
    ],
)
def test_titles_that_are_nearly_the_same_letters_may_be_two_things(match, titles):
    rows = [(f"{word} {title}",) for word in WORDS for title in titles]
    assert only_copies_merge(match(parts=table("title", rows)), rows)


def test_duplicates_are_found_in_a_file_full_of_sisters(match):
    wards = ["Cardiology", "Radiology", "Oncology", "Pediatrics", "Pharmacy", "Surgery", "Maternity", "Dialysis"]
    sites = enumerate(product(WORDS, ["Memorial Hospital", "Medical Center", "Infirmary"]))
    rows = [(f"{a} {b} {ward}", f"{n + 3} {a} Rd", f"018{n + 10}") for n, (a, b) in sites for ward in wards]
    assert only_copies_merge(match(wards=table("business_name|address|zip", rows)), rows)


@pytest.mark.parametrize(("name", "alike"), [("Quill Coffee #419", True), ("Quill Coffee 2", False)])
def test_a_branch_may_go_without_its_store_number(match, name, alike):
    rows = f"a1|Quill Coffee|14 Mill St|01852\na2|{name}|14 Mill St|01852"
    assert match(sites=f"id|business_name|address|zip\n{rows}").together("a1", "a2") == alike


@pytest.mark.parametrize(
    ("issuer", "number", "other"),
    [("vat", "DE136695976", "Orvane Bau GmbH"), ("iban", "DE89370400440532013000", "Pellam Druck GmbH")],
)
def test_a_groups_vat_number_or_a_factors_account_joins_no_two_companies(match, issuer, number, other):
    fields = {"name": {"type": "business_name"}, issuer: {"type": "identifier", "issuer": issuer}}
    names = {"a1": "Orvane Logistik GmbH", "a2": "ORVANE LOGISTIK", "b1": other}
    rows = "\n".join(f"{key}|{name}|{number}" for key, name in names.items())
    assert match(vendors=f"id|name|{issuer}\n{rows}", entity={"fields": fields}).groups == {"a1 a2", "b1"}


@pytest.mark.parametrize(
    "strengths",
    [
        ("2.5 mg", "25 mg", "0.5 mg", "5 mg"),
        ("1,25mg", "12,5mg", "125mg"),
        ("1/2", "12", "-1.25", "+1.25"),
        ("125 \N{GREEK SMALL LETTER MU}g", "125 mg"),
    ],
)
def test_a_measure_in_a_column_keeps_its_point_and_its_unit(match, strengths):
    rows = list(product(["Warfarin", "Ramipril", "Apixaban", "Digoxin", "Tramadol"], strengths, ["tablet", "syrup"]))
    assert only_copies_merge(match(drugs=table("name|strength|form", rows)), rows)


def test_namesakes_in_a_list_of_codes_stay_apart(match):
    names = [f"{one} {two}" for one, two in product(WORDS[1:], ["Uplands", "Basin", "Coast", "Plateau", "Isles"])]
    rows = [(f"{'ABCDEFG'[n % 7]}X-{'KLMNO'[n // 7]}", name, "Province") for n, name in enumerate(names + names[:4])]
    assert only_copies_merge(match(provinces=table("code|name|type", rows)), rows)


def test_two_lists_with_codes_of_their_own_still_match(match):
    names = [f"{one} {two}" for one, two in product(WORDS[1:], ["Uplands", "Basin", "Coast", "Plateau", "Isles"])]
    files = {
        side: "\n".join(["id|kz|name", *(f"{side}{n}|{side}x{chr(97 + n)}|{name}" for n, name in enumerate(names))])
        for side in "ab"
    }
    assert match(**files).groups == {f"a{n} b{n}" for n in range(len(names))}


def test_the_flats_of_a_building_with_a_persons_name_stay_apart(match):
    flats = product(enumerate(["Holland", "Cohen", "Miller", "Taylor"]), ["1A", "1B", "2A", "2B", "3C"])
    rows = [f"{name} Court|{n + 3} Mill St|{unit}|0185{n}" for (n, name), unit in flats]
    assert len(match(flats="\n".join(["property_name|address|unit|zip", *rows])).groups) == len(rows)


def test_works_of_one_title_by_other_creators_stay_apart(match):
    rows = list(product([f"{word} Morning" for word in WORDS], ["Orla Venn", "Piet Maas", "Ida Brandt"]))
    assert only_copies_merge(match(songs=table("title|artist", rows)), rows)


def test_a_small_catalogue_has_its_options_found(match):
    rows = [(f"{WORDS[n // 3 % 6]} {('Runner', 'Loafer')[n // 18]}", 36 + n % 7) for n in range(36)]
    assert only_copies_merge(match(shoes=table("product_name|eu", rows)), rows)
