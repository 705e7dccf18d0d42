"""What the history says: how some transactions found the entities, and what has happened since."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from mdm.pipelines.rule_changes.ledger import Span
from mdm.pipelines.rule_changes.target import Target, with_groups
from mdm.services.live.frames import Frames
from mdm.services.live.regrouping import Later
from mdm.store.counters import read_counters
from mdm.store.history_frames import events_in, link_events, matches_before, matches_made_in, records_ever_in

_ASIDE = ["review_opened", "review_closed", "held"]


@dataclass(frozen=True)
class Since(Later):
    """What came after a transaction."""

    is_later: pl.Expr
    """Whether a row's `transaction_id` is one of those transactions."""
    matched: set[int]
    """Records at either end of a new assumed match."""
    entities: set[int]

    @classmethod
    def read(cls, frames: Frames, after: int, but: Sequence[Span] = ()) -> "Since":
        until = read_counters(frames.connection).last_transaction
        counted = ~pl.any_horizontal(False, *(pl.col("transaction_id").is_between(*span) for span in but))
        events = events_in(frames, (after + 1, until)).filter(counted, ~pl.col("kind").is_in(_ASIDE))
        matches = matches_made_in(frames, (after + 1, until)).filter(counted)
        return cls(
            is_later=counted & pl.col("transaction_id").is_between(after + 1, until),
            changed=set(events.filter(kind="changed")["record_id"]),
            moved=set(events.filter(kind="linked")["record_id"]),
            matched={*matches["record_id"], *matches["partner_id"]},
            entities=set(frames.euids(set(events["entity_id"].drop_nulls()))),
        )

    @property
    def records(self) -> set[int]:
        return self.changed | self.moved | self.matched


def as_before(frames: Frames, span: Span, entity_ids: Collection[int]) -> Target:
    """These entities as the transactions found them. A record that came with those has no home."""
    first, last = span
    trails = link_events(frames, records_ever_in(frames, entity_ids))

    def at(moment: int, name: str) -> pl.DataFrame:
        latest = trails.filter(pl.col("transaction_id") <= moment).unique("record_id", keep="last")
        return latest.filter(kind="linked").select("record_id", pl.col("entity_id").alias(name))

    places = at(first - 1, "home").join(at(last, "then"), on="record_id", how="full", coalesce=True)
    places = places.filter(pl.any_horizontal(pl.col("home", "then").is_in(list(entity_ids))))
    # One number for each entity in both columns, so that an EUID that went to other records is in their group.
    ends = [places.select("record_id", cluster=name).drop_nulls() for name in ("home", "then")]
    groups = with_groups(pl.concat(ends), "record_id").unique("record_id").drop("cluster")
    places = places.join(groups, on="record_id").select("record_id", "group", "home", cluster="home")
    return Target(places.sort("group", "record_id"), matches_before(frames, first, places["record_id"].to_list()))


def named_entities(frames: Frames, events: pl.DataFrame) -> list[int]:
    """Those of this entity type that the events name, on either side."""
    return list(frames.euids(pl.concat([events["entity_id"], events["other_id"]]).drop_nulls().unique().to_list()))


def of_transactions_with(events: pl.DataFrame, *kinds: str) -> pl.DataFrame:
    """All that those transactions did to records and entities, as one that loses a record is only `updated`."""
    return events.filter(pl.col("kind").is_in(kinds).any().over("transaction_id"), ~pl.col("kind").is_in(_ASIDE))
