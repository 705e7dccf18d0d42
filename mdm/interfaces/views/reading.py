"""Reading a view: a few entities by index, or all of them a frame at a time. Each is a flat row, already masked."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from mdm.model.plain_values import DATES
from mdm.model.views import type_of
from mdm.services.access.masks import MASK
from mdm.services.relationships.graph import Graph
from mdm.services.relationships.relations import Relations
from mdm.services.views.columns import RECORDS, RELATIONSHIPS, Columns
from mdm.services.views.definition import Lens
from mdm.services.views.links import SHOWN, outgoing_links, shown_relations
from mdm.store.database import Connection, Database, Query, frame_schema
from mdm.store.entities import entity_with, survivor_of
from mdm.store.view_rows import (
    ENTITY_ID,
    VALUES,
    by_euid,
    by_number,
    shown_records,
    view_entities,
    with_typed,
    without_compiling,
)
from mdm.store.view_sql import ViewSql

Row = dict[str, Any]

FRAME_ROWS = 50_000


def lasting_euid(connection: Connection, euid: str) -> str:
    """The survivor of a retired EUID. Any other text comes back as it is."""
    found = entity_with(connection, euid := euid.replace("\0", ""))
    return str(survivor_of(connection, found).euid) if found else euid


class ViewReader:
    """For one transaction. Entities are `wanted` by `entity_id` or `euid`, as in `store.rows`."""

    def __init__(
        self, database: Database, connection: Connection, lens: Lens, relations: Relations | None = None
    ) -> None:
        """With `relations`, its rows have the links that the view lists."""
        self._database, self.connection, self.lens, self._relations = database, connection, lens, relations

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.connection, self.lens)

    def rows(self, *, limit: int, after: str | None = None, **wanted: Any) -> dict[int, Row]:
        """By entity id, in order of EUID."""
        found = by_euid(self.connection, self._query(wanted), after, limit)
        rows = {entity: {"euid": euid, **self.lens.shape(golden)} for entity, euid, golden in found}
        if self.lens.systems and rows:
            for row in rows.values():
                row[RECORDS] = []
            for entity, system, local_id in self.connection.execute(shown_records(rows, self.lens.systems)):
                rows[entity][RECORDS].append({"system": system, "local_id": local_id})
        if self._links:
            for entity, links in outgoing_links(self._links, self.lens, self.lens.view.relations, rows).items():
                rows[entity][RELATIONSHIPS] = links
        return rows

    @cached_property
    def schema(self) -> pl.Schema:
        """Of a file."""
        if not self._links:
            return self.columns.schema
        shown = shown_relations(self._links.relations, self.lens, self.lens.view.relations)
        attributes = dict.fromkeys((name for names in shown.values() for name in names), pl.String)
        link = dict.fromkeys(SHOWN, pl.String) | ({"attributes": pl.Struct(attributes)} if attributes else {})
        return pl.Schema({**self.columns.schema, RELATIONSHIPS: pl.List(pl.Struct(link))})

    def frames(self) -> Iterator[pl.DataFrame]:
        """With `schema`: values are as they came."""
        for frame in self._frames({}, list(self.columns.schema), []):
            if self._links:
                links = outgoing_links(self._links, self.lens, self.lens.view.relations, frame[ENTITY_ID].to_list())
                yield frame.drop(ENTITY_ID).with_columns(
                    pl.Series(RELATIONSHIPS, list(links.values()), self.schema[RELATIONSHIPS])
                )
            else:
                yield frame.drop(ENTITY_ID)

    @cached_property
    def _links(self) -> Graph | None:
        return Graph.at(self.connection, self._relations) if self._relations and self.lens.view.relations else None

    def typed_frames(self, names: Collection[str], **wanted: Any) -> Iterator[pl.DataFrame]:
        """At least one, with `ENTITY_ID`, `euid` and the named columns. A date or number has its text beside it."""
        chosen = [name for name in self.columns.schema if name in names or name == "euid"]
        return self._frames(wanted, chosen, [name for name in chosen if self.columns.is_typed(name)])

    def _query(self, wanted: Mapping[str, Any]) -> Query:
        where = self.lens.view.where
        admitted = ViewSql(self.connection.dialect.name).condition(where, self.lens.spec) if where else None
        return view_entities(self.lens.entity_type, admitted, wanted)

    def _frames(self, wanted: Mapping[str, Any], names: list[str], typed: list[str]) -> Iterator[pl.DataFrame]:
        columns, sql = self.columns, self.columns.sql
        dates = {name for name in typed if type_of(self.lens.spec, name) in DATES}
        values = [(columns.typed(name, sql.member(sql.golden, name)), name in dates) for name in typed]
        query = with_typed(self._query(wanted), values)
        golden = {name: kind for name, kind in columns.golden.items() if name in names}
        shown = [pl.col(ENTITY_ID), pl.col("euid")]
        for name in golden:
            value = self._shown(name, pl.col(VALUES).struct[name])
            if name in typed:
                column = pl.col(f"_mdm_{typed.index(name)}")
                shown.append((column.str.to_date("%F") if name in dates else column).alias(name))
            shown.append(value.alias(columns.text_column(name) if name in typed else name))
        without_compiling(self.connection)
        last = 0
        while True:
            following = by_number(query, last, FRAME_ROWS)
            # A load locks the tables of an empty index.
            frame = self._database.frame(self.connection, following) if columns.model else _empty(following)
            decoded = [pl.col(VALUES).str.json_decode(pl.Struct(golden))] if golden else []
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
        ids = frame[ENTITY_ID]
        query = shown_records(ids.to_list() if ids.len() < 1000 else range(ids[0], ids[-1] + 1), self.lens.systems)
        records = self._database.frame(self.connection, query) if frame.height else _empty(query)
        lists = records.group_by(pl.col("entity_id").alias(ENTITY_ID)).agg(
            pl.struct("system", "local_id").alias(RECORDS)
        )
        return frame.join(lists, on=ENTITY_ID, how="left", maintain_order="left").with_columns(
            pl.col(RECORDS).fill_null([])
        )


def _masked(text: pl.Expr) -> pl.Expr:
    return pl.when(text != "").then(pl.lit(MASK)).otherwise(text)


def _empty(query: Query) -> pl.DataFrame:
    return frame_schema(query).to_frame()
