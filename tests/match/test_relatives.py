"""People who live together and are named alike. They are invented, and the cases model-labelled."""

import re

import polars as pl
import pytest

from mdm import api

HEADER = "id|name|dob|address|zip|phone\n"
HOME = "31 Alder Way|03431|603-555-0142"


def people(*rows):
    return HEADER + "\n".join(f"{row}|{HOME}" for row in rows)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Lee Seo Yan|2011-02-17", "Lee Seo Ming|2011-02-17"),
        ("Kim Ji-woo|2011-02-17", "Kim Ji-hoon|2011-02-17"),
        ("村上\u3000翼|2011-02-17", "村上\u3000健一|2011-02-17"),
        ("J. Voskuil|1961-02-17", "J. Voskuil|"),
        ("Osric Pellham Jr|", "Osric Pellham|"),
        ("Mr W Tarrant|1961-02-17", "Mrs W Tarrant|1961-02-17"),
        ("William Tarrant|1961-02-17", "Robert Tarrant|1961-02-17"),
        ("Dawn Tarrant|2011-02-17", "Danielle Tarrant|2011-02-17"),
        ("Imogen Tarrant|1961-02-17", "Imogen Tarrant Inc|"),
        ("Imogen Tarrant|1961-02-17", "Estate of Imogen Tarrant|"),
    ],
)
def test_two_at_one_home_stay_apart(match, one, other):
    assert not match(people=people(f"a|{one}", f"b|{other}")).together("a", "b")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Lee Seo Yan", "Seo Yan Lee"),
        ("J. Voskuil", "Joost Voskuil"),
        ("Osric Pellham Jr", "Osric Pellham"),
        ("William Tarrant", "Bill Tarrant"),
        ("Trust Moyo", "Mr Trust Moyo"),
    ],
)
def test_one_person_with_one_birth_date_merges(match, one, other):
    assert match(people=people(f"a|{one}|1961-02-17", f"b|{other}|1961-02-17")).together("a", "b")


@pytest.mark.parametrize(("column", "shared"), [("dob", "1961-02-17"), ("ssn", "536-22-8841")])
@pytest.mark.parametrize(
    "names",
    [
        ("Robert", "Relda", "R"),
        ("Albert", "Alison", "Al"),
        ("Daniel", "Danielle", "D"),
    ],
)
def test_an_initial_or_a_nickname_does_not_join_two_names(match, column, shared, names):
    rows = [f"{key}|{name} Tarrant|{shared}" for key, name in zip("abc", names, strict=True)]
    assert not match(people=people(*rows).replace("dob", column)).together("a", "b")


def test_housemates_show_that_the_family_name_comes_first(match):
    lines = ["id|full_name|dob|address|zip"]
    for n, letter in enumerate("bcdfghjklmnp"):
        for key, given in (("a", "Zsombor"), ("b", "Kincső"), ("c", "Zsombor")):
            lines.append(
                f"{key}{n}|{letter.upper()}arkasfi {given}|19{50 + n}-03-{10 + n}|{n + 1} Alder Way|034{10 + n}"
            )
    assert match(people="\n".join(lines)).groups == {group for n in range(12) for group in (f"a{n} c{n}", f"b{n}")}


def test_another_department_tells_namesakes_apart_where_there_are_only_names(match):
    families = ["Tarrant", "Voskuil", "Pellham", "Brockway", "Moyo"]
    names = [f"{given}|{family}" for given in ("Imogen", "Osric", "Anselm", "Relda") for family in families]
    places = ["Finance", "Radiology", "Estates", "Catering", "Legal", "Payroll"]
    rows = [f"{copy}{n}|{name}|{places[n % 6]}" for n, name in enumerate(names) for copy in "ab"]
    found = match(staff="\n".join(["id|first_name|last_name|department", *rows, f"c0|{names[0]}|{places[1]}"]))
    assert found.together("a0", "b0")
    assert not found.together("a0", "c0")


def test_masked_values_prove_nothing(match):
    rows = [f"{key}|{given}|Tarrant|2011-02-17|***-**-4417|k***@mail.org" for key, given in ("aA", "bB")]
    text = "\n".join(["id|first_name|last_name|dob|member_id|email", *rows])
    assert not match(people=text.replace("|A|", "|Kaia|").replace("|B|", "|Keeley|")).together("a", "b")


def test_an_age_tells_father_from_son(match):
    rows = [f"{key}|Anselm Brockway|{age}|{HOME}" for key, age in (("a1", 61), ("a2", 62), ("b1", 33))]
    assert match(people="\n".join(["id|name|age|address|zip|phone", *rows])).groups == {"a1 a2", "b1"}


def test_a_default_birthday_weighs_no_more_than_its_year():
    def weight(day):
        rows = [
            {"id": str(n), "name": f"Ana Tarrant{n}", "dob": f"{1930 + n % 60}-{n % 11 + 2:02}-17"} for n in range(900)
        ]
        rows += [{"id": f"x{n}", "name": "Hodan Warsame", "dob": day} for n in range(5)]
        explained = str(api.match({"a": pl.DataFrame(rows)}, id="id").explain(("a", "x0"), ("a", "x1")))
        return float(re.search(r"dob: same \+([\d.]+)", explained)[1])

    assert weight("1992-01-01") < 6.5 < weight("1992-01-05")
