"""Links between entities, and hierarchies."""

from datetime import date
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field

from mdm.api.bodies import MAY_QUEUE, After, Decision, Euid, Limit, Name, Time, answered
from mdm.api.guard import guarded_router
from mdm.api.rules import Reading, Stewarding
from mdm.services.live.outcomes import Outcome
from mdm.stewardship.relationships.views import Hierarchy, Relationships

router = guarded_router("Relationships and hierarchies")
AsOf = Annotated[Time | None, Query(description="Reads the index as it was then. UTC unless it has a zone.")]
On = Annotated[date | None, Query(description="The day that the links' dates must cover. Default: that of `as_of`.")]


@router.get("/entities/{euid}/relationships")
def list_relationships(
    index: Reading,
    euid: Euid,
    relation: Annotated[str | None, Query(max_length=100, description="Default: all.")] = None,
    as_of: AsOf = None,
    on: On = None,
    after: After = 0,
    limit: Limit = 100,
) -> Relationships:
    """Its links in both directions. A relation that rests on a hidden field is left out."""
    return index.relationships(euid, relation, as_of=as_of, on=on, after=after, limit=limit)


@router.get("/entities/{euid}/hierarchy")
def get_hierarchy(
    index: Reading,
    euid: Euid,
    relation: Annotated[str | None, Query(max_length=100, description="Default: the first by name.")] = None,
    as_of: AsOf = None,
    on: On = None,
    after: Annotated[str | None, Query(max_length=30, description="The `next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=0, le=1000, description="The most descendants on a page.")] = 100,
) -> Hierarchy:
    """Its ancestors, its ultimate parent, and a page of its descendants."""
    return index.hierarchy(euid, relation, as_of=as_of, on=on, after=after, limit=limit)


class LinkDecision(Decision):
    relation: Name = Field(description="One that starts at the entity's type.")
    euid: Name = Field(description="The entity that the link leads to.")
    decision: Literal["add", "end", "lock", "release"] = Field(
        "add", description="`lock` keeps a link whatever the sources send. `release` hands it back to them."
    )
    starts: date | None = Field(None, description="Its first day.")
    ends: date | None = Field(None, description="Its last day. For `end`, by default yesterday.")
    attributes: dict[Name, Name] = Field({}, max_length=100, description="Values of the relation's attributes.")


@router.post("/entities/{euid}/relationships", response_model=Outcome, responses=MAY_QUEUE)
def decide_relationship(index: Stewarding, euid: Euid, body: LinkDecision) -> Response:
    """Adds, ends, locks or releases a link that runs from the entity."""
    return answered(index, index.relate(euid, other=body.euid, **body.model_dump(exclude={"euid"})))
