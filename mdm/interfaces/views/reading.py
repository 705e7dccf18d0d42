"""Reading a view: a few entities by index, or all of them a frame at a time. Each is a flat row, already masked."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import polars as pl
from sqlalchemy import ColumnElement, Connection, Double, Select, Text, literal_column, select

from mdm.model.plain_values import DATES
from mdm.model.views import type_of
from mdm.services.access.masks import MASK
from mdm.services.views.columns import RECORDS, Columns
from mdm.services.views.definition import Lens
from mdm.store import schema
from mdm.store.database import Database, frame_schema
from mdm.store.families import survivor_of
from mdm.store.live_queries import ENTITIES_BY_EUID, fetch
from mdm.store.view_sql import ViewSql

Row = dict[str, Any]

ENTITIES, _GOLDEN = schema.entities.alias("e"), schema.golden_records.alias("g")
ENTITY_ID = "_mdm_entity_id"
FRAME_ROWS = 50_000


def lasting_euid(connection: Connection, euid: str) -> str:
    """The survivor of a retired EUID. Any other text comes back as it is."""
    found = fetch(connection, ENTITIES_BY_EUID, [euid := euid.replace("\0", "")])
    return str(survivor_of(connection, found[0]).euid) if found else euid


class ViewReader:
    """For one transaction. Conditions are on `ENTITIES`."""

    def __init__(self, database: Database, connection: Connection, lens: Lens) -> None:
        self._database, self.connection, self.lens = database, connection, lens

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.connection, self.lens)

    def rows(self, *conditions: ColumnElement[bool], limit: int) -> dict[int, Row]:
        """By entity id, in order of EUID."""
        query = self.query(*conditions).order_by(ENTITIES.c.euid).limit(limit)
        found = self.connection.execute(query)
        rows = {entity: {"euid": euid, **self.lens.shape(golden)} for entity, euid, golden in found}
        if self.lens.systems and rows:
            for row in rows.values():
                row[RECORDS] = []
            for entity, system, local_id in self.connection.execute(
                self._records(schema.records.c.entity_id.in_(rows))
            ):
                rows[entity][RECORDS].append({"system": system, "local_id": local_id})
        return rows

    def frames(self) -> Iterator[pl.DataFrame]:
        """With `columns.schema`: values are as they came."""
        return (frame.drop(ENTITY_ID) for frame in self._frames((), list(self.columns.schema), []))

    def typed_frames(self, names: Collection[str], *conditions: ColumnElement[bool]) -> Iterator[pl.DataFrame]:
        """At least one, with `ENTITY_ID`, `euid` and the named columns. A date or number has its text beside it."""
        chosen = [name for name in self.columns.schema if name in names or name == "euid"]
        return self._frames(conditions, chosen, [name for name in chosen if self.columns.is_typed(name)])

    def query(self, *conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
        own, where = ENTITIES.c, self.lens.view.where
        query = select(own.entity_id.label(ENTITY_ID), own.euid, _GOLDEN.c.data.label("_mdm_data"))
        query = query.join_from(ENTITIES, _GOLDEN, own.entity_id == _GOLDEN.c.entity_id)
        query = query.where(own.entity_type == self.lens.entity_type, own.status == "active", *conditions)
        admitted = ViewSql(self.connection.dialect.name).condition(where, self.lens.spec)
        return query.where(literal_column(admitted)) if where else query

    def _frames(
        self, conditions: Collection[ColumnElement[bool]], names: list[str], typed: list[str]
    ) -> Iterator[pl.DataFrame]:
        columns, sql = self.columns, self.columns.sql
        dates = {name for name in typed if type_of(self.lens.spec, name) in DATES}
        values = [
            literal_column(columns.typed(name, sql.member(sql.golden, name)), Text if name in dates else Double).label(
                f"_mdm_{place}"
            )
            for place, name in enumerate(typed)
        ]
        query = self.query(*conditions).add_columns(*values).order_by(ENTITIES.c.entity_id).limit(FRAME_ROWS)
        golden = {name: kind for name, kind in columns.golden.items() if name in names}
        shown = [pl.col(ENTITY_ID), pl.col("euid")]
        for name in golden:
            value = self._shown(name, pl.col("_mdm_data").struct[name])
            if name in typed:
                own = pl.col(f"_mdm_{typed.index(name)}")
                shown.append((own.str.to_date("%F") if name in dates else own).alias(name))
            shown.append(value.alias(columns.text_column(name) if name in typed else name))
        if sql.postgresql:  # Compiling a filter costs more than it saves, for each frame.
            self.connection.exec_driver_sql("SET LOCAL jit = off")
        last = 0
        while True:
            following = query.where(ENTITIES.c.entity_id > last, _GOLDEN.c.entity_id > last)
            # A load locks the tables of an empty index.
            frame = self._database.frame(self.connection, following) if columns.model else _empty(following)
            decoded = [pl.col("_mdm_data").str.json_decode(pl.Struct(golden))] if golden else []
            frame = frame.with_columns(decoded).select(shown)
            yield self._with_records(frame) if self.lens.systems and RECORDS in names else frame
            if frame.height < FRAME_ROWS:
                return
            last = frame[ENTITY_ID][-1]

    def _shown(self, name: str, value: pl.Expr) -> pl.Expr:
        """As `Lens.shape` does for one entity."""
        masked = self.lens.masked
        if parts := self.lens.members[name]:
            row = [_masked(pl.element().struct[part]).alias(part) for part in parts if f"{name}.{part}" in masked]
            return (value.list.eval(pl.element().struct.with_fields(row)) if row else value).fill_null([])
        if name not in masked:
            return value
        return (
            value.list.eval(pl.element().fill_null("").str.replace("(?s)^.*", MASK))
            if self.columns.is_list(name)
            else _masked(value)
        )

    def _with_records(self, frame: pl.DataFrame) -> pl.DataFrame:
        ids, entity = frame[ENTITY_ID], schema.records.c.entity_id
        query = self._records(entity.in_(ids.to_list()) if ids.len() < 1000 else entity.between(ids[0], ids[-1]))
        records = self._database.frame(self.connection, query) if frame.height else _empty(query)
        lists = records.group_by(pl.col("entity_id").alias(ENTITY_ID)).agg(
            pl.struct("system", "local_id").alias(RECORDS)
        )
        return frame.join(lists, on=ENTITY_ID, how="left", maintain_order="left").with_columns(
            pl.col(RECORDS).fill_null([])
        )

    def _records(self, condition: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
        own = schema.records.c
        query = select(own.entity_id, own.system, own.local_id).order_by(own.entity_id, own.record_id)
        # As an expression, the system cannot tempt the planner to read all of its records by their index.
        return query.where(condition, own.status == "active", (own.system + "").in_(self.lens.systems))


def _masked(text: pl.Expr) -> pl.Expr:
    return pl.when(text != "").then(pl.lit(MASK)).otherwise(text)


def _empty(query: Select[Any]) -> pl.DataFrame:
    return frame_schema(query).to_frame()
