"""The index's entities that look wrong. Their list follows the history, so no write pays for it."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from mdm.resolve.suspects import LEAST_OVERSIZED, SUSPECTS, Inspection, Merges, inspect, oversized_from
from mdm.services.live.index import LiveIndex
from mdm.services.live.rules import UNSTORED, Rules
from mdm.services.matching.live import WORTH_A_FRAME, Pool
from mdm.services.matching.self_check import SelfCheck
from mdm.store import suspects as store
from mdm.store.database import Connection, Query, frame_schema

_AT_ONCE = 50_000
_PER_ENTITY = 20_000
"""The bytes that examining one takes."""
_IDS = pl.Schema({"record_a": pl.Int64(), "record_b": pl.Int64()})


def check_changes(index: LiveIndex, entity_type: str, after: int, until: int) -> SelfCheck:
    """Of the entities that the events after one and up to another changed. No other entity is read."""
    with index.database.reading() as connection:
        rules, changed = index.rules(entity_type, connection), store.entities_changed(connection, after, until)
        size = min(_AT_ONCE, index.hub.config.operations.budget.at_once(_PER_ENTITY))
        starts = range(0, max(len(changed), 1), size)
        found = [_examine(connection, rules, changed[start : start + size]) for start in starts]
    suspects, merges, false_merges = zip(*found, strict=True)
    return SelfCheck.of(pl.concat(suspects), sum(merges), sum(false_merges))


def update_suspects(index: LiveIndex, entity_type: str, events: int = _AT_ONCE) -> bool:
    """Examines the entities of the next events. False if more are left. A new model starts from the first event."""
    with index.database.reading() as connection:
        rules, mark = index.rules(entity_type, connection), store.read_mark(connection, entity_type)
        model_id = rules.model.model_id
        after = mark.last_event if mark and mark.model_id == model_id else 0
        last, changed = store.events_after(connection, entity_type, after, events)
        if model_id == UNSTORED or last == after:
            return True
        found = _examine(connection, rules, changed).suspects.drop("euid")
        is_done = store.events_after(connection, entity_type, last, 1)[0] == last
    with index.database.writing() as connection:
        store.replace_suspects(connection, entity_type, (mark, store.Mark(model_id, last)), changed, found.to_dicts())
    return is_done


def _examine(connection: Connection, rules: Rules, entity_ids: Collection[int]) -> Inspection:
    """Its suspects name records by their ids, and also have `entity_id`, `euid` and `transaction_id`."""
    records = _read(connection, store.members(entity_ids)).sort("entity_id", "record_id")
    if records.is_empty():
        return Inspection(pl.DataFrame(schema=SUSPECTS | frame_schema(store.versions(()))).cast(_IDS), 0, 0)
    ids = records["record_id"].to_list()
    judged = _read(connection, store.judged_same(ids))
    records = _in_unjudged_parts(records.with_row_index("row"), judged)
    label = records["part"].cast(pl.Int32).to_numpy()
    merges = _unconfirmed(_read(connection, store.links(ids)), records, judged)
    # Few entities are large enough to raise the question of what is usual.
    is_large = np.bincount(label).max() >= LEAST_OVERSIZED
    sizes: Sequence[int] = store.usual_sizes(connection, rules.entity_type) if is_large else ()
    found = inspect(_pool(rules, records).scorer, label, merges, oversized_from(np.array(sizes)))
    suspects = found.suspects.with_columns(
        *(records["record_id"].gather(found.suspects[side]).alias(side) for side in _IDS),
        *records.select("entity_id", records=pl.len().over("entity_id").cast(pl.Int64))[found.suspects["record_a"]],
    ).unique("entity_id", keep="first")
    versions = _read(connection, store.versions(suspects["entity_id"].to_list()))
    return found._replace(suspects=suspects.join(versions, on="entity_id"))


def _read(connection: Connection, query: Query) -> pl.DataFrame:
    return pl.DataFrame(list(map(tuple, connection.execute(query))), frame_schema(query), orient="row")


def _in_unjudged_parts(records: pl.DataFrame, judged: pl.DataFrame) -> pl.DataFrame:
    """Adds `part`. Where a steward has seen all of an entity's records as they are now, and judged some sides to be
    the same, only what lies within a side is still in doubt."""
    seen = records.with_columns(size=pl.len().over("entity_id")).join(judged, on="record_id")
    seen = seen.filter(pl.col("judged_by") >= pl.col("transaction_id"))
    whole = seen.filter(pl.len().over("judgement_id", "entity_id") == pl.col("size"))
    sides = whole.group_by("record_id").agg(pl.col("side").sort_by("judgement_id"))
    records = records.join(sides, on="record_id", how="left", maintain_order="left")
    return records.with_columns(part=pl.min("row").over("entity_id", "side"))


def _unconfirmed(links: pl.DataFrame, records: pl.DataFrame, judged: pl.DataFrame) -> Merges:
    """The links within each part that no steward has confirmed, by row."""
    sides = judged.select("judgement_id", "record_id", "side")
    ends = links.join(sides, on="record_id").join(
        sides, left_on=["judgement_id", "partner_id"], right_on=["judgement_id", "record_id"]
    )
    confirmed = ends.filter(pl.col("side") != pl.col("side_right"))
    rows = records.select("record_id", "row", "part")
    links = links.join(confirmed, on=["record_id", "partner_id"], how="anti").join(rows, on="record_id")
    links = links.join(rows, left_on=["partner_id", "part"], right_on=["record_id", "part"]).sort("row", "row_right")
    return Merges(*(column.to_numpy() for column in links.select("row", "row_right", "weight")))


def _pool(rules: Rules, records: pl.DataFrame) -> Pool:
    """Each entity is a scope, so that it is judged alike in any company."""
    rows = records["data"].str.json_decode(rules.model.record_type).struct.unnest().with_columns(records["system"])
    scopes = records["entity_id"].rank("dense").cast(pl.Int32).to_numpy()
    if len(rows) >= WORTH_A_FRAME:
        return rules.matcher.pool_of(rows, scopes)
    return rules.matcher.pool(list(map(rules.matcher.standardize, rows.to_dicts())), rows["system"].to_list(), scopes)
