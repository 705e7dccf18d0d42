"""A file of true entities, to measure a match by."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from mdm.connectors.readers import open_table
from mdm.connectors.table import Table
from mdm.match.arrays import Digests, Ints, find, is_first
from mdm.model.errors import InputError
from mdm.model.rows import POSITION
from mdm.services.matching.sliced import SlicedTable
from mdm.services.named_columns import named_batches


@dataclass(frozen=True)
class Truth:
    """It keeps no text, as the file may have a row for each of many millions of records."""

    path: str
    keys: list[str]
    ids: Digests
    """In order."""
    entities: Ints
    """By id, the number of its entity, or -1."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.of(str(path), open_table(path))

    @classmethod
    def of(cls, path: str, table: Table) -> Self:
        batches = named_batches(path, table, ("entity",), optional=("system", "local_id", "id"))
        columns = (empty := next(batches)).columns
        if not (local_id := next((name for name in ("local_id", "id") if name in columns), None)):
            raise InputError(f"{path} lacks the column local_id. It needs: local_id, entity.")
        system, entity = ["system"] * ("system" in columns), pl.col("entity")
        digests = {"id": _digest([*system, local_id]), "entity": pl.when(entity.is_not_null()).then(entity.hash())}
        rows = pl.concat(batch.select(POSITION, **digests) for batch in chain([empty], batches))
        rows = rows.with_columns(entity.rank("dense").cast(pl.Int32).fill_null(-1)).sort("id", maintain_order=True)
        ids = rows["id"].to_numpy()
        for position in rows[POSITION].filter(~is_first(ids)).sort():
            raise InputError(f"{path} repeats an id on line {position}. If systems share ids, add a system column.")
        return cls(path, [*system, "local_id"], ids, rows["entity"].to_numpy())

    def entities_of(self, records: pl.DataFrame | SlicedTable) -> Ints:
        """By row, the number of the true entity, or -1."""
        found, is_met, named = [np.zeros(0, np.int32)], np.zeros(len(self.ids), bool), 0
        for rows in [records] if isinstance(records, pl.DataFrame) else records.select(self.keys):
            place, known = find(self.ids, rows.select(_digest(self.keys)).to_series().to_numpy())
            found.append(entities := np.full(len(rows), -1, np.int32))
            entities[known] = self.entities.take(place[known])
            is_met[place[entities >= 0]] = True
            named += int(np.count_nonzero(entities >= 0))
        if named > np.count_nonzero(is_met):
            raise InputError(f"{self.path}: several systems have a record with one of its ids. Add a system column.")
        return np.concatenate(found)

    def coverage_notes(self, named: int) -> list[str]:
        """`named` counts the records whose entity it gave."""
        if not named:
            raise InputError(f"{self.path}: none of its ids is the local id of a record.")
        left = f"{len(self.ids) - named:,} of {len(self.ids):,}"
        return [f"{self.path}: the accuracy leaves out the rows that name no record: {left}."] * (named < len(self.ids))


def _digest(columns: list[str]) -> pl.Expr:
    return pl.concat_str(columns, separator="\0", ignore_nulls=True).hash()
