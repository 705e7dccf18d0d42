"""Writing a table to a file that a user named."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
import polars.selectors as cs

from mdm.model.errors import ConfigError

_FORMATS = (".csv", ".parquet", ".jsonl", ".ndjson")
# A spreadsheet would run these. A sign before nothing but a number or a phone number is harmless.
_FORMULA, _HARMLESS = r"^\s*[=@+-]|^[\t\r]", r"^[+-][0-9 ().-]*$"


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise ConfigError(f"{path}: the name must end in .csv, .parquet or .jsonl, which sets the format.")
    if not path.parent.is_dir():
        raise ConfigError(f"{path}: the folder {path.parent} does not exist.")


def write_table(table: pl.DataFrame, path: Path) -> None:
    write_slices([table], path)


def write_slices(slices: Iterable[pl.DataFrame], path: Path) -> None:
    """There must be at least one. The file appears whole or not at all."""
    check_destination(path)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            match path.suffix.lower():
                case ".csv":
                    for number, table in enumerate(slices):
                        for_spreadsheets(table).write_csv(file, include_header=not number)
                case ".parquet":
                    _write_parquet(iter(slices), file)
                case _:
                    for table in slices:
                        table.write_ndjson(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write_parquet(slices: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first, second = next(slices), next(slices, None)
    if second is None:  # Importing PyArrow takes longer than most tables do.
        first.write_parquet(file, compression="snappy")
        return
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(file, first.clear().to_arrow().schema) as writer:
        for table in chain((first, second), slices):
            writer.write_table(table.to_arrow())


def for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    nested = [name for name, kind in table.schema.items() if kind.is_nested()]
    table = table.with_columns(_as_json(name) for name in nested)
    header = pl.DataFrame({"name": table.columns}).select(_defused(pl.col("name"))).to_series()
    return table.with_columns(_defused(cs.string())).rename(dict(zip(table.columns, header, strict=True)))


def _defused(text: pl.Expr) -> pl.Expr:
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return pl.when(runs).then(text.str.replace("^", "'")).otherwise(text)


def _as_json(name: str) -> pl.Expr:
    # Only a struct can be encoded, so wrap the value in one and cut the wrapping off.
    text = pl.struct(v=name).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    return pl.when(pl.col(name).is_not_null()).then(text).alias(name)
