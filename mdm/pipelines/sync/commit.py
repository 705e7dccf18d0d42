"""One source's changes into the index: the records, the rejects, its position and the run's record, or none of them."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from mdm.model.rows import POSITION
from mdm.pipelines.intake.corrections import Corrections
from mdm.pipelines.sync.digests import add_digests, digest_texts, forgetting
from mdm.pipelines.sync.new_system import adopt_system
from mdm.pipelines.sync.position import Position, write_position
from mdm.pipelines.sync.reading import fellow_sources
from mdm.pipelines.sync.rejects import add_rejects
from mdm.pipelines.sync.runs import Run
from mdm.pipelines.sync.stating import Stating, reactivations
from mdm.pipelines.sync.stored import Stored
from mdm.pipelines.sync.workload import Workload
from mdm.quality.cleanser import REJECTS
from mdm.services.live.bulk_adding import add_in_bulk
from mdm.services.live.commands import BaseCommand, Delete, Put
from mdm.services.live.outcomes import Outcome
from mdm.services.live.writer import RUN, Writer
from mdm.store import schema
from mdm.store.rejects import delete_rejects
from mdm.store.rows import count_rows, highest


@dataclass
class Commit:
    """Works inside the writer's database transaction."""

    writer: Writer
    stored: Stored
    work: Workload
    run: Run
    progress: Callable[[str], None]
    refused: list[tuple[str, list[str], str]] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)
    sent: int = 0

    def write(self, before: Position) -> None:
        connection, work, run, reading = self.writer.connection, self.work, self.run, self.work.reading
        delete_rejects(connection, work.rejects.mended)
        add_rejects(self.writer, work.entity_type, run, work.rejects.unlisted)
        run.counts.reasons = dict(Counter(work.rejects.unlisted["reasons"].explode().drop_nulls()).most_common())
        run.counts.spared, run.notes = work.missing.spared, run.notes + work.missing.notes
        reviews = schema.potential_duplicates
        unissued = range(highest(connection, reviews.c.duplicate_id) + 1, 2**62)
        self._write_records()
        self._carry_out_statements()
        run.counts.potential_duplicates = count_rows(connection, reviews, duplicate_id=unissued, status="open")
        work.check_merges(self.stored, run.counts.merges)
        self._list_refused()

        digests = work.changes.digests
        if self.outdated and before.taken_at and reading.taken_at < before.taken_at:
            # Only the file's date speaks against these rows, so they count as news again once it is corrected.
            ids = digest_texts(pl.Series(self.outdated))
            digests = pl.concat([digests.filter(~pl.col("id").is_in(ids.implode())), forgetting(ids)])
            run.notes.append("The file is older than the last one synced. If it is right, `touch` it and sync.")
        add_digests(connection, run.source, digests)
        for source in (run.source, *fellow_sources(reading.hub, run.source)):
            add_digests(connection, source, forgetting(digest_texts(work.missing.gone["local_id"])))
        write_position(connection, run.source, reading.position.model_copy(update={"run_id": run.run_id}))

    def _write_records(self) -> None:
        writer, work, run = self.writer, self.work, self.run
        if work.is_new_system:
            adopt_system(writer, run, writer.rules(work.entity_type), work.reading.hub.config, work.new)
        first, last = work.commands()
        self._send(first)
        if work.in_bulk:
            new = work.new.whole.with_columns(_received_at=pl.lit(run.started_at))
            command = BaseCommand(entity_type=work.entity_type, actor=run.actor, reason=run.reason)
            matched = add_in_bulk(writer, self.stored, writer.rules(work.entity_type), new, command, self.progress)
            run.counts.added += new.height
            run.counts.matched += matched
            self.sent += new.height
        self._send(last)

    def _carry_out_statements(self) -> None:
        work, run, stated = self.work, self.run, self.work.changes.statements
        if not work.reading.hub.config.sources[run.source].has_patients:
            return
        again = reactivations(self.writer.connection, run.source, work.system, work.reading.rows.digests, stated)
        stating = Stating(self.writer, self.stored.database, work.entity_type, run.actor, run.reason, run)
        done = stating.carry_out([*again, *stated])
        run.counts.deleted += done.done["delete"]
        run.counts.merges += done.merges
        run.notes += done.notes()

    def _send(self, commands: Iterator[Put | Delete]) -> None:
        while batch := list(islice(commands, RUN)):
            existing = self.work.existing([command.local_id for command in batch])
            for command, outcome in zip(batch, self.writer.apply(batch), strict=True):
                self._count(command, outcome, command.local_id not in existing)
            self.sent += len(batch)
            self.progress(f"{self.sent:,} of {self.work.size:,} changes")

    def _count(self, command: Put | Delete, outcome: Outcome, added: bool) -> None:
        counts, result = self.run.counts, outcome.outcome
        counts.merges += len(outcome.retired)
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
            counts.added += added
            counts.matched += added and result in ("matched", "merged")
            counts.updated += not added

    def _list_refused(self) -> None:
        """Rows that passed the rules, and that a plug-in vetoed."""
        if not self.refused:
            return
        types = {name: REJECTS[name] for name in ("local_id", "reasons", "original")}
        positions = self.work.reading.rows.digests.select("local_id", position=POSITION).unique("local_id", keep="last")
        rejects = pl.DataFrame(self.refused, types, orient="row").join(positions, on="local_id").sort("position")
        rejects = rejects.with_columns(source=pl.lit(self.run.source), system=pl.lit(self.stored.system))
        rejects = Corrections(self.work.reading.hub).undiscarded(rejects)
        add_rejects(self.writer, self.work.entity_type, self.run, rejects.select(*REJECTS))
        self.run.counts.reasons["refused by the index"] = rejects.height
