"""The review queue as a list, and decisions on many cases at once."""

from collections import Counter
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from sqlalchemy import Connection

from mdm.match.bars import REASONS
from mdm.services.live.errors import RejectedError
from mdm.services.review.briefs import briefs_of
from mdm.services.review.cases import KINDS, Case, CaseFilter, Cases
from mdm.services.review.deciding import MOST_AT_ONCE, Receipt, Verdict
from mdm.services.review.proposals import count_proposals
from mdm.web.desk import ROWS_A_PAGE, Desk, Note, PageNumber, Stewarding, Text
from mdm.web.rendering import redirect, url
from mdm.web.wording import KINDS as NAMES
from mdm.web.wording import count_of

router = APIRouter()


async def _filter(request: Request) -> CaseFilter:
    """The filter travels in the address from case to case. An empty control sets nothing."""
    try:
        return CaseFilter.model_validate({name: own for name, own in request.query_params.items() if own})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


Wanted = Annotated[CaseFilter, Depends(_filter)]


def query_of(desk: Desk, wanted: CaseFilter) -> dict[str, Any]:
    return {"type": desk.entity_type, **wanted.model_dump(exclude_defaults=True)}


def case_url(desk: Desk, case: Case, wanted: CaseFilter) -> str:
    return url("review", "cases", case.case_id, **query_of(desk, wanted.model_copy(update={"kind": case.kind})))


def onward(desk: Desk, wanted: CaseFilter) -> str:
    """The steward's next case, or the list if there is none."""
    case = desk.decisions.dealer.next_case(wanted)
    return case_url(desk, case, wanted) if case else url("review", **query_of(desk, wanted))


def counted(cases: Cases, wanted: CaseFilter) -> str:
    number = cases.count(wanted)
    return f"{wanted.most_counted:,}+" if number > wanted.most_counted else f"{number:,}"


def tabs_of(desk: Desk, connection: Connection, here: str) -> list[tuple[str, str, bool, str]]:
    cases, typed = Cases(connection, desk.entity_type, desk.viewer.name), {"type": desk.entity_type}
    tabs = [
        (NAMES[kind], url("review", **typed, kind=kind), kind == here, counted(cases, CaseFilter(kind=kind)))
        for kind in KINDS
    ]
    waiting = count_proposals(connection, desk.entity_type)
    if waiting or desk.decisions.need_approval or here == "approvals":
        tabs.append(("Approvals", url("review", "approvals", **typed), here == "approvals", f"{waiting:,}"))
    return tabs


def assign(desk: Desk, wanted: CaseFilter, ids: list[int], assignee: str) -> str:
    if assignee and assignee not in desk.viewer.access.stewards():
        raise RejectedError("There is no steward of that name.")
    with desk.site.database.reading() as connection:
        ids = [own.case_id for own in Cases(connection, desk.entity_type, desk.viewer.name).numbered(wanted.kind, ids)]
    desk.decisions.dealer.assign(wanted.kind, ids, assignee or None)
    return f"Assigned {count_of(len(ids), 'case')} to {assignee or 'nobody'}."


def numbers_in(text: str) -> list[int]:
    words = text.split()
    if not 0 < len(words) <= MOST_AT_ONCE or not all(
        own.isascii() and own.isdigit() and len(own) < 18 for own in words
    ):
        raise RejectedError(f"Choose between 1 and {MOST_AT_ONCE:,} cases.")
    return [int(own) for own in words]


@router.get("/review")
def queue(desk: Stewarding, wanted: Wanted, number: PageNumber = 1) -> Response:
    with desk.site.database.reading() as connection:
        cases = Cases(connection, desk.entity_type, desk.viewer.name)
        found = cases.page(wanted, (number - 1) * ROWS_A_PAGE, ROWS_A_PAGE + 1)
        listed = _listed(desk, connection, found[:ROWS_A_PAGE], wanted)
        tabs = tabs_of(desk, connection, wanted.kind)
        narrowed = wanted.model_copy(update={"sort": "riskiest"}) != CaseFilter(kind=wanted.kind)
        if number == 1 and len(found) <= ROWS_A_PAGE:  # To count them would be to look through every case again.
            total = str(len(found))
        else:
            total = counted(cases, wanted) if narrowed else next(own[3] for own in tabs if own[2])
        put_off = 0 if found else cases.count(CaseFilter(kind=wanted.kind, show="later"))
    return desk.page(
        "queue.html", wanted=wanted, query=query_of(desk, wanted), listed=listed, tabs=tabs, total=total,
        narrowed=narrowed, put_off=put_off, number=number, more=len(found) > ROWS_A_PAGE, reasons=REASONS.values(),
    )  # fmt: skip


@router.post("/review/next")
def start(desk: Stewarding, wanted: Wanted) -> Response:
    if case := desk.decisions.dealer.next_case(wanted):
        return redirect(case_url(desk, case, wanted))
    return redirect(url("review", **query_of(desk, wanted)), "No case here is free: none is left, or others have them.")


@router.get("/review/bulk")
def bulk_form(
    desk: Stewarding, wanted: Wanted, ticked: Annotated[list[str], Query(alias="case", default_factory=list)]
) -> Response:
    """The form names its cases, so that one which arrives after it was read is not decided unseen."""
    with desk.site.database.reading() as connection:
        cases = Cases(connection, desk.entity_type, desk.viewer.name)
        ids = numbers_in(" ".join(ticked)) if ticked else []
        found = cases.numbered(wanted.kind, ids) if ids else cases.page(wanted, 0, MOST_AT_ONCE + 1)
        chosen = found[:MOST_AT_ONCE]
        listed = _listed(desk, connection, chosen[:: max(1, -(-len(chosen) // 10))], wanted)
    return desk.page(
        "bulk.html", wanted=wanted, query=query_of(desk, wanted), chosen=chosen, more=len(found) > MOST_AT_ONCE,
        listed=listed, chances=[case.probability for case in chosen if case.probability is not None],
        reasons=Counter(case.reason for case in chosen if case.reason).most_common(),
        others=sum(bool(case.other_than(desk.viewer.name)) for case in chosen),
    )  # fmt: skip


@router.post("/review/bulk")
def bulk(
    desk: Stewarding,
    wanted: Wanted,
    cases: Text,
    verdict: Annotated[Verdict | Literal["assign"], Form()],
    note: Note,
    assignee: Text = "",
) -> Response:
    location, ids = url("review", **query_of(desk, wanted)), numbers_in(cases)
    if verdict == "assign":
        return redirect(location, assign(desk, wanted, ids, assignee))
    with desk.site.database.reading() as connection:
        found = Cases(connection, desk.entity_type, desk.viewer.name).numbered(wanted.kind, ids)
    receipt = desk.decisions.decide(found, verdict, note) if found else Receipt()
    words = f"Put off {count_of(receipt.deferred, 'case')}." if verdict == "later" else ""
    return desk.done(location, receipt, words or f"Decided {count_of(len(receipt.done), 'case')}.", location)


def _listed(desk: Desk, connection: Connection, cases: list[Case], wanted: CaseFilter) -> list[tuple[Any, ...]]:
    briefs = briefs_of(connection, cases)
    desk.viewer.audit("review", desk.entity_type, [brief.euid for pair in briefs for brief in pair])
    return [(case, pair, case_url(desk, case, wanted)) for case, pair in zip(cases, briefs, strict=True)]
