import pytest

from mdm.standardize.phonetics import french, metaphone, nysiis, soundex


def test_the_usual_codes():
    assert (soundex("Robert"), nysiis("Knight"), metaphone("Smith")) == ("R163", "NAGT", "SM0")
    assert soundex("Иван") == soundex("Ivan")


@pytest.mark.parametrize(
    "names", ["Renault Renaud Reno", "Dupont Dupond", "Gauthier Gautier Gotier", "Philippe Filip", "François Franssois"]
)
def test_french_spellings_of_one_sound_agree(names):
    [code] = set(map(french, names.split()))
    assert code not in (None, french("Martin"))


@pytest.mark.parametrize("code", [soundex, nysiis, metaphone, french])
@pytest.mark.parametrize("name", ["", "123", "?-"])
def test_a_name_with_no_letters_has_no_code(code, name):
    assert code(name) is None
