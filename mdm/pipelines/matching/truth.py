"""A file of true entities, to measure a match by."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from mdm.connectors.readers import open_table
from mdm.connectors.table import Table
from mdm.match.arrays import Ints
from mdm.model.errors import InputError
from mdm.model.rows import POSITION
from mdm.services.named_columns import named_columns


@dataclass(frozen=True)
class Truth:
    path: str
    rows: pl.DataFrame
    keys: list[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.of(str(path), open_table(path))

    @classmethod
    def of(cls, path: str, table: Table) -> Self:
        rows = named_columns(path, table, ("entity",), optional=("system", "local_id", "id"))
        if "local_id" not in rows.columns:
            if "id" not in rows.columns:
                raise InputError(f"{path} lacks the column local_id. It needs: local_id, entity.")
            rows = rows.rename({"id": "local_id"})
        keys = ["system", "local_id"] if "system" in rows.columns else ["local_id"]
        for position in rows.filter(~pl.struct(keys).is_first_distinct())[POSITION]:
            raise InputError(f"{path} repeats an id on line {position}. If systems share ids, add a system column.")
        return cls(path, rows.select(*keys, pl.col("entity").rank("dense").cast(pl.Int64)), keys)

    def entities_of(self, records: pl.DataFrame) -> Ints:
        """By row, the number of the true entity, or -1."""
        joined = records.select(self.keys).join(self.rows, on=self.keys, how="left", maintain_order="left")
        if joined.filter(pl.col("entity").is_not_null()).select(self.keys).is_duplicated().any():
            raise InputError(f"{self.path}: several systems have a record with one of its ids. Add a system column.")
        return joined["entity"].fill_null(-1).to_numpy()

    def coverage_notes(self, named: int) -> list[str]:
        """`named` counts the records whose entity it gave."""
        if not named:
            raise InputError(f"{self.path}: none of its ids is the local id of a record.")
        left = f"{len(self.rows) - named:,} of {len(self.rows):,}"
        return [f"{self.path}: the accuracy leaves out the rows that name no record: {left}."] * (
            named < len(self.rows)
        )
