"""Delimited text.

Polars parses each block that is provably regular. Python's csv module takes the others row by row, because Polars
pads a short row, and lets a stray quote swallow the rows after it, without a word.
"""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import TextIO, cast

import polars as pl

from mdm.connectors.delimited_layout import Layout, find_layout
from mdm.connectors.table import Batch, Table, Unreadable, trimmed
from mdm.model.errors import ConfigError, InputError
from mdm.model.mistakes import choices
from mdm.model.rows import BLANKS, POSITION

BLOCK = 1 << 22
LONGEST_VALUE = 1 << 21
LONGEST_LINE = 1 << 24
MOST_COLUMNS = 2_000
_OPTIONS = ("separator", "encoding", "header_line")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TOTAL = re.compile(r"(grand |sub-?)?tota(ls?|ux)( général)? ?:?", re.IGNORECASE)

csv.field_size_limit(LONGEST_VALUE)


def read(path: Path, options: Mapping[str, str]) -> Table:
    separator, named, header_line = _settings(path, options)
    notes = []
    encoding = named or _encoding(path)
    if not named and encoding == "cp1252":
        notes.append(f"{path.name} is not UTF-8, and was read as Windows-1252.")
    with _open(path, encoding) as stream:
        head = list(StringIO(_next_block(stream, path, 1 << 16)))
    if head and head[0].count("\0") > 1:
        raise InputError(f"{path} is not a text file, or is UTF-16 with no byte-order mark. Save it as UTF-8 CSV.")
    layout = find_layout(head, separator, header_line)
    if layout is None:
        raise InputError(f"{path} is empty. It needs a header line and a line for each record.")
    if len(layout.columns) > MOST_COLUMNS:
        raise InputError(f"{path} has {len(layout.columns):,} columns; the limit is {MOST_COLUMNS:,}.")
    if not _is_text("".join(layout.columns)):
        raise InputError(f"{path}: the header is not {encoding} text. Save the file as UTF-8.")
    if layout.title_lines:
        notes.append(f"{path.name}: the table starts on line {layout.title_lines + 1}; what is above it was skipped.")
    if not layout.header and header_line is None:
        notes.append(f"{path.name} has no header, so its columns are named column_1, column_2 and so on.")
    return Table(layout.columns, _batches(path, encoding, layout), notes)


def _settings(path: Path, options: Mapping[str, str]) -> tuple[str | None, str | None, int | None]:
    for name in options.keys() - _OPTIONS:
        raise ConfigError(f"{path}: the csv reader has no option '{name}'. {choices(name, _OPTIONS)}")
    separator, encoding, header_line = map(options.get, _OPTIONS)
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise ConfigError(f"{path}: the option 'separator' takes one ASCII character, or 'tab'.")
    if header_line is not None and not header_line.isdecimal():
        raise ConfigError(f"{path}: the option 'header_line' takes a line number, or 0 for no header.")
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise ConfigError(f"{path}: there is no encoding '{encoding}'. Try utf-8, utf-16 or cp1252.") from None
    return separator, encoding, None if header_line is None else int(header_line)


def _encoding(path: Path) -> str:
    """Only bytes outside ASCII tell encodings apart, so the first block that has any is the sample."""
    with path.open("rb") as stream:
        blocks = iter(lambda: stream.read(1 << 16) + stream.readline(1 << 16), b"")
        sample = next((block for block in blocks if not block.isascii()), None)
    if sample is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample = sample[: len(sample) // 2 * 2]  # The cut at a line end may have split a character.
    best = from_bytes(sample, cp_isolation=_ENCODINGS).best()
    if best is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV.")
    return best.encoding


def _open(path: Path, encoding: str) -> TextIO:
    encoding = "utf-8-sig" if codecs.lookup(encoding).name in ("utf-8", "ascii") else encoding
    return path.open(encoding=encoding, errors="surrogateescape")


def _next_block(stream: TextIO, path: Path, size: int) -> str:
    """Whole lines, each with its line end."""
    try:
        block, rest = stream.read(size), stream.readline(LONGEST_LINE)
    except UnicodeError:
        raise InputError(f"{path} is not {stream.encoding} text throughout. Export it again as UTF-8.") from None
    if len(rest) == LONGEST_LINE:
        raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters. Is it a delimited file?")
    block += rest
    return block if not block or block.endswith("\n") else block + "\n"


def _batches(path: Path, encoding: str, layout: Layout) -> Iterator[Batch]:
    with _open(path, encoding) as stream:
        deque(islice(stream, layout.lines_before_data), maxlen=0)
        line = layout.lines_before_data + 1
        last = None
        while block := _next_block(stream, path, BLOCK):
            if regular := _read_regular(block, layout, line):
                batch, line = regular
            else:
                batch, line = _read_row_by_row(block, layout, line, iter(lambda: _next_block(stream, path, 0), ""))
            if last:
                yield last
            last = _without_filler(batch, layout)
    if last:
        yield _without_total(last, layout)


def _read_regular(block: str, layout: Layout, line: int) -> tuple[Batch, int] | None:
    """The block's rows and the next line's number, if every row has exactly the header's columns."""
    schema = dict.fromkeys(layout.columns, pl.String)
    with suppress(UnicodeEncodeError, pl.exceptions.PolarsError):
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


def _regular_rows(layout: Layout) -> str:
    separator = f"\\x{ord(layout.separator):02x}"
    value = f'(?:"(?:[^"]|"")*"|[^"\\n{separator}]*)'
    return f"^(?:{value}(?:{separator}{value}){{{len(layout.columns) - 1}}}\\n)*$"


def _read_row_by_row(block: str, layout: Layout, line: int, following: Iterator[str]) -> tuple[Batch, int]:
    """`following` gives the lines after the block, for a quoted value that runs past its end."""
    lines, width = list(StringIO(block)), len(layout.columns)
    rows, positions, unreadable = [], [], []
    at, end, all_text = 0, len(lines), _is_text(block)
    while at < len(lines):
        cells, used = _split(lines, at, layout, following)
        if cells is None:
            problem = f"a quote is not closed, or a value has over {LONGEST_VALUE:,} characters"
        elif not (all_text and at + used <= end) and not _is_text("".join(cells)):
            problem = "the row has bytes that are not text in the file's encoding"
        elif _fits(cells, width):
            problem = None
            rows.append(cells[:width])
            positions.append(line + at)
        else:
            blank = not "".join(cells).strip(BLANKS)
            problem = None if blank else f"the row has {len(cells)} values where the header has {width}"
        if problem:
            text = "".join(lines[at : at + used]).removesuffix("\n")
            text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
            unreadable.append(Unreadable(line + at, text, problem))
        at += used
    frame = pl.DataFrame(rows, schema=dict.fromkeys(layout.columns, pl.String), orient="row")
    return Batch(trimmed(frame).with_columns(pl.Series(POSITION, positions, pl.Int64)), unreadable), line + at


def _split(lines: list[str], at: int, layout: Layout, following: Iterator[str]) -> tuple[list[str] | None, int]:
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


def _is_text(text: str) -> bool:
    return text.isascii() or text.encode(errors="ignore").decode() == text


def _without_total(batch: Batch, layout: Layout) -> Batch:
    """Rejects a last row that holds only the word Total and a few sums."""
    *cells, position = batch.rows.row(-1) if batch.rows.height else (0,)
    label, *sums = [cell for cell in cells if cell] or [""]
    if not _TOTAL.fullmatch(label) or 2 * len(sums) >= len(cells) or any(map(str.isalpha, "".join(sums))):
        return batch
    total = Unreadable(position, layout.separator.join(cell or "" for cell in cells), "the row is a total")
    return Batch(batch.rows.head(-1), sorted([*batch.unreadable, total]))


def _without_filler(batch: Batch, layout: Layout) -> Batch:
    """Drops empty rows, and the repeated headers that joining files leaves."""
    first = batch.rows.to_series()
    if not first.has_nulls() and not (layout.header and (first == layout.header[0]).any()):
        return batch
    cells = [pl.col(name).fill_null("") for name in layout.columns]
    filler = pl.all_horizontal(cell == "" for cell in cells)
    if len(layout.header) > 1:
        filler |= pl.all_horizontal(cell == name for cell, name in zip(cells, layout.header, strict=True))
    return Batch(batch.rows.filter(~filler), batch.unreadable)
