"""Dead letters: queued writes that could not be applied."""

from fastapi import APIRouter, Response

from mdm.services.live.commands import Put
from mdm.services.live.errors import NotFoundError, RefusedError
from mdm.services.queue.dead_letters import DeadLetter
from mdm.web.cells import Cells
from mdm.web.parameters import After, Number, Posted
from mdm.web.rendering import redirect, url
from mdm.web.visit import ROWS_A_PAGE, Stewarding, Visit
from mdm.web.wording import answer_of, tone_of

router = APIRouter()


@router.get("/dead-letters")
def letters(visit: Stewarding, after: After = 0) -> Response:
    found = visit.index.dead_letters(after, ROWS_A_PAGE + 1)
    return visit.page("dead_letters.html", letters=found[:ROWS_A_PAGE], more=len(found) > ROWS_A_PAGE, after=after)


@router.get("/dead-letters/{ticket}")
def show_letter(visit: Stewarding, ticket: Number) -> Response:
    letter = _find(visit, ticket)
    return visit.page("dead_letter.html", letter=letter, cells=_cells(visit, letter).shown({}), posted={}, problem="")


@router.post("/dead-letters/{ticket}")
def resend(visit: Stewarding, ticket: Number, posted: Posted) -> Response:
    letter = _find(visit, ticket)
    cells = _cells(visit, letter)
    try:
        answer = visit.index.resend(ticket, cells.corrections(posted), posted.get("local_id", "").strip() or None)
    except RefusedError as error:
        return visit.page(
            "dead_letter.html", 422, letter=letter, cells=cells.shown(posted), posted=posted, problem=str(error)
        )
    location = (
        url("entities", visit.entity_type, answer.euid) if answer.euid else url("dead-letters", type=visit.entity_type)
    )
    return redirect(location, f"Resent. {answer_of(answer)}", tone=tone_of(answer.outcome))


@router.post("/dead-letters/{ticket}/discard")
def discard(visit: Stewarding, ticket: Number) -> Response:
    visit.index.discard(ticket)
    visit.viewer.access.audit(visit.viewer.caller, "discard", visit.entity_type, what=f"dead letter {ticket}")
    return redirect(url("dead-letters", type=visit.entity_type), "The dead letter is discarded.")


def _find(visit: Visit, ticket: int) -> DeadLetter:
    found = visit.index.dead_letters(ticket - 1, 1)
    if not found or found[0].ticket != ticket:
        raise NotFoundError("That dead letter is gone: it has been resent or discarded.")
    visit.viewer.access.audit(visit.viewer.caller, "view", visit.entity_type, what=f"dead letter {ticket}")
    return found[0]


def _cells(visit: Visit, letter: DeadLetter) -> Cells:
    if not isinstance(put := letter.command, Put):
        return Cells({}, {})
    if put.layout != "source":
        return Cells(dict.fromkeys(visit.spec.fields) | dict(put.values), visit.mask.values(put.values))
    return Cells.of_row(visit, put.source or put.system, put.values)
