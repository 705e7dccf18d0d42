"""The inverted index: immutable segments, of which a later one overrides the earlier for the records that it covers.

It is derived from the records and the locked values, and brought up to date before each search, so neither a load nor a
write pays for it. One process builds each large segment and saves it for all. The files can be deleted at any time.
"""

import fcntl
import json
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from mdm.model.memory import Budget
from mdm.stewardship.search.postings import Postings
from mdm.stewardship.search.segment_files import Ids, Segment, list_saved, read_saved, saved
from mdm.stewardship.search.terms import Vocabulary
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.erasures import epoch
from mdm.store.live_queries import GOLDEN, fetch
from mdm.store.records import changed_records
from mdm.store.rows import read_column, select_rows
from mdm.survive.groups import FieldGroup
from mdm.survive.rules import LOCKED

LARGEST = 500_000
"""Records in a segment. Each further segment slows a search, and a larger one takes more memory to build."""
_LEAST_LARGEST = 100_000
_PER_RECORD = 800
"""The most bytes that building a segment takes for each of its records."""
SMALLEST_SAVED = 5_000
_SLICES = 16
"""A segment's records are read in so many parts, as one that is being read takes twenty times its final room."""
_LISTED_IDS = 10_000

Filed = tuple[Ids, dict[str, Postings]]
"""Some rows' entities, and by facet their postings."""


def in_parts(ids: Ids) -> list[Collection[int]]:
    """Parts small enough for a query each. They take in the ids, which are in order, and perhaps a few more."""
    if ids.size and ids[-1] - ids[0] < 2 * ids.size:
        return [range(ids[0], ids[-1] + 1)]
    return [ids[start : start + _LISTED_IDS].tolist() for start in range(0, ids.size or 1, _LISTED_IDS)]


def _locked_values(connection: Connection, groups: Sequence[FieldGroup], entities: Ids) -> tuple[Ids, pl.DataFrame]:
    """A further row for each entity that has locks, and the place of the record under which it is filed."""
    locked = np.array(read_column(connection, schema.locks.c.entity_id, ended_by=None), np.int64)
    rows = {}
    wanted = locked[np.isin(locked, entities)].tolist()
    for golden_row in fetch(connection, GOLDEN, set(wanted)):
        entity_id, golden, origins = golden_row.entity_id, golden_row.data, golden_row.origins
        values: dict[str, object] = {}
        for group in groups:
            if (origins.get(group.name) or {}).get("rule") == LOCKED:
                is_listed = group.is_union and not group.is_child
                values |= {
                    name: (golden.get(name) or [None])[0] if is_listed else golden.get(name) for name in group.columns
                }
        rows[entity_id] = json.dumps(values)
    places = np.flatnonzero(np.isin(entities, list(rows)))
    held, first = np.unique(entities[places], return_index=True)
    texts = pl.Series([rows[entity_id] for entity_id in held.tolist()], dtype=pl.String)
    return places[first], texts.to_frame("data").select(system=pl.lit(None, pl.String), data="data")


class InvertedIndex:
    """Safe to share between threads. `generation` starts with the epoch, and differs after a load or a new model."""

    def __init__(
        self, database: Database, vocabulary: Vocabulary, generation: str, folder: Path, memory: int | None
    ) -> None:
        self.vocabulary, self.generation = vocabulary, generation
        self._database, self._folder = database, folder
        self._largest = min(max(Budget.of(memory, threads=1).spare(0) // _PER_RECORD, _LEAST_LARGEST), LARGEST)
        self._segments: list[Segment] = []
        self._through = -1
        self._lock = threading.Lock()

    def segments(self) -> list[Segment]:
        """With every change committed before this call."""
        with self._lock:
            if not self._catch_up(has_folder=False):
                with self._folder_lock():
                    self._catch_up(has_folder=True)
            return self._segments

    def _catch_up(self, has_folder: bool) -> bool:
        """False if there is so much to do that it needs the folder, where another process may have done it."""
        with self._database.reading() as connection:
            kept, through, last_event = self._segments, self._through, read_counters(connection).last_event
            if has_folder:
                kept = read_saved(self._folder, self.generation)
                kept = kept if kept and kept[-1].through <= last_event else []
                through = kept[-1].through if kept else 0
            elif not 0 <= through <= last_event:
                return False
            if through < last_event and (changed := self._changed(connection, through if kept else None)).size:
                kept = [segment.without(changed) for segment in kept]
                # Each segment stays well above the size of the next, so that there are few.
                while kept and len(kept[-1].records) <= min(2 * changed.size + 200, self._largest - changed.size):
                    changed = np.union1d(changed, kept.pop().records)
                if changed.size < SMALLEST_SAVED:
                    kept.append(self._build(connection, changed, last_event))
                elif has_folder:
                    kept = self._saved_with(kept, connection, changed, last_event)
                else:
                    return False
        self._segments, self._through = kept, last_event
        return True

    def _saved_with(self, kept: list[Segment], connection: Connection, ids: Ids, through: int) -> list[Segment]:
        """An erasure that commits meanwhile waits for the folder, and then empties it."""
        parts = np.array_split(ids, -(-ids.size // self._largest))
        if not self.generation.startswith(f"{epoch(connection)} "):  # `kept` may hold what has just been erased.
            return [*kept, *(self._build(connection, part, through) for part in parts)]
        segments = [*kept, *(saved(self._build(connection, part, through), self._folder) for part in parts)]
        list_saved(segments, self._folder, self.generation)
        return segments

    def _build(self, connection: Connection, ids: Ids, through: int) -> Segment:
        size, entities, parts = self._largest // _SLICES, [], defaultdict(list)
        for start in range(0, ids.size, size):
            of_slice, postings = self._file(connection, ids[start : start + size])
            entities.append(of_slice)
            for name, part in postings.items():
                parts[name].append(part._replace(rows=part.rows + np.uint32(start)))
        facets = {
            facet.name: self.vocabulary.with_sounds(facet, Postings.merged(parts.pop(facet.name)))
            for facet in self.vocabulary.facets
            if facet.name in parts
        }
        return Segment(ids, np.concatenate(entities), facets, through)

    def _changed(self, connection: Connection, after: int | None) -> Ids:
        """In order: the records that have changed after an event or, with None, all."""
        everyone = select_rows(schema.records, "record_id", entity_type=self.vocabulary.model.entity_type)
        query = everyone if after is None else changed_records(after)
        return self._database.frame(connection, query)["record_id"].unique().sort().to_numpy()

    def _file(self, connection: Connection, ids: Ids) -> Filed:
        model, columns = self.vocabulary.model, ("record_id", "entity_id", "system", "data")
        wanted = {"status": "active", "entity_type": model.entity_type}
        queries = (select_rows(schema.records, *columns, record_id=part, **wanted) for part in in_parts(ids))
        rows = pl.concat(self._database.frame(connection, query) for query in queries)
        rows = pl.DataFrame({"record_id": ids}).join(rows, on="record_id", how="left", maintain_order="left")
        entities = rows["entity_id"].fill_null(0).to_numpy()
        places, locked = _locked_values(connection, model.groups, entities)
        rows = pl.concat([rows["system", "data"], locked]).select(
            pl.col("system").fill_null(""), pl.col("data").fill_null("{}").str.json_decode(model.record_type)
        )
        postings = self.vocabulary.postings(rows.unnest("data"))
        if places.size:
            filed = np.append(np.arange(len(ids)), places).astype(np.uint32)
            postings = {name: facet._replace(rows=filed[facet.rows]) for name, facet in postings.items()}
        return entities, postings

    @contextmanager
    def _folder_lock(self) -> Iterator[None]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
