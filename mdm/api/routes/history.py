"""The event feed and transactions."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel, Field

from mdm.api.bodies import LARGEST_NUMBER, MAY_QUEUE, After, Decision, Euid, Limit, Number, answered
from mdm.api.guard import guarded_router
from mdm.api.rules import Index, Rule, Stewarding
from mdm.model.access import Permission
from mdm.services.live.outcomes import Outcome
from mdm.services.live.views import Event, Transaction, TransactionDetail

router = guarded_router("History")

Following = Annotated[Index, Rule(Permission.READ, audited_as=None)]
Tracing = Annotated[Index, Rule(Permission.READ, "history")]
Before = Annotated[int | None, Query(ge=1, le=LARGEST_NUMBER, description="The last id of the page before.")]
ManyEvents = Annotated[int, Query(ge=1, le=10_000, description="The most on a page.")]


class Events(BaseModel):
    events: list[Event]
    next: int = Field(description="Send it as `after`. A page with no events means that you have caught up.")


class Transactions(BaseModel):
    transactions: list[Transaction]


@router.get("/events")
def list_events(index: Following, after: After = 0, limit: ManyEvents = 1000) -> Events:
    """The event feed, from 0. It is in commit order, so a reader who follows the cursor misses none."""
    events, cursor = index.events(after, limit)
    if events:  # They hold no values, and a follower asks all day long.
        index.access.audit(index.caller, "events", index.entity_type, what=f"events {after + 1} to {cursor}")
    return Events(events=events, next=cursor)


@router.get("/entities/{euid}/history")
def list_history(index: Tracing, euid: Euid, before: Before = None, limit: Limit = 100) -> Transactions:
    """The transactions that changed an entity, newest first."""
    return Transactions(transactions=index.history(euid, before, limit))


@router.get("/transactions/{transaction_id}")
def get_transaction(index: Tracing, transaction_id: Number) -> TransactionDetail:
    """Who, when and why, before and after, and the evidence."""
    return index.transaction(transaction_id)


@router.post("/transactions/{transaction_id}/undo", response_model=Outcome, responses=MAY_QUEUE)
def undo_transaction(index: Stewarding, transaction_id: Number, body: Decision | None = None) -> Response:
    """Takes back a steward's decision, if its entities are as it left them."""
    return answered(index, index.do("undo", transaction_id=transaction_id, **dict(body or {})))
