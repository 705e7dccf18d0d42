"""The highest value of a source's watermark column that has been committed, and where the next read starts."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from mdm.cleansing.timestamps import parse_times
from mdm.connectors.table import FromWatermark
from mdm.model.errors import InputError
from mdm.model.rows import folded
from mdm.model.sync import Sync
from mdm.pipelines.intake.extract import scan_rows


class Watermark(BaseModel, frozen=True):
    column: str
    time: datetime | None = None
    number: int | None = None

    def since(self, settings: Sync) -> FromWatermark | None:
        """Reads back over the overlap, for rows that share the mark or commit late. Their digests drop the repeats."""
        if self.number is not None:
            return FromWatermark(self.column, self.number - settings.overlap_numbers)
        earliest = datetime(1000, 1, 1, tzinfo=UTC) + settings.overlap
        return FromWatermark(self.column, self.time - settings.overlap) if self.time and self.time > earliest else None


def applicable(mark: Watermark | None, settings: Sync) -> Watermark | None:
    return mark if mark and settings.watermark and folded(mark.column) == folded(settings.watermark) else None


def advance(source: str, settings: Sync, path: Path, before: Watermark | None, now: datetime) -> Watermark | None:
    if not settings.watermark:
        return None
    rows = scan_rows(path)
    column = {folded(name): name for name in rows.collect_schema()}.get(folded(settings.watermark))
    if column is None:
        raise InputError(
            f"Source '{source}' has no column '{settings.watermark}'. Check sources.{source}.sync.watermark."
        )
    values = rows.select(pl.col(column).drop_nulls().unique()).collect().to_series()
    if values.is_empty():
        return before
    if values.str.contains(r"^-?\d{1,38}(\.\d+)?$").all():
        highest = int(Decimal(values[int(values.cast(pl.Float64).arg_max() or 0)]))
        return Watermark(column=column, number=highest)
    times = parse_times(values, None)
    if times.null_count():
        raise InputError(
            f"The watermark '{column}' of source '{source}' holds values that are neither numbers nor ISO 8601 times, "
            "so they cannot be put in order. Choose another column, or convert it in a query."
        )
    # One row dated in the future must not hide all that is written until then.
    past = times.filter(times <= now).sort()
    return Watermark(column=column, time=past[-1]) if len(past) else before
