"""Matching a new system's records as their sync will, against the entities and reviews as a plan leaves them.

Where they do not all fit in memory, the new records go in turns, each with only the entities that it can reach.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from mdm.match.shelf import Shelf
from mdm.match.tallies import only_counting
from mdm.pipelines.rule_changes.intake import Arrival
from mdm.pipelines.rule_changes.reconciling import paired
from mdm.pipelines.rule_changes.stored import StoredRecords
from mdm.pipelines.sync.new_system import conventions_with
from mdm.services.hub import Hub
from mdm.services.live.bulk_linking import link_in_bulk
from mdm.services.live.candidates import NEIGHBOURS
from mdm.services.live.rules import Rules
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.sliced import SlicedTable
from mdm.store.counters import Counters
from mdm.store.index_frames import SCORE
from mdm.store.live_rows import DuplicateRow

_TIMES_A_MATCH = 2
"""Linking takes so many times the memory of matching the same records."""
_LEAST_TURN = 100
_KEYS = pl.Schema({"key": pl.Int64(), "record_id": pl.Int32()})


def rehearse(
    arrival: Arrival, hub: Hub, model: FrozenModel, stored: StoredRecords, new: SlicedTable, reviews: pl.DataFrame,
    judged: pl.DataFrame,
) -> None:  # fmt: skip
    """Fills in what the `arrival` would lead to."""
    rules = Rules(hub, model)
    body = rules.matcher.model.model_copy(update={"conventions": conventions_with(rules, hub.config, new)})
    # The parts that the plan splits off have negative numbers.
    stored = stored.in_entities(stored.ids["_entity_id"].rank("dense").cast(pl.Int64))
    index = _Rehearsal(Rules(hub, replace(model, body=body.model_dump_json())), stored, new, reviews, judged)
    before, reviewed, count = index.last, len(index.reviews), len(stored) + len(new)
    each = _TIMES_A_MATCH * (stored.table.working + new.working) // count
    if count <= (room := hub.config.operations.budget.at_once(each, count)):
        index.add(stored.whole(), new.whole, index.reviews)
    else:
        index.add_in_turns(room, Shelf(True, hub.work))
    entities = index.places["_entity_id"].tail(len(new))
    arrival.matched = int((entities <= before.last_entity).sum())
    arrival.entities = index.last.last_entity - before.last_entity
    arrival.reviews = sum(row.ended_by is None for row in index.reviews[reviewed:])


class _Rehearsal:
    """The index as it would be, with the new records that have had their turn."""

    def __init__(
        self, rules: Rules, stored: StoredRecords, new: SlicedTable, reviews: pl.DataFrame, judged: pl.DataFrame
    ) -> None:
        self._rules, self._stored, self._new, self._judged = rules, stored, new, judged
        self.places = stored.ids
        self._first_new = int(stored.ids["_record_id"].to_numpy().max(initial=0)) + 1
        self.last = Counters(last_entity=stored.ids["_entity_id"].n_unique(), last_record=self._first_new - 1)
        pairs = paired(reviews, self.places)["a", "b", "record_a", "record_b", *SCORE]
        self.reviews = [
            DuplicateRow(duplicate_id=number, transaction_id=0, entity_type=rules.entity_type, **row)
            for number, row in enumerate(pairs.rename({"a": "entity_a", "b": "entity_b"}).iter_rows(named=True), 1)
        ]

    def add(self, near: pl.DataFrame, new: pl.DataFrame, reviews: list[DuplicateRow]) -> None:
        linked = link_in_bulk(self._rules, near, new, reviews, self._judged, self.last)
        places = linked.records[self.places.columns].tail(new.height)
        self.places = pl.concat([self.places, places])
        entity = int(places["_entity_id"].to_numpy().max(initial=self.last.last_entity))
        self.last = Counters(last_entity=entity, last_record=self.last.last_record + new.height)
        for row in (row for row in linked.reviews if not row.duplicate_id):
            self.reviews.append(row)
            row.duplicate_id = len(self.reviews)

    def add_in_turns(self, room: int, shelf: Shelf) -> None:
        keys, size = self._keys(room, shelf), room // 2
        while (done := self.last.last_record + 1 - self._first_new) < len(self._new):
            near, reviews = self._within_reach(keys, size)
            if near.height + size > room and size > _LEAST_TURN:
                size = max(size * 2 // 3, _LEAST_TURN)
                continue
            new = self._new.at(np.arange(done, min(done + size, len(self._new))))
            self.add(self._records(near), new, reviews)

    def _keys(self, room: int, shelf: Shelf) -> SlicedTable:
        """Those of all the records, stored and new, by which they are compared."""
        keys, rules = SlicedTable(_KEYS, shelf), self._rules

        def add(records: pl.DataFrame) -> None:
            found = rules.model.key_rows(records, rules.standardizer)[_KEYS.names()]
            is_generic = found["key"].is_in(list(rules.generic_keys))
            keys.add(found.filter(~is_generic & pl.Series(~only_counting(found["key"].to_numpy()))))

        for records in self._stored.table.regrouped(room):
            add(records)
        first = self._first_new
        for records in self._new.regrouped(room):
            add(records.with_row_index("_record_id", first))
            first += records.height
        return keys

    def _within_reach(self, keys: SlicedTable, count: int) -> tuple[pl.DataFrame, list[DuplicateRow]]:
        """For so many more records: the places of the entities that they meet or whose reviews they may change."""
        last, holder = self.last.last_record, pl.col("record_id")
        wanted = pl.concat(some.filter(holder > last, holder <= last + count)["key"] for some in keys).unique()
        held = pl.concat(some.filter(holder <= last).join(wanted.to_frame(), on="key", how="semi") for some in keys)
        newest = holder.rank("ordinal", descending=True).over("key") <= max(self._rules.max_block, NEIGHBOURS)
        holders = held.filter(newest)["record_id"].cast(pl.Int64)
        met = set(self.places.filter(pl.col("_record_id").is_in(holders.implode()))["_entity_id"])
        reviews = [row for row in self.reviews if row.ended_by is None and (row.entity_a in met or row.entity_b in met)]
        met.update(entity for row in reviews for entity in (row.entity_a, row.entity_b))
        return self.places.filter(pl.col("_entity_id").is_in(list(met))), reviews

    def _records(self, places: pl.DataFrame) -> pl.DataFrame:
        added = places.filter(pl.col("_record_id") >= self._first_new)
        values = self._new.at(added["_record_id"].to_numpy() - self._first_new)
        return pl.concat([self._stored.among(places["_record_id"]), values.hstack(added)], how="diagonal")
