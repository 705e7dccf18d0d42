"""The rejected rows that have been corrected or discarded, and taking that back."""

from fastapi import APIRouter, Response

from mdm.interfaces.corrections import find_correction, withdraw
from mdm.pipelines.intake.corrections import Correction, Corrections, cells_in
from mdm.services.live.errors import NotFoundError
from mdm.web.parameters import PageNumber
from mdm.web.rendering import redirect, url
from mdm.web.visit import ROWS_A_PAGE, Stewarding, Visit

router = APIRouter()


@router.get("/corrections")
def corrections(visit: Stewarding, number: PageNumber = 1) -> Response:
    sources = visit.site.hub.config.sources_of(visit.entity_type)
    found = [correction for correction in Corrections(visit.site.hub) if correction.source in sources][::-1]
    shown = found[(number - 1) * ROWS_A_PAGE : number * ROWS_A_PAGE]
    if shown:
        visit.viewer.access.audit(visit.viewer.caller, "view", visit.entity_type, what="corrections")
    listed = [(correction, _changes(visit, correction)) for correction in shown]
    return visit.page("corrections.html", listed=listed, number=number, more=len(found) > number * ROWS_A_PAGE)


@router.post("/corrections/{key}/withdraw")
def withdraw_correction(visit: Stewarding, key: str) -> Response:
    correction = find_correction(visit.site.master, key)
    if not (source := visit.site.hub.config.sources_of(visit.entity_type).get(correction.source)):
        raise NotFoundError("That correction is of another entity type.")
    visit.viewer.caller.require_system(source.system)
    said = withdraw(visit.site.master, correction, visit.viewer.name)
    visit.viewer.access.audit(visit.viewer.caller, "discard", visit.entity_type, what=f"correction {key}")
    return redirect(url("corrections", type=visit.entity_type), said)


def _changes(visit: Visit, correction: Correction) -> list[tuple[str, str | None, str | None]]:
    """Each column that was corrected, with its masked values before and after."""
    original = cells_in(correction.original) or {}
    before, after = (visit.mask.row(correction.source, row) for row in (original, correction.row))
    changed = (name for name, text in correction.row.items() if (text or None) != (original.get(name) or None))
    return [(name, before.get(name), after[name]) for name in changed]
