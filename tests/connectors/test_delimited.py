import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdm.connectors import delimited, text_file
from mdm.connectors.readers import open_table
from mdm.model.errors import ConfigError, InputError
from mdm.model.rows import POSITION, text_of

CLEAN = 'id,name,zip\n1,"Lefèvre, Zoé",01000\n2,Null,\n3,O’Brien,75016\n'
ROWS = [("1", "Lefèvre, Zoé", "01000"), ("2", "Null", None), ("3", "O’Brien", "75016")]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(tmp_path / "a.csv", options=options).collect()

    return read


def values(batch):
    return batch.rows.drop(POSITION).rows()


def separated(mark):
    return CLEAN.replace(", ", "\0").replace(",", mark).replace("\0", ", ")


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons, unquoted": separated(";").replace('"', ""),
    "tabs": separated("\t"),
    "pipes": separated("|"),
    "spaces after separators": separated(", "),
    "declared separator": "sep=;\n" + separated(";"),
    "title": "Customers\n\n" + CLEAN,
    "padded title": "Customers,,\nExported,2024-05-01,\n,,\n" + CLEAN,
    "group names": "Key,Person,Person\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\n3", "\nid,name,zip\n3"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, way):
    batch = read(SAVED[way])
    assert batch.rows.columns == ["id", "name", "zip", POSITION]
    assert (values(batch), batch.unreadable) == (ROWS, [])


def test_an_accent_far_into_the_file_still_settles_the_encoding(read):
    content = "id,name\n" + "1,Smith\n" * 30_000 + "2,Hélène Müller\n"
    assert values(read(content.encode("cp1252")))[-1] == ("2", "Hélène Müller")


@pytest.mark.parametrize("row", ["Acme® – O’Brien,£5 or £m", "João Simões,12½ m³", "Zoë Muñoz,Rue du 4 Août"])
def test_western_signs_and_letters_need_no_option(read, row):
    assert values(read(f"name,note\n{row}\n".encode("cp1252"))) == [tuple(row.split(","))]


def test_the_whole_file_decides_its_encoding(read):
    rows = [f"{n},{'x' * 1000} Müller\n".encode("cp1252") for n in range(1200)]
    with pytest.raises(InputError, match="several encodings"):
        read(b"".join([b"id,name\n", *rows, "0,Paweł Wałęsa\n".encode("cp1250")]))


def test_a_bad_byte_costs_only_its_row(read):
    batch = read(b"id,name\n1,Zo\xc3\xa9\n2,B\xffb\n3,Cy\n")
    assert values(batch) == [("1", "Zoé"), ("3", "Cy")]
    assert [row[:2] for row in batch.unreadable] == [(3, "2,B\\xffb")]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Łukasz Wałęsa,Łódź", "windows-1250"),
        ("Marek Stępień,Kraków", "windows-1250"),
        ("Szűcs Ildikó,Győr", "windows-1250"),
        ("Иван Петров,Москва", "windows-1251"),
        ("Ayşe Yıldız,Muğla", "windows-1254"),
    ],
)
def test_an_encoding_that_can_only_be_guessed_must_be_named(read, names, encoding):
    content = f"name,city\n{names}\n".encode(encoding)
    with pytest.raises(InputError, match=f"option encoding={encoding}"):
        read(content)
    assert values(read(content, encoding=encoding)) == [tuple(names.split(","))]


@pytest.mark.parametrize("row", ["2,Bob", "2,Bob,x,extra", '2,"Bob",x,extra', '2,"Bob,x'])
def test_a_ragged_row_keeps_its_line_and_text_and_spares_the_others(read, row):
    batch = read(f"id,name,note\n1,Ann,x\n{row}\n3,Cy,y\n4,Di,z\n")
    assert batch.rows["id", POSITION].rows() == [("1", 2), ("3", 4), ("4", 5)]
    assert [row[:2] for row in batch.unreadable] == [(3, row)]


def test_a_long_and_a_short_row_do_not_cancel_out(read):
    assert len(read("id,a,b\n1,x,y\n2,x\n3,x,y,z\n4,x,y\n").unreadable) == 2


def test_stray_quotes_swallow_no_rows(read):
    batch = read('id,name\n1,5" disk\n2,"Bud" Lee\n3,8" disk\n')
    assert values(batch) == [("1", '5" disk'), ("2", "Bud Lee"), ("3", '8" disk')]


def test_a_total_below_the_table_is_no_record(read):
    batch = read("id,name,city,spent\n1,Total,Paris,5\nTotal,,,5\n")
    assert values(batch) == [("1", "Total", "Paris", "5")]
    assert batch.unreadable == [(3, "Total,,,5", "the row is a total")]


def test_a_file_with_no_header_keeps_its_first_row(read):
    batch = read("Ann,1980-01-02\nBob,1975-03-04\n")
    assert batch.rows.columns[:2] == ["column_1", "column_2"]
    assert len(values(batch)) == 2


def test_one_column_is_not_split_at_the_commas_in_its_quoted_values(read):
    assert values(read('name\n"Lee, Ann"\nBob Ray\n')) == [("Lee, Ann",), ("Bob Ray",)]


def test_blank_repeated_and_pattern_like_names_stay_apart(read):
    assert read(",a,a,*,^a.*$\n0,b,c,d,e\n").rows.columns[:5] == ["column_1", "a", "a_3", "column_4", "a.*$"]


def test_options_overrule_what_would_be_worked_out(read):
    assert values(read("x:y\na:b\n1,2:Ж\n".encode("cp1251"), separator=":", encoding="cp1251", header_line="2")) == [
        ("1,2", "Ж")
    ]
    with pytest.raises(ConfigError, match="Did you mean 'separator'"):
        read(CLEAN, seperator=";")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (CLEAN.encode("ascii", "ignore").decode().encode("utf-16-le"), "UTF-16"),
        (",".join(f"c{n}" for n in range(2001)), "the limit is 2,000"),
        ("a,b\n" + "x" * (text_file.LONGEST_LINE + (1 << 17)), "has a line of over"),
    ],
    ids=["empty", "blank", "utf-16 unmarked", "wide", "endless line"],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_the_widest_table_may_have_quoted_values(read):
    batch = read(",".join(f"c{n}" for n in range(2000)) + "\n" + ",".join(['"a\nb"'] * 2000), header_line="1")
    assert values(batch) == [("a\nb",) * 2000]


def test_an_oversized_value_rejects_its_row(read):
    batch = read(f"id,name\n1,{'x' * (delimited.LONGEST_VALUE + 1)}\n2,Ann\n")
    assert (values(batch), len(batch.unreadable)) == ([("2", "Ann")], 1)


cells = st.text(alphabet='ax^(é ,"\n\t\xa0', max_size=5)


@given(st.lists(st.tuples(cells, cells, cells), max_size=12), st.sampled_from([1, 20, 1 << 20]))
def test_what_the_csv_module_writes_is_read_back_with_its_lines(tmp_path_factory, rows, block):
    text, expected = io.StringIO("a,b,c\n"), []
    text.seek(0, io.SEEK_END)
    for row in rows:
        if any(trimmed := tuple(map(text_of, row))):
            expected.append((*trimmed, text.getvalue().count("\n") + 1))
        csv.writer(text, lineterminator="\n").writerow(row)
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_text(text.getvalue(), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", block)
        batch = open_table(path, options={"separator": ",", "encoding": "utf-8", "header_line": "1"}).collect()
    assert (batch.rows.rows(), batch.unreadable) == (expected, [])


@given(st.lists(st.text(alphabet='x,"', max_size=6), max_size=10))
def test_no_line_is_lost_whatever_its_quoting(tmp_path_factory, tails):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_text("id,a,b\n" + "".join(f"<{number}>,{tail}\n" for number, tail in enumerate(tails)))
    batch = open_table(path, options={"header_line": "1"}).collect()
    seen = str(batch.rows.rows()) + str(batch.unreadable)
    assert [seen.count(f"<{number}>") for number in range(len(tails))] == [1] * len(tails)
