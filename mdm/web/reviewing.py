"""What the pages of the review queue share: the filter, the tabs, and the way from case to case."""

from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from mdm.model.counts import count_of
from mdm.services.live.errors import RejectedError
from mdm.stewardship.review.proposals import count_proposals
from mdm.store.cases import KINDS, Case, CaseFilter, Cases
from mdm.store.database import Connection
from mdm.store.golden_links import count_conflicts
from mdm.web.relatives import disclosure_of
from mdm.web.rendering import url
from mdm.web.visit import Visit
from mdm.web.wording import KINDS as NAMES


async def _filter(request: Request) -> CaseFilter:
    """The filter travels in the address from case to case. An empty control sets nothing."""
    try:
        return CaseFilter.model_validate(
            {name: query_param for name, query_param in request.query_params.items() if query_param}
        )
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


Wanted = Annotated[CaseFilter, Depends(_filter)]


def query_of(visit: Visit, wanted: CaseFilter) -> dict[str, Any]:
    return {"type": visit.entity_type, **wanted.model_dump(exclude_defaults=True)}


def case_url(visit: Visit, case: Case, wanted: CaseFilter) -> str:
    return url("review", "cases", case.case_id, **query_of(visit, wanted.model_copy(update={"kind": case.kind})))


def next_case(visit: Visit, wanted: CaseFilter) -> Case | None:
    if wanted.kind == "suspect":
        visit.site.keeper.suspects_listed(visit.entity_type)
    return visit.decisions.assignments.next_case(wanted)


def onward(visit: Visit, wanted: CaseFilter) -> str:
    """The steward's next case, or the list if there is none."""
    case = next_case(visit, wanted)
    return case_url(visit, case, wanted) if case else url("review", **query_of(visit, wanted))


def counted(cases: Cases, wanted: CaseFilter) -> str:
    number = cases.count(wanted)
    return f"{wanted.most_counted:,}+" if number > wanted.most_counted else f"{number:,}"


def hierarchies_of(visit: Visit, connection: Connection) -> list[str]:
    """Those that the viewer may see, in which the entity type has parents."""
    relations = disclosure_of(visit).visible(visit.site.master.opened.relations.read(connection).values())
    return [relation.name for relation in relations if relation.hierarchy and visit.entity_type in dict(relation.ends)]


def tabs_of(visit: Visit, connection: Connection, here: str) -> list[tuple[str, str, bool, str | None]]:
    cases, typed = visit.cases(connection), {"type": visit.entity_type}
    tabs: list[tuple[str, str, bool, str | None]] = [
        (NAMES[kind], url("review", **typed, kind=kind), kind == here, counted(cases, CaseFilter(kind=kind)))
        for kind in KINDS
    ]
    if hierarchies := hierarchies_of(visit, connection):
        conflicts = count_conflicts(connection, hierarchies).get(visit.entity_type, 0)
        tabs.append(("Hierarchy conflicts", url("review", "conflicts", **typed), here == "conflicts", f"{conflicts:,}"))
    waiting = count_proposals(connection, visit.entity_type)
    if waiting or visit.decisions.need_approval or here == "approvals":
        tabs.append(("Approvals", url("review", "approvals", **typed), here == "approvals", f"{waiting:,}"))
    return tabs


def assign(visit: Visit, wanted: CaseFilter, ids: list[int], assignee: str, take_over: bool = False) -> str:
    if assignee and assignee not in visit.viewer.access.stewards():
        raise RejectedError("There is no steward of that name.")
    with visit.site.database.reading() as connection:
        ids = [case.case_id for case in visit.cases(connection).numbered(wanted.kind, ids)]
    assigned = visit.decisions.assignments.assign(wanted.kind, ids, assignee or None, take_over)
    left = f" Left with the stewards who have them open: {len(ids) - assigned:,}." * (assigned < len(ids))
    return f"Assigned {count_of(assigned, 'case')} to {assignee or 'nobody'}.{left}"
