"""The whole index at one moment, as frames."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import polars as pl

from mdm.model.memory import Budget
from mdm.services.matching.frozen_model import FrozenModel
from mdm.store import schema
from mdm.store.database import Connection, Database, Table
from mdm.store.rows import select_rows

SLICE_RECORDS = 1_000_000
"""Larger slices are no quicker."""
_PER_RECORD = 4000
"""The bytes that making a record's keys and golden values takes."""


@dataclass
class Snapshot:
    database: Database
    connection: Connection
    models: list[FrozenModel]
    budget: Budget
    _last: tuple[tuple[int, dict[str, range]], pl.DataFrame] | None = None

    def read(self, table: Table, *columns: str, **wanted: Any) -> pl.DataFrame:
        return self.database.frame(self.connection, select_rows(table, *columns, **wanted))

    @cached_property
    def entities(self) -> pl.DataFrame:
        return self.read(schema.entities, "entity_id", "entity_type", "euid", "status", "survivor_id")

    @cached_property
    def members(self) -> pl.DataFrame:
        """The active records, without their values."""
        columns = "record_id", "entity_id", "entity_type", "system"
        return self.read(schema.records, *columns, status="active")

    @cached_property
    def judged(self) -> pl.DataFrame:
        """Each record of each judgement that holds."""
        holding = self.read(schema.judgements, "judgement_id", "verdict", ended_by=None)
        return holding.join(self.read(schema.judged_records, "judgement_id", "record_id", "side"), on="judgement_id")

    @cached_property
    def locks(self) -> pl.DataFrame:
        columns = "lock_id", "entity_id", "field_group", "record_id", "data"
        return self.read(schema.locks, *columns, ended_by=None)

    @property
    def room(self) -> int:
        """The most records that a slice may have."""
        return min(SLICE_RECORDS, self.budget.at_once(_PER_RECORD, self.members.height))

    def slices(self, model: FrozenModel, by: str = "entity_id") -> Iterator[tuple[range, pl.DataFrame]]:
        """A range of entity ids, or of record ids, with its active records as `FrozenModel` takes them."""
        ids = self.members.filter(entity_type=model.entity_type)[by].drop_nulls().sort()
        lows = ids.gather_every(self.room).unique(maintain_order=True).to_list()
        for span in starmap(range, pairwise([*lows, ids[-1] + 1] if lows else [])):
            yield span, self._records(model, {by: span} if len(lows) > 1 else {})

    def _records(self, model: FrozenModel, part: dict[str, range]) -> pl.DataFrame:
        # An index of one slice is read and decoded once, however many invariants ask.
        if self._last is None or self._last[0] != (model.model_id, part):
            wanted = {"status": "active", "entity_type": model.entity_type, **part}
            columns = "record_id", "entity_id", "received_at", "system", "local_id", "updated_at", "data"
            rows = self.read(schema.records, *columns, **wanted).sort("record_id")
            rows = rows.rename({"record_id": "_record_id", "entity_id": "_entity_id", "received_at": "_received_at"})
            values = rows["data"].str.json_decode(model.record_type).struct.unnest()
            self._last = (model.model_id, part), rows.drop("data").hstack(values)
        return self._last[1]


def fault(ids: pl.Series, problem: str) -> Iterator[str]:
    """Nothing, if no row is at fault."""
    if count := len(ids := ids.unique().sort()):
        yield f"{problem}: {count:,} ({ids.name} {', '.join(map(str, ids[:5]))}{', ...' * (count > 5)})"


def differing(expected: pl.DataFrame, stored: pl.DataFrame, key: list[str], documents: list[str]) -> pl.DataFrame:
    """The keys of the expected rows that are not stored. JSON may be spaced and ordered in any way."""
    suspects = expected.join(stored, on=key + documents, how="anti", nulls_equal=True)
    suspects = suspects.join(stored, on=key, how="left", nulls_equal=True)
    same = [
        bool(documents) and all(_read(row[name]) == _read(row[f"{name}_right"] or "0") for name in documents)
        for row in suspects.iter_rows(named=True)
    ]
    return suspects.filter(~pl.Series(same, dtype=pl.Boolean)).select(key)


def _read(document: str) -> object:
    """An empty value need not be stored, so that a new field rewrites no row."""
    return json.loads(
        document, object_pairs_hook=lambda pairs: {name: value for name, value in pairs if value is not None}
    )
