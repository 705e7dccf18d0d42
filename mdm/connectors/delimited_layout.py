"""Works out a delimited file's separator and where its header is."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from mdm.connectors.table import LONGEST_VALUE, column_names

_SEPARATORS = ",;\t|"
_ROWS_SEEN = 60
# No one names a column with an e-mail address, a date, or a number of five digits or more.
_A_VALUE = re.compile(r"\S+@\S+\.\w+|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|[+(]?(\d[-(). ]{0,2}){5,}")

csv.field_size_limit(LONGEST_VALUE)


@dataclass(frozen=True)
class FileLayout:
    separator: str
    columns: list[str]
    header: list[str]
    """Empty when the file has none."""
    title_lines: int
    lines_before_data: int


class ParsedLine(NamedTuple):
    cells: list[str]
    start: int
    end: int

    @property
    def names(self) -> int:
        return len(set(self.cells) - {""})


def find_layout(lines: list[str], separator: str | None, header_line: int | None) -> FileLayout | None:
    """`header_line` counts from 1, and 0 says that there is no header. None for a file with nothing in it."""
    skipped = max((header_line or 0) - 1, 0)
    if lines and not skipped and (declared := re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*\n?', lines[0], re.IGNORECASE)):
        separator, skipped = separator or declared[1], 1
    readings = {mark: _rows(lines, skipped, mark) for mark in separator or _SEPARATORS}
    separator = max(readings, key=lambda mark: _regularity(readings[mark]))
    if not (rows := readings[separator]):
        return None
    first, is_header = first_row(rows, header_line)
    if not is_header:
        return FileLayout(separator, column_names([""] * len(first.cells)), [], first.start, first.start)
    # A separator at the end of each line makes no column.
    width = max(max(at for at, cell in enumerate(row.cells, 1) if cell) for row in _as_wide_as(first, rows))
    return FileLayout(separator, column_names(first.cells[:width]), first.cells[:width], first.start, first.end)


def first_row(rows: list[ParsedLine], header_line: int | None) -> tuple[ParsedLine, bool]:
    """The row on which the table starts, and whether it is a header."""
    if header_line is not None:
        return rows[0], header_line > 0
    first = _first_of_table(rows)
    if not any(map(_A_VALUE.fullmatch, first.cells)):
        return first, True
    # With no header to end a title, a row of several values is a record that has gaps.
    for row in reversed(rows[: rows.index(first)]):
        if row.names < 2 or len(row.cells) != len(first.cells):
            break
        first = row
    return first, False


def layout_notes(name: str, title_lines: int, has_header: bool) -> list[str]:
    notes = [f"{name}: the table starts on line {title_lines + 1}; what is above it was skipped."] * bool(title_lines)
    return notes + [f"{name} has no header, so its columns are named column_1, column_2 and so on."] * (not has_header)


def _rows(lines: list[str], skipped: int, separator: str) -> list[ParsedLine]:
    reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True)
    rows, start = [], skipped
    with suppress(csv.Error):  # The rows before a broken one are enough to go by.
        for cells in reader:
            row = ParsedLine([cell.strip() for cell in cells], start, skipped + reader.line_num)
            rows += [row] if row.names else []
            start = row.end
            if len(rows) == _ROWS_SEEN:
                break
    return rows


def _regularity(rows: list[ParsedLine]) -> tuple[float, int]:
    """How well a separator splits the rows alike. One that the values hold does not split the header."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if not widths:
        return 0.3, 1
    width, count = widths.most_common(1)[0]
    first = next(row for row in rows if len(row.cells) == width)
    splits_header = len(rows[0].cells) > 1 or not any(cell[:1].isdigit() for cell in first.cells)
    return (count + (len(rows[0].cells) > 1)) / len(rows) * (1 if splits_header else 0.5), width


def _as_wide_as(first: ParsedLine, rows: list[ParsedLine]) -> list[ParsedLine]:
    return [row for row in rows if len(row.cells) == len(first.cells)]


def _first_of_table(rows: list[ParsedLine]) -> ParsedLine:
    """Passes over titles, export details and group names, which fill fewer cells than the header does."""
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    filled = sorted(row.names for row in rows if len(row.cells) == width)[-1]
    for row, following in pairwise(rows):
        outdone = following.names > row.names and not any(re.search(r"\d\d|^\d", cell) for cell in following.cells)
        if row.names >= filled and not (outdone and width == 1 < len(rows[-1].cells)):
            return row
        if row.names > 0.6 * filled and not outdone:
            return row
    return rows[-1] if width == 1 else rows[0]
