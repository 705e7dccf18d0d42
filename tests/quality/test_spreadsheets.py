import pytest

from mdm.quality.spreadsheets import WITNESSES, LostDigitsError, Spreadsheet

BRITISH = Spreadsheet({"check_number": "7", "check_date": "13/02/2001"})


@pytest.mark.parametrize(
    ("original", "saved"),
    [
        ("01056", "1056"),
        ("+14135550142", "14135550142"),
        ("4111111111111111119", "4.11111E+18"),
        ("123456789012345678", "123456789012345000"),
        ("9.50", "9,5"),
        ("1980-03-04", "04/03/1980"),
        ("3/4/80", "03/04/1980"),
        ("1-2", "01-Feb"),
        ("true", "TRUE"),
        ("=1+1", "'=1+1"),
    ],
)
def test_what_a_spreadsheet_did_to_a_cell_is_undone(original, saved):
    assert BRITISH.meant(saved, original) == original


@pytest.mark.parametrize(
    ("original", "saved", "meant"),
    [
        ("01056", "1057", "1057"),
        ("1056", "01056", "01056"),
        ("1980-03-04", "03/04/1980", "1980-04-03"),
        ("1880-03-04", "04/03/1980", "1980-03-04"),
        ("4/3/1880", "04/03/1980", "04/03/1980"),
        ("Le", None, None),
    ],
)
def test_a_correction_is_kept(original, saved, meant):
    assert BRITISH.meant(saved, original) == meant


def test_a_file_that_was_not_reformatted_is_taken_as_typed():
    assert Spreadsheet(WITNESSES).meant("1056", "01056") == "1056"


def test_a_corrected_number_that_was_rounded_is_not_guessed():
    with pytest.raises(LostDigitsError):
        BRITISH.meant("5.11111E+18", "4111111111111111119")
