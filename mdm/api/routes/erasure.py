"""Erasure, legal holds, and the export of all that is held on an entity."""

from typing import Annotated, Any

from fastapi import Path, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from mdm.admin.erasure import erasing, holds, receipts
from mdm.admin.erasure.subject_export import export_subject
from mdm.api.bodies import Body, Euid
from mdm.api.guard import guarded_router
from mdm.api.rules import Erasing
from mdm.interfaces.entity_index import EntityIndex
from mdm.services.access.masks import View
from mdm.services.erasure_ledger.ledger import LegalHold, Receipt

router = guarded_router("Erasure")

Id = Annotated[str, Path(max_length=100)]
_Text = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]


class ErasureRequest(Body):
    reason: _Text | None = Field(None, description="For the receipt, such as the number of the request.")


class Holding(Body):
    reason: _Text = Field(description="Such as the number of the case.")


class Receipts(BaseModel):
    erasures: list[Receipt]


class LegalHolds(BaseModel):
    legal_holds: list[LegalHold]


@router.post("/entities/{euid}/erase")
def erase_entity(index: Erasing, euid: Euid, body: ErasureRequest | None = None) -> Receipt:
    """Removes the entity and every trace of its data, for good. 409 under a legal hold. It is never queued."""
    return _masked(
        index,
        erasing.erase(index.access.hub, index.caller, [euid], body.reason if body else None, index.entity_type)[0],
    )


@router.get("/entities/{euid}/export", response_model=dict[str, Any])
def export_entity(index: Erasing, euid: Euid) -> Response:
    """All that is held on the entity, unmasked, with who has read it."""
    held = export_subject(index.access.hub, index.caller, euid, index.entity_type)
    return Response(to_json(held), media_type="application/json")


@router.get("/erasures")
def list_erasures(index: Erasing) -> Receipts:
    """The receipts, oldest first."""
    return _masked(index, Receipts(erasures=receipts.list_receipts(index.access.hub, index.entity_type)))


@router.get("/erasures/{erasure_id}")
def get_erasure(index: Erasing, erasure_id: Id) -> Receipt:
    """A receipt, by its id or by an erased EUID."""
    return _masked(index, receipts.find_receipt(index.access.hub, erasure_id, index.entity_type))


@router.post("/erasures/{erasure_id}/lift")
def lift_erasure(index: Erasing, erasure_id: Id) -> Receipt:
    """Accepts the erased local ids again, as new records."""
    return _masked(index, erasing.lift(index.access.hub, index.caller, erasure_id, index.entity_type))


@router.post("/entities/{euid}/legal-holds")
def place_legal_hold(index: Erasing, euid: Euid, body: Holding) -> LegalHold:
    """Keeps the entity from being erased."""
    return _masked(index, holds.place_hold(index.access.hub, index.caller, euid, body.reason, index.entity_type))


@router.get("/legal-holds")
def list_legal_holds(index: Erasing) -> LegalHolds:
    """The legal holds, released ones too."""
    return _masked(index, LegalHolds(legal_holds=receipts.list_holds(index.access.hub, index.entity_type)))


@router.delete("/legal-holds/{legal_hold_id}")
def release_legal_hold(index: Erasing, legal_hold_id: Id) -> LegalHold:
    """Releases a hold."""
    return _masked(index, holds.release_hold(index.access.hub, index.caller, legal_hold_id, index.entity_type))


def _masked(index: EntityIndex, answer: View) -> View:
    """It holds no values, so it is not audited as a read. But its reasons are free text."""
    return index.access.mask(index.caller, index.entity_type).view(answer)
