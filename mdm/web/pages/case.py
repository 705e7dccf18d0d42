"""One case of the review queue, its decision, and taking a decision back."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from mdm.stewardship.review.assignment import find_case
from mdm.stewardship.review.deciding import Verdict
from mdm.stewardship.review.pairings import euid_of
from mdm.stewardship.review.recent import KEPT
from mdm.stewardship.review.teaching import teaching_progress
from mdm.store.cases import Case, CaseFilter
from mdm.web.guard import local_address
from mdm.web.parameters import (
    Note,
    Number,
    Seen,
    Several,
    Text,
)
from mdm.web.rendering import redirect, url
from mdm.web.reviewing import Wanted, assign, case_url, counted, onward, query_of
from mdm.web.visit import Stewarding, Visit
from mdm.web.wording import outcome_of, tone_of_decisions

router = APIRouter()

_MOST_RECORDS = 100
_DONE = {
    ("duplicate", "same"): "Same: merged into {euid}.",
    ("duplicate", "different"): "Different: they will be kept apart.",
    ("duplicate", "dismiss"): "Dismissed. A change to either may raise the pair again.",
    ("assumed", "same"): "Same: the match is confirmed.",
    ("assumed", "different"): "Different: the match is undone, and they will be kept apart.",
    ("suspect", "same"): "It is right, and stays off the list until it changes.",
    ("suspect", "different"): "Split: the ticked records are now {euid}.",
    ("held", "same"): "Same: the update is applied.",
    ("held", "different"): "Different: the update is applied, and the record is now in {euid}.",
    ("held", "dismiss"): "The update is discarded.",
}


@router.get("/review/cases/{case_id}")
def show_case(visit: Stewarding, wanted: Wanted, case_id: Number, undone: bool = False) -> Response:
    if wanted.kind == "suspect":
        visit.site.keeper.suspects_listed(visit.entity_type)
    if undone and (again := visit.decisions.assignments.reopened(wanted.kind, case_id)):
        return redirect(case_url(visit, again, wanted))
    case, query = _find(visit, wanted, case_id), query_of(visit, wanted)
    if case.proposal_id:
        return redirect(url("review", "approvals", case.proposal_id, type=visit.entity_type))
    if not case.is_open or case.is_queued:
        return visit.page("settled.html", case=case, query=query)
    if not visit.decisions.assignments.claim(case):
        case = _find(visit, wanted, case_id)
    with visit.site.database.reading() as connection:
        left = counted(cases := visit.cases(connection), wanted)
        progress = teaching_progress(cases) if wanted.sort == "teaching" else None
    shown: dict[str, Any] = {"case": case, "query": query, "left": left, "other": case.other_than(visit.viewer.name)}
    if case.kind == "suspect":
        return _suspect_page(visit, case, shown)
    return visit.pairing_page("case.html", "review", visit.pairings.of_case(case), progress=progress, **shown)


def _suspect_page(visit: Visit, case: Case, shown: dict[str, Any]) -> Response:
    entity = visit.index.entity(euid_of(visit.site.live, case.case_id))
    active = [record for record in entity.records if record.status == "active"]
    records = active[:_MOST_RECORDS]
    values = [(record.system, record.values) for record in records]
    rows = visit.differ.against_golden(entity.golden, values, visit.rules.spelt)
    visit.viewer.audit("review", visit.entity_type, [entity.euid])
    return visit.page(
        "suspect.html", entity=entity, records=records, rows=rows, unshown=len(active) - len(records), **shown
    )


@router.post("/review/cases/{case_id}")
def decide(
    visit: Stewarding,
    wanted: Wanted,
    case_id: Number,
    verdict: Annotated[Verdict, Form()],
    note: Note,
    seen: Seen,
    item: Several,
) -> Response:
    case = _find(visit, wanted, case_id)
    receipt = visit.decisions.decide(case, verdict, note, seen, list(map(visit.record_id, item)))
    words = _DONE.get((case.kind, verdict), "Put off until later.").format(euid=receipt.done and receipt.done[0].euid)
    back = url("review", "cases", case_id, **query_of(visit, wanted), undone=1)
    return visit.done(onward(visit, wanted), receipt, words, back)


@router.post("/review/cases/{case_id}/assign")
def assign_case(visit: Stewarding, wanted: Wanted, case_id: Number, assignee: Text = "") -> Response:
    notice = assign(visit, wanted, [case_id], assignee, take_over=True)
    stays = assignee in ("", visit.viewer.name)
    return redirect(case_url(visit, _find(visit, wanted, case_id), wanted) if stays else onward(visit, wanted), notice)


@router.post("/undo")
def undo(visit: Stewarding, token: Text, back: Text = "/review") -> Response:
    receipt = visit.decisions.undo(token)
    visit.recent.undone(token)
    return redirect(local_address(back), outcome_of(receipt, "Undone."), tone=tone_of_decisions(receipt))


@router.get("/decisions")
def recent_decisions(visit: Stewarding) -> Response:
    return visit.page("decisions.html", decisions=visit.recent.read(), kept=KEPT)


def _find(visit: Visit, wanted: CaseFilter, case_id: int) -> Case:
    with visit.site.database.reading() as connection:
        return find_case(visit.cases(connection), wanted.kind, case_id)
