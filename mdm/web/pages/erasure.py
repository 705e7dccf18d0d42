"""Erasing an entity, its legal holds and its export; and the receipts."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic_core import to_json

from mdm.admin.erasure import erasing, holds, receipts
from mdm.admin.erasure.subject_export import export_subject
from mdm.model.access import Permission
from mdm.web.parameters import (
    Note,
    PageNumber,
)
from mdm.web.rendering import redirect, url
from mdm.web.visit import ROWS_A_PAGE, Visit, visit_for

router = APIRouter()

Erasing = Annotated[Visit, visit_for(Permission.ERASE)]


@router.get("/entities/{entity_type}/{euid}/privacy")
def show_privacy(visit: Erasing, euid: str) -> Response:
    return _privacy(visit, euid)


def _privacy(visit: Visit, euid: str, problem: str = "", note: str | None = None) -> Response:
    hub = visit.site.hub
    for subject in erasing.preview(hub, [euid], visit.entity_type, heed_holds=False):
        visit.viewer.audit("view", visit.entity_type, subject.euids)
        in_force = [hold for hold in holds.holds_on(subject) if not hold.released_at]
        return visit.page(
            "privacy.html", 422 if problem else 200, subject=subject, holds=in_force, problem=problem, note=note
        )
    return redirect(url("erasures", euid, type=visit.entity_type))


@router.post("/entities/{entity_type}/{euid}/erase")
def erase(visit: Erasing, euid: str, note: Note, confirm: Annotated[str, Form()] = "") -> Response:
    if confirm.strip() != euid:
        return _privacy(visit, euid, "Nothing was erased: what you typed is not this entity's EUID.", note)
    receipt = erasing.erase(visit.site.hub, visit.viewer.caller, [euid], note, visit.entity_type)[0]
    return redirect(url("erasures", receipt.id, type=visit.entity_type), "The entity is erased.")


@router.post("/entities/{entity_type}/{euid}/export")
def export(visit: Erasing, euid: str) -> Response:
    held = export_subject(visit.site.hub, visit.viewer.caller, euid, visit.entity_type)
    headers = {"content-disposition": f'attachment; filename="{held["euid"]}.json"'}
    return Response(to_json(held, indent=1), media_type="application/json", headers=headers)


@router.post("/entities/{entity_type}/{euid}/legal-holds")
def place_hold(visit: Erasing, euid: str, note: Note) -> Response:
    hold = holds.place_hold(visit.site.hub, visit.viewer.caller, euid, note or "", visit.entity_type)
    return redirect(url("entities", visit.entity_type, hold.euid, "privacy"), "The legal hold is in force.")


@router.post("/legal-holds/{legal_hold_id}/release")
def release_hold(visit: Erasing, legal_hold_id: str) -> Response:
    holds.release_hold(visit.site.hub, visit.viewer.caller, legal_hold_id, visit.entity_type)
    return redirect(url("erasures", type=visit.entity_type), "The legal hold is released.")


@router.get("/erasures")
def list_erasures(visit: Erasing, number: PageNumber = 1) -> Response:
    listed = receipts.list_receipts(visit.site.hub, visit.entity_type)[::-1][(number - 1) * ROWS_A_PAGE :]
    in_force = [hold for hold in receipts.list_holds(visit.site.hub, visit.entity_type) if not hold.released_at]
    return visit.page(
        "erasures.html",
        receipts=listed[:ROWS_A_PAGE],
        more=len(listed) > ROWS_A_PAGE,
        number=number,
        holds=in_force,
    )


@router.get("/erasures/{erasure_id}")
def show_receipt(visit: Erasing, erasure_id: str) -> Response:
    return visit.page("receipt.html", receipt=receipts.find_receipt(visit.site.hub, erasure_id, visit.entity_type))


@router.post("/erasures/{erasure_id}/lift")
def lift(visit: Erasing, erasure_id: str) -> Response:
    receipt = erasing.lift(visit.site.hub, visit.viewer.caller, erasure_id, visit.entity_type)
    return redirect(url("erasures", receipt.id, type=visit.entity_type), "Its local ids are accepted again.")
