"""Erasure, legal holds, and the export of all that is held on an entity."""

from typing import Annotated, Any

from fastapi import Path, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from mdm.api.bodies import Body, Euid, as_json
from mdm.api.guard import Index, guarded_router
from mdm.services.erasure import erasing, holds, receipts
from mdm.services.erasure.ledger import LegalHold, Receipt

router = guarded_router("Erasure")

Id = Annotated[str, Path(max_length=100)]
_Text = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]


class Erasing(Body):
    reason: _Text | None = Field(None, description="For the receipt, such as the number of the request.")


class Holding(Body):
    reason: _Text = Field(description="Such as the number of the case.")


class Receipts(BaseModel):
    erasures: list[Receipt]


class LegalHolds(BaseModel):
    legal_holds: list[LegalHold]


@router.post("/entities/{euid}/erase", response_model=Receipt)
def erase_entity(index: Index, euid: Euid, body: Erasing | None = None) -> Response:
    """Removes the entity and every trace of its data, for good. 409 under a legal hold. It is never queued."""
    return as_json(index.erase(euid, reason=body.reason if body else None))


@router.get("/entities/{euid}/export", response_model=dict[str, Any])
def export_entity(index: Index, euid: Euid) -> Response:
    """All that is held on the entity, unmasked, with who has read it."""
    return Response(to_json(index.export_subject(euid)), media_type="application/json")


@router.get("/erasures", response_model=Receipts)
def list_erasures(index: Index) -> Response:
    """The receipts, oldest first."""
    return as_json(Receipts(erasures=receipts.list_receipts(index.access.hub, index.entity_type)))


@router.get("/erasures/{erasure_id}", response_model=Receipt)
def get_erasure(index: Index, erasure_id: Id) -> Response:
    """A receipt, by its id or by an erased EUID."""
    return as_json(receipts.find_receipt(index.access.hub, erasure_id, index.entity_type))


@router.post("/erasures/{erasure_id}/lift", response_model=Receipt)
def lift_erasure(index: Index, erasure_id: Id) -> Response:
    """Accepts the erased local ids again, as new records."""
    return as_json(erasing.lift(index.access.hub, index.caller, erasure_id, index.entity_type))


@router.post("/entities/{euid}/legal-holds", response_model=LegalHold)
def place_legal_hold(index: Index, euid: Euid, body: Holding) -> Response:
    """Keeps the entity from being erased."""
    return as_json(holds.place_hold(index.access.hub, index.caller, euid, body.reason, index.entity_type))


@router.get("/legal-holds", response_model=LegalHolds)
def list_legal_holds(index: Index) -> Response:
    """The legal holds, released ones too."""
    return as_json(LegalHolds(legal_holds=receipts.list_holds(index.access.hub, index.entity_type)))


@router.delete("/legal-holds/{legal_hold_id}", response_model=LegalHold)
def release_legal_hold(index: Index, legal_hold_id: Id) -> Response:
    """Releases a hold."""
    return as_json(holds.release_hold(index.access.hub, index.caller, legal_hold_id, index.entity_type))
