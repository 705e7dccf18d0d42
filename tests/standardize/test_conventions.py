import polars as pl
import pytest

from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.standardization import Standardization
from mdm.standardize import Conventions, Standardizer, ValueStandardizer, infer_conventions


def infer(field_type, by_system, **settings):
    config = HubConfig.model_validate({"entity_types": {"thing": {"fields": {"field": field_type}}}, **settings})
    rows = [(system, str(n), text) for system, texts in by_system.items() for n, text in enumerate(texts)]
    records = pl.DataFrame(rows, schema=["system", "local_id", "field"], orient="row")
    conventions = infer_conventions(records, config.entity_types["thing"], config)
    assert conventions == infer_conventions(records.reverse(), config.entity_types["thing"], config)
    frozen = Standardizer(config, Conventions.model_validate_json(conventions.model_dump_json()))
    [attribute] = config.entity_types["thing"].attributes
    return conventions, lambda system, text: frozen.record({"system": system, "field": text}, attribute)[0]


def test_each_column_settles_its_own_date_order():
    columns = {"a": ["04/07/1990", "25/12/1990"], "b": ["04/07/1990", "12/25/1990"], "c": ["90-04-07", "85-12-25"]}
    conventions, read = infer("birth_date", columns)
    assert conventions.date_orders == {"a": {"field": "dmy"}, "b": {"field": "mdy"}, "c": {"field": "ymd"}}
    assert conventions.notes == []
    assert [read(system, "04/07/2001")["value"] for system in "ab"] == ["20010704", "20010407"]


def test_the_locale_settles_what_the_values_cannot_and_the_run_says_so():
    conventions, read = infer("birth_date", {"a": ["04/07/1990", "01/02/1991"]}, locale="gb")
    assert read("a", "04/07/1990")["value"] == "19900704"
    [note] = conventions.notes
    assert "field in a" in note
    assert "day first" in note


def test_the_few_slips_that_a_spreadsheet_left_as_text_do_not_settle_the_order():
    dates = [f"{year}-{month:02}-04" for year in range(1950, 1990) for month in range(1, 13)]
    slips = [f"{day}/03/1980" for day in range(13, 23)]
    _, read = infer("birth_date", {"slips": dates + slips, "habit": dates + slips + ["04/03/1980", "05/03/1980"]})
    assert [read(system, "01/02/2020")["value"] for system in ("slips", "habit")] == ["20200102", "20200201"]
    assert read("slips", slips[0])["value"] == "19800313"


def test_a_systems_own_date_order_wins():
    conventions, read = infer("birth_date", {"a": ["12/25/1990"]}, systems={"a": {"date_order": "dmy"}})
    assert (read("a", "04/07/1990")["value"], conventions.notes) == ("19900704", [])


@pytest.mark.parametrize(("field_type", "years"), [("birth_date", ["2025", "1926"]), ("date", ["2025", "2026"])])
def test_two_digit_years_turn_on_the_pivot(field_type, years):
    _, read = infer(field_type, {"a": ["1/2/25"]}, standardization={"pivot_year": 2025})
    assert [read("a", text)["value"][:4] for text in ("1/2/25", "1/2/26")] == years


def test_each_system_gets_its_own_locale():
    lines = {
        "us": [f"{n} Elm St, Albany NY 12203" for n in range(500)],
        "gb": ["1 High Street, Leeds LS1 4AB"],
        "fr": ["3 rue Hugo, 75002 Paris"],
        "au": ["1 King St, Sydney NSW 2000"],
    }
    conventions, read = infer("address", lines)
    assert conventions.locales == {code: code for code in lines}
    assert read("fr", "9 rue Zola")["street_type"] == "rue"


def test_no_records_give_no_values(standardize):
    assert standardize({"born": "birth_date", "zip": "postcode"}, [], attribute="address") == []


def test_a_hub_adds_placeholders(standardize):
    settings = {"placeholders": {"all": ["Ask Later"], "identifier": ["555-12-1212"], "date": ["1950-01-01"]}}
    for kind, text in (("person_name", "ASK LATER"), ("identifier", "555121212"), ("date", "1/1/1950")):
        assert standardize({"field": kind}, [[text]]) != [[]]
        assert standardize({"field": kind}, [[text]], standardization=settings) == [[]]


def test_a_hubs_word_lists_are_frozen_with_the_conventions(tmp_path):
    (tmp_path / "us.txt").write_text("[street_types]\nstra: stravenue\n")
    _, read = infer("address", {"a": ["1 Elm St"]}, locale="us", standardization={"locales": str(tmp_path)})
    (tmp_path / "us.txt").unlink()
    assert read("a", "5 Cherry Stravenue")["street_type"] == "stra"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[street_typos]\na: b", "unknown list .street_typos.*street_types"),
        ("a: b", "line 1: put a heading"),
        ("[settings]\ndate_order: dym", "line 2: 'date_order' must match"),
        ("[settings]\npostcode: [0-9", "not a regular expression"),
        ("[settings]\ninherits: de", "cannot inherit"),
    ],
)
def test_a_mistake_in_a_word_list_is_named(tmp_path, text, message):
    (tmp_path / "de.txt").write_text(text)
    config = HubConfig.model_construct(entity_types={}).model_copy(
        update={"standardization": Standardization(locales=str(tmp_path))}
    )
    with pytest.raises(ConfigError, match=message):
        ValueStandardizer("address", "de", config=config)
