"""pandas, Polars and Arrow frames to Polars, and back."""

from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl
import pyarrow as pa

from mdm.connectors.data_frames import frame_table, from_arrow
from mdm.connectors.table import Table, column_names
from mdm.model.errors import InputError
from mdm.model.rows import text_of

Frame = Any
"""A pandas or Polars DataFrame, or an Arrow table."""
Library = Literal["pandas", "polars", "pyarrow"]
_LIBRARIES: tuple[Library, ...] = ("pandas", "polars", "pyarrow")


def library_of(value: object) -> Library | None:
    """By name, so that pandas is not imported for those who do not use it."""
    roots = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next((library for library in _LIBRARIES if library in roots), None)


def to_polars(name: str, frame: Frame) -> pl.DataFrame:
    """`name` is what messages call it."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return from_arrow(pa.table(frame).rename_columns(_distinct(frame.column_names)))
    if library_of(frame) != "pandas" or not hasattr(frame, "columns"):
        raise InputError(f"{name} must be a pandas or Polars DataFrame or an Arrow table, not {type(frame).__name__}.")
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    columns = [_arrow_column(column) for _, column in frame.items()]
    return from_arrow(pa.table(columns, names=_distinct(list(map(str, frame.columns)))))


def to_table(name: str, frame: Frame) -> Table:
    return frame_table(name, to_polars(name, frame))


def _distinct(names: list[str]) -> list[str]:
    return names if len(set(names)) == len(names) else column_names(names)


def _arrow_column(column: Any) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Its values are of several types.
        return pa.array([None if gap else text_of(value) for value, gap in zip(column, column.isna(), strict=True)])


@dataclass(frozen=True)
class FrameKind:
    """Gives tables back as the kind of frame that came in."""

    library: Library
    pandas_types: dict[str, Any] = field(default_factory=dict)
    pandas_index: Any = None
    """Of a frame that came by itself."""

    @classmethod
    def of(cls, frames: list[Frame]) -> "FrameKind":
        if (library := library_of(frames[0]) or "polars") != "pandas":
            return cls(library)
        types = [{str(name): kind for name, kind in each.dtypes.items()} for each in frames if hasattr(each, "iloc")]
        # Only pandas' own types, such as Int64 and category, would not come back by themselves.
        special = {name: kind for each in types for name, kind in each.items() if library_of(kind)}
        shared = {name: kind for name, kind in special.items() if all(each.get(name, kind) == kind for each in types)}
        return cls(library, shared, frames[0].index if len(frames) == 1 else None)

    def __call__(self, table: pl.DataFrame) -> Frame:
        if self.library == "polars":
            return table
        return table.to_arrow() if self.library == "pyarrow" else table.to_pandas()

    def with_own_types(self, table: pl.DataFrame, names: list[str]) -> Frame:
        """The columns in `names` are the user's."""
        frame = self(table)
        if self.library != "pandas":
            return frame
        gappy = {
            name: f"{kind}" for name in names if (kind := table[name].dtype).is_integer() and table[name].has_nulls()
        }
        for name, wanted in (gappy | self.pandas_types).items():
            if name in names:
                # By way of Arrow, since whole numbers with gaps have become floats, which lose long ids' ends.
                frame[name] = table[name].to_arrow().to_pandas(integer_object_nulls=True).astype(wanted)
        return frame
