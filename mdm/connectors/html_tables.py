"""A table in a web page.

`table` takes an id or a number. By default it is the largest table, and later ones with the same first row.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

import polars as pl
from lxml import etree

from mdm.connectors.grid import grid_frame, grid_table
from mdm.connectors.options import header_line, take
from mdm.connectors.records import LONGEST_RECORD, too_deep, too_long
from mdm.connectors.table import MOST_COLUMNS, Table, check_width
from mdm.connectors.text_file import TextFile, is_text
from mdm.connectors.xml_tree import Element
from mdm.model.errors import InputError

_PIECE = 1 << 18
_ROWS_SEEN = 2_000
_BATCH_CELLS = 100_000
_DEEPEST = 200
_CHARSET = re.compile(rb"charset=[\"']?((?:iso-8859-(?!1\b)|windows-(?!1252)|shift|euc|gb|koi|big)[\w-]*)")


def read(path: Path, options: Mapping[str, str]) -> Table:
    named, encoding, line = take(path, "html", options, "table", "encoding", "header_line")
    file = TextFile.at(path, encoding, _declared_encoding(path))
    wanted = named or _largest(file)
    tables: dict[str, bool] = {}
    table = grid_table(path.name, _frames(file, wanted, tables, not named), header_line(path, line))
    if table is None:
        raise InputError(f"{path} has no table {f'{named!r} ' * bool(named)}with rows in it.")
    table.notes.extend(file.notes)
    if not named and not all(tables.values()):
        used = ", ".join([number for number, is_read in tables.items() if is_read][:10])
        table.notes.append(f"{path.name} has {len(tables):,} tables. Read table {used}; the option 'table' chooses.")
    return table


def _declared_encoding(path: Path) -> str | None:
    """Pages that are saved again often keep an old declaration, so only one that could not be worked out counts."""
    with path.open("rb") as stream:
        found = _CHARSET.search(stream.read(4096).lower())
    return found[1].decode() if found else None


def _largest(file: TextFile) -> str:
    cells = Counter[str]()
    for number, _, row in islice(_rows(file), _ROWS_SEEN):
        cells[number] += len(row)
    return max(cells, key=cells.__getitem__, default="1")


def _rows(file: TextFile) -> Iterator[tuple[str, str | None, Element]]:
    """Each finished row, with its table's number and id."""
    parser = etree.HTMLPullParser(["start", "end"], tag=["table", "tr"], remove_comments=True, no_network=True)
    open_tables: list[tuple[str, str | None]] = []
    tables = rows = idle = 0
    for piece in chain(file.pieces(_PIECE), [None]):
        if piece is None:
            if not tables:
                return
            parser.close()
        elif not is_text(piece):
            raise InputError(f"{file.path} is not {file.encoding} text throughout. Save it as UTF-8.")
        else:
            parser.feed(piece)
        idle += _PIECE
        for event, element in parser.read_events():
            if element.tag == "table" and event == "start":
                open_tables.append((str(tables := tables + 1), element.get("id")))
            elif element.tag == "table":
                open_tables.pop()
            elif event == "end" and open_tables:
                yield *open_tables[-1], element
                rows, idle = rows + 1, 0
                element.clear()
                while element.getprevious() is not None and (parent := element.getparent()) is not None:
                    del parent[0]
        # Past its own limits libxml2 stops without raising, which would lose the rest of the page.
        if len(open_tables) > _DEEPEST or any(entry.level_name == "FATAL" for entry in parser.feed_error_log):
            raise too_deep(file.path)
        if idle > LONGEST_RECORD:
            raise too_long(file.path, rows + 1)


def _frames(file: TextFile, wanted: str, tables: dict[str, bool], continued: bool) -> Iterator[pl.DataFrame]:
    """With `continued`, a later table with the same first row carries on, as in a report of several pages."""
    rows: list[list[str | None]] = []
    spans: dict[int, tuple[int, str | None]] = {}
    first, position, size = None, 1, 0
    for number, label, row in _rows(file):
        if number not in tables:
            tables[number] = wanted in (number, label) or (continued and first == _cells(file.path, row, {}))
            spans = {} if tables[number] else spans
        if tables[number]:
            rows.append(_cells(file.path, row, spans))
            first = first or rows[0]
            size = max(size, len(rows[-1]))
        if len(rows) * size > _BATCH_CELLS:
            yield grid_frame(file.path, rows, range(position, position + len(rows)))
            rows, position, size = [], position + len(rows), 0
    yield grid_frame(file.path, rows, range(position, position + len(rows)))


def _cells(path: Path, row: Element, spans: dict[int, tuple[int, str | None]]) -> list[str | None]:
    """A cell that spans rows repeats its value. One that spans columns has it in the first."""
    cells: list[str | None] = []
    above = spans.copy()
    for cell in row.iterchildren("td", "th"):
        while len(cells) in above:
            cells.append(above[len(cells)][1])
        if len(cell):
            etree.strip_elements(cell, "script", "style", with_tail=False)
            for mark in cell.iter("br", "p", "div", "li"):
                mark.text = f" {mark.text or ''}"
        text = "".join(cell.itertext()) if len(cell) else cell.text
        cells.append(text and " ".join(text.split()))
        if cell.keys():
            start, down = len(cells) - 1, _span(cell, "rowspan")
            cells += [None] * (_span(cell, "colspan") - 1)
            check_width(path, len(cells))
            spans |= {place: (down - 1, cells[place]) for place in range(start, len(cells)) if down > 1}
    for place, (left, text) in above.items():
        cells += [None] * (place + 1 - len(cells))
        cells[place] = cells[place] or text
        if left > 1:
            spans[place] = left - 1, text
        else:
            spans.pop(place, None)
    return cells


def _span(cell: Element, name: str) -> int:
    found = re.match(r"\s*([0-9]{1,6})", cell.get(name) or "")
    return min(int(found[1]), MOST_COLUMNS // 2 if name == "colspan" else 65_534) if found else 1
