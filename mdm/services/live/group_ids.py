"""Which group keeps a lasting id, and the writing of who joined and left."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from mdm.store import schema
from mdm.store.change_set import insert
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.followers import Mark, add_notices, move_mark
from mdm.store.groups import drop_members, memberships
from mdm.store.rows import last_rows

_FOUNDED_AS = "G{}"
_FOUNDED = pl.format(_FOUNDED_AS, "entity_id")
"""The id of an entity's group until it is first stored."""


class Following(NamedTuple):
    """One look at a grouping, from one mark to the next."""

    entity_type: str
    grouping: str
    old: Mark | None
    new: Mark
    is_partial: bool = False
    """It does not cover every change between the two, so the mark stays."""

    @property
    def follower(self) -> str:
        return f"groups {self.entity_type} {self.grouping}"


def follow_groups(
    database: Database, following: Following, groups: pl.DataFrame, entity_ids: Collection[int] | None
) -> pl.DataFrame:
    """Gives `euid` and `lasting_id`. `groups` has `euid` and `group_id` for the active ones among `entity_ids`, or
    among all entities, as they were at the new mark. The writers' lock is taken only if a group has changed.
    """

    def awarded(connection: Connection) -> tuple[pl.DataFrame, pl.DataFrame]:
        query = memberships(following.entity_type, following.grouping, entity_ids)
        members = _awarded(database.frame(connection, query).join(groups, on="euid", how="left"), moment)
        is_stored = pl.col("lasting_id").is_not_null() | (pl.len().over("group_id") > 1) | (pl.col("now") != _FOUNDED)
        return members, members.filter(is_stored, pl.col("now").ne_missing(pl.col("lasting_id"))).sort("entity_id")

    moment, moves = following.new.last_transaction, following.old != following.new and not following.is_partial
    with database.reading() as connection:
        members, changed = awarded(connection)
    if changed.height or moves:
        with database.writing() as connection:
            is_written = True
            if changed.height:
                read_counters(connection, lock=True)
                members, changed = awarded(connection)
                is_written = _write(database, connection, changed, following)
            if moves and is_written:
                move_mark(connection, following.follower, following.old, following.new)
    return members.select("euid", lasting_id="now")


def lasting_ids(connection: Connection, entity_type: str, grouping: str, entity_ids: Collection[int]) -> dict[int, str]:
    """As they were last looked at."""
    rows = connection.execute(memberships(entity_type, grouping, entity_ids))
    return {row.entity_id: row.lasting_id or _FOUNDED_AS.format(row.entity_id) for row in rows}


def _awarded(members: pl.DataFrame, moment: int) -> pl.DataFrame:
    """Adds `now`. An id goes to the group that has most of its members, and a group takes one id.

    Of two even parts, it stays with the one whose golden record has been unchanged for longer."""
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


def _write(database: Database, connection: Connection, changed: pl.DataFrame, following: Following) -> bool:
    """False if another reader has seen a later index."""
    last, moment = next(iter(last_rows(connection, schema.group_events, 1)), None), following.new.last_transaction
    if last and last.transaction_id > moment:
        return False
    changed = changed.with_columns(
        entity_type=pl.lit(following.entity_type),
        grouping=pl.lit(following.grouping),
        transaction_id=pl.lit(moment, pl.Int64),
    )
    left, joined = changed.drop_nulls("lasting_id"), changed.with_columns(lasting_id="now").drop_nulls("lasting_id")
    events = pl.concat([left.with_columns(kind=pl.lit("left")), joined.with_columns(kind=pl.lit("joined"))])
    first = last.change_id + 1 if last else 1
    drop_members(connection, following.grouping, left["entity_id"].to_list())
    insert(connection, database.backend, schema.group_members, joined)
    events = events.with_columns(change_id=pl.int_range(first, first + events.height, dtype=pl.Int64))
    insert(connection, database.backend, schema.group_events, events)
    if following.old:  # Before the first look at all groups, no subscriber has been sent one.
        moved = changed.filter(pl.col("now") != pl.coalesce("lasting_id", _FOUNDED))["entity_id"]
        add_notices(connection, following.new.last_event, [(entity_id, following.grouping) for entity_id in moved])
    return True
