import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import luhn

from mdm.model.errors import ConfigError
from mdm.model.euid import EuidFormat
from mdm.resolve.euids import format_euid, format_euids

FORM = EuidFormat(prefix="P-", length=12)


@given(st.integers(1, 10**11 - 1))
def test_an_euid_carries_a_luhn_digit(number):
    euid = format_euid(number, FORM)
    assert luhn.is_valid(euid.removeprefix("P-"))
    assert format_euids(pl.Series([number]), FORM).item() == euid


def test_without_a_check_digit_the_number_fills_the_length():
    assert format_euid(42, EuidFormat(length=4, check_digit="none")) == "0042"


def test_too_short_an_euid_is_refused():
    with pytest.raises(ConfigError, match=r"euid\.length"):
        format_euid(1000, EuidFormat(length=4))
