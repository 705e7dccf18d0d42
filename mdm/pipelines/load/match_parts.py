"""The parts of the load's match stage, which any worker can do, and the files that they share with its other steps."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from mdm.match.blocks import RecordPairs
from mdm.match.bulk import Scored, score_lots
from mdm.match.corpus import Excerpt
from mdm.match.labels import Labels
from mdm.match.links import Links
from mdm.match.model import MatchModel
from mdm.match.records import Records
from mdm.match.shelf import Kept, Shelf
from mdm.match.value_files import Arrays, as_arrays, from_arrays, named, read_arrays, write_arrays
from mdm.model.memory import Room
from mdm.model.operations import Operations
from mdm.pipelines.load.dealing import VALUES, Dealing, standardized_file
from mdm.pipelines.load.parts import PartContext, remembered
from mdm.resolve.partitions import resolve_share
from mdm.resolve.share_files import resolution_as_arrays, share_from_arrays
from mdm.services.matching.bulk import (
    NAME,
    BulkMatch,
    Encoded,
    EncodedSlice,
    encode_slice,
    exclusive_numbers,
    frozen_matcher,
    thread_pool,
)
from mdm.services.matching.sliced import SlicedTable
from mdm.standardize import Standardizer

SPLIT, TRAINED, LABELS = "split.json", "trained.json", "labels.parquet"
BORROWED, RESOLUTION = "borrowed.npz", "resolution.npz"
Partitioned = Literal["score", "resolve"]
_LINKS, _COMPARED = "links.parquet", "compared.parquet"


class Progress(BaseModel):
    """Written last by a step."""

    entity_type: str
    model: MatchModel
    slices: int
    slice_records: int
    room: int
    """How many records the leading machine may hold at once."""
    pair_room: int
    """The same for candidate pairs, if the records fit."""
    part_room: int | None = None
    """The same for a part that scores or resolves. None where the parts are threads, and all the records fit."""
    partitions: int = 0

    @classmethod
    def read(cls, path: Path) -> "Progress":
        return cls.model_validate_json(path.read_bytes())

    def share_out(self, records: Records, operations: Operations) -> None:
        """Sets a part's room, once it is known whether the records' pairs fit too."""
        self.room, is_shared = records.room.records, operations.workers == "threads" and records.fit
        self.part_room = None if is_shared else min(2 * operations.slice_records, operations.share_of(self.room))

    def dealing(self, job: Partitioned) -> Dealing:
        return Dealing(job, self.slices, self.slice_records)


class Held:
    """What a process keeps of a trained match. The leading one has the match itself."""

    def __init__(self, trained: Progress, match: BulkMatch | None = None) -> None:
        self.trained, self._match, self._turn = trained, match, threading.RLock()
        self._lots: list[Kept[RecordPairs]] = []

    @classmethod
    def of(cls, context: PartContext) -> "Held":
        return remembered(context.key, lambda: cls(Progress.read(context.file(TRAINED))))

    def match(self, context: PartContext) -> BulkMatch:
        with self._turn, thread_pool() as pool:
            if self._match is None:
                match = frozen_matcher(encoded_records(context, self.trained, pool), self.trained.model, pool)
                self._match = replace(match, labels=Labels(*_columns(context.file(LABELS))))
            return self._match

    def lot(self, context: PartContext, number: int) -> tuple[Excerpt, Kept[RecordPairs]]:
        with self._turn, thread_pool() as pool:
            matcher = self.match(context).matcher
            self._lots = self._lots or matcher.partitions(Room(), pool)[0].lots
            return matcher.corpus.whole(pool), self._lots[number]


def slice_file(part: int) -> str:
    return f"records-{part}.parquet"


def standardize(context: PartContext, part: int) -> None:
    config, done = context.config(), Progress.read(context.file(SPLIT))
    records = pl.read_parquet(context.file(slice_file(part)), glob=False)
    attributes = config.entity_types[done.entity_type].attributes
    standardizer = remembered(context.key, lambda: Standardizer(config, done.model.conventions))
    with thread_pool(2) as pool:  # An attribute's text is large until it is encoded.
        values, ids = encode_slice(records, attributes, standardizer, pool)
    write_arrays(context.out / VALUES, as_arrays(values) | {"ids": ids})


def encoded_records(context: PartContext, done: Progress, pool: Executor) -> Encoded:
    config, room = context.config(), Room(done.room, context.file("."), done.pair_room)
    names = SlicedTable(pl.Schema(dict.fromkeys(NAME, pl.String())), Shelf(room.records < Room().records, room.folder))
    for number in range(done.slices):
        names.add(pl.read_parquet(context.file(slice_file(number)), columns=NAME, glob=False))

    def encoded(part: int) -> EncodedSlice:
        arrays = read_arrays(context.file(standardized_file(part)))
        return from_arrays(arrays), arrays["ids"]

    attributes = config.entity_types[done.entity_type].attributes
    return Encoded.of(names, attributes, map(encoded, range(done.slices)), config, room, pool)


def score_lot(context: PartContext, lot: int) -> None:
    """For a thread of the process that has all the records."""
    held = Held.of(context)
    excerpt, pairs = held.lot(context, lot)
    _write_links(score_lots(excerpt, held.trained.model, [pairs], Shelf(), None), context.out)


def score_partition(context: PartContext, partition: int) -> None:
    excerpt, model, arrays = _received(context, "score", partition)
    lots = [Shelf().put((pairs[0], pairs[1])) for pairs in named(arrays, "lot.").values()]
    _write_links(score_lots(excerpt, model, lots, Shelf(), None), context.out)


def resolve_partition(context: PartContext, partition: int) -> None:
    excerpt, model, arrays = _received(context, "resolve", partition)
    found = resolve_share(excerpt, model, share_from_arrays(arrays), None)
    write_arrays(context.out / RESOLUTION, resolution_as_arrays(found) | {"numbers": excerpt.numbers})


def read_scored(outputs: list[Path]) -> Scored:
    def links(output: Path) -> Callable[[], Links]:
        return lambda: Links(*_columns(output / _LINKS))

    return Scored(list(map(links, outputs)), [pl.read_parquet(each / _COMPARED, glob=False).item() for each in outputs])


def _received(context: PartContext, job: Partitioned, partition: int) -> tuple[Excerpt, MatchModel, Arrays]:
    config, done = context.config(), Held.of(context).trained
    selection, arrays = done.dealing(job).receive(context.file, partition, exclusive_numbers(config))
    attributes, borrowed = config.entity_types[done.entity_type].attributes, read_arrays(context.file(BORROWED))
    return Excerpt.of(selection, attributes, done.model, borrowed, None), done.model, arrays


def _write_links(scored: Scored, out: Path) -> None:
    pl.DataFrame({"pairs": [sum(scored.pairs)]}).write_parquet(out / _COMPARED)
    pl.DataFrame(scored.joined()._asdict()).write_parquet(out / _LINKS, compression="lz4", statistics=False)


def _columns(path: Path) -> list[np.ndarray]:
    return [column.to_numpy() for column in pl.read_parquet(path, glob=False)]
