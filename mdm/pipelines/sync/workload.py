"""What a sync has to write, worked out from one moment of the index and without the writers' lock."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl

from mdm.match.shelf import Shelf
from mdm.model.errors import MdmError
from mdm.model.sync import is_unusual
from mdm.pipelines.sync.changes import Changes
from mdm.pipelines.sync.digests import digest_records
from mdm.pipelines.sync.missing import Missing, ends_in_mid_row, find_missing
from mdm.pipelines.sync.reading import SourceRead
from mdm.pipelines.sync.rejects import compare_rejects
from mdm.pipelines.sync.runs import Pending, Run
from mdm.pipelines.sync.stored import LOOKUPS, Stored
from mdm.pipelines.sync.unsaid import with_unsaid
from mdm.services.live.bulk_adding import suits_bulk
from mdm.services.live.commands import Delete, Put
from mdm.services.live.frames import values_of
from mdm.services.live.rules import UNSTORED, Rules
from mdm.services.matching.sliced import SlicedTable
from mdm.store.counters import read_counters
from mdm.store.index_frames import PRESENT

_NEWER = "_mdm_newer"
"""Whether the index has later word on a record than the source."""
_NOTHING_MISSING = Missing(pl.DataFrame(schema={"local_id": pl.String, "record_id": pl.Int64}), 0, 0, [])


class ApprovalError(MdmError):
    def __init__(self, problem: str, pending: Pending) -> None:
        super().__init__(problem)
        self.pending = pending


class Workload:
    """It raises `ApprovalError` if it is over a limit, beyond what has been `approved`.

    `snapshot` is the source's reading and, if it is a full snapshot, those of its fellows. With `compare`, many rows
    may be just what the index holds, and are not sent.
    """

    def __init__(
        self, stored: Stored, rules: Rules, run: Run, snapshot: list[SourceRead], changes: Changes, approved: Pending,
        compare: bool,
    ) -> None:  # fmt: skip
        self.reading, self.changes, self._run, self._approved = snapshot[0], changes, run, approved
        self.entity_type, self.system, self._spec = stored.entity_type, stored.system, rules.model.spec
        self._limits = self.reading.hub.config.sources[run.source].sync
        self.as_of = read_counters(stored.connection).last_transaction
        self.rejects = compare_rejects(stored, self.reading, changes.local_ids, changes.rejects)
        is_snapshot = self._limits.mode == "snapshot"
        self.missing = find_missing(snapshot, stored, self.rejects.total) if is_snapshot else _NOTHING_MISSING
        self._check_deletes(snapshot, stored)

        shape, shelf = changes.records.schema, Shelf(changes.records.shelf.on_disk, self.reading.hub.work)
        self.new, self._known = (
            SlicedTable(shape, shelf),
            SlicedTable(pl.Schema({**shape, _NEWER: pl.Boolean()}), shelf),
        )
        self._existing, emptied = list[pl.Series](), Counter[str]()
        for records in changes.records.regrouped(LOOKUPS):
            emptied.update(self._sort_out(stored, records, compare))
        self._check_emptied(stored, emptied)
        self.is_new_system = rules.model.model_id != UNSTORED and len(self.new) > 0 and not stored.has_records()
        self.in_bulk = suits_bulk(rules, stored, len(self.new), self.reading.hub.config.operations.budget)
        self.size = len(self.new) + len(self._known) + self.missing.gone.height
        # An entity may have room for only one record of the system. Elsewhere it must not fall empty and lose its EUID.
        self._deletes_first = self.system in rules.exclusive

    def commands(self) -> tuple[Iterator[Put | Delete], Iterator[Put | Delete]]:
        """Those to send before any records that are added in bulk, and after. Updates come before new records."""
        puts = chain(self._puts(self._known), () if self.in_bulk else self._puts(self.new))
        deletes = (
            Delete(**self._common(local_id), inferred=True, received_at=self._run.started_at)
            for local_id in self.missing.gone["local_id"]
        )
        if self._deletes_first:
            return chain(deletes, puts), iter(())
        if self.in_bulk:
            return puts, deletes
        return chain(puts, deletes), iter(())

    def existing(self, local_ids: Sequence[str]) -> set[str]:
        """Those that had a record before, other than a deleted one."""
        held = pl.concat(self._existing)
        return set(held.filter(held.is_in(local_ids)))

    def check_merges(self, stored: Stored, merges: int) -> None:
        limit = self._limits.max_merges
        if merges <= self._approved.merges:
            return
        entities = stored.count_entities(_enough(merges, limit)) + merges
        if is_unusual(merges - self._approved.merges, entities, limit):
            raise ApprovalError(
                f"It would merge {merges:,} of the {entities:,} entities into others, which is over max_merges "
                f"({limit * 100:g}%). A column may hold the wrong values.",
                self._pending(merges=merges),
            )

    def _sort_out(self, stored: Stored, records: pl.DataFrame, compare: bool) -> dict[str, int]:
        """Adds a slice to the new records and the known ones. Gives how often it would empty each field."""
        found = stored.look_up(records["local_id"])
        present = found.filter(pl.col("status").is_in(PRESENT))
        if self.reading.hub.config.sources[self._run.source].is_hl7:
            records = with_unsaid(records, self.reading, self.changes.statements, stored, self._spec)
        records = self._differing(records, present) if compare and present.height else records
        is_new = ~records["local_id"].is_in(found["local_id"].implode())
        newer = found.filter(pl.col("as_of") > self.reading.taken_at)["local_id"]
        self.new.add(records.filter(is_new))
        self._known.add(records.filter(~is_new).with_columns(pl.col("local_id").is_in(newer.implode()).alias(_NEWER)))
        self._existing.append(found.filter(pl.col("status") != "deleted")["local_id"])
        return self._emptied(records, present) if present.height and records.height else {}

    def _check_deletes(self, snapshot: list[SourceRead], stored: Stored) -> None:
        numbers, held, limit = set(self.missing.gone["record_id"]), self.missing.held, self._limits.max_deletes
        if not (unapproved := numbers - set(self._approved.deletes)):
            return
        if cut := [reading.source for reading in snapshot if ends_in_mid_row(reading, stored, self.changes.local_ids)]:
            cause = f"but a file of {cut[0]} ends in the middle of a row"
        elif is_unusual(len(unapproved), held, limit):
            cause = f"which is over max_deletes ({limit * 100:g}%)"
        else:
            return
        raise ApprovalError(
            f"It would delete {len(numbers):,} of the {held:,} records of {self.system}, {cause}. "
            "The source may be cut short.",
            self._pending(),
        )

    def _emptied(self, records: pl.DataFrame, present: pl.DataFrame) -> dict[str, int]:
        before = values_of(present, self._spec).hstack(present[["local_id"]])
        before, after = pl.align_frames(before, records.select(before.columns), on="local_id", how="inner")
        lost = {column.name: int((_filled(column) & ~_filled(after[column.name])).sum()) for column in before}
        lost.pop(self._spec.former or "", None)  # No source has it, and the index keeps it.
        return lost

    def _check_emptied(self, stored: Stored, lost: Mapping[str, int]) -> None:
        if not lost:
            return
        allowed = self._approved.emptied
        name = max(lost, key=lambda field: lost[field] - allowed.get(field, 0))
        count, limit = lost[name] - allowed.get(name, 0), self._limits.max_emptied
        if count > 0 and is_unusual(count, held := stored.count_records(self.system, _enough(count, limit)), limit):
            raise ApprovalError(
                f"It would empty {name} in {lost[name]:,} of the {held:,} records of {self.system}, which is "
                f"over max_emptied ({limit * 100:g}%). The column may have been left out of the export.",
                self._pending(emptied=dict(lost)),
            )

    def _pending(self, **more: object) -> Pending:
        return self._approved.model_copy(update={"deletes": self.missing.gone["record_id"].to_list(), **more})

    def _differing(self, records: pl.DataFrame, present: pl.DataFrame) -> pl.DataFrame:
        values = values_of(present, self._spec).hstack(present[["updated_at"]])
        held = present.select("local_id", _digest=digest_records(values, self._spec))
        sent = records.with_columns(_digest=digest_records(records, self._spec))
        return sent.join(held, on=["local_id", "_digest"], how="anti", maintain_order="left").drop("_digest")

    def _puts(self, records: SlicedTable) -> Iterator[Put]:
        """Where the index has later word than the source, the row carries the source's date, and loses to it."""
        for row in (row for some in records for row in some.drop("system").iter_rows(named=True)):
            local_id, updated_at, is_newer = row.pop("local_id"), row.pop("updated_at"), row.pop(_NEWER, False)
            yield Put(
                **self._common(local_id), values=row, layout="cleansed", updated_at=updated_at,
                received_at=self.reading.taken_at if is_newer else self._run.started_at,
            )  # fmt: skip

    def _common(self, local_id: str) -> dict[str, Any]:
        place = {"entity_type": self.entity_type, "system": self.system, "local_id": local_id}
        return place | {"actor": self._run.actor, "reason": self._run.reason}


def _enough(count: int, share: float) -> int | None:
    """From this total on, the count is within the share, so counting can stop there."""
    return int(count / share) + 1 if share > 1e-9 else None


def _filled(values: pl.Series) -> pl.Series:
    return (values.list.len() > 0).fill_null(False) if isinstance(values.dtype, pl.List) else values.is_not_null()
