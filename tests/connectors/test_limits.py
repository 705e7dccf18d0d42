"""Files that are made to exhaust memory, and files that are damaged at random."""

import gzip
import json
import os
import random
import subprocess
import sys
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow.parquet import write_table

from mdm.connectors.object_structure import ObjectField, ObjectStructure
from mdm.model.errors import InputError, MdmError

pytestmark = pytest.mark.slow

MEGABYTE = 1 << 20
CSV = "id,name\n1,Ann\n2,Bob\n"
SHEET = "xl/worksheets/sheet1.xml"
STRUCTURE = ObjectStructure("P", [ObjectField("a"), ObjectField("b", "date")], {"C": [ObjectField("c")]}).to_xml()
ENTITIES = "<!ENTITY e0 'laugh'>" + "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(10))


def zipped(members):
    with ZipFile(content := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook_parts():
    with xlsxwriter.Workbook(content := BytesIO()) as book:
        sheet, day = book.add_worksheet(), book.add_format({"num_format": "dd/mm/yy"})
        sheet.write_column(0, 0, ["name", "A & B", "=1+1"])
        sheet.write_column(0, 1, ["born", 30000, 1.5], day)
    with ZipFile(content) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_rows(rows, start=""):
    return zipped(workbook_parts() | {SHEET: f"{start}<worksheet><sheetData>{rows}</sheetData></worksheet>"})


def test_archives_hold_one_table(read_as):
    rows = read_as("a.csv", CSV).rows
    assert read_as("a.csv.gz", gzip.compress(CSV.encode())).rows == rows
    members = {"x/1.csv": CSV[:-6], "x/2.json": json.dumps(rows[1:]), "__MACOSX/x/._1.csv": "\0", "README.txt": "Hello"}
    assert read_as("a.zip", zipped(members)).rows == rows
    assert read_as("a.zip", zipped(members), member="*.json").rows == rows[1:]
    with pytest.raises(InputError, match=r"a\.csv\.gz is damaged or cut short"):
        read_as("a.csv.gz", gzip.compress(CSV.encode())[:-4])
    with pytest.raises(InputError, match=r"a\.zip/b\.json, line 1"):
        read_as("a.zip", zipped({"b.json": "[{]"}))


def repeating(in_a_list=False, **options):
    """A Parquet file of a few kilobytes, with a thousand copies of two megabytes."""
    column = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 2_000_000])
    table = pa.table({"a": pa.ListArray.from_arrays([0, 1000], column) if in_a_list else column})
    write_table(table, content := BytesIO(), compression="zstd", write_statistics=False, **options)
    return content.getvalue()


def oversized():
    long = "x" * 20 * MEGABYTE
    yield "repeated.parquet", repeating(store_schema=False), "1,000 times its size"
    yield "categories.parquet", repeating(), "1,000 times its size"
    yield "list.parquet", repeating(in_a_list=True, store_schema=False), "1,000 times its size"
    yield "bomb.csv.gz", gzip.compress(b"0" * 10 * MEGABYTE) * 1000, "200 times its size"
    yield "bomb.zip", zipped({"a.csv": long * 2}), "200 times its size"
    yield "nested.zip", zipped({"a.zip": zipped({"a.csv": CSV})}), "another archive"
    yield "bomb.xlsx", with_rows(long * 2), "200 times its size"
    yield "entities.xlsx", with_rows("<row><c><v>&e10;</v></c></row>", f"<!DOCTYPE a [{ENTITIES}]>"), "entities"
    yield "value.xlsx", with_rows(f"<row><c><v>{long}</v></c></row>"), "the limit"
    yield "deep.xlsx", with_rows("<row>" + "<c>" * 100_000 + "</row>"), "levels deep"
    yield "wide.xlsx", with_rows("<row>" + "<c><v>1</v></c>" * 16_000 + "</row>"), "columns; the limit"
    yield "entities.xml", f"<!DOCTYPE a [{ENTITIES}]><a><p><n>&e10;</n></p></a>", "entities expand"
    yield "repeated.xml", f"<!DOCTYPE a [<!ENTITY e '{long[:50_000]}'>]><a><p><n>{'&e;' * 50_000}</n></p></a>", "limit"
    yield "deep.xml", "<a>" * 100_000, "levels deep"
    yield "value.xml", f"<a><p><n>{long}</n></p></a>", "limit"
    yield "record.xml", f"<a><p><id>1</id><m>1</m><n>1</n>{'<n>111</n>' * 2 * MEGABYTE}</p></a>", "limit"
    yield "deep.json", "[" * 100_000, "levels deep"
    yield "deep-objects.json", '{"a":' * 100_000, "levels deep"
    yield "deep-lists.json", '[{"a":' + "[" * 30 + '"x"' + "]" * 30 + "}]", "levels deep"
    yield "deep.jsonl", '{"a":' * 40 + "1" + "}" * 40, "levels deep"
    yield "value.json", f'[{{"a": "{long}"}}]', "the limit"
    yield "value.jsonl", f'{{"a": "{long}"}}', "line of over"
    yield "wide.jsonl", "".join(f'{{"a{n}": 1}}\n' for n in range(100_000)), "columns; the limit"
    yield "deep.html", "<table><tr><td>" * 10_000, "levels deep"
    yield "deep-cell.html", "<table><tr><td>a<tr><td>" + "<div>" * 10_000 + "<tr><td>b", "levels deep"
    yield "value.html", f"<table><tr><td>{long}</table>", "the limit"
    yield "spans.html", "<table><tr>" + "<td colspan=999 rowspan=9999>a" * 999, "columns; the limit"
    yield "value.fwf", f"a  b\n{long}", "line of over"
    yield "value.flat", f"1|A|1|||{long}", "the limit"
    yield "value.csv", f"a,b\n{long}", "line of over"


READ_EACH = """
import json, re, resource, sys
from pathlib import Path
from mdm.connectors.readers import open_table
from mdm.model.errors import InputError

def used():
    return int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024

folder = Path(sys.argv[1])
for name in ("small.xlsx", "small.parquet"):
    open_table(folder / name).collect()  # Starts the threads and the allocators, whose reserves count.
resource.setrlimit(resource.RLIMIT_DATA, (used() + (400 << 20),) * 2)
for name in sys.argv[2:]:
    try:
        print(json.dumps(f"read {open_table(folder / name).collect().rows.height} rows"), flush=True)
    except InputError as error:
        print(json.dumps(str(error)), flush=True)
"""


def test_files_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "object.xml").write_bytes(STRUCTURE)
    (tmp_path / "small.xlsx").write_bytes(zipped(workbook_parts()))
    write_table(pa.table({"a": ["x"]}), tmp_path / "small.parquet")
    causes = {}
    for name, content, causes[name] in oversized():
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    done = subprocess.run([sys.executable, "-c", READ_EACH, tmp_path, *causes], capture_output=True, text=True)
    for name in causes:
        (tmp_path / name).unlink()
    answers = dict(zip(causes, map(json.loads, done.stdout.splitlines()), strict=False))
    assert {name: answers.get(name) for name in causes if causes[name] not in answers.get(name, "")} == {}, done.stderr


@pytest.mark.parametrize("name", ["a.jsonl", "a.html"])
def test_a_value_just_past_the_limit_costs_its_row(read_as, name):
    form = '{{"a": "{}", "b": 1}}\n' if name == "a.jsonl" else "<tr><td>{}<td>1"
    start = "" if name == "a.jsonl" else "<table><tr><td>a<td>b"
    found = read_as(name, start + "".join(map(form.format, ["x", "x" * (2 * MEGABYTE + 1), "y"])))
    assert ([row["a"] for row in found.rows], len(found.rejects)) == (["x", "y"], 1)


SAMPLES = {
    "a.csv": b'id,name\n1,"A, b"\n2,Zo\xc3\xa9\n',
    "a.fwf": b"id  name   town\n--  ----\n1   Ann    Ely\n22  Zo\xc3\xa9    Rye\n",
    "a.flat": b"1|A|1|04/07/2020 13:15:20|u|Ann~|x|04/07/1980#$a$b\n2|B|2|||Bob|\n",
    "a.json": b'{"n": 1e3, "data": [{"a": {"b": "\\u00e9"}, "c": [1, {"d": null}]}, {"a": 2.50, "c": []}]}',
    "a.jsonl": b'{"a": {"b": "x"}, "c": [1, [2]]}\n{"a": true, "": "#text"}\n',
    "a.xml": b'<?xml version="1.0"?><a xmlns:x="u"><p i="1"><n x:k="2">A</n><n>&amp;</n></p>'
    b'<p><field name="f">1</field></p></a>',
    "a.html": b"<meta charset=gb2312><table><tr><th>a<th colspan=2>b<tr><td rowspan=2>1"
    b"<td><table><tr><td>2</table><tr><td>3<br></table>",
    "a.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "a.zip": zipped({"a.csv": CSV}),
    "a.xlsx": b"",
}
MARKS = [bytes([mark]) for mark in b"\0\n\r \"'<>/{}[]:,|#$~\\&;.-*^09e\xff\xc3"]


def damaged(content, chance):
    for _ in range(chance.randint(1, 4)):
        at, other = chance.randrange(len(content) + 1), chance.randrange(len(content) + 1)
        new = chance.choice([b"", chance.choice(MARKS), chance.choice(MARKS), content[other : other + 20]])
        content = content[:at] + new + content[at + chance.choice([0, 0, 1, 1, 9]) :]
    return content


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read_as, tmp_path, name):
    """MDM_FUZZ_ROUNDS makes it run longer."""
    chance, parts = random.Random(name), workbook_parts()
    (tmp_path / "object.xml").write_bytes(STRUCTURE)
    options = {"object": str(tmp_path / "object.xml")} if name == "a.flat" else {}
    for _ in range(int(os.environ.get("MDM_FUZZ_ROUNDS", "100"))):
        part = chance.choice([SHEET, SHEET, "xl/styles.xml", "xl/sharedStrings.xml", "xl/workbook.xml", "_rels/.rels"])
        content = (
            zipped(parts | {part: damaged(parts[part], chance)}) if name == "a.xlsx" else damaged(SAMPLES[name], chance)
        )
        try:
            found = read_as(name, content, **options)
            assert found.batch.rows.schema == found.table.schema
            assert found.positions == sorted(set(found.positions))
        except MdmError:
            continue
