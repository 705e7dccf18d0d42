import json
from datetime import date, datetime
from uuid import UUID
from zipfile import ZipFile

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pyarrow.parquet import write_table

from mdm.connectors.readers import open_table
from mdm.model.errors import InputError
from mdm.model.rows import text_of


def test_parquet_values_become_the_text_that_a_csv_would_hold(tmp_path):
    typed = {
        "id": [7, 8],
        "zip": [60651.0, float("nan")],
        "price": pl.Series([9.99, None], dtype=pl.Float32),
        "born": [date(1980, 1, 2), None],
        "seen": [datetime(2024, 5, 1), datetime(2024, 5, 1, 9, 30)],
        "name": [" Ann ", ""],
        "tags": [["a"], None],
    }
    pl.DataFrame(typed).write_parquet(tmp_path / "a.parquet")
    path = (tmp_path / "a.parquet").rename(tmp_path / "a[1].PARQUET")
    assert open_table(path).collect().rows.rows() == [
        ("7", "60651", "9.99", "1980-01-02", "2024-05-01", "Ann", '[{"value":"a"}]', 1),
        ("8", None, None, None, "2024-05-01 09:30:00", None, None, 2),
    ]


def test_parquet_keeps_uuids_and_sparks_times_of_any_year(tmp_path):
    keys = [UUID(bytes=b"sixteen letters!"), UUID(int=9)]
    times = pa.array([datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59)], pa.timestamp("us"))
    table = pa.table(
        {"id": pa.array([key.bytes for key in keys], pa.uuid()), "at": times, "raw": [None, keys[1].bytes]}
    )
    write_table(table, path := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert open_table(path).collect().rows.rows() == [
        (str(keys[0]), "0001-01-01", None, 1),
        (str(keys[1]), "9999-12-31 23:59:00", str(keys[1]), 2),
    ]


@given(st.binary(min_size=16, max_size=16))
@example(b" " * 15 + b"a")
def test_sixteen_bytes_can_be_told_from_their_text(value):
    text = text_of(value)
    assert (UUID(text).bytes if len(text) == 36 else text.encode().ljust(16)) == value


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.parquet", b"", "is empty"),
        ("a.parquet", b"id,name\n1,Ann\n", "not a Parquet file"),
        ("a.pdf", b"%PDF", "Save it as CSV or Parquet"),
        ("a.csv", None, "no such file"),
        ("", None, "is a folder"),
    ],
)
def test_a_wrong_file_is_named_with_its_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as caught:
        open_table(tmp_path / name).collect()
    assert str(tmp_path / name) in str(caught.value)


READERS = """
def pairs(path, mark):
    for line in path.read_text().splitlines():
        yield dict(pair.split(mark) for pair in line.split())

def broken(path):
    yield {"id": int(path.read_text())}
"""


def test_a_reader_plug_in_gives_rows_and_its_errors_lose_their_values(tmp_path):
    (tmp_path / "readers.py").write_text(READERS)
    (path := tmp_path / "a.dat").write_text("id=1 ssn=219-09-9999\nid=2\n")
    rows = open_table(path, "readers.py:pairs", {"mark": "="}, tmp_path).collect().rows
    assert rows.rows() == [("1", "219-09-9999", 1), ("2", None, 2)]
    with pytest.raises(InputError, match=r"ValueError in readers\.py, line 7") as caught:
        open_table(path, "readers.py:broken", {}, tmp_path)
    assert "219-09" not in str(caught.value)


def test_only_a_readme_or_licence_is_left_in_a_zip(tmp_path):
    with ZipFile(path := tmp_path / "all.zip", "w") as archive:
        for name in ("LICENSE.txt", "README", "licensees.csv", "license.csv"):
            archive.writestr(name, f"id,name\n1,{name}\n")
    assert open_table(path).collect().rows["name"].to_list() == ["license.csv", "licensees.csv"]


def test_a_first_record_with_gaps_is_no_title(tmp_path):
    (path := tmp_path / "bare.csv").write_text(
        "Staff,,,,\n1,Ann,,,\n2,Bob,Lee,1980-01-02,b@x.org\n3,Cy,Ng,1981-01-02,c@x.org\n"
    )
    assert open_table(path).collect().rows["column_2"].to_list() == ["Ann", "Bob", "Cy"]


def test_json_by_id_or_by_column_is_not_taken_for_one_record(tmp_path):
    (path := tmp_path / "keyed.json").write_text(json.dumps({key: {"first": "A", "last": "B"} for key in "123"}))
    with pytest.raises(InputError, match="array of objects"):
        open_table(path)
