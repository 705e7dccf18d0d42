"""Erasing an entity, its legal holds and its export; and the receipts."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic_core import to_json

from mdm.admin.erasure import erasing, holds, receipts
from mdm.admin.erasure.subject_export import export_subject
from mdm.model.access import Permission
from mdm.web.desk import ROWS_A_PAGE, Desk, desk_for
from mdm.web.parameters import (
    Note,
    PageNumber,
)
from mdm.web.rendering import redirect, url

router = APIRouter()

Erasing = Annotated[Desk, desk_for(Permission.ERASE)]


@router.get("/entities/{entity_type}/{euid}/privacy")
def show_privacy(desk: Erasing, euid: str) -> Response:
    return _privacy(desk, euid)


def _privacy(desk: Desk, euid: str, problem: str = "", note: str | None = None) -> Response:
    hub = desk.site.hub
    for subject in erasing.preview(hub, [euid], desk.entity_type, heed_holds=False):
        desk.viewer.audit("view", desk.entity_type, subject.euids)
        in_force = [own for own in holds.holds_on(subject) if not own.released_at]
        return desk.page(
            "privacy.html", 422 if problem else 200, subject=subject, holds=in_force, problem=problem, note=note
        )
    return redirect(url("erasures", euid, type=desk.entity_type))


@router.post("/entities/{entity_type}/{euid}/erase")
def erase(desk: Erasing, euid: str, note: Note, confirm: Annotated[str, Form()] = "") -> Response:
    if confirm.strip() != euid:
        return _privacy(desk, euid, "Nothing was erased: what you typed is not this entity's EUID.", note)
    receipt = erasing.erase(desk.site.hub, desk.viewer.caller, [euid], note, desk.entity_type)[0]
    return redirect(url("erasures", receipt.id, type=desk.entity_type), "The entity is erased.")


@router.post("/entities/{entity_type}/{euid}/export")
def export(desk: Erasing, euid: str) -> Response:
    held = export_subject(desk.site.hub, desk.viewer.caller, euid, desk.entity_type)
    headers = {"content-disposition": f'attachment; filename="{held["euid"]}.json"'}
    return Response(to_json(held, indent=1), media_type="application/json", headers=headers)


@router.post("/entities/{entity_type}/{euid}/legal-holds")
def place_hold(desk: Erasing, euid: str, note: Note) -> Response:
    hold = holds.place_hold(desk.site.hub, desk.viewer.caller, euid, note or "", desk.entity_type)
    return redirect(url("entities", desk.entity_type, hold.euid, "privacy"), "The legal hold is in force.")


@router.post("/legal-holds/{legal_hold_id}/release")
def release_hold(desk: Erasing, legal_hold_id: str) -> Response:
    holds.release_hold(desk.site.hub, desk.viewer.caller, legal_hold_id, desk.entity_type)
    return redirect(url("erasures", type=desk.entity_type), "The legal hold is released.")


@router.get("/erasures")
def list_erasures(desk: Erasing, number: PageNumber = 1) -> Response:
    listed = receipts.list_receipts(desk.site.hub, desk.entity_type)[::-1][(number - 1) * ROWS_A_PAGE :]
    in_force = [own for own in receipts.list_holds(desk.site.hub, desk.entity_type) if not own.released_at]
    return desk.page(
        "erasures.html",
        receipts=listed[:ROWS_A_PAGE],
        more=len(listed) > ROWS_A_PAGE,
        number=number,
        holds=in_force,
    )


@router.get("/erasures/{erasure_id}")
def show_receipt(desk: Erasing, erasure_id: str) -> Response:
    return desk.page("receipt.html", receipt=receipts.find_receipt(desk.site.hub, erasure_id, desk.entity_type))


@router.post("/erasures/{erasure_id}/lift")
def lift(desk: Erasing, erasure_id: str) -> Response:
    receipt = erasing.lift(desk.site.hub, desk.viewer.caller, erasure_id, desk.entity_type)
    return redirect(url("erasures", receipt.id, type=desk.entity_type), "Its local ids are accepted again.")
