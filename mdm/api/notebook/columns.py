"""`mdm.api.standardize`: a column of values to their standard parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from mdm.api.data_frames import Frame, FrameKind, library_of, to_table
from mdm.model.errors import InputError
from mdm.model.settings import DateOrder
from mdm.standardize import ValueStandardizer


def standardize(
    kind: str, column: Any, locale: str | None = None, *, issuer: str | None = None, date_order: DateOrder | None = None
) -> Frame:
    """A row for each value, in order, and a column for each standard part. An unusable value's row is empty."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        frame = pa.table({"text": column})
    elif hasattr(column, "to_frame"):
        frame = column.to_frame("text")
    elif isinstance(column, Sequence | np.ndarray) and not isinstance(column, str):
        frame = pl.Series("text", column, strict=False).to_frame()
    else:
        raise InputError(f"standardize takes a pandas, Polars or Arrow column, or a list, not {type(column).__name__}.")
    texts = to_table("The column", frame).collect().rows["text"]
    parts = ValueStandardizer(kind, locale, issuer=issuer, date_order=date_order).many(texts)
    rows = pl.DataFrame({"record": pl.int_range(len(texts), eager=True).cast(parts["record"].dtype)})
    rows = rows.join(parts.unique("record", keep="first"), on="record", how="left", maintain_order="left")
    found = FrameKind(library_of(frame) or "polars")(rows.drop("record"))
    return found.set_axis(column.index) if library_of(frame) == "pandas" else found
