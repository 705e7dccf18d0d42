"""What waits for a steward."""

from typing import Annotated, Literal

from fastapi import Response
from pydantic import BaseModel, Field

from mdm.api.bodies import MAY_QUEUE, After, Body, Decision, Limit, Name, Number, Values, answered
from mdm.api.guard import guarded_router
from mdm.api.rules import (
    Index,
    Rule,
    Stewarding,
)
from mdm.model.access import Permission
from mdm.services.live.outcomes import Outcome
from mdm.services.live.views import HeldUpdate, PotentialDuplicate
from mdm.services.queue.dead_letters import DeadLetter

router = guarded_router("Reviews")

Reviewing = Annotated[Index, Rule(Permission.STEWARD, "review")]


class Duplicates(BaseModel):
    duplicates: list[PotentialDuplicate]
    next: int


class HeldUpdates(BaseModel):
    held_updates: list[HeldUpdate]
    next: int


class DeadLetters(BaseModel):
    dead_letters: list[DeadLetter]
    next: int


class DuplicateDecision(Decision):
    decision: Literal["same", "different", "dismiss"] = Field(description="Whether the two are one.")


class HeldDecision(Decision):
    decision: Literal["same", "different", "discard"] = Field(description="Whether it is still the same one.")


class Correction(Body):
    values: Values | None = Field(None, description="Only those that change.")
    local_id: Name | None = Field(None, description="The right local id.")


@router.get("/duplicates")
def list_potential_duplicates(index: Reviewing, after: After = 0, limit: Limit = 100) -> Duplicates:
    """The open potential duplicates."""
    found = index.potential_duplicates(after, limit)
    return Duplicates(duplicates=found, next=found[-1].duplicate_id if found else after)


@router.post("/duplicates/{duplicate_id}/decide", response_model=Outcome, responses=MAY_QUEUE)
def decide_duplicate(index: Stewarding, duplicate_id: Number, body: DuplicateDecision) -> Response:
    """`same` merges the two. `different` is for good; after `dismiss`, a change may raise the pair again."""
    return answered(index, index.decide(duplicate_id, **dict(body)))


@router.get("/held-updates")
def list_held_updates(index: Reviewing, after: After = 0, limit: Limit = 100) -> HeldUpdates:
    """Updates that look like another person or thing typed over a record."""
    found = index.held_updates(after, limit)
    return HeldUpdates(held_updates=found, next=found[-1].hold_id if found else after)


@router.post("/held-updates/{hold_id}/decide", response_model=Outcome, responses=MAY_QUEUE)
def decide_held_update(index: Stewarding, hold_id: Number, body: HeldDecision) -> Response:
    """`same` applies it and keeps the record in its entity; `different` applies it and matches it afresh;
    `discard` drops it."""
    return answered(index, index.do("decide_held", hold_id=hold_id, **dict(body)))


@router.post("/matches/{match_id}/undo", response_model=Outcome, responses=MAY_QUEUE)
def undo_match(index: Stewarding, match_id: Number, body: Decision | None = None) -> Response:
    """Splits an entity at one assumed match."""
    return answered(index, index.do("undo_match", match_id=match_id, **dict(body or {})))


@router.post("/matches/{match_id}/confirm", response_model=Outcome, responses=MAY_QUEUE)
def confirm_match(index: Stewarding, match_id: Number, body: Decision | None = None) -> Response:
    """Makes an assumed match a lasting judgement."""
    return answered(index, index.do("confirm_match", match_id=match_id, **dict(body or {})))


@router.get("/dead-letters")
def list_dead_letters(index: Reviewing, after: After = 0, limit: Limit = 100) -> DeadLetters:
    """Queued writes that could not be applied, each with its reason."""
    found = index.dead_letters(after, limit)
    return DeadLetters(dead_letters=found, next=found[-1].ticket if found else after)


@router.post("/dead-letters/{ticket}/resend", response_model=Outcome, responses=MAY_QUEUE)
def resend_dead_letter(index: Stewarding, ticket: Number, body: Correction | None = None) -> Response:
    """Sends a dead letter again, corrected. It stays listed if it is refused again."""
    return answered(index, index.resend(ticket, **dict(body or {})))


@router.delete("/dead-letters/{ticket}", status_code=204)
def discard_dead_letter(index: Stewarding, ticket: Number) -> None:
    """Gives a dead letter up."""
    index.discard(ticket)
