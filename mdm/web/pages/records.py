"""Adding and editing records, and switching them off and on."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response

from mdm.model.entity_type import EntityType
from mdm.services.live.admission import ID_TAKEN
from mdm.services.live.errors import ConflictError, NotFoundError, RefusedError, StaleError
from mdm.services.live.outcomes import Outcome
from mdm.services.live.views import Candidate, EntityView, RecordView
from mdm.services.queue.admission import Answer
from mdm.stewardship.review.editing import carry_over
from mdm.stewardship.review.pairings import id_of
from mdm.stewardship.search.searcher import Hit
from mdm.web.parameters import (
    Items,
    Note,
    Posted,
    Seen,
)
from mdm.web.rendering import redirect, url
from mdm.web.visit import Visit, Writing
from mdm.web.wording import answer_of, tone_of

router = APIRouter()

Switch = Literal["deactivate", "reactivate"]


@router.get("/add")
def add_form(visit: Writing) -> Response:
    return _add_page(visit, {}, {})


@router.post("/add")
def add(visit: Writing, posted: Posted, note: Note) -> Response:
    """Whatever looks like an entity of the index is shown first, and again if the values change after that."""
    system, local_id = posted.get("system", ""), posted.get("local_id", "").strip()
    values = _values(visit.spec, posted)
    digest = hashlib.sha256(json.dumps(values).encode()).hexdigest()
    try:
        _refuse_taken(visit, system, local_id)
        if posted.get("warned") != digest:
            alike = [candidate for candidate in visit.index.match(values, limit=5) if candidate.verdict != "no_match"]
            holders = visit.site.master.searcher.sharing_identifiers(visit.entity_type, values)
            if alike or holders:
                return _add_page(visit, posted, values, alike=alike, holders=holders, digest=digest)
        name = {"system": system, "local_id": local_id}
        answer = visit.index.do(
            "put", **name, values=values, layout="fields", by_steward=True, only_new=True, reason=note
        )
    except RefusedError as error:
        return _add_page(visit, posted, values, problem=str(error))
    return _saved(visit, answer, url("add", type=visit.entity_type))


@router.get("/records/{entity_type}/edit")
def edit_form(visit: Writing, item: str) -> Response:
    record, entity = _record(visit, item)
    shown = visit.mask.values(record.values)
    return _edit_page(visit, record, shown, {entity.euid: entity.version})


@router.post("/records/{entity_type}/edit")
def edit(visit: Writing, item: str, posted: Posted, note: Note, seen: Seen) -> Response:
    record, entity = _record(visit, item)
    typed = _values(visit.spec, posted)
    values = visit.mask.restore(typed, record.values)
    try:
        answer = visit.index.do(
            "put", **dict(id_of(record)), values=values, layout="fields", by_steward=True, reason=note, seen=seen
        )
    except StaleError:
        edit = carry_over(visit.site.live, visit.entity_type, record, values, seen)
        shown = visit.mask.values(record.values) | {name: typed[name] for name in edit.edited}
        problem = "the entity changed while you were editing. Your changes are kept below. Check them, and save again."
        return _edit_page(visit, record, shown, {entity.euid: entity.version}, note, problem, edit.overtaken)
    except RefusedError as error:
        return _edit_page(visit, record, typed, seen, note, str(error))
    return _saved(visit, answer, url("entities", visit.entity_type, entity.euid))


@router.get("/entities/{entity_type}/{euid}/records/{change}")
def switch_form(visit: Writing, euid: str, change: Switch, items: Items) -> Response:
    """With no record named, it is for all that can be switched."""
    entity, named = visit.index.entity(euid), [visit.record_id(item) for item in items]
    status = "active" if change == "deactivate" else "inactive"
    records = [record for record in entity.records if record.status == status and (not named or id_of(record) in named)]
    if not records:
        raise ConflictError(f"There is no {status} record to {change}.")
    visit.viewer.audit("view", visit.entity_type, [entity.euid])
    return visit.page("switch.html", entity=entity, records=records, change=change)


@router.post("/entities/{entity_type}/{euid}/records/{change}")
def switch(
    visit: Writing, euid: str, change: Switch, item: Annotated[list[str], Form()], note: Note, seen: Seen
) -> Response:
    names = [dict(visit.record_id(row)) for row in item]
    # The first change makes the view stale for the rest, so it alone carries `seen`, and goes by itself.
    answers = [visit.index.do(change, **names[0], reason=note, seen=seen)]
    answers += visit.index.batch({"kind": change, **name, "reason": note} for name in names[1:])
    for answer in answers:
        if isinstance(answer, Outcome):
            answer.or_raise()
    return _saved(visit, answers[-1], url("entities", visit.entity_type, euid))


def _values(spec: EntityType, posted: Mapping[str, str]) -> dict[str, Any]:
    """An empty child row stays if a filled one follows, so that each keeps the place that it had in the form."""
    values: dict[str, Any] = {name: posted.get(f"f.{name}", "").strip() for name in spec.fields}
    for name, child in spec.children.items():
        rows = values[name] = []
        while any(f"c.{name}.{len(rows)}.{field}" in posted for field in child.fields):
            rows.append({field: posted.get(f"c.{name}.{len(rows)}.{field}", "").strip() for field in child.fields})
        while rows and not any(rows[-1].values()):
            rows.pop()
    return values


def _add_page(
    visit: Visit,
    posted: Mapping[str, str],
    values: Mapping[str, Any],
    alike: list[Candidate] | None = None,
    holders: Sequence[tuple[str, Hit]] = (),
    digest: str | None = None,
    problem: str = "",
) -> Response:
    entities = visit.site.live.entities(visit.entity_type, [candidate.euid for candidate in alike or []])
    if entities or holders:
        visit.viewer.audit("match", visit.entity_type, [*entities, *(hit.euid for _, hit in holders)])
    shown = [(candidate, entities[candidate.euid], visit.waterfall(candidate.explanation)) for candidate in alike or []]
    systems = visit.viewer.caller.systems or list(visit.site.hub.config.systems)
    return visit.page(
        "add.html", 422 if problem else 200,
        posted=posted, values=values, alike=shown, holders=holders, digest=digest, problem=problem, systems=systems,
    )  # fmt: skip


def _edit_page(
    visit: Visit, record: RecordView, values: Mapping[str, Any], seen: Mapping[str, int], note: str | None = None,
    problem: str = "", overtaken: Sequence[str] = (),
) -> Response:  # fmt: skip
    return visit.page(
        "edit.html", 422 if problem else 200,
        record=record, values=values, seen=seen, note=note, problem=problem, overtaken=overtaken,
    )  # fmt: skip


def _refuse_taken(visit: Visit, system: str, local_id: str) -> None:
    try:
        visit.index.record(system, local_id)
    except NotFoundError:
        return
    raise ConflictError(ID_TAKEN)


def _record(visit: Visit, item: str) -> tuple[RecordView, EntityView]:
    record = visit.index.record(**dict(visit.record_id(item)))
    entity = visit.index.entity(record.euid or "")
    visit.viewer.audit("view", visit.entity_type, [entity.euid])
    return record, entity


def _saved(visit: Visit, answer: Answer, otherwise: str) -> Response:
    location = url("entities", visit.entity_type, answer.euid) if answer.euid else otherwise
    return redirect(location, answer_of(answer), tone=tone_of(answer.outcome))
