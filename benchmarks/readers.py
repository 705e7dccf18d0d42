"""Times each reader: `python benchmarks/readers.py FILE.csv [--rows N...] [--database URL...] [--peers]`.

The file's rows are repeated up to each size and saved in every format. Each is extracted to Parquet in a process of its
own, which reports its time without the imports, and its peak memory with them. A database gets the table
`reader_benchmark`, which is dropped afterwards.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
import sqlalchemy
import xlsxwriter

from mdm.connectors.database import engine_for
from mdm.connectors.object_structure import ObjectField, ObjectStructure
from mdm.model.locations import Location

_TIMED = """
import json, re, sys, time
from pathlib import Path
{imports}
wall, cpu = time.perf_counter(), time.process_time()
rows = {statement}
peak = re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]
print(json.dumps([rows, time.perf_counter() - wall, time.process_time() - cpu, int(peak) / 1024]))
"""
_IMPORTS = """
import pyarrow.parquet
from mdm.connectors.locations import open_location
from mdm.model.locations import Location
from mdm.pipelines.intake.extract import write_extract
"""
_EXTRACT = "write_extract(open_location(Location.model_validate_json(sys.argv[1]), Path()), Path('out.parquet'))[0]"
_PEERS = {
    "a.csv": "read_csv(name, dtype=str)",
    "a.fwf": "read_fwf(name, dtype=str)",
    "a.xlsx": "read_excel(name, dtype=str, engine='calamine')",
    "a.json": "read_json(name, dtype=False)",
    "a.jsonl": "read_json(name, dtype=False, lines=True)",
    "a.xml": "read_xml(name, dtype=str)",
    "a.html": "read_html(name, flavor='lxml')[0]",
}


def _lines(rows: pl.DataFrame, pieces: list[pl.Expr | str]) -> str:
    line = pl.concat_str([pl.lit(piece) if isinstance(piece, str) else piece for piece in pieces])
    return str(rows.select(line.str.join("\n")).item())


def _escaped(name: str) -> pl.Expr:
    return pl.col(name).fill_null("").str.replace_many({"&": "&amp;", "<": "&lt;"})


def _tagged(rows: pl.DataFrame, row: str, cell: str | None = None) -> str:
    cells = [f"<{cell or name}>" + _escaped(name) + f"</{cell or name}>" for name in rows.columns]
    return _lines(rows, [f"<{row}>", *cells, f"</{row}>"])


def _with_header(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([pl.DataFrame([rows.columns], rows.columns, orient="row"), rows])


def _workbook(rows: pl.DataFrame, path: Path) -> None:
    """With shared strings, as Excel saves it. A library's writer would take minutes, so it makes only the frame."""
    with xlsxwriter.Workbook(frame := path.with_suffix(".frame")) as book:
        book.add_worksheet().write(0, 0, "x")
    rows = _with_header(rows)
    strings = pl.concat(rows.get_columns()).drop_nulls().unique(maintain_order=True).alias("text")
    number = pl.int_range(1, pl.len() + 1).cast(pl.String)
    cells = [
        (
            f'<c r="{chr(65 + at)}'
            + number
            + '" t="s"><v>'
            + pl.col(name).cast(pl.Enum(strings)).to_physical().cast(pl.String)
            + "</v></c>"
        ).fill_null("")
        for at, name in enumerate(rows.columns)
    ]
    sheet = _lines(rows, ['<row r="' + number + '">', *cells, "</row>"])
    shared = _lines(strings.to_frame(), ["<si><t>", _escaped("text"), "</t></si>"])
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet {space}><sheetData>{sheet}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst {space}>{shared}</sst>",
    }
    with ZipFile(frame) as old, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as new:
        for name in old.namelist():
            new.writestr(name, parts.get(name) or old.read(name))


def _flat(rows: pl.DataFrame, path: Path) -> None:
    """The last two columns are a child."""
    key, *middle, first, second = fields = [ObjectField(name) for name in rows.columns]
    path.with_name("object.xml").write_bytes(ObjectStructure("Person", middle, {"Child": [first, second]}).to_xml())
    cells = [pl.col(field.name).fill_null("").str.replace_all("[~|#$]", "~$0") for field in fields]
    joined = pl.concat_str(cells[1:-2], separator="|")
    path.write_text(
        _lines(rows, ["1|A|", pl.col(key.name), "|05/22/1999 07:42:08||", joined, "#$", cells[-2], "|", cells[-1]])
    )


def _fixed(rows: pl.DataFrame, path: Path) -> None:
    rows = _with_header(rows).fill_null("")
    path.write_text(
        _lines(rows, [pl.col(name).str.pad_end(pl.col(name).str.len_chars().max() + 2) for name in rows.columns])
    )


def _zip(rows: pl.DataFrame, path: Path) -> None:
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.csv", rows.write_csv())


def _nested(rows: pl.DataFrame, path: Path) -> None:
    key, first, second, *others = rows.columns
    listed = pl.concat_list(pl.struct(kind=pl.lit(name), value=name) for name in others[-2:])
    rows.select(key, *others[:-2], name=pl.struct(first, second), listed=listed).write_ndjson(path)


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "a.csv": pl.DataFrame.write_csv,
    "a.csv.gz": lambda rows, path: path.write_bytes(gzip.compress(rows.write_csv().encode(), 1)),
    "a.zip": _zip,
    "a.parquet": pl.DataFrame.write_parquet,
    "a.fwf": _fixed,
    "a.flat": _flat,
    "a.xlsx": _workbook,
    "a.json": pl.DataFrame.write_json,
    "a.jsonl": pl.DataFrame.write_ndjson,
    "nested.jsonl": _nested,
    "a.xml": lambda rows, path: path.write_text(f"<all>{_tagged(rows, 'person')}</all>"),
    "a.rss": lambda rows, path: path.write_text(f"<rss><channel>{_tagged(rows, 'item')}</channel></rss>"),
    "a.html": lambda rows, path: path.write_text(f"<table>{_tagged(_with_header(rows), 'tr', 'td')}</table>"),
}


@contextmanager
def _table(url: str, rows: pl.DataFrame) -> Iterator[dict[str, str]]:
    settings = {"database": url, "table": "reader_benchmark"}
    is_sqlite = url.startswith("sqlite")
    engine = sqlalchemy.create_engine(url) if is_sqlite else engine_for(Location.model_validate(settings), Path())
    columns = (sqlalchemy.Column(name, sqlalchemy.Text) for name in rows.columns)
    (table := sqlalchemy.Table("reader_benchmark", sqlalchemy.MetaData(), *columns)).create(engine)
    try:
        with engine.begin() as connection:
            connection.execute(table.insert(), rows.head(10_000).to_dicts())
            for _ in range(rows.height // 10_000 - 1):
                connection.execute(table.insert().from_select(rows.columns, table.select().limit(10_000)))
        yield settings
    finally:
        table.drop(engine)


def _measure(label: str, rows: int, folder: Path, imports: str, statement: str, argument: str) -> None:
    command = [sys.executable, "-c", _TIMED.format(imports=imports, statement=statement), argument]
    found, wall, cpu, peak = json.loads(subprocess.check_output(command, cwd=folder))
    wrong = f"  READ {found:,} ROWS" * (found != rows)
    print(f"{label:<22} {rows:>10,} rows {wall:7.2f} s wall {cpu:7.2f} s CPU {peak:6.0f} MB{wrong}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000], help="multiples of 10,000")
    parser.add_argument("--database", nargs="*", default=[], help="besides SQLite")
    parser.add_argument("--only", nargs="*", default=[*_WRITERS, "sqlite"])
    parser.add_argument("--peers", action="store_true", help="also time pandas, up to 100,000 rows")
    arguments = parser.parse_args()
    sample = pl.read_csv(arguments.file, infer_schema=False)
    for size in arguments.rows:
        rows = pl.concat([sample] * (size // sample.height + 1)).head(size)
        rows = rows.with_columns(("R" + pl.int_range(size).cast(pl.String)).alias(rows.columns[0]))
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for name in (name for name in _WRITERS if name in arguments.only):
                _WRITERS[name](rows, folder / name)
                _measure(name, size, folder, _IMPORTS, _EXTRACT, json.dumps({"path": name}))
                if arguments.peers and name in _PEERS and size <= 100_000:
                    _measure(
                        "  pandas",
                        size,
                        folder,
                        "import pandas; name = sys.argv[1]",
                        f"len(pandas.{_PEERS[name]})",
                        name,
                    )
                (folder / name).unlink()
            for url in [f"sqlite:///{folder}/a.db"] * ("sqlite" in arguments.only) + arguments.database:
                with _table(url, rows) as settings:
                    _measure(
                        url.partition(":")[0],
                        size,
                        folder,
                        _IMPORTS + "import mdm.connectors.database",
                        _EXTRACT,
                        json.dumps(settings),
                    )


if __name__ == "__main__":
    main()
