"""Delimited text. The text is cut into rows here, so that a broken quote costs one line; Arrow splits the rows.

`separator` takes any ASCII character, or `tab`. By default it is a comma, semicolon, tab or `|`, or what a `sep=` line
says. A row with too few or too many values, an unclosed quote or undecodable bytes is rejected.
"""

from collections.abc import Iterator, Mapping
from io import StringIO
from itertools import islice
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import csv

from mdm.connectors.delimited_layout import FileLayout, find_layout, layout_notes
from mdm.connectors.filler import without_filler
from mdm.connectors.options import header_line, take
from mdm.connectors.table import LONGEST_VALUE, Batch, Table, check_width, trimmed, without_oversized
from mdm.connectors.text_file import BAD_BYTES, NOT_TEXT, TextFile, is_text, unreadable
from mdm.model.errors import ConfigError, InputError
from mdm.model.rows import BLANKS, POSITION, PROBLEM, TEXT

BLOCK = 1 << 22
_OPENING = ' *"(?:[^"]|"")*'
_UNCLOSED = "a quote is not closed"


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
        line, held = sum(1 for _ in islice(stream, layout.lines_before_data)) + 1, ""
        while block := held + (more := file.next_block(stream, BLOCK)):
            is_padded, end = _has_padding(block, layout.separator), line + block.count("\n")
            if plain := _plain_rows(block, layout, range(line, end), is_padded):
                line = end
                yield without_oversized(plain)
                continue
            rows, held = _rows(block, layout, line), ""
            # A quote that opens near the block's end may close in the next block.
            near_end = pl.col(TEXT).str.len_bytes().cum_sum(reverse=True) < LONGEST_VALUE
            if more and len(unclosed := rows.select(pl.arg_where((pl.col(PROBLEM) == _UNCLOSED) & near_end))):
                rows, held = rows[: unclosed[0, 0]], "\n".join([*rows[TEXT][unclosed[0, 0] :], ""])
            line = end - held.count("\n")
            yield without_oversized(_split(rows, layout, is_padded))


def _plain_rows(block: str, layout: FileLayout, lines: range, is_padded: bool) -> Batch | None:
    """Where each line is one sound row, as in most files, the block need not be cut up first."""
    if '"' in block or not is_text(block):
        return None
    values, _ = _values(block, layout)
    if len(values) != len(lines):
        return None
    rows = (trimmed(values) if is_padded else values).with_columns(
        pl.int_range(lines.start, lines.stop).alias(POSITION)
    )
    return Batch(rows.filter(pl.any_horizontal(pl.col(pl.String).is_not_null())))


def _rows(block: str, layout: FileLayout, line: int) -> pl.DataFrame:
    """Each row's `TEXT`, `POSITION` and any `PROBLEM`. A row spans lines only if it is whole and rightly quoted."""
    mark, text, problem = _escaped(layout.separator), pl.col(TEXT), pl.lit(None, pl.String)
    if '"' in block:
        value = f'(?:{_OPENING}" *|[^"\\n{mark}]*)'
        whole = f"{value}(?:{mark}{value}){{{len(layout.columns) - 1}}}[ {mark}]*\\n"
        texts = pl.Series([block]).str.extract_all(f"{whole}|[^\\n]*\\n").item().str.strip_suffix("\n")
        breaks = texts.str.count_matches("\n", literal=True).cast(pl.Int64)
        positions = pl.int_range(line, line + len(texts), eager=True) + breaks.cum_sum() - breaks
        closed = f'(?:{_OPENING}"(?:[^"{mark}][^{mark}]*)?| *(?:[^" {mark}][^{mark}]*)?)'
        problem = pl.when(text.str.contains(f"^(?:{closed}{mark})*{_OPENING}$")).then(pl.lit(_UNCLOSED))
    else:
        texts = pl.Series([block[:-1]]).str.split("\n").item()
        positions = pl.int_range(line, line + len(texts), eager=True)
    if not is_text(block):
        problem = problem.fill_null(pl.when(text.str.contains(BAD_BYTES)).then(pl.lit(NOT_TEXT)))
    return pl.DataFrame({TEXT: texts, POSITION: positions}).with_columns(problem.alias(PROBLEM))


def _split(rows: pl.DataFrame, layout: FileLayout, is_padded: bool) -> Batch:
    mark, width = _escaped(layout.separator), len(layout.columns)
    rejected = [unreadable(*row) for row in rows.drop_nulls(PROBLEM)[POSITION, TEXT, PROBLEM].iter_rows()]
    rows = rows.filter(
        pl.col(PROBLEM).is_null(), ~pl.col(TEXT).str.contains(f'^(?:"\\s*")?(?:[\\s{mark}]+(?:"\\s*")?)*$')
    )
    texts = rows[TEXT]
    if is_padded:  # To Arrow, a quote after a space is plain text.
        texts = texts.str.replace_all(f'(^|{mark}) *("(?:[^"]|"")*")', "$1$2")
    values, misfits = _values(_joined(texts), layout)
    if overlong := {at: count - width for at, count in misfits.items() if count > width}:
        # Empty values past the last column do no harm.
        mended = [_without_last(texts[at], layout.separator, extra) for at, extra in overlong.items()]
        values, misfits = _values(_joined(texts.clone().scatter(list(overlong), mended)), layout)
    for at, count in misfits.items():
        problem = f"the row has {count} values where the header has {width}"
        rejected.append(unreadable(rows[POSITION][at], rows[TEXT][at], problem))
    positions = rows[POSITION].filter(~pl.int_range(rows.height, eager=True).is_in(list(misfits)))
    return Batch((trimmed(values) if is_padded else values).with_columns(positions), sorted(rejected))


def _joined(texts: pl.Series) -> str:
    return str(pl.concat([texts, pl.Series([""])]).str.join("\n").item())


def _values(lines: str, layout: FileLayout) -> tuple[pl.DataFrame, dict[int, int]]:
    """The rows that have the header's columns; and by index, how many values each of the others has."""
    misfits: dict[int, int] = {}

    def skip(row: csv.InvalidRow) -> str:
        misfits[row.number - 2] = row.actual_columns
        return "skip"

    # Arrow refuses an empty file, and would take the first row's start for a byte-order mark.
    data = f"-\n{lines}".encode()
    table = csv.read_csv(
        pa.py_buffer(data),
        csv.ReadOptions(column_names=layout.columns, skip_rows=1, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=skip),
        csv.ConvertOptions(
            column_types=dict.fromkeys(layout.columns, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    return pl.DataFrame(table), misfits


def _without_last(text: str, separator: str, count: int) -> str:
    """The row less so many values, if they are empty."""
    kept, *last = text.rsplit(separator, count)
    return text if "".join(last).replace('""', "").strip(BLANKS) else kept


def _has_padding(block: str, separator: str) -> bool:
    """Searching the block costs far less than trimming each value."""
    if block.startswith(" ") or any(blank in block for blank in BLANKS[2:] if blank != separator):
        return True
    mark = _escaped(separator)
    padding = f"{mark} | {mark}|\n | \n" + f'|" |(^|[{mark}\n])"+\n|\\s"[{mark}\n]' * ('"' in block)
    return bool(pl.Series([block]).str.contains(padding).item())


def _escaped(separator: str) -> str:
    return f"\\x{ord(separator):02x}"
