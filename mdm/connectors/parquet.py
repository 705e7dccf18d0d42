"""Parquet files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import polars.selectors as cs

from mdm.connectors.table import BATCH_ROWS, Table, check_width, column_names, typed_batches
from mdm.model.errors import ConfigError, InputError


def read(path: Path, options: Mapping[str, str]) -> Table:
    if options:
        raise ConfigError(f"{path}: the parquet reader takes no options. Remove {', '.join(options)}.")
    with _damage_reported(path):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        while any(isinstance(kind, pl.Struct) for kind in scan.collect_schema().dtypes()):
            scan = scan.unnest(cs.struct(), separator=".")
        columns = column_names(schema := scan.collect_schema())
    check_width(path, len(columns))
    lists = [name for name, kind in zip(columns, schema.dtypes(), strict=True) if isinstance(kind, pl.List | pl.Array)]
    return Table(columns, typed_batches(_frames(path, scan), columns), lists=frozenset(lists))


def _frames(path: Path, scan: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    with _damage_reported(path):
        yield from scan.collect_batches(chunk_size=BATCH_ROWS)


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        state = "damaged, or is not a Parquet file" if path.stat().st_size else "empty"
        raise InputError(f"{path} is {state}. Export it again.") from None
