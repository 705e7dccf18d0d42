"""Parquet files.

Values become the text that a CSV file would hold, as a database's do. Bytes that are not UTF-8 text become a UUID if
there are 16, and otherwise `\\x` and hexadecimal digits.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from mdm.connectors.archives import ALWAYS_ALLOWED
from mdm.connectors.data_frames import from_arrow, list_columns, unnested
from mdm.connectors.table import BATCH_ROWS, Table, check_width, column_names, typed_batches
from mdm.model.errors import ConfigError, InputError

# A file stores a repeated value once, so it can hold far more than a zip of its size does.
_MOST_EXPANSION = 1_000
"""Times its size that a Parquet file may unpack to, above 32 MB."""
_BATCH_BYTES = 1 << 25


def read(path: Path, options: Mapping[str, str]) -> Table:
    if options:
        raise ConfigError(f"{path}: the parquet reader takes no options. Remove {', '.join(options)}.")
    with _opened(path) as file:
        schema = _flat(file.schema_arrow.empty_table()).schema
    columns = column_names(schema)
    check_width(path, len(columns))
    return Table(columns, typed_batches(_frames(path), columns), lists=list_columns(columns, schema))


def _frames(path: Path) -> Iterator[pl.DataFrame]:
    allowed, unpacked = max(ALWAYS_ALLOWED, _MOST_EXPANSION * path.stat().st_size), 0
    refusal = InputError(f"{path} unpacks to over {_MOST_EXPANSION:,} times its size, which is the limit.")
    with _opened(path) as file:
        if not (rows := min(allowed // _longest_row(file), BATCH_ROWS // 10)):
            raise refusal
        held, held_rows, held_bytes = [], 0, 0
        for batch in file.iter_batches(rows, use_threads=False):
            size = sum(map(_bytes_of, batch.columns))
            if (unpacked := unpacked + size) > allowed:
                raise refusal
            held.append(batch)
            held_rows, held_bytes = held_rows + len(batch), held_bytes + size
            if held_rows >= BATCH_ROWS or held_bytes > _BATCH_BYTES:
                yield _flat(pa.Table.from_batches(held))
                held, held_rows, held_bytes = [], 0, 0
        if held:
            yield _flat(pa.Table.from_batches(held))


def _bytes_of(column: pa.Array) -> int:
    """A categorical column is still packed."""
    if pa.types.is_dictionary(column.type):
        return int(pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py())
    return int(column.get_total_buffer_size())


def _longest_row(file: ParquetFile) -> int:
    """In bytes, were each of a row's texts as long as all that its column stores."""
    longest = 1
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        texts = [chunk for chunk in map(group.column, range(group.num_columns)) if chunk.physical_type == "BYTE_ARRAY"]
        stored = sum(chunk.total_uncompressed_size * chunk.num_values for chunk in texts)
        longest = max(longest, stored // max(group.num_rows, 1))
    return longest


def _flat(table: pa.Table) -> pl.DataFrame:
    return unnested(from_arrow(table))


@contextmanager
def _opened(path: Path) -> Iterator[ParquetFile]:
    try:
        # Spark's and Hive's times would overflow in nanoseconds before 1677 and after 2262.
        with path.open("rb") as stream, ParquetFile(stream, coerce_int96_timestamp_unit="us") as file:
            yield file
    except PermissionError:
        raise
    except (pa.ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        state = "damaged, or is not a Parquet file" if path.stat().st_size else "empty"
        raise InputError(f"{path} is {state}. Export it again.") from None
