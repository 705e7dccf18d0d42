"""Dead letters: queued writes that could not be applied."""

from fastapi import APIRouter, Response

from mdm.services.live.commands import Put
from mdm.services.live.errors import NotFoundError, RefusedError
from mdm.services.queue.dead_letters import DeadLetter
from mdm.web.cells import Cells
from mdm.web.desk import ROWS_A_PAGE, Desk, Stewarding
from mdm.web.parameters import After, Number, Posted
from mdm.web.rendering import redirect, url
from mdm.web.wording import answer_of

router = APIRouter()


@router.get("/dead-letters")
def letters(desk: Stewarding, after: After = 0) -> Response:
    found = desk.index.dead_letters(after, ROWS_A_PAGE + 1)
    return desk.page("letters.html", letters=found[:ROWS_A_PAGE], more=len(found) > ROWS_A_PAGE, after=after)


@router.get("/dead-letters/{ticket}")
def show_letter(desk: Stewarding, ticket: Number) -> Response:
    letter = _find(desk, ticket)
    return desk.page("letter.html", letter=letter, cells=_cells(desk, letter).shown({}), posted={}, problem="")


@router.post("/dead-letters/{ticket}")
def resend(desk: Stewarding, ticket: Number, posted: Posted) -> Response:
    letter = _find(desk, ticket)
    cells = _cells(desk, letter)
    try:
        answer = desk.index.resend(ticket, cells.corrections(posted), posted.get("local_id", "").strip() or None)
    except RefusedError as error:
        return desk.page(
            "letter.html", 422, letter=letter, cells=cells.shown(posted), posted=posted, problem=str(error)
        )
    location = (
        url("entities", desk.entity_type, answer.euid) if answer.euid else url("dead-letters", type=desk.entity_type)
    )
    return redirect(location, f"Resent. {answer_of(answer)}")


@router.post("/dead-letters/{ticket}/discard")
def discard(desk: Stewarding, ticket: Number) -> Response:
    desk.index.discard(ticket)
    desk.viewer.access.audit(desk.viewer.caller, "discard", desk.entity_type, what=f"dead letter {ticket}")
    return redirect(url("dead-letters", type=desk.entity_type), "The dead letter is discarded.")


def _find(desk: Desk, ticket: int) -> DeadLetter:
    found = desk.index.dead_letters(ticket - 1, 1)
    if not found or found[0].ticket != ticket:
        raise NotFoundError("That dead letter is gone: it has been resent or discarded.")
    desk.viewer.access.audit(desk.viewer.caller, "view", desk.entity_type, what=f"dead letter {ticket}")
    return found[0]


def _cells(desk: Desk, letter: DeadLetter) -> Cells:
    if not isinstance(put := letter.command, Put):
        return Cells({}, {})
    if put.layout != "source":
        return Cells(dict.fromkeys(desk.spec.fields) | dict(put.values), desk.mask.values(put.values))
    return Cells.of_row(desk, put.source or put.system, put.values)
