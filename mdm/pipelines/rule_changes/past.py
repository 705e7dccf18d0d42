"""What the history says: how some transactions found the entities, and what has happened since."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl
from sqlalchemy import select

from mdm.pipelines.rule_changes.ledger import Span
from mdm.pipelines.rule_changes.reading import Frames
from mdm.pipelines.rule_changes.target import Target, with_groups
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.history_ranges import written

_events, _matches = schema.events.c, schema.assumed_matches.c
_LINKS = select(schema.events).where(_events.kind.in_(["linked", "unlinked"]))
_ASIDE = ["review_opened", "review_closed", "held"]


def events_in(frames: Frames, span: Span) -> pl.DataFrame:
    """Of every entity type."""
    return frames.read(select(schema.events).where(written(frames.connection, schema.events, span[0] - 1, span[1])))


def link_events(frames: Frames, record_ids: Collection[int]) -> pl.DataFrame:
    return frames.read(_LINKS, _events.record_id, record_ids).sort("event_id")


@dataclass(frozen=True)
class Since:
    """What came after a transaction."""

    after: int
    until: int
    changed: set[int]
    """Records with other values, or another status."""
    moved: set[int]
    """Records that arrived, or went to another entity."""
    matched: set[int]
    """Records at either end of a new assumed match."""
    entities: set[int]

    @classmethod
    def read(cls, frames: Frames, after: int, but: Sequence[Span] = ()) -> "Since":
        until = read_counters(frames.connection).last_transaction
        counted = ~pl.any_horizontal(False, *(pl.col("transaction_id").is_between(*span) for span in but))
        events = events_in(frames, (after + 1, until)).filter(counted, ~pl.col("kind").is_in(_ASIDE))
        query = select(*_matches["record_id", "partner_id", "transaction_id"]).where(_matches.ended_by.is_(None))
        matches = frames.read(query.where(written(frames.connection, schema.assumed_matches, after, until)))
        matches, own = matches.filter(counted), schema.entities.c
        typed = select(own.entity_id).where(own.entity_type == frames.entity_type)
        return cls(
            after,
            until,
            changed=set(events.filter(kind="changed")["record_id"]),
            moved=set(events.filter(kind="linked")["record_id"]),
            matched={*matches["record_id"], *matches["partner_id"]},
            entities=set(frames.read(typed, own.entity_id, set(events["entity_id"].drop_nulls()))["entity_id"]),
        )

    @property
    def records(self) -> set[int]:
        return self.changed | self.moved | self.matched


def as_before(frames: Frames, span: Span, entity_ids: Collection[int]) -> Target:
    """These entities as the transactions found them. A record that came with those has no home."""
    first, last = span
    ever = frames.read(_LINKS, _events.entity_id, entity_ids)["record_id"].unique().to_list()
    trails = link_events(frames, ever)

    def at(moment: int, name: str) -> pl.DataFrame:
        latest = trails.filter(pl.col("transaction_id") <= moment).unique("record_id", keep="last")
        return latest.filter(kind="linked").select("record_id", pl.col("entity_id").alias(name))

    places = at(first - 1, "home").join(at(last, "then"), on="record_id", how="full", coalesce=True)
    places = places.filter(pl.any_horizontal(pl.col("home", "then").is_in(list(entity_ids))))
    # One number for each entity in both columns, so that an EUID that went to other records is in their group.
    ends = [places.select("record_id", cluster=name).drop_nulls() for name in ("home", "then")]
    groups = with_groups(pl.concat(ends), "record_id").unique("record_id").drop("cluster")
    places = places.join(groups, on="record_id").select("record_id", "group", "home", cluster="home")
    query = select(*_matches["match_id", "record_id", "partner_id", "weight", "probability", "rule", "model_id"])
    held = _matches.transaction_id < first, _matches.ended_by.is_(None) | (_matches.ended_by >= first)
    links = frames.read(query.where(*held), _matches.record_id, places["record_id"].to_list())
    return Target(places.sort("group", "record_id"), links.sort("match_id").drop("match_id"))


def named_entities(frames: Frames, events: pl.DataFrame) -> list[int]:
    """Those of this entity type that the events name, on either side."""
    own, ids = schema.entities.c, pl.concat([events["entity_id"], events["other_id"]]).drop_nulls().unique()
    query = select(own.entity_id).where(own.entity_type == frames.entity_type)
    return frames.read(query, own.entity_id, ids.to_list())["entity_id"].to_list()


def of_transactions_with(events: pl.DataFrame, *kinds: str) -> pl.DataFrame:
    """All that those transactions did to records and entities, as one that loses a record is only `updated`."""
    return events.filter(pl.col("kind").is_in(kinds).any().over("transaction_id"), ~pl.col("kind").is_in(_ASIDE))
