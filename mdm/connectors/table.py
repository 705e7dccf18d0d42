"""What every reader gives: named columns of text, a batch of rows at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, time
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from mdm.model.errors import InputError
from mdm.model.nesting import list_text
from mdm.model.rows import POSITION, PROBLEM, TEXT, text_of

BATCH_ROWS = 100_000
LONGEST_VALUE = 1 << 21
"""Bytes in a value. A longer one costs only its row."""
MOST_COLUMNS = 2_000
"""Columns in a source."""


class FromWatermark(NamedTuple):
    """A database's rows from a watermark on: those whose column has at least the value, or is null."""

    column: str
    value: datetime | int | Decimal | str


class Unreadable(NamedTuple):
    """A row that could not be split into the table's columns."""

    position: int
    text: str
    reason: str


@dataclass(frozen=True)
class Batch:
    rows: pl.DataFrame
    """The table's columns, as trimmed text or null if empty, and `POSITION`."""
    unreadable: list[Unreadable] = field(default_factory=list)

    @property
    def unreadable_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self.unreadable, {POSITION: pl.Int64, TEXT: pl.String, PROBLEM: pl.String}, orient="row")


@dataclass(frozen=True)
class Table:
    columns: list[str]
    batches: Iterator[Batch]
    notes: list[str] = field(default_factory=list)
    """What the reader assumed about the file. Complete once the batches have been read."""
    options: dict[str, str] = field(default_factory=dict)
    """What it worked out and a later, smaller file might not show. `mdm init` records these."""
    lists: frozenset[str] = frozenset()
    """The columns that hold a list."""
    sparse: bool = False
    """The format has no header, so a column exists only if some record has it."""
    open_ends: list[int] = field(default_factory=list)
    """The position of each file's last row, if it has no line end. Complete once the batches have been read."""

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({**dict.fromkeys(self.columns, pl.String()), POSITION: pl.Int64()})

    def collect(self) -> Batch:
        batches = list(self.batches)
        rows = pl.concat([batch.rows for batch in batches] or [self.schema.to_frame()], rechunk=False)
        return Batch(rows, [row for batch in batches for row in batch.unreadable])


def column_names(header: Iterable[str]) -> list[str]:
    """Gives every column a name of its own that Polars will not take for a pattern."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = " ".join(cell.replace("\0", "").split()).lstrip("^")
        name = f"column_{number}" if name in ("", "*") or name.startswith("_mdm_") else name
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)


def check_width(name: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has at least {columns:,} columns; the limit is {MOST_COLUMNS:,}.")


def without_oversized(batch: Batch) -> Batch:
    """Rejects the rows that have a value past the limit, keeping the start of each value."""
    if batch.rows.width == 1 or batch.rows.estimated_size() <= LONGEST_VALUE:
        return batch
    text = pl.col(pl.String)
    over = batch.rows.select(pl.any_horizontal(text.str.len_bytes() > LONGEST_VALUE).fill_null(False)).to_series()
    if not over.any():
        return batch
    starts = batch.rows.filter(over).select(POSITION, pl.concat_str(text.str.head(200).fill_null(""), separator="\t"))
    rejected = [Unreadable(at, start, f"a value has over {LONGEST_VALUE:,} bytes") for at, start in starts.iter_rows()]
    return Batch(batch.rows.filter(~over), sorted([*batch.unreadable, *rejected]))


def trimmed(rows: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    return rows.with_columns(text.str.strip_chars()).with_columns(pl.when(text != "").then(text))


def typed_batches(frames: Iterable[pl.DataFrame], columns: list[str]) -> Iterator[Batch]:
    """Batches from frames of any types, with rows numbered from 1."""
    start = 1
    for frame in frames:
        rows = pl.DataFrame([_as_text(series).alias(name) for series, name in zip(frame, columns, strict=True)])
        numbered = trimmed(rows).with_columns(pl.int_range(start, start + rows.height).alias(POSITION))
        yield without_oversized(Batch(numbered))
        start += rows.height


def _as_text(series: pl.Series) -> pl.Series:
    """Spells each value as `text_of` does on a live record."""
    if series.dtype.is_integer() or series.dtype in (pl.String, pl.Date, pl.Boolean, pl.Categorical, pl.Enum, pl.Null):
        return series.cast(pl.String)
    if isinstance(series.dtype, pl.List | pl.Array):
        return pl.Series([list_text(items or []) for items in series.to_list()], dtype=pl.String)
    if series.dtype == pl.Float32:
        series = series.cast(pl.String).cast(pl.Float64)  # Widening the bits would turn 9.99 into 9.9899997.
    # pandas holds dates as times, and whole numbers with gaps as floats. Whole columns of them are spelt at once.
    if isinstance(series.dtype, pl.Datetime) and not series.dtype.time_zone and (series.dt.time() == time.min).all():
        return series.cast(pl.Date).cast(pl.String)
    if series.dtype == pl.Float64 and (whole := series.cast(pl.Int64, strict=False)).eq_missing(series).all():
        return whole.cast(pl.String)
    return pl.Series(map(text_of, series.to_list()), dtype=pl.String)
