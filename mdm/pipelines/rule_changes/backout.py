"""`mdm backout`: one sync run, or one whole system, taken back in one commit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, exists, select

from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices
from mdm.pipelines.rule_changes.ledger import Details, Entry, Span, add_entry, cancelled, entries
from mdm.pipelines.rule_changes.past import Since, as_before, events_in, named_entities, of_transactions_with
from mdm.pipelines.rule_changes.reading import Frames, paired
from mdm.pipelines.rule_changes.reshaping import Reshaping
from mdm.pipelines.rule_changes.session import Progress, Session, changing
from mdm.pipelines.rule_changes.systems import count_records, remove_system, removed
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.services.live.judgements import judge
from mdm.services.live.membership import rewrite
from mdm.services.live.past import versions_at
from mdm.services.live.rules import Rules
from mdm.services.live.state import Change, Effect, Record, Version
from mdm.services.live.upgrading import bring_up_to_date
from mdm.services.live.workspace import Reader, Workspace
from mdm.services.matching.frozen_model import active_models
from mdm.services.queue.storage import Queue
from mdm.store import schema
from mdm.store.database import Database
from mdm.store.live_rows import HoldRow
from mdm.store.sync_runs import sync_runs

_READ_AT_ONCE = 10_000


def describe_backout(hub: Hub, run_id: int | None, system: str | None) -> str:
    """Refuses what `back_out` would refuse."""
    if (run_id is None) == (system is None):
        raise ConfigError("Name either a sync run or a system to back out.")
    with Database(hub.database_url) as database, database.reading() as connection:
        if system is not None:
            return f"all {sum(_holdings(hub, database, connection, system).values()):,} records of {system}"
        _span(connection, run_id or 0)
        run = connection.execute(select(sync_runs).where(sync_runs.c.run_id == run_id)).one()
        counts = ", ".join(f"{run.counts[name]:,} {name}" for name in ("added", "updated", "deleted", "held"))
        return f"run {run_id} of {run.source} ({counts})"


def back_out(
    hub: Hub, progress: Progress = lambda _: None, *, run_id: int | None = None, system: str | None = None
) -> Entry:
    with load_lock(hub, wait=True), Queue.open(hub) as queue:
        describe_backout(hub, run_id, system)
        bring_up_to_date(hub, queue.index)
        with queue.index.reading() as connection:
            held = {} if system is None else _holdings(hub, queue.index, connection, system)
            span = None if run_id is None else _span(connection, run_id)
        size = span[1] - span[0] if span else sum(held.values())
        reason = f"Back-out of sync run {run_id}" if span else f"Back-out of the system {system}"
        with changing(hub, queue, "backout", reason, size, progress) as session:
            for name in held:
                remove_system(session, name, system or "")
            for model in active_models(session.connection, hub.folder) if span else ():
                _Run(session, Rules(hub, model), span or (0, 0)).undo()
            entry = session.entry(Details(run_id=run_id, undoes=span, systems=[(name, system or "") for name in held]))
            add_entry(session.connection, entry)
        return entry


def _holdings(hub: Hub, database: Database, connection: Connection, system: str) -> dict[str, int]:
    models = active_models(connection, hub.folder)
    known = list(dict.fromkeys([*hub.config.systems, *(name for model in models for name in model.config.systems)]))
    held = {own.entity_type: count_records(Frames(database, connection, own.entity_type), system) for own in models}
    if not any(held.values()):
        hint = "" if system in known else f" {choices(system, known)}"
        raise ConfigError(f"The index holds no record of the system '{system}'.{hint}")
    return {name: count for name, count in held.items() if count}


def _span(connection: Connection, run_id: int) -> Span:
    run = connection.execute(select(sync_runs).where(sync_runs.c.run_id == run_id)).first()
    if run is None:
        raise ConfigError(f"There is no sync run {run_id}. `mdm runs list` shows the runs.")
    stored = exists().where(schema.transactions.c.transaction_id == (run.first_transaction or 0))
    if not connection.scalar(select(stored)):
        raise ConfigError(f"Run {run_id} wrote nothing that the index holds, so there is nothing to back out.")
    span = run.first_transaction, run.last_transaction
    if any(own.details.undoes == span for own in entries(connection)):
        raise ConfigError(f"Run {run_id} has been backed out already.")
    return span


@dataclass
class _Run:
    session: Session
    rules: Rules
    span: Span
    versions: dict[int, Version] = field(default_factory=dict)
    """What each record goes back to."""

    def undo(self) -> None:
        session, last = self.session, self.span[1]
        frames = session.frames(self.rules.entity_type)
        events = events_in(frames, self.span)
        if not (entities := named_entities(frames, events)):
            return
        changes = of_transactions_with(events, "changed", "linked")
        target = as_before(frames, self.span, named_entities(frames, changes))
        assert target.places is not None
        kept = self._find_versions(sorted(set(changes["record_id"].drop_nulls())))
        # Those that were never in the cross-reference meanwhile are each a group of their own.
        aside = sorted(self.versions.keys() - set(target.places["record_id"]))
        loose = pl.DataFrame(
            {"record_id": aside, "group": [-own for own in aside]}, dict.fromkeys(("record_id", "group"), pl.Int64)
        )
        target.places = pl.concat([target.places, loose], how="diagonal")
        since = Since.read(frames, last, cancelled(session.connection, last))
        since = replace(since, changed=(since.changed - self.versions.keys()) | kept)
        work = Reshaping(session, self.rules, since, self.span)
        self._end_holds(events.filter(kind="held")["record_id"].to_list())
        work.regroup(target, self._restore, self._judge_again)
        self._reopen(work, frames, entities)
        # Links from before a change of rules are not the present model's.
        placed = set(target.places["record_id"])
        remodelled = any(
            own.details.models and own.first_transaction > last and own.status != "undone" and own.kind == "apply"
            for own in entries(session.connection)
        )
        work.rematch(placed if remodelled else placed & (since.records | kept))
        work.count_reviews()
        session.done.kept += len(kept)

    def _find_versions(self, record_ids: Sequence[int]) -> set[int]:
        """Gives the records that the run wrote and that have been changed since. The later word stands."""
        kept = set()
        for start in range(0, len(record_ids), _READ_AT_ONCE):
            reader = Reader(self.session.connection, self.session.database.backend, self.rules)
            records = reader.numbered(record_ids[start : start + _READ_AT_ONCE])
            before, left = (versions_at(reader, records, moment) for moment in (self.span[0] - 1, self.span[1]))
            for record, written in left.items():
                now, earlier = record.version, before.get(record)
                if written.transaction_id < self.span[0]:
                    continue
                values, then = from_json(now.data), from_json(written.data)
                same = now.status == written.status and all(values.get(name) == own for name, own in then.items())
                if not same or not values or (earlier and not from_json(earlier.data)):
                    kept.add(record.record_id)
                elif earlier:  # A field that is newer than the run keeps its value.
                    newer = {name: own for name, own in values.items() if name not in then}
                    data = to_json(from_json(earlier.data) | newer).decode()
                    self.versions[record.record_id] = replace(earlier, data=data)
                elif now.status != "deleted":
                    self.versions[record.record_id] = removed(now)
        return kept

    def _restore(self, space: Workspace, change: Change, records: Sequence[Record]) -> None:
        done = self.session.done
        for record in records:
            if version := self.versions.get(record.record_id):
                if version.status == "deleted":
                    done.deleted += 1
                elif record.version.status == "deleted":
                    done.added += 1
                else:
                    done.updated += 1
                rewrite(space, change, record, version)
                record.confirmed_at = None

    def _end_holds(self, record_ids: Sequence[int]) -> None:
        """The updates that the run left for a steward, and any that waits on a record which goes."""
        leaving = {number for number, own in self.versions.items() if own.status == "deleted"}
        frames, own = self.session.frames(self.rules.entity_type), schema.held_updates.c
        holds = frames.read(select(own.hold_id, own.record_id, own.transaction_id).where(own.ended_by.is_(None)))
        ours = pl.col("transaction_id").is_between(*self.span) & pl.col("record_id").is_in(list(record_ids))
        wanted = holds.filter(ours | pl.col("record_id").is_in(list(leaving)))["hold_id"].sort().to_list()

        def work(space: Workspace, run: Sequence[int]) -> None:
            for hold in space.rows(HoldRow, ("hold_id",), run):
                for record in space.numbered([hold.record_id]):
                    space.end(hold, change := self.session.begin(space), "moot")
                    change.effects.append(Effect("review_closed", record.entity, record.record_id))

        self.session.in_runs(self.rules, "dropping held updates", wanted, work)

    def _judge_again(self, space: Workspace, change: Change, records: Sequence[Record]) -> None:
        """The judgements that the run freed a record from, unless the entities now go against them."""
        restored = [own.record_id for own in records if own.record_id in self.versions]
        for old in dict.fromkeys(own for number in restored for own in space.judgements.get(number, ())):
            if old.transaction_id < self.span[0] <= (old.ended_by or 0) <= self.span[1]:
                members = [own for own in space.numbered(list(old.sides)) if own.linked]
                a, b = (
                    {own.entity for own in members if bool(old.sides[own.record_id]) == side} for side in (False, True)
                )
                holding = space.judgements_of(members, old.verdict)
                if (len(a | b) == 1 if old.verdict == "same" else not a & b) and all(
                    own.sides != old.sides for own in holding
                ):
                    judge(space, change, old.verdict, old.sides)

    def _reopen(self, work: Reshaping, frames: Frames, entities: Sequence[int]) -> None:
        own = schema.potential_duplicates.c
        query = select(*own["entity_a", "record_a", "record_b", "probability", "reason"])
        ended = own.ended_by.between(*self.span), own.transaction_id < self.span[0]
        closed, stored = frames.read(query.where(*ended), own.entity_a, entities), frames.reviews()
        places = frames.places({n for rows in (closed, stored) for side in "ab" for n in rows[f"record_{side}"]})
        wanted = paired(closed, places).join(paired(stored, places), on=["a", "b"], how="anti")
        work.open(wanted.with_columns(weight=None))
