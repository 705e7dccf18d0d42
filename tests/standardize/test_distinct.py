import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from mdm.match.values import words_of
from mdm.standardize.distinct import distinct

TEXTS = st.text("abé ", max_size=3) | st.text("xy", min_size=7, max_size=18)


@given(st.lists(st.none() | TEXTS, max_size=300))
def test_each_text_is_kept_once_and_every_row_finds_its_own(texts):
    values, positions = distinct(pl.Series(texts, dtype=pl.String))
    assert sorted(values) == sorted(set(texts) - {None})
    assert values.gather(positions).to_list() == texts


@given(st.lists(TEXTS, min_size=1, max_size=20))
def test_words_of_one_width_hold_the_texts_and_nothing_of_their_neighbours(texts):
    assert words_of(pl.Series(texts)).strings() == texts
