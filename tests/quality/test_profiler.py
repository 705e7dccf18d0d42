import polars as pl

from mdm.quality.profiler import profile_column


def test_a_column_is_counted_with_its_top_values_and_patterns():
    found = profile_column(pl.Series("c", ["Ab1", "Ab1", "Cd2", "Zoé 王", None]), ["c"], masked=False)
    assert (found.filled, found.distinct, found.shortest, found.longest) == (4, 3, 3, 5)
    assert (found.top, found.patterns) == ([("Ab1", 2)], [("Aa9", 3), ("Aa* *", 1)])


def test_identifiers_are_masked_wherever_they_are_but_fillers_show():
    values = pl.Series("c", ["999-99-9999"] * 3 + ["AB 12"] * 2)
    assert profile_column(values, [], masked=True).top == [("999-99-9999", 3), ("•• ••", 2)]
    assert profile_column(pl.Series("c", ["ssn 412-70-5531"] * 2), [], masked=False).top == [("ssn •••-••-••••", 2)]


def test_an_empty_column_has_a_profile():
    found = profile_column(pl.Series("c", [None], pl.String), [], masked=False)
    assert (found.filled, found.top, found.patterns) == (0, [], [])


def test_a_column_of_mostly_distinct_values_is_counted_exactly():
    found = profile_column(pl.Series("c", [*map(str, range(12_000)), "7", "7", "11"]), [], masked=False)
    assert (found.distinct, found.pairs, found.top) == (12_000, 4, [("7", 3), ("11", 2)])
    assert found.patterns == [("9999", 9000), ("99999", 2000), ("999", 900), ("99", 91), ("9", 12)]
