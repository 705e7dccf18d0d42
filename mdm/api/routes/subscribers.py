"""Subscribers: how they stand, what they were sent, and sending it again."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import BaseModel, Field

from mdm.api.bodies import LARGEST_NUMBER, Body, Configured, Euid, Limit, Time
from mdm.api.guard import guarded_router
from mdm.api.rules import Index, Master, Monitoring, Operating, Rule
from mdm.interfaces.subscribers import controls
from mdm.interfaces.subscribers.ledger import Sent, list_sent
from mdm.interfaces.subscribers.status import Standing, read_standings
from mdm.model.access import Permission
from mdm.services.live.errors import RejectedError

router = guarded_router("Subscribers", prefix="/api/v1")


class Standings(BaseModel):
    subscribers: list[Standing]


class SentMessages(BaseModel):
    sent: list[Sent]


class Rewind(Body):
    time: Time | None = Field(None, description="Changes from this time on are sent again.")
    version: int | None = Field(None, ge=0, le=LARGEST_NUMBER, description="Or those after this version.")


class Snapshot(Body):
    skip_backlog: bool = Field(False, description="Give up the changes that wait for it.")


@router.get("/subscribers")
def list_subscribers(master: Monitoring) -> Standings:
    """Each subscriber and inbound queue, with its backlog and any problem."""
    return Standings(subscribers=read_standings(master.opened))


@router.post("/subscribers/{name}/snapshot")
def snapshot_subscriber(
    request: Request, master: Operating, name: Configured, body: Snapshot | None = None
) -> Standings:
    """Sends a subscriber every entity that it may see."""
    controls.send_snapshot(master.opened, request.state.caller, name, **dict(body or {}))
    return list_subscribers(master)


@router.post("/subscribers/{name}/rewind")
def rewind_subscriber(request: Request, master: Operating, name: Configured, body: Rewind) -> Standings:
    """Sends a subscriber its changes again, from an earlier point."""
    if (body.time is None) == (body.version is None):
        raise RejectedError("Give either a time or a version.")
    controls.rewind(master.opened, request.state.caller, name, body.time or body.version or 0)
    return list_subscribers(master)


@router.post("/subscribers/{name}/retry")
def retry_subscriber(master: Operating, name: Configured) -> Standings:
    """Ends a subscriber's wait after a failure."""
    controls.retry(master.opened, name)
    return list_subscribers(master)


@router.get("/{entity_type}/entities/{euid}/sent")
def list_sent_messages(
    index: Annotated[Index, Rule(Permission.STEWARD, "history")],
    master: Master,
    euid: Euid,
    offset: Annotated[int, Query(ge=0, le=10**9, description="How many to pass over.")] = 0,
    limit: Limit = 100,
) -> SentMessages:
    """Who was sent what about an entity and those merged into it, newest first."""
    return SentMessages(
        sent=list_sent(master.live.database, master.access.database, index.entity_type, euid, offset, limit)
    )
