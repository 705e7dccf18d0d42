"""What holds for any text."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdm.standardize.kinds import KINDS
from mdm.standardize.text import MAX_LENGTH

pytestmark = pytest.mark.slow

LOCALES = st.sampled_from(["us", "us", "gb", "fr", "au", "de", "nl", "it", "ca", "se"])
NAME_WORDS = """
    John MARY smith Doe doe J J. J.D. V Jr Jr. III 3rd 5th Dr. Sir Major Earl of the van de Al MD Ma Ph.D. and &
    Baby Boy Unknown N/A Null O'Leary Muñoz-Ruiz (Bob) "Bo" Mueller Junior Bt. Иван 王 王伟 attorney Smith, Lee, , Inc
    Co. L.L.C. dba Intl limited BG BGKeisha BBMaria Twin1 Trauma Kilo y I Ann&Bo Ann/Bo B/O Wang 박 عمر مر राम
"""
ADDRESS_WORDS = """
    1 12 12B 1/2 2/18 612-624 51st 1ST 3150 12203 07306-2210 SW1A 2AA N W. North NE Main Oak Park St St. Street Ave
    Ct CT Road Route County Apt Unit # #4 B Floor PO Box Albany New York NY, CA US France UK , Rd, rue de l'Église
    bis Cedex BP VIC Homeless no rear first Hauptstr. Via 10623 D-10623 1012 AB 00-950 M5X 1A9 Berlin, Schweiz
"""
PIECES = [
    *[
        "0",
        "1",
        "2",
        "9",
        "00",
        "03",
        "12",
        "31",
        "44",
        "61",
        "99",
        "413",
        "555",
        "0141",
        "1900",
        "1990",
        "2016",
        "000",
        "999",
        "123",
        "456789",
        "4135550141",
        "0412345678",
    ],
    *[
        "+",
        "-",
        "-",
        "/",
        ".",
        ".0",
        ",",
        "(",
        ")",
        "(0)",
        "@",
        "x",
        "ext",
        "e",
        "a",
        "Z",
        "March",
        "none",
        "no",
        "example.com",
        "&amp;",
        "&#233;",
        "<br>",
        "'",
        "°",
        "N",
        "W",
        "?",
        ":",
        "é",
    ],
    *(" ", " ", "\n", "\t", "\0", "\N{NO-BREAK SPACE}", "\N{COMBINING ACUTE ACCENT}", "İ", "Σ", "٣", "²"),
]
SHAPES = (
    r"\(\d{3}\) \d{3}-\d{4}|\+?\d{7,12}|\d{3}-\d\d-\d{4}|[12]\d{3}-[01]\d-[0-3]\d|[a-zA-Z.]{1,6}@[a-z.]{1,6}|-?\d+\.\d+"
    r"|(http://)?(www\.|m\.|WWW2\.){0,2}(x|Acme|xn--caf-dma|wix|a-b)\.(com|co\.uk)(/[a./]{0,3})?(\?id=1)?"
)


def phrases(words):
    return st.lists(st.sampled_from(words.split()), max_size=8).map(" ".join)


scraps = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
shaped = st.from_regex(re.compile(SHAPES, re.ASCII), fullmatch=True)
texts = st.one_of(st.text(max_size=30), scraps, shaped, phrases(NAME_WORDS), phrases(ADDRESS_WORDS))
NAME_FIELDS = ["person_name", "title", "given_name", "middle_name", "family_name", "generation"]
ADDRESS_FIELDS = ["address", "address_2", "house_number", "street", "unit", "city", "region", "postcode", "country"]
ONE_PART = ["email", "website", "identifier", "sex", "birth_date", "date", "number", "code", "string", "text"]


def assert_standard(found):
    for value in (value for values in found for value in values):
        for part in (part for part in value.values() if isinstance(part, str)):
            assert part.isascii()
            assert part == " ".join(part.lower().split()) != ""


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=20)
@given(column=st.lists(st.none() | texts, max_size=25), locale=LOCALES)
def test_any_text_is_accepted_and_bulk_agrees_with_single(standardize, values, kind, column, locale):
    field = {"type": kind, "issuer": "ssn"} if kind == "identifier" and locale == "us" else kind
    assert_standard(standardize({"value": field}, [[text] for text in column], locale=locale))
    for text in filter(None, column):
        assert all(values(kind, locale).one(text).parts.values())


@pytest.mark.parametrize(
    ("types", "words"), [(NAME_FIELDS, NAME_WORDS), (ADDRESS_FIELDS, ADDRESS_WORDS)], ids=["name", "address"]
)
@settings(max_examples=25)
@given(data=st.data())
def test_bulk_agrees_with_single_on_any_set_of_fields(standardize, types, words, data):
    fields = data.draw(st.lists(st.sampled_from(types), min_size=1, unique=True))
    cell = st.none() | st.sampled_from(words.split()) | phrases(words) | scraps
    rows = data.draw(st.lists(st.tuples(*[cell] * len(fields)), max_size=12))
    assert_standard(standardize({field: field for field in fields}, rows))


@pytest.mark.parametrize("kind", ONE_PART)
@given(text=texts, locale=LOCALES)
def test_a_standard_value_stays_as_it_is(values, kind, text, locale):
    once = values(kind, locale).one(text).standard
    again = values(kind, locale, date_order="ymd").one(str(once.get("value", ""))).standard
    assert again == once


@pytest.mark.parametrize("kind", KINDS)
@given(text=texts, locale=LOCALES)
def test_standardizing_a_standard_line_changes_nothing(values, kind, text, locale):
    once = values(kind, locale).line(text)
    assert values(kind, locale).line(once) == once


def one_of(choices):
    return st.sampled_from(choices.split("|"))


addresses = st.tuples(
    one_of("1|12B|612-624|12 1/2|12345"), one_of("|N.|West"), one_of("Main|Saint Mark's|51st|Park Hill|First"),
    one_of("St|Avenue|Ct.|Loop"), one_of(",|Apt 4,|#B,"), one_of("Albany|St. Louis|West Haven"), one_of("NY|Ohio|CT"),
    one_of("|12203|07306-2210"),
).map(" ".join)  # fmt: skip
names = st.tuples(
    one_of("|Dr.|Sir"), one_of("José|J.|Mary-Ann|Jürgen"), one_of("|Q.|Lee"),
    one_of("Smith|van der Berg|Muñoz-O'Leary|Mueller|Null"), one_of("|Jr.|III|, M.D."),
).map(" ".join)  # fmt: skip


@given(address=addresses, name=names)
def test_standard_parts_read_back_from_a_line_and_from_fields(values, standardize, address, name):
    for kind, text in (("address", address), ("person_name", name)):
        assert values(kind).one(values(kind).line(text)).standard == values(kind).one(text).standard
    parts = values("person_name").one(name).standard
    del parts["full_forms"]
    fields = {part: part if part in ("title", "generation") else f"{part}_name" for part in parts}
    assert standardize(fields, [parts]) == [[parts]]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("text", "string", "code")])
@pytest.mark.parametrize("piece", ["a", "1", "a ", "1,", "(", "&amp;", "é.", "a@", "1-"])
def test_only_the_start_of_a_huge_value_is_read(values, kind, piece):
    huge = piece * (1_000_000 // len(piece))
    assert values(kind).one(huge).standard == values(kind).one(huge[:MAX_LENGTH]).standard
    assert values(kind).many([huge]).equals(values(kind).many([huge[:MAX_LENGTH]]))


def test_free_text_is_read_whole(values):
    assert values("text").one("Ab  " * 250_000).standard == {"value": " ".join(["ab"] * 250_000)}
