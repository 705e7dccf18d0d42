"""Rows that are in memory already, with columns of any types."""

from collections.abc import Sequence

import polars as pl
import polars.selectors as cs
import pyarrow as pa

from mdm.connectors.table import Table, check_width, column_names, typed_batches


def frame_table(name: str, frame: pl.DataFrame) -> Table:
    """`name` is what messages call it."""
    frame = unnested(frame)
    columns = column_names(frame.columns)
    check_width(name, len(columns))
    return Table(columns, typed_batches([frame], columns), lists=list_columns(columns, frame.schema))


def from_arrow(table: pa.Table) -> pl.DataFrame:
    """A UUID becomes its usual text."""
    for place, field in enumerate(table.schema):
        if field.type == pa.uuid():
            texts = [value and str(value) for value in table[place].to_pylist()]
            table = table.set_column(place, field.name, pa.array(texts, pa.string()))
    return pl.DataFrame(table.combine_chunks())


def unnested(frame: pl.DataFrame) -> pl.DataFrame:
    """A struct's members become columns."""
    while any(isinstance(kind, pl.Struct) for kind in frame.dtypes):
        frame = frame.unnest(cs.struct(), separator=".")
    return frame


def list_columns(columns: Sequence[str], schema: pl.Schema) -> frozenset[str]:
    kinds = zip(columns, schema.dtypes(), strict=True)
    return frozenset(name for name, kind in kinds if isinstance(kind, pl.List | pl.Array))
