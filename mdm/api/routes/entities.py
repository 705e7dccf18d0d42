"""Entities, and a steward's decisions about them."""

from typing import Annotated

from fastapi import Path, Query, Response
from pydantic import BaseModel, Field

from mdm.api.bodies import MAY_QUEUE, Body, Decision, Euid, Name, Time, Values, answered_with_entity
from mdm.api.guard import guarded_router
from mdm.api.rules import Index, Reading, Rule, Stewarding
from mdm.match.explanation import Explanation
from mdm.model.access import Permission
from mdm.services.live.views import AssumedMatch, EntityView, Judgement

router = guarded_router("Entities")

Comparing = Annotated[Index, Rule(Permission.READ, "compare")]
Group = Annotated[str, Path(max_length=200, description="A survivorship group, or any field of it.")]


class RecordName(Body):
    system: Name
    local_id: Name


class Merge(Decision):
    euid: Name = Field(description="The other entity.")


class Split(Decision):
    records: list[RecordName] = Field(min_length=1, max_length=10_000, description="Those that leave.")


class Lock(Decision):
    record: RecordName | None = Field(None, description="The record whose values are to stand.")
    values: Values | None = Field(None, description="Or else the values themselves, by field.")


class AssumedMatches(BaseModel):
    assumed_matches: list[AssumedMatch]


class Judgements(BaseModel):
    judgements: list[Judgement]


@router.get("/entities/{euid}")
def get_entity(
    index: Reading, euid: Euid, as_of: Annotated[Time | None, Query(description="UTC unless it has a zone.")] = None
) -> EntityView:
    """The golden record, each value's origin, and the records. A retired EUID answers with its survivor."""
    return index.entity(euid, as_of)


@router.post("/entities/{euid}/merge", response_model=EntityView, responses=MAY_QUEUE)
def merge_entities(index: Stewarding, euid: Euid, body: Merge) -> EntityView | Response:
    """Judges two entities to be one, for good. Answers with the survivor, which has the older EUID."""
    return answered_with_entity(index, index.merge(euid, body.euid, reason=body.reason, seen=body.seen))


@router.post("/entities/{euid}/unmerge", response_model=EntityView, responses=MAY_QUEUE)
def unmerge_entity(index: Stewarding, euid: Euid, body: Decision | None = None) -> EntityView | Response:
    """Gives a retired EUID its records back. Answers with that entity."""
    return answered_with_entity(index, index.unmerge(euid, **dict(body or {})))


@router.post("/entities/{euid}/split", response_model=EntityView, responses=MAY_QUEUE)
def split_entity(index: Stewarding, euid: Euid, body: Split) -> EntityView | Response:
    """Parts some records from the rest, for good. Answers with the entity that they now form."""
    return answered_with_entity(index, index.do("split", euid=euid, **body.model_dump()))


@router.put("/entities/{euid}/locks/{group}", response_model=EntityView, responses=MAY_QUEUE)
def lock_value(index: Stewarding, euid: Euid, group: Group, body: Lock) -> EntityView | Response:
    """Fixes one group of the golden record."""
    return answered_with_entity(index, index.do("lock", euid=euid, group=group, **body.model_dump()))


@router.delete("/entities/{euid}/locks/{group}", response_model=EntityView, responses=MAY_QUEUE)
def unlock_value(index: Stewarding, euid: Euid, group: Group) -> EntityView | Response:
    """Hands the group back to survivorship."""
    return answered_with_entity(index, index.do("unlock", euid=euid, group=group))


@router.get("/entities/{euid}/matches")
def list_assumed_matches(index: Reading, euid: Euid) -> AssumedMatches:
    """The links that the matcher made among the entity's records."""
    return AssumedMatches(assumed_matches=index.assumed_matches(euid))


@router.get("/entities/{euid}/judgements")
def list_judgements(index: Reading, euid: Euid) -> Judgements:
    """What stewards have judged about the entity's records."""
    return Judgements(judgements=index.judgements(euid))


@router.get("/entities/{euid}/compare/{other}")
def compare_entities(index: Comparing, euid: Euid, other: Euid) -> Explanation:
    """The score of two entities, step by step."""
    return index.compare(euid, other)


@router.get("/entities/{euid}/preview-merge/{other}")
def preview_merge(index: Comparing, euid: Euid, other: Euid) -> EntityView:
    """The entity that a merge would make. Writes nothing."""
    return index.preview_merge(euid, other)
