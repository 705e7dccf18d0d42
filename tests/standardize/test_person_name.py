import pytest

from mdm.standardize import full_forms

PARTS = ("title", "given", "middle", "family", "generation")
FIELDS = {"whole": "person_name", "first": "given_name", "last": "family_name"}


def written(value):
    return "|".join(value.get(part, "") for part in PARTS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dr. Martin Luther King, Jr.", "dr|martin|luther|king|jr"),
        ("HARDING JR, LLOYD A", "|lloyd|a|harding|jr"),
        ("SMITH,JOHN", "|john||smith|"),
        ("Smith John A.", "|john|a|smith|"),
        ("Maria de la Cruz", "|maria||de la cruz|"),
        ("Muñoz-O'Leary, José Ángel", "|jose|angel|munoz oleary|"),
        ("J.R.R.Tolkien", "|j r r||tolkien|"),
        ('Charles "Chuck" Berry', "|charles||berry|"),
        ("Ann Lee, M.D.", "|ann||lee|"),
        ("Jack Ma", "|jack||ma|"),
        ("Smith, J.D.", "|j d||smith|"),
        ("John V Smith", "|john|v|smith|"),
        ("John Smith V", "|john||smith|v"),
        ("Junior Smith", "|junior||smith|"),
        ("Ann Senior", "|ann||senior|"),
        ("Major Smith", "|major||smith|"),
        ("Major-General John Smith", "major general|john||smith|"),
        ("Sir Charles Swann, 1st Baronet", "sir|charles||swann|"),
        ("James Ross, 5th Earl of Kent", "|james||ross|"),
        ("Hans Holbein the Younger", "|hans||holbein|"),
        ("Иван Петровский", "|ivan||petrovsky|"),
        ("王伟", "|wei||wang|"),
        ("Baby Girl Smith", "|||smith|"),
        ("Christopher Null", "|christopher||null|"),
        ("Ann Doe", "|ann||doe|"),
        ("Morris Vexley I", "|morris||vexley|i"),
        ("Vexley, Morris I", "|morris|i|vexley|"),
        ("Wang Wei", "|wei||wang|"),
        ("박지성", "|jiseong||park|"),
        ("عمر الخطيب", "|omar||alkhatib|"),
        ("नरेन्द्र शर्मा", "|narendra||sharma|"),
        ("Victor Lima", "|victor||lima|"),
        ("Ida Traumann", "|ida||traumann|"),
        ("Ann Malec", "|ann||malec|"),
        ("Boyd Twing", "|boyd||twing|"),
        ("John Smith et al", "|john||smith|"),
    ],
)
def test_a_whole_name_is_parsed(values, text, expected):
    assert written(values("person-name").one(text).standard) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Smith, Baby Girl A", {"family": "smith", "temporary": "baby girl a"}),
        ("Drummond, BG Keisha", {"family": "drummond", "temporary": "bg keisha"}),
        ("Drummond, BG-Keisha", {"family": "drummond", "temporary": "bg keisha"}),
        ("Drummond, Girl-Keisha", {"family": "drummond", "temporary": "girl keisha"}),
        ("Keishasgirl Drummond", {"family": "drummond", "temporary": "keishasgirl"}),
        ("Smith Twin 2", {"family": "smith", "temporary": "twin 2"}),
        ("Walter&Edith Ross", {"given": "walter", "family": "ross", "partner": "edith"}),
        ("Walter Ross and Edith Lee", {"given": "walter", "family": "ross", "partner": "edith lee"}),
        ("Mr. and Mrs. Ross", {"title": "mr", "family": "ross", "partner": "mrs"}),
        ("Trauma Alpha", {}),
        ("Echo, Hotel", {}),
        ("Jane Doe 2", {}),
    ],
)
def test_a_name_that_is_not_one_persons_is_marked(values, text, expected):
    standard = values("person-name").one(text).standard
    assert {part: value for part, value in standard.items() if part != "full_forms"} == expected


def test_parts_keep_their_typing(values):
    assert values("person-name").one("Van Dyke III, Dr. Renée K.").parts == {
        "family": "Van Dyke", "generation": "III", "title": "Dr.", "given": "Renée", "middle": "K.",
    }  # fmt: skip


@pytest.mark.parametrize("spellings", [("Müller", "Mueller", "MULLER"), ("Jürgen Schröder", "Juergen Schroeder")])
def test_an_umlaut_agrees_with_its_spellings(standardize, spellings):
    first, *others = standardize({"name": "person_name"}, [[name] for name in spellings])
    assert first
    assert all(other == first for other in others)


@pytest.mark.parametrize("name", ["michael", "samuel", "fuentes", "cuellar", "rodriguez", "shoemaker"])
def test_other_names_keep_their_e(values, name):
    assert values("person-name").one(name).standard == {"family": name}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (("sir william job collings", "sir", "collings"), ["sir|william|job|collings|"]),
        (("lord john smith", "lord", "smith"), ["lord|john||smith|"]),
        (("joan", "joan", None), ["|joan|||"]),
        (("alfred brain sr.", "alfred", "sr."), ["|alfred||brain|sr"]),
        ((None, "Tomas Jr", "Reyes"), ["|tomas||reyes|jr"]),
        ((None, "Tomas A.", "Reyes, III"), ["|tomas|a|reyes|iii"]),
        ((None, "Mary-Ann", "MUNOZ OLEARY"), ["|mary ann||munoz oleary|"]),
        ((None, None, "Smith, John"), ["|john||smith|"]),
        ((None, "John Smith", None), ["|john smith|||", "|john||smith|"]),
        (("Ann Lee", "Ann", "Ross"), ["|ann||ross|", "|ann||lee|"]),
        ((None, "Baby Boy", "Unknown"), []),
        ((None, "N/A", "Doe"), ["|||doe|"]),
        ((None, "John", "Doe"), []),
        (("DOE, JANE", None, None), []),
    ],
)
def test_fields_and_a_whole_name_make_one_name(standardize, row, expected):
    assert list(map(written, standardize(FIELDS, [row])[0])) == expected


def test_a_nickname_may_have_several_full_forms():
    assert "elizabeth" in full_forms("beth") & full_forms("liz")
    assert {"al", "albert", "alexander"} <= full_forms("al")
    assert full_forms("zhuowen") == {"zhuowen"}
