"""Locking a golden value."""

from collections.abc import Mapping

from fastapi import APIRouter, Response

from mdm.services.live.errors import NotFoundError, RejectedError
from mdm.services.live.outcomes import Outcome
from mdm.stewardship.review.deciding import Decided
from mdm.survive.groups import FieldGroup
from mdm.survive.rules import LOCKED
from mdm.web.parameters import Note, Posted, Seen, Text
from mdm.web.rendering import url
from mdm.web.visit import Stewarding, Visit

router = APIRouter()


@router.get("/entities/{entity_type}/{euid}/locks/{name}")
def lock_form(visit: Stewarding, euid: str, name: str) -> Response:
    return _form(visit, euid, _group(visit, name), {})


@router.post("/entities/{entity_type}/{euid}/locks/{name}")
def lock(visit: Stewarding, euid: str, name: str, choice: Text, posted: Posted, note: Note, seen: Seen) -> Response:
    group, about = _group(visit, name), {"euid": euid, "group": name, "reason": note, "seen": seen}
    try:
        if choice == "unlock":
            answer = visit.index.do("unlock", **about)
        elif choice == "keep":
            answer = visit.index.do("lock", **about, keep=True)
        elif choice == "typed":
            typed = {field: posted.get(f"f.{field}", "") for field in group.fields}
            answer = visit.index.do("lock", **about, values=visit.mask.restore(typed, visit.index.entity(euid).golden))
        else:
            answer = visit.index.do("lock", **about, record=visit.record_id(choice))
    except RejectedError as error:
        return _form(visit, euid, group, posted, str(error))
    here = url("entities", visit.entity_type, euid)
    receipt = Decided(done=[answer]) if isinstance(answer, Outcome) else Decided(queued=1)
    return visit.done(here, receipt, "Unlocked." if choice == "unlock" else "Locked.", here)


def _form(visit: Visit, euid: str, group: FieldGroup, posted: Mapping[str, str], problem: str = "") -> Response:
    entity, columns = visit.index.entity(euid), group.columns
    visit.viewer.audit("view", visit.entity_type, [entity.euid])
    holders = [
        record for record in entity.records if record.status == "active" and any(map(record.values.get, columns))
    ]
    origin = entity.origins.get(group.name)
    is_locked = origin is not None and origin.rule == LOCKED
    given = [f"{record.system}/{record.local_id}" for record in origin.records] if origin else []
    return visit.page(
        "lock.html", 422 if problem else 200, entity=entity, group=group, holders=holders, is_locked=is_locked,
        choice=posted.get("choice") or ("keep" if is_locked else next(iter(given), "typed")),
        posted=posted, problem=problem,
    )  # fmt: skip


def _group(visit: Visit, name: str) -> FieldGroup:
    if group := next((group for group in visit.rules.model.groups if group.name == name), None):
        return group
    raise NotFoundError("There is no such group of fields.")
