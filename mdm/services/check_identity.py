"""Invariants of who is who."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sqlalchemy import func, select

from mdm.resolve.euids import format_euids
from mdm.services.snapshot import Snapshot, fault
from mdm.store import schema
from mdm.store.counters import read_counters


def euids(index: Snapshot) -> Iterator[str]:
    for model in index.models:
        entities = index.entities.filter(entity_type=model.entity_type)
        wrong = entities.filter(pl.col("euid") != format_euids(entities["entity_id"], model.config.euid))
        yield from fault(wrong["entity_id"], "entities whose EUID is not their number")
    counters = read_counters(index.connection)
    for column, last in (
        (schema.entities.c.entity_id, counters.last_entity),
        (schema.records.c.record_id, counters.last_record),
        (schema.transactions.c.transaction_id, counters.last_transaction),
        (schema.events.c.event_id, counters.last_event),
    ):
        if (index.connection.scalar(select(func.max(column))) or 0) > last:
            yield f"the counter is behind {column}, so a number would be issued twice"


def membership(index: Snapshot) -> Iterator[str]:
    members, active, both = index.members, index.entities.filter(status="active"), ["entity_id", "entity_type"]
    yield from fault(
        members.join(active, on=both, how="anti")["record_id"], "records in no active entity of their type"
    )
    yield from fault(active.join(members, on=both, how="anti")["entity_id"], "active entities with no record")
    modelled = pl.col("entity_type").is_in([model.entity_type for model in index.models])
    yield from fault(members.filter(~modelled)["record_id"], "records whose entity type has no model")
    for model in index.models:
        unique = [name for name, system in model.config.systems.items() if system.unique]
        held = members.filter(pl.col("system").is_in(unique), entity_type=model.entity_type)
        twice = held.filter(pl.struct("entity_id", "system").is_duplicated())
        yield from fault(twice["entity_id"], "entities with two records of a duplicate-free system")

    # The assumed matches must connect each entity's records, and no others.
    links = index.read(
        schema.assumed_matches, "record_id", "partner_id", where=schema.assumed_matches.c.status == "active"
    )
    nodes = members.select("record_id", "entity_id").with_row_index("node")
    edges = links.join(nodes, on="record_id").join(nodes, left_on="partner_id", right_on="record_id")
    graph = coo_array((np.ones(edges.height), (edges["node"], edges["node_right"])), shape=(nodes.height,) * 2)
    nodes = nodes.with_columns(cluster=connected_components(graph, directed=False)[1])
    split = nodes.filter(pl.col("cluster").n_unique().over("entity_id") > 1)
    yield from fault(split["entity_id"], "entities whose records no assumed matches connect")
    across = edges.filter(pl.col("entity_id") != pl.col("entity_id_right"))
    yield from fault(across["record_id"], "records with an assumed match in another entity")


def history(index: Snapshot) -> Iterator[str]:
    """The feed alone must give the cross-reference."""
    events = index.read(schema.events, "event_id", "record_id", "entity_id", where=schema.events.c.kind == "linked")
    replayed = events.sort("event_id").unique("record_id", keep="last")
    differing = index.members.join(replayed, on=["record_id", "entity_id"], how="anti")
    yield from fault(differing["record_id"], "records that the events do not put in their entity")
    lost = replayed.join(index.members, on="record_id", how="anti")
    yield from fault(lost["record_id"], "records that the events have and the index lacks")


def potential_duplicates(index: Snapshot) -> Iterator[str]:
    table = schema.potential_duplicates
    pairs = index.read(
        table, "duplicate_id", "entity_a", "entity_b", "record_a", "record_b", where=table.c.status == "open"
    )
    yield from fault(pairs.filter(pl.col("entity_a") >= pl.col("entity_b"))["duplicate_id"], "pairs out of order")
    repeated = pairs.filter(pl.struct("entity_a", "entity_b").is_duplicated())
    yield from fault(repeated["duplicate_id"], "pairs that are open twice")
    stale = (
        pairs.join(
            index.members, left_on=[f"record_{side}", f"entity_{side}"], right_on=["record_id", "entity_id"], how="anti"
        )
        for side in "ab"
    )
    yield from fault(pl.concat(stale)["duplicate_id"], "pairs whose records are not in their entities")
