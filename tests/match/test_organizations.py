"""Sister companies, branches and namesakes, and what is worked out from the data about them."""

from collections import Counter
from itertools import combinations

import pytest
import yaml

from mdm.admin.init.new_hub import init_hub
from mdm.match.business.alignment import Name, difference
from mdm.model.config import HubConfig
from mdm.services.matching.live import LiveMatcher, starter_model
from mdm.standardize.values import ValueStandardizer
from tests.support.companies import Companies, write_companies

NAMES = ValueStandardizer("business-name")
DIFFERENCES = {
    "same": [
        ("Orvane Fund III, L.P.", "Orvane Fund 3 LP"),
        ("Post Forty-Two", "Post No. 42"),
        ("R & J Plumbing", "RJ Plumbing LLC"),
        ("Dunmore Micro Systems", "Dunmore Microsys"),
        ("Ferreira & Filhos, Lda.", "Ferreira e Filhos"),
        ("Erste Nordwind GmbH", "1. Nordwind GmbH"),
    ],
    "reordered": [("University of Westmark", "Westmark University"), ("Tidal Power Board (TPB)", "Tidal Power Board")],
    "abbreviated": [
        ("Tamar Valley Growers Association", "TVGA"),
        ("Wessex Broadcasting Corporation", "WBC"),
        ("Pellam Petro Ltd", "Pellam Petroleum Ltd"),
        ("Pellam Plmbg", "Pellam Plumbing"),
    ],
    "typo": [
        ("Pelam Manufactuing", "Pellam Mfg"),
        ("Mueller Bau", "Müller Bau"),
        ("Zarja Agro", "Заря Агро"),
        ("Pellam Advisers", "Pellam Advisors"),
        ("Pellam Theatre", "Pellam Theater"),
        ("Pellam Farm", "Pellam Farms"),
        ("Barton Foods", "Baron Foods"),
    ],
    "a like word": [
        ("Quill Packing LLC", "Quill Parking LLC"),
        ("Orvane Microsystems", "Orvane Macrosystems"),
        ("Orlo Employees Association", "Orlo Employers Association"),
    ],
    "another number": [
        ("Orvane Fund XLI", "Orvane Fund XLII"),
        ("Local 208", "Local 280"),
        ("Tranche 1-2", "Tranche 2-1"),
        ("First Baptist Church", "Second Baptist Church"),
    ],
    "a sister's word added": [
        ("Orvane", "Orvane Holdings"),
        ("Hotel Orvane", "Hotel Orvane Restaurant"),
        ("Ridgeway Church", "Ridgeway Church Preschool"),
        ("Orvane Fund", "Orvane Fund B"),
        ("Selwyn Foods", "Selwyn Foods (NZ)"),
    ],
    "a word replaced": [
        ("Orvane Austria", "Orvane Australia"),
        ("Office of Maria Ortega", "Office of Mario Ortega"),
        ("Martin Roofing", "Martinelli Roofing"),
        ("深圳华兴电子有限公司", "深圳华信电子有限公司"),
    ],
    "more than a registered name": [("Zorya Agro LLC", "Zorya Agro Plus LLC")],
    "one has more": [("Orvane", "Orvane Logistics Inc"), ("Luigi Pizza", "Luigi Pizza Restaurant")],
    "different": [("Tamar Valley Growers Association", "TVGB")],
}


@pytest.mark.parametrize(
    ("level", "a", "b"), [(level, *pair) for level, pairs in DIFFERENCES.items() for pair in pairs]
)
def test_what_is_left_over_tells_a_respelling_from_a_sister(level, a, b):
    x, y = (
        Name.of(each["name"], each.get("legal_form", "")) for each in (NAMES.one(a).standard, NAMES.one(b).standard)
    )
    assert difference(x, y, Counter()) == difference(y, x, Counter()) == level


@pytest.mark.parametrize("names", [("hotel orvane", "hotel orvane restaurant"), ("quill packing", "quill parking")])
def test_loose_names_excuse_no_tenant_and_no_like_word(names):
    loose, exact = (difference(*(Name.of(name, "", loose) for name in names), Counter()) for loose in (True, False))
    assert loose == exact


def test_two_words_that_many_names_hold_are_no_slip():
    names = Name.of("orvane health", ""), Name.of("orvane wealth", "")
    assert difference(*names, Counter()) == "a like word"
    assert difference(*names, Counter(health=20, wealth=20)) == "a word replaced"


@pytest.mark.parametrize(("families", "seed"), [(3, 1), (20, 2), (200, 3)])
def test_a_file_of_company_families_with_no_duplicates_gives_no_merges(match, tmp_path, families, seed):
    truth = write_companies(path := tmp_path / "firms.csv", families, seed=seed)
    assert len(match(path).groups) == len(truth)


@pytest.mark.parametrize(("duplicates", "seed"), [(0.05, 4), (0.6, 5)])
def test_duplicates_are_found_among_their_sisters(match, tmp_path, duplicates, seed):
    truth = write_companies(path := tmp_path / "firms.csv", 150, duplicates, seed)
    merged = [pair for group in match(path).groups for pair in combinations(group.split(), 2)]
    assert all(truth[a] == truth[b] for a, b in merged)
    assert len(merged) >= 0.95 * (len(truth) - len(set(truth.values())))


@pytest.mark.parametrize(
    "names",
    [
        ("Rehwald GmbH", "Rehwald", "Rehwald GmbH & Co. KG"),
        ("Orvane Capital Growth LP", "Orvane Capital", "Orvane Capital Income LP"),
    ],
)
def test_a_short_name_that_fits_two_sisters_does_not_join_them(match, tmp_path, names):
    write_companies(crowd := tmp_path / "crowd.csv", 1)
    rows = [f"a{number}|{name}|14 Mill St|01852|978-555-0131" for number, name in enumerate(names)]
    assert not match(crowd, firms="\n".join(["id|company_name|address|zip|phone", *rows])).together("a0", "a2")


def test_two_equal_names_with_nothing_else_go_to_review(match, tmp_path):
    write_companies(crowd := tmp_path / "crowd.csv", 300)
    found = match(crowd, firms="id|company_name\na1|Summit Roofing\na2|SUMMIT ROOFING")
    assert found.reason("a1", "a2") == "too little evidence"


def test_a_trading_name_in_common_does_not_make_two_owners_one(match):
    rows = "a1|Tarn LLC dba Rook Coffee|14 Mill St|01852\na2|Bixby Inc dba Rook Coffee|14 Mill St|01852"
    assert not match(firms=f"id|company_name|address|zip\n{rows}").together("a1", "a2")


def test_a_slip_that_makes_another_word_goes_to_review(match):
    rows = "a1|Quill Packing LLC|14 Mill St|01852\na2|Quill Parking LLC|14 Mill St|01852"
    assert match(firms=f"id|company_name|address|zip\n{rows}").reason("a1", "a2") == "possible sister companies"


@pytest.mark.parametrize(("before", "merged"), [("c/o Ames Agents", False), ("Attn: Accounts", True)])
def test_an_agents_address_does_not_bear_out_a_like_name(match, before, merged):
    names = "Merano Capital LLC", "Merino Capital LLC", "Tarn Foods Inc", "TARN FOODS INC"
    rows = [f"a{number}|{name}|{before}, 14 Mill St|01852" for number, name in enumerate(names)]
    found = match(firms="\n".join(["id|company_name|address|zip", *rows]))
    assert found.together("a0", "a1") == merged
    assert found.together("a2", "a3")


def test_an_office_alone_does_not_say_which_company_a_record_is(match):
    rows = "a1|Orvane Foods Inc|14 Mill St|01852|978-555-0131\na2||14 Mill St|01852|978-555-0131"
    assert match(firms=f"id|company_name|address|zip|phone\n{rows}").reason("a1", "a2") == "too little evidence"


def test_sisters_stay_apart_in_a_hub_that_was_never_loaded():
    config = HubConfig(entity_types={"organization": {"template": "organization"}}, systems={"crm": {}})
    matcher = LiveMatcher(config, "organization", starter_model(config, "organization"))
    office = {"system": "crm", "address": "14 Mill St", "postcode": "01852"}
    records = [matcher.standardize(office | {"name": f"Orvane Fund {number} LP"}) for number in ("II", "2", "III")]
    assert matcher.pool(records, ["crm"] * 3).resolve([0, 1, 2], [(0, 1), (0, 2), (1, 2)]).label.tolist() == [0, 0, 2]


def at_addresses(names, addresses, keeping_phone):
    maker, rows = Companies(6), ["id|company_name|address|zip|phone"]
    for number in range(names):
        name, first = f"{maker.word()} Foods Inc", maker.office()
        for place, office in enumerate([first, *(maker.office() for _ in range(addresses - 1))]):
            phone = (first if number < keeping_phone else office)["phone"]
            rows.append(f"c{number}-{place}|{name}|{office['address']}|{office['zip']}|{phone}")
    return "\n".join(rows)


def test_companies_that_are_seen_to_move_keep_their_addresses_together(match):
    found = match(firms=at_addresses(40, 2, keeping_phone=30))
    assert any("for companies" in note for note in found.summary.notes)
    assert all(found.together(f"c{number}-0", f"c{number}-1") for number in range(30))


def test_namesakes_are_not_taken_for_companies_that_moved(match):
    found = match(firms=at_addresses(40, 2, keeping_phone=0))
    assert len(found.groups) == 80
    assert found.reason("c0-0", "c0-1")


def test_chains_are_sites_even_with_one_switchboard(match):
    found = match(firms=at_addresses(15, 6, keeping_phone=15))
    assert any("for sites" in note for note in found.summary.notes)
    assert len(found.groups) == 90


def test_loose_names_in_one_system_do_not_merge_the_sisters_of_another(match):
    maker, rows = Companies(7), ["id|site_name|address|zip|phone"]
    for number in range(60):
        name, office = maker.word(), maker.office()
        written = [name, name.upper(), name.lower(), f"Harbour Schools {name}"]
        written += [f"{name} Nursery", f"{name} Day Care"] * (number == 0)
        rows += [
            f"s{number}-{n}|{each}|{office['address']}|{office['zip']}|{office['phone']}"
            for n, each in enumerate(written)
        ]
    clubs = "id|site_name|address|zip\na1|Marlin Ridge Golf|14 Mill St|01852\na2|Marlin Ridge Tennis|14 Mill St|01852"
    found = match(schools="\n".join(rows), clubs=clubs)
    assert found.together("s0-0", "s0-3", "s0-4", "s0-5")
    assert not found.together("a1", "a2")


def test_an_employer_is_only_one_more_fact_about_a_person(match):
    fields = {"name": "person_name", "born": "birth_date", "address": "address"}
    fields["employer"] = {"type": "business_name", "attribute": "employer"}
    rows = "a1|Ines Marwood|1971-03-08|14 Mill St, 01852|Orvane Fund II\n"
    rows += "a2|Ines Marwood|1971-03-08|14 Mill St, 01852|Orvane Fund III"
    found = match(staff=f"id|name|born|address|employer\n{rows}", entity={"fields": fields})
    assert found.together("a1", "a2")


def test_a_maker_is_only_one_more_fact_about_a_product(match):
    rows = "a1|Drip Coffee Maker NV-DC1200B|Norvo Inc\na2|Drip coffee maker NVDC1200B|Norvo\nb1|Desk Lamp GL77|Glimmer"
    found = match(shop=f"id|title|maker\n{rows}", entity={"fields": {"title": "text", "maker": "business_name"}})
    assert found.groups == {"a1 a2", "b1"}


@pytest.mark.parametrize(("given", "written"), [(None, "auto"), ("site", "site"), ("company", "company")])
def test_a_new_hub_is_told_what_an_organization_is_or_works_it_out(tmp_path, given, written):
    write_companies(path := tmp_path / "firms.csv", 5)
    init_hub(tmp_path / "hub", [path], organization_is=given)
    config = yaml.safe_load((tmp_path / "hub" / "mdm.yaml").read_text())
    assert config["entity_types"]["organization"]["matching"]["organization_is"] == written
