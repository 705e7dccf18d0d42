"""Writing a Parquet file a frame at a time, while the caller makes the next frame."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl

_GROUP_ROWS = 100_000


@contextmanager
def appending(path: Path, schema: pl.Schema) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Takes each frame's columns that the schema names. At most one frame waits in memory."""
    from pyarrow.parquet import ParquetWriter

    # Dictionaries and statistics would double the time, for a file that is read whole and soon.
    options = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
    with ParquetWriter(path, schema.to_frame().to_arrow().schema, **options) as writer, ThreadPoolExecutor(1) as pool:

        def write(frame: pl.DataFrame) -> None:
            for part in frame[schema.names()].iter_slices(_GROUP_ROWS):
                writer.write_table(part.to_arrow())

        pending = pool.submit(write, schema.to_frame())

        def append(frame: pl.DataFrame) -> None:
            nonlocal pending
            pending.result()
            pending = pool.submit(write, frame)

        yield append
        pending.result()
