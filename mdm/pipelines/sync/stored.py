"""What the index holds of one system, and how fresh each record is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import polars as pl
from sqlalchemy import Column, ColumnElement, Connection, Integer, Select, Table, exists, func, literal_column, select

from mdm.cleansing.timestamps import TIME
from mdm.model.entity_type import EntityType
from mdm.quality.mapping import value_schema
from mdm.store import schema
from mdm.store.database import Database, frame_schema
from mdm.store.live_queries import as_text, fetch
from mdm.store.statements import among
from mdm.store.sync_runs import sync_runs

PRESENT = ("active", "inactive")
_UNSOURCED = ["apply", "rollback", "backout"]
"""These write a record without any new word from its source."""
_MOST_LOOKUPS = 50_000
_BATCH_ROWS = 100_000
_IDS_PER_TEXT = 1_000_000
_LONG_AGO = datetime(1, 1, 2, tzinfo=UTC)

_records = schema.records.c


@dataclass(frozen=True)
class Stored:
    database: Database
    connection: Connection
    entity_type: str
    system: str

    @property
    def _own(self) -> ColumnElement[bool]:
        return (_records.system == self.system) & (_records.entity_type == self.entity_type)

    def has_records(self) -> bool:
        return bool(self.connection.scalar(select(exists().where(self._own))))

    def local_ids(self) -> pl.Series:
        """Fetched as a few long texts, which costs far less than a row each. No local id holds a line break."""
        query = select(func.aggregate_strings(_records.local_id, "\n")).where(self._own, _records.status.in_(PRESENT))
        texts = self.connection.scalars(
            query.group_by(_records.record_id // literal_column(str(_IDS_PER_TEXT), Integer))
        )
        return pl.Series(texts.all(), dtype=pl.String).str.split("\n").explode().drop_nulls()

    def count_records(self, at_most: int | None) -> int:
        own = select(_records.record_id).where(self._own, _records.status.in_(PRESENT)).limit(at_most)
        return self.connection.scalar(select(func.count()).select_from(own.subquery())) or 0

    def count_entities(self, at_most: int | None) -> int:
        c = schema.entities.c
        own = select(c.entity_id).where(c.entity_type == self.entity_type, c.status != "retired").limit(at_most)
        return self.connection.scalar(select(func.count()).select_from(own.subquery())) or 0

    def look_up(self, local_ids: pl.Series, with_data: bool = False) -> pl.DataFrame:
        """Those that have a record of any status. `as_of` is the time of the newest word on each.

        That is when the API received it, or when the source that a sync read was taken. A sync is newer than the load.
        """
        names = ["local_id", "record_id", "status", "updated_at", "received_at", "confirmed_at", *["data"] * with_data]
        query = select(*(_records[name] for name in names), schema.transactions.c.kind)
        found = self.read(query.join(schema.transactions).where(self._own), _records.local_id, local_ids.to_list())
        is_old = pl.col("kind") == "load"
        if found["kind"].is_in(_UNSOURCED).any():
            own = schema.transactions.c
            loaded = self.connection.scalar(select(own.committed_at).order_by(own.transaction_id).limit(1))
            is_old |= pl.col("kind").is_in(_UNSOURCED) & (
                (pl.col("received_at") <= loaded) | (pl.col("status") == "deleted")
            )
        written = pl.when(is_old).then(_LONG_AGO).otherwise("received_at")
        taken = self._times_taken()
        times = [time.replace(taken) if taken else time for time in (written, pl.col("confirmed_at"))]
        return found.with_columns(as_of=pl.max_horizontal(times))

    def read(self, query: Select[Any], column: Column[Any] | None = None, wanted: Sequence[Any] = ()) -> pl.DataFrame:
        """A query's rows, with JSON as text; given a column, only those that have a wanted value in it."""
        if column is None:
            return self.database.frame(self.connection, query)
        if len(wanted) > _MOST_LOOKUPS:
            return self.read(query).filter(pl.col(column.name).is_in(wanted))
        columns = query.selected_columns
        times = {name: TIME for name, own in columns.items() if isinstance(own.type, schema.Instant)}
        rows = fetch(self.connection, query.with_only_columns(*as_text(*columns)).where(among(column)), wanted)
        return pl.DataFrame(list(map(tuple, rows)), {**frame_schema(query), **times}, orient="row")

    def copy_in(self, table: Table, rows: pl.DataFrame) -> None:
        if rows.height:
            rows = rows.with_columns(pl.lit(None).alias(own.name) for own in table.columns if own.name not in rows)
            self.database.backend.copy_in(self.connection, table, rows.iter_slices(_BATCH_ROWS))

    def _times_taken(self) -> Mapping[datetime, datetime]:
        """A run dates its writes with its start."""
        query = select(sync_runs.c.started_at, sync_runs.c.taken_at).where(sync_runs.c.taken_at.is_not(None))
        return {row.started_at: row.taken_at for row in self.connection.execute(query)}


def values_of(found: pl.DataFrame, entity: EntityType) -> pl.DataFrame:
    return found["data"].str.json_decode(pl.Struct(value_schema(entity))).struct.unnest()
