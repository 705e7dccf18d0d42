"""Dead letters: queued writes that could not be applied."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Response

from mdm.services.live.commands import Put
from mdm.services.live.errors import NotFoundError, RefusedError, StaleError
from mdm.services.live.views import RecordView
from mdm.services.queue.dead_letters import DeadLetter
from mdm.stewardship.review.editing import carry_over
from mdm.web.cells import Cells
from mdm.web.parameters import After, Number, Posted, Seen
from mdm.web.rendering import redirect, url
from mdm.web.visit import ROWS_A_PAGE, Stewarding, Visit
from mdm.web.wording import answer_of, tone_of

router = APIRouter()


@dataclass
class _Edit:
    """A steward's edit among the dead letters, carried over to its record as that is now."""

    record: RecordView
    values: dict[str, Any]
    overtaken: list[str]
    seen: dict[str, int]

    @classmethod
    def of(cls, visit: Visit, letter: DeadLetter) -> "_Edit | None":
        if not (isinstance(put := letter.command, Put) and put.seen and put.layout == "fields"):
            return None
        try:
            entity = visit.index.entity(visit.index.record(put.system, put.local_id).euid or "")
        except NotFoundError:
            return None
        record = visit.index.record(put.system, put.local_id)  # After the entity, so that it is no older than `seen`.
        visit.viewer.audit("view", visit.entity_type, [entity.euid])
        edit = carry_over(visit.site.live, visit.entity_type, record, put.values, put.seen)
        values = record.values | {name: put.values.get(name) for name in edit.edited}
        return cls(record, values, edit.overtaken, {entity.euid: entity.version})


@router.get("/dead-letters")
def letters(visit: Stewarding, after: After = 0) -> Response:
    found = visit.index.dead_letters(after, ROWS_A_PAGE + 1)
    return visit.page("dead_letters.html", letters=found[:ROWS_A_PAGE], more=len(found) > ROWS_A_PAGE, after=after)


@router.get("/dead-letters/{ticket}")
def show_letter(visit: Stewarding, ticket: Number) -> Response:
    return _page(visit, _find(visit, ticket), {})


@router.post("/dead-letters/{ticket}")
def resend(visit: Stewarding, ticket: Number, posted: Posted, seen: Seen) -> Response:
    letter = _find(visit, ticket)
    edit = _Edit.of(visit, letter)
    try:
        values = (edit.values if edit else {}) | _cells(visit, letter, edit).corrections(posted)
        answer = visit.index.resend(ticket, values, posted.get("local_id", "").strip() or None, seen=seen or None)
    except RefusedError as error:
        return _page(visit, letter, {} if isinstance(error, StaleError) else posted, str(error))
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


def _page(visit: Visit, letter: DeadLetter, posted: Mapping[str, str], problem: str = "") -> Response:
    edit = _Edit.of(visit, letter)
    return visit.page(
        "dead_letter.html", 422 if problem else 200,
        letter=letter, edit=edit, cells=_cells(visit, letter, edit).shown(posted), posted=posted, problem=problem,
    )  # fmt: skip


def _cells(visit: Visit, letter: DeadLetter, edit: _Edit | None) -> Cells:
    if edit:
        return Cells(edit.values, visit.mask.values(edit.values))
    if not isinstance(put := letter.command, Put):
        return Cells({}, {})
    if letter.is_unreadable:
        return Cells(put.values, visit.mask.row(put.system, put.values))
    if put.layout != "source":
        return Cells(dict.fromkeys(visit.spec.fields) | dict(put.values), visit.mask.values(put.values))
    return Cells.of_row(visit, put.source or put.system, put.values)
