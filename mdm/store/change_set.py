"""A change set, and the one commit that writes transactions, events, counters and membership after the load."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import polars as pl
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Table, select

from mdm.store import schema
from mdm.store.backend import Backend
from mdm.store.counters import COUNTED, Counters, Issued, write_counters
from mdm.store.prepared import run
from mdm.store.statements import among

Rows = Sequence[Sequence[Any]] | pl.DataFrame
"""Whole rows in the order of their table's columns, or a frame that may lack the nullable ones. JSON is text."""

_FEW_ROWS, _MANY_ROWS = 2000, 300_000
_COPIED_AT_ONCE = 100_000

_golden, _children = schema.golden_records, schema.child_rows
_KEEP_GOLDEN = schema.golden_versions.insert().from_select(
    _golden.columns.keys(), select(_golden).where(among(_golden.c.entity_id))
)
_DROP_GOLDEN = _golden.delete().where(among(_golden.c.entity_id))
_DROP_CHILDREN = _children.delete().where(among(_children.c.record_id))
_REFERRING = {
    "entity_id": ("entity_a", "entity_b", "other_id", "set_on"),
    "record_id": ("record_a", "record_b", "partner_id"),
    "transaction_id": ("ended_by",),
    "event_id": ("first_event", "last_event"),
}
_KEY_OF = {column: key for key, columns in _REFERRING.items() for column in columns}


@dataclass
class ChangeSet:
    """All that some transactions write. New rows are numbered on from `start`, without gaps."""

    start: Issued
    added: dict[Table, Rows] = field(default_factory=dict)
    replaced: dict[Table, Rows] = field(default_factory=dict)
    pending: list[Future[Mapping[Table, Rows]]] = field(default_factory=list)
    """More rows to add, which another thread works out while the database takes the rest."""
    old_golden: list[int] = field(default_factory=list)
    """The entities whose stored golden record passes into history."""
    old_children: list[int] = field(default_factory=list)
    old_keys: list[tuple[int, int, int]] = field(default_factory=list)
    later_generic: dict[int, str] = field(default_factory=dict)
    """By model, all the values that have become generic, if there are new ones."""

    @property
    def counters(self) -> Counters:
        """As the commit leaves them."""
        return Counters(
            **{name: last + len(self.added.get(COUNTED[name], ())) for name, last in self.start.counters},
        )

    def renumber(self, now: Issued, euid_of: Callable[[int], str]) -> None:
        """Moves its new numbers past those that other writers have issued since it was worked out."""
        for part in self.pending:
            self.added |= part.result()
        for tables in (self.added, self.replaced):
            for table, rows in tables.items():
                tables[table] = _renumbered(table, rows, self.start, now, euid_of)
        self.start, self.pending = now, []


def commit(connection: Connection, backend: Backend, changes: ChangeSet) -> None:
    """Inside the caller's database transaction, which has locked the counters and finds them at `changes.start`."""
    # Never before the last commit, or a clock that was set back would disorder the view as of a time.
    now = max(filter(None, (datetime.now(UTC), changes.start.committed_at)))
    with _mechanism(connection, backend, sum(map(len, (*changes.added.values(), *changes.replaced.values())))):
        if changes.old_golden:
            run(connection, _KEEP_GOLDEN, wanted=changes.old_golden)
            run(connection, _DROP_GOLDEN, wanted=changes.old_golden)
        if changes.old_children:
            run(connection, _DROP_CHILDREN, wanted=changes.old_children)
        for model_id, values in changes.later_generic.items():
            connection.execute(schema.models.update().filter_by(model_id=model_id).values(later_generic=values))
        if changes.old_keys:
            backend.drop_keys(connection, changes.old_keys)
        for table in schema.INDEX_TABLES:
            if len(rows := changes.added.get(table, ())):
                insert(connection, backend, table, _dated(rows, now) if table is schema.transactions else rows)
            if len(rows := changes.replaced.get(table, ())):
                backend.write_rows(connection, table, _listed(rows), True)
        for part in changes.pending:
            for table, rows in part.result().items():
                insert(connection, backend, table, rows)
        if (counters := changes.counters) != changes.start.counters:
            write_counters(connection, counters)


def insert(connection: Connection, backend: Backend, table: Table, rows: Rows) -> None:
    if not len(rows):
        return
    if isinstance(rows, pl.DataFrame):
        rows = rows.with_columns(pl.lit(None).alias(column.name) for column in table.columns if column.name not in rows)
        if rows.height >= _FEW_ROWS:
            backend.copy_in(connection, table, rows.iter_slices(_COPIED_AT_ONCE))
            return
        rows = rows.select(table.columns.keys()).rows()
    backend.write_rows(connection, table, rows, False)


def _mechanism(connection: Connection, backend: Backend, rows: int) -> AbstractContextManager[None]:
    if rows < _FEW_ROWS:
        return backend.in_one_trip(connection)
    return backend.appending(connection) if rows >= _MANY_ROWS else nullcontext()


def _listed(rows: Rows) -> Sequence[Sequence[Any]]:
    return rows.rows() if isinstance(rows, pl.DataFrame) else rows


def _dated(transactions: Rows, now: datetime) -> Rows:
    if isinstance(transactions, pl.DataFrame):
        return transactions.with_columns(committed_at=pl.lit(now))
    place = schema.transactions.columns.keys().index("committed_at")
    return [(*row[:place], now, *row[place + 1 :]) for row in transactions]


def _renumbered(table: Table, rows: Rows, start: Issued, now: Issued, euid_of: Callable[[int], str]) -> Rows:
    names, moved = table.columns.keys(), [list(row) for row in _listed(rows)]
    keys = _KEY_OF | {"survivor_id": "entity_id" if table is schema.entities else "record_id"}
    for place, name in enumerate(names):
        for row in moved if (key := keys.get(name, name)) in start.last else ():
            if name == "last_event":  # Of a transaction with no events, it is the one before.
                row[place] += now.last[key] - start.last[key]
            elif row[place]:
                row[place] = start.moved(key, row[place], now)
    for row in moved if table is schema.entities else ():
        if row[0] > now.last["entity_id"]:
            row[names.index("euid")] = euid_of(row[0])
    for row in moved if "origins" in names else ():
        origins = from_json(row[names.index("origins")])
        for origin in filter(None, origins.values()):
            origin["records"] = [number and start.moved("record_id", number, now) for number in origin["records"]]
        row[names.index("origins")] = to_json(origins).decode()
    return moved
