"""The pairs that the matcher held to be related, and not the same."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Select, select, union

from mdm.store import schema


def found_pairs(reasons: Collection[str], entity_id: int | None = None) -> Select[*tuple[Any, ...]]:
    """Read through their records, so that they follow merges and splits after a steward has closed the review."""
    pairs, query = schema.potential_duplicates.c, select(schema.potential_duplicates.c.duplicate_id)
    ends = []
    for side in "ab":
        record, entity = schema.records.alias(), schema.entities.alias()
        query = query.join_from(schema.potential_duplicates, record, record.c.record_id == pairs[f"record_{side}"])
        query = query.join(entity, entity.c.entity_id == record.c.entity_id).where(record.c.status == "active")
        query = query.add_columns(entity.c.euid.label(f"euid_{side}"))
        ends.append(entity.c.entity_id)
    query = query.add_columns(*pairs["entity_type", "reason", "status"]).order_by(pairs.duplicate_id)
    query = query.where(pairs.reason.in_(reasons), pairs.status.not_in(["moot", "same"]), ends[0] != ends[1])
    if entity_id is None:
        return query
    members = select(schema.records.c.record_id).where(schema.records.c.entity_id == entity_id)
    homes = select(schema.events.c.entity_id).where(schema.events.c.record_id.in_(members))
    past = schema.potential_duplicates.alias().c
    near = union(*(select(past.duplicate_id).where(past[f"entity_{side}"].in_(homes)) for side in "ab"))
    return query.where(pairs.duplicate_id.in_(near), (ends[0] == entity_id) | (ends[1] == entity_id))
