"""A table from a grid of cells, as a sheet or a web page has it: perhaps with a title, margins and a total."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import polars as pl

from mdm.connectors.delimited_layout import ParsedLine, first_row, layout_notes
from mdm.connectors.filler import without_filler
from mdm.connectors.spool import Spool
from mdm.connectors.table import Batch, Table, check_width, column_names, trimmed, without_oversized
from mdm.model.rows import POSITION

_ROWS_SEEN = 60


@dataclass(frozen=True)
class Sheet:
    name: str
    visible: bool
    size: int
    frames: Callable[[], Iterator[pl.DataFrame]]


def grid_frame(name: object, rows: Sequence[Sequence[str | None]], positions: Sequence[int]) -> pl.DataFrame:
    """A grid's frames have `POSITION`, and a column for each place that is in use, named by its number from 0."""
    check_width(name, max(map(len, rows), default=0))
    columns = [pl.Series(str(place), cells, pl.String) for place, cells in enumerate(zip_longest(*rows))]
    return pl.DataFrame([*columns, pl.Series(POSITION, positions, pl.Int64)])


def filled_down(frames: Iterable[pl.DataFrame], merged: Iterable[tuple[int, int, int]]) -> Iterator[pl.DataFrame]:
    """Gives each row of a merged cell its value. `merged` has each such cell's place, first row and last row."""
    spans = defaultdict[str, list[tuple[int, int]]](list)
    for place, top, bottom in sorted(merged):
        if bottom > top:
            spans[str(place)].append((top, bottom))
    latest: dict[str, tuple[int, str | None]] = {}
    for frame in frames:
        # A row with nothing of its own only makes the one above it taller.
        frame = frame.filter(pl.any_horizontal(pl.exclude(POSITION).is_not_null())) if spans else frame
        for name in spans.keys() & {*frame.columns, *latest}:
            cells = frame[name].to_list() if name in frame else [None] * frame.height
            for at, row in enumerate(frame[POSITION]):
                top, bottom = spans[name][bisect_right(spans[name], row, key=lambda span: span[0]) - 1]
                if row == top:
                    latest[name] = top, cells[at]
                elif top < row <= bottom and name in latest and latest[name][0] == top:
                    cells[at] = latest[name][1]
            frame = frame.with_columns(pl.Series(name, cells, pl.String))
        yield frame


def grid_table(name: str, frames: Iterable[pl.DataFrame], header_line: int | None) -> Table | None:
    """None if the grid is empty."""
    filled = _filled(frames, header_line or 0)
    head: list[pl.DataFrame] = []
    for frame in filled:
        head.append(frame)
        if sum(map(len, head)) >= _ROWS_SEEN:
            break
    if not head:
        return None
    sample = pl.concat([frame.head(_ROWS_SEEN) for frame in head], how="diagonal").head(_ROWS_SEEN)
    places = sorted(sample.drop(POSITION).columns, key=int)
    cells = sample.select(pl.col(places).fill_null("").str.head(1000), POSITION).iter_rows()
    rows = [ParsedLine(row, position - 1, position) for *row, position in cells]
    first, is_header = first_row(rows, header_line)
    header = {place: cell for place, cell in zip(places, first.cells, strict=True) if cell and is_header}
    spool = Spool(name)
    for frame in chain(head, filled):
        spool.add(without_oversized(Batch(frame.filter(pl.col(POSITION) >= first.end + is_header))))
    places = sorted({*header, *(place for place, has_values in spool.filled.items() if has_values)}, key=int)
    labels = [header.get(place, "") for place in places]
    columns = column_names(labels)
    notes = layout_notes(name, first.start * (first is not rows[0]), is_header or header_line is not None)
    batches = spool.batches(dict(zip(places, columns, strict=True)))
    return Table(columns, without_filler(batches, labels if is_header else []), notes)


def _filled(frames: Iterable[pl.DataFrame], first_line: int) -> Iterator[pl.DataFrame]:
    for frame in frames:
        if frame.width > 1:
            has_values = pl.any_horizontal(pl.exclude(POSITION).is_not_null())
            if (rows := trimmed(frame).filter(has_values, pl.col(POSITION) >= first_line)).height:
                yield rows
