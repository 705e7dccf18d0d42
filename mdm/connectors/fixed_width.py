"""Text whose columns lie at fixed places.

`columns` takes places (`id 1-8, name 9-30, notes 31-`) or widths (`id 8, name 22`), in characters. A file with no
header needs it. By default the places follow from the header and the gaps under it, and a row whose value runs into the
next column is rejected.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl

from mdm.connectors.delimited_layout import ParsedLine, first_row, layout_notes
from mdm.connectors.filler import without_filler
from mdm.connectors.options import header_line, listed, take
from mdm.connectors.table import Batch, Table, check_width, column_names, trimmed, without_oversized
from mdm.connectors.text_file import NOT_TEXT, TextFile, is_text, unreadable
from mdm.model.errors import ConfigError, InputError
from mdm.model.rows import POSITION

_RULER = r"^[-=+ |]*$"
_HEAD = 1 << 19


class _Span(NamedTuple):
    name: str
    start: int
    end: int | None


def read(path: Path, options: Mapping[str, str]) -> Table:
    columns, encoding, named_line = take(path, "fixed", options, "columns", "encoding", "header_line")
    line, file = header_line(path, named_line), TextFile.at(path, encoding)
    _, head = next(file.lines(_HEAD), (1, list[str]()))
    rows = [
        ParsedLine(text.split(), at, at + 1)
        for at, text in enumerate(head[: 60 + (line or 0)])
        if at + 1 >= (line or 0) and not re.match(_RULER, text)
    ]
    if not rows:
        raise InputError(f"{path} is empty. It needs a line for each record.")
    if columns:
        spans, notes = _named_spans(path, columns), file.notes
        names = re.sub(r"[\W_]", "", "".join(span.name for span in spans)).casefold()
        is_header = re.sub(r"[\W_]", "", head[rows[0].start]).casefold() == names if line is None else line > 0
        first = rows[0]
    else:
        rows = [row._replace(cells=re.split(r"\s{2,}", head[row.start].strip())) for row in rows]
        first = next((row for row in rows[:10] if line is None and len(row.cells) > 1), rows[0])
        is_header = first_row([first._replace(cells=head[first.start].split())], line)[1]
        if not is_header or not is_text(head[first.start]):
            raise InputError(f"{path} has no header to show its columns. Give the option columns: 'id 1-8, name 9-30'.")
        spans = _found_spans(
            path, head[first.start], [text for text in head[first.end :] if not re.match(_RULER, text)]
        )
        notes = file.notes + layout_notes(path.name, first.start * (first is not rows[0]), True)
    check_width(path, len(spans))
    header = [head[first.start][span.start : span.end].strip() for span in spans] if is_header else []
    spans = [span._replace(name=name) for span, name in zip(spans, column_names(s.name for s in spans), strict=True)]
    gutters = [] if columns else [s.start for s in spans[1:] if _is_gutter(head[first.end :], s.start, tolerance=0.02)]
    batches = _batches(file, spans, first.end + is_header, gutters)
    return Table([span.name for span in spans], without_filler(batches, header), notes)


def _named_spans(path: Path, columns: str) -> list[_Span]:
    spans: list[_Span] = []
    for item in listed(columns):
        found = re.fullmatch(r"(.*?[^ :=])[ :=]+([1-9][0-9]{0,6})(?:(-)([0-9]{0,7}))?", item)
        after = spans[-1].end if spans else 0
        if found and found[3] and int(found[4] or found[2]) >= int(found[2]):
            spans.append(_Span(found[1], int(found[2]) - 1, int(found[4]) if found[4] else None))
        elif found and not found[3] and after is not None:
            spans.append(_Span(found[1], after, after + int(found[2])))
        else:
            raise ConfigError(f"{path}: in the option 'columns', '{item}' should be NAME FIRST-LAST or NAME WIDTH.")
    if not spans:
        raise ConfigError(f"{path}: the option 'columns' takes a list such as 'id 1-8, name 9-30'.")
    return spans


def _is_gutter(lines: list[str], start: int, tolerance: float = 0) -> bool:
    """Whether no word runs across the cut before `start`, but for a share of the lines."""
    crossing = sum(len(pair := line[start - 1 : start + 1]) == 2 and " " not in pair for line in lines)
    return crossing <= tolerance * len(lines)


def _found_spans(path: Path, header: str, lines: list[str]) -> list[_Span]:
    """A column starts with its name or, if its values are set to the right, at the last clear place before it."""
    words = list(re.finditer(r"\S+", header))
    check_width(path, len(words))
    starts = [0]
    for before, word in pairwise(words):
        cuts = range(word.start(), max(before.end(), word.start() - 200), -1)
        clear = next((at for at in cuts if all(line[at - 1 : at] in " " for line in lines)), None)
        filled = any(line[word.start() : word.end()].strip() for line in lines)
        if len(cuts) > 1:
            # Where most values start under the name, the few that touch the one before have only filled their width.
            aligned = _is_gutter(lines, word.start(), tolerance=0.5) and any(
                line[word.start() - 1 : word.start() + 1].startswith(" ")
                and line[word.start() : word.start() + 1].strip()
                for line in lines
            )
            right_set = clear is not None and any(line[clear:].split(" ")[0][:1].isdigit() for line in lines)
            starts.append(clear if clear is not None and (right_set or not aligned) else word.start())
        elif clear is not None and filled:
            starts.append(clear)
    ends: list[int | None] = [*starts[1:], None]
    return [_Span(header[start:end].strip(), start, end) for start, end in zip(starts, ends, strict=True)]


def _batches(file: TextFile, spans: list[_Span], first_line: int, gutters: list[int]) -> Iterator[Batch]:
    line = pl.col("line")
    cells = [line.str.slice(s.start, None if s.end is None else s.end - s.start).alias(s.name) for s in spans]
    # Places that were worked out are trusted only for the rows that keep to them.
    astray = pl.any_horizontal(False, *(line.str.slice(start - 1, 2).str.contains(r"^\S\S") for start in gutters))
    for number, lines in file.lines(1 << 22):
        rejected = []
        if not is_text("".join(lines)):
            rejected = [unreadable(at, text, NOT_TEXT) for at, text in enumerate(lines, number) if not is_text(text)]
            lines = [text if is_text(text) else "" for text in lines]
        rows = pl.DataFrame({"line": lines, POSITION: pl.int_range(number, number + len(lines), eager=True)})
        rows = rows.filter(pl.col(POSITION) >= first_line, ~line.str.contains(_RULER))
        rows = rows.with_columns(astray=astray)
        reason = "a value runs into the next column; if the row is right, give the option 'columns'"
        rejected += [unreadable(at, text, reason) for text, at, _ in rows.filter("astray").iter_rows()]
        yield without_oversized(
            Batch(trimmed(rows.filter(~pl.col("astray")).select(*cells, POSITION)), sorted(rejected))
        )
