"""One entity type's records, reviews and decisions, as frames. JSON comes as text."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
from sqlalchemy import Column, ColumnElement, Connection, Integer, Select, Table, func, literal_column, select

from mdm.store import schema
from mdm.store.change_set import insert
from mdm.store.database import Database, frame_schema
from mdm.store.live_queries import as_text, fetch
from mdm.store.live_rows import DuplicateRow
from mdm.store.statements import among

PRESENT = ("active", "inactive")
SCORE = ["weight", "probability", "reason", "model_id"]
_MOST_LOOKUPS = 50_000
_SLICE = 25_000
_IDS_PER_TEXT = 1_000_000
_KEYS_AT_ONCE = 200_000

_records, _entities = schema.records.c, schema.entities.c
_reviews, _matches = schema.potential_duplicates.c, schema.assumed_matches.c


@dataclass(frozen=True)
class IndexFrames:
    database: Database
    connection: Connection
    entity_type: str

    def read(self, query: Select[Any], column: Column[Any] | None = None, wanted: Collection[Any] = ()) -> pl.DataFrame:
        """A query's rows; given a column, only those that have a wanted value in it."""
        if column is None:
            return self.database.frame(self.connection, query)
        if len(wanted) > _MOST_LOOKUPS:
            return self.read(query).filter(pl.col(column.name).is_in(list(wanted)))
        columns = query.selected_columns
        times = {name: pl.Datetime("us", "UTC") for name, c in columns.items() if isinstance(c.type, schema.Instant)}
        rows = fetch(self.connection, query.with_only_columns(*as_text(*columns)).where(among(column)), list(wanted))
        return pl.DataFrame(list(map(tuple, rows)), {**frame_schema(query), **times}, orient="row")

    def rows(self, record_ids: Collection[int]) -> pl.DataFrame:
        """Of those that are active."""
        return self.read(self._rows("active"), _records.record_id, record_ids)

    def slices(self, status: str) -> Iterator[pl.DataFrame]:
        """All the records of that status, in one frame or more."""
        low, high = self.connection.execute(select(func.min(_records.record_id), func.max(_records.record_id))).one()
        for start in range(low or 0, (high or 0) + 1, _SLICE):
            yield self.read(self._rows(status).where(_records.record_id.between(start, start + _SLICE - 1)))

    def places(self, record_ids: Collection[int]) -> pl.DataFrame:
        """`record_id` and `entity_id` of those that are active."""
        query = select(_records.record_id, _records.entity_id).where(*self._of(None, ["active"]))
        return self.read(query, _records.record_id, record_ids)

    def entities_of(self, record_ids: Collection[int]) -> set[int]:
        query = select(_records.record_id, _records.entity_id).where(*self._of(None, ()))
        return set(self.read(query, _records.record_id, record_ids)["entity_id"].drop_nulls())

    def euids(self, entity_ids: Collection[int]) -> dict[int, str]:
        """Of those that are of this entity type."""
        query = select(_entities.entity_id, _entities.euid).where(_entities.entity_type == self.entity_type)
        return dict(self.read(query, _entities.entity_id, entity_ids).iter_rows())

    def count_records(self, system: str | None, at_most: int | None = None, statuses: Collection[str] = PRESENT) -> int:
        return self._count(select(_records.record_id).where(*self._of(system, statuses)).limit(at_most))

    def count_entities(self, at_most: int | None) -> int:
        query = select(_entities.entity_id).where(_entities.entity_type == self.entity_type)
        return self._count(query.where(_entities.status != "retired").limit(at_most))

    def holds(self, system: str, statuses: Collection[str] = PRESENT) -> bool:
        return self.count_records(system, 1, statuses) > 0

    def record_ids(self, system: str, statuses: Collection[str]) -> list[int]:
        return self.read(select(_records.record_id).where(*self._of(system, statuses)))["record_id"].to_list()

    def local_ids(self, system: str) -> pl.Series:
        """Fetched as a few long texts, which costs far less than a row each. No local id holds a line break."""
        query = select(func.aggregate_strings(_records.local_id, "\n")).where(*self._of(system, PRESENT))
        query = query.group_by(_records.record_id // literal_column(str(_IDS_PER_TEXT), Integer))
        return pl.Series(self.connection.scalars(query).all(), dtype=pl.String).str.split("\n").explode().drop_nulls()

    def named(self, system: str, local_ids: Collection[str]) -> pl.DataFrame:
        """The records of any status, each with the `kind` of the transaction that wrote it."""
        columns = _records["local_id", "record_id", "status", "updated_at", "received_at", "confirmed_at", "data"]
        query = select(*columns, schema.transactions.c.kind).join(schema.transactions)
        return self.read(query.where(*self._of(system, ())), _records.local_id, local_ids)

    def reviews(self, status: str = "open") -> pl.DataFrame:
        query = select(*_reviews).where(_reviews.status == status, _reviews.entity_type == self.entity_type)
        return self.read(query).sort("duplicate_id")

    def open_reviews(self) -> list[DuplicateRow]:
        return [DuplicateRow(**row) for row in self.reviews().iter_rows(named=True)]

    def inherited(self) -> pl.DataFrame:
        """The links kept from an older index, which no model made."""
        query = select(_matches.record_id, _matches.partner_id)
        return self.read(query.where(_matches.weight.is_(None), _matches.ended_by.is_(None)))

    @cached_property
    def judged(self) -> pl.DataFrame:
        """Each record of each judgement that holds, of any entity type."""
        query = select(*schema.judged_records.c, schema.judgements.c.verdict).join(schema.judgements)
        return self.read(query.where(schema.judgements.c.ended_by.is_(None)))

    @cached_property
    def locks(self) -> pl.DataFrame:
        columns = schema.locks.c["lock_id", "entity_id", "field_group", "record_id", "data"]
        return self.read(select(*columns).where(schema.locks.c.ended_by.is_(None)))

    def replace_keys(self, dropped: Iterable[pl.DataFrame], added: Iterable[pl.DataFrame]) -> None:
        backend, connection = self.database.backend, self.connection
        with backend.using_indexes(connection), backend.appending(connection):
            for part in (part for rows in dropped for part in rows.iter_slices(_KEYS_AT_ONCE)):
                backend.drop_keys(connection, part.rows())
            for rows in added:
                self.add(schema.record_keys, rows)

    def add(self, table: Table, rows: pl.DataFrame) -> None:
        insert(self.connection, self.database.backend, table, rows)

    def drop_child_rows(self, children: Collection[str]) -> None:
        table, record_ids = schema.child_rows, select(_records.record_id).where(*self._of(None, ()))
        self.connection.execute(table.delete().where(table.c.child.in_(children), table.c.record_id.in_(record_ids)))

    def versions(self) -> pl.DataFrame:
        """`record_id` and `transaction_id` of the active records."""
        return self.read(select(_records.record_id, _records.transaction_id).where(*self._of(None, ["active"])))

    def drop_derived(self, table: Table) -> None:
        """In a table with rows for each version of a record, those of the present versions."""
        present = select(_records.record_id).where(
            _records.record_id == table.c.record_id, _records.transaction_id == table.c.transaction_id
        )
        self.connection.execute(table.delete().where(present.where(*self._of(None, ())).exists()))

    def _of(self, system: str | None, statuses: Collection[str]) -> Iterator[ColumnElement[bool]]:
        """With no system or no statuses, of any."""
        yield _records.entity_type == self.entity_type
        if system is not None:
            yield _records.system == system
        if statuses:
            yield _records.status.in_(statuses)

    def _rows(self, status: str) -> Select[Any]:
        query = select(*_records["record_id", "entity_id", "received_at", "system", "local_id", "updated_at", "data"])
        return query.where(*self._of(None, [status]))

    def _count(self, query: Select[Any]) -> int:
        return self.connection.scalar(select(func.count()).select_from(query.subquery())) or 0
