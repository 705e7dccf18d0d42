import json

import pytest


def test_one_value_gives_its_parts_and_standard_forms(mdm):
    answer = json.loads(mdm("standardize", "person-name", "Dr. Liz Smith", "--phonetic").stdout)
    assert answer["parts"] == {"title": "Dr.", "given": "Liz", "family": "Smith"}
    assert "elizabeth" in answer["standard"]["full_forms"]
    assert answer["phonetic"]["family"]["soundex"] == "S530"


def test_each_line_of_input_gets_one_answer(mdm):
    result = mdm("standardize", "address", "--locale", "FR", input="\ufeff3 rue Hugo\r\n\n4 av. Émile Zola")
    answers = [json.loads(line)["parts"].get("street") for line in result.stdout.splitlines()]
    assert answers == ["rue Hugo", None, "av. Émile Zola"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("adress", "x"), "Choose from: person-name"),
        (("address", "x", "--locale", "zz"), "two-letter ISO 3166 code"),
        (("date", "x", "--date-order", "dym"), "not one of 'dmy'"),
    ],
)
def test_a_wrong_option_names_the_choices(mdm, arguments, message):
    assert message in mdm("standardize", *arguments, ok=False).stderr


def test_input_in_another_encoding_is_named(mdm):
    assert "line 2 is not UTF-8" in mdm("standardize", "string", input="a\né\n", encoding="latin-1", ok=False).stderr
