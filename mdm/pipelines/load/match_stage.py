"""The load's match stage: split, standardize, train, score, resolve. Any worker can do the second and the fourth.

The steps hand over through files in `folder`, and each skips what an interrupted run has finished.
"""

import os
import threading
from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
from pydantic import BaseModel

from mdm.connectors.output import write_table
from mdm.match.blocks import RecordPairs
from mdm.match.bulk import BulkMatcher, Scored, score_lots
from mdm.match.census import find_borrowed
from mdm.match.corpus import Excerpt
from mdm.match.labels import Labels
from mdm.match.links import Links
from mdm.match.model import MatchModel
from mdm.match.records import Selection
from mdm.match.shelf import Kept, Shelf
from mdm.match.systems import RecordSystems
from mdm.match.value_files import as_arrays, from_arrays, read_arrays, write_arrays
from mdm.model.anonymity import TYPE_THE_FIELD, refuse_anonymous_people
from mdm.model.config import HubConfig
from mdm.model.memory import Room
from mdm.pipelines.load.inheritance import bring_over
from mdm.pipelines.load.parts import Job, PartContext, forget, remembered
from mdm.services.matching.bulk import (
    NAME,
    BulkMatch,
    Encoded,
    EncodedSlice,
    encode_slice,
    exclusive_numbers,
    frozen_matcher,
    new_model,
    thread_pool,
    train_matcher,
)
from mdm.services.matching.results import MatchResults, MatchSummary
from mdm.services.matching.sliced import SlicedTable
from mdm.services.replacing import write_text
from mdm.standardize import Standardizer
from mdm.standardize.conventions import telling_columns

_SPLIT, _TRAINED = "split.json", "trained.json"
_VALUES, _BORROWED = "values.npz", "borrowed.npz"
_PROBED = 20_000
"""The records by which the size of all is judged."""


class _Progress(BaseModel):
    """Written last by a step."""

    entity_type: str
    model: MatchModel
    slices: int
    room: int
    """How many records this machine may hold at once."""
    part_room: int | None
    """The same for a part that scores. None where the parts are threads, and all the records fit."""
    partitions: int = 0


@dataclass(frozen=True)
class MatchStage:
    config: HubConfig
    entity_type: str
    folder: Path

    def split(self, records: Path) -> Job:
        """Infers the conventions, and gives the slices to standardize."""
        if not (self.folder / _SPLIT).exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_text(self.folder / _SPLIT, self._split(pl.scan_parquet(records, glob=False)).model_dump_json())
        slices = _read(self.folder / _SPLIT).slices
        inputs = (_SPLIT, *map(_slice_file, range(slices)))
        return Job("standardize", self.folder, _standardize, slices, inputs, self.config.rules(), self.config.folder)

    def add_aliases(self, aliases: Mapping[str, str]) -> None:
        """After `split`, and before any slice is standardized."""
        done = _read(self.folder / _SPLIT)
        if done.model.conventions.aliases != aliases:
            done.model.conventions = done.model.conventions.model_copy(update={"aliases": aliases})
            write_text(self.folder / _SPLIT, done.model_dump_json())

    def train(self) -> Job:
        """Learns the model, and gives the partitions to score."""
        if not (self.folder / _TRAINED).exists():
            done = _read(self.folder / _SPLIT)
            forget()
            with self._pool() as pool:
                match = train_matcher(_encoded(self._bench(), done, pool), self.config, done.model, pool)
                if done.part_room:
                    done.partitions = _write_partitions(match.matcher, Room(done.part_room, self.folder), pool)
                else:
                    done.partitions = match.matcher.blocks.lot_count()
            write_table(
                pl.DataFrame(match.labels[:3], ["left", "right", "same"], orient="col"), self.folder / "labels.parquet"
            )
            write_text(self.folder / _TRAINED, done.model_dump_json())
            remembered((self.folder, "score"), lambda: _Held(match))
        done = _read(self.folder / _TRAINED)
        inputs = (_TRAINED, _BORROWED, *map(_partition_file, range(done.partitions))) if done.part_room else ()
        work = _score_partition if done.part_room else _score_lot
        return Job("score", self.folder, work, done.partitions, inputs, self.config.rules(), self.config.folder)

    def resolve(self, job: Job, out: Path) -> MatchSummary:
        """Resolves entities from every partition's links, and leaves the model and the results in `out`."""
        match = remembered((self.folder, "score"), lambda: _read_match(self._bench())).match
        forget()
        parts = [job.output(part) for part in range(job.parts)]
        pairs = [pl.read_parquet(part / "compared.parquet", glob=False).item() for part in parts]
        scored = Scored([partial(_read_links, part / "links.parquet") for part in parts], pairs)
        together = bring_over(match, self.config, self.entity_type, out)
        with self._pool() as pool:
            results = MatchResults.of(match, match.resolve(scored, pool, together))
        write_text(out / "model.json", _read(self.folder / _TRAINED).model.model_dump_json())
        write_table(results.membership(self.config.euid), out / "membership.parquet")
        write_table(results.assumed(), out / "assumed.parquet")
        write_table(results.duplicates().sort("entity_a", "entity_b"), out / "duplicates.parquet")
        write_table(results.suspects(), out / "suspects.parquet")
        return results.summary(scored, self.config.euid)

    def _split(self, source: pl.LazyFrame) -> _Progress:
        operations, entity = self.config.operations, self.config.entity_types[self.entity_type]
        records, budget = _count(self.entity_type, self.config, source), operations.budget
        probe = SlicedTable.of(source.head(_PROBED).collect())
        room = budget.room(records, probe.working * records // max(len(probe), 1))
        # Threads share one process's memory.
        share = room.records // (budget.threads if operations.workers == "threads" else 1)
        size = min(operations.slice_records, share)
        telling = SlicedTable(
            source.select(telling_columns(entity)).collect_schema(), Shelf(records > room.records, self.folder)
        )
        for number, start in enumerate(range(0, records, size)):
            rows = source.slice(start, size).collect()
            rows.write_parquet(self.folder / _slice_file(number), compression="lz4", statistics=False)
            telling.add(rows)
        is_shared = operations.workers == "threads" and records <= room.records
        return _Progress(
            entity_type=self.entity_type,
            model=new_model(telling, self.config, self.entity_type),
            slices=-(-records // size),
            room=room.records,
            part_room=None if is_shared else min(2 * operations.slice_records, share),
        )

    def _pool(self) -> ThreadPoolExecutor:
        return thread_pool(self.config.operations.budget.threads)

    def _bench(self) -> PartContext:
        return PartContext(lambda: self.config, self.folder.joinpath, self.folder)


class _Held:
    """The match in this process, with its lots once a thread asks for one."""

    def __init__(self, match: BulkMatch) -> None:
        self.match, self._lots, self._turn = match, list[Kept[RecordPairs]](), threading.Lock()

    def lot(self, number: int) -> Kept[RecordPairs]:
        with self._turn, thread_pool() as pool:
            self.match.matcher.corpus.whole(pool)
            self._lots = self._lots or self.match.matcher.partitions(Room(), pool)[0].lots
        return self._lots[number]


def _standardize(context: PartContext, part: int) -> None:
    config, done = context.config(), _read(context.file(_SPLIT))
    records = pl.read_parquet(context.file(_slice_file(part)), glob=False)
    attributes, standardizer = (
        config.entity_types[done.entity_type].attributes,
        remembered(context.key, lambda: Standardizer(config, done.model.conventions)),
    )
    with thread_pool(2) as pool:  # An attribute's text is large until it is encoded.
        values, ids = encode_slice(records, attributes, standardizer, pool)
    write_arrays(context.out / _VALUES, as_arrays(values) | {"ids": ids})


def _write_partitions(matcher: BulkMatcher, room: Room, pool: Executor) -> int:
    """Each file has a partition's pairs, and the values of their records alone."""
    records, folder = matcher.corpus.records, cast(Path, room.folder)
    borrowed = matcher.corpus.borrowed
    write_arrays(folder / _BORROWED, find_borrowed(records, matcher.corpus.model) if borrowed is None else borrowed)
    partitions = matcher.partitions(room, pool)
    selections = records.select((each.numbers() for each in partitions), pool)

    def write(number: int) -> None:
        numbers, values, systems = selections[number](pool)
        arrays = {"numbers": numbers, "systems": systems.code, "system_names": np.array(systems.names)}
        lots = {f"lot.{lot}": np.array(pairs(), np.int32) for lot, pairs in enumerate(partitions[number].lots)}
        write_arrays(file := folder / _partition_file(number), as_arrays(values) | arrays | lots)
        with file.open("rb") as written:  # A later run trusts it, even after a power cut.
            os.fsync(written.fileno())

    for number in range(len(partitions)):
        write(number)
    return len(partitions)


def _score_partition(context: PartContext, partition: int) -> None:
    config, done = context.config(), _read(context.file(_TRAINED))
    arrays = read_arrays(context.file(_partition_file(partition)))
    systems = RecordSystems(arrays["system_names"].tolist(), arrays["systems"], exclusive_numbers(config))
    selection, attributes = (
        Selection(arrays["numbers"], from_arrays(arrays), systems),
        config.entity_types[done.entity_type].attributes,
    )
    excerpt = Excerpt.of(selection, attributes, done.model, read_arrays(context.file(_BORROWED)), None)
    lots = [Shelf().put((pairs[0], pairs[1])) for name, pairs in arrays.items() if name.startswith("lot.")]
    _write_links(score_lots(excerpt, done.model, lots, Shelf(), None), context.out)


def _score_lot(context: PartContext, lot: int) -> None:
    held = remembered(context.key, lambda: _read_match(context))
    pairs, corpus = held.lot(lot), held.match.matcher.corpus
    _write_links(score_lots(corpus.whole(), corpus.model, [pairs], Shelf(), None), context.out)


def _write_links(scored: Scored, out: Path) -> None:
    pl.DataFrame({"pairs": [sum(scored.pairs)]}).write_parquet(out / "compared.parquet")
    pl.DataFrame(scored.joined()._asdict()).write_parquet(out / "links.parquet", compression="lz4", statistics=False)


def _read_links(file: Path) -> Links:
    return Links(*_columns(file))


def _encoded(context: PartContext, done: _Progress, pool: Executor) -> Encoded:
    config, room = context.config(), Room(done.room, context.file("."))
    names = SlicedTable(pl.Schema(dict.fromkeys(NAME, pl.String())), Shelf(room.records < Room().records, room.folder))
    for number in range(done.slices):
        names.add(pl.read_parquet(context.file(_slice_file(number)), columns=NAME, glob=False))

    def encoded(part: int) -> EncodedSlice:
        arrays = read_arrays(context.file(f"standardize-{part}/{_VALUES}"))
        return from_arrays(arrays), arrays["ids"]

    attributes = config.entity_types[done.entity_type].attributes
    return Encoded.of(names, attributes, map(encoded, range(done.slices)), config, room, pool)


def _read_match(context: PartContext) -> _Held:
    done = _read(context.file(_TRAINED))
    with thread_pool() as pool:
        match = frozen_matcher(_encoded(context, done, pool), done.model, pool)
    return _Held(replace(match, labels=Labels(*_columns(context.file("labels.parquet")))))


def _slice_file(part: int) -> str:
    return f"records-{part}.parquet"


def _partition_file(part: int) -> str:
    return f"partition-{part}.npz"


def _read(path: Path) -> _Progress:
    return _Progress.model_validate_json(path.read_bytes())


def _columns(path: Path) -> list[np.ndarray]:
    return [column.to_numpy() for column in pl.read_parquet(path, glob=False)]


def _count(entity_type: str, config: HubConfig, records: pl.LazyFrame) -> int:
    """Refuses people who have nothing to be known by."""
    counts = records.select(pl.all().count()).collect().row(0, named=True)
    empty = [name for name, count in counts.items() if not count]
    refuse_anonymous_people(entity_type, config.entity_types[entity_type], TYPE_THE_FIELD, empty)
    return int(counts["local_id"])
