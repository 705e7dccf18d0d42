"""Households and other groups of entities."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel

from mdm.api.bodies import After, Euid, Limit
from mdm.api.guard import guarded_router
from mdm.api.rules import Reading
from mdm.stewardship.groupings.finding import EntityGroup
from mdm.stewardship.groupings.lasting import GroupEvent

router = guarded_router("Entities")


class Groups(BaseModel):
    groups: list[EntityGroup]


@router.get("/entities/{euid}/groups")
def list_groups(index: Reading, euid: Euid) -> Groups:
    """Its household and its other groups, as they are now. One that rests on a hidden field is left out."""
    return Groups(groups=index.groups(euid))


class GroupEvents(BaseModel):
    events: list[GroupEvent]
    next: int


@router.get("/group-events")
def list_group_events(
    index: Reading,
    after: After = 0,
    limit: Limit = 1000,
    lasting_id: Annotated[str | None, Query(max_length=100, description="One group's history.")] = None,
) -> GroupEvents:
    """Who joined and left which household or other group. It first catches up with the latest writes."""
    events = index.group_events(after, limit, lasting_id)
    return GroupEvents(events=events, next=events[-1].change_id if events else after)
