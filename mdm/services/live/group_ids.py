"""Which group keeps a lasting id, and the writing of who joined and left."""

from collections.abc import Collection

import polars as pl

from mdm.store import schema
from mdm.store.change_set import insert
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.groups import drop_members, memberships
from mdm.store.rows import last_rows

_FOUNDED = pl.format("G{}", "entity_id")
"""The id of an entity's group until it is first stored."""


def follow_groups(
    database: Database,
    entity_type: str,
    grouping: str,
    groups: pl.DataFrame,
    euids: Collection[str] | None,
    moment: int,
) -> pl.DataFrame:
    """Gives `euid` and `lasting_id`. `groups` has `euid` and `group_id` for the active ones among `euids`, or among
    all entities, as they were after the transaction `moment`. The writers' lock is taken only if a group has changed.
    """

    def awarded(connection: Connection) -> tuple[pl.DataFrame, pl.DataFrame]:
        stored = database.frame(connection, memberships(entity_type, grouping, euids))
        members = _awarded(stored.join(groups, on="euid", how="left"), moment)
        is_stored = pl.col("lasting_id").is_not_null() | (pl.len().over("group_id") > 1) | (pl.col("now") != _FOUNDED)
        return members, members.filter(is_stored, pl.col("now").ne_missing(pl.col("lasting_id"))).sort("entity_id")

    with database.reading() as connection:
        members, changed = awarded(connection)
    if changed.height:
        with database.writing() as connection:
            read_counters(connection, lock=True)
            members, changed = awarded(connection)
            _write(database, connection, changed.with_columns(grouping=pl.lit(grouping)), entity_type, moment)
    return members.select("euid", lasting_id="now")


def _awarded(members: pl.DataFrame, moment: int) -> pl.DataFrame:
    """Adds `now`. An id goes to the group that has most of its members, and a group takes one id."""
    active = members.drop_nulls("group_id").with_columns(old=pl.coalesce("lasting_id", _FOUNDED))
    claims = active.group_by("group_id", "old").agg(
        pl.len(), pl.min("since", "entity_id"), is_new=pl.col("lasting_id").is_null().all()
    )
    is_sole = pl.col("group_id").is_unique() & pl.col("old").is_unique()
    age = pl.col("old").str.extract(r"-(\d+)$").cast(pl.Int64).fill_null(0)
    contested = claims.filter(~is_sole).sort(-pl.col("len").cast(pl.Int64), "is_new", age, "since", "entity_id")
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for group_id, old in contested["group_id", "old"].iter_rows():
        if group_id not in ids and old not in taken:
            taken.add(ids.setdefault(group_id, old))
    won = pl.DataFrame(
        {"group_id": list(ids), "now": list(ids.values())}, dict.fromkeys(("group_id", "now"), pl.String)
    )
    members = members.join(
        pl.concat([claims.filter(is_sole).select("group_id", now="old"), won]), on="group_id", how="left"
    )
    fresh = pl.format("G{}-{}", pl.min("entity_id").over("group_id"), pl.lit(moment))
    return members.with_columns(now=pl.when(pl.col("group_id").is_not_null()).then(pl.coalesce("now", fresh)))


def _write(database: Database, connection: Connection, changed: pl.DataFrame, entity_type: str, moment: int) -> None:
    last = next(iter(last_rows(connection, schema.group_events, 1)), None)
    if changed.is_empty() or (last and last.transaction_id > moment):  # Another reader has seen a later index.
        return
    changed = changed.with_columns(entity_type=pl.lit(entity_type), transaction_id=pl.lit(moment, pl.Int64))
    left, joined = changed.drop_nulls("lasting_id"), changed.with_columns(lasting_id="now").drop_nulls("lasting_id")
    events = pl.concat([left.with_columns(kind=pl.lit("left")), joined.with_columns(kind=pl.lit("joined"))])
    first = last.change_id + 1 if last else 1
    drop_members(connection, changed["grouping"][0], left["entity_id"].to_list())
    insert(connection, database.backend, schema.group_members, joined)
    events = events.with_columns(change_id=pl.int_range(first, first + events.height, dtype=pl.Int64))
    insert(connection, database.backend, schema.group_events, events)
