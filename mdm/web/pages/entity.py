"""An entity, now or as it was, and the transactions that made it."""

from datetime import UTC, date, datetime, time
from typing import Any

from fastapi import APIRouter, Response

from mdm.admin.erasure.holds import holds_in_force
from mdm.services.live import commands
from mdm.services.live.commands import DECISIONS, RECORD_CHANGES
from mdm.services.live.errors import NotFoundError, RejectedError
from mdm.services.live.views import EntityView
from mdm.stewardship.groupings.finding import groups_of
from mdm.stewardship.review.pairings import id_of
from mdm.stewardship.review.relations import surroundings_of
from mdm.web.link_picture import LinkPicture
from mdm.web.parameters import (
    Before,
    Note,
    Number,
    PageNumber,
)
from mdm.web.relatives import overview
from mdm.web.rendering import redirect, url
from mdm.web.visit import ROWS_A_PAGE, Reading, Stewarding, Visit

router = APIRouter()

_RECORDS_A_PAGE = 12
_MOST_PICTURED = 30


@router.get("/entities/{entity_type}/{euid}")
def show_entity(
    visit: Reading,
    euid: str,
    as_of: str = "",
    before: Before = None,
    number: PageNumber = 1,
) -> Response:
    live, instant = visit.site.live, _instant(as_of)
    try:
        entity = visit.index.entity(euid, instant)
    except NotFoundError:
        if instant is None:
            raise
        if former := live.former_euid(visit.entity_type, euid, instant):
            address = url("entities", visit.entity_type, former, as_of=as_of)
            return redirect(address, f"The records of {euid} were then in this entity.")
        return visit.page("not_yet.html", 404, euid=visit.index.entity(euid).euid, instant=instant)
    records = entity.records[(number - 1) * _RECORDS_A_PAGE : number * _RECORDS_A_PAGE]
    rows = visit.differ.against_golden(
        entity.golden, [(record.system, record.values) for record in records], visit.rules.spelt
    )
    timeline = live.history(visit.entity_type, entity.euid, before, ROWS_A_PAGE + 1)
    order = [*visit.spec.fields, *visit.spec.children]
    groups = sorted(visit.rules.model.groups, key=lambda group: order.index(group.columns[0]))
    visit.viewer.audit("history" if instant else "view", visit.entity_type, [entity.euid])
    return visit.page(
        "entity.html", entity=entity, asked=euid, groups=groups, instant=instant, records=records, number=number,
        more=len(entity.records) > number * _RECORDS_A_PAGE, rows=rows,
        legal_holds=holds_in_force(live, visit.entity_type, entity.euid),
        timeline=timeline[:ROWS_A_PAGE], earlier=len(timeline) > ROWS_A_PAGE,
        **overview(visit, entity.euid, instant),
        **({} if instant else _links(visit, entity) | _surroundings(visit, entity)),
    )  # fmt: skip


@router.get("/transactions/{entity_type}/{transaction_id}")
def show_transaction(visit: Reading, transaction_id: Number) -> Response:
    detail = visit.index.transaction(transaction_id)
    # The other side of a review that a write opened is only named.
    is_write = detail.kind in RECORD_CHANGES
    subjects = [event.euid for event in detail.events if not (is_write and event.kind.startswith("review_"))]
    visit.viewer.audit("history", visit.entity_type, subjects)
    old_records = {id_of(version): version.values for version in detail.records_before}
    old_golden = {entity.euid: entity.golden for entity in detail.before}
    changes = [
        *(
            (f"Record {r.system} {r.local_id}", r.system, old_records.get(id_of(r)), r.values)
            for r in detail.records_after
        ),
        *(
            (f"Golden record of {entity.euid}", None, old_golden.get(entity.euid), entity.golden)
            for entity in detail.after
        ),
    ]
    tables = []
    for title, system, old, new in changes[:ROWS_A_PAGE]:
        changed = {name for name in {*new, *(old or {})} if (new.get(name) or None) != ((old or {}).get(name) or None)}
        rows = visit.differ.rows([[(system, old or {})], [(system, new)]])
        tables += [(title, [row for row in rows if row.name in changed])] if changed else []
    merged = any(event.kind == "merged" for event in detail.events)
    return visit.page("transaction.html", detail=detail, tables=tables, undoable=merged or detail.kind in DECISIONS)


@router.post("/transactions/{entity_type}/{transaction_id}/undo")
def undo_transaction(visit: Stewarding, transaction_id: Number, note: Note) -> Response:
    receipt = visit.decisions.make(commands.Undo(**visit.command(note, {}), transaction_id=transaction_id))
    here = url("transactions", visit.entity_type, transaction_id)
    euid = receipt.done[0].euid if receipt.done else None
    return visit.done(url("entities", visit.entity_type, euid) if euid else here, receipt, "Undone.", here)


def _instant(text: str) -> datetime | None:
    """A date stands for the end of that day, in UTC."""
    try:
        if len(text := text.strip()) <= len("2000-01-01"):
            return datetime.combine(date.fromisoformat(text), time.max, UTC) if text else None
        given = datetime.fromisoformat(text)
        return given.astimezone(UTC) if given.tzinfo else given.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise RejectedError("Give the date as 2026-03-31, or with a time as 2026-03-31T14:30.") from None


def _links(visit: Visit, entity: EntityView) -> dict[str, Any]:
    active = [id_of(record) for record in entity.records if record.status == "active"]
    if not 1 < len(active) <= _MOST_PICTURED:
        return {"picture": None, "linked": len(active)}
    matches = [match for match in visit.index.assumed_matches(entity.euid) if match.active]
    return {
        "picture": LinkPicture(active, matches, visit.index.judgements(entity.euid)),
        "matches": [(match, visit.waterfall(match.explanation)) for match in matches],
    }


def _surroundings(visit: Visit, entity: EntityView) -> dict[str, Any]:
    around = surroundings_of(visit.site.live, visit.entity_type, entity.euid)
    kin = []
    for group in groups_of(visit.site.master.searcher, visit.entity_type, entity.euid, visit.mask.hidden):
        others = [member for member in group.members if member.euid != entity.euid]
        kin += [(group, others[:ROWS_A_PAGE])] if others or group.crowded else []
    shown = [relation.euid for relation in around.relations] + [other.euid for _, others in kin for other in others]
    visit.viewer.audit_listed(visit.entity_type, shown)
    return {"around": around, "kin": kin}
