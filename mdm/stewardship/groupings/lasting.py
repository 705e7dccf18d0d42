"""Lasting ids for groups. They follow the index when the groups are read, so that no write pays for them."""

from collections.abc import Collection, MutableMapping
from datetime import datetime
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field

from mdm.model.config import HubConfig
from mdm.services.live.group_ids import follow_groups
from mdm.stewardship.groupings.finding import EntityGroup, all_groups, groups_of
from mdm.stewardship.search.searcher import Searcher
from mdm.store import schema
from mdm.store.database import Database
from mdm.store.groups import fellows, read_group_events
from mdm.store.rows import highest

_MOST_LOOKED_UP = 100
"""Beyond so many former fellows, it is quicker to look at every group."""


class GroupEvent(BaseModel):
    change_id: int
    kind: Literal["joined", "left"]
    grouping: str
    lasting_id: str
    euid: str
    transaction_id: int = Field(description="The index's last when the change was noticed.")
    committed_at: datetime


def _moment(database: Database) -> int:
    with database.glancing() as connection:
        return highest(connection, schema.transactions.c.transaction_id)


def all_lasting_groups(config: HubConfig, database: Database, entity_type: str, name: str) -> pl.DataFrame:
    """As `all_groups`, with `lasting_id`."""
    moment = _moment(database)
    with database.reading() as connection:
        groups = all_groups(config, database, connection, entity_type, name)
    ids = follow_groups(database, entity_type, name, groups["euid", "group_id"], None, moment)
    return groups.join(ids, on="euid", how="left", maintain_order="left")


def with_lasting_ids(searcher: Searcher, entity_type: str, group: EntityGroup) -> EntityGroup:
    """Looks also at the groups that its members' former fellows are in now, since those may keep the id."""
    database, name, moment = searcher.database, group.grouping, _moment(searcher.database)
    present: dict[str, str | None] = {member.euid: group.group_id for member in group.members}
    for _ in range(_MOST_LOOKED_UP):
        with database.glancing() as connection:
            former = fellows(connection, name, list(present)) - present.keys()
        if not former:
            groups = pl.DataFrame(list(present.items()), dict.fromkeys(("euid", "group_id"), pl.String), orient="row")
            ids = follow_groups(database, entity_type, name, groups.drop_nulls(), list(present), moment)
            break
        present[euid := min(former)] = None
        for other in (each for each in groups_of(searcher, entity_type, euid, ()) if each.grouping == name):
            present |= {member.euid: other.group_id for member in other.members}
    else:
        ids = all_lasting_groups(searcher.hub.config, database, entity_type, name)
    return group.model_copy(update={"lasting_id": ids.filter(euid=group.group_id)["lasting_id"].first()})


def group_events(
    searcher: Searcher, seen: MutableMapping[tuple[str, str], int], entity_type: str, hidden: Collection[str],
    after: int, limit: int, lasting_id: str | None,
) -> list[GroupEvent]:  # fmt: skip
    """Of the groupings that rest on no `hidden` field. `seen` says how far this process has followed each."""
    config, database, moment = searcher.hub.config, searcher.database, _moment(searcher.database)
    spec = config.entity_types[entity_type]
    names = [name for name, each in config.groupings_of(entity_type).items() if each.fields(spec).isdisjoint(hidden)]
    for name in names:
        if seen.get((entity_type, name)) != moment:
            all_lasting_groups(config, database, entity_type, name)
            seen[entity_type, name] = moment
    with database.reading() as connection:
        rows = read_group_events(connection, entity_type, names, after, limit, lasting_id)
    return [GroupEvent.model_validate(row, from_attributes=True) for row in rows]
