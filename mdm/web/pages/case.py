"""One case of the review queue, its decision, and taking a decision back."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from mdm.stewardship.review.assignment import find_case
from mdm.stewardship.review.deciding import Verdict
from mdm.stewardship.review.pairings import euid_of
from mdm.store.cases import Case, CaseFilter
from mdm.web.desk import Desk, Stewarding
from mdm.web.guard import own_address
from mdm.web.parameters import (
    Note,
    Number,
    Seen,
    Several,
    Text,
)
from mdm.web.rendering import redirect, url
from mdm.web.reviewing import Wanted, assign, case_url, counted, onward, query_of
from mdm.web.wording import outcome_of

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
def show_case(desk: Stewarding, wanted: Wanted, case_id: Number, undone: bool = False) -> Response:
    if wanted.kind == "suspect":
        desk.site.keeper.suspects_listed(desk.entity_type)
    if undone and (again := desk.decisions.dealer.reopened(wanted.kind, case_id)):
        return redirect(case_url(desk, again, wanted))
    case, query = _find(desk, wanted, case_id), query_of(desk, wanted)
    if case.proposal_id:
        return redirect(url("review", "approvals", case.proposal_id, type=desk.entity_type))
    if not case.is_open:
        return desk.page("settled.html", case=case, query=query)
    if not desk.decisions.dealer.claim(case):
        case = _find(desk, wanted, case_id)
    with desk.site.database.reading() as connection:
        left = counted(desk.cases(connection), wanted)
    shown: dict[str, Any] = {"case": case, "query": query, "left": left, "other": case.other_than(desk.viewer.name)}
    if case.kind == "suspect":
        return _suspect_page(desk, case, shown)
    return desk.pairing_page("case.html", "review", desk.pairings.of_case(case), **shown)


def _suspect_page(desk: Desk, case: Case, shown: dict[str, Any]) -> Response:
    entity = desk.index.entity(euid_of(desk.site.live, case.case_id))
    active = [record for record in entity.records if record.status == "active"]
    records = active[:_MOST_RECORDS]
    values = [(record.system, record.values) for record in records]
    rows = desk.differ.against_golden(entity.golden, values, desk.rules.spelt)
    desk.viewer.audit("review", desk.entity_type, [entity.euid])
    return desk.page(
        "suspect.html", entity=entity, records=records, rows=rows, unshown=len(active) - len(records), **shown
    )


@router.post("/review/cases/{case_id}")
def decide(
    desk: Stewarding,
    wanted: Wanted,
    case_id: Number,
    verdict: Annotated[Verdict, Form()],
    note: Note,
    seen: Seen,
    item: Several,
) -> Response:
    case = _find(desk, wanted, case_id)
    receipt = desk.decisions.decide([case], verdict, note, seen, list(map(desk.record_id, item)))
    words = _DONE.get((case.kind, verdict), "Put off until later.").format(euid=receipt.done and receipt.done[0].euid)
    back = url("review", "cases", case_id, **query_of(desk, wanted), undone=1)
    return desk.done(onward(desk, wanted), receipt, words, back)


@router.post("/review/cases/{case_id}/assign")
def assign_case(desk: Stewarding, wanted: Wanted, case_id: Number, assignee: Text = "") -> Response:
    notice = assign(desk, wanted, [case_id], assignee)
    stays = assignee in ("", desk.viewer.name)
    return redirect(case_url(desk, _find(desk, wanted, case_id), wanted) if stays else onward(desk, wanted), notice)


@router.post("/undo")
def undo(desk: Stewarding, token: Text, back: Text = "/review") -> Response:
    receipt = desk.decisions.undo(token)
    return redirect(own_address(back), outcome_of(receipt, "Undone."), tone="warn" if receipt.refused else None)


def _find(desk: Desk, wanted: CaseFilter, case_id: int) -> Case:
    with desk.site.database.reading() as connection:
        return find_case(desk.cases(connection), wanted.kind, case_id)
