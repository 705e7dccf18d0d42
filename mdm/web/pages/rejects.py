"""Rejected rows: why, and a form to correct one and send it again."""

from fastapi import APIRouter, Response

from mdm.interfaces import corrections
from mdm.interfaces.resubmit import resubmit
from mdm.pipelines.intake.rejects import Reject, find_reject, list_rejects, source_columns
from mdm.services.live.errors import NotFoundError, RejectedError
from mdm.web.cells import Cells
from mdm.web.parameters import After, Number, Posted
from mdm.web.rendering import redirect, url
from mdm.web.visit import ROWS_A_PAGE, Stewarding, Visit
from mdm.web.wording import tone_of, written

router = APIRouter()


@router.get("/rejects")
def rejects(visit: Stewarding, source: str = "", after: After = 0) -> Response:
    found = list_rejects(visit.site.hub, visit.entity_type, source, after, ROWS_A_PAGE + 1, visit.site.database)
    return visit.page(
        "rejects.html", rejects=found[:ROWS_A_PAGE], more=len(found) > ROWS_A_PAGE, after=after, source=source,
    )  # fmt: skip


@router.get("/rejects/{reject_id}")
def show_reject(visit: Stewarding, reject_id: Number) -> Response:
    reject = _find(visit, reject_id, "view")
    return visit.page("reject.html", reject=reject, cells=_cells(visit, reject).shown({}), reasons=[])


@router.post("/rejects/{reject_id}")
def correct(visit: Stewarding, reject_id: Number, posted: Posted) -> Response:
    reject = _find(visit, reject_id, "view")
    cells = _cells(visit, reject)
    visit.viewer.caller.require_system(reject.system)
    row = {**(reject.row or {}), **cells.corrections(posted)}
    if not any(row.values()):
        raise RejectedError("The row is empty. Fill in its cells, or discard it.")
    (result,) = resubmit(visit.site.hub, [(reject, row)], actor=visit.viewer.name, index=visit.site.master)
    if result.outcome == "refused":
        return visit.page("reject.html", 422, reject=reject, cells=cells.shown(posted), reasons=result.reasons)
    said = f"Resubmitted. {written(result.outcome)}" + (f" Its EUID is {result.euid}." if result.euid else "")
    return redirect(url("rejects", type=visit.entity_type), said, tone=tone_of(result.outcome))


@router.post("/rejects/{reject_id}/discard")
def discard(visit: Stewarding, reject_id: Number) -> Response:
    corrections.discard(visit.site.master, _find(visit, reject_id, "discard"), visit.viewer.name)
    return redirect(url("rejects", type=visit.entity_type), "The row is off the list.")


def _find(visit: Visit, reject_id: int, action: str) -> Reject:
    reject = find_reject(visit.site.hub, reject_id, visit.site.database)
    if reject is None or reject.entity_type != visit.entity_type:
        raise NotFoundError("That row is no longer rejected: it has been corrected or discarded.")
    visit.viewer.access.audit(visit.viewer.caller, action, visit.entity_type, what=f"rejected row {reject_id}")
    return reject


def _cells(visit: Visit, reject: Reject) -> Cells:
    if reject.row is None and not visit.mask.hidden:
        visit.mask.revealed.add("a whole row")
    return Cells.of_row(
        visit, reject.source, reject.row or dict.fromkeys(source_columns(visit.site.hub, reject.source))
    )
