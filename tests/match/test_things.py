"""Organizations, products and other things that are known by their text."""

import pytest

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
