"""One entity type's part of the index, as frames."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl
from sqlalchemy import Column, Connection, Select, exists, func, select

from mdm.pipelines.sync.stored import PRESENT, Stored, values_of
from mdm.services.matching.bulk import thread_pool
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.snapshot import Snapshot
from mdm.store import schema
from mdm.store.database import Database

SCORE = ["weight", "probability", "reason", "model_id"]
_records, _reviews, _matches = schema.records.c, schema.potential_duplicates.c, schema.assumed_matches.c
_DECODED_AT_ONCE, _SLICES = 50_000, 16
_IDS = {name: f"_{name}" for name in ("record_id", "entity_id", "received_at")}


@dataclass(frozen=True)
class Frames:
    database: Database
    connection: Connection
    entity_type: str

    @cached_property
    def stored(self) -> Stored:
        return Stored(self.database, self.connection, self.entity_type, "")

    def read(self, query: Select[Any], column: Column[Any] | None = None, wanted: Collection[int] = ()) -> pl.DataFrame:
        return self.stored.read(query, column, list(wanted))

    def rows(self, record_ids: Collection[int], status: str = "active") -> pl.DataFrame:
        """With their values still as text."""
        return self.read(self._rows(status), _records.record_id, record_ids)

    def records(self, *models: FrozenModel, status: str = "active") -> list[pl.DataFrame]:
        """All of them, as each model takes them. A slice is decoded while the next is read."""
        low, high = self.connection.execute(select(func.min(_records.record_id), func.max(_records.record_id))).one()
        step = max(((high or 0) - (low or 0)) // _SLICES + 1, _DECODED_AT_ONCE)
        shapes = {str(own.record_type): own for own in models}
        with thread_pool() as pool:
            parts = []
            for start in range(low or 0, (high or 0) + 1, step):
                rows = self.read(self._rows(status).where(_records.record_id.between(start, start + step - 1)))
                parts.append({shape: pool.submit(_decoded, rows, own) for shape, own in shapes.items()})
            found = {shape: pl.concat(part[shape].result() for part in parts) for shape in shapes}
        return [found[str(own.record_type)] for own in models]

    def _rows(self, status: str) -> Select[Any]:
        query = select(*_records["record_id", "entity_id", "received_at", "system", "local_id", "updated_at", "data"])
        return query.where(_records.status == status, _records.entity_type == self.entity_type)

    def places(self, record_ids: Collection[int]) -> pl.DataFrame:
        """`record_id` and `entity_id` of those that are active."""
        query = select(_records.record_id, _records.entity_id)
        query = query.where(_records.status == "active", _records.entity_type == self.entity_type)
        return self.read(query, _records.record_id, record_ids)

    def entities_of(self, record_ids: Collection[int]) -> set[int]:
        query = select(_records.record_id, _records.entity_id).where(_records.entity_type == self.entity_type)
        return set(self.read(query, _records.record_id, record_ids)["entity_id"].drop_nulls())

    def holds(self, system: str) -> bool:
        own = _records.system == system, _records.entity_type == self.entity_type, _records.status.in_(PRESENT)
        return bool(self.connection.scalar(select(exists().where(*own))))

    def reviews(self, status: str = "open") -> pl.DataFrame:
        columns = _reviews["duplicate_id", "entity_a", "entity_b", "record_a", "record_b", "transaction_id", *SCORE]
        query = select(*columns).where(_reviews.status == status, _reviews.entity_type == self.entity_type)
        return self.read(query).sort("duplicate_id")

    def inherited(self) -> pl.DataFrame:
        """The links kept from an older index, which no model made."""
        query = select(_matches.record_id, _matches.partner_id)
        return self.read(query.where(_matches.weight.is_(None), _matches.ended_by.is_(None)))

    def euids(self, entity_ids: Collection[int]) -> dict[int, str]:
        own = schema.entities.c
        return dict(self.read(select(own.entity_id, own.euid), own.entity_id, entity_ids).iter_rows())

    @cached_property
    def judged(self) -> pl.DataFrame:
        return Snapshot(self.database, self.connection, []).judged

    @cached_property
    def locks(self) -> pl.DataFrame:
        return Snapshot(self.database, self.connection, []).locks


def decoded(rows: pl.DataFrame, model: FrozenModel) -> pl.DataFrame:
    """A records frame, as `FrozenModel` takes it."""
    with thread_pool() as pool:  # Decoding JSON uses one core.
        return pl.concat(pool.map(partial(_decoded, model=model), list(rows.iter_slices(_DECODED_AT_ONCE)) or [rows]))


def _decoded(rows: pl.DataFrame, model: FrozenModel) -> pl.DataFrame:
    return rows.drop("data").rename(_IDS).hstack(values_of(rows, model.spec))


def paired(reviews: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """The first review for each two places (the second column) of its records: `a`, the lower, and `b`."""
    for side in "ab":
        own = places.select(pl.nth(0).alias(f"record_{side}"), pl.nth(1).alias(side))
        reviews = reviews.join(own, on=f"record_{side}", maintain_order="left")
    in_order = pl.col("a") < pl.col("b")
    reviews = reviews.with_columns(
        pl.when(in_order).then(own).otherwise(other).alias(own)
        for pair in (("a", "b"), ("record_a", "record_b"))
        for own, other in (pair, pair[::-1])
    )
    return reviews.filter(pl.col("a") != pl.col("b")).unique(["a", "b"], keep="first", maintain_order=True)


def followed(stored: pl.DataFrame, wanted: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Open reviews, `paired`. One stays with its two entities if they are `wanted`, and else goes with its records."""
    ends = wanted.select("a", "b", "record_a", "record_b", entity_a="a", entity_b="b")
    same = stored.drop("record_a", "record_b").join(ends, on=["entity_a", "entity_b"], maintain_order="left")
    rest = paired(stored.join(same, on="duplicate_id", how="anti", maintain_order="left"), places)
    return pl.concat([same.select(rest.columns), rest]).unique(["a", "b"], keep="first", maintain_order=True)
