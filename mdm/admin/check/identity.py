"""Invariants of who is who."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mdm.pipelines.load.inheritance import highest_number
from mdm.resolve.euids import format_euids
from mdm.services.snapshot import Snapshot, fault
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.rows import highest


def euids(index: Snapshot) -> Iterator[str]:
    counters = read_counters(index.connection)
    for model in index.models:
        entities = index.entities.filter(entity_type=model.entity_type)
        wrong = entities.filter(pl.col("euid") != format_euids(entities["entity_id"], model.config.euid))
        if not model.spec.stewardship.euids:
            yield from fault(wrong["entity_id"], "entities whose EUID is not their number")
        elif highest_number(wrong["euid"], model.config.euid) > counters.last_entity:
            yield "an EUID from the older index is yet to be issued again"
    for column, last in (
        (schema.entities.c.entity_id, counters.last_entity),
        (schema.records.c.record_id, counters.last_record),
        (schema.transactions.c.transaction_id, counters.last_transaction),
        (schema.events.c.event_id, counters.last_event),
    ):
        if highest(index.connection, column) > last:
            yield f"the counter is behind {column}, so a number would be issued twice"


def membership(index: Snapshot) -> Iterator[str]:
    members, active, both = index.members, index.entities.filter(status="active"), ["entity_id", "entity_type"]
    yield from fault(
        members.join(active, on=both, how="anti")["record_id"], "records in no active entity of their type"
    )
    yield from fault(active.join(members, on=both, how="anti")["entity_id"], "active entities with no record")
    modelled = pl.col("entity_type").is_in([model.entity_type for model in index.models])
    yield from fault(members.filter(~modelled)["record_id"], "records whose entity type has no model")
    statuses = index.read(schema.records, "entity_id", status="inactive")
    resting = index.entities.filter(status="inactive").join(statuses, on="entity_id", how="anti")
    yield from fault(resting["entity_id"], "inactive entities with no inactive record")
    yield from _links(index)


def _links(index: Snapshot) -> Iterator[str]:
    """Assumed matches and judgements must connect each entity's records, and no others."""
    links = index.read(schema.assumed_matches, "record_id", "partner_id", "weight", status="active")
    nodes = index.members.with_row_index("node")
    ends = nodes.select("record_id", "entity_id", "node")
    edges = links.join(ends, on="record_id").join(ends, left_on="partner_id", right_on="record_id")
    if edges.height < links.height:
        yield f"assumed matches of records that are not active: {links.height - edges.height:,}"
    across = edges.filter(pl.col("entity_id") != pl.col("entity_id_right"))
    yield from fault(across["record_id"], "records with an assumed match in another entity")

    def clusters(edges: pl.DataFrame) -> pl.DataFrame:
        graph = coo_array((np.ones(edges.height), (edges["node"], edges["node_right"])), shape=(nodes.height,) * 2)
        return nodes.with_columns(cluster=connected_components(graph, directed=False)[1])

    same = index.judged.filter(verdict="same").join(ends, on="record_id")
    same = same.select("node", node_right=pl.col("node").first().over("judgement_id"))
    bound = clusters(pl.concat([edges.select(same.columns), same]))
    split = bound.filter(pl.col("cluster").n_unique().over("entity_id") > 1)
    yield from fault(split["entity_id"], "entities whose records no assumed matches or judgements connect")
    # A steward or an older index, whose links have no weight, may join two of them. The matcher may not.
    for model in index.models:
        if unique := [name for name, system in model.config.systems.items() if system.unique]:
            held = clusters(edges.drop_nulls("weight"))
            held = held.filter(pl.col("system").is_in(unique), entity_type=model.entity_type)
            twice = held.filter(pl.struct("cluster", "system").is_duplicated())
            yield from fault(twice["entity_id"], "entities with two records of a duplicate-free system")


def history(index: Snapshot) -> Iterator[str]:
    """The feed alone must give the cross-reference, and the redirects of retired EUIDs."""
    columns = ("event_id", "record_id", "entity_id", "kind")
    events = index.read(schema.events, *columns, kind=["linked", "unlinked"])
    replayed = events.sort("event_id").unique("record_id", keep="last").filter(kind="linked")
    differing = index.members.join(replayed, on=["record_id", "entity_id"], how="anti")
    yield from fault(differing["record_id"], "records that the events do not put in their entity")
    lost = replayed.join(index.members, on="record_id", how="anti")
    yield from fault(lost["record_id"], "records that the events have and the index lacks")

    turns = index.read(schema.events, *columns, "other_id", kind=["merged", "split"])
    merged = turns.sort("event_id").unique("entity_id", keep="last").filter(kind="merged")
    both = index.entities.join(merged, on="entity_id", how="left")
    astray = both.filter(pl.col("survivor_id").ne_missing(pl.col("other_id")))
    yield from fault(astray["entity_id"], "entities that do not lead where the events merged them")
    alive = index.entities.drop_nulls("survivor_id").filter(pl.col("status") != "retired")
    yield from fault(alive["entity_id"], "entities that have a survivor but are not retired")

    now = index.read(schema.records, "record_id", "transaction_id")
    past = index.read(schema.record_versions, "record_id", "transaction_id")
    changed = index.read(schema.events, "record_id", kind="changed")
    counts = pl.concat([past.select("record_id", n=1), changed.select("record_id", n=-1)]).group_by("record_id").sum()
    late = past.join(now, on="record_id").filter(pl.col("transaction_id") >= pl.col("transaction_id_right"))
    wrong = pl.concat([counts.filter(pl.col("n") != 0)["record_id"], late["record_id"]])
    yield from fault(wrong, "records whose earlier versions are not one for each change")


def potential_duplicates(index: Snapshot) -> Iterator[str]:
    pairs = index.read(
        schema.potential_duplicates, "duplicate_id", "entity_a", "entity_b", "record_a", "record_b", status="open"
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
