"""Taking all of one system's records out of the index."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl
from sqlalchemy import ColumnElement, func, select

from mdm.pipelines.rule_changes.past import link_events
from mdm.pipelines.rule_changes.reading import Frames
from mdm.pipelines.rule_changes.regrouping import rehome
from mdm.pipelines.rule_changes.session import Session
from mdm.services.live.admission import Step
from mdm.services.live.linking import link
from mdm.services.live.membership import settle
from mdm.services.live.rules import Rulebook
from mdm.services.live.state import Change, Effect, Record, Version
from mdm.services.live.workspace import Workspace
from mdm.store import schema

_records, _events = schema.records.c, schema.events.c


def _held(frames: Frames, system: str) -> tuple[ColumnElement[bool], ...]:
    return _records.system == system, _records.entity_type == frames.entity_type, _records.status != "deleted"


def count_records(frames: Frames, system: str) -> int:
    return frames.connection.scalar(select(func.count()).where(*_held(frames, system))) or 0


def removed(version: Version) -> Version:
    """With no time of its own, so that the same row can bring the record back."""
    return replace(version, status="deleted", survivor_id=None, updated_at=None)


def remove_system(session: Session, entity_type: str, system: str) -> None:
    """The entities that only its records held together part, and have their EUIDs back."""
    frames = session.frames(entity_type)
    rules = Rulebook(session.hub).rules(session.connection, entity_type)
    ids = frames.read(select(_records.record_id).where(*_held(frames, system)))["record_id"].sort().to_list()
    homes, before = _homes(frames, system), set(frames.reviews()["duplicate_id"])

    def giving_back(space: Workspace, change: Change, clusters: Sequence[Sequence[Record]], mover: Record) -> None:
        own = {r.record_id: homes[r.record_id] for cluster in clusters for r in cluster if r.record_id in homes}
        space.complete(map(space.stub, own.values()))
        if own:
            rehome(space, change, clusters, own)
        else:
            settle(space, change, clusters, mover)

    def work(space: Workspace, run: Sequence[int]) -> None:
        records = space.numbered(run)
        steps = {
            own.record_id: Step("deleted", own, own.version, removed(own.version), change=session.begin(space))
            for own in records
        }
        for hold in space.holds(records):
            if hold.ended_by is None and (change := steps[hold.record_id].change):
                space.end(hold, change, "moot")
                change.effects.append(Effect("review_closed", space.records[hold.record_id].entity, hold.record_id))
        link(space, list(steps.values()), giving_back)

    session.in_runs(rules, f"removing the records of {system}", ids, work)
    after = set(frames.reviews()["duplicate_id"])
    session.done.deleted += len(ids)
    session.done.reviews_opened += len(after - before)
    session.done.reviews_closed += len(before - after)
    sources = [name for name, own in session.hub.config.sources_of(entity_type).items() if own.system == system]
    session.connection.execute(schema.rejects.delete().where(schema.rejects.c.source.in_(sources)))


def _homes(frames: Frames, system: str) -> dict[int, int]:
    """Where each record was before a write to one of the system's records merged its entity into another."""
    transactions, merge = schema.transactions.c, schema.events.alias("merge").c
    merging = select(merge.transaction_id).where(merge.kind.in_(["merged", "split"]), merge.kind == "merged")
    query = select(_events.transaction_id, _events.event_id, _events.record_id, _events.kind, _records.system)
    query = query.select_from(schema.transactions).join(
        schema.events, _events.event_id.between(transactions.first_event, transactions.last_event)
    )
    query = query.join(schema.records, _records.record_id == _events.record_id)
    query = query.where(transactions.transaction_id.in_(merging), transactions.kind.in_(["put", "reactivate"]))
    events = frames.read(query.where(_records.entity_type == frames.entity_type)).sort("event_id")
    trails = link_events(frames, set(events["record_id"])).filter(kind="linked")
    trails = trails.select("event_id", home=pl.col("entity_id").shift().over("record_id"))
    events = events.join(trails, on="event_id", how="left", maintain_order="left")
    # The record that was written is the one that changed, or that had been nowhere before.
    is_written = (pl.col("kind") == "changed") | ((pl.col("kind") == "linked") & pl.col("home").is_null())
    ours = events.filter(is_written, system=system)["transaction_id"]
    moves = events.filter(pl.col("transaction_id").is_in(ours.implode())).drop_nulls("home")
    return dict(moves.unique("record_id", keep="first")["record_id", "home"].iter_rows())
