"""The second approver's pages."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response

from mdm.model.counts import count_of
from mdm.services.live import commands
from mdm.services.live.errors import RefusedError
from mdm.stewardship.review.assignment import find_case
from mdm.stewardship.review.pairings import Pairing
from mdm.stewardship.review.proposals import ProposedDecision, concerned, find_proposals, list_proposals
from mdm.stewardship.review.versions import bases_of
from mdm.web.parameters import (
    Note,
    Number,
    PageNumber,
    Several,
    numbers_in,
)
from mdm.web.relatives import disclosure_of, links_of, names_of
from mdm.web.rendering import url
from mdm.web.reviewing import tabs_of
from mdm.web.visit import ROWS_A_PAGE, Stewarding, Visit

router = APIRouter()

_MOST_NAMED = 2
_PROPOSED = {
    "merge": "Merge two entities", "unmerge": "Unmerge an entity", "split": "Split an entity",
    "merge_records": "Merge two records", "unmerge_record": "Unmerge a record", "undo": "Undo a decision",
    "confirm_match": "Same: confirm an assumed match", "undo_match": "Different: undo an assumed match",
    "confirm_entity": "Confirm that an entity is right",
    "link add": "Add a link", "link end": "End a link", "link lock": "Lock a link", "link release": "Release a link",
    "duplicate same": "Same: merge two entities", "duplicate different": "Different: keep two entities apart",
    "duplicate dismiss": "Dismiss a potential duplicate", "held same": "Same: apply a held update",
    "held different": "Different: apply a held update and match afresh", "held discard": "Discard a held update",
}  # fmt: skip


def _summary(proposal: ProposedDecision) -> str:
    command = proposal.command
    if isinstance(command, commands.DecideRelationship):
        return _PROPOSED[f"link {command.decision}"]
    is_choice = isinstance(command, commands.DecideDuplicate | commands.DecideHeld)
    return _PROPOSED[f"{proposal.kind} {dict(command)['decision']}" if is_choice else command.kind]


@router.get("/review/approvals")
def approvals(visit: Stewarding, number: PageNumber = 1) -> Response:
    with visit.site.database.reading() as connection:
        found = list_proposals(connection, visit.entity_type, (number - 1) * ROWS_A_PAGE, ROWS_A_PAGE + 1)
        tabs = tabs_of(visit, connection, "approvals")
        cases = visit.cases(connection)
        listed = [
            (proposal, _summary(proposal), concerned(visit.site.live, cases, connection, proposal)[:_MOST_NAMED])
            for proposal in found[:ROWS_A_PAGE]
        ]
    visit.viewer.audit("review", visit.entity_type, [brief.euid for *_, briefs in listed for brief in briefs])
    return visit.page("approvals.html", listed=listed, tabs=tabs, number=number, more=len(found) > ROWS_A_PAGE)


@router.get("/review/approvals/{proposal_id}")
def approval(visit: Stewarding, proposal_id: Number) -> Response:
    with visit.site.database.reading() as connection:
        (proposal,) = find_proposals(connection, visit.entity_type, [proposal_id])
        cases = visit.cases(connection)
        case = find_case(cases, proposal.kind, proposal.case_id) if proposal.kind and proposal.case_id else None
        guard = bases_of(connection, [case])[case.case_id].guard if case else {}
    link: dict[str, Any] = {}
    try:
        if isinstance(proposal.command, commands.DecideRelationship):
            link = _proposed_link(visit, proposal.command)
        pairing = (
            visit.pairings.of_case(case)
            if case and case.kind != "suspect"
            else visit.pairings.of_command(proposal.command)
        )
        changed = any(pairing.seen.get(euid) != version for euid, version in proposal.command.seen.items())
    except RefusedError:
        pairing, changed = Pairing([]), True
    if isinstance(proposal.command, commands.DecisionOnRecords) and proposal.command.seen_records:
        changed |= guard.get("seen_records") != proposal.command.seen_records
    stale = changed or bool(case and not case.is_open)
    return visit.pairing_page(
        "approval.html", "review", pairing, proposal=proposal, summary=_summary(proposal), stale=stale, **link
    )


def _proposed_link(visit: Visit, command: commands.DecideRelationship) -> dict[str, Any]:
    with links_of(visit, command.euid) as links:
        relation = links.relation(command.relation)
    attributes = {name: disclosure_of(visit).value(relation, text, name) for name, text in command.attributes.items()}
    return {"names": names_of(visit, [command.other]), "attributes": attributes}


@router.post("/review/approvals")
def settle(
    visit: Stewarding,
    verdict: Annotated[Literal["approve", "decline"], Form()],
    note: Note,
    proposal: Several,
    onward: Annotated[bool, Form()] = False,
) -> Response:
    ids = numbers_in(" ".join(proposal))
    if verdict == "approve":
        receipt = visit.decisions.approve(ids, note)
        words = f"Approved {count_of(len(receipt.done), 'decision')}."
    else:
        receipt = visit.decisions.decline(ids, note)
        words = f"Dropped {count_of(receipt.withdrawn, 'proposal')}. Nothing was changed."
    with visit.site.database.reading() as connection:
        following = list_proposals(connection, visit.entity_type, limit=1, not_by=visit.viewer.name) if onward else []
    location = url("review", "approvals", *(later.proposal_id for later in following), type=visit.entity_type)
    return visit.done(location, receipt, words, url("review", "approvals", type=visit.entity_type))
