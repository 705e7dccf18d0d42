"""Rejected rows: why, and a form to correct one and send it again."""

from fastapi import APIRouter, Response

from mdm.interfaces.resubmit import resubmit
from mdm.pipelines.intake.rejects import Reject, clear_rejects, find_reject, list_rejects, source_columns
from mdm.services.live.errors import NotFoundError, RejectedError
from mdm.web.cells import Cells
from mdm.web.desk import ROWS_A_PAGE, Desk, Stewarding
from mdm.web.parameters import After, Number, Posted
from mdm.web.rendering import redirect, url
from mdm.web.wording import written

router = APIRouter()


@router.get("/rejects")
def rejects(desk: Stewarding, source: str = "", after: After = 0) -> Response:
    found = list_rejects(desk.site.hub, desk.entity_type, source, after, ROWS_A_PAGE + 1, desk.site.database)
    return desk.page(
        "rejects.html", rejects=found[:ROWS_A_PAGE], more=len(found) > ROWS_A_PAGE, after=after, source=source,
    )  # fmt: skip


@router.get("/rejects/{reject_id}")
def show_reject(desk: Stewarding, reject_id: Number) -> Response:
    reject = _find(desk, reject_id, "view")
    return desk.page("reject.html", reject=reject, cells=_cells(desk, reject).shown({}), reasons=[])


@router.post("/rejects/{reject_id}")
def correct(desk: Stewarding, reject_id: Number, posted: Posted) -> Response:
    reject = _find(desk, reject_id, "view")
    cells = _cells(desk, reject)
    desk.viewer.caller.require_system(reject.system)
    row = {**(reject.row or {}), **cells.corrections(posted)}
    if not any(row.values()):
        raise RejectedError("The row is empty. Fill in its cells, or discard it.")
    (result,) = resubmit(desk.site.hub, [(reject, row)], actor=desk.viewer.name, index=desk.site.master)
    if result.outcome == "refused":
        return desk.page("reject.html", 422, reject=reject, cells=cells.shown(posted), reasons=result.reasons)
    said = f"Resubmitted. {written(result.outcome)}" + (f" Its EUID is {result.euid}." if result.euid else "")
    return redirect(url("rejects", type=desk.entity_type), said)


@router.post("/rejects/{reject_id}/discard")
def discard(desk: Stewarding, reject_id: Number) -> Response:
    _find(desk, reject_id, "discard")
    clear_rejects(desk.site.database, [reject_id])
    return redirect(url("rejects", type=desk.entity_type), "The row is off the list.")


def _find(desk: Desk, reject_id: int, action: str) -> Reject:
    reject = find_reject(desk.site.hub, reject_id, desk.site.database)
    if reject is None or reject.entity_type != desk.entity_type:
        raise NotFoundError("That row is no longer rejected: it has been corrected or discarded.")
    desk.viewer.access.audit(desk.viewer.caller, action, desk.entity_type, what=f"rejected row {reject_id}")
    return reject


def _cells(desk: Desk, reject: Reject) -> Cells:
    if reject.row is None and not desk.mask.hidden:
        desk.mask.revealed.add("a whole row")
    return Cells.of_row(desk, reject.source, reject.row or dict.fromkeys(source_columns(desk.site.hub, reject.source)))
