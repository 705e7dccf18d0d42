"""Households and other groups of entities."""

from pydantic import BaseModel

from mdm.api.bodies import Euid
from mdm.api.guard import guarded_router
from mdm.api.rules import Reading
from mdm.stewardship.groupings.finding import EntityGroup

router = guarded_router("Entities")


class Groups(BaseModel):
    groups: list[EntityGroup]


@router.get("/entities/{euid}/groups")
def list_groups(index: Reading, euid: Euid) -> Groups:
    """Its household and its other groups, as they are now. One that rests on a hidden field is left out."""
    return Groups(groups=index.groups(euid))
