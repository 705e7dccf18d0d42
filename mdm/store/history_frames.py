"""What spans of transactions wrote and ended, as frames. A span is a first and a last transaction."""

from collections.abc import Collection

import polars as pl
from sqlalchemy import select

from mdm.store import schema
from mdm.store.history_ranges import written
from mdm.store.index_frames import IndexFrames

Span = tuple[int, int]

_events, _matches, _records = schema.events.c, schema.assumed_matches.c, schema.records.c
_LINKS = select(schema.events).where(_events.kind.in_(["linked", "unlinked"]))


def events_in(frames: IndexFrames, span: Span) -> pl.DataFrame:
    """Of every entity type."""
    return frames.read(select(schema.events).where(written(frames.connection, schema.events, span[0] - 1, span[1])))


def link_events(frames: IndexFrames, record_ids: Collection[int]) -> pl.DataFrame:
    return frames.read(_LINKS, _events.record_id, record_ids).sort("event_id")


def records_ever_in(frames: IndexFrames, entity_ids: Collection[int]) -> list[int]:
    return frames.read(_LINKS, _events.entity_id, entity_ids)["record_id"].unique().to_list()


def matches_made_in(frames: IndexFrames, span: Span) -> pl.DataFrame:
    """Those that still hold."""
    query = select(*_matches["record_id", "partner_id", "transaction_id"]).where(_matches.ended_by.is_(None))
    return frames.read(query.where(written(frames.connection, schema.assumed_matches, span[0] - 1, span[1])))


def matches_before(frames: IndexFrames, transaction_id: int, record_ids: Collection[int]) -> pl.DataFrame:
    """Those of the records that held when the transaction began, oldest first."""
    query = select(*_matches["match_id", "record_id", "partner_id", "weight", "probability", "rule", "model_id"])
    held = _matches.transaction_id < transaction_id, _matches.ended_by.is_(None) | (_matches.ended_by >= transaction_id)
    return frames.read(query.where(*held), _matches.record_id, record_ids).sort("match_id").drop("match_id")


def holds_made_in(frames: IndexFrames, span: Span) -> list[int]:
    """Those that still wait."""
    held = schema.held_updates.c
    query = select(held.hold_id).where(held.ended_by.is_(None), held.transaction_id.between(*span))
    return frames.read(query)["hold_id"].to_list()


def reviews_closed_in(frames: IndexFrames, span: Span, entity_ids: Collection[int]) -> pl.DataFrame:
    """Those that were open before it."""
    reviews = schema.potential_duplicates.c
    query = select(*reviews["entity_a", "record_a", "record_b"]).where(reviews.ended_by.between(*span))
    return frames.read(query.where(reviews.transaction_id < span[0]), reviews.entity_a, entity_ids)


def events_of_merging_writes(frames: IndexFrames) -> pl.DataFrame:
    """The records' events, with each one's `system`, of every write that merged entities."""
    transactions, merge = schema.transactions.c, schema.events.alias("merge").c
    # The first condition is that of the partial index.
    merging = select(merge.transaction_id).where(merge.kind.in_(["merged", "split"]), merge.kind == "merged")
    query = (
        select(_events.transaction_id, _events.event_id, _events.record_id, _events.kind, _records.system)
        .select_from(schema.transactions)
        .join(schema.events, _events.event_id.between(transactions.first_event, transactions.last_event))
        .join(schema.records, _records.record_id == _events.record_id)
        .where(transactions.transaction_id.in_(merging), transactions.kind.in_(["put", "reactivate"]))
    )
    return frames.read(query.where(_records.entity_type == frames.entity_type)).sort("event_id")
