"""Parquet files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from mdm.connectors.table import BATCH_ROWS, Table, column_names, typed_batches
from mdm.model.errors import ConfigError, InputError


def read(path: Path, options: Mapping[str, str]) -> Table:
    if options:
        raise ConfigError(f"{path}: the parquet reader takes no options. Remove {', '.join(options)}.")
    with _damage_reported(path):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        columns = column_names(scan.collect_schema())
    return Table(columns, typed_batches(_frames(path, scan), columns))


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
