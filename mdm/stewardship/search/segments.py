"""The inverted index: immutable segments, of which a later one overrides the earlier for the records that it covers.

It is derived from the records and the locked values, and brought up to date before each search, so neither a load nor a
write pays for it. Large segments are saved, for other processes and the next start. They can be deleted at any time.
"""

import fcntl
import json
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from mdm.services.replacing import replacing, write_text
from mdm.stewardship.search.postings import Postings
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

Ids = NDArray[np.int64]

LARGEST = 500_000
SMALLEST_SAVED = 5_000
_LISTED_IDS = 10_000
_FORMAT = 2
"""Raise it when segments come to hold more, so that the saved ones are built again."""


@dataclass(frozen=True)
class Segment:
    records: Ids
    entities: Ids
    """For each record; 0 if it is not active, or is overridden."""
    facets: dict[str, Postings]
    through: int
    """The last event when it was built."""
    name: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def read(cls, file: Path, through: int) -> "Segment":
        with np.load(file) as arrays:
            names = [name.removesuffix(" texts") for name in arrays if name.endswith(" texts")]
            facets = {name: Postings(*(arrays[f"{name} {part}"] for part in Postings._fields)) for name in names}
            return cls(arrays["records"], arrays["entities"], facets, through, file.stem)

    def write(self, file: Path) -> None:
        arrays = {
            f"{name} {part}": array for name, facet in self.facets.items() for part, array in facet._asdict().items()
        }
        with replacing(file) as partial, partial.open("wb") as stream:
            np.savez(stream, allow_pickle=False, records=self.records, entities=self.entities, **arrays)

    def without(self, records: Ids) -> "Segment":
        places = np.searchsorted(self.records, records).clip(max=len(self.records) - 1)
        entities = self.entities.copy()
        entities[places[self.records[places] == records]] = 0
        return replace(self, entities=entities)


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


class _Saved(BaseModel):
    generation: str
    segments: dict[str, int]
    format: int = 1


class InvertedIndex:
    """Safe to share between threads. `generation` starts with the epoch, and differs after a load or a new model."""

    def __init__(self, database: Database, vocabulary: Vocabulary, generation: str, folder: Path) -> None:
        self.vocabulary, self.generation = vocabulary, generation
        self._database, self._folder = database, folder
        self._segments: list[Segment] = []
        self._through = -1
        self._lock = threading.Lock()

    def segments(self) -> list[Segment]:
        """With every change committed before this call."""
        with self._lock, self._database.reading() as connection:
            last_event = read_counters(connection).last_event
            if self._through < 0 or last_event < self._through:
                with self._folder_lock():  # Another process may be building the same.
                    saved = self._read_saved()
                    self._segments = saved if saved and saved[-1].through <= last_event else []
                    self._through = self._segments[-1].through if self._segments else 0
                    if self._catch_up(connection, last_event):
                        self._save()
            elif self._catch_up(connection, last_event):
                with self._folder_lock():
                    self._save()
            return self._segments

    def _catch_up(self, connection: Connection, last_event: int) -> bool:
        """True if it made a segment worth saving."""
        if last_event == self._through:
            return False
        kept = list(self._segments)
        changed = self._changed(connection, self._through if kept else None)
        if changed.size:
            kept = [segment.without(changed) for segment in kept]
            # Each segment stays well above the size of the next, so that there are few.
            while kept and len(kept[-1].records) <= min(2 * changed.size + 200, LARGEST - changed.size):
                changed = np.union1d(changed, kept.pop().records)
            for start in range(0, changed.size, LARGEST):
                kept.append(self._build(connection, changed[start : start + LARGEST], last_event))
        self._segments, self._through = kept, last_event
        return changed.size >= SMALLEST_SAVED

    def _changed(self, connection: Connection, after: int | None) -> Ids:
        """In order: the records that have changed after an event or, with None, all."""
        everyone = select_rows(schema.records, "record_id", entity_type=self.vocabulary.model.entity_type)
        query = everyone if after is None else changed_records(after)
        return self._database.frame(connection, query)["record_id"].unique().sort().to_numpy()

    def _build(self, connection: Connection, ids: Ids, through: int) -> Segment:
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
        return Segment(ids, entities, postings, through)

    @contextmanager
    def _folder_lock(self) -> Iterator[None]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _read_saved(self) -> list[Segment]:
        segments: list[Segment] = []
        try:
            saved = _Saved.model_validate_json((self._folder / "segments.json").read_bytes())
            for name, through in (
                saved.segments.items() if (saved.generation, saved.format) == (self.generation, _FORMAT) else ()
            ):
                segment = Segment.read(self._folder / f"{name}.npz", through)
                segments = [*(held_segment.without(segment.records) for held_segment in segments), segment]
        except (OSError, EOFError, ValueError, BadZipFile):
            return []  # What cannot be read is built again.
        return segments

    def _save(self) -> None:
        with self._database.glancing() as connection:
            if not self.generation.startswith(f"{epoch(connection)} "):
                return  # These segments may hold what has just been erased.
        self._folder.mkdir(mode=0o700, exist_ok=True)
        saved = _Saved(
            format=_FORMAT,
            generation=self.generation,
            segments={segment.name: segment.through for segment in self._segments},
        )
        for segment in self._segments:
            if not (file := self._folder / f"{segment.name}.npz").exists():
                segment.write(file)
        write_text(self._folder / "segments.json", saved.model_dump_json())
        for file in self._folder.iterdir():
            if file.stem not in ("segments", *saved.segments):
                file.unlink()
