"""An entity type's active records, as one model reads them. Their values wait on disk if memory is short."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import polars as pl

from mdm.model.memory import Room, bytes_for_texts
from mdm.services.hub import Hub
from mdm.services.live.frames import Frames, decoded
from mdm.services.matching.bulk import thread_pool
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.sliced import GrowingTables, SlicedTable

_MODELS_AT_ONCE = 2
"""A plan compares two models, so it needs twice the room of a match."""


@dataclass(frozen=True)
class StoredRecords:
    ids: pl.DataFrame
    """`_record_id` and `_entity_id`, by row."""
    table: SlicedTable
    """A records frame, less `_entity_id`."""
    room: Room

    @classmethod
    def read(cls, hub: Hub, frames: Frames, *models: FrozenModel) -> list[Self]:
        """For each model, the same rows. A slice is decoded while the next is read."""
        shapes = {str(model.record_type): model for model in models}
        growing = GrowingTables(hub.config.operations.budget, hub.work, partial(_size, models))
        ids = list[pl.DataFrame]()

        def add(rows: pl.DataFrame) -> None:
            ids.append(rows.select(_record_id="record_id", _entity_id="entity_id"))
            for shape, model in shapes.items():
                growing.add(shape, decoded(rows, model).drop("_entity_id"))

        with thread_pool(1) as beside:
            adding = beside.submit(lambda: None)
            for rows in frames.slices("active"):
                adding.result()
                adding = beside.submit(add, rows)
            adding.result()
        places = pl.concat(ids, rechunk=True)
        return [cls(places, growing.tables[str(model.record_type)], growing.room) for model in models]

    def __len__(self) -> int:
        return self.ids.height

    @property
    def fit(self) -> bool:
        return len(self) <= self.room.records

    def whole(self) -> pl.DataFrame:
        return self.table.whole.with_columns(self.ids["_entity_id"])

    def at(self, rows: pl.Series) -> pl.DataFrame:
        """`rows` are in order."""
        if len(rows) == len(self):
            return self.whole()
        return self.table.at(rows.to_numpy()).with_columns(self.ids["_entity_id"].gather(rows))

    def among(self, record_ids: pl.Series) -> pl.DataFrame:
        return self.at(self.ids["_record_id"].is_in(record_ids.implode()).arg_true())

    def select(self, names: Sequence[str]) -> Self:
        return replace(self, table=self.table.select(names))

    def slices(self) -> Iterator[pl.DataFrame]:
        return self.table.regrouped(self.room.records)

    def partitions(self, groups: pl.Series) -> list[pl.Series]:
        """Rows that fit together, with each entity whole. `groups` numbers the rows that must also stay together."""
        rows = self.ids.with_columns(group=groups).with_row_index("row")
        if self.fit:
            return [rows["row"]]
        first = pl.min("row").over(pl.coalesce(-1 - pl.col("group"), "_entity_id"))
        rows = rows.select("row", partition=first // self.room.records)
        return [part["row"] for part in rows.partition_by("partition")]

    def in_entities(self, entities: pl.Series) -> Self:
        return replace(self, ids=self.ids.with_columns(_entity_id=entities))

    def updated(self, values: pl.DataFrame) -> Self:
        """With other values for the `_record_id`s in `values`."""
        table = SlicedTable(self.table.schema, self.table.shelf)
        for records in self.slices():
            table.add(records.update(values, on="_record_id"))
        return replace(self, table=table)


def _size(models: Sequence[FrozenModel], shapes: Collection[SlicedTable]) -> tuple[int, int]:
    """Each table has the same records."""
    records = max(map(len, shapes))
    texts = max(bytes_for_texts(records, model.spec.attributes) for model in models)
    return records, _MODELS_AT_ONCE * max(table.working for table in shapes) + texts
