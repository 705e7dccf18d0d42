"""One entity type's part of the index as frames, with its records' values decoded."""

from functools import partial

import polars as pl

from mdm.model.entity_type import EntityType
from mdm.quality.mapping import value_schema
from mdm.services.matching.bulk import thread_pool
from mdm.services.matching.frozen_model import FrozenModel
from mdm.store.index_frames import IndexFrames

_DECODED_AT_ONCE = 50_000
_IDS = {name: f"_{name}" for name in ("record_id", "entity_id", "received_at")}


class Frames(IndexFrames):
    def records(self, *models: FrozenModel, status: str = "active") -> list[pl.DataFrame]:
        """All of them, as each model takes them. A slice is decoded while the next is read."""
        shapes = {str(model.record_type): model for model in models}
        with thread_pool() as pool:
            parts = [
                {shape: pool.submit(_decoded, rows, model) for shape, model in shapes.items()}
                for rows in self.slices(status)
            ]
            found = {shape: pl.concat(part[shape].result() for part in parts) for shape in shapes}
        return [found[str(model.record_type)] for model in models]


def values_of(rows: pl.DataFrame, entity: EntityType) -> pl.DataFrame:
    return rows["data"].str.json_decode(pl.Struct(value_schema(entity))).struct.unnest()


def decoded(rows: pl.DataFrame, model: FrozenModel) -> pl.DataFrame:
    """A records frame, as `FrozenModel` takes it."""
    with thread_pool() as pool:  # Decoding JSON uses one core.
        return pl.concat(pool.map(partial(_decoded, model=model), list(rows.iter_slices(_DECODED_AT_ONCE)) or [rows]))


def _decoded(rows: pl.DataFrame, model: FrozenModel) -> pl.DataFrame:
    return rows.drop("data").rename(_IDS).hstack(values_of(rows, model.spec))
