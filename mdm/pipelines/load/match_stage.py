"""The load's match stage: split, standardize, train, score, divide, resolve, and number the entities.

These are the steps of the leading machine. Each gives the jobs that workers do before the next. They hand over through
files in `folder`, and each skips what an interrupted run has finished.
"""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from mdm.connectors.output import write_table
from mdm.match.arrays import Ints, order_by
from mdm.match.bulk import BulkMatcher, Partition, Scored
from mdm.match.census import find_borrowed
from mdm.match.shelf import Shelf
from mdm.match.value_files import Arrays, read_arrays, write_arrays
from mdm.model.anonymity import TYPE_THE_FIELD, refuse_anonymous_people
from mdm.model.config import HubConfig
from mdm.model.memory import Room, bytes_for_texts
from mdm.pipelines.load import match_parts
from mdm.pipelines.load.inheritance import bring_over
from mdm.pipelines.load.match_parts import (
    BORROWED,
    LABELS,
    RESOLUTION,
    SPLIT,
    TRAINED,
    Held,
    Partitioned,
    Progress,
    slice_file,
)
from mdm.pipelines.load.parts import Job, PartContext, flush, forget, remembered
from mdm.resolve.partitions import divide, joined_resolutions
from mdm.resolve.share_files import resolution_from_arrays, share_as_arrays
from mdm.services.matching.bulk import new_model, thread_pool, train_matcher
from mdm.services.matching.results import MatchResults, MatchSummary
from mdm.services.matching.sliced import SlicedTable, working_per_row
from mdm.services.replacing import write_text
from mdm.standardize.conventions import telling_columns

_DIVIDED = "divided.txt"
_FAMILY = "trained"


@dataclass(frozen=True)
class MatchStage:
    config: HubConfig
    entity_type: str
    folder: Path

    def split(self, records: Path) -> Job:
        """Infers the conventions, and gives the slices to standardize."""
        if not (self.folder / SPLIT).exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_text(self.folder / SPLIT, self._split(pl.scan_parquet(records, glob=False)).model_dump_json())
        slices = Progress.read(self.folder / SPLIT).slices
        return self._job("standardize", match_parts.standardize, slices, [SPLIT, *map(slice_file, range(slices))], "")

    def add_aliases(self, aliases: Mapping[str, str]) -> None:
        """After `split`, and before any slice is standardized."""
        done = Progress.read(self.folder / SPLIT)
        if done.model.conventions.aliases != aliases:
            done.model.conventions = done.model.conventions.model_copy(update={"aliases": aliases})
            write_text(self.folder / SPLIT, done.model_dump_json())

    def train(self) -> list[Job]:
        """Learns the model, and gives the jobs that score the pairs."""
        if not (self.folder / TRAINED).exists():
            done, bench = Progress.read(self.folder / SPLIT), self._bench()
            forget()
            with self._pool() as pool:
                match = train_matcher(match_parts.encoded_records(bench, done, pool), self.config, done.model, pool)
                done.share_out(match.records, self.config.operations)
                done.partitions = self._order_scoring(match.matcher, done, pool)
            write_table(pl.DataFrame(match.labels[:3], ["left", "right", "same"], orient="col"), self.folder / LABELS)
            write_text(self.folder / TRAINED, done.model_dump_json())
            remembered(bench.key, lambda: Held(done, match))
        return self._scoring()

    def divide(self, out: Path) -> list[Job]:
        """Gives the jobs that resolve the components of the links; none, if threads can share all the records."""
        held = Held.of(bench := self._bench())
        if not held.trained.part_room:
            return []
        if not (self.folder / _DIVIDED).exists():
            match = held.match(bench)
            corpus, together = match.matcher.corpus, bring_over(match, self.config, self.entity_type, out)
            # A record takes more room to resolve than to score.
            division = divide(corpus, self._scored(), match.labels, together, Room(held.trained.part_room // 2))
            shares = (division[number] for number in range(len(division)))
            partitions = ((share.numbers, share_as_arrays(share)) for share in shares)
            held.trained.dealing("resolve").order(self.folder, corpus.records, partitions)
            write_text(self.folder / _DIVIDED, str(len(division)))
        return self._dealt("resolve", match_parts.resolve_partition, int((self.folder / _DIVIDED).read_text()))

    def finish(self, out: Path) -> MatchSummary:
        """Numbers the entities, and leaves the model and the results in `out`."""
        held = Held.of(bench := self._bench())
        match, scored, resolving = held.match(bench), self._scored(), self.divide(out)
        model = held.trained.model
        del held
        forget()
        if resolving:
            shares = (read_arrays(output / RESOLUTION) for output in _outputs(resolving[-1]))
            found = joined_resolutions(
                len(match.records), ((share["numbers"], resolution_from_arrays(share)) for share in shares)
            )
        else:
            with self._pool() as pool:
                found = match.resolve(scored, pool, bring_over(match, self.config, self.entity_type, out))
        # By entity, so that their order does not depend on the partitions.
        found = found._replace(merges=found.merges.take(order_by(found.label.take(found.merges.left))))
        results = MatchResults.of(match, found)
        write_text(out / "model.json", model.model_dump_json())
        write_table(results.membership(self.config.euid), out / "membership.parquet")
        write_table(results.assumed(), out / "assumed.parquet")
        write_table(results.duplicates().sort("entity_a", "entity_b"), out / "duplicates.parquet")
        write_table(results.suspects(), out / "suspects.parquet")
        return results.summary(scored, self.config.euid)

    def _order_scoring(self, matcher: BulkMatcher, done: Progress, pool: Executor) -> int:
        """Gives the number of parts."""
        if not done.part_room:
            return matcher.blocks.lot_count()
        records, borrowed = matcher.corpus.records, matcher.corpus.borrowed
        write_arrays(self.folder / BORROWED, find_borrowed(records, done.model) if borrowed is None else borrowed)
        flush(self.folder / BORROWED)
        partitions = matcher.partitions(Room(done.part_room, self.folder), pool)

        def ordered(partition: Partition) -> tuple[Ints, Arrays]:
            lots = {f"lot.{lot}": np.array(pairs(), np.int32) for lot, pairs in enumerate(partition.lots)}
            return partition.numbers(), lots

        done.dealing("score").order(self.folder, records, map(ordered, partitions))
        return len(partitions)

    def _scoring(self) -> list[Job]:
        done = Held.of(self._bench()).trained
        if done.part_room:
            return self._dealt("score", match_parts.score_partition, done.partitions)
        return [self._job("score", match_parts.score_lot, done.partitions, [])]

    def _scored(self) -> Scored:
        return match_parts.read_scored(_outputs(self._scoring()[-1]))

    def _dealt(self, name: Partitioned, work: Callable[[PartContext, int], None], partitions: int) -> list[Job]:
        dealing = Held.of(self._bench()).trained.dealing(name)
        return [
            self._job(dealing.name, dealing.deal, len(dealing.groups), dealing.inputs),
            self._job(name, work, partitions, [TRAINED, BORROWED, *dealing.outputs(partitions)]),
        ]

    def _job(
        self,
        name: str,
        work: Callable[[PartContext, int], None],
        parts: int,
        inputs: Iterable[str],
        family: str = _FAMILY,
    ) -> Job:
        return Job(name, self.folder, work, parts, tuple(inputs), self.config.rules(), self.config.folder, family)

    def _split(self, source: pl.LazyFrame) -> Progress:
        operations, entity = self.config.operations, self.config.entity_types[self.entity_type]
        records, budget = _count(self.entity_type, self.config, source), operations.budget
        working = working_per_row(source, records) * records + bytes_for_texts(records, entity.attributes)
        room = budget.room(records, working)
        size = min(operations.slice_records, operations.share_of(room.records))
        telling = SlicedTable(
            source.select(telling_columns(entity)).collect_schema(), Shelf(records > room.records, self.folder)
        )
        for number, start in enumerate(range(0, records, size)):
            rows = source.slice(start, size).collect()
            rows.write_parquet(self.folder / slice_file(number), compression="lz4", statistics=False)
            telling.add(rows)
        return Progress(
            entity_type=self.entity_type,
            model=new_model(telling, self.config, self.entity_type),
            slices=-(-records // size),
            slice_records=size,
            room=room.records,
            pair_room=room.pairs,
        )

    def _pool(self) -> ThreadPoolExecutor:
        return thread_pool(self.config.operations.budget.threads)

    def _bench(self) -> PartContext:
        return PartContext(lambda: self.config, self.folder.joinpath, self.folder, (self.folder, _FAMILY))


def _outputs(job: Job) -> list[Path]:
    return [job.output(part) for part in range(job.parts)]


def _count(entity_type: str, config: HubConfig, records: pl.LazyFrame) -> int:
    """Refuses people who have nothing to be known by."""
    counts = records.select(pl.all().count()).collect().row(0, named=True)
    empty = [name for name, count in counts.items() if not count]
    refuse_anonymous_people(entity_type, config.entity_types[entity_type], TYPE_THE_FIELD, empty)
    return int(counts["local_id"])
