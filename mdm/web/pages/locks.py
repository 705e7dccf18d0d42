"""Locking a golden value."""

from fastapi import APIRouter, Response

from mdm.services.live.errors import NotFoundError
from mdm.services.live.outcomes import Outcome
from mdm.stewardship.review.deciding import Receipt
from mdm.survive.groups import Group
from mdm.web.desk import Desk, Stewarding
from mdm.web.parameters import Note, Posted, Seen, Text
from mdm.web.rendering import url

router = APIRouter()


@router.get("/entities/{entity_type}/{euid}/locks/{name}")
def lock_form(desk: Stewarding, euid: str, name: str) -> Response:
    entity, group = desk.index.entity(euid), _group(desk, name)
    desk.viewer.audit("view", desk.entity_type, [entity.euid])
    columns = group.columns
    holders = [own for own in entity.records if own.status == "active" and any(map(own.values.get, columns))]
    return desk.page("lock.html", entity=entity, group=group, columns=columns, holders=holders)


@router.post("/entities/{entity_type}/{euid}/locks/{name}")
def lock(desk: Stewarding, euid: str, name: str, choice: Text, posted: Posted, note: Note, seen: Seen) -> Response:
    group, about = _group(desk, name), {"euid": euid, "group": name, "reason": note, "seen": seen}
    if choice == "unlock":
        answer = desk.index.do("unlock", **about)
    elif choice == "typed":
        typed = {field: posted.get(f"f.{field}", "") for field in group.fields}
        answer = desk.index.do("lock", **about, values=desk.mask.restore(typed, desk.index.entity(euid).golden))
    else:
        answer = desk.index.do("lock", **about, record=desk.record_id(choice))
    here = url("entities", desk.entity_type, euid)
    receipt = Receipt(done=[answer]) if isinstance(answer, Outcome) else Receipt(queued=1)
    return desk.done(here, receipt, "Unlocked." if choice == "unlock" else "Locked.", here)


def _group(desk: Desk, name: str) -> Group:
    if group := next((own for own in desk.rules.model.groups if own.name == name), None):
        return group
    raise NotFoundError("There is no such group of fields.")
