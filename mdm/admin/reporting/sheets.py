"""Rows as CSV."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice

import polars as pl

from mdm.connectors.output import for_spreadsheets


def as_csv(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """In pieces. The first has the mark by which Excel knows UTF-8."""
    texts, schema = ([_text(cell) for cell in row] for row in rows), dict.fromkeys(headings, pl.String)
    yield "\ufeff" + pl.DataFrame(schema=schema).write_csv()
    while piece := list(islice(texts, 5000)):
        yield for_spreadsheets(pl.DataFrame(piece, schema, orient="row")).write_csv(include_header=False)


def _text(cell: object) -> str | None:
    if isinstance(cell, datetime):
        return cell.isoformat(timespec="seconds")
    return None if cell is None or cell == "" else str(cell)
