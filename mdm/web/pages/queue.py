"""The review queue as a list, and decisions on many cases at once."""

from collections import Counter
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Response

from mdm.match.bars import REASONS
from mdm.model.counts import count_of
from mdm.stewardship.review.briefs import briefs_of
from mdm.stewardship.review.deciding import MOST_AT_ONCE, Decided, Verdict
from mdm.store.cases import Case, CaseFilter
from mdm.store.counters import read_counters
from mdm.store.database import Connection
from mdm.web.parameters import (
    Note,
    PageNumber,
    Text,
    numbers_in,
)
from mdm.web.rendering import redirect, url
from mdm.web.reviewing import Wanted, assign, case_url, counted, next_case, query_of, tabs_of
from mdm.web.visit import ROWS_A_PAGE, Stewarding, Visit

router = APIRouter()


@router.get("/review")
def queue(visit: Stewarding, wanted: Wanted, number: PageNumber = 1) -> Response:
    visit.site.keeper.conflicts_listed()
    behind = not visit.site.keeper.suspects_listed(visit.entity_type) and wanted.kind == "suspect"
    with visit.site.database.reading() as connection:
        cases = visit.cases(connection)
        found = cases.page(wanted, (number - 1) * ROWS_A_PAGE, ROWS_A_PAGE + 1)
        listed = _listed(visit, connection, found[:ROWS_A_PAGE], wanted)
        tabs = tabs_of(visit, connection, wanted.kind)
        narrowed = wanted.model_copy(update={"sort": "riskiest"}) != CaseFilter(kind=wanted.kind)
        if number == 1 and len(found) <= ROWS_A_PAGE:  # To count them would be to look through every case again.
            total = str(len(found))
        else:
            total = counted(cases, wanted) if narrowed else next(tab[3] or "" for tab in tabs if tab[2])
        put_off = 0 if found else cases.count(CaseFilter(kind=wanted.kind, show="later"))
    return visit.page(
        "queue.html", wanted=wanted, query=query_of(visit, wanted), listed=listed, tabs=tabs, total=total,
        narrowed=narrowed, put_off=put_off, number=number, more=len(found) > ROWS_A_PAGE, reasons=REASONS.values(),
        behind=behind,
    )  # fmt: skip


@router.post("/review/next")
def start(visit: Stewarding, wanted: Wanted) -> Response:
    if case := next_case(visit, wanted):
        return redirect(case_url(visit, case, wanted))
    return redirect(
        url("review", **query_of(visit, wanted)), "No case here is free: none is left, or others have them."
    )


@router.get("/review/bulk")
def bulk_form(
    visit: Stewarding, wanted: Wanted, ticked: Annotated[list[str], Query(alias="case", default_factory=list)]
) -> Response:
    """The form names its cases, and its moment, so that one which arrives or changes later is not decided unseen."""
    with visit.site.database.reading() as connection:
        cases = visit.cases(connection)
        ids = numbers_in(" ".join(ticked)) if ticked else []
        found = cases.numbered(wanted.kind, ids) if ids else cases.page(wanted, 0, MOST_AT_ONCE + 1)
        chosen = found[:MOST_AT_ONCE]
        as_of = read_counters(connection).last_transaction
        listed = _listed(visit, connection, chosen[:: max(1, -(-len(chosen) // 10))], wanted)
    return visit.page(
        "bulk.html", wanted=wanted, query=query_of(visit, wanted), chosen=chosen, more=len(found) > MOST_AT_ONCE,
        as_of=as_of, listed=listed, chances=[case.probability for case in chosen if case.probability is not None],
        reasons=Counter(text for case in chosen if case.reason for text in case.reason.split("; ")).most_common(),
        others=sum(bool(case.other_than(visit.viewer.name)) for case in chosen),
    )  # fmt: skip


@router.post("/review/bulk")
def bulk(
    visit: Stewarding,
    wanted: Wanted,
    cases: Text,
    verdict: Annotated[Verdict | Literal["assign"], Form()],
    note: Note,
    assignee: Text = "",
    as_of: Annotated[int | None, Form()] = None,
) -> Response:
    location, ids = url("review", **query_of(visit, wanted)), numbers_in(cases)
    if verdict == "assign":
        return redirect(location, assign(visit, wanted, ids, assignee))
    with visit.site.database.reading() as connection:
        found = visit.cases(connection).numbered(wanted.kind, ids)
    receipt = visit.decisions.decide_in_bulk(found, verdict, note, as_of) if found else Decided()
    words = f"Put off {count_of(receipt.deferred, 'case')}." if verdict == "later" else ""
    return visit.done(
        location, receipt, words or f"Decided {count_of(len(receipt.done), 'case')}: {verdict}.", location
    )


def _listed(visit: Visit, connection: Connection, cases: list[Case], wanted: CaseFilter) -> list[tuple[Any, ...]]:
    briefs = briefs_of(connection, cases)
    visit.viewer.audit("review", visit.entity_type, [brief.euid for pair in briefs for brief in pair])
    return [(case, pair, case_url(visit, case, wanted)) for case, pair in zip(cases, briefs, strict=True)]
