"""A file that a user made for the hub, such as labels, true entities or old EUIDs."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from mdm.connectors.readers import open_table
from mdm.connectors.table import Batch, Table
from mdm.model.errors import InputError
from mdm.model.rows import POSITION


def read_columns(path: Path, wanted: tuple[str, ...], optional: tuple[str, ...] = ()) -> pl.DataFrame:
    return named_columns(str(path), open_table(path), wanted, optional)


def named_columns(path: str, table: Table, wanted: tuple[str, ...], optional: tuple[str, ...] = ()) -> pl.DataFrame:
    """The wanted columns, in whatever letter case they are named, with each row's position."""
    return pl.concat(named_batches(path, table, wanted, optional), rechunk=False)


def named_batches(
    path: str, table: Table, wanted: tuple[str, ...], optional: tuple[str, ...] = ()
) -> Iterator[pl.DataFrame]:
    """The same a batch at a time, of which the first is empty."""
    names = {name.lower(): name for name in table.columns}
    if lacking := [name for name in wanted if name not in names]:
        raise InputError(f"{path} lacks the column {lacking[0]}. It needs: {', '.join(wanted)}.")
    for batch in chain([Batch(table.schema.to_frame())], table.batches):
        for row in batch.unreadable:
            raise InputError(f"{path}, line {row.position}: {row.reason}")
        yield batch.rows.select(POSITION, **{name: names[name] for name in wanted + optional if name in names})
