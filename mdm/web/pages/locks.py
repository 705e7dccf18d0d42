"""Locking a golden value."""

from fastapi import APIRouter, Response

from mdm.services.live.errors import NotFoundError
from mdm.services.live.outcomes import Outcome
from mdm.stewardship.review.deciding import Decided
from mdm.survive.groups import FieldGroup
from mdm.web.parameters import Note, Posted, Seen, Text
from mdm.web.rendering import url
from mdm.web.visit import Stewarding, Visit

router = APIRouter()


@router.get("/entities/{entity_type}/{euid}/locks/{name}")
def lock_form(visit: Stewarding, euid: str, name: str) -> Response:
    entity, group = visit.index.entity(euid), _group(visit, name)
    visit.viewer.audit("view", visit.entity_type, [entity.euid])
    columns = group.columns
    holders = [
        record for record in entity.records if record.status == "active" and any(map(record.values.get, columns))
    ]
    return visit.page("lock.html", entity=entity, group=group, columns=columns, holders=holders)


@router.post("/entities/{entity_type}/{euid}/locks/{name}")
def lock(visit: Stewarding, euid: str, name: str, choice: Text, posted: Posted, note: Note, seen: Seen) -> Response:
    group, about = _group(visit, name), {"euid": euid, "group": name, "reason": note, "seen": seen}
    if choice == "unlock":
        answer = visit.index.do("unlock", **about)
    elif choice == "typed":
        typed = {field: posted.get(f"f.{field}", "") for field in group.fields}
        answer = visit.index.do("lock", **about, values=visit.mask.restore(typed, visit.index.entity(euid).golden))
    else:
        answer = visit.index.do("lock", **about, record=visit.record_id(choice))
    here = url("entities", visit.entity_type, euid)
    receipt = Decided(done=[answer]) if isinstance(answer, Outcome) else Decided(queued=1)
    return visit.done(here, receipt, "Unlocked." if choice == "unlock" else "Locked.", here)


def _group(visit: Visit, name: str) -> FieldGroup:
    if group := next((group for group in visit.rules.model.groups if group.name == name), None):
        return group
    raise NotFoundError("There is no such group of fields.")
