"""Writing a table a frame at a time, as JSON, JSON Lines, CSV, XML or Parquet."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, cast, get_args

import polars as pl

from mdm.connectors.output import for_spreadsheets
from mdm.model.errors import ConfigError
from mdm.model.views import Format

Write = Callable[[pl.DataFrame], None]

MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "xml": "application/xml",
    "parquet": "application/vnd.apache.parquet",
}
_XML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_XML_ESCAPES |= {chr(code): "\ufffd" for code in (*range(9), 11, 12, *range(14, 32), 0xFFFE, 0xFFFF)}  # Not in XML 1.0.
_NOT_IN_A_NAME = re.compile(r"^[^A-Za-zÀ-ÖØ-öø-ÿ_]|[^A-Za-zÀ-ÖØ-öø-ÿ0-9_.-]")


def format_of(path: Path) -> Format:
    ending = path.suffix.lower().removeprefix(".").replace("ndjson", "jsonl")
    if ending not in get_args(Format):
        raise ConfigError(f"{path}: the name must end in .csv, .json, .jsonl, .xml or .parquet, which sets the format.")
    if not path.parent.is_dir():
        raise ConfigError(f"{path}: the folder {path.parent} does not exist.")
    return cast(Format, ending)


def streaming(file: IO[bytes], kind: Format, schema: pl.Schema) -> AbstractContextManager[Write]:
    return {"json": _json, "jsonl": _jsonl, "csv": _csv, "xml": _xml, "parquet": _parquet}[kind](file, schema)


def as_bytes(table: pl.DataFrame, kind: Format) -> bytes:
    with streaming(buffer := io.BytesIO(), kind, table.schema) as write:
        write(table)
    return buffer.getvalue()


@contextmanager
def _jsonl(file: IO[bytes], schema: pl.Schema) -> Iterator[Write]:
    yield lambda frame: frame.write_ndjson(file)


@contextmanager
def _json(file: IO[bytes], schema: pl.Schema) -> Iterator[Write]:
    before = b"\n"

    def write(frame: pl.DataFrame) -> None:
        nonlocal before
        if frame.height:
            frame.write_ndjson(lines := io.BytesIO())
            file.writelines([before, lines.getvalue()[:-1].replace(b"\n", b",\n")])
            before = b",\n"

    file.write(b"[")
    yield write
    file.write(b"\n]\n")


@contextmanager
def _csv(file: IO[bytes], schema: pl.Schema) -> Iterator[Write]:
    file.write(for_spreadsheets(schema.to_frame()).write_csv().encode())
    file.flush()  # Polars writes to the file's descriptor.
    yield lambda frame: for_spreadsheets(frame).write_csv(file, include_header=False)


@contextmanager
def _parquet(file: IO[bytes], schema: pl.Schema) -> Iterator[Write]:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(file, schema.to_frame().to_arrow().schema) as writer:
        yield lambda frame: writer.write_table(frame.to_arrow()) if frame.height else None


@contextmanager
def _xml(file: IO[bytes], schema: pl.Schema) -> Iterator[Write]:
    members = (_element(name, pl.nth(place), kind) for place, (name, kind) in enumerate(schema.items()))
    row = pl.concat_str(pl.lit("<row>"), *members, pl.lit("</row>"), ignore_nulls=True)
    file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n<rows>\n')
    file.flush()
    yield lambda frame: frame.select(row).write_csv(file, include_header=False, quote_style="never")
    file.write(b"</rows>\n")


def _element(name: str, value: pl.Expr, kind: object) -> pl.Expr:
    """Null for a null value. A character that no element's name may hold is spelt as SQL/XML spells it."""
    if isinstance(kind, pl.List):
        content = value.list.eval(_element("item", pl.element(), kind.inner)).list.join("")
    elif isinstance(kind, pl.Struct):
        members = (_element(field.name, value.struct[field.name], field.dtype) for field in kind.fields)
        content = pl.concat_str(pl.lit(""), *members, ignore_nulls=True)
    else:
        content = value.cast(pl.String).str.replace_many(_XML_ESCAPES)
    tag = _NOT_IN_A_NAME.sub(lambda found: f"_x{ord(found[0]):04X}_", name)
    return pl.concat_str(pl.lit(f"<{tag}>"), content, pl.lit(f"</{tag}>"))
