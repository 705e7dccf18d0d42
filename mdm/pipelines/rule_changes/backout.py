"""`mdm backout`: one sync run, or one whole system, taken back in one commit."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices
from mdm.pipelines.rule_changes.ledger import Details, Entry, Span, add_entry, cancelled, entries
from mdm.pipelines.rule_changes.past import Since, as_before, named_entities, of_transactions_with
from mdm.pipelines.rule_changes.reconciling import paired
from mdm.pipelines.rule_changes.session import Progress, Session, changing
from mdm.pipelines.rule_changes.systems import count_records, remove_system
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.services.live.frames import Frames
from mdm.services.live.upgrading import bring_up_to_date
from mdm.services.matching.frozen_model import FrozenModel, active_models
from mdm.services.queue.storage import Queue
from mdm.store import schema
from mdm.store.database import Connection, Database
from mdm.store.history_frames import events_in, holds_made_in, reviews_closed_in
from mdm.store.rows import has_rows, read_rows
from mdm.store.sync_runs import sync_runs


def describe_backout(hub: Hub, run_id: int | None, system: str | None) -> str:
    """Refuses what `back_out` would refuse."""
    if (run_id is None) == (system is None):
        raise ConfigError("Name either a sync run or a system to back out.")
    with Database(hub.database_url) as database, database.reading() as connection:
        if system is not None:
            return f"all {sum(_holdings(hub, database, connection, system).values()):,} records of {system}"
        _span(connection, run_id or 0)
        (run,) = read_rows(connection, sync_runs, run_id=run_id)
        counts = ", ".join(f"{run['counts'][name]:,} {name}" for name in ("added", "updated", "deleted", "held"))
        return f"run {run_id} of {run['source']} ({counts})"


def back_out(
    hub: Hub, progress: Progress = lambda _: None, *, run_id: int | None = None, system: str | None = None
) -> Entry:
    with load_lock(hub, wait=True, on_wait=progress), Queue.open(hub) as queue:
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
                _undo_run(session, model, span or (0, 0))
            entry = session.entry(Details(run_id=run_id, undoes=span, systems=[(name, system or "") for name in held]))
            add_entry(session.connection, entry)
        return entry


def _holdings(hub: Hub, database: Database, connection: Connection, system: str) -> dict[str, int]:
    models = active_models(connection, hub.folder)
    known = list(dict.fromkeys([*hub.config.systems, *(name for model in models for name in model.config.systems)]))
    held = {
        model.entity_type: count_records(Frames(database, connection, model.entity_type), system) for model in models
    }
    if not any(held.values()):
        hint = "" if system in known else f" {choices(system, known)}"
        raise ConfigError(f"The index holds no record of the system '{system}'.{hint}")
    return {name: count for name, count in held.items() if count}


def _span(connection: Connection, run_id: int) -> Span:
    if not (runs := read_rows(connection, sync_runs, run_id=run_id)):
        raise ConfigError(f"There is no sync run {run_id}. `mdm runs list` shows the runs.")
    span = runs[0]["first_transaction"], runs[0]["last_transaction"]
    if not has_rows(connection, schema.transactions, transaction_id=span[0] or 0):
        raise ConfigError(f"Run {run_id} wrote nothing that the index holds, so there is nothing to back out.")
    if any(change.details.undoes == span for change in entries(connection)):
        raise ConfigError(f"Run {run_id} has been backed out already.")
    return span


def _undo_run(session: Session, model: FrozenModel, span: Span) -> None:
    frames, last = session.frames(model.entity_type), span[1]
    events = events_in(frames, span)
    if not (entities := named_entities(frames, events)):
        return
    changes, revision = of_transactions_with(events, "changed", "linked"), session.revision(model)
    target = as_before(frames, span, named_entities(frames, changes))
    assert target.places is not None
    restored, kept = revision.take_back(*span, sorted(set(changes["record_id"].drop_nulls())))
    # A record that was never in the cross-reference meanwhile is a group by itself.
    aside = pl.Series("record_id", sorted(restored - set(target.places["record_id"])), pl.Int64)
    target.places = pl.concat([target.places, aside.to_frame().with_columns(group=-aside)], how="diagonal")
    since = Since.read(frames, last, cancelled(session.connection, last))
    since = replace(since, changed=(since.changed - restored) | kept)
    revision.drop_holds(holds_made_in(frames, span))
    unsettled = revision.regroup(target.groups(), since)
    revision.open_reviews([(a, b, None) for a, b in _closed_reviews(frames, span, entities)])
    # Links from before a change of rules are not the present model's.
    placed = set(target.places["record_id"])
    remodelled = any(
        entry.details.models and entry.first_transaction > last and entry.status != "undone" and entry.kind == "apply"
        for entry in entries(session.connection)
    )
    doubtful = unsettled | (placed if remodelled else placed & (since.records | kept))
    revision.rematch(frames.places(doubtful)["record_id"].to_list())
    session.done.kept += len(kept)


def _closed_reviews(frames: Frames, span: Span, entities: Sequence[int]) -> list[tuple[int, ...]]:
    """The records of those that the run closed, where their entities now have none."""
    closed, stored = reviews_closed_in(frames, span, entities), frames.reviews()
    places = frames.places({n for rows in (closed, stored) for side in "ab" for n in rows[f"record_{side}"]})
    return paired(closed, places).join(paired(stored, places), on=["a", "b"], how="anti")["record_a", "record_b"].rows()
