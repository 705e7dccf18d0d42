"""The rows of a table that are no records: empty ones, repeated headers, and a last row of totals."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from mdm.connectors.table import Batch, Unreadable
from mdm.model.rows import POSITION

_TOTAL = re.compile(r"(grand |sub-?)?tota(ls?|ux)( général)? ?:?", re.IGNORECASE)


def without_filler(batches: Iterable[Batch], header: list[str], separator: str = "\t") -> Iterator[Batch]:
    """`header` has a cell for each of the first columns, or none at all."""
    last = None
    for batch in batches:
        if last:
            yield last
        last = _without_empty_rows(batch, header)
    if last:
        yield _without_total(last, separator)


def _without_total(batch: Batch, separator: str) -> Batch:
    """Rejects a last row that holds only the word Total and a few sums."""
    *cells, position = batch.rows.row(-1) if batch.rows.height else (0,)
    label, *sums = [cell for cell in cells if cell] or [""]
    if not _TOTAL.fullmatch(label) or 2 * len(sums) >= len(cells) or any(map(str.isalpha, "".join(sums))):
        return batch
    total = Unreadable(position, separator.join(cell or "" for cell in cells), "the row is a total")
    return Batch(batch.rows.head(-1), sorted([*batch.unreadable, total]))


def _without_empty_rows(batch: Batch, header: list[str]) -> Batch:
    first = batch.rows.to_series()
    if not first.has_nulls() and not (header and (first == header[0]).any()):
        return batch
    cells = [pl.col(name).fill_null("") for name in batch.rows.columns if name != POSITION]
    filler = pl.all_horizontal(cell == "" for cell in cells)
    if len(header) > 1:
        filler |= pl.all_horizontal(cell == name for cell, name in zip(cells, header, strict=False))
    return Batch(batch.rows.filter(~filler), batch.unreadable)
