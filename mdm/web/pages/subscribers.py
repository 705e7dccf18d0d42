"""Subscribers: how they stand, and who was sent what about an entity."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from mdm.interfaces.subscribers import controls
from mdm.interfaces.subscribers.ledger import list_sent
from mdm.interfaces.subscribers.status import read_standings
from mdm.model.access import Permission
from mdm.web.guard import needs
from mdm.web.parameters import (
    PageNumber,
)
from mdm.web.rendering import page, redirect, url
from mdm.web.site import CurrentSite
from mdm.web.viewer import Viewer
from mdm.web.visit import ROWS_A_PAGE, Stewarding

router = APIRouter()


@router.get("/subscribers")
def subscribers(request: Request, site: CurrentSite, viewer: Annotated[Viewer, needs(Permission.MONITOR)]) -> Response:
    return page(request, "oversight/subscribers.html", standings=read_standings(site.master.opened))


@router.post("/subscribers/{name}/retry")
def retry(site: CurrentSite, viewer: Annotated[Viewer, needs(Permission.OPERATE)], name: str) -> Response:
    controls.retry(site.master.opened, name)
    return redirect(url("subscribers"), f"{name} is being tried again.")


@router.get("/entities/{entity_type}/{euid}/sent")
def show_sent(visit: Stewarding, euid: str, number: PageNumber = 1) -> Response:
    store, offset = visit.viewer.access.database, (number - 1) * ROWS_A_PAGE
    found = list_sent(visit.site.database, store, visit.entity_type, euid, offset, ROWS_A_PAGE + 1)
    visit.viewer.audit("history", visit.entity_type, [euid])
    return visit.page("sent.html", euid=euid, sent=found[:ROWS_A_PAGE], number=number, more=len(found) > ROWS_A_PAGE)
