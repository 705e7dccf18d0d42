"""Faults that users report of other matchers. The people are invented, and the cases model-labelled."""

import polars as pl
import pytest

from mdm.resolve.accuracy import Accuracy
from mdm.sample.sources import write_sample

HEADER = "id|first_name|middle_name|last_name|suffix|sex|dob|ssn|address|city|state|zip|phone"
HOME = "31 Alder Way|Keene|NH|03431|603-555-0142"
AWAY = "708 Foundry St|Tulsa|OK|74103|918-555-0177"
NOWHERE = "||||"

# Records whose ids start with one letter are one person.
GIVEN_NAMES = ["Karin", "Manfred", "Odile", "Tobias", "Ursula", "Wendell", "Ximena", "Yusuf"]
FAMILY_NAMES = ["Brauweiler", "Castellan", "Dunmore", "Eriksdotter", "Fenwick", "Gallardo", "Holloway", "Imbert"]
CASES = {
    "twins": f"""
        a1|Imogen||Tarrant||F|2014-05-19||{HOME}
        a2|IMOGEN||TARRANT||F|2014-05-19||{HOME}
        b1|Saskia||Tarrant||F|2014-05-19||{HOME}""",
    "twins a letter and a digit apart": f"""
        a1|Kaiden||Voskuil||M|2011-02-17|231-58-7704|{HOME}
        b1|Jaiden||Voskuil||M|2011-02-17|231-58-7705|{HOME}""",
    "twins of two sexes": f"""
        a1|Daniel||Ashgrove||M|2009-09-23||{HOME}
        b1|Daniela||Ashgrove||F|2009-09-23||{HOME}""",
    "father and son without suffixes": f"""
        a1|Anselm||Brockway||M|1951-03-28||{HOME}
        b1|Anselm||Brockway||M|1983-11-14||{HOME}""",
    "generations alone tell them apart": f"""
        a1|Osric||Pellham|Jr|M|||{HOME}
        b1|Osric||Pellham|Sr|M|||{HOME}""",
    "a record that fits father and son": f"""
        a1|Corwin||Idris|Sr|M|1949-07-21||{HOME}
        b1|Corwin||Idris|Jr|M|1977-01-30||{HOME}
        c1|Corwin||Idris||M|||{HOME}""",
    "a sparse record does not bridge namesakes": f"""
        a1|Lena|Joy|Moravec||F|1972-12-15|402-61-3390|{HOME}
        b1|Lena|Beth|Moravec||F|1972-12-15|518-27-9046|{AWAY}
        c1|Lena||Moravec||F|1972-12-15||{NOWHERE}""",
    "conflicting identifiers": f"""
        a1|Hollis||Quennell||M|1966-04-25|305-44-1827|{HOME}
        b1|Hollis||Quennell||M|1966-04-25|612-90-5573|{HOME}""",
    "a mistyped identifier": f"""
        a1|Marisol||Etxeberri||F|1988-08-26|447-19-2638|{HOME}
        a2|Marisol||Etxeberri||F|1988-08-26|447-19-2683|{AWAY}""",
    "a relative's identifier": f"""
        a1|Gideon||Farthing||M|1955-06-13|166-30-8251|{HOME}
        b1|Rosalind||Farthing||F|1958-10-29|166-30-8251|{HOME}
        b2|Rosalind||Farthing||F|1958-10-29|529-74-6017|{HOME}""",
    "placeholders": """
        a1|Baby Girl||Unknown||F|1900-01-01|999-99-9999|Homeless||||000-000-0000
        b1|Baby Girl||Unknown||F|1900-01-01|999-99-9999|Homeless||||000-000-0000""",
    "gaps are not agreement": f"""
        a1|P||Nakamura|||||{NOWHERE}
        b1|P||Nakamura|||||{NOWHERE}""",
    "swapped names and date parts": f"""
        a1|Thaddeus||Okoro||M|1981-03-09||{HOME}
        a2|Okoro||Thaddeus||M|1981-09-03||{HOME}""",
    "nicknames, one mistyped": f"""
        a1|Margaret||Lindqvist||F|1963-01-27||{HOME}
        a2|Peggy||Lindqvist||F|1963-01-27||{HOME}
        a3|Maggei||Lindqvist||F|1963-01-27||{HOME}""",
    "one of two surnames": f"""
        a1|Ximena|Arriaga|Soto||F|1984-10-17||{NOWHERE}
        a2|Ximena||Arriaga||F|1984-10-17||{NOWHERE}""",
    "married and moved": f"""
        a1|Ottilie|May|Renshaw||F|1990-02-22|273-85-1149|{HOME}
        a2|Ottilie|M|Dacosta||F|1990-02-22|273-85-1149|{AWAY}""",
    "evidence spread over records": f"""
        a1|Winifred|J|Sarkis||F|1947-11-18|358-22-9071|{NOWHERE}
        a2|Winifred||Sarkis||F|1947-11-18||{AWAY}
        a3|W|J|Sarkis||F||358-22-9071|{AWAY}""",
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("people"), 6000, seed=3)


def people_of(text):
    ids = [line.split("|")[0].strip() for line in text.strip().splitlines()]
    return {
        " ".join(local_id for local_id in ids if local_id[0] == person) for person in {local_id[0] for local_id in ids}
    }


@pytest.mark.parametrize("case", CASES)
def test_a_case_alone(match, case):
    assert match(cases=HEADER + CASES[case]).groups == people_of(CASES[case])


def test_the_cases_beside_a_population(match, sample):
    """They all share two homes, too, as in a hostel."""
    lines = [f"{case}:{line.strip()}" for case, text in CASES.items() for line in text.strip().splitlines()]
    text = "\n".join(
        [HEADER, *(line.replace(",", "").replace(" ", "_", line.split(":")[0].count(" ")) for line in lines)]
    )
    groups = [group.split() for group in match(*sample.files, cases=text).groups if ":" in group]
    assert not [group for group in groups if len({local_id[:-1] for local_id in group}) > 1]
    assert len(groups) == sum(len(people_of(text)) for text in CASES.values())


@pytest.mark.parametrize(
    ("case", "pair", "reason"),
    [
        ("twins", ("a1", "b1"), "possible twins"),
        ("father and son without suffixes", ("a1", "b1"), "possibly two people of one household"),
        ("a record that fits father and son", ("a1", "c1"), "possibly two people of one household"),
        ("a sparse record does not bridge namesakes", ("b1", "c1"), "fits more than one entity"),
        ("conflicting identifiers", ("a1", "b1"), "conflicting values"),
    ],
)
def test_doubtful_cases_go_to_review(match, case, pair, reason):
    assert match(cases=HEADER + CASES[case]).reason(*pair) == reason


def test_a_name_alone_does_not_outweigh_another_birth_date(match):
    """Even where the data shows that dates are often wrong."""
    lines = ["id|first_name|last_name|birth_date"]
    for n, (given, family) in enumerate(zip(GIVEN_NAMES, FAMILY_NAMES, strict=True)):
        other = f"19{90 - n}-11-{28 - n}" if n % 2 else f"19{40 + n}-03-{10 + n}"
        lines += [f"a{n}|{given}|{family}|19{40 + n}-03-{10 + n}", f"b{n}|{given}|{family}|{other}"]
    found = match(people="\n".join(lines))
    assert [found.together(f"a{n}", f"b{n}") for n in range(len(GIVEN_NAMES))] == [True, False] * 4


def test_a_population_is_matched_accurately(match, sample):
    clusters = match(*sample.files).clusters
    truth = clusters["local_id"].replace_strict(sample.truth).to_numpy()
    accuracy = Accuracy.of(clusters["euid"].rank("dense").to_numpy(), truth)
    assert accuracy.precision > 0.995
    assert accuracy.f1 > 0.98


def test_row_order_file_order_and_workers_change_nothing(match, sample, tmp_path):
    shuffled = []
    for path in reversed(sample.files):
        header, *rows = path.read_text().splitlines()
        shuffled.append(tmp_path / path.name)
        shuffled[-1].write_text("\n".join([header, *sorted(rows, key=lambda row: row[::-1])]))
    first, second = match(*sample.files, workers=1), match(*shuffled, workers=3)
    assert first.clusters.sort("local_id").equals(second.clusters.sort("local_id"))
    assert first.review.equals(second.review)


def test_an_unlisted_placeholder_is_found_and_neither_joins_nor_parts(match):
    names = ["Abel", "Bruna", "Cyrus", "Delia", "Ezra", "Freya", "Gustav", "Hana"]
    rows = [f"x{n}|{name}||{name}son||F|19{50 + n}-04-1{n + 2}|321-54-9876|{NOWHERE}" for n, name in enumerate(names)]
    found = match(cases="\n".join([HEADER, *rows, f"y|Abel||Abelson||F|1950-04-12|404-28-1735|{NOWHERE}"]))
    assert found.groups == {"x0 y", *(f"x{n}" for n in range(1, 8))}
    assert any("that many entities share" in note for note in found.summary.notes)


def test_a_row_repeated_thousands_of_times_is_one_entity(match):
    rows = (f"r{n}|Ines||Valkenburg||F|1979-06-24|287-40-1196|{HOME}" for n in range(3000))
    found = match(visits="\n".join([HEADER, *rows]))
    assert found.summary.entities == 1
    assert found.summary.pairs < 30 * 3000


def test_a_derived_column_is_not_counted_twice(match, sample, tmp_path):
    people = pl.read_csv(sample.files[0], infer_schema=False, truncate_ragged_lines=True).drop_nulls(pl.nth(0))
    _, *others = people.columns
    given = next(name for name in others if "first" in name.lower() or "given" in name.lower())
    plain, wide = tmp_path / "plain.csv", tmp_path / "wide.csv"
    people.write_csv(plain)
    people.with_columns(**{f"tag{n}": pl.lit(f"T{n}") + pl.col(given).str.to_uppercase() for n in range(3)}).write_csv(
        wide
    )
    for found in (match(plain), match(wide)):
        truth = found.clusters["local_id"].replace_strict(sample.truth, default=-1).to_numpy()
        assert Accuracy.of(found.clusters["euid"].rank("dense").to_numpy(), truth).precision > 0.97


@pytest.mark.parametrize("other", ["orla.quillfeather58", "orla.quillfeather67", "orla.quillfeather"])
def test_a_number_in_a_mailbox_may_tell_namesakes_apart(match, other):
    rows = f"a|Orla Quillfeather|orla.quillfeather59@gmail.com\nb|Orla Quillfeather|{other}@gmail.com"
    assert match(crm=f"id|name|email\n{rows}").reason("a", "b") == "too little evidence"


def test_twins_whose_family_name_comes_first_stay_apart(match):
    home = "1984-10-17|88 Larch Court|45402|937-461-2278"
    rows = f"a|Phan Hữu Hà|{home}\nb|Phan Văn Hoa|{home}\nc|PHAN VAN HOA|{home}"
    assert match(clinic=f"id|name|dob|address|zip|phone\n{rows}").groups == {"a", "b c"}
