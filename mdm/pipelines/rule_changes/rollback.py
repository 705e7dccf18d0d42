"""`mdm rollback`: the earlier model, with the entities as the history says that the apply found them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from mdm.match.model import MatchModel
from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.derived import all_key_changes, golden_changes
from mdm.pipelines.rule_changes.differences import Difference
from mdm.pipelines.rule_changes.intake import digests_back
from mdm.pipelines.rule_changes.ledger import (
    Details,
    Entry,
    add_entry,
    cancelled,
    entries,
    reviews_before,
    update_entry,
)
from mdm.pipelines.rule_changes.past import Since, as_before, named_entities, of_transactions_with
from mdm.pipelines.rule_changes.plan import PlanFolder
from mdm.pipelines.rule_changes.session import Progress, changing
from mdm.pipelines.rule_changes.stored import StoredRecords
from mdm.pipelines.rule_changes.switching import switch
from mdm.pipelines.rule_changes.systems import count_records, remove_system
from mdm.pipelines.rule_changes.target import Target
from mdm.pipelines.sync.holding import release
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.services.live.frames import Frames
from mdm.services.live.upgrading import bring_up_to_date
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.recounting import recounted
from mdm.services.queue.storage import Queue
from mdm.store.counters import read_counters
from mdm.store.database import Database
from mdm.store.history_frames import events_in
from mdm.store.index_frames import SCORE
from mdm.store.models import read_model


@dataclass(frozen=True)
class _Way:
    difference: Difference
    target: Target


def plan_to_roll_back(hub: Hub) -> str:
    with Database(hub.database_url) as database, database.reading() as connection:
        return _standing(entries(connection)).details.plan_id or ""


def _standing(made: Sequence[Entry]) -> Entry:
    for change in made:
        if change.kind == "apply" and change.status != "undone":
            return change
    raise MdmError("There is nothing to roll back: no plan has been applied, or every one has been rolled back.")


def roll_back(hub: Hub, progress: Progress = lambda _: None, plan_id: str | None = None) -> Entry:
    """Takes back the last apply that still stands. With `plan_id` it takes back no other, and so can be repeated."""
    with load_lock(hub, wait=True, on_wait=progress), Queue.open(hub) as queue:
        bring_up_to_date(hub, queue.index)
        release(hub, queue, progress)
        with queue.index.reading() as connection:
            made = entries(connection)
            for change in made:
                if change.kind == "rollback" and change.details.plan_id == plan_id:
                    return change
            if plan_id not in (None, (applied := _standing(made)).details.plan_id):
                raise MdmError(
                    f"The last plan applied is {applied.details.plan_id}, and not {plan_id}. Nothing was changed."
                )
            as_of, was = read_counters(connection).last_transaction, applied.details
            ways = {
                name: _way_back(hub, Frames(queue.index, connection, name), applied, progress) for name in was.models
            }
            size = sum(way.target.size for way in ways.values()) + as_of - applied.last_transaction
            size += sum(count_records(Frames(queue.index, connection, name), system) for name, system in was.systems)
        with changing(hub, queue, "rollback", f"Rollback of plan {was.plan_id}", size, progress) as session:
            but = cancelled(session.connection, applied.last_transaction) + was.syncs
            later = {name: Since.read(session.frames(name), applied.last_transaction, but) for name in ways}
            for name, system in was.systems:
                remove_system(session, name, system)
            for name, way in ways.items():
                switch(session, way.difference, way.target, as_of, later[name], applied.span)
            models = {name: (after, before) for name, (before, after) in was.models.items()}
            entry = session.entry(Details(plan_id=was.plan_id, models=models, systems=was.systems, undoes=applied.span))
            applied.status = "undone"
            update_entry(session.connection, applied)
            add_entry(session.connection, entry)
        PlanFolder(hub).clear()
        return entry


def _way_back(hub: Hub, frames: Frames, applied: Entry, progress: Progress) -> _Way:
    name, connection = frames.entity_type, frames.connection
    earlier, present = (
        FrozenModel.from_row(read_model(connection, n), hub.folder) for n in applied.details.models[name]
    )
    if earlier.edition != present.edition:
        (stored,) = StoredRecords.read(hub, frames, earlier)
        earlier = recounted(earlier, stored.table, stored.room)
        del stored
    earlier = replace(earlier, later_generic=tuple(dict.fromkeys((*earlier.later_generic, *present.later_generic))))
    added = {system for entity_type, system in applied.details.systems if entity_type == name}
    difference = Difference(present, _with_later_systems(earlier, present, added))
    progress(f"{name}: reading the history")
    moves = of_transactions_with(events_in(frames, applied.span), "linked")
    target = as_before(frames, applied.span, named_entities(frames, moves))
    if (reviews := reviews_before(frames.connection, applied).get(name)) is not None:
        target.reviews = pl.DataFrame(reviews, frames.reviews("")["record_a", "record_b", *SCORE].schema)
    if any(difference.keys) or any(difference.groups):
        progress(f"{name}: comparing keys and golden records")
        before, after = StoredRecords.read(hub, frames, present, earlier)
        target.keys = all_key_changes(difference, before, after) if any(difference.keys) else None
        golden = golden_changes(difference, before, after, frames.locks, None)
        target.golden = pl.DataFrame({"entity_id": list(golden.rewritten)}, {"entity_id": pl.Int64})
    try:
        target.digests = digests_back(hub, frames, difference)
    except MdmError:  # A rollback must not wait for a source.
        progress(f"{name}: a source cannot be read, so its next sync will compare more rows")
    return _Way(difference, target)


def _with_later_systems(earlier: FrozenModel, present: FrozenModel, added: set[str]) -> FrozenModel:
    """A system that a sync has brought in since keeps its settings and conventions."""
    later = {
        name: system for name, system in present.config.systems.items() if name not in {*earlier.config.systems, *added}
    }
    body, now = MatchModel.model_validate_json(earlier.body), MatchModel.model_validate_json(present.body).conventions
    fresh = now.locales.keys() - body.conventions.locales.keys() - added
    kept = {
        "locales": body.conventions.locales | {name: now.locales[name] for name in fresh},
        "date_orders": body.conventions.date_orders
        | {name: date_order for name, date_order in now.date_orders.items() if name in fresh},
    }
    body.conventions = body.conventions.model_copy(update=kept)
    config = earlier.config.model_copy(update={"systems": earlier.config.systems | later})
    return replace(earlier, config=config, body=body.model_dump_json())
