"""People's names. The people are invented, and the cases model-labelled."""

import csv
from itertools import product

import numpy as np
import pytest

from mdm.match.comparators.registry import build_comparator
from mdm.match.frequencies import Frequencies
from mdm.match.names.slips import known_names
from mdm.match.values import encode_standard
from mdm.model.attributes import Attribute, Origin
from mdm.model.config import HubConfig
from mdm.model.matching import AttributeMatching
from mdm.sample.sources import write_sample
from mdm.standardize import Standardizer
from mdm.standardize.conventions import Conventions

# A name is whole, or given/middle/family. Each pair has one address and one birth date.
ONE_PERSON = [
    ("Yousef//Al-Masri", "يوسف//المصري"),
    ("Talal//Barghouti", "طلال//البرغوثي"),
    ("Abdul Rahman//El Sayed", "Abdelrahman//Alsayed"),
    ("Abdullah Qureshi", "عبد الله قريشي"),
    ("Mohd//Siddiqui", "Mouhammad//Siddique"),
    ("Moshe//Friedman", "משה//פרידמן"),
    ("Yevgeny//Shcherbakoff", "Евгений//Щербаков"),
    ("Oleksandr//Kovalenko", "Александр//Коваленко"),
    ("Putilin Vadim Olegovich", "Vadim Olegovich Putilin"),
    ("Yiannis//Papadopoulos", "Ιωάννης//Παπαδόπουλος"),
    ("Surendra//Sharma", "सुरेन्द्र//शर्मा"),
    ("Jung-Hoon//Park", "정훈//박"),
    ("Lee Min-ho", "이민호"),
    ("Hsiao/Ming/Chang", "小明//张"),
    ("Zeng Li Na", "曾丽娜"),
    ("Nguyen Van Tuan", "Tuan Van Nguyen"),
    ("Shota//Tanaka", "しょうた//たなか"),
    ("Mary/Beth/Ashcombe", "Marybeth//Ashcombe"),
    ("Lucia/Ferrer/Ocampo", "Lucía//Ocampo-Ferrer"),
    ("Joao Pedro//dos Santos Leal", "João/Pedro/Santos Leal"),
    ("Rose Marie//Whitlock", "Whitlokc//Rose Marie"),
    ("Sara//Whitcombe", "Sarah//Whitcombe"),
    ("Kathryn//Oyelaran", "Catherine//Oyelaran"),
    ("Jaydne//Polk", "Jayden//Polk"),
    ("Edmund//Thorne I", "Edmund//Thorne Sr"),
    ("Ann & Bill//Rusk", "Bill and Ann//Rusk"),
]
TWO_PEOPLE = [
    ("Brayden//Ulrich", "Zayden//Ulrich"),
    ("Jaylani//Moultrie", "Maylani//Moultrie"),
    ("Daniel//Fairweather", "Danielle//Fairweather"),
    ("Paul//Lachance", "Paulette//Lachance"),
    ("Eleuterio//Baca", "Eleuteria//Baca"),
    ("Ella//Brandvold", "Emma//Brandvold"),
    ("Mila//Kostov", "Mina//Kostov"),
    ("Hassan//Darwish", "Hussein//Darwish"),
    ("Samir//Nassar", "Samar//Nassar"),
    ("محمد//عوض", "Mahmoud//Awad"),
    ("Xiaoming//Luo", "Xiaoping//Luo"),
    ("Xiu Ying//Gao", "Xiu/Ling/Gao"),
    ("Abdulkarim//Sesay", "Abdul/Rahim/Sesay"),
    ("Christian//Voigt", "Christina//Voigt"),
    ("Ji-Hoon//Bae", "Ji-Won//Bae"),
    ("Tran Thi Thu", "Tran Thi Hoa"),
    ("Ana Sofia//Urrutia", "Ana/Lucia/Urrutia"),
    ("Jose Luis//Olmedo", "Luis Jose//Olmedo"),
    ("Jean-Pierre//Aubry", "Jean-Paul//Aubry"),
    ("Baby Girl//Lindgren", "Baby Girl//Lindgren"),
    ("Baby//Amundsen", "Baby//Amundsen"),
    ("INFANTMALE//Okafor", "Chidi//Okafor"),
    ("Girl A//Tuckett", "Girl B//Tuckett"),
    ("Tanyasboy1//Wiggins", "Tanyasboy2//Wiggins"),
    ("Rhonda/Baby Girl/Pickett", "Rhonda//Pickett"),
    ("Sayles, BB Dana", "Sayles, BB Dana"),
    ("B/O Kavitha Menon", "B/O Kavitha Menon"),
    ("Bravo//Trauma", "Bravo//Trauma"),
    ("Zztrauma14//Male", "Zztrauma14//Male"),
    ("Foxtrot//Doe", "Foxtrot//Doe"),
    ("Hotel Sierra", "Hotel Sierra"),
    ("John//Doe 3", "John//Doe 3"),
    ("?//***", "?//***"),
    ("Otto Kessler I", "Otto Kessler II"),
    ("Gus and Vera//Haglund", "Gus//Haglund"),
    ("Mr & Mrs Ian Crabbe", "Ian Crabbe"),
    ("Noel+Ada Finch", "Ada Finch"),
]
FIELDS = {
    "person_name": "full_name",
    "given_name": "first_name",
    "middle_name": "middle_name",
    "family_name": "last_name",
}


def fields(name):
    parts = ["", *name.split("/")] if name.count("/") == 2 else [name, "", "", ""]
    return dict(zip(FIELDS.values(), parts, strict=True))


def compared(*names):
    """The levels of every pair of the names."""
    attribute = Attribute("name", "person_name", [Origin(FIELDS)])
    standardizer = Standardizer(HubConfig.model_construct(entity_types={}), Conventions())
    records = [{"name": standardizer.record(fields(name), attribute)[:1]} for name in names]
    values = encode_standard(records, [attribute])["name"]
    comparator = build_comparator(attribute, values, Frequencies({}, "name"), AttributeMatching())
    comparator.prepare()
    a, b = np.array(list(product(range(len(values)), repeat=2))).T
    return comparator, [outcome.level.reshape(len(values), -1) for outcome in comparator.compare(a, b)]


@pytest.mark.parametrize("crowd", [0, 3000])
def test_spellings_meet_and_look_alikes_stay_apart(match, tmp_path, crowd):
    cases = [*ONE_PERSON, *TWO_PEOPLE]
    rows = [
        {"id": f"case{n}{side}", **fields(name), "dob": f"{1950 + n}-03-{n % 15 + 13}"}
        | {"address": f"{n * 37 + 5} {chr(65 + n % 26)}ardley Road", "zip": f"{20001 + n * 911}"}
        for n, pair in enumerate(cases)
        for side, name in zip("ab", pair, strict=True)
    ]
    with (path := tmp_path / "cases.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    found = match(path, *(write_sample(tmp_path, crowd, seed=5).files if crowd else ()))
    merged = {pair for n, pair in enumerate(cases) if found.together(f"case{n}a", f"case{n}b")}
    assert merged == set(ONE_PERSON)


@pytest.mark.parametrize(
    ("a", "b", "given", "family"),
    [
        ("Mohammed//Al-Khatib", "Muhammad//Alkhateeb", "other spelling", "other spelling"),
        ("Ines/Carvajal/Ruiz", "Ines//Ruiz Carvajal", "same", "same"),
        ("Ines//Carvajal Ruiz", "Ines//de Carvajal", "same", "part"),
        ("Jose//Arribas Molina", "Jose//Arribas Viloria", "same", "different"),
        ("Mario//Ross", "Maria//Rosz", "similar", "typo"),
        ("Mragaret//Ross", "Margraet//Ross", "typo", "same"),
        ("Maggie/Maggie/Ross", "Nia/M/Ross", "middle name", "same"),
        ("Rosalind//Li", "Rosalnid//Lee", "typo", "other spelling"),
        ("Mary Ann//Ross", "Mary//Ross", "short form", "same"),
        ("AnnRoss", "Ann Ross", "same", "same"),
        ("Twin 1//Ross", "Ann//Ross", "temporary name", "same"),
        ("Twin 1//Ross", "BabyBoyA//Ross", "temporary name", "same"),
        ("Twin 1//Ross", "BabyBoyB//Ross", "another newborn", "same"),
        ("Lynn//Ross", "Leann//Ross", "different", "same"),
    ],
)
def test_levels(a, b, given, family):
    comparator, levels = compared(a, b)
    assert [comparator.comparisons[n].names[levels[n][0, 1]] for n in (0, 1)] == [given, family]


def test_a_level_depends_on_neither_the_side_nor_the_other_names():
    names = [name for pair in (*ONE_PERSON, *TWO_PEOPLE[:19], ("Sakuel//Holt", "Samueo//Holt")) for name in pair]
    _, together = compared(*names)
    assert all((level == level.T).all() for level in together)
    for n in range(0, len(names), 2):
        assert [level[0, 1] for level in compared(*names[n : n + 2])[1]] == [level[n, n + 1] for level in together]


def test_a_temporary_name_joins_the_real_one_by_identifier_and_birth_date(match):
    home = "9 Teal Way|04530"
    found = match(
        births=f"""id|first_name|last_name|dob|ssn|address|zip
        a1|Baby Boy A|Pruett|2025-02-14|301-44-7719|{home}
        a2|Owen|Pruett|2025-02-14|301-44-7719|{home}
        a3|Owen|Pruett|2025-02-14||{home}
        b1|Baby Boy B|Pruett|2025-02-14||{home}
        c1|Tessa|Yoder|1996-07-21|587-12-0346|4 Mill Rd|66604
        d1|BG Tessa|Yoder||587-12-0346|4 Mill Rd|66604
        e1|Baby Girl|Kimura|2024-09-30||71 Ash St|31201
        f1|Hana|Kimura|2024-09-30||71 Ash St|31201
        g1|Trauma|Kilo|1971-05-19|412-70-5531||
        g2|Boris|Lind|1971-05-19|412-70-5531|2 Elm St|12534"""
    )
    assert found.groups == {"a1 a2 a3", "b1", "c1", "d1", "e1", "f1", "g1 g2"}
    assert found.reason("e1", "f1") == "a temporary name"


def test_the_lists_of_given_names_are_found():
    assert {"kayden", "giuseppe", "agnieszka", "francoise"} <= known_names()
