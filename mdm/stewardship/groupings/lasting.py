"""Lasting ids for groups. They follow the history, so that no write pays for them."""

from collections.abc import Collection
from datetime import datetime
from hashlib import sha256
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field

from mdm.model.config import HubConfig
from mdm.services.live.group_ids import Following, follow_groups
from mdm.stewardship.groupings.finding import EntityGroup, all_groups, groups_around
from mdm.stewardship.search.searcher import Searcher
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.entities import entity_with
from mdm.store.followers import Mark, events_since, has_newer_model, read_mark
from mdm.store.groups import fellows, read_group_events
from mdm.store.models import is_empty

_MOST_EVENTS = 6000
"""Beyond so many, it is quicker to look at every group."""


class GroupEvent(BaseModel):
    change_id: int
    kind: Literal["joined", "left"]
    grouping: str
    lasting_id: str
    euid: str
    transaction_id: int = Field(description="The index's last when the change was noticed.")
    committed_at: datetime


def _following(config: HubConfig, connection: Connection, entity_type: str, name: str) -> Following:
    counters, settings = read_counters(connection), config.groupings_of(entity_type)[name].model_dump_json()
    new = Mark(counters.last_event, counters.last_transaction, sha256(settings.encode()).hexdigest()[:16])
    following = Following(entity_type, name, None, new)
    return following._replace(old=read_mark(connection, following.follower))


def all_lasting_groups(config: HubConfig, database: Database, entity_type: str, name: str) -> pl.DataFrame:
    """As `all_groups`, with `lasting_id`."""
    with database.reading() as connection:
        following = _following(config, connection, entity_type, name)
        groups = all_groups(config, database, connection, entity_type, name)
    ids = follow_groups(database, following, groups["euid", "group_id"], None)
    return groups.join(ids, on="euid", how="left", maintain_order="left")


def follow_grouping(searcher: Searcher, entity_type: str, name: str, *, start: bool = True) -> None:
    """Looks at the groups that the latest changes may concern. The first look is at all, and needs `start`."""
    config, database = searcher.hub.config, searcher.database
    with database.reading() as connection:
        if is_empty(connection):
            return
        following = _following(config, connection, entity_type, name)
        old, new = following.old, following.new
        if old == new or not (old or start):
            return
        is_whole = not old or old.edition != new.edition or has_newer_model(connection, old)
        query = events_since(old.last_event if old else 0, [entity_type]).limit(_MOST_EVENTS)
        events = [] if is_whole else connection.execute(query).all()
    # An erasure leaves nothing to tell where the entity lived.
    if not old or is_whole or len(events) == _MOST_EVENTS or any(event.kind == "erased" for event in events):
        all_lasting_groups(config, database, entity_type, name)
    else:
        _follow_around(searcher, following, {event.entity_id for event in events}, old.last_transaction)


def _follow_around(searcher: Searcher, following: Following, entity_ids: set[int], since: int | None) -> pl.DataFrame:
    """Looks also at the groups that their former fellows are in now, since those may keep an id."""
    while True:
        groups = groups_around(searcher, following.entity_type, following.grouping, entity_ids, since)
        entity_ids = {*entity_ids, *groups["entity_id"]}
        with searcher.database.glancing() as connection:
            former = fellows(connection, following.grouping, entity_ids) - entity_ids
        if not former:
            return follow_groups(searcher.database, following, groups["euid", "group_id"], entity_ids)
        entity_ids |= former


def with_lasting_ids(searcher: Searcher, entity_type: str, group: EntityGroup) -> EntityGroup:
    with searcher.database.reading() as connection:
        following = _following(searcher.hub.config, connection, entity_type, group.grouping)
        oldest = entity_with(connection, group.group_id).entity_id
    ids = _follow_around(searcher, following._replace(is_partial=True), {oldest}, None)
    return group.model_copy(update={"lasting_id": ids.filter(euid=group.group_id)["lasting_id"].first()})


def group_events(
    searcher: Searcher, entity_type: str, hidden: Collection[str], after: int, limit: int, lasting_id: str | None
) -> list[GroupEvent]:
    """Of the groupings that rest on no `hidden` field."""
    config = searcher.hub.config
    spec = config.entity_types[entity_type]
    names = [name for name, each in config.groupings_of(entity_type).items() if each.fields(spec).isdisjoint(hidden)]
    for name in names:
        follow_grouping(searcher, entity_type, name)
    with searcher.database.reading() as connection:
        rows = read_group_events(connection, entity_type, names, after, limit, lasting_id)
    return [GroupEvent.model_validate(row, from_attributes=True) for row in rows]
