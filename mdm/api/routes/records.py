"""Reading and changing records."""

from typing import Annotated, Any, Literal

from fastapi import Path, Query, Request, Response
from pydantic import BaseModel, Field

from mdm.api.bodies import MAY_QUEUE, Body, Decision, Name, Reason, Time, Values, answered, as_json, counted
from mdm.api.guard import guarded_router
from mdm.api.rules import Index, Reading, Rule, Stewarding, Writing
from mdm.interfaces.entity_index import EntityIndex
from mdm.model.access import Permission
from mdm.services.live.outcomes import Outcome
from mdm.services.live.views import RecordView
from mdm.services.queue.admission import Queued

LARGEST_BATCH = 10_000
"""Changes in a batch."""

router = guarded_router("Records")

Batching = Annotated[Index, Rule(Permission.WRITE, largest_body=32 << 20)]
_RECORD = "/records/{system}/{local_id:path}"
System = Annotated[str, Path(max_length=1000)]
LocalId = Annotated[str, Path(max_length=1000, description="The system's own id. It may hold slashes.")]
Why = Annotated[str | None, Query(max_length=2000, description="Why, for the history.")]
UpdatedAt = Annotated[
    Time | None, Query(description="When the source made the change, if no mapped column says. Default: on receipt.")
]


class Change(Body):
    kind: Literal["put", "delete", "deactivate", "reactivate"] = "put"
    system: Name
    local_id: Name
    values: Values | None = Field(None, description="For a put: the record, in the system's own layout.")
    updated_at: Time | None = None
    reason: Reason = None


class Batch(Body):
    changes: list[Change] = Field(max_length=LARGEST_BATCH, description="Applied in order.")


class Results(BaseModel):
    results: list[Outcome | Queued] = Field(description="One for each change, in order.")


class RecordMerge(Decision):
    survivor: Name = Field(description="The local id of the record that stays, in the same system.")


async def _change(request: Request, index: EntityIndex, kind: str, **arguments: Any) -> Response:
    return answered(index, await request.app.state.single_writes.do(index, kind, **arguments))


@router.put(_RECORD, response_model=Outcome, responses=MAY_QUEUE)
async def put_record(
    request: Request, index: Writing, system: System, local_id: LocalId, values: Values,
    updated_at: UpdatedAt = None, reason: Why = None,
) -> Response:  # fmt: skip
    """Adds a record, or replaces all of its values. The body has the columns of the system's files."""
    record = {"system": system, "local_id": local_id, "values": values}
    return await _change(request, index, "put", **record, updated_at=updated_at, reason=reason)


@router.get(_RECORD)
def get_record(index: Reading, system: System, local_id: LocalId) -> RecordView:
    """The record with its EUID."""
    return index.record(system, local_id)


@router.delete(_RECORD, response_model=Outcome, responses=MAY_QUEUE)
async def delete_record(
    request: Request,
    index: Writing,
    system: System,
    local_id: LocalId,
    updated_at: UpdatedAt = None,
    reason: Why = None,
) -> Response:
    """Removes the record from its entity. Its history stays."""
    return await _change(
        request, index, "delete", system=system, local_id=local_id, updated_at=updated_at, reason=reason
    )


@router.post(f"{_RECORD}/deactivate", response_model=Outcome, responses=MAY_QUEUE)
async def deactivate_record(
    request: Request, index: Writing, system: System, local_id: LocalId, reason: Why = None
) -> Response:
    """Keeps the record out of matching and of the golden record until it is reactivated."""
    return await _change(request, index, "deactivate", system=system, local_id=local_id, reason=reason)


@router.post(f"{_RECORD}/reactivate", response_model=Outcome, responses=MAY_QUEUE)
async def reactivate_record(
    request: Request, index: Writing, system: System, local_id: LocalId, reason: Why = None
) -> Response:
    """Takes back a deactivation."""
    return await _change(request, index, "reactivate", system=system, local_id=local_id, reason=reason)


@router.post(f"{_RECORD}/merge", response_model=Outcome, responses=MAY_QUEUE)
def merge_records(index: Writing, system: System, local_id: LocalId, body: RecordMerge) -> Response:
    """Retires this record in favour of another of its system, and merges their entities.

    It needs the permission `steward`, or a token that is limited to that system.
    """
    return answered(index, index.merge_records(system, local_id, **dict(body)))


@router.post(f"{_RECORD}/unmerge", response_model=Outcome, responses=MAY_QUEUE)
def unmerge_record(index: Stewarding, system: System, local_id: LocalId, body: Decision | None = None) -> Response:
    """Brings back a record that was merged into another."""
    return answered(index, index.do("unmerge_record", system=system, local_id=local_id, **dict(body or {})))


@router.post("/batch", response_model=Results, responses={202: MAY_QUEUE[202] | {"model": Results}})
def write_batch(index: Batching, batch: Batch) -> Response:
    """Many changes in one commit, with the result of sending them one by one. A refused one does not stop the rest."""
    results = [counted(index, answer) for answer in index.batch(map(dict, batch.changes))]
    return as_json(Results(results=results), 202 if any(isinstance(result, Queued) for result in results) else 200)
