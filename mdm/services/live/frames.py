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
    def records(self, model: FrozenModel, status: str = "active") -> pl.DataFrame:
        """All of them, as the model takes them. A slice is decoded while the next is read."""
        with thread_pool() as pool:
            return pl.concat(pool.map(partial(_decoded, model=model), self.slices(status)))


def values_of(rows: pl.DataFrame, entity: EntityType) -> pl.DataFrame:
    return rows["data"].str.json_decode(pl.Struct(value_schema(entity))).struct.unnest()


def decoded(rows: pl.DataFrame, model: FrozenModel) -> pl.DataFrame:
    """A records frame, as `FrozenModel` takes it."""
    with thread_pool() as pool:  # Decoding JSON uses one core.
        return pl.concat(pool.map(partial(_decoded, model=model), list(rows.iter_slices(_DECODED_AT_ONCE)) or [rows]))


def _decoded(rows: pl.DataFrame, model: FrozenModel) -> pl.DataFrame:
    return rows.drop("data").rename(_IDS).hstack(values_of(rows, model.spec))
