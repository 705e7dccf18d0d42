"""Delimited text.

Polars parses each block that is provably regular. Python's csv module takes the others row by row, because Polars
pads a short row, and lets a stray quote swallow the rows after it, without a word.
"""

import codecs
import csv
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import cast

import polars as pl

from mdm.connectors.delimited_layout import FileLayout, find_layout, layout_notes
from mdm.connectors.filler import without_filler
from mdm.connectors.options import header_line, take
from mdm.connectors.table import LONGEST_VALUE, Batch, Table, check_width, trimmed
from mdm.connectors.text_file import NOT_TEXT, TextFile, is_text, unreadable
from mdm.model.errors import ConfigError, InputError
from mdm.model.rows import BLANKS, POSITION

BLOCK = 1 << 22

csv.field_size_limit(LONGEST_VALUE)


def read(path: Path, options: Mapping[str, str]) -> Table:
    separator, encoding, named_line = take(path, "csv", options, "separator", "encoding", "header_line")
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise ConfigError(f"{path}: the option 'separator' takes one ASCII character, or 'tab'.")
    line, file = header_line(path, named_line), TextFile.at(path, encoding)
    with file.open() as stream:
        head = list(StringIO(file.next_block(stream, 1 << 16)))
    if head and head[0].count("\0") > 1:
        raise InputError(f"{path} is not a text file, or is UTF-16 with no byte-order mark. Save it as UTF-8 CSV.")
    layout = find_layout(head, separator, line)
    if layout is None:
        raise InputError(f"{path} is empty. It needs a header line and a line for each record.")
    check_width(path, len(layout.columns))
    if not is_text("".join(layout.columns)):
        raise InputError(f"{path}: the header is not {file.encoding} text. Save the file as UTF-8.")
    notes = file.notes + layout_notes(path.name, layout.title_lines, bool(layout.header) or line is not None)
    return Table(layout.columns, without_filler(_batches(file, layout), layout.header, layout.separator), notes)


def _batches(file: TextFile, layout: FileLayout) -> Iterator[Batch]:
    with file.open() as stream:
        deque(islice(stream, layout.lines_before_data), maxlen=0)
        line = layout.lines_before_data + 1
        while block := file.next_block(stream, BLOCK):
            if regular := _read_regular(block, layout, line):
                batch, line = regular
            else:
                batch, line = _read_row_by_row(block, layout, line, iter(lambda: file.next_block(stream, 0), ""))
            yield batch


def _read_regular(block: str, layout: FileLayout, line: int) -> tuple[Batch, int] | None:
    """The block's rows and the next line's number, if every row has exactly the header's columns."""
    schema = dict.fromkeys(layout.columns, pl.String)
    with suppress(UnicodeEncodeError, pl.exceptions.PolarsError):
        if not is_text(block):
            return None
        data, quoted = block.encode(), '"' in block
        if data.startswith((b"x", b"(", b"\x1f", codecs.BOM_UTF8)):
            data, padding = b"\n" + data, 1  # Polars takes these bytes for the start of a compressed file.
        else:
            padding = 0
        if quoted and not pl.Series([block]).str.contains(_regular_rows(layout)).item():
            return None
        rows = pl.read_csv(data, has_header=False, separator=layout.separator, schema=schema, skip_lines=padding)
        rows = rows.rechunk()  # With chunks that differ from those of the positions, later steps would copy it all.
        sizes = pl.DataFrame([column.str.len_bytes() for column in rows])
        # Each value is followed by one separator or line end, so a short row leaves bytes over.
        accounted = sum(size.sum() for size in sizes) + rows.height * rows.width == len(data) - padding
        if not (quoted or accounted) or max(cast(int, size.max() or 0) for size in sizes) > LONGEST_VALUE:
            return None
        lines = block.count("\n") if quoted else rows.height
        positions = pl.int_range(line, line + rows.height)
        if lines != rows.height:
            breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)).cast(pl.Int64)
            positions += breaks.cum_sum() - breaks
        rows = rows.with_columns(positions.alias(POSITION))
        return Batch(trimmed(rows) if _has_padding(block, layout.separator, quoted) else rows), line + lines
    return None


def _has_padding(block: str, separator: str, quoted: bool) -> bool:
    """Searching the block costs far less than trimming each value."""
    if block.startswith(" ") or any(blank in block for blank in BLANKS[2:] if blank != separator):
        return True
    mark = f"\\x{ord(separator):02x}"
    padding = f"{mark} | {mark}|\n | \n"
    if quoted:
        padding += f'|(^|[{mark}\n])"["\\s]|\\s"[{mark}\n]'
    return bool(pl.Series([block]).str.contains(padding).item())


def _regular_rows(layout: FileLayout) -> str:
    separator = f"\\x{ord(layout.separator):02x}"
    value = f'(?:"(?:[^"]|"")*"|[^"\\n{separator}]*)'
    return f"^(?:{value}(?:{separator}{value}){{{len(layout.columns) - 1}}}\\n)*$"


def _read_row_by_row(block: str, layout: FileLayout, line: int, following: Iterator[str]) -> tuple[Batch, int]:
    """`following` gives the lines after the block, for a quoted value that runs past its end."""
    lines, width = list(StringIO(block)), len(layout.columns)
    rows, positions, rejected = [], [], []
    at, end, all_text = 0, len(lines), is_text(block)
    while at < len(lines):
        cells, used = _split(lines, at, layout, following)
        if cells is None:
            problem = f"a quote is not closed, or a value has over {LONGEST_VALUE:,} characters"
        elif not (all_text and at + used <= end) and not is_text("".join(cells)):
            problem = NOT_TEXT
        elif _fits(cells, width):
            problem = None
            rows.append(cells[:width])
            positions.append(line + at)
        else:
            blank = not "".join(cells).strip(BLANKS)
            problem = None if blank else f"the row has {len(cells)} values where the header has {width}"
        if problem:
            text = "".join(lines[at : at + used]).removesuffix("\n")
            rejected.append(unreadable(line + at, text, problem))
        at += used
    frame = pl.DataFrame(rows, schema=dict.fromkeys(layout.columns, pl.String), orient="row")
    return Batch(trimmed(frame).with_columns(pl.Series(POSITION, positions, pl.Int64)), rejected), line + at


def _split(lines: list[str], at: int, layout: FileLayout, following: Iterator[str]) -> tuple[list[str] | None, int]:
    """The values of the row that starts at a line, and how many lines it takes."""
    if '"' not in lines[at] and len(lines[at]) <= LONGEST_VALUE:
        return lines[at][:-1].split(layout.separator), 1

    def onward() -> Iterator[str]:
        for number in range(at, at + 10_000):
            if number == len(lines):
                lines.extend(islice(following, 1))
            yield from lines[number : number + 1]

    with suppress(csv.Error):
        reader = csv.reader(onward(), delimiter=layout.separator, skipinitialspace=True, strict=True)
        cells = next(reader)
        if reader.line_num == 1 or _fits(cells, len(layout.columns)):
            return cells, reader.line_num
    # The quoting is broken. It may cost this line, but never the lines after it.
    with suppress(csv.Error):
        cells = next(csv.reader([lines[at]], delimiter=layout.separator, skipinitialspace=True))
        return None if cells[-1].endswith("\n") else cells, 1
    return None, 1


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip(BLANKS))
