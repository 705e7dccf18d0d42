"""Invariants of what stewards decided, and of what waits for them."""

from collections.abc import Iterator

import polars as pl

from mdm.services.snapshot import Snapshot, fault
from mdm.store import schema


def judgements(index: Snapshot) -> Iterator[str]:
    judged = index.judged.join(index.members, on="record_id")
    parted = judged.filter(pl.col("entity_id").n_unique().over("judgement_id") > 1, verdict="same")
    yield from fault(parted["judgement_id"], "judgements of 'same' whose records are in several entities")
    joined = judged.filter(pl.col("side").n_unique().over("judgement_id", "entity_id") > 1, verdict="different")
    yield from fault(joined["judgement_id"], "judgements of 'different' with both sides in one entity")

    reviews = index.read(schema.potential_duplicates, "duplicate_id", "entity_a", "entity_b", status="open")
    sides = judged.filter(verdict="different").select("judgement_id", "side", "entity_id").unique()
    apart = sides.join(sides, on="judgement_id").filter(pl.col("side") != pl.col("side_right"))
    settled = reviews.join(apart, left_on=["entity_a", "entity_b"], right_on=["entity_id", "entity_id_right"])
    yield from fault(settled["duplicate_id"], "potential duplicates that a judgement has settled")


def locks(index: Snapshot) -> Iterator[str]:
    held = index.locks.join(index.entities.filter(status="active"), on="entity_id", how="semi")
    twice = held.filter(pl.struct("entity_id", "field_group").is_duplicated())
    yield from fault(twice["lock_id"], "locks on a value that has another")
    left = held.drop_nulls("record_id").join(index.members, on=["record_id", "entity_id"], how="anti")
    yield from fault(left["lock_id"], "locks on the value of a record that has left")


def held_updates(index: Snapshot) -> Iterator[str]:
    held = index.read(schema.held_updates, "hold_id", "record_id", status="open")
    yield from fault(held.filter(pl.col("record_id").is_duplicated())["hold_id"], "held updates of one record")
    deleted = index.read(schema.records, "record_id", status="deleted")
    yield from fault(held.join(deleted, on="record_id")["hold_id"], "held updates of deleted records")
