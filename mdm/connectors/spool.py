"""A table whose columns are known only once all of it has been read. Its rows wait on disk meanwhile."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from io import BytesIO
from tempfile import TemporaryFile
from weakref import finalize

import polars as pl

from mdm.connectors.table import Batch, Unreadable, check_width
from mdm.model.rows import POSITION

_BATCH_CELLS = 1_000_000
_BATCH_BYTES = 1 << 23


class Spool:
    def __init__(self, name: object) -> None:
        self.filled: dict[str, bool] = {}
        """Each column so far, and whether it has had a value."""
        self.stale = False
        """Set by a reader that has found the rows so far to be in the wrong shape."""
        self._name = name
        self._sizes: list[tuple[int, int]] = []
        with ExitStack() as stack:
            self._file = stack.enter_context(TemporaryFile())  # It has no name, so even a crash leaves nothing behind.
            self._close = finalize(self, stack.pop_all().close)

    def add(self, batch: Batch) -> None:
        for column in batch.rows.drop(POSITION):
            self.filled[column.name] = self.filled.get(column.name, False) or column.null_count() < len(column)
        check_width(self._name, len(self.filled))
        rows = BytesIO()
        batch.rows.write_ipc(rows, compression="lz4")
        self._sizes.append(
            (self._file.write(rows.getbuffer()), self._file.write(json.dumps(batch.unreadable).encode()))
        )

    def batches(self, names: Mapping[str, str]) -> Iterator[Batch]:
        """The rows again, with the columns that `names` has, under their new names."""
        self._file.seek(0)
        frames: list[pl.DataFrame] = []
        unreadable: list[Unreadable] = []
        cells = size = 0
        for number, (rows_size, unreadable_size) in enumerate(self._sizes, 1):
            rows = pl.read_ipc(BytesIO(self._file.read(rows_size)))
            columns = {new: pl.col(old) if old in rows else pl.lit(None, pl.String) for old, new in names.items()}
            frames.append(rows.select(*(column.alias(name) for name, column in columns.items()), POSITION))
            unreadable += (Unreadable(*row) for row in json.loads(self._file.read(unreadable_size)))
            cells, size = cells + rows.height * len(names), size + int(rows.estimated_size()) + unreadable_size
            if cells >= _BATCH_CELLS or size >= _BATCH_BYTES or number == len(self._sizes):
                yield Batch(pl.concat(frames, rechunk=True), unreadable)
                frames, unreadable, cells, size = [], [], 0, 0
        self._close()
