"""One source's changes into the index: the records, the rejects, its position and the run's record, or none of them."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import polars as pl

from mdm.model.errors import MdmError
from mdm.model.rows import POSITION
from mdm.model.sync import is_unusual
from mdm.pipelines.sync.changes import Changes
from mdm.pipelines.sync.digests import add_digests, digest_records, digest_texts, forgetting
from mdm.pipelines.sync.missing import find_missing
from mdm.pipelines.sync.new_system import adopt_system
from mdm.pipelines.sync.position import Position, write_position
from mdm.pipelines.sync.reading import SourceRead, fellow_sources
from mdm.pipelines.sync.rejects import add_rejects, clear_mended
from mdm.pipelines.sync.runs import Pending, Run
from mdm.pipelines.sync.stored import PRESENT, Stored, values_of
from mdm.quality.cleanser import REJECTS
from mdm.services.live.commands import Delete, Put
from mdm.services.live.index import LiveIndex
from mdm.services.live.outcomes import Outcome
from mdm.services.live.rules import UNSTORED, Rules
from mdm.services.live.writer import RUN

BULK_RECORDS = 50_000
"""So many new records are joined a set at a time, as those of a new system always are."""


class ApprovalError(MdmError):
    def __init__(self, problem: str, pending: Pending) -> None:
        super().__init__(problem)
        self.pending = pending


def _enough(count: int, share: float) -> int | None:
    """From this total on, the count is within the share, so counting can stop there."""
    return int(count / share) + 1 if share > 1e-9 else None


def _filled(values: pl.Series) -> pl.Series:
    return (values.list.len() > 0).fill_null(False) if isinstance(values.dtype, pl.List) else values.is_not_null()


@dataclass
class Commit:
    """Works inside one database transaction, which holds the counters' lock."""

    index: LiveIndex
    stored: Stored
    run: Run
    snapshot: list[SourceRead]
    """The source's reading and, if it is a full snapshot, those of its fellows."""
    changes: Changes
    approved: Pending
    progress: Callable[[str], None]

    def __post_init__(self) -> None:
        self.reading, self.config = self.snapshot[0], self.snapshot[0].hub.config
        self.settings = self.config.sources[self.run.source].sync
        self.refused: list[tuple[str, list[str], str]] = []
        self.outdated: list[str] = []
        self.existing: set[str] = set()

    @property
    def rules(self) -> Rules:
        return self.index.rules(self.stored.entity_type, self.stored.connection)

    def write(self, before: Position, compare: bool) -> None:
        """With `compare`, many rows may be just what the index holds, and are not sent."""
        changes, stored = self.changes, self.stored
        rejects = clear_mended(stored, self.reading, changes.local_ids, changes.rejects)
        add_rejects(stored, self.run, rejects)
        self.run.counts.reasons = dict(Counter(rejects["reasons"].explode().drop_nulls()).most_common())
        gone = self._gone() if self.settings.mode == "snapshot" else pl.DataFrame(schema={"local_id": pl.String})
        self._apply(gone, compare)
        self._check_merges(gone)
        self._list_refused()

        digests = changes.digests
        if self.outdated and before.taken_at and self.reading.taken_at < before.taken_at:
            # Only the file's date speaks against these rows, so they count as news again once it is corrected.
            ids = digest_texts(pl.Series(self.outdated))
            digests = pl.concat([digests.filter(~pl.col("id").is_in(ids.implode())), forgetting(ids)])
            self.run.notes.append("The file is older than the last one synced. If it is right, `touch` it and sync.")
        add_digests(stored.connection, self.run.source, digests)
        for source in (self.run.source, *fellow_sources(self.reading.hub, self.run.source)):
            add_digests(stored.connection, source, forgetting(digest_texts(gone["local_id"])))
        position = self.reading.position.model_copy(update={"run_id": self.run.run_id})
        write_position(stored.connection, self.run.source, position)

    def _gone(self) -> pl.DataFrame:
        missing = find_missing(self.snapshot, self.stored)
        self.run.counts.spared, self.run.notes = missing.spared, self.run.notes + missing.notes
        numbers = missing.gone["record_id"].to_list()
        if is_unusual(len(set(numbers) - set(self.approved.deletes)), missing.held, self.settings.max_deletes):
            raise ApprovalError(
                f"It would delete {len(numbers):,} of the {missing.held:,} records of {self.stored.system}, which is "
                f"over max_deletes ({self.settings.max_deletes * 100:g}%). The source may be cut short.",
                self.approved.model_copy(update={"deletes": numbers}),
            )
        return missing.gone

    def _check_merges(self, gone: pl.DataFrame) -> None:
        merges, limit = self.run.counts.merges, self.settings.max_merges
        if merges <= self.approved.merges:
            return
        entities = self.stored.count_entities(_enough(merges, limit)) + merges
        if is_unusual(merges - self.approved.merges, entities, limit):
            raise ApprovalError(
                f"It would merge {merges:,} of the {entities:,} entities into others, which is over max_merges "
                f"({limit * 100:g}%). A column may hold the wrong values.",
                self._pending(gone, merges=merges),
            )

    def _check_emptied(self, records: pl.DataFrame, found: pl.DataFrame, gone: pl.DataFrame) -> None:
        found = found.filter(pl.col("status").is_in(PRESENT))
        before = values_of(found, self.rules.model.spec).hstack(found[["local_id"]])
        before, after = pl.align_frames(before, records.select(before.columns), on="local_id", how="inner")
        lost = {own.name: int((_filled(own) & ~_filled(after[own.name])).sum()) for own in before}
        name = max(lost, key=lambda own: lost[own] - self.approved.emptied.get(own, 0))
        count, limit = lost[name] - self.approved.emptied.get(name, 0), self.settings.max_emptied
        if count > 0 and is_unusual(count, held := self.stored.count_records(_enough(count, limit)), limit):
            raise ApprovalError(
                f"It would empty {name} in {lost[name]:,} of the {held:,} records of {self.stored.system}, which is "
                f"over max_emptied ({limit * 100:g}%). The column may have been left out of the export.",
                self._pending(gone, emptied=lost),
            )

    def _pending(self, gone: pl.DataFrame, **more: object) -> Pending:
        return self.approved.model_copy(update={"deletes": gone["record_id"].to_list() if gone.height else [], **more})

    def _apply(self, gone: pl.DataFrame, compare: bool) -> None:
        records, stored = self.changes.records, self.stored
        found = stored.look_up(records["local_id"], with_data=True)
        if compare and found.height:
            records = self._differing(records, found)
        if found.height and records.height:
            self._check_emptied(records, found, gone)
        is_new = ~records["local_id"].is_in(found["local_id"].implode())
        modelled = self.rules.model.model_id != UNSTORED
        if first := modelled and is_new.all() and records.height > 0 and not stored.has_records():
            adopt_system(stored.connection, self.run, self.rules, self.config, records)
        in_bulk = (first or is_new.sum() >= BULK_RECORDS) and modelled and not self.rules.stewardship.plugins
        singly = records.filter(~is_new) if in_bulk else records
        self.existing = set(found.filter(pl.col("status") != "deleted")["local_id"])
        newer = found.filter(pl.col("as_of") > self.reading.taken_at)["local_id"]
        puts, deletes = self._puts(singly, set(newer)), self._deletes(gone)
        # An entity may have room for only one record of the system. Elsewhere it must not fall empty and lose its EUID.
        both: list[Iterable[Put | Delete]] = (
            [deletes, puts] if stored.system in self.rules.exclusive else [puts, deletes]
        )
        self._send(chain(*both), singly.height + gone.height)
        if in_bulk:
            from mdm.pipelines.sync.join import join_records

            join_records(stored, self.rules, self.run, records.filter(is_new), self.progress)

    def _differing(self, records: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
        spec, found = self.rules.model.spec, found.filter(pl.col("status").is_in(PRESENT))
        held = found.select(
            "local_id", _digest=digest_records(values_of(found, spec).hstack(found[["updated_at"]]), spec)
        )
        sent = records.with_columns(_digest=digest_records(records, spec))
        return sent.join(held, on=["local_id", "_digest"], how="anti", maintain_order="left").drop("_digest")

    def _puts(self, records: pl.DataFrame, newer: set[str]) -> Iterator[Put]:
        """Where the index has later word than the source, the row carries the source's date, and loses to it."""
        for row in records.drop("system").iter_rows(named=True):
            local_id, updated_at = row.pop("local_id"), row.pop("updated_at")
            yield Put(
                **self._common(local_id), values=row, layout="cleansed", updated_at=updated_at,
                received_at=self.reading.taken_at if local_id in newer else self.run.started_at,
            )  # fmt: skip

    def _deletes(self, gone: pl.DataFrame) -> Iterator[Delete]:
        for local_id in gone["local_id"]:
            yield Delete(**self._common(local_id), inferred=True, received_at=self.run.started_at)

    def _common(self, local_id: str) -> dict[str, Any]:
        place = {"entity_type": self.stored.entity_type, "system": self.stored.system, "local_id": local_id}
        return place | {"actor": self.run.actor, "reason": self.run.reason}

    def _send(self, commands: Iterable[Put | Delete], total: int) -> None:
        waiting, done = iter(commands), 0
        while batch := list(islice(waiting, RUN)):
            for command, outcome in zip(batch, self.index.apply(batch, self.stored.connection), strict=True):
                self._count(command, outcome)
            done += len(batch)
            self.progress(f"{done:,} of {total:,} changes")

    def _count(self, command: Put | Delete, outcome: Outcome) -> None:
        counts, result = self.run.counts, outcome.outcome
        counts.merges += len(outcome.retired)
        counts.potential_duplicates += len(outcome.potential_duplicates)
        if isinstance(command, Delete):
            counts.deleted += result == "deleted"
            counts.spared += result != "deleted"
        elif result == "refused":
            self.refused.append((command.local_id, outcome.reasons, json.dumps(command.values, ensure_ascii=False)))
        elif result == "outdated":
            counts.outdated += 1
            self.outdated.append(command.local_id)
        elif result == "held":
            counts.held += 1
        elif result != "unchanged":
            added = command.local_id not in self.existing
            counts.added += added
            counts.matched += added and result in ("matched", "merged")
            counts.updated += not added

    def _list_refused(self) -> None:
        """Rows that passed the rules, and that a plug-in vetoed."""
        if not self.refused:
            return
        types = {name: REJECTS[name] for name in ("local_id", "reasons", "original")}
        positions = self.reading.rows.digests.select("local_id", position=POSITION).unique("local_id", keep="last")
        rejects = pl.DataFrame(self.refused, types, orient="row").join(positions, on="local_id").sort("position")
        rejects = rejects.with_columns(source=pl.lit(self.run.source), system=pl.lit(self.stored.system))
        add_rejects(self.stored, self.run, rejects.select(*REJECTS))
        self.run.counts.reasons["refused by the index"] = rejects.height
