"""A reader of the user's own: `function(path, **options)` gives dicts, or Polars frames, with the same keys."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from mdm.connectors.table import BATCH_ROWS, Table, column_names, typed_batches
from mdm.model.errors import InputError, MdmError
from mdm.model.plugins import failure_of
from mdm.model.rows import text_of


def read_with(function: Callable[..., Any], reader: str, path: Path, options: Mapping[str, str]) -> Table:
    frames = _frames(function, reader, path, options)
    if (first := next(frames, None)) is None:
        raise InputError(
            f"{path}: the reader '{reader}' gave no rows. To say that there are none, give an empty frame."
        )

    def alike() -> Iterator[pl.DataFrame]:
        for frame in chain([first], frames):
            if set(frame.columns) - set(first.columns):
                raise InputError(f"{path}: the reader '{reader}' gave columns that its first rows did not have.")
            yield pl.concat([first.clear(), frame], how="diagonal_relaxed")

    columns = column_names(first.columns)
    return Table(columns, typed_batches(alike(), columns))


def _frames(
    function: Callable[..., Any], reader: str, path: Path, options: Mapping[str, str]
) -> Iterator[pl.DataFrame]:
    try:
        result = function(path, **options)
        items: Iterator[Any] = iter([result] if isinstance(result, pl.DataFrame) else result)
        for item in items:
            if isinstance(item, pl.DataFrame):
                yield item
                continue
            rows = [item, *islice(items, BATCH_ROWS - 1)]
            names = dict.fromkeys(name for row in rows for name in row)
            yield pl.DataFrame(
                [pl.Series(str(name), [text_of(row.get(name)) for row in rows], pl.String) for name in names]
            )
    except MdmError:
        raise
    except Exception as error:
        raise InputError(f"{path}: the reader '{reader}' failed with {failure_of(error)}.") from None
