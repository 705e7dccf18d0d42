"""Taking all of one system's records out of the index."""

import polars as pl

from mdm.pipelines.rule_changes.session import Session
from mdm.services.live.frames import Frames
from mdm.services.matching.frozen_model import active_models
from mdm.store.history_frames import events_of_merging_writes, link_events
from mdm.store.rejects import delete_rejects_of

_HELD = ("active", "inactive", "merged")


def count_records(frames: Frames, system: str) -> int:
    return frames.count_records(system, None, _HELD)


def remove_system(session: Session, entity_type: str, system: str) -> None:
    """The entities that only its records held together part, and have their EUIDs back."""
    frames = session.frames(entity_type)
    (model,) = (
        each for each in active_models(session.connection, session.hub.folder) if each.entity_type == entity_type
    )
    session.revision(model).delete(frames.record_ids(system, _HELD), _homes(frames, system))
    sources = [name for name, source in session.hub.config.sources_of(entity_type).items() if source.system == system]
    delete_rejects_of(session.connection, sources)


def _homes(frames: Frames, system: str) -> dict[int, int]:
    """Where each record was before a write to one of the system's records merged its entity into another."""
    events = events_of_merging_writes(frames)
    trails = link_events(frames, set(events["record_id"])).filter(kind="linked")
    trails = trails.select("event_id", home=pl.col("entity_id").shift().over("record_id"))
    events = events.join(trails, on="event_id", how="left", maintain_order="left")
    # The record that was written is the one that changed, or that had been nowhere before.
    is_written = (pl.col("kind") == "changed") | ((pl.col("kind") == "linked") & pl.col("home").is_null())
    ours = events.filter(is_written, system=system)["transaction_id"]
    moves = events.filter(pl.col("transaction_id").is_in(ours.implode())).drop_nulls("home")
    return dict(moves.unique("record_id", keep="first")["record_id", "home"].iter_rows())
