import json
from datetime import UTC, datetime
from io import BytesIO

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdm.connectors import flat
from mdm.connectors.flat_output import write_flat
from mdm.connectors.object_structure import ObjectField, ObjectStructure
from mdm.model.errors import ConfigError, InputError
from mdm.model.rows import text_of

pytestmark = pytest.mark.slow

ROWS = [
    {"id": "007", "full name": "Zoé van Dyke", "due": "5.00"},
    {"id": "1008", "full name": "Null", "due": "1250.00"},
    {"id": "9", "full name": "Ann Lee", "due": None},
]
SAVED = {
    "left.txt": "id    full name     due\n007   Zoé van Dyke  5.00\n1008  Null          1250.00\n9     Ann Lee\n",
    "right.prn": "  id full name         due\n 007 Zoé van Dyke     5.00\n1008 Null          1250.00\n   9 Ann Lee\n",
    "touching.fwf": "id  full name   due\n007 Zoé van Dyke5.00\n1008Null        1250.00\n9   Ann Lee\n",
    "ruled.dat": "Debtors\n\nid    full name     due\n----  ------------  ---\n"
    "007   Zoé van Dyke  5.00\n\n1008  Null          1250.00\n9     Ann Lee\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_header_shows_where_fixed_columns_lie(read_as, name):
    assert read_as(name, SAVED[name]).rows == ROWS


@pytest.mark.parametrize("columns", ["id 1-4, full name 5-16, due 17-", "id 4, full name 12, due 7"])
def test_named_columns_need_no_header(read_as, columns):
    text = SAVED["touching.fwf"]
    assert read_as("a.txt", text, columns=columns).rows == ROWS
    assert read_as("a.txt", text.partition("\n")[2].encode("cp1252"), columns=columns, encoding="cp1252").rows == ROWS


def test_fixed_columns_are_not_guessed_without_a_header(read_as):
    with pytest.raises(InputError, match="Give the option columns"):
        read_as("a.fwf", "1000001  Ann  1980-01-02\n")
    with pytest.raises(ConfigError, match="NAME FIRST-LAST"):
        read_as("a.fwf", "x\n", columns="id 9-2")


def test_a_value_that_overflows_its_column_is_rejected(read_as):
    found = read_as("a.fwf", "id   name   town\n" + "1    Ann    Ely\n" * 60 + "2    Bartholomew Ely\n")
    assert (len(found.rows), [position for position, _ in found.rejects]) == (60, [62])


NAMES = [ObjectField("Name"), ObjectField("Born", "date")]
CHILDREN = {"Alias": [ObjectField("Name")], "Phone": [ObjectField("Type"), ObjectField("Number")]}
STRUCTURE = ObjectStructure("Person", NAMES, CHILDREN, "dd/MM/yyyy")


@pytest.fixture(scope="module")
def structure(tmp_path_factory):
    (path := tmp_path_factory.mktemp("flat") / "object.xml").write_bytes(STRUCTURE.to_xml())
    return str(path)


def test_flat_records_have_children_and_dates_of_a_stated_order(read_as, structure):
    text = "1|LAB|007|04/07/2020 13:15:20|an|Zoé ~#1~|~~|04/07/1980##$H|11$W|\r\n\r\n"
    text += "2|LAB|8|||Bob|31/31/1980#$Rob\r\n"
    one, two = read_as("a.txt", text, object=structure).rows
    assert list(one.values())[2:] == [
        "007", "2020-07-04 13:15:20", "an", "Zoé #1|~", "1980-07-04", None, '[{"Type":"H","Number":"11"},{"Type":"W"}]',
    ]  # fmt: skip
    assert (two["Born"], two["Alias"], two["Phone"]) == ("31/31/1980", '[{"Name":"Rob"}]', None)
    settings = {"date_format": "mm/dd/yyyy", "time_format": "hh:mm", "record_delimiter": "$$$"}
    rows = read_as("a.txt", "1|A|1|04/07/2020 13:15||Ann|$$$\n2|A|2|||Bob|$$$\n", object=structure, **settings).rows
    assert [(row["GID"], row["UpdateDate"]) for row in rows] == [("1", "2020-04-07 13:15:00"), ("2", None)]


def test_a_flat_record_that_does_not_fit_is_rejected(read_as, structure):
    lines = [
        "1|A|1|||Ann|",
        "2|B|2|||Bob|",
        "3|C|3|||Cy|",
        "4|A|4||",
        "5|A|5|||Di||x",
        "6|A|6|||Apt #4|",
        "7|A|7|||Ed|##$H|1|2",
    ]
    found = read_as("a.txt", "\n".join(lines), object=structure, system="A", other_systems="B")
    assert (found.positions, [position for position, _ in found.rejects]) == ([1], [3, 4, 5, 6, 7])
    assert [row.text for row in found.batch.unreadable] == lines[2:]


VALUE = st.text('a~|#$\n"\\ é', max_size=5)
DATA = pl.Struct({"name": pl.String, "phone": pl.List(pl.Struct({"type": pl.String, "number": pl.String}))})


@given(st.lists(st.tuples(VALUE, st.lists(VALUE, max_size=2)), min_size=1, max_size=4), st.integers(1, 20))
def test_a_written_flat_file_reads_back(read_as, structure, people, piece):
    data = [{"name": name, "phone": [{"type": "H", "number": n} for n in numbers]} for name, numbers in people]
    head = {"gid": 1, "system": "A", "local_id": "7|", "updated_at": datetime(2020, 7, 4, 13, 15, tzinfo=UTC)}
    write_flat(
        [pl.Series("data", data, DATA).to_frame().with_columns(**{k: pl.lit(v) for k, v in head.items()})],
        STRUCTURE,
        file := BytesIO(),
        {},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flat, "PIECE", piece)
        rows = read_as("a.txt", file.getvalue(), object=structure, encoding="utf-8").rows
    assert {(row["LocalID"], row["UpdateDate"]) for row in rows} == {("7|", "2020-07-04 13:15:00")}
    found = [(row["Name"], [phone.get("Number") for phone in json.loads(row["Phone"] or "[]")]) for row in rows]
    assert found == [(text_of(name), [*map(text_of, numbers)]) for name, numbers in people]
