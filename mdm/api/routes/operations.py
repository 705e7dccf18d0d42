"""The hub as a whole: health, counts, metrics and the queue."""

from typing import Any, Literal

from fastapi import HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from mdm.api.bodies import Number
from mdm.api.guard import guarded_router
from mdm.api.metrics import exposition
from mdm.api.rules import Monitoring, Operating, Public
from mdm.services.queue.dead_letters import Ticket
from mdm.services.queue.replaying import Replayed
from mdm.services.queue.storage import Backlog, Holder
from mdm.services.status import Status

router = guarded_router("Operations", prefix="")


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class QueueView(BaseModel):
    held: bool
    held_by: Holder | None
    entity_types: dict[str, Backlog]


@router.get("/healthz")
def check_health(master: Public) -> Health:
    """200 while the server can take writes, whether they are applied or queued. 503 if it cannot store them."""
    master.queue_state()
    if fault := master.opened.storage_fault():
        raise HTTPException(503, fault, {"Retry-After": "5"})
    return Health()


@router.get("/readyz")
def check_readiness(master: Public) -> Health:
    """As `/healthz`, but also 503 while writes are only queued, so that reads do not show them."""
    if holder := master.queue_state().held_by:
        raise HTTPException(503, f"The queue is held by: {holder}.", {"Retry-After": "5"})
    return check_health(master)


@router.get("/openapi.json")
def get_openapi(request: Request, _: Monitoring) -> dict[str, Any]:
    """The OpenAPI document."""
    return dict(request.app.openapi())


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(master: Monitoring) -> Response:
    """The metrics, for Prometheus."""
    return Response(exposition(master), media_type=CONTENT_TYPE_LATEST)


@router.get("/api/v1/status")
def get_status(master: Monitoring) -> dict[str, Status]:
    """The counts of `mdm status`, by entity type."""
    return master.status()


@router.get("/api/v1/queue")
def get_queue(master: Monitoring) -> QueueView:
    """Whether writes are being queued, and how many wait."""
    state = master.queue_state()
    return QueueView(held=state.held, held_by=state.held_by, entity_types=master.backlog())


@router.get("/api/v1/queue/tickets/{ticket}")
def get_ticket(master: Monitoring, ticket: Number) -> Ticket:
    """What became of a write that was answered 202."""
    return master.ticket(ticket)


@router.post("/api/v1/queue/hold")
def hold_queue(master: Operating) -> QueueView:
    """Queues all writes from now on."""
    master.hold()
    return get_queue(master)


@router.post("/api/v1/queue/replay")
def replay_queue(master: Operating) -> Replayed:
    """Applies the queued writes and reopens the index. Answers when that is done."""
    return master.replay()
