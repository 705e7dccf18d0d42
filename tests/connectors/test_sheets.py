import re
from datetime import date, datetime, time
from io import BytesIO
from zipfile import ZipFile

import pytest
import xlsxwriter
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from mdm.connectors import xlsx, xlsx_markup
from mdm.model.errors import InputError
from mdm.model.rows import text_of

GRID = [["id", "name", "zip"], ["1", "Zoé & <Co>", "01000"], ["2", "Null", None]]
ROWS = [dict(zip(GRID[0], row, strict=True)) for row in GRID[1:]]
SHEET = "xl/worksheets/sheet1.xml"


def workbook(*sheets, **options):
    """A cell is a value, or a value and its number format."""
    with xlsxwriter.Workbook(content := BytesIO(), {"strings_to_urls": False, **options}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for at, row in enumerate(rows):
                for place, cell in enumerate(row):
                    value, code = cell if isinstance(cell, tuple) else (cell, None)
                    sheet.write(at, place, value, code and book.add_format({"num_format": code}))
    return content.getvalue()


def edited(content, change, part=SHEET):
    with ZipFile(BytesIO(content)) as old, ZipFile(result := BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name).decode()) if name == part else old.read(name))
    return result.getvalue()


def page(*tables):
    def row(cells):
        return "<tr>" + "".join(f"<td>{(c or '&nbsp;').replace('& <', '&amp; &lt;')}" for c in cells)

    return "<html><body>" + "".join(f"<table>{''.join(map(row, rows))}</table>" for rows in tables)


UNTIDY = [["Customers"], [], [None, *GRID[0]], [None, *GRID[1]], [None] * 4, [None, *GRID[0]], [None, *GRID[2]]]
SAVED = {
    "plain.xlsx": lambda: workbook(GRID),
    "inline.xlsx": lambda: workbook(GRID, constant_memory=True),
    "untidy.xlsx": lambda: workbook(UNTIDY),
    "cover.xlsx": lambda: workbook([["About"], ["Made by us"]], [], GRID),
    "continued.xlsx": lambda: workbook(GRID[:2], [GRID[0], GRID[2]]),
    "prefixed.xlsx": lambda: edited(workbook(GRID), lambda t: re.sub(r"<(/?)(?=\w)", r"<\1x:", t)),
    "unnumbered.xlsx": lambda: edited(workbook(GRID), lambda t: re.sub(r' r="\w+"', "", t)),
    "rich.xlsx": lambda: edited(
        workbook(GRID),
        lambda t: t.replace("<t>Null</t>", "<r><t>Nu</t></r><r><t>&#108;l</t></r><rPh><t>x</t></rPh>"),
        "xl/sharedStrings.xml",
    ),
    "misnamed.csv": lambda: workbook(GRID),
    "plain.html": lambda: page(GRID),
    "windows.html": lambda: page(GRID).encode("cp1252"),
    "untidy.html": lambda: page([["Home", "Help"]], UNTIDY),
    "continued.html": lambda: page(GRID[:2], [GRID[0], GRID[2]]),
    "web-page.xls": lambda: page(GRID),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_way_of_saving_gives_the_same_rows(read_as, name):
    assert read_as(name, SAVED[name]()).rows == ROWS


CELLS = [
    ((2134, "00000"), "02134"),
    ((12345678, "000\\-00\\-0000"), "012-34-5678"),
    ((612345678, '0#" "##" "##" "##" "##'), "06 12 34 56 78"),
    ((42, '"C"0000'), "C0042"),
    ((1234567, "00000"), "1234567"),
    ((2134, "[<=99999]00000;00000\\-0000"), "02134"),
    ((6175550110, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####"), "6175550110"),
    (123456789012345, "123456789012345"),
    ((123456789012345, "0.00E+00"), "123456789012345"),
    ("00123456789012345678", "00123456789012345678"),
    (0.1 + 0.2, "0.3"),
    (1e-7, "0.0000001"),
    ((1234.5, '#,##0.00 "days"'), "1234.5"),
    ((date(1980, 7, 4), "dd/mm/yy"), "1980-07-04"),
    ((date(1980, 7, 4), 14), "1980-07-04"),
    ((date(1980, 7, 4), "[$-40C]mmmm\\ yyyy;@"), "1980-07-04"),
    ((datetime(2024, 5, 1, 9, 30, 59), "m/d/yy h:mm"), "2024-05-01 09:30:59"),
    ((time(9, 30), "hh:mm"), "09:30:00"),
    (True, "true"),
    ("a\r\n_x0041_", "a\n_x0041_"),
]


@pytest.mark.parametrize("from_1904", [False, True])
def test_zeros_long_numbers_and_dates_survive(read_as, from_1904):
    found = read_as("a.xlsx", workbook([["value"], *([cell] for cell, _ in CELLS)], date_1904=from_1904))
    assert [row["value"] for row in found.rows] == [text for _, text in CELLS]
    assert not found.notes


def test_digits_that_excel_has_lost_are_pointed_out(read_as):
    found = read_as("a.xlsx", workbook([["card"], [1.23456789012345e17]]))
    assert found.rows == [{"card": "123456789012345000"}]
    assert "over 15 digits" in found.notes


def test_a_formula_gives_its_saved_result_or_is_refused(read_as):
    content = workbook([["a", "b"], [1, "=A2-1"]])
    assert read_as("a.xlsx", content).rows == [{"a": "1", "b": "0"}]
    with pytest.raises(InputError, match="cell B2 has never been calculated"):
        read_as(
            "a.xlsx",
            edited(content, lambda text: text.replace("<v>0</v></c></row></sheetData>", "<v/></c></row></sheetData>")),
        )


def test_other_sheets_are_named_and_can_be_chosen(read_as):
    content = workbook([["code", "label"], ["m", "male"]], GRID)
    assert "read the sheet Sheet2, and not Sheet1" in read_as("a.xlsx", content).notes
    assert read_as("a.xlsx", content, sheet="sheet1").rows == [{"code": "m", "label": "male"}]
    with pytest.raises(InputError, match="no sheet 'People'"):
        read_as("a.xlsx", content, sheet="People")


def test_a_total_is_rejected_and_positions_are_the_sheets(read_as):
    found = read_as("a.xlsx", workbook([*UNTIDY, [None, "Total", 2]]))
    assert (found.positions, found.rejects) == ([4, 7], [(8, "the row is a total")])


def test_the_old_binary_format_is_read(read_as):
    sheet = (book := xlwt.Workbook()).add_sheet("People")
    for place, (name, value) in enumerate({"id": 7, "zip": "01000", "born": date(1980, 7, 4)}.items()):
        sheet.write(0, place, name)
        sheet.write(1, place, value, xlwt.easyxf(num_format_str="DD/MM/YY" if name == "born" else "General"))
    book.save(content := BytesIO())
    assert read_as("a.xls", content.getvalue()).rows == [{"id": "7", "zip": "01000", "born": "1980-07-04"}]


def test_html_cells_span_and_hold_markup(read_as):
    html = """<table id=menu><tr><td>a<td>b<td>c<td>d<td>e<td>f<td>g<td>h<td>i<td>j<td>k<td>l<td>m</table>
    <table id=people><thead><tr><th>family<th>given<th>street<th>city</thead>
    <tr><td rowspan=2><b>L</b>ee<td>Ann<td>1 Main<br>St<script>x()</script><td rowspan="2">Ely
    <tr><td colspan=2>Bob</table>"""
    assert [tuple(row.values()) for row in read_as("a.html", html, table="people").rows] == [
        ("Lee", "Ann", "1 Main St", "Ely"),
        ("Lee", "Bob", None, "Ely"),
    ]


CELL = st.text("ab <>&\"'\n\té_x0", max_size=8) | st.integers(-(10**14), 10**14) | st.none()


@given(st.lists(st.tuples(CELL, CELL), max_size=6), st.booleans())
def test_both_ways_of_parsing_a_sheet_give_what_was_written(read_as, rows, inline):
    content = workbook([["id", "a", "b"], *([at, *row] for at, row in enumerate(rows))], constant_memory=inline)
    expected = [{"id": str(at), "a": text_of(a), "b": text_of(b)} for at, (a, b) in enumerate(rows)]
    assert read_as("a.xlsx", content, header_line="1").rows == expected
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xlsx_markup, "_UNUSUAL", re.compile(""))
        assert read_as("a.xlsx", content, header_line="1").rows == expected


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
def test_a_merged_cell_holds_for_each_of_its_rows(read_as, monkeypatch, name):
    monkeypatch.setattr(xlsx, "_GRID_CELLS", 2)
    content, old = BytesIO(), xlwt.Workbook()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet() if name == "a.xlsx" else old.add_sheet("a")
        for top, bottom, text in ((1, 2, "Lee"), (4, 6, "Ray")):
            if name == "a.xlsx":
                sheet.merge_range(top, 0, bottom, 0, text)
            else:
                sheet.write_merge(top, bottom, 0, 0, text)
        sheet.write(0, 0, "last")
        for row, first in enumerate(["first", "Ann", "Bob", "Cy", "Di", "Ed"]):
            sheet.write(row, 1, first)
    if name == "a.xls":
        old.save(content := BytesIO())
    assert [row["last"] for row in read_as(name, content.getvalue()).rows] == ["Lee", "Lee", None, "Ray", "Ray"]
